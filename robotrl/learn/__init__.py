"""Rollouts, PPO and run folders."""
