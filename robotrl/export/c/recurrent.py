"""ONNX's RNN, GRU and LSTM operators, unrolled over their sequence."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from robotrl.export.c.elementwise import FORMULAS
from robotrl.export.c.node import Node, Rule
from robotrl.export.c.program import Program, Untranslatable, Value, View
from robotrl.export.c.reductions import product, transposed

_USUAL_ACTIVATIONS = {"RNN": ["Tanh"], "GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"]}
_ACTIVATIONS = ("Relu", "Sigmoid", "Softplus", "Softsign", "Tanh")


@dataclass(frozen=True)
class _Cell:
    """One direction of a layer. Weights and biases hold the gates one after another, in ONNX's order."""

    program: Program
    node: Node
    direction: int
    activations: list[str]

    @property
    def width(self) -> int:
        return int(self.node.inputs[2].shape[-1])

    def from_input(self, values: Value, gate: int) -> View:
        return self._affine(values, 1, gate, gate)

    def from_memory(self, values: Value, gate: int) -> View:
        return self._affine(values, 2, gate, self.node.inputs[2].shape[1] // self.width + gate)

    def gate(self, values: Value, hidden: Value, gate: int, activation: int) -> View:
        total = self.program.compute("{0} + {1}", self.from_input(values, gate), self.from_memory(hidden, gate))
        return self.activate(total, activation)

    def activate(self, values: View, activation: int) -> View:
        return self.program.compute(FORMULAS[self.activations[activation]], values)

    def _affine(self, values: Value, weights: int, gate: int, bias: int) -> View:
        def part(position: int, number: int) -> Value:
            return self.node.inputs[position][self.direction, number * self.width : (number + 1) * self.width]

        result = product(self.program, values, transposed(part(weights, gate)))
        return result if self.node.optional(3) is None else self.program.compute("{0} + {1}", result, part(3, bias))


def _rnn(cell: _Cell, values: Value, memory: list[Value]) -> list[Value]:
    return [cell.gate(values, memory[0], 0, 0)]


def _gru(cell: _Cell, values: Value, memory: list[Value]) -> list[Value]:
    compute, hidden = cell.program.compute, memory[0]
    reset = cell.gate(values, hidden, 1, 0)
    if cell.node.attribute("linear_before_reset"):
        recalled = compute("{0} * {1}", reset, cell.from_memory(hidden, 2))
    else:
        recalled = cell.from_memory(compute("{0} * {1}", reset, hidden), 2)
    candidate = cell.activate(compute("{0} + {1}", cell.from_input(values, 2), recalled), 1)
    return [compute("(1 - {0}) * {1} + {0} * {2}", cell.gate(values, hidden, 0, 0), candidate, hidden)]


def _lstm(cell: _Cell, values: Value, memory: list[Value]) -> list[Value]:
    compute, (hidden, carried) = cell.program.compute, memory
    admitted = compute("{0} * {1}", cell.gate(values, hidden, 0, 0), cell.gate(values, hidden, 3, 1))
    kept = compute("{0} * {1} + {2}", cell.gate(values, hidden, 2, 0), carried, admitted)
    return [compute("{0} * {1}", cell.gate(values, hidden, 1, 0), cell.activate(kept, 2)), kept]


_STEPS: dict[str, Callable[[_Cell, Value, list[Value]], list[Value]]] = {"RNN": _rnn, "GRU": _gru, "LSTM": _lstm}


def _unroll(program: Program, node: Node) -> list[Value]:
    sequence = node.inputs[0]
    length, batch, _ = sequence.shape
    directions, _, width = node.inputs[2].shape
    usual = _USUAL_ACTIVATIONS[node.operator]
    activations = [name.decode(errors="replace").title() for name in node.attribute("activations", [])]
    _refuse_variants(node, activations)
    activations = activations or usual * directions
    starts = [node.optional(5 + part, np.zeros((directions, batch, width))) for part in range(1 + (len(usual) == 3))]
    history, ends = program.new((length, directions, batch, width)), [program.new(start.shape) for start in starts]
    for direction in range(directions):
        cell = _Cell(program, node, direction, activations[direction * len(usual) :])
        memory = [start[direction] for start in starts]
        for step in range(length)[:: -1 if direction or node.attribute("direction") == b"reverse" else 1]:
            memory = _STEPS[node.operator](cell, sequence[step], memory)
            program.assign(history[step, direction], "{0}", memory[0])
        for end, last in zip(ends, memory, strict=True):
            program.assign(end[direction], "{0}", last)
    return [history, *ends]


def _refuse_variants(node: Node, activations: list[str]) -> None:
    for name in ("clip", "input_forget", "layout"):
        if node.attribute(name):
            raise Untranslatable(f"it sets {name}")
    for name in activations:
        if name not in _ACTIVATIONS:
            raise Untranslatable(f"it has the activation {name[:40]!r}")
    if node.optional(7) is not None:
        raise Untranslatable("it has peepholes")
    if np.any(node.known(4, node.inputs[0].shape[0]) != node.inputs[0].shape[0]):
        raise Untranslatable("its sequences end early")


RULES: dict[str, Rule] = dict.fromkeys(_STEPS, _unroll)
