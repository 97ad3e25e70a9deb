"""Episodes, written as a LeRobot v3.0 data set."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from robotrl.errors import InputError, unknown
from robotrl.files import write_atomically
from robotrl.learn.datasets import layout
from robotrl.learn.datasets.statistics import Statistics, pooled, statistics_of
from robotrl.runtime.signals import FIXED_SIZES, INPUTS, OUTPUTS, PER_JOINT

Columns = dict[str, np.ndarray]  # [frames, size] each
FILE_MEGABYTES = 16


@dataclass(frozen=True)
class _Progress:
    """Replaced in one assignment, so that Ctrl-C cannot fall between a file being counted and its episodes dropped."""

    episodes: int = 0
    frames: int = 0
    files: tuple[dict[str, Statistics], ...] = ()
    waiting: list[tuple[Columns, bool | None]] = field(default_factory=list)


class DatasetWriter:
    """Holds at most one data file's episodes in memory. After each file the folder is a complete data set."""

    def __init__(
        self,
        folder: Path,
        *,
        robot: str,
        task: str,
        fps: float,
        joints: tuple[str, ...],
        details: dict[str, Any],
        file_megabytes: float = FILE_MEGABYTES,
    ) -> None:
        if not 0 < fps < np.inf:
            raise InputError(f"fps must be a positive number, not {fps}")
        self.folder, self._robot, self._task, self._fps, self._joints = folder, robot, task, fps, joints
        self._notes = _json({"format": layout.NOTES_FORMAT, "task": task, "details": details})
        self._file_megabytes = file_megabytes
        self._sizes: dict[str, int] = {}
        self._progress, self._waiting_bytes = _Progress(), 0
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if any(folder.iterdir()):
                raise InputError(f"{folder} is not empty; choose another folder for the data set")
        except OSError as error:
            raise InputError(f"cannot write {folder}: {error.strerror}") from error

    def __enter__(self) -> "DatasetWriter":
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._write_waiting()
        except KeyboardInterrupt:
            self._write_waiting()
            raise

    def add(self, episode: Mapping[str, np.ndarray], success: bool | None = None) -> None:
        """`episode` has [frames, size] signals in SI units, and may have `reward` [frames]. It is copied."""
        try:
            signals = self._checked(episode)
        except InputError as error:
            raise InputError(f"episode {self._progress.episodes + len(self._progress.waiting)}: {error}") from error
        columns = {name: np.hstack([signals[part] for part in parts]) for name, parts in self._contents().items()}
        self._progress.waiting.append((columns, None if success is None else bool(success)))
        self._waiting_bytes += sum(column.nbytes for column in columns.values())
        if self._waiting_bytes >= self._file_megabytes * 2**20:
            self._write_waiting()

    def _checked(self, episode: Mapping[str, np.ndarray]) -> Columns:
        known = (*INPUTS, *OUTPUTS, "reward")
        for name in episode:
            if name not in known:
                raise unknown("signal", name, known)
        signals = {name: np.asarray(episode[name], np.float32) for name in known if name in episode}
        if signals.keys().isdisjoint(INPUTS) or signals.keys().isdisjoint(OUTPUTS):
            raise InputError(f"a policy's inputs and outputs are both needed, not just {', '.join(signals) or 'none'}")
        if "reward" in signals:
            signals["reward"] = signals["reward"].reshape(-1, 1)
        frames = len(np.atleast_1d(next(iter(signals.values()))))
        if frames == 0:
            raise InputError("it is empty")
        for name, values in signals.items():
            size = len(self._joints) if name in PER_JOINT else FIXED_SIZES.get(name)
            if values.ndim != 2 or len(values) != frames or not values.size or size not in (None, values.shape[1]):
                wanted = f"[{frames}, {'size' if size is None else size}]"
                raise InputError(f"{name} has the shape {list(values.shape)}, not {wanted}")
            if not (finite := np.isfinite(values).all(1)).all():
                raise InputError(f"{name} is not finite in frame {finite.argmin()}")
        sizes = {name: values.shape[1] for name, values in signals.items()}
        if self._sizes and sizes != self._sizes:
            raise InputError(f"its signals and their sizes are {sizes}, but the first episode's were {self._sizes}")
        self._sizes = sizes
        return signals

    def _contents(self) -> dict[str, dict[str, int]]:
        """The signals in each column. LeRobot's policies read the state and the environment's state, and no others."""
        inputs = [name for name in self._sizes if name in INPUTS]
        state = [name for name in inputs if name in ("joint_pos", "observation")] or inputs
        contents = {
            layout.STATE: state,
            layout.ENVIRONMENT: [name for name in inputs if name not in state],
            layout.ACTION: [name for name in self._sizes if name in OUTPUTS],
            "next.reward": [name for name in self._sizes if name == "reward"],
        }
        return {column: {name: self._sizes[name] for name in names} for column, names in contents.items() if names}

    def _write_waiting(self) -> None:
        """Can be interrupted anywhere, and repeated."""
        before = self._progress
        if not before.waiting:
            return
        chunk, file = divmod(len(before.files), layout.FILES_PER_CHUNK)
        episodes, rows, frames = [], [], before.frames
        for index, (signals, success) in enumerate(before.waiting, before.episodes):
            length = len(signals[layout.ACTION])
            episodes.append(columns := signals | self._counters(index, frames, length, success))
            row = {"episode_index": index, "tasks": [self._task], "length": length, "success": success}
            row |= {"dataset_from_index": frames, "dataset_to_index": frames + length}
            for kind in ("data", layout.EPISODES_FOLDER):
                row |= {f"{kind}/chunk_index": chunk, f"{kind}/file_index": file}
            for name, column in columns.items():
                row |= {f"stats/{name}/{key}": value for key, value in statistics_of(column).items()}
            rows.append(row)
            frames += length
        statistics = {name: statistics_of(np.vstack([each[name] for each in episodes])) for name in columns}
        after = _Progress(before.episodes + len(episodes), frames, (*before.files, statistics))

        index_table = pa.Table.from_pylist(rows)
        successes = index_table["success"].cast(pa.bool_())  # all None would have no type
        index_table = index_table.drop_columns("success").append_column("success", successes)
        numbered = layout.NUMBERED_FILE.format(chunk_index=chunk, file_index=file)
        self._put(f"data/{numbered}", _parquet([_table(each) for each in episodes]))
        self._put(f"{layout.EPISODES_FOLDER}/{numbered}", _parquet([index_table]))
        self._put(layout.TASKS, _parquet([_tasks_table(self._task)]))
        self._put(layout.STATS, _json({name: pooled([each[name] for each in after.files]) for name in columns}))
        self._put(layout.NOTES, self._notes)
        self._put(layout.INFO, _json(self._info(after, columns)))
        self._progress, self._waiting_bytes = after, 0

    def _counters(self, episode: int, first_frame: int, length: int, success: bool | None) -> Columns:
        frame = np.arange(length, dtype=np.int64)[:, None]
        return {
            "next.done": frame == length - 1,
            "next.success": (frame == length - 1) & bool(success),
            "timestamp": (frame / self._fps).astype(np.float32),
            "frame_index": frame,
            "episode_index": np.full_like(frame, episode),
            "index": frame + first_frame,
            "task_index": np.zeros_like(frame),
        }

    def _info(self, progress: _Progress, columns: Columns) -> dict[str, Any]:
        features: dict[str, dict[str, Any]] = {
            name: {"dtype": column.dtype.name, "shape": [column.shape[1]], "names": None}
            for name, column in columns.items()
        }
        for name, signals in self._contents().items():
            if "reward" not in signals:
                elements = [element for signal, size in signals.items() for element in self._elements(signal, size)]
                features[name] |= {"names": elements, "units": layout.SI, "signals": signals}
        return {
            "codebase_version": "v3.0",
            "robot_type": self._robot,
            "fps": int(self._fps) if self._fps == int(self._fps) else self._fps,
            "total_episodes": progress.episodes,
            "total_frames": progress.frames,
            "total_tasks": 1,
            "chunks_size": layout.FILES_PER_CHUNK,
            "data_files_size_in_mb": int(np.ceil(self._file_megabytes)),
            "video_files_size_in_mb": 200,
            "splits": {"train": f"0:{progress.episodes}"},
            "data_path": f"data/{layout.NUMBERED_FILE}",
            "video_path": None,
            "features": features,
        }

    def _elements(self, signal: str, size: int) -> list[str]:
        if signal in PER_JOINT:
            return [f"{joint}.{signal.split('_')[1]}" for joint in self._joints]
        return [f"{signal}.{index}" for index in range(size)]

    def _put(self, name: str, content: bytes) -> None:
        path = self.folder / name
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from error
        write_atomically(path, content)


