# A TurtleBot3 Burger whose own ROS 2 bring-up is running. README.md beside this file takes it to its first goal.
format: 1
driver: ros
robot: turtlebot3

connection:
  base_cmd_vel: cmd_vel

driving:
  lidar: {x: -0.032}  # base_scan, behind the axle

limits:
  max_age: 0.3  # it reports odometry and its IMU at 20 Hz
  max_tilt: 0.5
