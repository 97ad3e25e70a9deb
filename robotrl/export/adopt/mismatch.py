"""Where the wrapped policy and a recording part, and what in the layout would explain it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from robotrl.export.adopt.layout import Layout
from robotrl.runtime.signals import Array

FEWEST_STEPS = 8  # to fit a line through
HINTS = {
    "projected_gravity": "imu_quat must be w, x, y, z, and Isaac Gym's is x, y, z, w",
    "base_ang_vel": "imu_gyro must be in the body's frame",
    "base_lin_vel": "base_vel must be in the world's frame",
    "gait_phase": "check its period, and control_hz",
}
USUAL_HINT = "check its clip, and record with the observation noise off"


@dataclass(frozen=True)
class Comparison:
    """[steps, columns] of each side. A recorded NaN is a value that the rollout does not tell."""

    name: str
    ours: Array
    recorded: Array
    labels: Sequence[str]
    groups: Sequence[str]  # each column's term or joint
    # From a column, and the slope and offset by which the recording follows it: the entries that would fit.
    refit: Callable[[int, float, float], dict[str, tuple[float, float]]]
    hint: Callable[[int], str]
    settling: int = 0  # steps after a start in which the history is still filling

    @staticmethod
    def of_observation(ours: Array, recorded: Array, layout: Layout) -> "Comparison":
        columns = layout.columns()
        terms = [layout.observation[column.term] for column in columns]

        def refit(index: int, slope: float, offset: float) -> dict[str, tuple[float, float]]:
            term, part = terms[index], columns[index].part
            scale = term.scale[part % len(term.scale)]
            if term.term != "joint_pos":
                return {"scale": (scale, scale * slope), "offset": (0, offset)}
            default = layout.default_pos[layout.parts(term)[part]]
            return {"scale": (scale, scale * slope), "default_pos": (default, default - offset / (scale * slope))}

        labels, groups = [layout.label(column) for column in columns], [term.term for term in terms]
        settling = max(term.history or 1 for term in terms)
        return Comparison(
            "observation", ours, recorded, labels, groups, refit, lambda i: HINTS.get(groups[i], USUAL_HINT), settling
        )

    @staticmethod
    def of_action(ours: Array, recorded: Array, layout: Layout, observed: bool) -> "Comparison":
        hint = (
            "the observations agree, so record this network's mean action, not a sample, and check that the file "
            "holds its normaliser and that action_clip is right"
            if observed
            else "record the observation too, and the term will be named"
        )
        joints = layout.joints
        return Comparison("action", ours, recorded, joints, joints, lambda *_: {}, lambda _: hint)

    @staticmethod
    def of_target(ours: Array, recorded: Array, layout: Layout, observed: bool) -> "Comparison":
        def refit(index: int, slope: float, offset: float) -> dict[str, tuple[float, float]]:
            scale, default = (values[layout.joints[index]] for values in (layout.action_scale, layout.default_pos))
            return {"action_scale": (scale, scale * slope), "default_pos": (default, slope * default + offset)}

        hint = "check action_clip" if observed else "record the observation and action too, and the cause will be named"
        return Comparison("joint_pos_target", ours, recorded, layout.joints, layout.joints, refit, lambda _: hint)

    @property
    def gaps(self) -> Array:
        """Relative, where a value is larger than 1."""
        gaps = np.abs(self.ours - self.recorded) / np.maximum(np.abs(self.recorded), 1)
        return np.where(np.isnan(self.recorded), 0, np.nan_to_num(gaps, nan=1e30, posinf=1e30))

    def difference(self) -> float:
        return float(self.gaps.max())

    def account(self, starts: np.ndarray, tolerance: float) -> str:
        """Empty if they agree."""
        gaps = self.gaps
        wrong = gaps > tolerance
        if not (columns := np.flatnonzero(wrong.any(axis=0)).tolist()):
            return ""
        column = columns[0]
        step = int(gaps[:, column].argmax())
        values = (
            f"is {self.ours[step, column]:.4g} at step {step}, and {self.recorded[step, column]:.4g} in the rollout"
        )
        others = list(dict.fromkeys(self.groups[i] for i in columns if self.groups[i] != self.groups[column]))
        also = f" Also wrong: {', '.join(others[:6])}{', and more' * (len(others) > 6)}." if others else ""
        cause = self._cause(column, wrong, starts, tolerance)
        return f"the {self.name} of {self.labels[column]} {values}: {cause}.{also}"

    def _cause(self, column: int, wrong: np.ndarray, starts: np.ndarray, tolerance: float) -> str:
        steps = np.arange(len(starts))
        settled = steps - np.maximum.accumulate(steps * starts) >= self.settling
        if settled.any() and not wrong[settled].any():
            return "it differs only just after a start, so check history.start, and that the rollout begins at a reset"
        recorded = self.recorded[:, column]
        usable = settled & ~np.isnan(recorded)
        if usable.sum() >= FEWEST_STEPS:
            ours, recorded = self.ours[usable], recorded[usable]
            agreeing = 1 - wrong[usable, column].mean()
            slopes, offsets, misfits = _lines(ours, recorded)
            if misfits[column] <= tolerance:
                entries = self.refit(column, slopes[column], offsets[column]).items()
                if changes := [(key, was, fits) for key, (was, fits) in entries if abs(fits - was) > 1e-3]:
                    causes = [f"its {key} seems to be {_tidy(fits)}, not {was:g}" for key, was, fits in changes]
                    # A quaternion in another order can pass for a wrong sign.
                    return "; ".join(causes + [f"or {self.hint(column)}"] * bool(slopes[column] < 0))
            elif misfits.min() <= tolerance:
                other = self.labels[int(misfits.argmin())]
                return f"the rollout has {other} there, so check the order of the joints, the terms and the history"
            for lag, when in ((1, "late"), (-1, "early")):
                if np.isclose(recorded, np.roll(ours[:, column], lag), atol=tolerance).mean() > 0.9 > agreeing:
                    return f"the rollout has it one step {when}"
        if wrong.any(axis=1).mean() < 0.05:
            return f"few steps differ, so mark each reset in `start`; or {self.hint(column)}"
        return self.hint(column)


def _lines(ours: Array, recorded: Array) -> tuple[Array, Array, Array]:
    """For each column, the best line from it to `recorded`, and its worst miss; infinite where either is constant."""
    centred, spread = ours - ours.mean(axis=0), ours.var(axis=0)
    varies = (spread > 1e-10) & (recorded.var() > 1e-10)
    slopes = recorded @ centred / len(recorded) / np.where(varies, spread, 1)
    offsets = recorded.mean() - slopes * ours.mean(axis=0)
    misses = np.abs(slopes * ours + offsets - recorded[:, None]).max(axis=0)
    # Relative to how much it moves, or a nearly constant value would seem to follow any column.
    return slopes, offsets, np.where(varies, misses / np.clip(4 * recorded.std(), 1e-9, 1), np.inf)


def _tidy(value: float) -> str:
    return f"{round(value, 4) + 0:.4g}"
