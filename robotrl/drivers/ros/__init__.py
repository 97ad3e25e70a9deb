"""Robots that speak ROS 2 themselves, through the user's own rclpy."""
