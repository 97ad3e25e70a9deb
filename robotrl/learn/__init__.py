"""The ways to learn, from rollouts or from data sets, and the run folders that they fill."""
