# A Crazyflie 2.1 over the radio. README.md beside this file takes it from the bench to its first flight.
format: 1
driver: crazyflie
robot: crazyflie

connection:
  uri: null  # such as radio://0/80/2M/E7E7E7E7E7

flight:
  hover_throttle: 0.593  # 29 g on four rotors of 0.12 N. With a deck it is more: measure it
  position: onboard  # or mocap
  fence: {x: [-1.5, 1.5], y: [-1.5, 1.5], ceiling: 2.0}
  takeoff_height: 0.5

limits:
  max_age: 0.2  # a radio loses packets
  min_battery: 0.1  # 3.12 V
