"""Reflexes for a robot on two feet, which falls within a second under the stride alone."""

import math

import numpy as np
import torch
from torch import Tensor

from robotrl.networks.gait import USUAL_CATCH_UP, CatchUp, foot_motions, swing_signs, wanted_twist
from robotrl.networks.observe import Signals, Term
from robotrl.networks.rotations import Rotations
from robotrl.robots.description import Robot
from robotrl.robots.size import hip_height
from robotrl.robots.symmetry import find_symmetry
from robotrl.runtime.manifest import GRAVITY

# Rows are for the trunk's lean, its rate and the excess of speed; columns are forward and left. Lengths are in hip
# heights and times in those of a pendulum that long. The values come from a search for the fewest falls.
SWING_SHIFT = ((1.0, 0.85), (0.05, 0.05), (0.7, 0.35))  # the foot in the air goes to where the robot is falling
SWING_TILT = ((1.0, 1.0), (0, 0), (0, 0))  # and stays level
STANCE_SHIFT = ((-0.9, -0.4), (-0.3, -0.25), (0, 0))  # the hip above the other rights the trunk
STANCE_TILT = ((-2.0, -0.5), (-0.3, -0.25), (-0.6, -0.3))  # and its ankle brakes


class Balance(Term):
    """Adds to the stride's `joint_offset`. Like that, it is a start for the network to correct."""

    signals = ("imu_quat", "imu_gyro")
    provides = "joint_offset"
    steady: Tensor  # [8, joints], from the up vector, the gyro and the excess of speed
    alternating: Tensor

    def __init__(self, robot: Robot, catch_up: CatchUp = USUAL_CATCH_UP) -> None:
        super().__init__()
        self.mirror, self.rotations, self.catch_up = find_symmetry(robot).joints, Rotations(), catch_up
        height, motions = hip_height(robot), foot_motions(robot)
        seconds = math.sqrt(height / GRAVITY)
        shift, tilt = height * motions[..., :2], motions[..., [4, 3]] * (-1, 1)  # [joints, feet, forward or left]
        sensed = np.zeros((8, 3, 2))
        sensed[0, 0, 0] = sensed[1, 0, 1] = -1
        sensed[4, 1, 0], sensed[3, 1, 1] = seconds, -seconds
        sensed[6, 2, 0] = sensed[7, 2, 1] = seconds / height

        def reflex(gains: tuple[tuple[float, float], ...], motion: np.ndarray) -> np.ndarray:
            return np.einsum("sga,ga,jfa->fsj", sensed, gains, motion)

        swing = reflex(SWING_SHIFT, shift) + reflex(SWING_TILT, tilt)
        stance = reflex(STANCE_SHIFT, shift) + reflex(STANCE_TILT, tilt)
        self.constant("steady", (swing + stance).sum(axis=0) / 2)
        self.constant("alternating", np.tensordot(swing_signs(robot), swing - stance, 1) / 2)

    def forward(self, signals: Signals, memory: Tensor) -> Tensor:
        excess = signals["last_estimate"] - wanted_twist(signals["eased"], signals["drift"], self.catch_up)[:, :2]
        sensed = torch.cat([self.rotations.up(signals["imu_quat"]), signals["imu_gyro"], excess], dim=1)
        side = (2 * signals["clock"][:, :1]).clamp(-1, 1)
        return signals["joint_offset"] + sensed @ self.steady + side * (sensed @ self.alternating)
