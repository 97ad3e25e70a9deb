"""Demonstrations in LeRobot's format: written as v3.0, read from v2.0, v2.1 and v3.0."""
