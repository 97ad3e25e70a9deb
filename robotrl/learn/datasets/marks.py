"""What a person said of the episodes: which succeeded, and where the leader took over."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from robotrl.learn.datasets import layout
from robotrl.learn.datasets.columns import Source
from robotrl.learn.datasets.metadata import Info, index_files
from robotrl.learn.datasets.storage import batches, parquet_file, whole_numbers


def flag_sources(info: Info) -> dict[str, Source]:
    """By column, to be read beside the signals."""
    features = {name: info.features.get(name, {}) for name in (layout.SUCCESS, layout.TAKEOVER)}
    return {
        name: Source(name, 1, (0,), ("0",), is_si=True)
        for name, feature in features.items()
        if feature.get("dtype") == "bool" and feature.get("shape") == [1]
    }


def outcomes(folder: Path, episodes: np.ndarray, flags: np.ndarray | None) -> np.ndarray:
    """For each episode 1, 0 or, if unmarked, NaN.

    Other programs have only each frame's `flags`, which cannot tell a failure from no mark: they count if any is set.
    """
    marks: dict[int, bool | None] = {}
    for path in index_files(folder):
        with parquet_file(path, ()) as file:
            if [field.type for field in file.schema_arrow if field.name == "success"] == [pa.bool_()]:
                for batch in batches(file, ("episode_index", "success"), 2):
                    marks.update(zip(whole_numbers(batch, "episode_index"), batch["success"].to_pylist(), strict=True))
    if len(marks) == len(episodes):
        return np.array([marks[index] for index in sorted(marks)], float)
    if flags is None or not flags.any():
        return np.full(len(episodes), np.nan)
    return np.array([flags[first:stop].any() for first, stop in episodes], float)
