# An SO-101 follower arm that LeRobot has calibrated. README.md beside this file takes it to its first pick.
format: 1
driver: feetech
robot: so101

connection:
  port: null  # such as /dev/ttyACM0
  calibration: null  # LeRobot's file for this arm
  spans:
    gripper: [-0.174533, 1.745329]  # LeRobot's 0 and 100 are the ends of the gripper's range in the maker's model
  pid: [16, 0, 32]

# The servos take no gains with a command. These are what sims/so101 takes the P, I and D above to mean.
joints:
  shoulder_pan: {kp: 50, kd: 1.0}
  shoulder_lift: {kp: 50, kd: 1.0}
  elbow_flex: {kp: 50, kd: 1.0}
  wrist_flex: {kp: 50, kd: 1.0}
  wrist_roll: {kp: 50, kd: 1.0}
  gripper: {kp: 50, kd: 1.0}

# For a policy that reads a picture. docs/real-cameras.md has the rest, and the marker that gives `object_pos`.
# cameras:
#   front: {device: /dev/video0, width: 640, height: 480, fps: 30}

limits:
  max_temperature: 65

safe_stop: hold
