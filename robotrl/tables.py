"""Users' tables, within limits: CSV as spreadsheets save it, and NPZ. Rows and columns are counted from 1."""

import csv
import io
import itertools
import json
import re
import zipfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from decimal import Decimal
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np

from robotrl.errors import InputError, too_new

FORMAT = 1  # of every kind of table; a title row or an array may state it
STATED_FORMAT = re.compile(r"\W*robotrl ([a-z ]{1,20}?)\W+format\W*(\d{1,9})", re.IGNORECASE)
MAX_ROW_CHARACTERS = 2**16
MAX_TITLE_ROWS = 50
SEPARATORS = ",;\t| "
NUMBER = re.compile(r"[-+]?(\d{1,30}[.,]?\d*|[.,]\d+)([eE][-+]?\d{1,3})?")
NO_VALUE = ("", "nan", "-nan", "na", "n/a", "#n/a", "null", "none", "-")
TIME_WORDS = ("time", "t", "timestamp", "time_stamp", "stamp")
SECONDS = {"s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ns": 1e-9}
SI_UNITS = ("rad", "radians", "rad_s", "m", "m_s", "n", "nm_rad", "n_m_rad", "nms_rad", "n_m_s_rad")
OTHER_UNITS = ("deg", "degrees", "°", "deg_s", "°_s", "dps", "rpm", "mm", "mm_s", "cm", "cm_s", "g", "ticks")
NAME_THE_UNIT = "if that is not seconds, name the unit, as in 'time (ms)'"

Meaning = TypeVar("Meaning")


@dataclass(frozen=True)
class Heading(Generic[Meaning]):
    position: int
    text: str
    column: Meaning
    unit: str


def plain(heading: str) -> str:
    """`FL hip.Pos (rad/s)` is `fl_hip_pos_rad_s`."""
    return "_".join(re.findall(r"[^\W_]+|°", heading.lower()))


def look_up(heading: str, known: Mapping[str, Meaning]) -> tuple[Meaning, str] | None:
    """What a heading means among `plain` names, and the unit that follows its name, if any."""
    name = plain(heading)
    if name in known:
        return known[name], ""
    for unit in (*SECONDS, *SI_UNITS, *OTHER_UNITS):
        if name.endswith(f"_{unit}") and name[: -len(unit) - 1] in known:
            return known[name[: -len(unit) - 1]], unit
    bare, _, unit = re.sub(r"[(\[]", "(", heading).partition("(")
    return (known[plain(bare)], plain(unit)) if plain(bare) in known else None


def refuse_newer_table(title_row: str, source: object) -> None:
    """Such as `# robotrl motion, format 2`, whatever a spreadsheet has made of its comma."""
    if (stated := STATED_FORMAT.match(title_row)) and int(stated[2]) > FORMAT:
        raise too_new(source, stated[1], int(stated[2]))


@contextmanager
def open_lines(path: Path, limit: int, longest_row: int = MAX_ROW_CHARACTERS) -> Iterator[Iterator[str]]:
    """Of UTF-8 or UTF-16 text, read as they are asked for."""

    def lines(text: io.TextIOWrapper) -> Iterator[str]:
        for row, line in enumerate(iter(lambda: text.readline(longest_row + 1), ""), 1):
            if len(line) > longest_row:
                raise InputError(f"{path}, row {row} is longer than the limit of {longest_row:,} characters")
            yield line

    try:
        if path.stat().st_size > limit:
            raise InputError(f"{path} is larger than the limit of {limit:,} bytes")
        with path.open("rb") as file:
            encoding = json.detect_encoding(file.peek(4)[:4])
            with io.TextIOWrapper(file, encoding, errors="replace") as text:
                yield lines(text)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except csv.Error as error:
        raise InputError(f"{path} is not a CSV file: {error}") from error


