"""Wrapping a network that was trained elsewhere into a policy file."""
