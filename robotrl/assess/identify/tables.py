"""A CSV log as samples, one row at a time."""

import itertools
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from robotrl.assess.identify.columns import TIME, Column, Columns
from robotrl.assess.identify.windows import Sample
from robotrl.robots.description import Robot
from robotrl.tables import MAX_TITLE_ROWS, NAME_THE_UNIT, NO_VALUE, SECONDS, Heading, Sheet, open_lines

MAX_CSV_BYTES = 4 * 2**30
SLOWEST_STEP = 0.5  # seconds; where no two rows are closer, the time is in another unit
LONGEST_LOG = 1e7  # seconds


def read_table(path: Path, robot: Robot) -> Iterator[Sample]:
    with open_lines(path, MAX_CSV_BYTES) as lines:
        yield from _Log(path, lines, Columns(robot)).samples()


class _Log(Sheet[Column]):
    def __init__(self, path: Path, lines: Iterator[str], columns: Columns) -> None:
        examples = " and ".join(repr(names[0]) for names in itertools.islice(columns.usual.values(), 2))
        where = f"none of its first {MAX_TITLE_ROWS} rows is a header with 'time', and columns such as {examples}"
        super().__init__(path, lines, columns.known, Column(TIME, 0), f"{path} is not a CSV log of this robot: {where}")
        self._signals: dict[str, list[Heading[Column]]] = {}
        for heading in sorted(self.headings, key=lambda heading: heading.column):
            self._add(heading)
        (self._clock,) = self._signals.pop(TIME)
        for signal, given in self._signals.items():
            if lacking := set(range(len(columns.usual[signal]))) - {heading.column.part for heading in given}:
                name = columns.usual[signal][min(lacking)]
                raise self.refusal(given[0], f"there is no column {name!r} to go with it")

    def samples(self) -> Iterator[Sample]:
        origin, last, closest, clock = None, -math.inf, math.inf, self._clock
        for cells in self.rows(last_may_be_cut=True):
            stamp = self.stamp(cells[clock.position].strip(), clock)
            origin = stamp if origin is None else origin
            time = float(stamp - origin) * SECONDS.get(clock.unit, 1.0)
            if time < last:
                raise self.refusal(clock, "the time goes back: sort the rows, and give each run its own file")
            if time > LONGEST_LOG:
                raise self.refusal(clock, f"this is {time:.3g} after the first row: {NAME_THE_UNIT}")
            closest, last = min(closest, time - last) if time > last else closest, time
            for signal, headings in self._signals.items():
                texts = [cells[heading.position].strip() for heading in headings]
                if any(texts):  # a row need not hold every signal
                    yield Sample(signal, time, np.array(list(map(self._value, texts, headings))))
        if SLOWEST_STEP <= closest < math.inf:
            raise self.refusal(clock, f"the time rises by at least {closest:g} a row: {NAME_THE_UNIT}")

    def _add(self, heading: Heading[Column]) -> None:
        self.require_si(heading)
        given = self._signals.setdefault(heading.column.signal, [])
        if given and given[-1].column.part == heading.column.part:
            raise self.refusal(heading, f"column {given[-1].position + 1} means the same: remove one")
        given.append(heading)

    def _value(self, text: str, heading: Heading[Column]) -> float:
        if text.lower() in NO_VALUE:
            return math.nan
        value, (_, _, low, high) = float(self.number(text, heading)), heading.column
        if not low <= value <= high:
            advice = "if it is in degrees or the like, convert it to SI units, with angles in radians"
            raise self.refusal(heading, f"{value:g} is outside {low:.3g} to {high:.3g}: {advice}")
        return value
