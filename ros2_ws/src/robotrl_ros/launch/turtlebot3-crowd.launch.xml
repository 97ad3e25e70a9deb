<launch>
  <!-- A TurtleBot3 among people, whom your tracker reports on `neighbors`. It takes the arguments of the file below. -->
  <arg name="policy" default="turtlebot3-crowd" description="A policy file, a run folder or a shipped name"/>

  <include file="$(dirname)/turtlebot3.launch.xml"/>
</launch>
