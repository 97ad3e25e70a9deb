"""A program in the making: buffers, strided views of them, and the loops that fill them.

Every value is held as a C float, truth values and whole numbers too. A statement names an element as
`@BUFFER[OFFSET + ...]`, since a buffer gets its place in memory only once all lifetimes are known.
"""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

MAX_VALUES = 1 << 23  # in one tensor, and in all constants together
MAX_STATEMENTS = 50_000
ELEMENT = re.compile(r"@(\d+)\[(\d+)")

Shape = tuple[int, ...]


class Untranslatable(Exception):
    """Why an operator has no C form. The graph's walker adds which operator it is."""


@dataclass(frozen=True, eq=False)
class Buffer:
    """An argument of the step function if it has a `name`, a constant if it has `values`, and otherwise scratch."""

    number: int
    size: int
    name: str | None = None
    values: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class View:
    """A tensor. `offsets` is a numpy view of `arange(buffer.size)`, so numpy keeps track of the strides."""

    buffer: Buffer
    offsets: np.ndarray
    dtype: np.dtype  # in the graph

    @property
    def shape(self) -> Shape:
        return tuple(self.offsets.shape)

    @property
    def ndim(self) -> int:
        return self.offsets.ndim

    @property
    def size(self) -> int:
        return self.offsets.size

    @property
    def strides(self) -> Shape:
        return tuple(stride // self.offsets.itemsize for stride in self.offsets.strides)

    def __getitem__(self, key: Any) -> "View":
        """Slices, whole numbers and new axes only."""
        key = key if isinstance(key, tuple) else (key,)
        return replace(self, offsets=self.offsets[key if ... in key else (*key, ...)])

    def seen(self, how: Callable[..., np.ndarray], *arguments: Any) -> "View":
        """Through a numpy function that never copies, such as `moveaxis` or `broadcast_to`."""
        return replace(self, offsets=how(self.offsets, *arguments))

    def element(self, *terms: str) -> str:
        return f"@{self.buffer.number}[{' + '.join([str(self.offsets.flat[0]), *filter(None, terms)])}]"


# An array is a value that is known at export.
Value = View | np.ndarray


@dataclass(frozen=True)
class Statement:
    lines: tuple[str, ...]
    writes: Buffer | None  # None for the lines of an `if`

    @property
    def buffers(self) -> set[int]:
        return {int(number) for line in self.lines for number, _ in ELEMENT.findall(line)}


class Program:
    def __init__(self) -> None:
        self.buffers: list[Buffer] = []
        self.statements: list[Statement] = []
        self._constants: dict[bytes, Buffer] = {}

    def new(self, shape: Sequence[int], dtype: Any = np.float32, name: str | None = None) -> View:
        require_size(shape)
        self.buffers.append(Buffer(len(self.buffers), math.prod(shape), name))
        return _whole(self.buffers[-1], shape, dtype)

    def view(self, value: Value) -> View:
        """Equal constants share one buffer, so a network that is called ten times is stored once."""
        if isinstance(value, View):
            return value
        values = value.astype(np.float32).ravel()
        key = values.tobytes()
        if key not in self._constants:
            self.buffers.append(Buffer(len(self.buffers), values.size, values=values))
            self._constants[key] = self.buffers[-1]
        return _whole(self._constants[key], value.shape, value.dtype)

    def compute(self, formula: str, *operands: Value, dtype: Any = None) -> View:
        """A new tensor, of `formula` with `{0}`, `{1}`... standing for the broadcast operands' elements."""
        result = self.new(np.broadcast_shapes(*(operand.shape for operand in operands)), dtype or operands[0].dtype)
        self.assign(result, formula, *operands)
        return result

    def assign(self, target: View, formula: str, *operands: Value) -> None:
        if target.size:
            views = [self.view(operand).seen(np.broadcast_to, target.shape) for operand in operands]
            heads, (place, *places) = loops([target, *views])
            value = formula.format(*map(read, views, places))
            self.emit(heads, [f"{target.element(place)} = {value};"], target)

    def reduce(self, steps: tuple[str, str, str], axes: int, *operands: View, dtype: Any = None) -> View:
        """Over the last `axes` of operands of one shape. `steps` declares, updates with each element, and concludes."""
        kept = operands[0].ndim - axes
        result = self.new(operands[0].shape[:kept], dtype or operands[0].dtype)
        if result.size:
            heads, (place, *starts) = loops([result, *(operand[(..., *[0] * axes)] for operand in operands)])
            inner_heads, places = loops([operand[(0,) * kept] for operand in operands], "k")
            start, update, conclusion = steps
            inner = nested(inner_heads, [update.format(*map(read, operands, starts, places))])
            self.emit(heads, [start, *inner, f"{result.element(place)} = {conclusion};"], result)
        return result

    def emit(self, heads: list[str], body: list[str], target: View) -> None:
        if len(self.statements) >= MAX_STATEMENTS:
            raise Untranslatable(f"the policy needs more than the limit of {MAX_STATEMENTS:,} statements")
        self.statements.append(Statement(tuple(nested(heads, body)), target.buffer))

    def branch(self, line: str) -> None:
        self.statements.append(Statement((line,), None))


def require_size(shape: Sequence[int]) -> None:
    if math.prod(shape) > MAX_VALUES:
        raise Untranslatable(f"a tensor of shape {list(shape)} is larger than the limit of {MAX_VALUES:,} values")


def loops(views: Sequence[View], counter: str = "i") -> tuple[list[str], list[str]]:
    """The fewest `for` heads that visit views of one shape together, and the index of each within them."""
    axes: list[tuple[int, list[int]]] = []
    for axis, size in enumerate(views[0].shape):
        strides = [view.strides[axis] for view in views]
        if size == 1:
            continue
        if axes and axes[-1][1] == [stride * size for stride in strides]:
            size *= axes.pop()[0]
        axes.append((size, strides))
    names = [f"{counter}{depth or ''}" for depth in range(len(axes))]
    heads = [f"for (long {name} = 0; {name} < {size}; ++{name})" for name, (size, _) in zip(names, axes, strict=True)]
    indices = [
        " + ".join(
            times(strides[which], name) for name, (_, strides) in zip(names, axes, strict=True) if strides[which]
        )
        for which in range(len(views))
    ]
    return heads, indices


def times(stride: int, term: str) -> str:
    return term if stride == 1 else f"{stride} * {term}"


def nested(heads: list[str], body: list[str]) -> list[str]:
    if len(body) == 1:
        return [" ".join([*heads, *body])]
    return [" ".join([*heads, "{"]), *(f"    {line}" for line in body), "}"]


def read(view: View, *terms: str) -> str:
    """An element, or a literal in place of a constant that is the same throughout."""
    values = view.buffer.values
    if values is None or (values.view(np.uint32) != values[:1].view(np.uint32)).any():
        return view.element(*terms)
    return operand_literal(values[0])


def operand_literal(value: Any) -> str:
    text = literal(value)
    return f"({text})" if text.startswith("-") else text


def literal(value: Any) -> str:
    """The shortest C that gives this float32 exactly."""
    text = str(np.float32(value))
    return {"nan": "NAN", "inf": "INFINITY", "-inf": "-INFINITY"}.get(text, f"{text}f")


def _whole(buffer: Buffer, shape: Sequence[int], dtype: Any) -> View:
    return View(buffer, np.arange(buffer.size, dtype=np.int32).reshape(shape), np.dtype(dtype))
