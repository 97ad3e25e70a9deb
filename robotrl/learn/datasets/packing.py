"""What goes into a v3.0 data set's files: its columns, its description, and their bytes."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from robotrl.learn.datasets import layout
from robotrl.learn.datasets.encoding import pixel_format
from robotrl.learn.datasets.take import CAMERA, Columns, Sizes, Take
from robotrl.runtime.signals import INPUTS, OUTPUTS, PER_JOINT

COUNTERS = {"next.done": "bool", layout.SUCCESS: "bool", "timestamp": "float32"}
COUNTERS |= dict.fromkeys(("frame_index", "episode_index", "index", "task_index"), "int64")
SINGLES = {"reward": ("next.reward", "float32"), "takeover": (layout.TAKEOVER, "bool")}


@dataclass(frozen=True)
class Schema:
    """What all the episodes of a data set share."""

    robot: str
    fps: float
    joints: tuple[str, ...]
    sizes: Sizes

    def columns(self, take: Take, episode: int, first_frame: int) -> Columns:
        signals, frame = take.signals(), np.arange(take.length, dtype=np.int64)[:, None]
        columns = {name: np.hstack([signals[part] for part in parts]) for name, parts in self._contents().items()}
        columns |= {column: signals[name] for name, (column, _) in SINGLES.items() if name in signals}
        return columns | {
            "next.done": frame == take.length - 1,
            layout.SUCCESS: (frame == take.length - 1) & bool(take.success),
            "timestamp": (frame / self.fps).astype(np.float32),
            "frame_index": frame,
            "episode_index": np.full_like(frame, episode),
            "index": frame + first_frame,
            "task_index": np.zeros_like(frame),
        }

    def features(self) -> dict[str, dict[str, Any]]:
        features: dict[str, dict[str, Any]] = {}
        for column, signals in self._contents().items():
            names = [element for signal, size in signals.items() for element in self._elements(signal, size)]
            features[column] = {"dtype": "float32", "shape": [len(names)], "names": names}
            features[column] |= {"units": layout.SI, "signals": signals}
        singles = dict(column for name, column in SINGLES.items() if name in self.sizes) | COUNTERS
        features |= {column: {"dtype": dtype, "shape": [1], "names": None} for column, dtype in singles.items()}
        return features | {layout.camera_column(name): self._video(name) for name in filter(CAMERA.match, self.sizes)}

    def info(self, episodes: int, frames: int, file_megabytes: float) -> dict[str, Any]:
        return {
            "codebase_version": "v3.0",
            "robot_type": self.robot,
            "fps": self._rate,
            "total_episodes": episodes,
            "total_frames": frames,
            "total_tasks": min(episodes, 1),
            "chunks_size": layout.FILES_PER_CHUNK,
            "data_files_size_in_mb": int(np.ceil(file_megabytes)),
            "video_files_size_in_mb": 200,
            "splits": {"train": f"0:{episodes}"},
            "data_path": f"data/{layout.NUMBERED_FILE}",
            "video_path": layout.NUMBERED_VIDEO if any(map(CAMERA.match, self.sizes)) else None,
            "features": self.features(),
        }

    @property
    def _rate(self) -> float:
        return int(self.fps) if self.fps == int(self.fps) else self.fps

    def _contents(self) -> dict[str, dict[str, int]]:
        """The signals in each column. LeRobot's policies read the state and the environment's state, and no others."""
        inputs = [name for name in self.sizes if name in INPUTS and not CAMERA.match(name)]
        state = [name for name in inputs if name in ("joint_pos", "observation")] or inputs
        contents = {
            layout.STATE: state,
            layout.ENVIRONMENT: [name for name in inputs if name not in state],
            layout.ACTION: [name for name in self.sizes if name in OUTPUTS],
        }
        return {column: {name: self.sizes[name] for name in names} for column, names in contents.items() if names}

    def _elements(self, signal: str, size: int) -> list[str]:
        if signal in PER_JOINT:
            return [f"{joint}.{signal.split('_')[1]}" for joint in self.joints]
        return [f"{signal}.{index}" for index in range(size)]

    def _video(self, signal: str) -> dict[str, Any]:
        height, width = self.sizes[signal]
        stream = {"height": height, "width": width, "codec": "h264", "pix_fmt": pixel_format(height, width)}
        stream |= {"is_depth_map": False, "fps": self._rate, "channels": 3}
        return {
            "dtype": "video",
            "shape": [height, width, 3],
            "names": ["height", "width", "channels"],
            "info": {f"video.{name}": value for name, value in stream.items()} | {"has_audio": False},
            "signal": signal,
        }


def table_of(columns: Columns) -> pa.Table:
    """LeRobot stores a feature of size one as a plain number."""
    arrays = {}
    for name, column in columns.items():
        flat, size = pa.array(column.ravel()), column.shape[1]
        arrays[name] = flat if size == 1 else pa.FixedSizeListArray.from_arrays(flat, size)
    return pa.table(arrays)


def tasks_table(task: str) -> pa.Table:
    """LeRobot reads this with pandas, and expects the task's text to be the index."""
    columns = [
        {"name": name, "field_name": name, "pandas_type": kind, "numpy_type": numpy_kind, "metadata": None}
        for name, kind, numpy_kind in (("task_index", "int64", "int64"), ("task", "unicode", "object"))
    ]
    pandas = {"index_columns": ["task"], "column_indexes": [], "columns": columns}
    return pa.table({"task_index": [0], "task": [task]}, metadata={"pandas": json.dumps(pandas)})


def as_parquet(row_groups: Sequence[pa.Table]) -> bytes:
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(sink, row_groups[0].schema, write_page_checksum=True) as writer:
        for table in row_groups:
            writer.write_table(table)
    return sink.getvalue().to_pybytes()


def as_json(document: object) -> bytes:
    return json.dumps(document, indent=2, default=_plain).encode()


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"{type(value).__name__} cannot be written as JSON")
