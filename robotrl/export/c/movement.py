"""Operators that only move values about.

onnxruntime runs each on its inputs' addresses, which shows where every element of the result comes from. Most
results are then a view of one input, and cost no code.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from robotrl.export.c.node import Node, Rule
from robotrl.export.c.program import Program, Shape, Untranslatable, Value, View, loops, read, times

_OF_FIRST_INPUT = (
    "Expand", "Flatten", "Reshape", "Slice", "Split", "SplitToSequence", "Squeeze", "Tile", "Transpose",
    "Trilu", "Unsqueeze",
)  # fmt: skip
_WITH_FILLING = ("Pad", "ScatterElements", "ScatterND")  # which is their input 2


def _rearrange(program: Program, node: Node) -> list[Any]:
    if node.attribute("reduction", b"none") != b"none":
        raise Untranslatable("it has a reduction")
    moved = range(len(node.inputs)) if node.operator == "Concat" else (0, 2) if node.operator in _WITH_FILLING else (0,)
    # Address 0 is the zero that Pad and Trilu fill in.
    sources = {0: program.view(np.zeros(1, node.inputs[0].dtype))}
    addresses, start = [], 1
    for position, value in enumerate(node.inputs):
        if position in moved and value is not None:
            addresses.append(np.arange(start, start + value.size, dtype=np.int64).reshape(value.shape))
            if value.size:
                sources[start] = program.view(value)
            start += value.size
        else:
            addresses.append(node.known(position))

    def collect(result: Any) -> Any:
        return list(map(collect, result)) if isinstance(result, list) else _collect(program, sources, result)

    return collect(node.evaluate(addresses))


def _collect(program: Program, sources: dict[int, View], addresses: np.ndarray) -> Value:
    """The tensor of the elements at `addresses`. `sources` are keyed by their first address."""
    if not addresses.size:
        return np.zeros(addresses.shape, sources[0].dtype)
    flat, parts = addresses.ravel(), []
    for start, source in sources.items():
        places = np.flatnonzero((flat >= start) & (flat < start + source.size))
        if places.size:
            parts.append((places, source, source.offsets.ravel()[flat[places] - start]))
    if len(parts) == 1 and (view := _strided(parts[0][1], parts[0][2].reshape(addresses.shape))):
        return view
    result = program.new(addresses.shape, sources[0].dtype)
    for places, source, offsets in parts:
        _copy(program, result, places, source, offsets)
    return result


def _copy(program: Program, target: View, places: np.ndarray, source: View, offsets: np.ndarray) -> None:
    """From `offsets` of one buffer to `places` of another: by strides where there are any, or else by a table."""
    shape = _loop_shape(np.stack([places, offsets]))
    sides = [(target, places.reshape(shape)), (source, offsets.reshape(shape))]
    strided = [_strided(*side) for side in sides]
    walked = [view or program.view(table) for view, (_, table) in zip(strided, sides, strict=True)]
    heads, indices = loops(walked)
    terms = [
        (view, index) if view else (_start(side), f"(long){table.element(index)}")
        for view, table, index, (side, _) in zip(strided, walked, indices, sides, strict=True)
    ]
    program.emit(heads, [f"{terms[0][0].element(terms[0][1])} = {read(*terms[1])};"], target)


def _loop_shape(columns: np.ndarray) -> Shape:
    """The nest of loops that these rows of offsets would come from, if they come from any."""
    shape: Shape = ()
    while (count := columns.shape[1]) > 1:
        steps = np.diff(columns)
        breaks = np.flatnonzero((steps != steps[:, :1]).any(0))
        run = int(breaks[0]) + 1 if breaks.size and count % (breaks[0] + 1) == 0 else count
        shape, columns = (run, *shape), columns[:, ::run]
    return shape


def _strided(source: View, offsets: np.ndarray) -> View | None:
    """The view of `source`'s buffer with these offsets, if they are evenly spaced along each axis."""
    steps = [np.diff(offsets, axis=axis) for axis in range(offsets.ndim)]
    if any((step != step.flat[0]).any() for step in steps if step.size):
        return None
    everything = np.arange(source.buffer.size, dtype=np.int32)
    strides = [int(step.flat[0]) * everything.itemsize if step.size else 0 for step in steps]
    return replace(source, offsets=as_strided(everything[offsets.flat[0] :], offsets.shape, strides))


def _start(view: View) -> View:
    return replace(view, offsets=np.zeros((), np.int32))


def _gather(program: Program, node: Node) -> list[Any]:
    if not isinstance(node.inputs[1], View):
        return _rearrange(program, node)
    table, indices = program.view(node.inputs[0]), node.inputs[1]
    if node.operator == "GatherND":
        first, picks = node.attribute("batch_dims", 0), [indices[..., axis] for axis in range(indices.shape[-1])]
        new_axes = indices.ndim - 1 - first
    else:
        first, picks = node.attribute("axis", 0) % table.ndim, [indices]
        new_axes = indices.ndim
    picked = range(first, first + len(picks))
    if node.operator == "GatherElements":
        rows = table[tuple(slice(1 if axis == first else size) for axis, size in enumerate(indices.shape))]
    else:
        rows = table[(slice(None),) * first + (0,) * len(picks) + (None,) * new_axes]
        picks = [pick[(..., *[None] * (table.ndim - picked.stop))] for pick in picks]
    return [_look_up(program, rows, picks, [(table.shape[axis], table.strides[axis]) for axis in picked])]


def _look_up(program: Program, rows: View, picks: Sequence[View], axes: Sequence[tuple[int, int]]) -> View:
    """`rows` is the result if every pick is 0. Each moves it along an axis, given as its size and stride."""
    result = program.new(np.broadcast_shapes(rows.shape, picks[0].shape), rows.dtype)
    rows, *picks = (view.seen(np.broadcast_to, result.shape) for view in (rows, *picks))
    heads, (place, row, *indices) = loops([result, rows, *picks])
    moves = [
        times(stride, f"within({pick.element(index)}, {size})")
        for pick, index, (size, stride) in zip(picks, indices, axes, strict=True)
    ]
    program.emit(heads, [f"{result.element(place)} = {rows.element(row, *moves)};"], result)
    return result


RULES: dict[str, Rule] = {
    **dict.fromkeys((*_OF_FIRST_INPUT, *_WITH_FILLING, "Concat"), _rearrange),
    **dict.fromkeys(("Gather", "GatherElements", "GatherND"), _gather),
    "Identity": lambda _, node: node.inputs,
    "SequenceAt": lambda _, node: [node.inputs[0][node.known(1).item()]],
}
