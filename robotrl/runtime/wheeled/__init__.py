"""The supervisor of a robot that takes a forward speed and a yaw rate."""
