"""Simulated cameras. They draw from joint angles and the cube's pose, so they are the same on every engine."""
