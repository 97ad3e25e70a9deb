format: 1
name: crazyflie
kind: multirotor
signals: [imu_quat, imu_gyro, base_pos, base_vel]

multirotor:
  # The sites of M1 to M4, and how each turns when seen from above.
  rotors: {m1: ccw, m2: cw, m3: ccw, m4: cw}
  max_thrust: 0.12
  min_thrust: 0.013
  torque_per_thrust: 0.00699
  lag: 0.13
  drag: 0.0135
  action: rotors
  # The stock firmware's gains, as angular accelerations of this body.
  rate_loop: {kp: [100, 100, 12], ki: [200, 200, 1.6], kd: [1, 1, 0]}

training:
  hover:
    ppo: {optimizer: muon, epochs: 1, minibatches: 6, learning_rate: 0.012}
