"""One policy's figures from several engines: their table, and whether the engines agree."""

from collections.abc import Mapping
from typing import Any

Figures = Mapping[str, Any]
REFERENCE, EVERY_ENGINE = "mujoco", "all"
COUNTS_OF_LOSSES = ("falls", "lost", "failures")  # each kind of robot has one
TRACKING_ERRORS = {"worst_velocity_error": "velocity", "worst_yaw_rate_error": "yaw_rate"}  # and the names of marks
WORSE_TRACKING = 1.25  # times the mark, or the reference's error if that is larger
MORE_LOSSES = 0.1  # of the episodes
FEWER_SUCCESSES = 0.3  # likewise; wide, since few episodes are played


def table(by_engine: Mapping[str, Figures]) -> list[tuple[str, ...]]:
    """A column for each engine, and a row for each figure that is one number."""
    first = next(iter(by_engine.values()))
    names = [name for name, value in first.items() if isinstance(value, int | float)]
    rows = [(name.replace("_", " "), *(_cell(name, each.get(name)) for each in by_engine.values())) for name in names]
    return [("", *by_engine), *rows]


def describe(by_engine: Mapping[str, Figures], refusals: Mapping[str, str]) -> list[str]:
    rows = table(by_engine)
    width = max(len(row[0]) for row in rows)
    lines = [f"{name:{width}}" + "".join(f"{cell:>10}" for cell in cells) for name, *cells in rows]
    return lines + [f"Not run on {engine}: {reason}" for engine, reason in refusals.items()]


def disagreements(by_engine: Mapping[str, Figures]) -> list[str]:
    """Where the policy does much worse than on the reference, and so may lean on a quirk of that engine."""
    reference = by_engine[REFERENCE]
    return [
        f"{name.replace('_', ' ')} {_cell(name, figures[name])} on {engine}, "
        f"against {_cell(name, reference[name])} on {REFERENCE}"
        for engine, figures in by_engine.items()
        for name in _much_worse(figures, reference)
    ]


def _much_worse(figures: Figures, reference: Figures) -> list[str]:
    spare = MORE_LOSSES * figures["episodes"]
    found = [name for name in COUNTS_OF_LOSSES if figures.get(name, 0) > reference.get(name, 0) + spare]
    # A walk's success rate would swing with errors that are just either side of a mark.
    if TRACKING_ERRORS.keys() <= figures.keys():
        bounds = {name: max(reference[name], figures["marks"][mark]) for name, mark in TRACKING_ERRORS.items()}
        return found + [name for name, bound in bounds.items() if figures[name] > WORSE_TRACKING * bound]
    if figures["success_rate"] is not None and figures["success_rate"] < reference["success_rate"] - FEWER_SUCCESSES:
        found.append("success_rate")
    return found


def _cell(name: str, value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.1%}" if name.startswith("success_rate") or name.endswith("_share") else f"{value:.4g}"
