"""What the fit needs of a kind of robot."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from robotrl.assess.identify.windows import Layout, Series, Window
from robotrl.robots.description import Robot
from robotrl.runtime.signals import Array
from robotrl.settings import Checked, Range, from_mapping

LONGEST_DELAY = 0.2  # seconds
MOST_WORLDS = 512  # simulated at once


@dataclass(frozen=True)
class Parameter:
    name: str
    unit: str
    described: float
    typical: float  # the size of a change that matters, where the value itself is smaller
    low: float
    high: float
    joints: tuple[str, ...] = ()  # that share it


@dataclass(frozen=True)
class _Drawn(Checked):
    between: Range


def drawn_about(robot: Robot, setting: str, otherwise: float) -> float:
    """The middle of the range that the description gives training, as an earlier fit may have."""
    ends = {"between": robot.randomize.get(setting, (otherwise, otherwise))}
    return sum(from_mapping(_Drawn, ends, f"{robot.folder / 'robot.yaml'}, randomize.{setting}").between) / 2


def delay_of(robot: Robot, setting: str) -> Parameter:
    return Parameter("delay", "s", drawn_about(robot, setting, 0.0), 0.02, 0.0, LONGEST_DELAY)


def scale(name: str, described: float = 1.0, joints: tuple[str, ...] = ()) -> Parameter:
    return Parameter(name, "", described, 0.5, 0.05, 10.0, joints)


class Channel(NamedTuple):
    """One column of what is compared with the log."""

    label: str
    signal: str
    unit: str


class Model(ABC):
    """A robot with unknown parameters, of which the delay is the first."""

    robot: Robot
    layout: Layout
    timestep: float
    parameters: list[Parameter]
    channels: list[Channel]
    # The noise of a window's first state never dies away, so its trace is moved to the mean of the measured one.
    drifts = False

    @property
    def steps(self) -> int:
        return int(np.ceil((self.layout.run_in + self.layout.span) / self.timestep))

    def compare(self, windows: Sequence[Window], candidates: Array) -> list[tuple[Series, Array]]:
        """For each window what was measured, and what each candidate gives then: [candidates, times, channels]."""
        pairs, at_once = [], max(MOST_WORLDS // len(candidates), 1)
        for first in range(0, len(windows), at_once):
            some = windows[first : first + at_once]
            traces = np.nan_to_num(self.simulate(some, candidates)).clip(-1e3, 1e3)
            for window, trace in zip(some, traces, strict=True):
                times, values = self.measured(window)
                scored = (times > self.layout.run_in) & (times <= self.steps * self.timestep)
                times, values = times[scored], values[scored]
                before = np.minimum((times / self.timestep).astype(int), self.steps - 1)
                part = (times / self.timestep - before)[:, None]
                simulated = trace[:, before] * (1 - part) + trace[:, before + 1] * part
                if self.drifts:
                    simulated += (values - simulated).mean(axis=1, keepdims=True)
                pairs.append((Series(times, values), simulated))
        return pairs

    @abstractmethod
    def objection(self, window: Window) -> str:
        """Why the model does not hold in this window, or ""."""

    @abstractmethod
    def measured(self, window: Window) -> Series:
        """The channels."""

    @abstractmethod
    def simulate(self, windows: Sequence[Window], candidates: Array) -> Array:
        """The channels at every time step from 0 on: [windows, candidates, steps + 1, channels]."""

    @abstractmethod
    def record(self, found: dict[Parameter, float], description: dict[str, Any]) -> str | None:
        """Put the values into the contents of `robot.yaml`, and give a new `robot.xml` if one is needed."""
