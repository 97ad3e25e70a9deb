"""What one drone of a swarm sees: its own flight, its neighbours and the obstacles, in the frame of its course.

That frame points at the goal, so neither the origin, the heading nor the goal's direction has to be learned.
"""

import torch
from torch import Tensor

from robotrl.networks.attention import RowSet, SetTerm
from robotrl.networks.flight import FlightObserver, cut
from robotrl.networks.observe import Observation, Observer, Signals
from robotrl.networks.piloting import Course, situation
from robotrl.robots.symmetry import SCALAR, VECTOR, Mirror

FLAT = Mirror.signs(1, -1)
# A constant that a mirror negates. Networks that are held to symmetry can then still prefer one side, as two drones
# that meet head on must, and otherwise treat left and right alike.
HAND = Mirror.signs(-1)
# The attitude is left out. A network that sees it learns to damp its own exploration, and when it then decides at
# every step, that gain makes a slow rate loop ring until the vehicle falls.
OWN = VECTOR * 3 + SCALAR + HAND
FARTHEST_GOAL, HIGHEST = 3.0, 1.0  # metres; more is seen as this much
COURSE_KEPT_WITHIN = 0.2  # metres of the goal, horizontally, where its direction would spin
FORESIGHT = 1.2  # seconds, within which the closest approach is sought
CLOSE = 0.3  # metres
FADING_SHARE = 0.25  # of the sight, over which the network gains its say


class Encounters(SetTerm):
    """Where each body in sight is, how it moves, and how it will pass if neither swerves."""

    def __init__(self, count: int, sight: float, vector: Mirror) -> None:
        super().__init__(RowSet(count, SCALAR * 5 + vector * 4))
        self.sight = sight

    def describe(self, offset: Tensor, motion: Tensor, radius: Tensor, used: Tensor) -> Tensor:
        """[rows, features, worlds], as are the arguments. The first feature falls from 1 to 0 at the edge of sight."""
        distance = (_dot(offset, offset) + 1e-6).sqrt()
        gap, closing = (distance - radius).clamp(min=0), -_dot(offset, motion)
        nearness = 1 - gap / self.sight
        used = used * (nearness > 0)
        miss = offset + motion * (closing / (_dot(motion, motion) + 0.01)).clamp(0, FORESIGHT)
        miss_distance = (_dot(miss, miss) + 0.01).sqrt()
        threat = 2 / (1 + ((miss_distance - radius).clamp(min=0) / CLOSE).square())
        alarm = 2 / (1 + gap / CLOSE)
        sizes = [nearness, alarm, threat, closing / distance, radius]
        vectors = [offset * (1 / self.sight), offset * (alarm / distance), motion, miss * (threat / miss_distance)]
        return torch.cat([*sizes, *vectors, used], dim=1) * used


class Neighbors(Encounters):
    signals = ("neighbors",)

    def __init__(self, count: int, sight: float) -> None:
        super().__init__(count, sight, VECTOR)

    def seen(self, signals: Signals, course: Course) -> Tensor:
        pos, vel, used = signals["neighbors"].permute(1, 2, 0).split([3, 3, 1], dim=1)
        offset, motion = course.seen(pos - signals["base_pos"].T), course.seen(vel - signals["base_vel"].T)
        return self.describe(offset, motion, torch.zeros_like(used), used)


class Obstacles(Encounters):
    signals = ("obstacles",)

    def __init__(self, count: int, sight: float) -> None:
        super().__init__(count, sight, FLAT)

    def seen(self, signals: Signals, course: Course) -> Tensor:
        centre, radius, used = signals["obstacles"].permute(1, 2, 0).split([2, 1, 1], dim=1)
        offset, motion = course.seen(centre - signals["base_pos"].T[:2]), course.seen(-signals["base_vel"].T[None, :2])
        return self.describe(offset, motion.expand_as(offset), radius, used)


class SwarmObserver(Observer):
    """With nothing in sight the network has no say, and the vehicle flies straight to its goal."""

    def __init__(self, flight: FlightObserver, neighbors: Neighbors, obstacles: Obstacles) -> None:
        super().__init__([], [neighbors, obstacles], history=1, estimate=Mirror())
        self.flight, self.sets = flight, (neighbors, obstacles)
        self.signals |= flight.signals
        self.hand = 1.0  # the value of `HAND`; with -1 it prefers the other side
        self.mirror, self.memory_size = OWN + self.mirror, flight.memory_size + 2

    def forward(self, signals: Signals, memory: Tensor) -> Observation:
        flight, vel = self.flight, signals["base_vel"]
        modelled, kept = memory.split([flight.memory_size, 2], dim=1)
        model, way = flight.model(signals, modelled), signals["goal_pos"] - signals["base_pos"]
        # The heading counts only at a fresh start, where nothing is kept.
        course = course_along(
            torch.where(_is_far(way), way[:, :2], kept + (1 - modelled[:, :1]) * model.turn[:, :2, 0])
        )
        straight = flight.approach_rate * cut(way, flight.reach)
        vectors = torch.stack([cut(way, FARTHEST_GOAL).T, straight.T, vel.T])
        height = signals["base_pos"].T[2:].clamp(0, HIGHEST)
        own = [course.seen(vectors).flatten(0, 1), height, self.hand * torch.ones_like(height)]
        sets = [term.seen(signals, course) for term in self.sets]
        nearest = torch.cat([rows[:, 0] for rows in sets]).amax(dim=0)
        say = (nearest / FADING_SHARE).clamp(max=1)[:, None]
        features = torch.cat([*own, *(rows.flatten(0, 1) for rows in sets)]).T
        known = {**signals, "joint_offset": situation(course, say, straight, vel, model)}
        return Observation(features, torch.cat([*model.memory, course.cos.T, course.sin.T], dim=1), known)


def course_along(direction: Tensor) -> Course:
    """Of [worlds, 2]. One of no length is along x."""
    x, y = direction.T.split(1)
    x = x + 1e-6
    scale = (x * x + y * y).clamp(min=1e-14).rsqrt()
    return Course(x * scale, y * scale)


def _is_far(way: Tensor) -> Tensor:
    return way[:, :2].square().sum(dim=1, keepdim=True) > COURSE_KEPT_WITHIN**2


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum(dim=1, keepdim=True)
