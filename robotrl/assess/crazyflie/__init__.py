"""A simulated Crazyflie that speaks its radio protocol, over UDP."""
