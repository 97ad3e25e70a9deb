"""From raw signals to the network's input. The same modules train and are exported."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from robotrl.networks.rotations import Rotations
from robotrl.robots.description import Robot
from robotrl.robots.symmetry import ROTATION, VECTOR, Mirror, find_symmetry

Signals = Mapping[str, Tensor]


class Part(nn.Module):
    """A piece of the policy that has constants."""

    def constant(self, name: str, values: object) -> None:
        self.register_buffer(name, torch.tensor(values, dtype=torch.float32), persistent=False)


class Term(Part):
    """Some features. `mirror` gives their number and what a mirror does to them.

    Besides the robot's signals, a term may read `last_action`, `last_estimate` and what earlier terms provide.
    """

    signals: tuple[str, ...] = ()
    provides: str | None = None
    reported = False  # in training, the environment gets what it provides beside the commands
    memory_size = 0
    mirror: Mirror

    def forward(self, signals: Signals, memory: Tensor) -> Tensor:
        raise NotImplementedError

    def remember(self, signals: Signals, memory: Tensor) -> Tensor:
        return memory


class Reading(Term):
    """One signal as it is."""

    def __init__(self, name: str, mirror: Mirror) -> None:
        super().__init__()
        self.name, self.mirror = name, mirror
        self.signals = (name,)

    def forward(self, signals: Signals, memory: Tensor) -> Tensor:
        return signals[self.name]


class Gyro(Reading):
    def __init__(self) -> None:
        super().__init__("imu_gyro", ROTATION)


class LastAction(Reading):
    def __init__(self, robot: Robot) -> None:
        super().__init__("last_action", find_symmetry(robot).joints)
        self.signals = ()


class Gravity(Term):
    """Which way is down, in the body frame. It does not depend on the heading."""

    signals = ("imu_quat",)
    mirror = VECTOR

    def __init__(self) -> None:
        super().__init__()
        self.rotations = Rotations()

    def forward(self, signals: Signals, memory: Tensor) -> Tensor:
        return -self.rotations.up(signals["imu_quat"])


class Joints(Term):
    """Angles and speeds. A wheel's angle means nothing and grows without end, so it is seen as zero."""

    signals = ("joint_pos", "joint_vel")
    default_pos: Tensor
    has_angle: Tensor

    def __init__(self, robot: Robot) -> None:
        super().__init__()
        self.mirror = find_symmetry(robot).joints * 2
        self.constant("default_pos", robot.default_joint_pos)
        self.constant("has_angle", ~robot.is_wheel)
        self.rolls = bool(robot.wheels)

    def forward(self, signals: Signals, memory: Tensor) -> Tensor:
        angles = signals["joint_pos"] - self.default_pos
        return torch.cat([angles * self.has_angle if self.rolls else angles, signals["joint_vel"]], dim=1)


class Observation(NamedTuple):
    features: Tensor
    memory: Tensor  # for the next step
    known: Signals  # the signals, and what the terms provide


class Observer(nn.Module):
    """`history` frames of the `remembered` terms, newest first, and then the `current` terms once.

    `estimate` describes what the network learns to estimate beside acting, which comes back as `last_estimate`.
    """

    def __init__(self, remembered: Sequence[Term], current: Sequence[Term], history: int, estimate: Mirror) -> None:
        super().__init__()
        self.terms: list[Term] = [*remembered, *current]
        self.registered_terms = nn.ModuleList(self.terms)
        self.signals = {name for term in self.terms for name in term.signals} - {term.provides for term in self.terms}
        frame = sum((term.mirror for term in remembered), Mirror())
        self.mirror, self.estimate = sum((term.mirror for term in current), frame * history), estimate
        self.remembered_terms, self.past_size = len(remembered), len(frame) * (history - 1)
        self.frame_size, self.history = len(frame), history
        self.memory_size = self.past_size + sum(term.memory_size for term in self.terms)

    def forward(self, signals: Signals, memory: Tensor) -> Observation:
        known, parts, kept, offset = dict(signals), [], [], self.past_size
        for term in self.terms:
            own = memory[:, offset : offset + term.memory_size]
            parts.append(term(known, own))
            if term.provides:
                known[term.provides] = parts[-1]
            if term.memory_size:
                kept.append(term.remember(known, own))
                offset += term.memory_size
        parts.insert(self.remembered_terms, memory[:, : self.past_size])
        features = torch.cat(parts, dim=1)
        return Observation(features, torch.cat([features[:, : self.past_size], *kept], dim=1), known)
