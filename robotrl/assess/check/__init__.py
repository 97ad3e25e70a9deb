"""The pre-flight check: a policy, its robot and a profile, tried together in simulation."""
