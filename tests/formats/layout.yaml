joints: [FR_hip_joint, FL_hip_joint, RR_hip_joint, RL_hip_joint, FR_thigh_joint, FL_thigh_joint,
  RR_thigh_joint, RL_thigh_joint, FR_calf_joint, FL_calf_joint, RR_calf_joint, RL_calf_joint]
observation:
- term: base_ang_vel
  scale: [0.25]
  history: 1
- term: projected_gravity
  scale: [1.0]
  history: 1
- term: velocity_commands
  scale: [2.0, 2.0, 0.25]
  history: 1
- term: joint_pos
  scale: [1.0]
  history: 1
- term: joint_vel
  scale: [0.05]
  history: 1
- term: actions
  scale: [1.0]
  history: 1
format: 1
robot: robot
control_hz: 40.0
command_ranges:
- [-0.5, 0.8]
- [-0.3, 0.3]
- [-1.0, 1.0]
default_pos: {FR_hip_joint: -0.1, FL_hip_joint: 0.1, RR_hip_joint: -0.1, RL_hip_joint: 0.1,
  FR_thigh_joint: 0.7, FL_thigh_joint: 0.7, RR_thigh_joint: 1.0, RL_thigh_joint: 1.0,
  FR_calf_joint: -1.8, FL_calf_joint: -1.8, RR_calf_joint: -1.9, RL_calf_joint: -1.9}
kp: {FR_hip_joint: 20.123456, FL_hip_joint: 21.123456, RR_hip_joint: 22.123456, RL_hip_joint: 23.123456,
  FR_thigh_joint: 24.123456, FL_thigh_joint: 25.123456, RR_thigh_joint: 26.123456,
  RL_thigh_joint: 27.123456, FR_calf_joint: 28.123456, FL_calf_joint: 29.123456, RR_calf_joint: 30.123456,
  RL_calf_joint: 31.123456}
kd: {FR_hip_joint: 0.5, FL_hip_joint: 0.5, RR_hip_joint: 0.5, RL_hip_joint: 0.5, FR_thigh_joint: 0.5,
  FL_thigh_joint: 0.5, RR_thigh_joint: 0.5, RL_thigh_joint: 0.5, FR_calf_joint: 0.7,
  FL_calf_joint: 0.7, RR_calf_joint: 0.7, RL_calf_joint: 0.7}
action_scale: {FR_hip_joint: 0.25, FL_hip_joint: 0.25, RR_hip_joint: 0.25, RL_hip_joint: 0.25,
  FR_thigh_joint: 0.25, FL_thigh_joint: 0.25, RR_thigh_joint: 0.25, RL_thigh_joint: 0.25,
  FR_calf_joint: 0.25, FL_calf_joint: 0.25, RR_calf_joint: 0.25, RL_calf_joint: 0.25}
history: {length: 1, by: term, newest: last, start: repeat}
