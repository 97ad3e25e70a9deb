"""Simulated robots that speak Unitree's wire protocol."""
