"""Judging and showing a policy file."""
