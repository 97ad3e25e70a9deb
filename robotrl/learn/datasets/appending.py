"""Where the writing of a data set stands, as its files tell after a recording has ended or was cut off."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from robotrl.errors import InputError
from robotrl.learn.datasets import layout
from robotrl.learn.datasets.metadata import describe, index_files, read_info
from robotrl.learn.datasets.packing import Schema
from robotrl.learn.datasets.statistics import QUANTILES, Statistics, pooled
from robotrl.learn.datasets.storage import parquet_file
from robotrl.learn.datasets.take import Take

STATISTICS = ("min", "max", "mean", "std", "count", *QUANTILES)


@dataclass(frozen=True)
class Progress:
    """Replaced in one assignment, so that Ctrl-C cannot fall between a file being counted and its episodes dropped."""

    episodes: int = 0
    frames: int = 0
    files: int = 0
    statistics: dict[str, Statistics] = field(default_factory=dict)
    waiting: list[Take] = field(default_factory=list)


def is_unused(folder: Path) -> bool:
    """Empty, or cut off within the writing of its very first file."""
    leftovers = (folder / "meta", folder / "meta/.info.json.partial")
    return all(path in leftovers for path in folder.rglob("*"))


def stored_features(folder: Path, schema: Schema, task: str, details: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Those of the data set in `folder`, if more episodes of this kind may join it."""
    found, info = describe(folder), read_info(folder)
    if info.codebase_version != "v3.0" or "signals" not in info.features.get(layout.ACTION, {}):
        raise InputError(f"{folder} was recorded by another program, in its units; choose another folder")
    pairs = {"robot": (info.robot_type, schema.robot), "frame rate": (found.fps, schema.fps)}
    pairs["task"] = (found.task or task, task)
    for name, (stored, wanted) in pairs.items():
        if stored != wanted:
            raise InputError(f"{folder} has the {name} {stored}, not {wanted}; choose another folder")
    if found.task and found.details.get("task_settings") != details.get("task_settings"):
        raise InputError(f"{folder} was recorded with other settings of its task; choose another folder")
    return info.features


def progress_in(folder: Path, features: dict[str, dict[str, Any]]) -> Progress:
    """An episode counts once it is listed, which happens after its frames and videos are on disk."""
    videos = [f"videos/{name}" for name, feature in features.items() if feature.get("dtype") == "video"]
    kinds = ("data", layout.EPISODES_FOLDER, *videos)
    columns = ["episode_index", "dataset_to_index", *(f"{kind}/{n}_index" for kind in kinds for n in ("chunk", "file"))]
    columns += [f"stats/{name}/{key}" for name in features for key in STATISTICS]
    progress, listed = Progress(), 0
    for path in index_files(folder):
        with parquet_file(path, columns) as file:
            rows = file.read(columns).to_pylist()
        try:
            for row in rows:
                progress, listed = _with_episode(progress, row, kinds, list(features)), listed + 1
        except (TypeError, ValueError) as error:
            raise InputError(f"{path} is damaged: {error}") from error
    if listed < (total := read_info(folder).total_episodes or 0):  # going on would overwrite the others' frames
        raise InputError(f"{folder}: total_episodes in {layout.INFO} is {total}, but meta lists only {listed}")
    return progress


def joined(before: dict[str, Statistics], more: dict[str, Statistics]) -> dict[str, Statistics]:
    return {name: pooled([before[name], each]) for name, each in more.items()} if before else more


def _with_episode(before: Progress, row: dict[str, Any], kinds: tuple[str, ...], features: list[str]) -> Progress:
    last_file = max(row[f"{kind}/chunk_index"] * layout.FILES_PER_CHUNK + row[f"{kind}/file_index"] for kind in kinds)
    statistics = {name: {key: np.array(row[f"stats/{name}/{key}"]) for key in STATISTICS} for name in features}
    return Progress(
        max(before.episodes, row["episode_index"] + 1),
        max(before.frames, row["dataset_to_index"]),
        max(before.files, last_file + 1),
        joined(before.statistics, statistics),
    )
