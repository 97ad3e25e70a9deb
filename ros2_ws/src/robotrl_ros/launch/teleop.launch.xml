<launch>
  <!-- A game controller for the policy node of any other launch file. -->
  <arg name="namespace" default=""/>
  <arg name="driver" default="true" description="Also start the joy package's driver; false if joy is published already"/>
  <arg name="device_id" default="0" description="Which game controller"/>
  <arg name="forward_speed" default="0.5" description="m/s at full stick"/>
  <arg name="sideways_speed" default="0.3" description="m/s at full stick"/>
  <arg name="turn_rate" default="0.8" description="rad/s at full stick"/>

  <node if="$(var driver)" pkg="joy" exec="game_controller_node" namespace="$(var namespace)" output="screen">
    <param name="device_id" value="$(var device_id)"/>
    <param name="autorepeat_rate" value="20.0"/>
  </node>
  <node pkg="robotrl_ros" exec="teleop" namespace="$(var namespace)" output="screen">
    <param name="forward_speed" value="$(var forward_speed)"/>
    <param name="sideways_speed" value="$(var sideways_speed)"/>
    <param name="turn_rate" value="$(var turn_rate)"/>
  </node>
</launch>
