"""robotrl train go2 examples/wave.py"""

from dataclasses import dataclass

import torch
from torch import Tensor

from robotrl.networks.observe import Term
from robotrl.robots.description import Robot
from robotrl.robots.symmetry import SCALAR, Mirror
from robotrl.settings import Positive
from robotrl.tasks.skill import Beat, Posture, Skill, beat, risen
from robotrl.tasks.world import World


@dataclass(frozen=True)
class Wave(Skill):
    """Balance on three legs, and wave the first one."""

    name = "wave"
    recipes = {"train": {"steps": 750_000, "envs": 512, "ppo": {"hidden": (64, 64), "critic_hidden": (64, 64)}}}

    thigh: str = "FL_thigh_joint"
    lift: Positive = 1.4
    """Radians by which the thigh is raised, in the middle of the wave."""
    swing: Positive = 0.35
    """Radians to either side of that."""
    wave_hz: Positive = 1.0

    def terms(self, robot: Robot) -> list[Term]:
        sitting_back = Posture(robot, {"*_thigh_joint": -0.35, self.thigh: -self.lift}, self.control_hz)
        return [Beat(self.wave_hz, self.control_hz), sitting_back]

    def privileged(self, world: World) -> list[tuple[Tensor, Mirror]]:
        extra = torch.column_stack([beat(world, self.wave_hz), risen(world), self.miss(world)])
        return [*super().privileged(world), (extra, SCALAR * 4)]

    def miss(self, world: World) -> Tensor:
        raised = (world.default_joint_pos - world.state.joint_pos)[:, world.robot.joints.index(self.thigh)]
        return (raised - risen(world) * (self.lift + self.swing * beat(world, self.wave_hz)[:, 0])).abs()

    def rewards(self, world: World) -> dict[str, Tensor]:
        state = world.state
        return {
            "alive": torch.full_like(world.age, 8.0),
            "wave": -4 * self.miss(world),
            "paw_up": 15 * world.foot_height[:, 0].clamp(max=0.1),
            "planted": -20 * world.foot_height[:, 1:].clamp(min=0).sum(dim=1),
            "slip": -world.foot_vel[:, 1:].norm(dim=2).sum(dim=1),
            "level": -10 * world.up[:, :2].square().sum(dim=1),
            "still": -world.body_vel.norm(dim=1) - 0.1 * state.base_gyro.square().sum(dim=1),
            "effort": -0.5 * (state.joint_torque / world.max_torque).square().sum(dim=1),
            "jitter": -0.5 * world.target_jerk.square().sum(dim=1),
        }

    def at_goal(self, world: World) -> Tensor:
        in_air = world.foot_height > 0.02
        return (self.miss(world) < 0.2) & in_air[:, 0] & ~in_air[:, 1:].any(dim=1)
