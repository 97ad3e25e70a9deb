task:
  control_hz: 50.0
  substeps: 2
  episode_seconds: 3.0
  action: null
  reach: 0.5
  approach_rate: 3.0
  max_tilt: 0.85
  curriculum: 0.35
  starts:
    height: 1.5
    distance: [0.0, 0.3]
    far_share: 0.15
    far_distance: 1.2
    tilt: [0.0, 0.65]
    speed: 0.5
    spin: 1.0
    ground_share: 0.15
  weights: {aim: 1.0, approach: 1.0, precision: 1.0, smoothness: 0.4, swing: 0.04,
    yaw_rate: 0.1, tilt: 8.0}
seed: 0
steps: 16
envs: 2
sim: light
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
  learning_rate: 0.008
  critic_learning_rate: null
  critic_warmup: 0
  final_learning_rate_share: 0.02
  discount: 0.95
  trace: 0.8
  clip: 0.2
  entropy_weight: 0.02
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
  mass_scale: [0.94, 1.06]
  lag_scale: [0.69, 1.231]
  rotor_strength: [0.97, 1.03]
  com_offset: 0.01
  drag_scale: [0.7, 1.3]
  wind: 0.5
  command_delay: [0.0, 0.01]
  link_delay: [0.0, 0.09]
  rate_gain_scale: [0.6, 1.3]
  flow_drift: 0.0
  position_noise: 0.002
  velocity_noise: 0.02
  tilt_noise: 0.005
  gyro_noise: 0.03
