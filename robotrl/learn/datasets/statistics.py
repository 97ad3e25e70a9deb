"""The statistics that LeRobot normalises with."""

from collections.abc import Sequence

import numpy as np

Statistics = dict[str, np.ndarray]
QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}


def statistics_of(column: np.ndarray) -> Statistics:
    """Of each element of a [frames, size] column."""
    values = column.astype(np.float64)
    return {
        "min": values.min(0),
        "max": values.max(0),
        "mean": values.mean(0),
        "std": values.std(0),
        "count": np.array([len(values)]),
        **dict(zip(QUANTILES, np.quantile(values, list(QUANTILES.values()), axis=0), strict=True)),
    }


def pooled(parts: Sequence[Statistics]) -> Statistics:
    """Exact, but for the quantiles, which are weighted means of the parts'."""
    stacked = {name: np.stack([part[name] for part in parts]) for name in parts[0]}
    count = stacked["count"].sum(0)
    shares = (stacked["count"] / count).reshape(-1, *[1] * parts[0]["mean"].ndim)
    mean = (shares * stacked["mean"]).sum(0)
    return {
        "min": stacked["min"].min(0),
        "max": stacked["max"].max(0),
        "mean": mean,
        "std": np.sqrt((shares * (stacked["std"] ** 2 + (stacked["mean"] - mean) ** 2)).sum(0)),
        "count": count,
        **{name: (shares * stacked[name]).sum(0) for name in QUANTILES},
    }


def statistics_of_colours(histogram: np.ndarray, frames: int) -> Statistics:
    """From the [3, 256] counts of each level, in LeRobot's shape for pictures: [3, 1, 1], in 0 to 1."""
    levels, shares = np.linspace(0, 1, 256), histogram / histogram.sum(1, keepdims=True)
    mean = shares @ levels
    values = {
        "min": levels[(histogram > 0).argmax(1)],
        "max": levels[::-1][(histogram[:, ::-1] > 0).argmax(1)],
        "mean": mean,
        "std": np.sqrt((shares * (levels - mean[:, None]) ** 2).sum(1)),
        **{name: levels[(shares.cumsum(1) >= share).argmax(1)] for name, share in QUANTILES.items()},
    }
    return {name: value.reshape(3, 1, 1) for name, value in values.items()} | {"count": np.array([frames])}
