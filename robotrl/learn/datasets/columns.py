"""Which elements of which columns make up each signal."""

import re
from dataclasses import dataclass, field
from typing import Any

from robotrl.errors import InputError, unknown
from robotrl.learn.datasets import layout
from robotrl.learn.datasets.metadata import Info, known_fields
from robotrl.learn.datasets.storage import listed
from robotrl.learn.datasets.units import Units
from robotrl.runtime.signals import FIXED_SIZES, INPUTS, OUTPUTS, PER_JOINT

MAX_COLUMN_SIZE = 65_536
POSITIONS = ("goal_pos", "object_pos")


@dataclass(frozen=True)
class Source:
    column: str
    column_size: int
    elements: tuple[int, ...]
    names: tuple[str, ...]  # of those elements, as the data set spells them
    is_si: bool  # the data set says so


@dataclass(frozen=True)
class _Feature:
    shape: tuple[int, ...]
    names: Any = None
    units: Any = None
    signals: dict[str, int] = field(default_factory=dict)


def find_sources(info: Info, joints: tuple[str, ...] | None, units: Units) -> dict[str, Source]:
    """By signal. Without `joints`, another program's state and action are taken as a Gymnasium environment's."""
    state, action = ("observation", "action") if joints is None else ("joint_pos", "joint_pos_target")
    sources = _declared(info)
    if sources.keys().isdisjoint(INPUTS):
        sources[state] = _whole(info, layout.STATE)
    if sources.keys().isdisjoint(OUTPUTS):
        sources[action] = _whole(info, layout.ACTION)
    for signal in POSITIONS:
        if (chosen := getattr(units, signal)) is not None:
            sources[signal] = _position(info, signal, chosen)
        elif "joint_pos" in sources and signal not in sources and f"observation.{signal}" in info.features:
            sources[signal] = _position(info, signal, f"observation.{signal}")
    if joints is not None:
        per_joint = [signal for signal in sources if signal in PER_JOINT]
        names = [name for signal in per_joint for name in sources[signal].names]
        for name, joint in units.rename.items():
            if name not in names and name not in map(_bare, names):
                raise InputError(f"--units.rename: {unknown('name', name, set(names))}")
            if joint not in joints:
                raise InputError(f"--units.rename: {unknown('joint', joint, joints)}")
        sources |= {signal: _in_joint_order(sources[signal], joints, units.rename) for signal in per_joint}
    return {signal: sources[signal] for signal in (*INPUTS, *OUTPUTS) if signal in sources}


def _declared(info: Info) -> dict[str, Source]:
    """The signals that robotrl's writer named."""
    sources = {}
    for column in (layout.STATE, layout.ENVIRONMENT, layout.ACTION):
        if "signals" not in info.features.get(column, {}):
            continue
        whole, sizes, first = _whole(info, column), _feature(info, column).signals, 0
        if sum(sizes.values()) != whole.column_size or min(sizes.values()) < 1:
            raise InputError(f"the signals of {column} do not add up to its {whole.column_size} values")
        for signal, size in sizes.items():
            if signal not in (*INPUTS, *OUTPUTS):
                raise unknown("signal", signal, (*INPUTS, *OUTPUTS))
            if size != FIXED_SIZES.get(signal, size):
                raise InputError(f"{signal} in {column} has {size} values, not {FIXED_SIZES[signal]}")
            sources[signal] = _part(whole, list(range(first, first + size)))
            first += size
    return sources


def _feature(info: Info, column: str) -> _Feature:
    if column not in info.features:
        raise InputError(f"there is no column {column[:200]!r}; the features are {listed(list(info.features))}")
    return known_fields(_Feature, info.features[column], column)


def _whole(info: Info, column: str) -> Source:
    feature = _feature(info, column)
    if len(feature.shape) != 1 or not 1 <= (size := feature.shape[0]) <= MAX_COLUMN_SIZE:
        raise InputError(
            f"{column} has the shape {list(feature.shape)}, not one row of 1 to {MAX_COLUMN_SIZE:,} values"
        )
    names = _flat_names(feature.names)
    if len(names) != size:  # none, or the axis's own name, such as ["state"]
        names = [str(index) for index in range(size)]
    return Source(column, size, tuple(range(size)), tuple(names), feature.units == layout.SI)


def _flat_names(names: Any) -> list[str]:
    """From a list, {"motors": [...]}, a list of lists, or {name: index}."""
    if isinstance(names, dict):
        indexed = all(isinstance(index, int) for index in names.values())
        names = sorted(names, key=names.__getitem__) if indexed else list(names.values())
    if isinstance(names, list):
        return [name for item in names for name in _flat_names(item)]
    return [] if names is None else [str(names)]


def _part(source: Source, picked: list[int]) -> Source:
    elements, names = tuple(source.elements[i] for i in picked), tuple(source.names[i] for i in picked)
    return Source(source.column, source.column_size, elements, names, source.is_si)


def _position(info: Info, signal: str, chosen: str) -> Source:
    flag = f"--units.{signal.replace('_', '-')}"
    sliced = None if chosen in info.features else re.fullmatch(r"(.+):([0-9]{1,6})", chosen)
    whole, first = _whole(info, sliced[1] if sliced else chosen), int(sliced[2]) if sliced else 0
    if not sliced and whole.column_size > 3:
        raise InputError(
            f"{whole.column} has {whole.column_size} values; say where the three of {signal} start, "
            f"as in {flag} {whole.column}:0"
        )
    if first + 3 > whole.column_size:
        raise InputError(f"{flag}: {whole.column} has {whole.column_size} values, too few for three from {first} on")
    return _part(whole, [first, first + 1, first + 2])


def _in_joint_order(source: Source, joints: tuple[str, ...], rename: dict[str, str]) -> Source:
    renamed = [rename.get(name, rename.get(_bare(name))) for name in source.names]
    picked = []
    for joint in joints:
        matches = (
            [i for i, name in enumerate(renamed) if name == joint]
            or [i for i, name in enumerate(source.names) if not renamed[i] and name in (joint, f"{joint}.pos")]
            or [i for i, name in enumerate(source.names) if not renamed[i] and _bare(name) == _bare(joint)]
        )
        if len(matches) != 1 or matches[0] in picked:
            raise InputError(
                f"{source.column} has {'several values' if len(matches) > 1 else 'no value'} for the joint {joint}; "
                f"its names are {listed(source.names)}. Pair them with the robot's: --units.rename NAME {joint} ..."
            )
        picked.append(matches[0])
    return _part(source, picked)


def _bare(name: str) -> str:
    """Without what recorders add to a joint's name. Other prefixes, such as left_ or delta_, change the meaning."""
    return re.sub(r"^(main|arm|follower)_|[._](pos|position)$", "", re.sub(r"[\s-]+", "_", name.strip().lower()))
