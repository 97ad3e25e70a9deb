"""Fitting a robot's description to a log of the robot."""
