<launch>
  <!-- A policy that reads a camera, on an SO-101 arm. In simulation: sim.launch.xml policy:=so101-push-camera -->
  <arg name="port" description="The arm's serial port"/>
  <arg name="calibration" description="LeRobot's calibration file for this arm"/>
  <arg name="camera" description="The camera named front: a device such as /dev/video0, or a topic"/>
  <arg name="source" default="device" description="device for OpenCV, or topic for a sensor_msgs/Image"/>
  <arg name="policy" default="so101-push-camera" description="A policy file, a run folder or a shipped name"/>
  <arg name="profile" default="so101" description="The shipped profile, or a calibrated one"/>
  <arg name="connect" default="" description="Further connection values, as NAME=VALUE with spaces between"/>
  <arg name="namespace" default=""/>
  <arg name="log" default="" description="A folder for MCAP logs"/>
  <arg name="dry_run" default="false" description="Read and infer, and command nothing"/>

  <node pkg="robotrl_ros" exec="policy" namespace="$(var namespace)" output="screen">
    <param name="policy" value="$(var policy)" type="str"/>
    <param name="profile" value="$(var profile)" type="str"/>
    <param name="connect" type="str"
           value="port=$(var port) calibration=$(var calibration) cameras.front.$(var source)=$(var camera) $(var connect)"/>
    <param name="log" value="$(var log)" type="str"/>
    <param name="dry_run" value="$(var dry_run)"/>
  </node>
</launch>
