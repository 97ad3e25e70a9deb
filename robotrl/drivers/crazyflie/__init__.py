"""The Crazyflie, through cflib."""
