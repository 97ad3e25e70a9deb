format: 1
name: so101
kind: arm
signals: [joint_pos, joint_vel]
tool: tool
gripper: gripper
# Where the hand can work pointing down: x, y and z in the base's frame.
workspace: [[0.16, 0.28], [-0.12, 0.12], [0.0, 0.16]]

# Keys are joint names or patterns; a later entry overrides an earlier one.
joints:
  # Feetech STS3215 servos, with half a degree of play to either side.
  "*": {default_pos: 0, kp: 50, kd: 1.0, action_scale: 1.0, max_torque: 2.94, max_speed: 4.7, backlash: 0.0087}
  shoulder_lift: {default_pos: -0.5}
  elbow_flex: {default_pos: 0.2}
  wrist_flex: {default_pos: 1.4}
  # LeRobot halves the gripper's torque, so that it can squeeze for long.
  gripper: {max_torque: 1.47}

# For policies that read pictures. Neither is a measured mount: put your own camera here, or describe where it is.
cameras:
  front: {pos: [0.5, 0, 0.34], look_at: [0.19, 0, 0.03], fovy_deg: 43}
  wrist: {pos: [-0.08, 0.05, 0.01], look_at: [0.01, 0, 0.01], up: [0, 1, 0], fovy_deg: 70, on_tool: true}

training:
  reach:
    steps: 120000
    ppo: {optimizer: muon, rollout_steps: 4, epochs: 2, minibatches: 4, learning_rate: 0.008}
