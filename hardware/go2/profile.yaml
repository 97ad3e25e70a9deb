# A Unitree Go2 as it leaves the factory. README.md beside this file takes it from the hoist to its first steps.
format: 1
driver: unitree
robot: go2

connection:
  model: go2
  interface: null  # the network interface that has an address in 192.168.123.0/24
  domain: 0
  on_robot: false  # true only on a computer that rides on the robot

# `rest` is the crouch in which the belly is on the floor.
joints:
  FL_hip_joint: {rest: 0.0}
  FL_thigh_joint: {rest: 1.36}
  FL_calf_joint: {rest: -2.65}
  FR_hip_joint: {rest: 0.0}
  FR_thigh_joint: {rest: 1.36}
  FR_calf_joint: {rest: -2.65}
  RL_hip_joint: {rest: 0.2}
  RL_thigh_joint: {rest: 1.36}
  RL_calf_joint: {rest: -2.65}
  RR_hip_joint: {rest: -0.2}
  RR_thigh_joint: {rest: 1.36}
  RR_calf_joint: {rest: -2.65}

imu_rpy_deg: [0, 0, 0]

limits:
  joint_pos_margin: 0.15  # a folded knee reads about 0.09 rad beyond the range in Unitree's model

safe_stop: damp
damping: 8.0  # as in Unitree's own damping stop
