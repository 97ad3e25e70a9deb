"""A rollout recorded in the other toolkit: NPZ or CSV, with a row for each control step."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from robotrl.errors import InputError
from robotrl.files import read_bytes
from robotrl.runtime.signals import Array
from robotrl.tables import cell, is_npz, open_lines, parse_npz, possible_headers, split_rows

MAX_BYTES = 128 * 1024 * 1024  # of the file, and of an NPZ's arrays unpacked
MAX_STEPS = 50_000
SIGNALS = ("joint_pos", "joint_vel", "imu_quat", "imu_gyro", "base_vel", "velocity_command")
RESULTS = ("observation", "action", "joint_pos_target")
_NAMES = {name: name for name in (*SIGNALS, *RESULTS, "start", "time")} | {
    "obs": "observation",
    "observations": "observation",
    "actions": "action",
}
# Longest first, since joint_pos_target begins like joint_pos.
_COLUMN = re.compile(rf"({'|'.join(sorted(_NAMES, key=len, reverse=True))})(?:[ _./:\[]+(.+?)\]?)?$", re.IGNORECASE)


class Series(NamedTuple):
    values: Array  # [steps, parts]
    parts: tuple[str, ...] = ()  # empty where they go by place


class Rollout:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.series = _read_npz(path) if is_npz(path) else _read_csv(path)
        if not self.series.keys() & RESULTS:
            raise InputError(f"{path} has nothing to compare with: it needs one of {', '.join(RESULTS)}")
        (first, self.steps), *others = ((name, len(series.values)) for name, series in self.series.items())
        for name, steps in others:
            if steps != self.steps:
                raise InputError(f"{path}: {name} has {steps} steps, and {first} has {self.steps}")
        if not 2 <= self.steps <= MAX_STEPS:
            raise InputError(f"{path} must hold 2 to {MAX_STEPS:,} steps, not {self.steps:,}")
        for name, series in self.series.items():
            for step in np.flatnonzero(~(np.abs(series.values) <= 1e30).all(axis=1)):
                raise InputError(f"{path}: {name} is not a finite number at step {step}")
        self.starts = np.arange(self.steps) == 0
        if "start" in self.series:
            self.starts |= self.series["start"].values.any(axis=1)

    def take(self, name: str, parts: Sequence[str], least: int | None = None) -> Array:
        """[steps, parts], in this order. With `least`, only so many must be there, and the rest are NaN."""
        if name not in self.series:
            raise InputError(f"{self.path} has no {name}, which the policy reads")
        values, given = self.series[name]
        if not given and values.shape[1] not in (len(parts), least):
            raise InputError(f"{self.path}: {name} has {values.shape[1]} values in a step, not {len(parts)}")
        given = given or tuple(parts[: values.shape[1]])
        if missing := [part for part in parts[:least] if part not in given]:
            raise InputError(f"{self.path}: {name} has no value for {missing[0]!r}")
        padded = np.column_stack([values, np.full(self.steps, np.nan)])
        return padded[:, [given.index(part) if part in given else -1 for part in parts]]


def _read_npz(path: Path) -> dict[str, Series]:
    found = parse_npz(read_bytes(path, MAX_BYTES), path, MAX_BYTES, _NAMES, ["joint_names"])
    joints = tuple(map(str, found.pop("joint_names", ())))
    arrays = {_NAMES[key]: array for key, array in found.items()}
    robots = max((array.shape[1] for array in arrays.values() if array.ndim == 3), default=1)
    series = {}
    for name, array in arrays.items():
        if name in ("start", "time") and array.ndim in (1, 2):
            array = (np.repeat(array[:, None], robots, axis=1) if array.ndim == 1 else array)[..., None]
        if array.ndim not in (2, 3) or not array.size:
            raise InputError(f"{path}: {name} must be [steps, values] or [steps, robots, values], not {[*array.shape]}")
        # One robot's steps follow another's.
        values = array if array.ndim == 2 else array.swapaxes(0, 1).reshape(-1, array.shape[2])
        named = joints if name.startswith("joint_") else ()
        if named and not len(set(named)) == len(named) == values.shape[1]:
            raise InputError(f"{path}: joint_names must name each of the {values.shape[1]} values of {name} once")
        series[name] = Series(values, named)
    if robots > 1:
        steps = len(next(iter(series.values())).values)
        starts = series.setdefault("start", Series(np.zeros((steps, 1)))).values
        starts[:: max(1, len(starts) // robots)] = 1
    return series


def _read_csv(path: Path) -> dict[str, Series]:
    """Not a `Sheet`: a rollout need have no time, and its columns are numbered, not known by name."""
    with open_lines(path, MAX_BYTES, longest_row=MAX_BYTES) as lines:  # a long history has thousands of columns
        header_row, separator, header = _find_header(lines, path)
        places, rows = [index for index, heading in enumerate(header) if _COLUMN.match(heading)], []
        for row, cells in enumerate(split_rows(lines, separator), header_row + 1):
            if "".join(cells).strip() and not cells[0].startswith("# "):  # but #N/A is a lost value
                rows.append(_numbers(cells, header, places, path, row))
            if len(rows) > MAX_STEPS:
                raise InputError(f"{path} holds more than the limit of {MAX_STEPS:,} steps")
    columns: dict[str, dict[str, Array]] = {}
    for place, values in zip(places, np.reshape(rows, (-1, len(places))).T, strict=True):
        name, part = _COLUMN.findall(header[place])[0]
        part = part.lower() if len(part) == 1 else part  # an axis
        if part in (parts := columns.setdefault(_NAMES[name.lower()], {})):
            raise InputError(f"{path} has the column {header[place][:80]!r} twice")
        parts[part] = values
    for name in ("start", "time"):  # single values, so time_outs is something else
        columns[name] = {part: x for part, x in columns.get(name, {}).items() if part in ("", "s", "(s)")}
    return {name: _series(parts) for name, parts in columns.items() if parts}


def _find_header(lines: Iterator[str], path: Path) -> tuple[int, str, list[str]]:
    for row, separator, cells in possible_headers(lines, path, ",;\t"):
        header = [text.strip() for text in cells]
        if sum(bool(_COLUMN.match(heading)) for heading in header) > 2:
            return row, separator, header
    raise InputError(f"{path} is neither NPZ nor CSV with a header such as joint_pos_0,joint_pos_1,...")


def _numbers(cells: list[str], header: list[str], places: list[int], path: Path, row: int) -> Array:
    if len(cells) <= places[-1] or "".join(cells[len(header) :]).strip():
        raise InputError(f"{path}, row {row} has {len(cells)} cells, and the header {len(header)}")
    numbers = []
    for place in places:
        text = cells[place].strip().lower().replace(",", ".").replace("−", "-")
        try:
            numbers.append(float({"true": "1", "false": "0"}.get(text, text)))
        except ValueError:
            raise InputError(f"{cell(path, row, place, header[place])}: {cells[place][:40]!r} is no number") from None
    return np.array(numbers)


def _series(parts: dict[str, Array]) -> Series:
    """Beside numbered columns, one such as action_rate is something else."""
    if numbered := [part for part in parts if re.fullmatch(r"\d{0,9}", part)]:
        return Series(np.column_stack([parts[part] for part in sorted(numbered, key=lambda part: int(part or 0))]))
    return Series(np.column_stack(list(parts.values())), tuple(parts))