class Sheet(Generic[Meaning]):
    """Title rows, a header, perhaps a row of units, and then numbers. `row` is the one last read.

    The header is the first row with `time` and another of the `known` names. Without one, `lacking` is raised.
    """

    def __init__(
        self, path: Path, lines: Iterator[str], known: Mapping[str, Meaning], time: Meaning, lacking: str
    ) -> None:
        self.path, self.row, self._first_fraction = path, 0, ""
        separator, self.header, headings = self._find_header(lines, known, time, lacking)
        self.header_row, self._rows = self.row, split_rows(lines, separator)
        second = next(self._rows, [])
        units = {heading.position: plain("".join(second[heading.position :][:1])) for heading in headings}
        if any(units[heading.position] in SECONDS for heading in headings if heading.column == time):
            self.row += 1
            headings = [replace(heading, unit=units[heading.position] or heading.unit) for heading in headings]
        else:
            self._rows = itertools.chain([second], self._rows)
        self.headings: list[Heading[Meaning]] = headings
        self._time = time

    def rows(self, last_may_be_cut: bool = False) -> Iterator[list[str]]:
        """The cells of each, without blank rows, comments and repeats of the header."""
        width, short = len(self.header), None
        for cells in self._rows:
            self.row += 1
            is_comment = len(cells) < width and "".join(cells).startswith("#")
            if is_comment or not any(map(str.strip, cells)) or cells == self.header:
                continue
            if short:
                raise short
            if len(cells) < width or any(map(str.strip, cells[width:])):
                short = InputError(f"{self.path}, row {self.row} has {len(cells)} cells, and the header {width}")
                if len(cells) > width:
                    raise InputError(f"{short}: with decimal commas, separate the columns with semicolons")
                continue
            yield cells
        if short and not last_may_be_cut:
            raise short

    def require_si(self, heading: Heading[Meaning]) -> None:
        is_time = heading.column == self._time
        if heading.unit and heading.unit not in (SECONDS if is_time else SI_UNITS):
            wanted = "s, ms, us or ns" if is_time else "SI units, with angles in radians"
            raise self.refusal(heading, f"it is in {heading.unit[:20].replace('_', '/')}: convert it to {wanted}")

    def stamp(self, text: str, heading: Heading[Meaning]) -> Decimal:
        """A time in its heading's unit. Exact, since a float has too few digits for nanoseconds since 1970."""
        if ":" not in text:
            return Decimal(self.number(text, heading))
        try:
            moment = datetime.fromisoformat(text if "-" in text[:5] else f"1970-01-01T{text}")
        except ValueError:
            raise self.refusal(heading, f"{text[:40]!r} is neither a number nor an ISO 8601 time") from None
        return Decimal(f"{moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp():.6f}")

    def number(self, text: str, heading: Heading[Meaning]) -> str:
        """As Python writes it."""
        text = text.replace("\N{MINUS SIGN}", "-")
        if not NUMBER.fullmatch(text):
            raise self.refusal(heading, f"{text[:40]!r} is not a plain number, without a unit or grouped thousands")
        if mark := "." if "." in text else "," if "," in text else "":
            self._first_fraction = self._first_fraction or text
            if mark not in self._first_fraction:
                problem = f"{text[:40]!r} is ambiguous, after {self._first_fraction[:40]!r}"
                raise self.refusal(heading, f"{problem}: use one decimal mark, and do not group thousands")
        return text.replace(",", ".")

    def refusal(self, heading: Heading[Meaning], problem: object) -> InputError:
        return InputError(f"{cell(self.path, self.row, heading.position, heading.text)}: {problem}")

    def _find_header(
        self, lines: Iterator[str], known: Mapping[str, Meaning], time: Meaning, lacking: str
    ) -> tuple[str, list[str], list[Heading[Meaning]]]:
        stranger = ""  # beside the first `time` that stands alone
        for row, separator, cells in possible_headers(lines, self.path):
            self.row = row
            found = ((position, text, look_up(text, known)) for position, text in enumerate(cells))
            headings = [Heading(position, text, *meaning) for position, text, meaning in found if meaning]
            if {heading.column for heading in headings} > {time}:
                while not cells[-1].strip():
                    cells.pop()
                return separator, cells, headings
            if len(headings) == 1 < len(cells) and headings[0].column == time and separator != " ":
                position = int(headings[0].position == 0)
                stranger = stranger or f"; {cell(self.path.name, self.row, position, cells[position])} is unknown"
        raise InputError(lacking + stranger)


def possible_headers(
    lines: Iterator[str], source: object, separators: str = SEPARATORS
) -> Iterator[tuple[int, str, list[str]]]:
    """Each of the first rows, as each separator splits it. The lines after the one last given are left unread."""
    for row, line in enumerate(itertools.islice(lines, MAX_TITLE_ROWS + 1), 1):
        refuse_newer_table(line, source)
        for separator in separators:
            yield row, separator, next(split_rows(iter([line.lstrip("#% ")]), separator), [])


def cell(source: object, row: int, position: int, heading: str) -> str:
    """For a message. `position` counts from 0."""
    return f"{source}, row {row}, column {position + 1} ({heading.strip()[:60]!r})"


def is_npz(path: Path) -> bool:
    return path.suffix.lower() == ".npz" or zipfile.is_zipfile(path)


def parse_npz(
    content: bytes, source: object, limit: int, numbers: Collection[str], names: Collection[str]
) -> dict[str, np.ndarray]:
    """Those that it has of the arrays of `numbers` and the lists of `names`. Pickles are never loaded."""
    try:
        if sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(content)).infolist()) > limit:
            raise InputError(f"{source} unpacks to more than the limit of {limit:,} bytes")
        with np.load(io.BytesIO(content), allow_pickle=False) as file:
            stated = np.ravel(file["format"] if "format" in file.files else FORMAT)
            if stated.dtype.kind in "iuf" and stated.size == 1 and stated.item() > FORMAT:
                raise too_new(source, "NPZ", int(stated.item()))
            arrays = {key: np.asarray(file[key], float) for key in file.files if key in numbers}
            return arrays | {key: np.ravel(file[key]).astype(str) for key in file.files if key in names}
    except InputError:
        raise
    except Exception as error:  # damage takes many forms
        raise InputError(f"{source} is not an NPZ file of plain arrays: {str(error)[:200]}") from error


def split_rows(lines: Iterator[str], separator: str) -> Iterator[list[str]]:
    """Line by line, so that a stray quotation mark cannot swallow the rest."""
    return (next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in lines)
