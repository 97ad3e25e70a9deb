<launch>
  <!-- A policy on a TurtleBot3 whose own bring-up is running; or with sim:=true, on a simulated one. -->
  <arg name="policy" default="turtlebot3-navigate" description="A policy file, a run folder or a shipped name"/>
  <arg name="profile" default="turtlebot3" description="The shipped profile, or your own"/>
  <arg name="connect" default="" description="Connection values, as NAME=VALUE with spaces between"/>
  <arg name="cmd_vel" default="cmd_vel" description="The topic that the robot obeys"/>
  <arg name="scan" default="scan" description="Its LaserScan topic"/>
  <arg name="odom" default="odom" description="Its Odometry topic"/>
  <arg name="neighbors" default="neighbors" description="Where a tracker gives each person's Odometry"/>
  <arg name="namespace" default=""/>
  <arg name="log" default="" description="A folder for MCAP logs"/>
  <arg name="dry_run" default="false" description="Read and infer, and command nothing"/>
  <arg name="remote" default="false" description="Allow a link that can be lost between this node and the motors"/>
  <arg name="sim" default="false" description="Also simulate the robot, on simulated time"/>
  <arg name="room" default="0" description="Simulated: which room"/>
  <arg name="lidar" default="lds-01" description="Simulated: lds-01, or lds-02, whose beams change at every turn"/>
  <arg name="place" default="" description="Simulated: X,Y at which the odometry starts"/>
  <arg name="speed" default="1.0" description="Simulated: times real time"/>
  <arg name="python" default="" description="Simulated: the Python that has mujoco"/>

  <node pkg="robotrl_ros" exec="sim" namespace="$(var namespace)" output="screen" if="$(var sim)">
    <param name="policy" value="$(var policy)" type="str"/>
    <param name="profile" value="$(var profile)" type="str"/>
    <param name="room" value="$(var room)"/>
    <param name="lidar" value="$(var lidar)" type="str"/>
    <param name="places" value="$(var place)" type="str"/>
    <param name="speed" value="$(var speed)"/>
    <param name="python" value="$(var python)" type="str"/>
    <param name="state_hz" value="20.0"/>
    <param name="publish_clock" value="true"/>
    <param name="max_command_age" value="0.01"/>
    <remap from="base_cmd_vel" to="$(var cmd_vel)"/>
    <remap from="scan" to="$(var scan)"/>
    <remap from="odom" to="$(var odom)"/>
    <remap from="neighbors" to="$(var neighbors)"/>
    <remap from="/clock" to="clock"/>
  </node>
  <node pkg="robotrl_ros" exec="policy" namespace="$(var namespace)" output="screen">
    <param name="policy" value="$(var policy)" type="str"/>
    <param name="profile" value="$(var profile)" type="str"/>
    <param name="connect" value="$(var connect)" type="str"/>
    <param name="log" value="$(var log)" type="str"/>
    <param name="dry_run" value="$(var dry_run)"/>
    <param name="remote" value="$(var remote)"/>
    <param name="use_sim_time" value="$(var sim)"/>
    <remap from="base_cmd_vel" to="$(var cmd_vel)"/>
    <remap from="cmd_vel" to="$(var cmd_vel)"/>
    <remap from="scan" to="$(var scan)"/>
    <remap from="odom" to="$(var odom)"/>
    <remap from="neighbors" to="$(var neighbors)"/>
    <remap from="/clock" to="clock"/>
  </node>
</launch>
