"""`neighbors` and `obstacles`: who has been heard lately, and which of them a policy is told of."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from robotrl.runtime.driver import Reading, Setup
from robotrl.runtime.places import Numbers, unusable
from robotrl.runtime.signals import SURROUNDINGS, Array
from robotrl.runtime.step import Step

MOST_NEIGHBORS = 1000
ON_THE_FLOOR = 0.2  # metres, below which a drone that falls silent is no danger
GIVEN_UP = 15.0  # seconds, after which a silent drone's own failsafe has landed it


class Neighbor(NamedTuple):
    position: Array
    velocity: Array
    heard: float


class Surroundings:
    """A sense, for one thread. What it has not been told of, and the driver does not report, is not there.

    People come into view and leave it, so a wheeled robot forgets a neighbour that falls silent. A drone in the air
    is still there, so for a drone that makes `neighbors` stale.
    """

    def __init__(self, setup: Setup) -> None:
        self._clock, self._flies = setup.clock, setup.multirotor is not None
        self._wanted = [name for name in SURROUNDINGS if name in setup.perceived]
        self._max_age, self._expected = setup.profile.limits.max_neighbor_age, setup.profile.nearby.expected
        self._neighbors: dict[str, Neighbor] = {}
        self._met: set[str] = set()
        self._obstacles = np.zeros((0, 4))
        self._problems: dict[str, tuple[str, float]] = {}  # why a signal cannot be given, and when that was said

    def see_neighbor(self, name: str, position: Numbers, velocity: Numbers) -> None:
        """Repeat it within the profile's `max_neighbor_age`."""
        motion = np.array([*position, *velocity], float)
        if problem := unusable(f"the position and velocity of {name[:100]!r}", motion, 6, "", ""):
            self.doubt("neighbors", problem)
        elif name not in self._neighbors and len(self._neighbors) >= MOST_NEIGHBORS:
            self.doubt("neighbors", f"there are more than {MOST_NEIGHBORS} neighbours")
        else:
            self._neighbors[name] = Neighbor(motion[:3], motion[3:], self._clock())
            if len(self._met) < self._expected:
                self._met.add(name)

    def see_obstacles(self, cylinders: Sequence[Numbers] | Array) -> None:
        """All of them, as x, y and radius. They last until the next call."""
        rows = np.array(cylinders, float).reshape(-1, 3)
        self._obstacles = np.column_stack([rows, np.ones(len(rows))])
        self._problems.pop("obstacles", None)

    def doubt(self, signal: str, problem: str) -> None:
        """Something is there, and it is not known where. The signal is withheld for as long as that is said."""
        self._problems[signal] = problem, self._clock()

    def added_to(self, reading: Reading, now: float) -> Reading:
        signals, arrived, missing = dict(reading.signals), dict(reading.arrived), [reading.missing]
        for name in self._wanted:
            problem, since = self._problems.get(name, ("", -math.inf))
            if name == "neighbors" and len(self._met) < self._expected:
                problem, since = f"{len(self._met)} of the {self._expected} expected neighbours have been heard", now
            if abs(now - since) <= self._max_age:
                signals.pop(name, None)
                missing.append(problem)
                continue
            rows, heard, silent = self._heard(now) if name == "neighbors" else (self._obstacles, now, "")
            if (reported := signals.get(name)) is not None and reported.shape[1:] == rows.shape[1:]:
                rows, heard = np.vstack([rows, reported]), min(heard, arrived.get(name, -math.inf))
            signals[name], arrived[name] = rows, heard
            missing.append(silent)
        return dataclasses.replace(reading, signals=signals, arrived=arrived, missing="; ".join(filter(None, missing)))

    def after(self, step: Step) -> None:
        """A hook of the control loop."""

    def close(self) -> None:
        pass

    def _heard(self, now: float) -> tuple[Array, float, str]:
        """The rows, when the oldest of them came, and who that is if it is too old."""

        def matters(one: Neighbor) -> bool:
            aloft = self._flies and one.position[2] > ON_THE_FLOOR
            return -self._max_age <= now - one.heard <= self._max_age + GIVEN_UP * aloft

        self._neighbors = known = {name: one for name, one in self._neighbors.items() if matters(one)}
        if not known:
            return np.zeros((0, 7)), now, ""
        positions, velocities, heard = (np.array(column) for column in zip(*known.values(), strict=True))
        ahead = positions + velocities * np.clip(now - heard, 0, self._max_age)[:, None]
        name, oldest = list(known)[heard.argmin()], float(heard.min())
        silent = f"the neighbour {name[:100]!r} has fallen silent in the air" * (now - oldest > self._max_age)
        return np.column_stack([ahead, velocities, np.ones(len(known))]), oldest, silent


def keep_nearest(reading: Reading, here: Array, shapes: Mapping[str, tuple[int, ...]], level: bool = False) -> Reading:
    """A reading may have any number of rows, and a policy takes so many. On the `level`, heights do not count."""
    signals = dict(reading.signals)
    for name, width in SURROUNDINGS.items():
        if name not in shapes or (rows := signals.get(name)) is None or rows.shape[1:] != (width,):
            continue
        rows = rows[rows[:, -1] != 0]
        if name == "obstacles":
            distances = np.linalg.norm(rows[:, :2] - here[:2], axis=1) - rows[:, 2]
        else:
            rows[:, [2, 5]] *= not level
            distances = np.linalg.norm(rows[:, :3] - here, axis=1)
        order = np.argsort(np.nan_to_num(distances, nan=-math.inf))[: shapes[name][0]]  # a NaN is for the guard to see
        signals[name] = np.zeros((shapes[name][0], width))
        signals[name][: len(order)] = rows[order]
    return dataclasses.replace(reading, signals=signals)
