task:
  control_hz: 50.0
  substeps: 2
  episode_seconds: 1.0
  command_seconds: 3600.0
  hold_seconds: 0.5
  motion: go2-jump
  loop: false
  tolerance: 0.15
  reference_start_share: 0.8
  failure_focus: 0.6
  weights: {alive: 8.0, pose: 3.0, joint_speed: 0.03, height: 8.0, feet: 6.0, velocity: 1.0,
    lag: 2.0, lean: 4.0, heading: 1.5, spin: 0.2, slip: 0.3, smoothness: 0.5, limits: 2.0}
seed: 0
steps: 16
envs: 2
sim: mujoco
device: cpu
max_contacts: null
cuda_graphs: true
overlap: false
snapshots: null
snapshot_share: 0.3
ppo:
  critic_hidden: [4]
  rollout_steps: 4
  epochs: 3
  minibatches: 1
  learning_rate: 0.001
  critic_learning_rate: null
  critic_warmup: 0
  final_learning_rate_share: 0.02
  discount: 0.97
  trace: 0.85
  clip: 0.2
  entropy_weight: 0.003
  estimate_weight: 100.0
  max_gradient_norm: 1.0
  precision: auto
  hidden: [4]
  deviation: 0.2
  symmetry: true
  memory: none
  memory_size: 32
  window: 16
  prediction_weight: 10.0
  information_cost: 0.1
  teacher: false
randomize:
  friction: [0.3, 1.0]
  payload: [-0.5, 2.5]
  mass_scale: [0.95, 1.05]
  com_offset: 0.02
  kp_scale: [0.9, 1.1]
  kd_scale: [0.8, 1.2]
  motor_strength: [0.9, 1.1]
  joint_friction_scale: [0.25, 2.0]
  armature_scale: [0.7, 2.0]
  command_delay: [0.0, 0.022]
  sensor_delay: [0.0, 0.005]
  joint_pos_noise: 0.005
  joint_vel_noise: 0.5
  gyro_noise: 0.1
  tilt_noise: 0.02
  joint_pos_bias: 0.015
  gyro_bias: 0.02
  tilt_bias: 0.02
  shove_speed: [0.0, 0.15]
  shove_seconds: 1.2
