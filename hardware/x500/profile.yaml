# A 2 kg quadrotor with PX4 or ArduPilot. README.md beside this file takes it from the bench to its first flight.
format: 1
driver: mavlink
robot: x500

connection:
  autopilot: px4  # or ardupilot
  address: null  # udpin:HOST:PORT, udpout:HOST:PORT, or a serial device such as /dev/ttyTHS1

flight:
  hover_throttle: 0.574  # that of sims/x500. Measure yours
  thrust_curve: 0.0
  position: onboard  # or mocap
  fence: {x: [-5.0, 5.0], y: [-5.0, 5.0], ceiling: 5.0, margin: 1.0}  # east and north of the estimator's origin
  takeoff_height: 1.5
  lowest_goal: 0.5
  max_position_jump: 0.5
  arming_timeout: 8.0

limits:
  max_age: 0.2
  min_battery: 0.2
