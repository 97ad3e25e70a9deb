format: 1
name: crazyflie-brushless
kind: multirotor
signals: [imu_quat, imu_gyro, base_pos, base_vel]

multirotor:
  # The sites of M1 to M4, and how each turns when seen from above.
  rotors: {m1: ccw, m2: cw, m3: ccw, m4: cw}
  max_thrust: 0.2
  min_thrust: 0.0214
  torque_per_thrust: 0.00569
  lag: 0.065
  drag: 0.0215
  action: rotors
  # The stock firmware's gains, as angular accelerations of this body.
  rate_loop: {kp: [99, 88, 10], ki: [198, 177, 1.4], kd: [1.2, 1.1, 0]}
