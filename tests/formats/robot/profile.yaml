# For a robot that speaks ROS 2. docs/ros.md has its topics, and docs/profiles.md each key.
format: 1
robot: toy
driver: ros
connection: {controller: joint_state}

# Add a joint's motor, sign and offset where the robot's differ; `robotrl calibrate` finds them.
joints:
  j1: {}
  j2: {}
  j3: {}
  j4: {}
  j5: {}
  j6: {}
  j7: {}
  j8: {}
  j9: {}
  j10: {}
  j11: {}
  j12: {}
  j13: {}

# Kd of a joint in the safe stop.
damping: 0.93
