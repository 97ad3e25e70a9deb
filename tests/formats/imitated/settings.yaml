seed: 0
steps: 2
batch: 8
learning_rate: 0.002
weight_decay: 0.05
ema: 0.995
device: null
network:
  model: rectified
  chunk: 4
  denoise_steps: 4
  hidden: [8]
validation_share: 0.1
input_noise: 0.05
robot: null
task: null
units:
  joints: auto
  gripper: auto
  rename: {}
  zeros: {}
  flipped: []
  object_pos: null
  goal_pos: null
  lengths: metres
