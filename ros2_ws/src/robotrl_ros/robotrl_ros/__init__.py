"""ROS 2 nodes round the robotrl runtime. They import neither torch nor mujoco."""
