"""robotrl train go2 examples/wave.py"""

from dataclasses import dataclass

import torch
from torch import Tensor

from robotrl.networks.observe import Term
from robotrl.robots.description import Robot
from robotrl.robots.symmetry import SCALAR, Mirror
from robotrl.settings import Positive
from robotrl.tasks.skill import Beat, Skill, beat
from robotrl.tasks.world import World


@dataclass(frozen=True)
class Wave(Skill):
    """Balance on three legs, and wave the first paw up and down."""

    name = "wave"
    recipes = {"train": {"steps": 1_500_000, "ppo": {"hidden": (96, 64), "entropy_weight": 0.005}}}

    height: Positive = 0.18
    """Metres from the floor to the middle of the wave."""
    swing: Positive = 0.07
    """Metres to either side of that."""
    wave_hz: Positive = 1.0

    def terms(self, robot: Robot) -> list[Term]:
        return [Beat(self.wave_hz, self.control_hz)]

    def privileged(self, world: World) -> list[tuple[Tensor, Mirror]]:
        return [
            *super().privileged(world),
            (beat(world, self.wave_hz), SCALAR * 2),
            (self.miss(world)[:, None], SCALAR),
        ]

    def miss(self, world: World) -> Tensor:
        """Metres by which the paw is off its path."""
        return (world.foot_height[:, 0] - self.height - self.swing * beat(world, self.wave_hz)[:, 0]).abs()

    def rewards(self, world: World) -> dict[str, Tensor]:
        state = world.state
        return {
            "alive": torch.full_like(world.age, 8.0),
            "paw": -20 * self.miss(world),
            "planted": -20 * world.foot_height[:, 1:].clamp(min=0).sum(dim=1),
            "slip": -world.foot_vel[:, 1:].norm(dim=2).sum(dim=1),
            "level": -10 * world.up[:, :2].square().sum(dim=1),
            "height": -50 * (state.base_pos[:, 2] - 0.9 * world.robot.standing_height).square(),
            "still": -world.body_vel.norm(dim=1) - 0.1 * state.base_gyro.square().sum(dim=1),
            "effort": -0.3 * (state.joint_torque / world.max_torque).square().sum(dim=1),
            "jitter": -world.target_jerk.square().sum(dim=1),
        }

    def at_goal(self, world: World) -> Tensor:
        return (self.miss(world) < 0.04) & (world.foot_height[:, 1:].amax(dim=1) < 0.02)
