"""Walks a policy's graph for a batch of one. What is known at export is computed then; the rest becomes statements."""

import math
from collections import ChainMap
from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any

import numpy as np
import onnx
import onnx.inliner
from google.protobuf.message import DecodeError
from onnx import numpy_helper

from robotrl.errors import InputError
from robotrl.export.c import elementwise, movement, recurrent, reductions
from robotrl.export.c.node import Node, Rule
from robotrl.export.c.program import Program, Shape, Untranslatable, Value, View
from robotrl.export.operators import STANDARD_DOMAINS, is_random, opset_of
from robotrl.files import read_bytes
from robotrl.runtime.policy import MAX_POLICY_BYTES, Policy
from robotrl.runtime.signals import INPUTS, OUTPUTS

OLDEST_OPSET = 13
RULES: dict[str, Rule] = {
    **elementwise.RULES,
    **movement.RULES,
    **recurrent.RULES,
    **reductions.RULES,
    "Shape": lambda _, node: [
        np.array(node.inputs[0].shape[node.attribute("start") : node.attribute("end")], np.int64)
    ],
    "Size": lambda _, node: [np.array(node.inputs[0].size, np.int64)],
}

Scope = MutableMapping[str, Any]


def layout(shapes: Mapping[str, Shape]) -> dict[str, slice]:
    """Where each signal lies in `inputs` or `outputs`: in the format's order, with named images after `depth`."""
    order = (*INPUTS, *OUTPUTS)
    places, start = {}, 0
    for name in sorted(shapes, key=lambda name: (order.index(name if name in order else "depth"), name)):
        places[name] = slice(start, start := start + math.prod(shapes[name]))
    return places


def translate(policy: Policy) -> Program:
    try:
        model = onnx.load_model_from_string(read_bytes(policy.path, MAX_POLICY_BYTES))
    except DecodeError as error:
        raise InputError(f"{policy.path} is in onnxruntime's own format: give the ONNX file instead") from error
    if model.functions:
        model = onnx.inliner.inline_local_functions(model)
    opset = opset_of(model)
    try:
        if opset < OLDEST_OPSET:
            raise Untranslatable(f"it uses opset {opset}, and the oldest that can be translated is {OLDEST_OPSET}")
        if not policy.outputs or not all(map(math.prod, (policy.inputs | policy.outputs).values())):
            raise Untranslatable("it gives no command, or has a signal with no values")
        return _translate(policy, model.graph, opset)
    except Untranslatable as error:
        raise InputError(f"{policy.path} has no C form: {error}") from error


def _translate(policy: Policy, graph: onnx.GraphProto, opset: int) -> Program:
    program = Program()
    scope: dict[str, Any] = _argument(program, "inputs", policy.inputs)
    targets = _argument(program, "outputs", policy.outputs)
    if any(port.name == "state" for port in policy.session.get_inputs()):
        scope["state"] = targets["next_state"] = program.new(policy.state.shape, name="state")
    results = dict(zip((port.name for port in graph.output), _walk(program, graph, scope, opset), strict=True))
    for name, target in targets.items():
        result = results[name]
        if result.shape != target.shape:
            raise Untranslatable(f"{name} has shape {list(result.shape)} for one robot, not {list(target.shape)}")
        # The state is overwritten last, and never while it is being read.
        if isinstance(result, View) and result.buffer is target.buffer:
            result = program.compute("{0}", result)
        program.assign(target, "{0}", result)
    return program


def _argument(program: Program, name: str, shapes: Mapping[str, Shape]) -> dict[str, View]:
    whole = program.new([sum(map(math.prod, shapes.values()))], name=name)
    return {signal: whole[place].seen(np.reshape, (1, *shapes[signal])) for signal, place in layout(shapes).items()}


def _walk(program: Program, graph: onnx.GraphProto, outer: Scope, opset: int) -> list[Value]:
    scope = ChainMap({tensor.name: _constant(tensor) for tensor in graph.initializer}, outer)
    for proto in graph.node:
        node = Node(proto, [_look_up(scope, name) if name else None for name in proto.input], opset)
        if proto.op_type == "If" and proto.domain in STANDARD_DOMAINS:
            results: Sequence[Any] = _choose(program, node, scope)
        else:
            results = _apply(program, node)
        for name, result in zip(proto.output, results, strict=False):  # optional outputs may be left off
            scope[name] = (
                np.zeros(result.shape, result.dtype) if isinstance(result, View) and not result.size else result
            )
    return [_look_up(scope, port.name) for port in graph.output]


def _constant(tensor: onnx.TensorProto) -> np.ndarray:
    if tensor.data_location == onnx.TensorProto.EXTERNAL:
        raise Untranslatable("it keeps weights in another file")
    return numpy_helper.to_array(tensor)


def _look_up(scope: Scope, name: str) -> Any:
    if name not in scope:
        raise Untranslatable(f"{name[:80]!r} is used before any node or dense constant gives it")
    return scope[name]


def _apply(program: Program, node: Node) -> Sequence[Any]:
    try:
        if node.proto.domain not in STANDARD_DOMAINS:
            raise Untranslatable(f"it is from the domain {node.proto.domain[:80]!r}")
        if is_random(node.proto):
            raise Untranslatable("it is random, and a policy must be deterministic")
        has_body = any(attribute.HasField("g") for attribute in node.proto.attribute)
        if not has_body and all(value is None or isinstance(value, np.ndarray) for value in node.inputs):
            return node.evaluate(node.inputs)
        if node.operator not in RULES:
            raise Untranslatable("it is not among those that the C export knows")
        return RULES[node.operator](program, node)
    except (Untranslatable, ValueError, IndexError) as error:  # numpy's, for shapes that fit no batch of one
        result = next(filter(None, node.proto.output), "")[:80]
        raise Untranslatable(
            f"cannot translate the operator {node.operator[:80]} that gives {result!r}: {error}"
        ) from None


def _choose(program: Program, node: Node, scope: Scope) -> list[Value]:
    """An `If`. Only the branch that is taken runs, so a policy that plans now and then is cheap in between."""
    condition, (then, otherwise) = node.inputs[0], (node.attribute(f"{name}_branch") for name in ("then", "else"))
    if not isinstance(condition, View):
        return _walk(program, then if condition.item() else otherwise, scope, node.opset)
    results: list[View] = []
    for line, branch in ((f"if ({condition.element()} != 0) {{", then), ("} else {", otherwise)):
        program.branch(line)
        values = _walk(program, branch, scope, node.opset)
        if any(isinstance(value, list) for value in values):
            raise Untranslatable("cannot translate an operator If that gives a sequence")
        results = results or [program.new(value.shape, value.dtype) for value in values]
        for result, value in zip(results, values, strict=True):
            if result.shape != value.shape:
                raise Untranslatable("cannot translate an operator If whose branches give different shapes")
            program.assign(result, "{0}", value)
    program.branch("}")
    return list(results)
