"""The values that bring simulated windows closest to measured ones, and how well a log determines them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from mujoco.minimize import least_squares
from numpy.typing import NDArray

from robotrl.assess.identify.model import LONGEST_DELAY, Model, Parameter
from robotrl.assess.identify.windows import Window
from robotrl.runtime.signals import Array

HELD_OUT = 4  # one window in so many
FIRST_WINDOWS = 8  # on which the search comes near, before all are used
NUDGE = 0.001  # of a parameter's typical size, for its derivative
PULL = 0.2  # towards the description, for each typical size. It decides only where the log is silent
WIDEST_INTERVAL = 0.25  # to either side of a value that counts as determined, as a share of its size
OUTLIER = 2.0  # times the median error, from which on a window's weight falls
SEARCH = {"mu_min": 10.0, "mu_factor": 10.0, "max_iter": 15, "verbose": 0}


@dataclass(frozen=True)
class Estimate:
    parameter: Parameter
    value: float  # the description's, if the log cannot determine it
    interval: float | None  # to either side, at 95%; None if the log cannot determine it


@dataclass(frozen=True)
class Score:
    """Root mean squares, of one signal over the held-out windows."""

    signal: str
    unit: str
    before: float
    after: float
    motion: float  # of the measurements about each window's mean
    lasting: float  # of the error after the fit, what carries over from one sample to the next, and so is not noise


def split(windows: Sequence[Window]) -> tuple[list[Window], list[Window]]:
    """Those to fit, and those held out."""
    fitted = [window for index, window in enumerate(windows, 1) if index % HELD_OUT]
    return fitted, list(windows[HELD_OUT - 1 :: HELD_OUT])


def fit(model: Model, windows: Sequence[Window]) -> list[Estimate]:
    described = np.array([parameter.described for parameter in model.parameters])
    free = np.array([parameter.high > parameter.low for parameter in model.parameters])
    few = windows[:: max(len(windows) // FIRST_WINDOWS, 1)]
    values = _Problem(model, few, _best_delay(model, few, described), free).solve(tolerance=0.02)
    problem = _Problem(model, windows, values, free)
    values = problem.solve()
    while (kept := problem.determined(values)).sum() < problem.free.sum():
        values = np.where(kept, values, described)
        problem = _Problem(model, windows, values, kept, problem.weights)
        values = problem.solve()
    intervals = problem.intervals(problem.free)
    return [
        Estimate(parameter, float(value), float(interval) if known else None)
        for parameter, value, interval, known in zip(model.parameters, values, intervals, problem.free, strict=True)
    ]


def before_and_after(estimates: Sequence[Estimate]) -> Array:
    return np.array([(estimate.parameter.described, estimate.value) for estimate in estimates]).T


def score(model: Model, windows: Sequence[Window], estimates: Sequence[Estimate]) -> list[Score]:
    pairs = model.compare(windows, before_and_after(estimates))
    errors = np.concatenate([simulated - measured.values for measured, simulated in pairs], axis=1)
    motion = np.concatenate([measured.values - measured.values.mean(axis=0) for measured, _ in pairs])
    scores = []
    for signal, unit in {channel.signal: channel.unit for channel in model.channels}.items():
        columns = [channel.signal == signal for channel in model.channels]
        before, after, moved = (float(_rms(part[:, columns])) for part in (*errors, motion))
        lasting = max(float(np.mean(errors[1, 1:, columns] * errors[1, :-1, columns])), 0.0) ** 0.5
        scores.append(Score(signal, unit, before, after, moved, lasting))
    return scores


def _best_delay(model: Model, windows: Sequence[Window], described: Array) -> Array:
    """Waves fit again a whole period later, so the search must begin near the right delay."""
    candidates = np.tile(described, (11, 1))
    candidates[:, 0] = np.linspace(0, LONGEST_DELAY, len(candidates))
    errors = np.concatenate(_errors(model, windows, candidates), axis=1)
    return candidates[np.log(_rms(errors, axis=1) + 1e-9).sum(axis=1).argmin()]


class _Problem:
    """Weighted least squares in the `free` parameters, each in units of its typical size."""

    def __init__(
        self,
        model: Model,
        windows: Sequence[Window],
        values: Array,
        free: NDArray[np.bool_],
        weights: list[Array] | None = None,
    ) -> None:
        self._model, self._windows, self._values, self.free = model, windows, values, free
        facts = [(p.described, p.typical, p.low, p.high) for p in model.parameters]
        self._described, self._typical, self._low, self._high = np.array(facts).T
        self.weights = weights or _weights([errors[0] for errors in _errors(model, windows, values[None])])
        self._curvature = np.zeros((len(values), len(values)))
        self._pulls = np.zeros((len(windows), len(values)))  # each window's gradient
        self._variance = 1.0

    def solve(self, tolerance: float = 0.003) -> Array:
        """Gauss-Newton, with all the candidates for one Jacobian simulated at once."""
        if not self.free.any():
            return self._values
        start, low, high = ((part / self._typical)[self.free] for part in (self._values, self._low, self._high))
        found, _ = least_squares(start, self._residuals, (low, high), self._jacobian, xtol=tolerance, **SEARCH)
        return self._candidates(found.reshape(-1, 1))[0]

    def intervals(self, free: NDArray[np.bool_]) -> Array:
        """With the others fixed. The wider of what white noise would leave, and what the windows' scatter shows."""
        inverse = np.linalg.inv(self._curvature[np.ix_(free, free)] + 1e-6 * np.eye(free.sum()))
        scatter = ((self._pulls[:, free] @ inverse) ** 2).sum(axis=0)
        intervals = np.zeros(len(free))
        intervals[free] = 2 * np.sqrt(np.maximum(inverse.diagonal() * self._variance, scatter))
        return intervals * self._typical

    def determined(self, values: Array) -> NDArray[np.bool_]:
        """One at a time is given up, which may settle others that could only be known together with it.

        A vague strength goes first, as the rest are known in proportion to it. Then the vaguest.
        """
        is_strength = np.array([parameter.name == "strength" for parameter in self._model.parameters])
        # A size may truly be zero, but any other value at its bound has only been stopped there.
        kept = self.free & ~np.isclose(values, self._high) & ~(np.isclose(values, self._low) & (self._low != 0))
        while kept.any():
            vagueness = self.intervals(kept) / np.maximum(np.abs(values), self._typical + 1e-12)
            if vagueness.max() <= WIDEST_INTERVAL:
                break
            kept[np.where(is_strength & (vagueness > WIDEST_INTERVAL), np.inf, vagueness).argmax()] = False
        return kept

    def _candidates(self, columns: Array) -> Array:
        candidates = np.tile(self._values, (columns.shape[1], 1))
        candidates[:, self.free] = columns.T * self._typical[self.free]
        return candidates

    def _residuals(self, columns: Array) -> Array:
        errors = _errors(self._model, self._windows, self._candidates(columns))
        weighted = [(part * weight).reshape(len(part), -1).T for part, weight in zip(errors, self.weights, strict=True)]
        self._ends = np.cumsum([len(part) for part in weighted])
        return np.concatenate([*weighted, PULL * (columns - (self._described / self._typical)[self.free, None])])

    def _jacobian(self, column: Array, residuals: Array) -> Array:
        jacobian = self._residuals(column + NUDGE * np.eye(len(column)))
        jacobian -= residuals
        jacobian /= NUDGE
        logged = jacobian[: self._ends[-1]]
        self._curvature[np.ix_(self.free, self.free)] = logged.T @ logged
        parts = zip(np.split(jacobian, self._ends)[:-1], np.split(residuals[:, 0], self._ends), strict=False)
        self._pulls[:, self.free] = [errors @ slopes for slopes, errors in parts]
        self._variance = float(np.mean(residuals[: self._ends[-1]] ** 2))
        return jacobian


def _errors(model: Model, windows: Sequence[Window], candidates: Array) -> list[Array]:
    return [simulated - measured.values for measured, simulated in model.compare(windows, candidates)]


def _weights(errors: list[Array]) -> list[Array]:
    """Each channel by its usual error. A window in which something else happened, such as a knock, counts less."""
    sizes = np.array([_rms(part, axis=0) for part in errors])
    usual = np.median(sizes, axis=0) + 1e-5
    return list(1 / np.maximum(usual, sizes / OUTLIER))


def _rms(values: Array, axis: int | None = None) -> Array:
    return np.sqrt(np.mean(np.square(values), axis=axis))
