"""Operators that combine values along an axis: sums, norms and matrix products."""

import math
from collections.abc import Sequence

import numpy as np

from robotrl.export.c.elementwise import whole_if
from robotrl.export.c.node import Node, Rule
from robotrl.export.c.program import Program, Untranslatable, Value, View, loops, operand_literal

# What the total starts as, what an element makes of it, and the result.
_REDUCTIONS = {
    "ReduceL1": ("0", "total + fabsf({0})", "total"),
    "ReduceL2": ("0", "total + {0} * {0}", "sqrtf(total)"),
    "ReduceMax": ("-INFINITY", "larger(total, {0})", "total"),
    "ReduceMean": ("0", "total + {0}", "total / {count}"),
    "ReduceMin": ("INFINITY", "smaller(total, {0})", "total"),
    "ReduceProd": ("1", "total * {0}", "total"),
    "ReduceSum": ("0", "total + {0}", "total"),
    "ReduceSumSquare": ("0", "total + {0} * {0}", "total"),
}


def product(program: Program, left: Value, right: Value) -> View:
    """numpy's `matmul`."""
    if isinstance(right, np.ndarray) and right.ndim == 2:
        return _dense(program, program.view(left), right)
    rows, columns = program.view(left), program.view(right)
    if rows.ndim > 1 and columns.ndim > 1:
        rows, columns = rows[..., None, :], columns[..., None, :, :]
    if columns.ndim > 1:
        columns = columns.seen(np.swapaxes, -1, -2)
    return _sum_of_products(program, 1, rows, columns)


def _sum_of_products(program: Program, axes: int, *factors: View) -> View:
    shape = np.broadcast_shapes(*(factor.shape for factor in factors))
    term = " * ".join(f"{{{number}}}" for number in range(len(factors)))
    steps = "float total = 0;", f"total += {term};", "total"
    return program.reduce(steps, axes, *(factor.seen(np.broadcast_to, shape) for factor in factors))


def transposed(matrix: Value) -> Value:
    return matrix.seen(np.transpose) if isinstance(matrix, View) else matrix.T


def _dense(program: Program, rows: View, weights: np.ndarray) -> View:
    """Nearly all of a policy's time goes here, so it has a routine of its own."""
    inputs, outputs = weights.shape
    result = program.new((*rows.shape[:-1], outputs), rows.dtype)
    if rows.strides[-1] != 1 and inputs > 1:
        rows = program.compute("{0}", rows)
    if result.size:
        heads, (place, row) = loops([result[..., 0], rows[..., 0]])
        pointers = f"&{result.element(place)}, &{rows.element(row)}, &{program.view(weights.T).element()}"
        program.emit(heads, [f"dense({pointers}, {outputs}, {inputs});"], result)
    return result


def _gemm(program: Program, node: Node) -> list[Value]:
    left, right = (
        transposed(matrix) if node.attribute(flag) else matrix
        for matrix, flag in zip(node.inputs[:2], ("transA", "transB"), strict=True)
    )
    alpha, beta = (node.attribute(name, 1.0) for name in ("alpha", "beta"))
    result, bias = product(program, left, right), node.optional(2)
    if alpha != 1:
        result = program.compute(f"{operand_literal(alpha)} * {{0}}", result)
    if bias is not None:
        result = program.compute("{0} + {1}" if beta == 1 else f"{{0}} + {operand_literal(beta)} * {{1}}", result, bias)
    return [result]


def _convolution(program: Program, node: Node) -> list[Value]:
    """Each window is a strided view of the padded input."""
    source, kernels = program.view(node.inputs[0]), program.view(node.inputs[1])
    axes = source.ndim - 2
    if node.attribute("group", 1) != 1 or node.attribute("auto_pad", b"NOTSET") not in (b"NOTSET", b"VALID"):
        raise Untranslatable("it has groups, or automatic padding")
    pads, strides = node.attribute("pads", [0] * 2 * axes), node.attribute("strides", [1] * axes)
    dilations, lengths = node.attribute("dilations", [1] * axes), source.shape[2:]
    padded = program.new((*source.shape[:2], *(np.add(lengths, pads[:axes]) + pads[axes:]).tolist()))
    program.assign(padded, "0")
    inside = (slice(before, before + length) for before, length in zip(pads, lengths, strict=False))
    program.assign(padded[(..., *inside)], "{0}", source)
    spans = [(length - 1) * gap + 1 for length, gap in zip(kernels.shape[2:], dilations, strict=True)]
    windows = padded.seen(np.lib.stride_tricks.sliding_window_view, spans, range(2, source.ndim))
    windows = windows[(..., *(slice(None, None, step) for step in (*strides, *dilations)))]
    windows = windows.seen(np.moveaxis, 1, 1 + axes)[:, None]
    result = _sum_of_products(program, 1 + axes, windows, kernels[(slice(None), *[None] * axes)])
    if (bias := node.optional(2)) is not None:
        result = program.compute("{0} + {1}", result, program.view(bias)[(..., *[None] * axes)])
    return [result]


