"""A CSV log as samples, one row at a time. Rows and columns are counted from 1, as a spreadsheet does."""

import csv
import io
import itertools
import json
import math
import re
from collections.abc import Iterator
from datetime import datetime, timezone
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

import numpy as np

from robotrl.assess.identify.columns import SECONDS, SI_UNITS, TIME, Column, Columns, plain
from robotrl.assess.identify.windows import Sample
from robotrl.errors import InputError
from robotrl.robots.description import Robot

MAX_CSV_BYTES = 4 * 2**30
MAX_ROW_CHARACTERS = 2**16
MAX_TITLE_ROWS = 50
SEPARATORS = ",;\t| "
NO_VALUE = ("", "nan", "-nan", "na", "n/a", "#n/a", "null", "none", "-")
NUMBER = re.compile(r"[-+]?(\d{1,30}[.,]?\d*|[.,]\d+)([eE][-+]?\d{1,3})?")
SLOWEST_STEP = 0.5  # seconds; where no two rows are closer, the time is in another unit
LONGEST_LOG = 1e7  # seconds
NAME_THE_UNIT = "if that is not seconds, name the unit, as in 'time (ms)'"


class Heading(NamedTuple):
    position: int
    text: str
    column: Column
    unit: str


def read_table(path: Path, robot: Robot) -> Iterator[Sample]:
    columns = Columns(robot)
    try:
        if path.stat().st_size > MAX_CSV_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_CSV_BYTES:,} bytes")
        with path.open("rb") as file:
            encoding = json.detect_encoding(file.peek(4)[:4])
            with io.TextIOWrapper(file, encoding, errors="replace") as text:
                yield from _Table(path, _lines(text, path), columns).samples()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except csv.Error as error:
        raise InputError(f"{path} is not a CSV file: {error}") from error


def _lines(text: io.TextIOWrapper, path: Path) -> Iterator[str]:
    for row, line in enumerate(iter(lambda: text.readline(MAX_ROW_CHARACTERS + 1), ""), 1):
        if len(line) > MAX_ROW_CHARACTERS:
            raise InputError(f"{path}, row {row} is longer than the limit of {MAX_ROW_CHARACTERS:,} characters")
        yield line


