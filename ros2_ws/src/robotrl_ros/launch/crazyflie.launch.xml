<launch>
  <!-- A policy on a Crazyflie, through cflib. -->
  <arg name="uri" description="Such as radio://0/80/2M/E7E7E7E7E7"/>
  <arg name="policy" default="crazyflie-track-rates" description="A policy file, a run folder or a shipped name"/>
  <arg name="profile" default="crazyflie" description="The shipped profile, or your own"/>
  <arg name="connect" default="" description="Further connection values, as NAME=VALUE with spaces between"/>
  <arg name="mocap_pose" default="mocap_pose" description="The topic on which motion capture gives its pose"/>
  <arg name="namespace" default=""/>
  <arg name="log" default="" description="A folder for MCAP logs"/>
  <arg name="dry_run" default="false" description="Read and infer, and never arm"/>

  <node pkg="robotrl_ros" exec="policy" namespace="$(var namespace)" output="screen">
    <param name="policy" value="$(var policy)" type="str"/>
    <param name="profile" value="$(var profile)" type="str"/>
    <param name="connect" value="uri=$(var uri) $(var connect)" type="str"/>
    <param name="log" value="$(var log)" type="str"/>
    <param name="dry_run" value="$(var dry_run)"/>
    <remap from="mocap_pose" to="$(var mocap_pose)"/>
  </node>
</launch>
