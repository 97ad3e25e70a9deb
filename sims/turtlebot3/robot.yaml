format: 1
name: turtlebot3
kind: wheeled
signals: [joint_pos, joint_vel, imu_quat, imu_gyro, base_pos, base_vel, scan]
wheels: [wheel_left_joint, wheel_right_joint]

# 0.22 m/s at the rim. The gain is an estimate, with which the robot follows a new speed in about 0.1 s.
joints:
  "*": {kd: 0.1, action_scale: 3.0, max_torque: 1.4, max_speed: 6.67}