def _table(columns: Columns) -> pa.Table:
    """LeRobot stores a feature of size one as a plain number."""
    arrays = {}
    for name, column in columns.items():
        flat, size = pa.array(column.ravel()), column.shape[1]
        arrays[name] = flat if size == 1 else pa.FixedSizeListArray.from_arrays(flat, size)
    return pa.table(arrays)


def _tasks_table(task: str) -> pa.Table:
    """LeRobot reads this with pandas, and expects the task's text to be the index."""
    columns = [
        {"name": name, "field_name": name, "pandas_type": kind, "numpy_type": numpy_kind, "metadata": None}
        for name, kind, numpy_kind in (("task_index", "int64", "int64"), ("task", "unicode", "object"))
    ]
    pandas = {"index_columns": ["task"], "column_indexes": [], "columns": columns}
    return pa.table({"task_index": [0], "task": [task]}, metadata={"pandas": json.dumps(pandas)})


def _parquet(row_groups: Sequence[pa.Table]) -> bytes:
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(sink, row_groups[0].schema, write_page_checksum=True) as writer:
        for table in row_groups:
            writer.write_table(table)
    return sink.getvalue().to_pybytes()


def _json(document: object) -> bytes:
    return json.dumps(document, indent=2, default=_plain).encode()


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"{type(value).__name__} cannot be written as JSON")
