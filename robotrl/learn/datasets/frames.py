"""A data set's frames, copied batch by batch from its Parquet files into arrays on disk."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa

from robotrl.errors import InputError
from robotrl.learn.datasets import layout
from robotrl.learn.datasets.columns import Source
from robotrl.learn.datasets.metadata import Episode, episode_lengths
from robotrl.learn.datasets.scratch import let_go, mapped, require_space
from robotrl.learn.datasets.storage import (
    BATCH_VALUES,
    BadRow,
    batches,
    numbers,
    parquet_file,
    values_in_lists,
    whole_numbers,
)


class Frames:
    """Episodes follow one another in the order of their indices, however the rows were stored."""

    def __init__(self, folder: Path, files: Mapping[Path, list[Episode]], sources: Mapping[str, Source]) -> None:
        self._folder, self._sources = folder, sources
        self._sizes = {"episode_index": 1, "frame_index": 1, "timestamp": 1}
        self._sizes |= {source.column: source.column_size for source in sources.values()}
        for path, listed in files.items():  # before any space is taken on their word
            self._check_length(path, listed)
        lengths = episode_lengths(files)
        self._count = sum(lengths.values())
        bytes_per_frame = 8 + sum(4 * len(source.elements) for source in sources.values())
        require_space(self._count * bytes_per_frame, f"{folder}: its {self._count:,} frames")
        self._indices, self._lengths = np.array(list(lengths.items()), np.int64).T
        self._starts = np.cumsum(self._lengths) - self._lengths
        self.episodes = np.stack([self._starts, self._starts + self._lengths], axis=1)
        self.signals = {name: mapped((self._count, len(each.elements)), np.float32) for name, each in sources.items()}
        self._times = mapped((self._count,), np.float64)
        for block in self.blocks():
            self._times[block] = np.nan  # not read yet
        for path, listed in files.items():
            self._read(path, np.array([episode.episode_index for episode in listed]))
        for block in self.blocks():
            if (absent := np.isnan(self._times[block])).any():
                raise self.error_at(block.start + int(absent.argmax()), "it is listed in meta, but not in its file")

    def blocks(self) -> Iterator[slice]:
        """All frames, few enough at a time to compute with."""
        step = max(1, BATCH_VALUES // sum(self._sizes.values()))
        for first in range(0, self._count, step):
            yield slice(first, min(first + step, self._count))
            self._let_go()

    def error_at(self, frame: int, problem: str) -> InputError:
        episode = self._episode_of(frame)
        place = f"episode {self._indices[episode]}, frame {frame - self._starts[episode]}"
        return InputError(f"{self._folder}, {place}: {problem}")

    def check_rate(self, fps: float) -> None:
        """Clocks may jitter, but each frame must be nearer to its own time than to its neighbour's."""
        for block in self.blocks():
            frames = np.arange(block.start, block.stop)
            starts = self._starts[self._episode_of(frames)]
            elapsed, due = self._times[block] - self._times[starts], (frames - starts) / fps
            if (astray := np.abs(elapsed - due) > 0.5 / fps).any():
                row = int(astray.argmax())
                first, end = self.episodes[self._episode_of(frames[row])]
                duration = self._times[end - 1] - self._times[first]
                rate = f"run at {(end - first - 1) / duration:.4g} frames a second" if duration > 0 else "do not rise"
                raise self.error_at(
                    frames[row],
                    f"its timestamp is {elapsed[row]:.4g} s into the episode, not the {due[row]:.4g} s that "
                    f"fps {fps:g} in info.json gives; this episode's timestamps {rate}",
                )

    def _episode_of(self, frames: np.ndarray | int) -> np.ndarray:
        return np.asarray(np.searchsorted(self._starts, frames, side="right") - 1)

    def _check_length(self, path: Path, listed: list[Episode]) -> None:
        with parquet_file(path, list(self._sizes)) as file:
            rows = file.metadata.num_rows
            for column, size in self._sizes.items():
                # A batch is so many rows, so rows far wider than stated would fill the memory before they were seen.
                if (values := values_in_lists(file, column)) > rows * size + BATCH_VALUES:
                    raise InputError(f"{path}: {column} has {values // max(rows, 1):,} values a frame, not {size}")
        if rows == 0:
            raise InputError(f"{path}: episode {listed[0].episode_index} is empty")
        if rows < (expected := sum(episode.length for episode in listed)):
            first, last = listed[0].episode_index, listed[-1].episode_index
            which = f"episode {first}" if first == last else f"episodes {first} to {last}"
            raise InputError(f"{path} has {rows:,} frames, but meta lists {expected:,} for {which}")

    def _read(self, path: Path, listed: np.ndarray) -> None:
        with parquet_file(path, list(self._sizes)) as file:
            rows_before = 0
            for batch in batches(file, list(self._sizes), sum(self._sizes.values())):
                try:
                    indices, frames = whole_numbers(batch, "episode_index"), whole_numbers(batch, "frame_index")
                except BadRow as error:
                    raise InputError(f"{path}, row {rows_before + error.row}: {error}") from error
                rows_before += len(batch)
                if (wanted := np.isin(indices, listed)).any():  # the others were struck from meta
                    places = self._places(path, indices[wanted], frames[wanted])
                    try:
                        self._copy(batch.filter(pa.array(wanted)), places)
                    except BadRow as error:
                        raise self.error_at(places[error.row], str(error)) from error
                    self._let_go()

    def _let_go(self) -> None:
        let_go([self._times, *self.signals.values()])

    def _places(self, path: Path, indices: np.ndarray, frames: np.ndarray) -> np.ndarray:
        episodes = np.searchsorted(self._indices, indices)
        if (beyond := frames >= self._lengths[episodes]).any():
            row = beyond.argmax()
            raise InputError(
                f"{path}: episode {indices[row]} has a frame {frames[row]}, "
                f"but meta gives its length as {self._lengths[episodes[row]]}"
            )
        places = self._starts[episodes] + frames
        distinct, counts = np.unique(places, return_counts=True)
        if (repeated := (counts > 1) | ~np.isnan(self._times[distinct])).any():
            raise self.error_at(distinct[repeated.argmax()], "it is stored twice")
        return places

    def _copy(self, batch: pa.RecordBatch, places: np.ndarray) -> None:
        self._times[places] = _finite(numbers(batch, "timestamp"), ["timestamp"])[:, 0]
        for signal, source in self._sources.items():
            is_flag = signal in (layout.SUCCESS, layout.TAKEOVER)
            values = numbers(batch, source.column, source.column_size, flags=is_flag)[:, source.elements]
            self.signals[signal][places] = _finite(values, [f"{source.column}[{name[:60]}]" for name in source.names])


def _finite(values: np.ndarray, names: list[str]) -> np.ndarray:
    if not (fine := np.abs(values) <= np.finfo(np.float32).max).all():
        row, element = np.argwhere(~fine)[0]
        raise BadRow(row, f"{names[element]} is {values[row, element]:g}".replace(" is nan", " is NaN"))
    return values
