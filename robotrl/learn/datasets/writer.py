"""Episodes, written as a LeRobot v3.0 data set."""

import dataclasses
import json
import os
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from robotrl.errors import InputError
from robotrl.files import write_atomically
from robotrl.learn.datasets import layout
from robotrl.learn.datasets.appending import Progress, is_unused, joined, progress_in, stored_features
from robotrl.learn.datasets.packing import Schema, as_json, as_parquet, table_of, tasks_table
from robotrl.learn.datasets.statistics import Statistics, statistics_of, statistics_of_colours
from robotrl.learn.datasets.take import Sizes, Take, checked
from robotrl.learn.locks import claim

FILE_MEGABYTES = 16


class DatasetWriter:
    """Holds at most one data file's signals in memory, and no video. At every moment the folder is a data set.

    With `append`, the folder may hold an earlier recording of the same kind, whose `details` stay.
    """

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
        append: bool = False,
    ) -> None:
        if not 0 < fps < np.inf:
            raise InputError(f"fps must be a positive number, not {fps}")
        self.folder, self._task, self._schema = folder, task, Schema(robot, fps, joints, {})
        self._notes = as_json({"format": layout.NOTES_FORMAT, "task": task, "details": details})
        self._file_megabytes, self._waiting_bytes = file_megabytes, 0
        self._progress, self._take = Progress(), Take(folder, fps)
        self._stored: dict[str, dict[str, Any]] = {}
        self._release = weakref.finalize(self, os.close, claim(folder, "another recording is writing to"))
        try:
            if not is_unused(folder):
                if not append:
                    raise InputError(f"{folder} is not empty; choose another folder for the data set")
                self._stored = stored_features(folder, self._schema, task, json.loads(self._notes)["details"])
                self._progress = progress_in(folder, self._stored)
        except BaseException:
            self._release()
            raise

    def __enter__(self) -> "DatasetWriter":
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._write_waiting()
        except KeyboardInterrupt:
            self._write_waiting()
            raise
        finally:
            self.discard()
            self._release()

    @property
    def episodes(self) -> int:
        return self._progress.episodes + len(self._progress.waiting)

    def add(self, episode: Mapping[str, np.ndarray], success: bool | None = None) -> None:
        """`episode` has [frames, size] signals in SI units. It is copied.

        It may have `reward` and `takeover` [frames], and cameras: uint8 [frames, H, W, 3] or float [frames, 3, H, W].
        """
        take = Take(self.folder, self._schema.fps)
        try:
            self._extend(take, episode)
        except BaseException:
            take.close()
            raise
        self._keep(take, success)
        self._waiting_bytes += sum(column.nbytes for column in take.signals().values())
        if take.videos or self._waiting_bytes >= self._file_megabytes * 2**20:
            self._write_waiting()

    def add_frame(self, signals: Mapping[str, Any], takeover: bool = False) -> None:
        """One frame of what `add` takes, for an episode that `finish` or `discard` ends. It only copies and queues."""
        frame = {name: np.asarray(value)[None] for name, value in {**signals, "takeover": takeover}.items()}
        self._extend(self._take, frame)

    def finish(self, success: bool | None = None) -> None:
        """The episode is on disk when this returns."""
        if not self._take.length:
            raise InputError(f"episode {self.episodes}: it is empty")
        self._keep(self._take, success)
        self.discard()
        self._write_waiting()

    def discard(self) -> None:
        take, self._take = self._take, Take(self.folder, self._schema.fps)
        if take not in self._progress.waiting:
            take.close()

    def _keep(self, take: Take, success: bool | None) -> None:
        take.success = None if success is None else bool(success)
        self._progress.waiting.append(take)

    def _extend(self, take: Take, frames: Mapping[str, Any]) -> None:
        try:
            signals, pictures, sizes = checked(frames, len(self._schema.joints), take.length)
            self._require_alike(sizes)
            take.extend(signals, pictures)
        except InputError as error:
            raise InputError(f"episode {self.episodes}: {error}") from error

    def _require_alike(self, sizes: Sizes) -> None:
        if first := self._schema.sizes:
            if sizes != first:
                raise InputError(f"its signals and their sizes are {sizes}, but the first episode's were {first}")
            return
        schema = dataclasses.replace(self._schema, sizes=sizes)
        if self._progress.episodes:
            features = schema.features()
            for name in features | self._stored:
                new, old = (each.get(name, {}) for each in (features, self._stored))
                for key in ("shape", "names"):
                    if new.get(key) != old.get(key):
                        found = f"the {key} {new.get(key)} here, and {old.get(key)} in {self.folder}"
                        raise InputError(f"{name} has {found}; choose another folder")
        self._schema = schema

    def _write_waiting(self) -> None:
        """Can be interrupted anywhere, and repeated. Each file is written before those that refer to it."""
        before = self._progress
        if not before.waiting:
            return
        self._end_videos(before.waiting[-1])
        if not before.episodes:
            self._put(layout.INFO, as_json(self._schema.info(0, 0, self._file_megabytes)))
            self._put(layout.NOTES, self._notes)
            self._put(layout.TASKS, as_parquet([tasks_table(self._task)]))
        after = before
        for takes in [[take] for take in before.waiting] if before.waiting[0].videos else [before.waiting]:
            after = self._write_file(takes, after)
        self._put(layout.STATS, as_json(after.statistics))
        self._put(layout.INFO, as_json(self._schema.info(after.episodes, after.frames, self._file_megabytes)))
        self._progress, self._waiting_bytes = after, 0
        for take in before.waiting:
            take.close()

    def _end_videos(self, take: Take) -> None:
        try:
            for video in take.videos.values():
                video.end()
        except InputError as error:
            self._progress.waiting.remove(take)
            take.close()
            raise InputError(f"episode {self.episodes}: {error}") from error

    def _write_file(self, takes: list[Take], before: Progress) -> Progress:
        chunk, file = divmod(before.files, layout.FILES_PER_CHUNK)
        episodes, rows, frames, colours = [], [], before.frames, dict[str, Statistics]()
        for index, take in enumerate(takes, before.episodes):
            episodes.append(columns := self._schema.columns(take, index, frames))
            row = {"episode_index": index, "tasks": [self._task], "length": take.length, "success": take.success}
            row |= {"dataset_from_index": frames, "dataset_to_index": frames + take.length}
            videos = {layout.camera_column(name): video for name, video in take.videos.items()}
            for kind in ("data", layout.EPISODES_FOLDER, *(f"videos/{name}" for name in videos)):
                row |= {f"{kind}/chunk_index": chunk, f"{kind}/file_index": file}
            for name, video in videos.items():
                video.end()
                with video.content() as content:
                    self._put(layout.NUMBERED_VIDEO.format(video_key=name, chunk_index=chunk, file_index=file), content)
                seconds = take.length / self._schema.fps
                row |= {f"videos/{name}/from_timestamp": 0.0, f"videos/{name}/to_timestamp": seconds}
                colours[name] = statistics_of_colours(video.histogram, take.length)
            for name, each in ({name: statistics_of(column) for name, column in columns.items()} | colours).items():
                row |= {f"stats/{name}/{key}": value.tolist() for key, value in each.items()}
            rows.append(row)
            frames += take.length
        statistics = {name: statistics_of(np.vstack([each[name] for each in episodes])) for name in columns} | colours

        index_table = pa.Table.from_pylist(rows)
        successes = index_table["success"].cast(pa.bool_())  # all None would have no type
        index_table = index_table.drop_columns("success").append_column("success", successes)
        numbered = layout.NUMBERED_FILE.format(chunk_index=chunk, file_index=file)
        self._put(f"data/{numbered}", as_parquet([table_of(each) for each in episodes]))
        self._put(f"{layout.EPISODES_FOLDER}/{numbered}", as_parquet([index_table]))
        return Progress(before.episodes + len(takes), frames, before.files + 1, joined(before.statistics, statistics))

    def _put(self, name: str, content: bytes) -> None:
        path = self.folder / name
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from error
        write_atomically(path, content)
