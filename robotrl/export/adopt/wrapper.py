"""Observe and act, as ONNX operators round a network that exists only as ONNX.

The state is the last action, a flag that the policy has started, each clock's phase, the history and the network's
memory, in that order.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
import onnx.compose
from onnx import helper, numpy_helper

from robotrl.export.adopt.layout import Column, Layout, Term
from robotrl.export.adopt.network import Network
from robotrl.export.adopt.terms import KINDS
from robotrl.export.onnx_file import IR_VERSION, OPSET
from robotrl.networks.rotations import Rotations
from robotrl.runtime.manifest import METADATA_KEY, Manifest
from robotrl.runtime.signals import FIXED_SIZES, INPUTS

PROBES = ("observation", "action", "wanted_target")  # values inside the graph, which the proof looks at


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.state_size = 0

    def __call__(self, operator: str, *inputs: Any, name: str | None = None, **attributes: Any) -> str:
        """An input is a value's name, or numbers for a constant: an array of integers stays one."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        self.nodes.append(helper.make_node(operator, names, [name or f"value{len(self.nodes)}"], **attributes))
        return str(self.nodes[-1].output[0])

    def pick(self, values: str, columns: Sequence[int], name: str | None = None) -> str:
        return self("Gather", values, np.array(columns, np.int64), axis=1, name=name)

    def reshape(self, values: str, *shape: int) -> str:
        return self("Reshape", values, np.array([-1, *shape], np.int64))

    def clip(self, values: str, low: Any, high: Any, name: str | None = None) -> str:
        return self("Min", self("Max", values, low), high, name=name)

    def from_state(self, size: int) -> str:
        """Its next part."""
        self.state_size += size
        return self("Slice", "state", *np.array([[self.state_size - size], [self.state_size], [1]], np.int64))

    def _constant(self, values: Any) -> str:
        array = values if getattr(values, "dtype", None) == np.int64 else np.array(values, np.float32)
        self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
        return str(self.constants[-1].name)


def wrap(network: Network, layout: Layout, manifest: Manifest) -> onnx.ModelProto:
    graph, joints = _Graph(), layout.all_joints
    last_action, started = graph.from_state(network.actions), graph.from_state(1)
    kept = ["action", graph("Max", started, 1)]
    terms = [_scaled(graph, _sensed(graph, term, layout, last_action, kept), term) for term in layout.observation]
    frame = graph("Concat", *terms, axis=1)
    if layout.observation_clip is not None:
        frame = graph.clip(frame, -layout.observation_clip, layout.observation_clip)
    kept += _observe(graph, frame, started, layout)
    action, memories = _run(graph, network)
    if layout.action_clip is None:
        graph("Identity", action, name="action")
    else:
        graph.clip(action, -layout.action_clip, layout.action_clip, name="action")
    # A held joint takes the last of the actions, times zero.
    spread = graph.pick("action", [min(index, network.actions - 1) for index in range(len(joints))])
    scale = [layout.action_scale[name] * (name in layout.joints) for name in joints]
    graph("Add", graph("Mul", spread, scale), manifest.default_joint_pos, name="wanted_target")
    graph.clip("wanted_target", manifest.limits.joint_pos_min, manifest.limits.joint_pos_max, name="joint_pos_target")
    graph("Concat", *kept, *memories, axis=1, name="next_state")

    def port(name: str) -> onnx.ValueInfoProto:
        size = graph.state_size if name.endswith("state") else FIXED_SIZES.get(name, len(joints))
        return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", size])

    signals = [name for name in INPUTS if any(name in KINDS[term.term].signals for term in layout.observation)]
    inputs, outputs = [*map(port, signals), port("state")], [port("joint_pos_target"), port("next_state")]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "policy", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
    )
    model.metadata_props.add(key=METADATA_KEY, value=manifest.to_json())
    onnx.checker.check_model(model, full_check=True)
    return model


def _sensed(graph: _Graph, term: Term, layout: Layout, last_action: str, kept: list[str]) -> str:
    name, parts = term.term, layout.parts(term)
    if name == "actions":
        return last_action
    if term.period is not None:
        phase = graph.from_state(1)
        later = graph("Add", phase, 1 / (term.period * layout.control_hz))
        kept.append(graph("Sub", later, graph("Floor", later)))
        return graph("Sin", graph("Add", graph("Mul", phase, 2 * math.pi), [0, math.pi / 2]))
    signal = KINDS[name].signals[0]
    if name.startswith("joint_"):
        values = graph.pick(signal, [layout.all_joints.index(joint) for joint in parts])
        return graph("Sub", values, [layout.default_pos[joint] for joint in parts]) if name == "joint_pos" else values
    if signal != "imu_quat":
        return signal
    products = graph("Mul", graph.pick(signal, [i // 4 for i in range(16)]), graph.pick(signal, [*range(4)] * 4))
    to_matrix = Rotations().matrix_table.numpy()
    if name == "projected_gravity":
        return graph("MatMul", products, -to_matrix[:, 6:])
    by_row = graph("Mul", graph("MatMul", products, to_matrix), graph.pick("base_vel", [i // 3 for i in range(9)]))
    return graph("MatMul", by_row, np.tile(np.eye(3), (3, 1)))


def _scaled(graph: _Graph, values: str, term: Term) -> str:
    values = values if term.clip is None else graph.clip(values, *term.clip)
    return values if set(term.scale) == {1} else graph("Mul", values, term.scale)


def _observe(graph: _Graph, frame: str, started: str, layout: Layout) -> list[str]:
    """Give the value `observation`, and return the history to keep."""
    columns = layout.columns()
    past = [column for column in columns if column.age]
    places = {column: i for i, column in enumerate([*sorted(set(columns) - set(past)), *past])}
    if past:
        remembered = graph.from_state(len(past))
        if layout.history.start == "repeat":
            present = graph.pick(frame, [places[Column(term, part, 0)] for term, part, _ in past])
            remembered = graph("Add", remembered, graph("Mul", present, graph("Sub", 1, started)))
        frame = graph("Concat", frame, remembered, axis=1)
    graph.pick(frame, [places[column] for column in columns], name="observation")
    return [graph.pick(frame, [places[Column(term, part, age - 1)] for term, part, age in past])] if past else []


def _run(graph: _Graph, network: Network) -> tuple[str, list[str]]:
    """The network's action, and its memories as parts of the state."""
    inner = onnx.compose.add_prefix_graph(network.graph, "network/")
    observation, *memory_inputs = (port.name for port in inner.input)
    action, *memory_outputs = (port.name for port in inner.output)
    graph("Identity", "observation", name=observation)
    for name, shape in zip(memory_inputs, network.memories, strict=True):
        memory = graph.from_state(math.prod(shape))
        if len(shape) == 3:
            memory = graph("Transpose", graph.reshape(memory, shape[0], shape[2]), perm=[1, 0, 2])
        graph("Identity", memory, name=name)
    used = {name for node in inner.node for name in node.input}
    graph.nodes += inner.node
    graph.constants += [tensor for tensor in inner.initializer if tensor.name in used]
    for part in (*inner.node, *inner.initializer):  # exporters note the trainer's source paths there
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    return action, [
        graph.reshape(graph("Transpose", name, perm=[1, 0, 2]), math.prod(shape)) if len(shape) == 3 else name
        for name, shape in zip(memory_outputs, network.memories, strict=True)
    ]
