# A robot that publishes joint_states and imu, and obeys joint_commands and joint_gains. It fits any robot.
# docs/ros.md has the settings for ros2_control's controllers.
format: 1
driver: ros
connection:
  controller: joint_state