def _einsum(program: Program, node: Node) -> list[Value]:
    sources, arrow, kept = node.attribute("equation").decode().replace(" ", "").partition("->")
    terms = sources.split(",")
    if not arrow or "." in sources or any(len(set(term)) < len(term) for term in terms):
        raise Untranslatable("its equation has an ellipsis, a diagonal or no arrow")
    letters = [*kept, *sorted(set(sources) - {",", *kept})]
    factors = []
    for term, value in zip(terms, node.inputs, strict=True):
        ordered = program.view(value).seen(np.transpose, [term.index(letter) for letter in letters if letter in term])
        factors.append(ordered[tuple(slice(None) if letter in term else None for letter in letters)])
    return [_sum_of_products(program, len(letters) - len(kept), *factors)]


def _cumulative_sum(program: Program, node: Node) -> list[Value]:
    source, axis = node.inputs[0], node.known(1).item()
    result = program.new(source.shape, source.dtype)
    order = slice(None, None, -1 if node.attribute("reverse") else 1)
    terms, sums = (view.seen(np.moveaxis, axis, 0)[order] for view in (source, result))
    exclusive = node.attribute("exclusive")
    program.assign(sums[0], "0" if exclusive else "{0}", terms[0])
    # The loop runs along this axis in order, so each sum reads one that is finished.
    program.assign(sums[1:], "{0} + {1}", sums[:-1], terms[:-1] if exclusive else terms[1:])
    return [result]


def _over(program: Program, steps: tuple[str, str, str], source: View, axes: Sequence[int]) -> View:
    """The reduced axes are kept, with a size of 1."""
    axes = sorted({axis % source.ndim for axis in axes})
    result = program.reduce(steps, len(axes), source.seen(np.moveaxis, axes, range(-len(axes), 0)))
    return result.seen(np.expand_dims, axes)


def _total(program: Program, operator: str, source: View, axes: Sequence[int]) -> View:
    start, update, conclusion = _REDUCTIONS[operator]
    conclusion = whole_if(source.dtype, conclusion.format(count=math.prod(source.shape[axis] for axis in axes)))
    return _over(program, (f"float total = {start};", f"total = {update};", conclusion), source, axes)


def _reduce(program: Program, node: Node) -> list[Value]:
    source, axes = node.inputs[0], [int(axis) for axis in node.known(1, node.attribute("axes", []))]
    if not axes and not node.attribute("noop_with_empty_axes"):
        axes = list(range(source.ndim))
    result = _total(program, node.operator, source, axes)
    return [result if node.attribute("keepdims", 1) else result.seen(np.squeeze, tuple(axes))]


def _position_of_best(program: Program, node: Node) -> list[Value]:
    better = (">" if node.operator == "ArgMax" else "<") + "=" * node.attribute("select_last_index", 0)
    update = f"{{{{ if (at == 0 || {{0}} {better} best) best = {{0}}, found = at; ++at; }}}}"
    axis = node.attribute("axis", 0)
    found = _over(program, ("float best = 0, found = 0, at = 0;", update, "found"), node.inputs[0], [axis])
    result = View(found.buffer, found.offsets, np.dtype(np.int64))
    return [result if node.attribute("keepdims", 1) else result.seen(np.squeeze, axis)]


def _softmax(program: Program, node: Node) -> list[Value]:
    source, axes = node.inputs[0], [node.attribute("axis", -1)]
    shifted = program.compute("{0} - {1}", source, _total(program, "ReduceMax", source, axes))
    weights = program.compute("expf({0})", shifted)
    total = _total(program, "ReduceSum", weights, axes)
    if node.operator == "LogSoftmax":
        return [program.compute("{0} - logf({1})", shifted, total)]
    return [program.compute("{0} / {1}", weights, total)]


def _layer_norm(program: Program, node: Node) -> list[Value]:
    source = program.view(node.inputs[0])
    axes = range(node.attribute("axis", -1) % source.ndim, source.ndim)
    mean = _total(program, "ReduceMean", source, axes)
    centred = program.compute("{0} - {1}", source, mean)
    squares = _total(program, "ReduceSumSquare", centred, axes)
    epsilon = operand_literal(node.attribute("epsilon", 1e-5))
    gain = program.compute(f"1 / sqrtf({{0}} / {source.size // mean.size} + {epsilon})", squares)
    scale, bias = node.inputs[1], node.optional(2, np.zeros(()))
    return [program.compute("{0} * {1} * {2} + {3}", centred, gain, scale, bias), mean, gain]


RULES: dict[str, Rule] = {
    **dict.fromkeys(_REDUCTIONS, _reduce),
    "ArgMax": _position_of_best,
    "ArgMin": _position_of_best,
    "Conv": _convolution,
    "CumSum": _cumulative_sum,
    "Einsum": _einsum,
    "Gemm": _gemm,
    "LayerNormalization": _layer_norm,
    "LogSoftmax": _softmax,
    "MatMul": lambda program, node: [product(program, *node.inputs)],
    "Softmax": _softmax,
}
