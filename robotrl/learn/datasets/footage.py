"""A data set's cameras. No video is opened until its pictures are asked for."""

import os
import re
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Literal

import numpy as np

from robotrl.errors import InputError
from robotrl.learn.datasets import layout
from robotrl.learn.datasets.decoding import Clip, Size, stored_pictures, too_short, video_pictures
from robotrl.learn.datasets.metadata import Episode, Info, episode_lengths, file_named, index_rows, known_fields
from robotrl.learn.datasets.scratch import Rows, require_space
from robotrl.runtime.images import resized

MOST_DECODERS = 8
Pictures = Iterator[tuple[int, np.ndarray]]  # each with its place among all the data set's frames


@dataclass(frozen=True)
class _Feature:
    dtype: Literal["video", "image"]
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Footage:
    folder: Path
    info: Info
    column: str
    files: Mapping[Path, list[Episode]]
    firsts: Mapping[int, int]  # the place of each episode's first frame

    @property
    def name(self) -> str:
        return re.sub(r"^observation\.(images?[._])?", "", self.column)

    @property
    def size(self) -> Size:
        """Height and width, as recorded."""
        match self._feature.shape:
            case [height, width, 3] | [3, height, width]:
                if 1 <= min(height, width) <= max(height, width) <= layout.MAX_PICTURE_SIDE:
                    return height, width
        wanted = f"[height, width, 3] with sides of 1 to {layout.MAX_PICTURE_SIDE} pixels"
        raise InputError(f"{self.folder / layout.INFO}: the shape of {self.column[:200]} is not {wanted}")

    @property
    def _feature(self) -> _Feature:
        return known_fields(
            _Feature, self.info.features[self.column], f"{self.folder / layout.INFO}, {self.column[:200]}"
        )

    def unpacked(self, size: Size) -> Rows:
        """Every frame, as the robot would resize it: [height, width, 3] bytes."""
        frames = sum(episode_lengths(self.files).values())
        what = f"{self.folder}: the {frames:,} pictures of {self.name}"
        require_space(frames * 3 * size[0] * size[1], what, "; or lower --pictures.size")
        if self._feature.dtype == "video":
            parts = [self._filmed(clip) for clip in self._clips()]
        else:
            parts = [self._stored(path, episodes) for path, episodes in self.files.items()]
        rows, given_up = Rows(frames, (*size, 3), np.uint8), threading.Event()

        def unpack(part: Pictures) -> None:
            while not given_up.is_set() and (found := next(part, None)):
                rows.put([found[0]], resized(found[1], size)[None])

        with ThreadPoolExecutor(min(MOST_DECODERS, os.cpu_count() or 1)) as pool:
            try:
                list(pool.map(unpack, parts))
            finally:
                given_up.set()
        return rows

    def _filmed(self, clip: Clip) -> Pictures:
        yield from enumerate(video_pictures(clip, self.info.fps, self.size), self.firsts[clip.episode])

    def _stored(self, path: Path, episodes: list[Episode]) -> Pictures:
        listed = {episode.episode_index for episode in episodes}
        for episode, frame, picture in stored_pictures(path, self.column, self.size, listed):
            yield self.firsts[episode] + frame, picture

    def _clips(self) -> list[Clip]:
        lengths = episode_lengths(self.files)
        if self.info.codebase_version == "v3.0":
            clips = list(self._clips_v3(lengths))
        else:
            clips = [
                Clip(self._video(episode_chunk=index // self.info.chunks_size, episode_index=index), index, length)
                for index, length in lengths.items()
            ]
        for clip in clips:  # before minutes are spent on the others
            clip.require_file()
        return clips

    def _clips_v3(self, lengths: Mapping[int, int]) -> Iterator[Clip]:
        key = f"videos/{self.column}"
        whole = ("episode_index", f"{key}/chunk_index", f"{key}/file_index")
        for index, chunk, file, start, end in index_rows(
            self.folder, whole, (f"{key}/from_timestamp", f"{key}/to_timestamp")
        ):
            clip = Clip(self._video(chunk_index=chunk, file_index=file), index, lengths[index], start)
            if not 0 <= start <= end < 1e9:
                raise clip.error(f"meta says that it lasts from {start:g} s to {end:g} s")
            if (found := round((end - start) * self.info.fps)) < clip.length:  # the rest would be the next episode's
                raise clip.error(too_short(found, clip.length))
            yield clip

    def _video(self, **place: int) -> Path:
        return file_named(self.folder, "video_path", self.info.video_path or "", {"video_key": self.column, **place})


def find_cameras(folder: Path, info: Info, files: Mapping[Path, list[Episode]]) -> dict[str, Footage]:
    """The colour cameras, by the policy's input that each gives: `image`, or `image_<name>` for several."""
    lengths = episode_lengths(files)
    firsts = dict(zip(lengths, accumulate(lengths.values(), initial=0), strict=False))
    found = [Footage(folder, info, name, files, firsts) for name in sorted(info.features) if _is_camera(name, info)]
    cameras: dict[str, Footage] = {}
    for footage in found:
        alone = len(found) == 1 and "signal" not in info.features[footage.column]  # our own keep their names
        signal = "image_" + re.sub(r"\W", "_", footage.name, flags=re.ASCII)
        signal = "image" if alone or footage.column == layout.camera_column("image") else signal
        while signal in cameras:  # names that differ only in their punctuation
            signal += "_"
        cameras[signal] = footage
    return cameras


def _is_camera(column: str, info: Info) -> bool:
    feature = info.features[column]
    stream, shape = feature.get("info") or feature.get("video_info"), feature.get("shape")
    if isinstance(stream, dict) and (stream.get("video.is_depth_map") or stream.get("is_depth_map")):
        return False
    if not isinstance(shape, list) or len(shape) != 3 or (3 not in shape[::2] and 1 in shape[::2]):
        return False
    if feature.get("dtype") == "video":
        return bool(info.video_path)
    return feature.get("dtype") == "image" or column.startswith("observation.image")  # refused, if it is used
