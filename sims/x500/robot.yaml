format: 1
name: x500
kind: multirotor
signals: [imu_quat, imu_gyro, base_pos, base_vel]

multirotor:
  # The sites of PX4's motors 1 to 4, and how each turns when seen from above.
  rotors: {m1: ccw, m2: ccw, m3: cw, m4: cw}
  max_thrust: 8.55
  torque_per_thrust: 0.016
  lag: 0.025
  drag: 0.25
  action: rates
  max_body_rate: [3.8, 3.8, 2.0]
