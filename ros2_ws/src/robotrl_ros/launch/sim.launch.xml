<launch>
  <!-- A policy and a simulated robot, on simulated time. -->
  <arg name="policy" default="go2-walk" description="A policy file, a run folder or a shipped name"/>
  <arg name="profile" default="ros" description="A profile whose driver is ros"/>
  <arg name="robot" default="" description="A built-in robot or a folder; by default the policy's"/>
  <arg name="model" default="" description="Another MJCF file of that robot"/>
  <arg name="cameras" default="" description="An arm's image, depth or image_NAME, besides what the policy reads"/>
  <arg name="python" default="" description="The Python that has mujoco"/>
  <arg name="max_command_age" default="0.01" description="Seconds, raised to 1.5 control periods; 0 never waits"/>
  <arg name="namespace" default=""/>
  <arg name="log" default="" description="A folder for MCAP logs"/>
  <arg name="stamped_cmd_vel" default="false" description="cmd_vel is a TwistStamped"/>

  <!-- /clock is remapped into the namespace, so that several simulations can run side by side. -->
  <node pkg="robotrl_ros" exec="sim" namespace="$(var namespace)" output="screen">
    <param name="policy" value="$(var policy)" type="str"/>
    <param name="profile" value="$(var profile)" type="str"/>
    <param name="robot" value="$(var robot)" type="str"/>
    <param name="model" value="$(var model)" type="str"/>
    <param name="cameras" value="$(var cameras)" type="str"/>
    <param name="python" value="$(var python)" type="str"/>
    <param name="publish_clock" value="true"/>
    <param name="max_command_age" value="$(var max_command_age)"/>
    <remap from="/clock" to="clock"/>
  </node>
  <node pkg="robotrl_ros" exec="policy" namespace="$(var namespace)" output="screen">
    <param name="policy" value="$(var policy)" type="str"/>
    <param name="profile" value="$(var profile)" type="str"/>
    <param name="log" value="$(var log)" type="str"/>
    <param name="stamped_cmd_vel" value="$(var stamped_cmd_vel)"/>
    <param name="use_sim_time" value="true"/>
    <remap from="/clock" to="clock"/>
  </node>
</launch>
