task:
  control_hz: 50.0
  substeps: 2
  episode_seconds: 10.0
  command_seconds: 3.0
  forward_speed: 1.0
  sideways_speed: 0.5
  yaw_rate: 1.0
  standing_share: 0.1
  corner_share: 0.15
  gait_hz: 3.0
  step_height: 0.065
  history: 2
  crouch: 0.1
  held: []
  catch_speed: null
  clock_shift: 0.0
  catch_up: {seconds: 1.2, largest: 0.13, gain: 1.2, unwind: 0.0}
  weights: {alive: 9.0, velocity: 4.0, yaw_rate: 1.0, drift: 8.0, gait: 3.0, slip: 0.3,
    upright: 10.0, height: 50.0, bounce: 1.0, wobble: 0.05, pose: 0.1, smoothness: 0.1,
    jitter: 1.0, effort: 0.1, limits: 4.0, crossing: 0.0}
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
  epochs: 2
  minibatches: 1
  learning_rate: 0.004
  critic_learning_rate: null
  critic_warmup: 0
  final_learning_rate_share: 0.02
  discount: 0.95
  trace: 0.8
  clip: 0.2
  entropy_weight: 0.015
  estimate_weight: 100.0
  max_gradient_norm: 1.0
  precision: auto
  hidden: [4]
  deviation: 0.25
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
  shove_speed: [0.3, 0.65]
  shove_seconds: 1.2
