"""Simulated PX4 and ArduPilot vehicles that speak MAVLink."""
