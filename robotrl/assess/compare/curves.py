"""A run's raw curves, and the CSV file that holds those of several runs."""

import csv
import io
import itertools
import math
from array import array
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from robotrl import tables
from robotrl.errors import InputError
from robotrl.runtime.signals import Array

MAX_BYTES = 64 * 2**20
REMARKS = ("", "note", "comment", "remark")  # columns that are passed over
GROUP, SEED, STEPS, SECONDS = "group", "seed", "steps", "seconds"
COLUMNS = {GROUP: GROUP, SEED: SEED, STEPS: STEPS, "step": STEPS, "samples": STEPS, SECONDS: SECONDS, "time": SECONDS}


@dataclass(frozen=True)
class Curve:
    source: Path
    family: str  # what it is a run of
    seed: int
    steps: Array
    seconds: Array
    metrics: Mapping[str, Array]  # not finite where one was not measured
    traits: Mapping[str, str] = field(default_factory=dict)  # all else that sets it apart from its family
    pace: str = ""  # what its seconds depend on, if that is known
    finished: bool = True

    def measured(self) -> list[str]:
        return [name for name, values in self.metrics.items() if np.isfinite(values).any()]

    def points(self, metric: str) -> tuple[Array, Array, Array]:
        """Steps, seconds and values."""
        kept = np.isfinite(values := self.metrics[metric])
        return self.steps[kept], self.seconds[kept], values[kept]


def read_curves(path: Path) -> list[Curve]:
    lacking = f"{path} is not a file of curves: it has no header with 'steps', 'seconds' and a metric"
    runs: dict[tuple[str, int], array] = {}
    with tables.open_lines(path, MAX_BYTES) as lines:
        sheet = tables.Sheet(path, _without_preface(lines, path), COLUMNS, SECONDS, lacking)
        known, metrics = _headings(sheet)
        if STEPS not in known or not metrics:
            raise InputError(lacking)
        for cells in sheet.rows():
            group = " ".join(cells[known[GROUP].position].split()) if GROUP in known else path.stem
            if not group:
                raise sheet.refusal(known[GROUP], "the cell is empty")
            seed = int(_count(sheet, cells, known[SEED])) if SEED in known else 0
            seconds = _number(sheet, cells, known[SECONDS]) * tables.SECONDS.get(known[SECONDS].unit, 1.0)
            place, run = (_count(sheet, cells, known[STEPS]), seconds), runs.setdefault((group, seed), array("d"))
            before = run[-len(metrics) - 2 :] or (0, 0)
            for name, now, last in zip((STEPS, SECONDS), place, before, strict=False):
                if now < last:
                    advice = "give each run its own group or seed, and keep its rows in order"
                    raise sheet.refusal(known[name], f"it falls from {last:g} to {now:g}: {advice}")
            run.extend([*place, *(_value(sheet, cells, heading) for heading in metrics)])
    if not runs:
        raise InputError(f"{path} has no rows below its header")
    curves, names = [], [heading.column for heading in metrics]
    for (group, seed), run in runs.items():
        steps, times, *columns = np.reshape(run, (-1, len(metrics) + 2)).T
        curves.append(Curve(path, group, seed, steps, times, dict(zip(names, columns, strict=True))))
    return curves


def as_csv(groups: Mapping[str, Sequence[Curve]], metrics: Collection[str], most_points: int) -> bytes:
    """Of each metric it keeps up to `most_points` points of a run, evenly, with the first and the last."""
    text = io.StringIO()
    text.write(f"# robotrl curves, format {tables.FORMAT}\n")
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([GROUP, SEED, STEPS, SECONDS, *metrics])
    for label, curves in groups.items():
        for curve in curves:
            columns = [curve.metrics.get(name, np.full(len(curve.steps), np.nan)) for name in metrics]
            kept = [_spread(np.flatnonzero(np.isfinite(column)), most_points) for column in columns]
            for row in sorted(set().union(*kept)):
                values = [f"{x[row]:.6g}" if row in rows else "" for x, rows in zip(columns, kept, strict=True)]
                writer.writerow([label, curve.seed, f"{curve.steps[row]:.0f}", f"{curve.seconds[row]:.6g}", *values])
    return text.getvalue().encode()


def _spread(rows: np.ndarray, most: int) -> set[int]:
    return set(rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).round().astype(int)].tolist())


def _without_preface(lines: Iterator[str], path: Path) -> Iterator[str]:
    """A comment may well speak of steps and seconds, and would then pass for the header."""
    for line in lines:
        if line.strip() and not line.lstrip('" ').startswith("#"):
            yield from itertools.chain([line], lines)
            return
        tables.refuse_newer_table(line, path)
        yield ""


def _headings(sheet: tables.Sheet[str]) -> tuple[dict[str, tables.Heading[str]], list[tables.Heading[str]]]:
    """Those of `COLUMNS`, and the metrics."""
    headings = {heading.position: heading for heading in sheet.headings}
    named: dict[str, tables.Heading[str]] = {}
    for position, text in enumerate(sheet.header):
        heading = headings.get(position, tables.Heading(position, text, "_".join(text.lower().split()), ""))
        if heading.column in named:
            raise sheet.refusal(heading, f"column {named[heading.column].position + 1} means the same: remove one")
        if heading.column == SECONDS:
            sheet.require_si(heading)
        elif heading.unit:
            raise sheet.refusal(heading, "give plain counts, with no unit")
        if heading.column.removesuffix("s") not in REMARKS:
            named[heading.column] = heading
    return named, [heading for heading in named.values() if heading.position not in headings]


def _number(sheet: tables.Sheet[str], cells: list[str], heading: tables.Heading[str]) -> float:
    if not abs(number := float(sheet.number(cells[heading.position].strip(), heading))) < 1e100:
        raise sheet.refusal(heading, "the number is too large")
    return number


def _count(sheet: tables.Sheet[str], cells: list[str], heading: tables.Heading[str]) -> float:
    if not (number := _number(sheet, cells, heading)).is_integer():
        raise sheet.refusal(heading, f"{cells[heading.position][:40]!r} is not a whole number; do not group thousands")
    return number


def _value(sheet: tables.Sheet[str], cells: list[str], heading: tables.Heading[str]) -> float:
    return math.nan if cells[heading.position].strip().lower() in tables.NO_VALUE else _number(sheet, cells, heading)
