<launch>
  <!-- A policy on an SO-101 arm, through its Feetech servo bus. -->
  <arg name="port" description="The arm's serial port"/>
  <arg name="calibration" description="LeRobot's calibration file for this arm"/>
  <arg name="policy" default="so101-pick" description="A policy file, a run folder or a shipped name"/>
  <arg name="profile" default="so101" description="The shipped profile, or a calibrated one"/>
  <arg name="connect" default="" description="Further connection values, as NAME=VALUE with spaces between"/>
  <arg name="namespace" default=""/>
  <arg name="log" default="" description="A folder for MCAP logs"/>
  <arg name="dry_run" default="false" description="Read and infer, and command nothing"/>

  <node pkg="robotrl_ros" exec="policy" namespace="$(var namespace)" output="screen">
    <param name="policy" value="$(var policy)" type="str"/>
    <param name="profile" value="$(var profile)" type="str"/>
    <param name="connect" value="port=$(var port) calibration=$(var calibration) $(var connect)" type="str"/>
    <param name="log" value="$(var log)" type="str"/>
    <param name="dry_run" value="$(var dry_run)"/>
  </node>
</launch>
