# A robot that publishes joint_states and imu, and obeys joint_commands and joint_gains; or a drone that publishes
# odom and imu, and obeys rate_commands or rotor_commands. Or a wheeled robot that publishes odom,
# imu and scan, and obeys base_cmd_vel. It fits any robot, and an arm needs no imu.
# docs/ros.md has the settings for ros2_control's controllers.
format: 1
driver: ros
connection:
  controller: joint_state
