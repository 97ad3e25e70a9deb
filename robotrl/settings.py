"""Settings are dataclasses, checked alike whether they come from flags, a file or Python."""

import contextlib
import dataclasses
import functools
import math
import reprlib
import types
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from robotrl.errors import InputError, too_new, unknown

T = TypeVar("T")


@dataclass(frozen=True)
class Bounds:
    """The allowed range of a number, or of each number in a tuple: `Annotated[float, Bounds(0, 1)]`."""

    low: float = -math.inf
    high: float = math.inf
    low_excluded: bool = False

    def check(self, name: str, value: float) -> None:
        if value < self.low or (self.low_excluded and value == self.low):
            raise InputError(f"{name} must be {'above' if self.low_excluded else 'at least'} {self.low}, not {value}")
        if value > self.high:
            raise InputError(f"{name} must be at most {self.high}, not {value}")


@dataclass(frozen=True)
class Ordered:
    """Marks a pair as (lowest, highest)."""


Positive = Annotated[float, Bounds(0, low_excluded=True)]
NonNegative = Annotated[float, Bounds(0)]
Fraction = Annotated[float, Bounds(0, 1)]
Count = Annotated[int, Bounds(1)]
Seed = Annotated[int, Bounds(0, 2**32 - 1)]
Range = Annotated[tuple[float, float], Ordered()]


@dataclass(frozen=True)
class Checked:
    """A dataclass whose numbers are finite and within their annotated bounds."""

    def __post_init__(self) -> None:
        kind: type = type(self)
        for name, hint in _hints(kind).items():
            _check(name, getattr(self, name), _marks(hint))


def from_mapping(kind: type[T], values: object, source: object, base: T | None = None) -> T:
    """Build the dataclass `kind` from parsed YAML or JSON. What `values` leaves out comes from `base`."""
    try:
        return _build(kind, values, "", base)
    except InputError as error:
        raise InputError(f"{source}: {error}") from error


def refuse_newer_format(values: Mapping[str, Any], newest: int, kind: str, source: object) -> None:
    """Before `from_mapping`, which would complain of a newer file's keys instead."""
    version = _convert_scalar(int, values.get("format", 1), f"{source}: format")
    if version > newest:
        raise too_new(source, kind, version)


def to_mapping(value: Any) -> Any:
    """The plain data that `from_mapping` reads back."""
    if dataclasses.is_dataclass(value):
        return {field.name: to_mapping(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {key: to_mapping(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [to_mapping(item) for item in value]
    return str(value) if isinstance(value, Path) else value


def flattened(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Nested plain data as dotted names and their values."""
    for name, value in values.items():
        yield from flattened(value, f"{prefix}{name}.") if isinstance(value, Mapping) else [(f"{prefix}{name}", value)]


@functools.cache
def _hints(kind: type) -> dict[str, Any]:
    hints = get_type_hints(kind, include_extras=True)
    return {field.name: hints[field.name] for field in dataclasses.fields(kind)}


def _marks(hint: Any) -> list[Any]:
    if get_origin(hint) is Annotated:
        return list(get_args(hint)[1:])
    if get_origin(hint) in (Union, types.UnionType):
        return [mark for option in get_args(hint) for mark in _marks(option)]
    return []


def _check(name: str, value: Any, marks: list[Any]) -> None:
    for number in value if isinstance(value, tuple) else (value,):
        if isinstance(number, float) and not math.isfinite(number):
            raise InputError(f"{name} must be a finite number, not {number}")
        for mark in marks:
            if isinstance(mark, Bounds) and number is not None:
                mark.check(name, number)
    if value is not None and Ordered() in marks and value[0] > value[1]:
        raise InputError(f"{name} must give its lower end first, not {value[0]} and {value[1]}")


def _build(kind: Any, values: object, name: str, base: Any) -> Any:
    if values is None:
        values = {}
    if not isinstance(values, Mapping):
        raise _mismatch(name or "the file", values, "'name: value' entries")
    kind = kind if base is None else type(base)
    hints, prefix = _hints(kind), f"{name}." if name else ""
    fields = {field.name: field for field in dataclasses.fields(kind)}
    given = {}
    for spelling, value in values.items():
        key = str(spelling).replace("-", "_")
        if key not in hints:
            raise unknown("setting", f"{prefix}{spelling}", [prefix + known for known in hints])
        if key in given:
            raise InputError(f"{prefix}{key} is given twice")
        given[key] = _convert(hints[key], value, prefix + key, getattr(base, key, fields[key].default))
    if base is not None:
        return dataclasses.replace(base, **given)
    for key, field in fields.items():
        if key not in given and field.default is field.default_factory is dataclasses.MISSING:
            raise InputError(f"{prefix}{key} is missing")
    return kind(**given)


def _convert(hint: Any, value: Any, name: str, current: Any = None) -> Any:
    origin, args = get_origin(hint), get_args(hint)
    if hint is Any:
        return value
    if origin is Annotated:
        return _convert(args[0], value, name, current)
    if origin in (Union, types.UnionType):  # only `X | None`
        return None if value is None else _convert(args[0], value, name, current)
    if dataclasses.is_dataclass(hint):
        return _build(hint, value, name, current if dataclasses.is_dataclass(current) else None)
    if origin is Literal:
        if value not in args:
            raise unknown(name, value, map(str, args))
        return value
    if origin is tuple:
        if not isinstance(value, list | tuple) or (args[-1] is not ... and len(value) != len(args)):
            raise _mismatch(name, value, "a list" if args[-1] is ... else f"a list of {len(args)}")
        return tuple(_convert(args[0 if args[-1] is ... else i], item, f"{name}[{i}]") for i, item in enumerate(value))
    if origin is dict:
        if not isinstance(value, Mapping):
            raise _mismatch(name, value, "'name: value' entries")
        return {str(key): _convert(args[1], item, f"{name}.{key}") for key, item in value.items()}
    return _convert_scalar(hint, value, name)


def _convert_scalar(hint: type, value: Any, name: str) -> Any:
    if hint in (int, float) and isinstance(value, str):  # a number in quotes
        with contextlib.suppress(ValueError):
            value = float(value)
    is_number = isinstance(value, int | float) and not isinstance(value, bool) and not abs(value) > 1e300
    if hint is float and is_number:
        return float(value)
    if hint is int and is_number and float(value).is_integer():
        return int(value)
    if hint is bool and isinstance(value, bool):
        return value
    if hint in (str, Path) and isinstance(value, str):
        return hint(value)
    wanted: dict[type, str] = {float: "a finite number", int: "a whole number", bool: "true or false"}
    raise _mismatch(name, value, wanted.get(hint, "text"))


def _mismatch(name: str, value: object, wanted: str) -> InputError:
    return InputError(f"{name} must be {wanted}, not {reprlib.repr(value)}")
