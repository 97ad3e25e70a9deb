"""The simulated Go2, under its own name."""

from robotrl.assess.unitree.robot import SimulatedRobot, Wiring

__all__ = ["SimulatedGo2", "Wiring"]

SimulatedGo2 = SimulatedRobot
