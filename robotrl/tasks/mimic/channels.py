"""The named columns of a motion file, each value with its place in the file."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from robotrl import tables
from robotrl.errors import InputError, unknown
from robotrl.robots.description import Robot
from robotrl.runtime.signals import Array
from robotrl.tables import plain

MAX_BYTES = 64 * 2**20  # of the file, and of an NPZ's arrays unpacked
MAX_ROWS = 100_000
TIME = "time"
POSITION = ("root_x", "root_y", "root_z")
QUATERNION = ("root_qw", "root_qx", "root_qy", "root_qz")
ANGLES = ("root_roll", "root_pitch", "root_yaw")
REMARKS = ("", "unnamed_0", "frame", "index", "note", "comment", "remark", "label")  # columns that are passed over


@dataclass(frozen=True)
class Channel:
    values: Array
    source: object
    rows: Sequence[int]
    position: int
    heading: str

    def place(self, index: int) -> str:
        return tables.cell(self.source, self.rows[index], self.position, self.heading)


def channels_of_csv(path: Path, robot: Robot) -> dict[str, Channel]:
    """By joint, or by the names above."""
    example = f"'time', and columns such as 'root_z' and {robot.joints[0]!r}"
    lacking = f"{path} is not a motion of {robot.name}: no row of its first {tables.MAX_TITLE_ROWS} has {example}"
    with tables.open_lines(path, MAX_BYTES) as lines:
        sheet = tables.Sheet(path, lines, _names(robot), TIME, lacking)
        headings, rows, values = _headings(sheet, robot), list[int](), array("d")
        clock, origin = headings.pop(TIME), None
        for cells in sheet.rows():
            if len(rows) == MAX_ROWS:
                raise InputError(f"{path} has more than the limit of {MAX_ROWS:,} rows")
            rows.append(sheet.row)
            stamp = sheet.stamp(_filled(sheet, cells, clock), clock)
            origin = stamp if origin is None else origin
            values.append(float(stamp - origin) * tables.SECONDS.get(clock.unit, 1.0))
            values.extend(float(sheet.number(_filled(sheet, cells, heading), heading)) for heading in headings.values())
    if not rows:
        raise InputError(f"{path} has no rows below its header")
    columns = zip((clock, *headings.values()), np.reshape(values, (len(rows), -1)).T, strict=True)
    return {heading.column: Channel(x, path, rows, heading.position, heading.text) for heading, x in columns}


def channels_of_npz(content: bytes, source: object, robot: Robot) -> dict[str, Channel]:
    numbers = (TIME, "fps", "root_pos", "root_quat", "joint_pos")
    arrays = tables.parse_npz(content, source, MAX_BYTES, numbers, ["joint_names"])
    if not {"joint_names", "joint_pos"} <= arrays.keys() or not arrays.keys() & {TIME, "fps"}:
        raise InputError(f"{source} needs the arrays joint_names, joint_pos, and time or fps")
    rows = len(np.atleast_1d(arrays["joint_pos"]))
    if not 1 <= rows <= MAX_ROWS:
        raise InputError(f"{source} must have 1 to {MAX_ROWS:,} rows, not {rows:,}")
    if TIME not in arrays:
        if arrays["fps"].size != 1 or not 1e-3 < arrays["fps"].item() < 1e6:
            raise InputError(f"{source}: fps must be one positive number")
        arrays[TIME] = np.arange(rows) / arrays["fps"].item()
    arrays[TIME], channels = arrays[TIME].reshape(-1, 1), dict[str, Channel]()
    known = {word: name for word, name in _names(robot).items() if name in robot.joints}
    joints = list(map(str, arrays["joint_names"][: len(robot.joints) + 1]))
    for position, name in enumerate(joints):
        where = f"{source}, joint_names, column {position + 1}"
        if plain(name) not in known:
            raise InputError(f"{where}: {unknown(f'joint of {robot.name}', name, robot.joints)}")
        if known[plain(name)] in (known[plain(earlier)] for earlier in joints[:position]):
            raise InputError(f"{where}: {name[:60]!r} is given twice")
    for key, names in {TIME: [TIME], "root_pos": POSITION, "root_quat": QUATERNION, "joint_pos": joints}.items():
        if key not in arrays:
            continue
        if arrays[key].shape != (rows, len(names)):
            raise InputError(f"{source}: {key} must have the shape {[rows, len(names)]}, not {[*arrays[key].shape]}")
        for position, (name, values) in enumerate(zip(names, arrays[key].T, strict=True)):
            channel = Channel(values, f"{source}, {key}", range(1, rows + 1), position, name)
            channels[known[plain(name)] if key == "joint_pos" else name] = channel
    return channels


def _names(robot: Robot) -> dict[str, str]:
    """A joint may go without its `_joint`, and the root may be called the base or nothing."""
    known = dict.fromkeys(tables.TIME_WORDS, TIME)
    for name in (*POSITION, *QUATERNION, *ANGLES):
        part = name.removeprefix("root_")
        longer = [f"pos_{part}"] * (name in POSITION) + [f"quat_{part[1:]}"] * (name in QUATERNION)
        known |= {plain(f"{root} {word}"): name for root in ("root", "base", "") for word in (part, *longer)}
    known |= {plain(name).removesuffix("_joint"): name for name in robot.joints}
    return known | {plain(name): name for name in robot.joints}


def _headings(sheet: tables.Sheet[str], robot: Robot) -> dict[str, tables.Heading[str]]:
    understood, headings = {heading.position for heading in sheet.headings}, dict[str, tables.Heading[str]]()
    for position, text in enumerate(sheet.header):
        if position not in understood and plain(text).removesuffix("s") not in REMARKS:
            problem = unknown(f"joint of {robot.name}", text, (*robot.joints, *POSITION, *QUATERNION, *ANGLES))
            raise InputError(f"{tables.cell(sheet.path, sheet.header_row, position, text)}: {problem}")
    for heading in sheet.headings:
        sheet.require_si(heading)
        if heading.column in headings:
            raise sheet.refusal(heading, f"column {headings[heading.column].position + 1} means the same: remove one")
        headings[heading.column] = heading
    return headings


def _filled(sheet: tables.Sheet[str], cells: list[str], heading: tables.Heading[str]) -> str:
    if not (text := cells[heading.position].strip()):
        raise sheet.refusal(heading, "the cell is empty")
    return text