class _Table:
    def __init__(self, path: Path, lines: Iterator[str], columns: Columns) -> None:
        self._path, self._row, self._first_fraction = path, 0, ""
        separator, self._header, headings = self._find_header(lines, columns)
        self._rows = _split(lines, separator)
        second = next(self._rows, [])
        units = {heading.position: plain("".join(second[heading.position :][:1])) for heading in headings}
        if any(units[heading.position] in SECONDS for heading in headings if heading.column.signal == TIME):
            self._row += 1
            headings = [heading._replace(unit=units[heading.position] or heading.unit) for heading in headings]
        else:
            self._rows = itertools.chain([second], self._rows)
        self._signals: dict[str, list[Heading]] = {}
        for heading in sorted(headings, key=lambda heading: heading.column):
            self._add(heading)
        (self._time,) = self._signals.pop(TIME)
        for signal, given in self._signals.items():
            if lacking := set(range(len(columns.usual[signal]))) - {heading.column.part for heading in given}:
                name = columns.usual[signal][min(lacking)]
                raise self._refusal(given[0], f"there is no column {name!r} to go with it")

    def samples(self) -> Iterator[Sample]:
        origin, last, closest, short = None, -math.inf, math.inf, None
        for cells in self._rows:
            self._row += 1
            is_comment = len(cells) < len(self._header) and "".join(cells).startswith("#")
            if is_comment or not any(map(str.strip, cells)) or cells == self._header:
                continue
            if short:  # only the last row may have been cut off
                raise short
            if len(cells) < len(self._header) or any(map(str.strip, cells[len(self._header) :])):
                counts = f"has {len(cells)} cells, and the header {len(self._header)}"
                short = InputError(f"{self._path}, row {self._row} {counts}")
                if len(cells) > len(self._header):
                    raise InputError(f"{short}: with decimal commas, separate the columns with semicolons")
                continue
            stamp = self._stamp(cells[self._time.position].strip())
            origin = stamp if origin is None else origin
            time = float(stamp - origin) * SECONDS.get(self._time.unit, 1.0)
            if time < last:
                raise self._refusal(self._time, "the time goes back: sort the rows, and give each run its own file")
            if time > LONGEST_LOG:
                raise self._refusal(self._time, f"this is {time:.3g} after the first row: {NAME_THE_UNIT}")
            closest, last = min(closest, time - last) if time > last else closest, time
            for signal, headings in self._signals.items():
                texts = [cells[heading.position].strip() for heading in headings]
                if any(texts):  # a row need not hold every signal
                    yield Sample(signal, time, np.array(list(map(self._value, texts, headings))))
        if SLOWEST_STEP <= closest < math.inf:
            raise self._refusal(self._time, f"the time rises by at least {closest:g} a row: {NAME_THE_UNIT}")

    def _find_header(self, lines: Iterator[str], columns: Columns) -> tuple[str, list[str], list[Heading]]:
        for self._row, line in enumerate(itertools.islice(lines, MAX_TITLE_ROWS + 1), 1):
            for separator in SEPARATORS:
                cells = next(_split(iter([line.lstrip("#% ")]), separator), [])
                found = ((position, text, columns.find(text)) for position, text in enumerate(cells))
                headings = [Heading(position, text, *known) for position, text, known in found if known]
                if {heading.column.signal for heading in headings} > {TIME}:
                    while not cells[-1].strip():
                        cells.pop()
                    return separator, cells, headings
        examples = " and ".join(repr(names[0]) for names in itertools.islice(columns.usual.values(), 2))
        where = f"none of its first {MAX_TITLE_ROWS} rows is a header with 'time', and columns such as {examples}"
        raise InputError(f"{self._path} is not a CSV log of this robot: {where}")

    def _add(self, heading: Heading) -> None:
        signal, index = heading.column[:2]
        if heading.unit and heading.unit not in (SECONDS if signal == TIME else SI_UNITS):
            wanted = "s, ms, us or ns" if signal == TIME else "SI units, with angles in radians"
            raise self._refusal(heading, f"it is in {heading.unit[:20].replace('_', '/')}: convert it to {wanted}")
        given = self._signals.setdefault(signal, [])
        if given and given[-1].column.part == index:
            raise self._refusal(heading, f"column {given[-1].position + 1} means the same: remove one")
        given.append(heading)

    def _stamp(self, text: str) -> Decimal:
        """Exact, since a float has too few digits for nanoseconds since 1970."""
        if ":" not in text:
            return Decimal(self._number(text, self._time))
        try:
            moment = datetime.fromisoformat(text if "-" in text[:5] else f"1970-01-01T{text}")
        except ValueError:
            raise self._refusal(self._time, f"{text[:40]!r} is neither a number nor an ISO 8601 time") from None
        return Decimal(f"{moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp():.6f}")

    def _value(self, text: str, heading: Heading) -> float:
        if text.lower() in NO_VALUE:
            return math.nan
        value, (_, _, low, high) = float(self._number(text, heading)), heading.column
        if not low <= value <= high:
            advice = "if it is in degrees or the like, convert it to SI units, with angles in radians"
            raise self._refusal(heading, f"{value:g} is outside {low:.3g} to {high:.3g}: {advice}")
        return value

    def _number(self, text: str, heading: Heading) -> str:
        text = text.replace("\N{MINUS SIGN}", "-")
        if not NUMBER.fullmatch(text):
            raise self._refusal(heading, f"{text[:40]!r} is not a plain number, without a unit or grouped thousands")
        if mark := "." if "." in text else "," if "," in text else "":
            self._first_fraction = self._first_fraction or text
            if mark not in self._first_fraction:
                problem = f"{text[:40]!r} is ambiguous, after {self._first_fraction[:40]!r}"
                raise self._refusal(heading, f"{problem}: use one decimal mark, and do not group thousands")
        return text.replace(",", ".")

    def _refusal(self, heading: Heading, problem: str) -> InputError:
        place = f"row {self._row}, column {heading.position + 1} ({heading.text.strip()[:60]!r})"
        return InputError(f"{self._path}, {place}: {problem}")


def _split(lines: Iterator[str], separator: str) -> Iterator[list[str]]:
    """Line by line, so that a stray quotation mark cannot swallow the rest."""
    return (next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in lines)
