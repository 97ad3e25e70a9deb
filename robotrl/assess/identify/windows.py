"""A log of any length as a bounded number of short windows."""

import bisect
import math
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from robotrl.runtime.signals import Array

# Besides the policy format's names, a sample may be of "kp" or "kd".
COMMANDS = ("joint_pos_target", "rotor_thrust", "body_rate_target")
HELD = (*COMMANDS, "joint_vel_target", "collective_thrust", "kp", "kd")  # each value lasts until the next
LONGEST_GAP = 0.25  # seconds between two samples of a signal
CLOSEST_COMMANDS, CLOSEST_MEASUREMENTS = 0.0009, 0.009  # seconds; what comes sooner is passed over
MOST_SECONDS = 240.0  # of windows that are kept


class Sample(NamedTuple):
    name: str
    time: float
    values: Array


class Series(NamedTuple):
    times: Array
    values: Array  # [times, columns]

    def at(self, times: Array) -> Array:
        return np.stack([np.interp(times, self.times, column) for column in self.values.T], axis=-1)

    def means(self, edges: Array) -> Array:
        """Of a held signal, between each two edges along the last axis. So a delay can be any fraction of a step."""
        areas = np.cumsum(np.diff(self.times)[:, None] * self.values[:-1], axis=0)
        areas = np.concatenate([np.zeros_like(self.values[:1]), areas])
        last = np.maximum(np.searchsorted(self.times, edges, side="right") - 1, 0)
        integral = areas[last] + self.values[last] * (edges - self.times[last])[..., None]
        return np.diff(integral, axis=-2) / np.diff(edges)[..., None]


@dataclass(frozen=True)
class Layout:
    """A window is simulated from a measured state at time 0. Seconds."""

    needs: tuple[str, ...]  # the first is the measurement that sets time 0
    lead: float  # of commands before that, which are still on their way or still felt
    run_in: float  # not scored, while the noise of that state dies away
    span: float  # scored


@dataclass(frozen=True)
class Window:
    start: float  # in the log
    series: dict[str, Series]  # with times from `start`

    def __getitem__(self, name: str) -> Series:
        return self.series[name]

    def __contains__(self, name: str) -> bool:
        return name in self.series


@dataclass
class Selection:
    windows: list[Window] = field(default_factory=list)  # in the log's order
    usable: int = 0  # of which those are a fair sample
    left_out: Counter[str] = field(default_factory=Counter)  # by cause


def select(samples: Iterable[Sample], layout: Layout, objection: Callable[[Window], str]) -> Selection:
    """`objection` says why a window is of no use, or gives ""."""
    found, kept, dice = Selection(), dict[int, Window](), random.Random(0)
    room, order = round(MOST_SECONDS / layout.span), list[int]()
    for window in _cut(samples, layout):
        if cause := window if isinstance(window, str) else objection(window):
            found.left_out[cause] += 1
            continue
        assert isinstance(window, Window)
        if len(order) < room:
            order.append(found.usable)
            kept[found.usable] = window
        elif (place := dice.randrange(found.usable + 1)) < room:
            del kept[order[place]]
            order[place], kept[found.usable] = found.usable, window
        found.usable += 1
    found.windows = list(kept.values())
    return found


def _cut(samples: Iterable[Sample], layout: Layout) -> Iterator[Window | str]:
    """Windows whose scored spans follow one another, or what is wrong with them."""
    length = layout.lead + layout.run_in + layout.span
    waiting: dict[str, tuple[list[float], list[Array]]] = defaultdict(lambda: ([], []))
    begin = newest = -math.inf
    for name, time, values in samples:
        if time < newest:  # another run
            waiting.clear()
        if not newest <= time <= newest + length:
            begin = time
        newest = time
        while time > begin + length:
            yield _window(waiting, begin, begin + length, layout)
            begin += layout.span
            for times, rows in waiting.values():
                stale = max(bisect.bisect_right(times, begin) - 1, 0)
                del times[:stale], rows[:stale]
        times, rows = waiting[name]
        if name in HELD:
            if times and time - times[-1] < CLOSEST_COMMANDS:
                rows[-1] = values
                continue
        elif (times and time - times[-1] < CLOSEST_MEASUREMENTS) or not math.isfinite(values.sum()):
            continue
        times.append(time)
        rows.append(values)


def _window(
    waiting: dict[str, tuple[list[float], list[Array]]], begin: float, end: float, layout: Layout
) -> Window | str:
    series = {name: Series(np.array(times), np.array(rows)) for name, (times, rows) in waiting.items() if times}
    for name in layout.needs:
        if name not in series or np.diff([begin, *series[name].times.clip(min=begin), end]).max() > LONGEST_GAP:
            return f"{name} is missing, or has a gap of over {LONGEST_GAP} s"
    if broken := [name for name, (_, values) in series.items() if not np.isfinite(values).all()]:
        return f"{broken[0]} is not always a number"
    measured = series[layout.needs[0]].times
    start = float(measured[np.searchsorted(measured, begin + layout.lead - 1e-6)])
    current = {name: part for name, part in series.items() if name in HELD or part.times[-1] > start}
    return Window(start, {name: Series(times - start, values) for name, (times, values) in current.items()})
