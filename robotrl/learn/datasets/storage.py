"""A data set's JSON and Parquet files, read within limits and with errors that name the file."""

import contextlib
import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from robotrl.errors import InputError
from robotrl.files import parse_json_object, read_json_text

MAX_JSON_BYTES = 4 * 2**20
MAX_JSON_LINES_BYTES = 64 * 2**20
BATCH_VALUES = 2**20
LFS_POINTER = b"version https://git-lfs"


class BadRow(Exception):
    """For the caller to say which episode and frame that is."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(problem)
        self.row = row


def read_json(path: Path) -> dict[str, Any]:
    return parse_json_object(_text(path, MAX_JSON_BYTES), path)


def read_json_lines(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each line's number and object."""
    for number, line in enumerate(io.StringIO(_text(path, MAX_JSON_LINES_BYTES), newline=None), 1):
        if line.strip():
            yield number, parse_json_object(line.rstrip(), path, number)


@contextlib.contextmanager
def parquet_file(path: Path, columns: Sequence[str]) -> Iterator[pq.ParquetFile]:
    """The file, which has `columns`. Damage that shows while it is read is reported too."""
    require_present(path)
    try:
        with path.open("rb") as source:
            file = pq.ParquetFile(source, page_checksum_verification=True, buffer_size=2**20, pre_buffer=False)
            present = file.schema_arrow.names
            for column in columns:
                if column not in present:
                    raise InputError(f"{path} has no column {column!r}; it has {listed(present)}")
                if present.count(column) > 1:
                    raise InputError(f"{path} has two columns named {column!r}")
            yield file
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        reason = " ".join(str(error).split())[:200]
        raise InputError(f"{path} is cut short, damaged or not a Parquet file: {reason}") from error


def batches(file: pq.ParquetFile, columns: Sequence[str], values_per_row: int) -> Iterator[pa.RecordBatch]:
    return file.iter_batches(max(1, BATCH_VALUES // values_per_row), columns=list(columns), use_threads=False)


def values_in_lists(file: pq.ParquetFile, column: str) -> int:
    """From the footer alone."""
    footer = file.metadata
    leaves = [leaf for leaf in range(footer.num_columns) if file.schema.column(leaf).path.startswith(f"{column}.list.")]
    groups = map(footer.row_group, range(footer.num_row_groups))
    return sum(group.column(leaf).num_values for group in groups for leaf in leaves)


def numbers(batch: pa.RecordBatch, name: str, size: int = 1, flags: bool = False) -> np.ndarray:
    """A column of numbers, or of any kind of list of them, as [rows, size] float64. A null in a list becomes NaN."""
    column = batch.column(name)
    if column.null_count:
        raise BadRow(pc.index(column.is_null(), True).as_py(), f"{name} has no value")
    kind = column.type
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        lengths, column = pc.list_value_length(column).to_numpy(), column.flatten()
    else:
        lengths = np.ones(len(column), int)
    if flags and pa.types.is_boolean(column.type):
        column = column.cast(pa.int8())
    if not (pa.types.is_floating(column.type) or pa.types.is_integer(column.type)):
        raise BadRow(0, f"{name} holds {kind}, not numbers")
    if (wrong := lengths != size).any():
        row = int(wrong.argmax())
        raise BadRow(row, f"{name} has {lengths[row]} values, not {size}")
    return column.to_numpy(zero_copy_only=False).astype(np.float64).reshape(-1, size)


def whole_numbers(batch: pa.RecordBatch, name: str) -> np.ndarray:
    """A column of indices or counts, as [rows] int64."""
    values = numbers(batch, name)[:, 0]
    if not (fine := (values >= 0) & (values < 2**53) & (values == np.floor(values))).all():
        row = int(fine.argmin())
        raise BadRow(row, f"{name} is {values[row]:g}, not a whole number from 0 up")
    return values.astype(np.int64)


def listed(names: Sequence[str], most: int = 16) -> str:
    shown = ", ".join(repr(name[:60]) for name in names[:most]) or "none"
    return f"{shown} and {len(names) - most} more" if len(names) > most else shown


def require_present(path: Path) -> None:
    try:
        if not path.is_file():
            raise InputError(f"{path} is missing; was the data set copied or downloaded whole?")
        with path.open("rb") as file:
            start = file.read(len(LFS_POINTER))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if start == LFS_POINTER:
        raise InputError(f"{path} is a Git LFS pointer, not the file itself; run `git lfs pull` in the data set")


def _text(path: Path, limit: int) -> str:
    require_present(path)
    return read_json_text(path, limit)
