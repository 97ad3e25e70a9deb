"""Something other than walking for a legged robot: episodes of a fixed length, with a success test of their own."""

from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import ClassVar

import torch
from torch import Tensor

from robotrl.engines.protocol import Engine
from robotrl.errors import unknown
from robotrl.networks.observe import Gravity, Gyro, Joints, LastAction, Observer, Signals, Term
from robotrl.robots.description import Robot
from robotrl.robots.symmetry import SCALAR, TWIST, Mirror
from robotrl.settings import Positive
from robotrl.tasks.dice import Dice
from robotrl.tasks.legged import LeggedTask
from robotrl.tasks.randomization import Randomization, Variation
from robotrl.tasks.skill_environment import SkillEnvironment
from robotrl.tasks.task import Ranges
from robotrl.tasks.world import HIDDEN_MIRROR, World


class Beat(Term):
    """The sine and cosine of a clock that starts with the policy. `beat` gives the same from the world."""

    memory_size = 1
    mirror = SCALAR * 2

    def __init__(self, hz: float, control_hz: float) -> None:
        super().__init__()
        self.cycles_per_step = hz / control_hz

    def forward(self, signals: Signals, memory: Tensor) -> Tensor:
        return _hands(memory)

    def remember(self, signals: Signals, memory: Tensor) -> Tensor:
        cycles = memory + self.cycles_per_step
        return cycles - cycles.floor()


class Posture(Term):
    """Over the first second, the pose round which the policy acts moves by so many radians for each name or pattern.

    PPO would take millions of samples to find a pose far from the default. `risen` gives its share from the world.
    """

    provides = "joint_offset"
    memory_size = 1
    change: Tensor

    def __init__(self, robot: Robot, changes: Mapping[str, float], control_hz: float) -> None:
        super().__init__()
        by_joint = dict.fromkeys(robot.joints, 0.0)
        for pattern, change in changes.items():
            if not (matches := [name for name in robot.joints if fnmatchcase(name, pattern)]):
                raise unknown(f"joint of {robot.name}", pattern, robot.joints)
            by_joint |= dict.fromkeys(matches, change)
        self.mirror, self.period = SCALAR * len(robot.joints), 1 / control_hz
        self.constant("change", list(by_joint.values()))

    def forward(self, signals: Signals, memory: Tensor) -> Tensor:
        return memory * self.change

    def remember(self, signals: Signals, memory: Tensor) -> Tensor:
        return (memory + self.period).clamp(max=1)


def risen(world: World) -> Tensor:
    return (world.age / world.control_hz).clamp(max=1)


def beat(world: World, hz: float) -> Tensor:
    return _hands(world.age[:, None] * (hz / world.control_hz))


def _hands(cycles: Tensor) -> Tensor:
    angle = 2 * torch.pi * cycles
    return torch.cat([angle.sin(), angle.cos()], dim=1)


@dataclass(frozen=True)
class Skill(LeggedTask):
    """An episode succeeds if it does not fail, and is `at_goal` all through its last `hold_seconds`."""

    symmetric: ClassVar[bool] = False
    randomization: ClassVar[Variation] = Randomization(shove_speed=(0.0, 0.15))

    episode_seconds: Positive = 4.0
    """How long an episode lasts."""
    hold_seconds: Positive = 2.0
    """An episode succeeds if it is at its goal for so long at its end."""
    command_seconds: Positive = 3600.0
    """Mean time between new commands, within an episode."""

    def environment(self, engine: Engine, randomization: Randomization, seed: int) -> SkillEnvironment:
        return SkillEnvironment(self, engine, randomization, seed)

    @property
    def hold_steps(self) -> int:
        return max(round(min(self.hold_seconds, self.episode_seconds) * self.control_hz), 1)

    @property
    def episode_steps(self) -> int:
        return self.usual_steps

    def world(self, robot: Robot, worlds: int, device: torch.device) -> World:
        return World(robot, worlds, self.control_hz, device)

    def at_goal(self, world: World) -> Tensor | None:
        """Whether each robot is now doing what is asked. None for a task with no success test."""
        return None

    def terms(self, robot: Robot) -> list[Term]:
        """What the policy sees besides its IMU, its joints and its last action."""
        return []

    def observe(self, robot: Robot) -> Observer:
        sensed = [Gyro(), Gravity(), Joints(robot), LastAction(robot)]
        return Observer(sensed, self.terms(robot), history=2, estimate=Mirror())

    def privileged(self, world: World) -> list[tuple[Tensor, Mirror]]:
        return [*super().privileged(world), (world.command, TWIST), (world.hidden, HIDDEN_MIRROR)]

    def estimated(self, world: World) -> Tensor:
        return world.body_vel[:, :0]

    def command_ranges(self) -> Ranges:
        """Of `velocity_command`: forward, left and yaw rate."""
        return ((0.0, 0.0),) * 3

    def commands(self, dice: Dice, rows: int) -> Tensor:
        return dice.inside(self.command_ranges(), rows)
