# Written by robotrl import. Change whatever it guessed wrong: docs/robots.md explains each key.
format: 1
name: toy
kind: legged

# What the real robot's sensors give. A policy may read no others.
signals: [joint_pos, joint_vel, imu_quat, imu_gyro]

# Shapes in robot.xml. Nothing else touches the floor in training.
feet: [l3_foot, l6_foot, l9_foot, l12_foot]

# Keys are joint names or patterns; a later entry overrides an earlier one.
# The real motors must run with this kp and kd. Armature, damping and friction are in robot.xml.
joints:
  "*": {kp: 14.0, kd: 0.3, action_scale: 0.5, max_torque: 20.0, max_speed: 15.0}
  j1: {default_pos: 0.0, action_scale: 0.3}
  j4: {default_pos: 0.0, action_scale: 0.3}
  j7: {default_pos: 0.0, action_scale: 0.3}
  j10: {default_pos: 0.0, action_scale: 0.3}
  j2: {default_pos: 0.81}
  j5: {default_pos: 0.81}
  j8: {default_pos: 0.81}
  j11: {default_pos: 0.81}
  j3: {default_pos: -1.5}
  j6: {default_pos: -1.5}
  j9: {default_pos: -1.5}
  j12: {default_pos: -1.5}
  j13: {default_pos: 0.0, kp: 4.5, kd: 0.31, action_scale: 0.3}
