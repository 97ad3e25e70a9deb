# A 29-joint Unitree G1 as it leaves the factory. README.md beside this file takes it from the hoist to its first steps.
format: 1
driver: unitree
robot: g1

connection:
  model: g1
  interface: null  # the network interface that has an address in 192.168.123.0/24
  domain: 0
  on_robot: false  # true only on a computer that rides on the robot

imu_rpy_deg: [0, 0, 0]  # of the IMU in the pelvis

hoist: true  # `start` waits until it is lowered, and `stop` until the rope is taken up: ask for each twice
ramps:
  rise: 3.0  # long limbs swing a hanging robot
  fade: 1.5  # it settles into the rope

safe_stop: damp
damping: 8.0  # as in Unitree's own damping stop
