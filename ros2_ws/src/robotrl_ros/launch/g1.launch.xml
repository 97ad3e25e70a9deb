<launch>
  <!-- A policy on a 29-joint Unitree G1 in a hoist. Call start twice, and stop twice: see hardware/g1/README.md. -->
  <arg name="interface" description="The network interface that reaches the robot"/>
  <arg name="policy" default="g1-walk" description="A policy file, a run folder or a shipped name"/>
  <arg name="profile" default="g1" description="The shipped profile, or a calibrated one"/>
  <arg name="connect" default="" description="Further connection values, as NAME=VALUE with spaces between"/>
  <arg name="namespace" default=""/>
  <arg name="log" default="" description="A folder for MCAP logs"/>
  <arg name="stamped_cmd_vel" default="false" description="cmd_vel is a TwistStamped"/>
  <arg name="dry_run" default="false" description="Read and infer, and command nothing"/>
  <arg name="remote" default="false" description="Allow a link that can be lost between this node and the motors"/>
  <arg name="hold_to_run" default="false" description="Move only while the remote's button is held"/>

  <node pkg="robotrl_ros" exec="policy" namespace="$(var namespace)" output="screen">
    <param name="policy" value="$(var policy)" type="str"/>
    <param name="profile" value="$(var profile)" type="str"/>
    <param name="connect" value="interface=$(var interface) $(var connect)" type="str"/>
    <param name="log" value="$(var log)" type="str"/>
    <param name="stamped_cmd_vel" value="$(var stamped_cmd_vel)"/>
    <param name="dry_run" value="$(var dry_run)"/>
    <param name="remote" value="$(var remote)"/>
    <param name="hold_to_run" value="$(var hold_to_run)"/>
  </node>
</launch>
