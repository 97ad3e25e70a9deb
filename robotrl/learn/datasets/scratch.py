"""Arrays in temporary files, so that a data set of any size takes the same memory.

The files have no names, so each goes with its array, even if the process is killed.
"""

import math
import mmap
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterable

import numpy as np

from robotrl.errors import InputError

MAX_BYTES = 64 * 2**30
HELD_BYTES = 8 * 2**20


def mapped(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """For passes from end to end, with `let_go` on the way."""
    with tempfile.TemporaryFile(prefix="robotrl-") as file:
        return np.memmap(file, dtype, "w+", shape=shape)


def let_go(arrays: Iterable[np.ndarray]) -> None:
    """Mapped pages that were touched count as the process's memory until this. Their content stays."""
    for array in arrays:
        if isinstance(array.base, mmap.mmap):
            array.base.madvise(mmap.MADV_DONTNEED)


def require_space(needed: int, what: str, advice: str = "") -> None:
    problem, scratch = f"{what} unpack to {needed / 2**30:.3g} GiB", tempfile.gettempdir()
    if needed > MAX_BYTES:
        raise InputError(f"{problem}, more than the limit of {MAX_BYTES // 2**30} GiB{advice}")
    if needed > shutil.disk_usage(scratch).free:
        raise InputError(f"{problem}, more than is free in {scratch}; set TMPDIR to a larger disk{advice}")


class Rows:
    """For reading at random, which would bring all of a mapping into memory. Threads may write side by side."""

    def __init__(self, count: int, shape: tuple[int, ...], dtype: type) -> None:
        self._shape, self._dtype = shape, dtype
        self._row_bytes = math.prod(shape) * np.dtype(dtype).itemsize
        self._held: np.ndarray | None = None
        if count * self._row_bytes <= HELD_BYTES:
            self._held = np.zeros((count, *shape), dtype)
        else:
            with tempfile.TemporaryFile(prefix="robotrl-") as file:
                self._file = os.dup(file.fileno())
            weakref.finalize(self, os.close, self._file)

    def put(self, places: np.ndarray | list[int], rows: np.ndarray) -> None:
        if self._held is not None:
            self._held[places] = rows
            return
        try:
            for place, row in zip(places, np.asarray(rows, self._dtype), strict=True):
                if os.pwrite(self._file, row.tobytes(), int(place) * self._row_bytes) < self._row_bytes:
                    raise OSError(0, "the disk is full")
        except OSError as error:
            advice = "set TMPDIR to a larger disk"
            raise InputError(f"cannot write in {tempfile.gettempdir()}: {error.strerror}; {advice}") from error

    def runs(self, firsts: np.ndarray, length: int) -> np.ndarray:
        """[len(firsts), length, *shape]: the rows from each of `firsts` on. Those past the last mean nothing."""
        if self._held is not None:
            return self._held.take(firsts[:, None] + np.arange(length), axis=0, mode="clip")
        runs: np.ndarray = np.empty((len(firsts), length, *self._shape), self._dtype)
        for run, offset in zip(runs, (firsts * self._row_bytes).tolist(), strict=True):
            os.preadv(self._file, [run], offset)
        return runs
