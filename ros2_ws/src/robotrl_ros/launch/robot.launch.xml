<launch>
  <!-- A policy on a robot that speaks ROS 2 itself. -->
  <arg name="policy" description="A policy file, a run folder or a shipped name"/>
  <arg name="profile" default="ros" description="A profile whose driver is ros"/>
  <arg name="connect" default="" description="Connection values, as NAME=VALUE with spaces between"/>
  <arg name="joint_states" default="joint_states" description="The robot's JointState topic"/>
  <arg name="imu" default="imu" description="The robot's Imu topic"/>
  <arg name="joint_commands" default="joint_commands" description="The topic that the robot's controller obeys"/>
  <arg name="odom" default="odom" description="A drone's Odometry topic"/>
  <arg name="rate_commands" default="rate_commands" description="Where a drone takes body rates and thrust"/>
  <arg name="rotor_commands" default="rotor_commands" description="Where a drone takes rotor thrusts"/>
  <arg name="object_pose" default="object_pose" description="Where perception gives the object's PoseStamped"/>
  <arg name="namespace" default=""/>
  <arg name="log" default="" description="A folder for MCAP logs"/>
  <arg name="stamped_cmd_vel" default="false" description="cmd_vel is a TwistStamped"/>
  <arg name="dry_run" default="false" description="Read and infer, and command nothing"/>
  <arg name="remote" default="false" description="Allow a link that can be lost between this node and the motors"/>
  <arg name="use_sim_time" default="false" description="The robot is simulated, and publishes /clock"/>

  <node pkg="robotrl_ros" exec="policy" namespace="$(var namespace)" output="screen">
    <param name="policy" value="$(var policy)" type="str"/>
    <param name="profile" value="$(var profile)" type="str"/>
    <param name="connect" value="$(var connect)" type="str"/>
    <param name="log" value="$(var log)" type="str"/>
    <param name="stamped_cmd_vel" value="$(var stamped_cmd_vel)"/>
    <param name="dry_run" value="$(var dry_run)"/>
    <param name="remote" value="$(var remote)"/>
    <param name="use_sim_time" value="$(var use_sim_time)"/>
    <remap from="joint_states" to="$(var joint_states)"/>
    <remap from="imu" to="$(var imu)"/>
    <remap from="joint_commands" to="$(var joint_commands)"/>
    <remap from="odom" to="$(var odom)"/>
    <remap from="rate_commands" to="$(var rate_commands)"/>
    <remap from="rotor_commands" to="$(var rotor_commands)"/>
    <remap from="object_pose" to="$(var object_pose)"/>
  </node>
</launch>
