# Written by `robotrl calibrate`.
driver: unitree
format: 1
robot: go2
connection: {model: go2, interface: null, domain: 0, on_robot: false}
joints:
  FL_hip_joint: {sign: -1, offset: 0.05, rest: 0.0}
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
imu: true
imu_rpy_deg: [0.0, 0.0, 0.0]
limits: {max_age: 0.1, max_lateness: 0.1, max_tilt: 1.0, joint_pos_margin: 0.15, joint_vel_factor: 1.2,
  torque_factor: 2.5, max_jump: 1.5, max_temperature: 80.0, min_battery: 0.1, command_timeout: 0.5,
  max_object_age: 0.5, goal_margin: 0.02, max_following_error: 0.6}
safe_stop: damp
damping: 8.0
ramps: {rise: 2.0, settle: 1.0, lower: 2.0, fade: 0.5, hoist: null}
world_frame: ''
hoist: null
