format: 1
name: go2
kind: legged
signals: [joint_pos, joint_vel, imu_quat, imu_gyro]
feet: [FL_foot, FR_foot, RL_foot, RR_foot]

# Keys are joint names or patterns; a later entry overrides an earlier one.
joints:
  "*": {kp: 40, kd: 1.0, action_scale: 0.5, max_torque: 23.7, max_speed: 30.1}
  "*_hip_joint": {default_pos: 0, action_scale: 0.3}
  "*_thigh_joint": {default_pos: 0.85}
  # Unitree's URDF gives the knee 35.55 N m and its MJCF 45.43: the lower one is safe for both.
  "*_calf_joint": {default_pos: -1.5, max_torque: 35.55, max_speed: 20.07}

training:
  walk:
    steps: 3000000
    envs: 3072
    ppo: {optimizer: muon, rollout_steps: 6, epochs: 1, minibatches: 8, learning_rate: 0.008}
