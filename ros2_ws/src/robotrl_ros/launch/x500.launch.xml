<launch>
  <!-- A policy on a PX4 or ArduPilot quadrotor, through MAVLink. -->
  <arg name="address" description="udpin:HOST:PORT, udpout:HOST:PORT, or a serial device"/>
  <arg name="policy" default="x500-track" description="A policy file, a run folder or a shipped name"/>
  <arg name="profile" default="x500" description="The shipped profile, or your own"/>
  <arg name="connect" default="" description="Further connection values, as NAME=VALUE with spaces between"/>
  <arg name="mocap_pose" default="mocap_pose" description="The topic on which motion capture gives its pose"/>
  <arg name="namespace" default=""/>
  <arg name="log" default="" description="A folder for MCAP logs"/>
  <arg name="dry_run" default="false" description="Read and infer, and never arm"/>

  <node pkg="robotrl_ros" exec="policy" namespace="$(var namespace)" output="screen">
    <param name="policy" value="$(var policy)" type="str"/>
    <param name="profile" value="$(var profile)" type="str"/>
    <param name="connect" value="address=$(var address) $(var connect)" type="str"/>
    <param name="log" value="$(var log)" type="str"/>
    <param name="dry_run" value="$(var dry_run)"/>
    <remap from="mocap_pose" to="$(var mocap_pose)"/>
  </node>
</launch>
