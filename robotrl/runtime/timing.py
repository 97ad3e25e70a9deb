"""Keeping a fixed rate, and counting how well it was kept."""

from collections.abc import Callable, Iterator

import numpy as np

from robotrl.runtime.driver import Clock

LATENESS_BIN = 1e-5  # seconds
LATENESS_BINS = 10_000  # the last holds everything later


class ManualClock:
    """For lockstep: time passes only when told to."""

    def __init__(self, now: float = 0.0) -> None:
        self.now = now

    def __call__(self) -> float:
        return self.now

    def advance(self, seconds: float) -> None:
        self.now += seconds


def beats(period: float, clock: Clock, sleep: Callable[[float], object], until: Callable[[], bool]) -> Iterator[float]:
    """Yields at every multiple of `period` how late it is. Beats that were missed are dropped, never made up."""
    origin, count = clock(), 0
    while not until():
        lateness = clock() - (origin + count * period)
        if lateness < -1.001 * period:  # the clock went back
            origin, count = clock(), 0
        elif lateness < -1e-7:
            sleep(-lateness)
        else:
            lateness = max(lateness, 0.0)
            yield lateness
            count += 1 + int(lateness / period)


class Timing:
    """Totals since the loop was opened, in constant memory."""

    def __init__(self) -> None:
        self._lateness_counts = [0] * LATENESS_BINS
        self._latest = self._busy = self._inference = 0.0
        self._steps = self._inferences = 0

    def add(self, lateness: float, duration: float, inference: float) -> None:
        if lateness > self._latest:
            self._latest = lateness
        self._lateness_counts[max(min(int(lateness / LATENESS_BIN), LATENESS_BINS - 1), 0)] += 1
        self._steps += 1
        self._busy += duration
        if inference:
            self._inferences += 1
            self._inference += inference

    def summary(self) -> dict[str, float]:
        counts = np.cumsum(self._lateness_counts)
        bins = int(np.searchsorted(counts, 0.99 * counts[-1])) + 1
        p99 = self._latest if bins == LATENESS_BINS else min(bins * LATENESS_BIN, self._latest)
        return {
            "steps": self._steps,
            "lateness_p99_ms": 1e3 * p99,
            "lateness_max_ms": 1e3 * self._latest,
            "step_mean_ms": 1e3 * self._busy / max(self._steps, 1),
            "inference_mean_ms": 1e3 * self._inference / max(self._inferences, 1),
        }
