format: 1
name: g1
kind: legged
signals: [joint_pos, joint_vel, imu_quat, imu_gyro]
feet: [left_ankle_roll_link, right_ankle_roll_link]

# Keys are joint names or patterns; a later entry overrides an earlier one.
joints:
  "*": {default_pos: 0, kp: 60, kd: 2, action_scale: 0.3, max_torque: 25, max_speed: 37}
  "*_hip_*": {kp: 150, kd: 4, max_torque: 88, max_speed: 32}
  "*_hip_pitch_joint": {default_pos: -0.35, action_scale: 0.4}
  "*_hip_yaw_joint": {kp: 100, kd: 3}
  "*_knee_joint": {default_pos: 0.7, kp: 200, kd: 5, action_scale: 0.4, max_torque: 139, max_speed: 20}
  "*_ankle_*": {kp: 40, kd: 2, max_torque: 50, max_speed: 30}
  "*_ankle_pitch_joint": {default_pos: -0.35, action_scale: 0.7}
  # Softer, and the upper body would swing in time with the steps.
  "waist_*": {kp: 450, kd: 9, action_scale: 0.1, max_torque: 50}
  waist_yaw_joint: {max_torque: 88, max_speed: 32}
  "*_shoulder_*": {kp: 100, kd: 3}
  "*_shoulder_pitch_joint": {default_pos: 0.2}
  left_shoulder_roll_joint: {default_pos: 0.2}
  right_shoulder_roll_joint: {default_pos: -0.2}
  "*_elbow_joint": {default_pos: 0.9}
  "*_wrist_*": {kp: 20, kd: 1, action_scale: 0.1, max_torque: 5, max_speed: 22}
  "*_wrist_roll_joint": {max_torque: 25, max_speed: 37}

tasks:
  walk:
    held: ["waist_*", "*_shoulder_*", "*_elbow_*", "*_wrist_*"]
    forward_speed: 0.8
    sideways_speed: 0.3
    yaw_rate: 0.6
    gait_hz: 2.4
    step_height: 0.065
    crouch: 0.03
    catch_speed: 0.2
    history: 3
    standing_share: 0.15
    corner_share: 0.25
    command_seconds: 4
    catch_up: {largest: 0.22, gain: 2, unwind: 100}
    weights: {alive: 17, crossing: 20, drift: 10}
  rough:
    terrain: {bumps: 0.045, first_level: 0.9}

training:
  walk:
    steps: 10000000
    ppo:
      {critic_hidden: [192, 128], rollout_steps: 16, epochs: 3, minibatches: 8, learning_rate: 0.0013, discount: 0.97,
       trace: 0.85, deviation: 0.2, entropy_weight: 0.005}
  rough:  # for --init from a run of walk
    steps: 1000000
    ppo: {critic_hidden: [192, 128], epochs: 3, minibatches: 8, learning_rate: 0.0007, deviation: 0.12,
          entropy_weight: 0.005, memory: none}
  mimic: {steps: 2500000}

randomize:
  # 0.2 N m is nothing to these motors, and costs a third of the physics' time.
  joint_friction_scale: [0, 0]
  shove_speed: [0.3, 0.6]
  shove_seconds: 1.8
  motor_strength: [0.85, 1.1]
  tilt_bias: 0.05

marks: {velocity: 0.15, yaw_rate: 0.2, payload: 4, shove: 0.5}
