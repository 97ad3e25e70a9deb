"""Another toolkit's ONNX file, made fit to go inside a policy file: whole, in our opset, and for any batch."""

import functools
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnx.version_converter
from google.protobuf.message import DecodeError
from onnx import numpy_helper

from robotrl.errors import InputError
from robotrl.export.onnx_file import IR_VERSION, OPSET
from robotrl.export.operators import STANDARD_DOMAINS, cause_of, is_random, opset_of
from robotrl.files import read_bytes
from robotrl.runtime.policy import open_session

MAX_BYTES = 256 * 1024 * 1024  # of the file, and of its weights
MAX_NODES = 10_000
MAX_VALUES = 1 << 24  # in one tensor
TOLERANCE = 1e-4

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Network:
    """Its first input is the observation, and its first output the action. The others are its memory, in pairs."""

    graph: onnx.GraphProto
    metadata: dict[str, str]
    observations: int
    actions: int
    memories: list[Shape]  # each [1, width] or [layers, 1, width]


def read_network(path: Path) -> Network:
    model = _parse(path)
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    if "robotrl" in metadata:
        raise InputError(f"{path} is a robotrl policy already")
    try:
        _require_plain(model)
        _take_in_weights(model.graph, path.parent)
        shapes = _arrange_ports(model.graph)
        batched = _batched(onnx.version_converter.convert_version(_with_shapes(model), OPSET))
        actions = _require_same(model, batched, shapes)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except Exception as error:  # those of onnx and onnxruntime share no narrower base
        raise InputError(f"{path} is not a valid network that opset {OPSET} can hold: {cause_of(error)}") from error
    return Network(batched.graph, metadata, shapes[0][1], actions, shapes[1:])


def _parse(path: Path) -> onnx.ModelProto:
    content = read_bytes(path, MAX_BYTES)
    if content.startswith((b"PK", b"\x80")):
        raise InputError(f"{path} is a torch file, and loading one can run code: export the policy as ONNX")
    try:
        model = onnx.load_model_from_string(content)
    except DecodeError as error:
        raise InputError(f"{path} is not a whole, valid ONNX file") from error
    if not (model.graph.node and model.graph.input and model.graph.output):
        raise InputError(f"{path} holds no ONNX network")
    return model


def _require_plain(model: onnx.ModelProto) -> None:
    if len(model.graph.node) > MAX_NODES:
        raise InputError(f"it has more than the limit of {MAX_NODES:,} operators")
    for node in model.graph.node:
        if node.domain not in STANDARD_DOMAINS or not onnx.defs.has(node.op_type):
            name = f"{node.domain}.{node.op_type}".lstrip(".")[:80]
            raise InputError(f"the operator {name!r} is not a standard one, and no other is run")
        if is_random(node):
            raise InputError(f"the operator {node.op_type} is random: export the mean action, in evaluation mode")
        if any(attribute.HasField("g") or attribute.graphs for attribute in node.attribute):
            raise InputError(f"the operator {node.op_type} branches or loops, which a network to adopt may not")
        node.domain = ""
    opset = opset_of(model)
    for unused in ("functions", "opset_import", "training_info"):
        model.ClearField(unused)
    model.opset_import.add(domain="", version=opset)


def _take_in_weights(graph: onnx.GraphProto, folder: Path) -> None:
    """torch's newer exporter puts them in a file beside the network."""
    read, room = functools.cache(lambda name: read_bytes(folder / name, MAX_BYTES)), MAX_BYTES
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    if graph.sparse_initializer or any(attribute.HasField("sparse_tensor") for attribute in attributes):
        raise InputError("it has sparse weights")
    for tensor in (*graph.initializer, *(attribute.t for attribute in attributes if attribute.HasField("t"))):
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            place = {entry.key: entry.value for entry in tensor.external_data}
            name, start = place.get("location", ""), int(place.get("offset", 0))
            if Path(name).name != name or not (folder / name).is_file():
                raise InputError(f"it keeps its weights in {name[:200]!r}, which must be a file beside it")
            length = int(place.get("length", len(read(name)) - start))
            if (room := room - length) < 0:
                raise InputError(f"its weights are larger than the limit of {MAX_BYTES:,} bytes")
            if not 0 <= start <= start + length <= len(read(name)):
                raise InputError(f"its weights, {name!r}, are cut short or belong to another network")
            tensor.raw_data = read(name)[start : start + length]
            tensor.ClearField("external_data")
            tensor.ClearField("data_location")


def _arrange_ports(graph: onnx.GraphProto) -> list[Shape]:
    """Into the order of `Network`, for a batch of one, without any other outputs. It gives the inputs' shapes."""
    weights = {tensor.name for tensor in graph.initializer}
    inputs = sorted((port for port in graph.input if port.name not in weights), key=lambda port: port.name != "obs")
    action, *others = sorted(graph.output, key=lambda port: port.name != "actions")
    outputs, shapes = [action.name], [_shape(port) for port in inputs]
    if len(shapes[0]) != 2:
        raise InputError(f"its input {inputs[0].name!r} has the shape {list(shapes[0])}, not [1, values]")
    for port, shape in zip(inputs[1:], shapes[1:], strict=True):
        alike = [other for other in others if other.name not in outputs and len(_shape(other)) == len(shape)]
        alike.sort(key=lambda other: other.name != port.name.replace("_in", "_out"))
        if not alike or len(shape) not in (2, 3) or (_shape(alike[0]) != shape and not port.name.endswith("_in")):
            raise InputError(f"its input {port.name!r} is neither the observation nor a memory that an output renews")
        outputs.append(alike[0].name)
    names = [port.name for port in inputs]
    for part in ("input", "output", "value_info"):
        graph.ClearField(part)
    graph.input.extend(map(_port, names, shapes))
    graph.output.extend(map(_port, outputs, [(1, None), *shapes[1:]]))
    return shapes


def _shape(port: onnx.ValueInfoProto) -> Shape:
    if port.type.tensor_type.elem_type != onnx.TensorProto.FLOAT:
        raise InputError(f"{port.name!r} must be float32")
    shape = [dim.dim_value or 1 for dim in port.type.tensor_type.shape.dim]
    return (*shape[:-2], 1, shape[-1]) if len(shape) > 1 else tuple(shape)


def _port(name: str, shape: tuple[int | str | None, ...]) -> onnx.ValueInfoProto:
    return onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)


def _with_shapes(model: onnx.ModelProto) -> onnx.ModelProto:
    model = onnx.shape_inference.infer_shapes(model, strict_mode=True, data_prop=True)
    for value in (*model.graph.input, *model.graph.value_info, *model.graph.output):
        if math.prod(dim.dim_value or 1 for dim in value.type.tensor_type.shape.dim) > MAX_VALUES:
            raise InputError(f"its tensor {value.name[:80]!r} is larger than the limit of {MAX_VALUES:,} values")
    return model


def _batched(model: onnx.ModelProto) -> onnx.ModelProto:
    """Exporters fix a batch of one: in the ports, and in each Reshape, where it is the last 1 before the last axis."""
    graph = model.graph
    known = {value.name: value.type.tensor_type.shape.dim for value in (*graph.value_info, *graph.output)}
    varying = {port.name for port in graph.input}
    for index, node in enumerate(graph.node):
        if node.op_type != "Shape" and varying.intersection(node.input):
            varying.update(node.output)
            shape = [dim.dim_value for dim in known.get(node.output[0], ())]
            if node.op_type == "Reshape" and all(shape) and 1 in shape[:-1]:
                shape[max(axis for axis, size in enumerate(shape[:-1]) if size == 1)] = -1
                node.input[1] = f"batched shape {index}"
                graph.initializer.append(numpy_helper.from_array(np.array(shape, np.int64), node.input[1]))
                node.ClearField("attribute")
    graph.ClearField("value_info")
    for port in (*graph.input, *graph.output):
        port.type.tensor_type.shape.dim[-2].dim_param = "batch"
    model.ir_version = IR_VERSION
    return model


def _require_same(original: onnx.ModelProto, batched: onnx.ModelProto, shapes: list[Shape]) -> int:
    """A batch through the changed network must give what its rows give through the original. It counts the actions."""
    random, names = np.random.default_rng(0), [port.name for port in original.graph.input]
    rows = [[random.normal(0, 0.3, shape).astype(np.float32) for shape in shapes] for _ in range(3)]
    single = open_session(original.SerializeToString(), "it")
    results = [single.run(None, dict(zip(names, row, strict=True))) for row in rows]
    if results[0][0].ndim != 2 or [values.shape for values in results[0][1:]] != shapes[1:]:
        raise InputError("its outputs must be the actions, as [1, values], and memories shaped like their inputs")
    given, wanted = ([np.concatenate(each, axis=-2) for each in zip(*side, strict=True)] for side in (rows, results))
    if not all(np.isfinite(values).all() for values in wanted):
        raise InputError("it gives NaN or infinity for ordinary observations")
    try:
        got = open_session(batched.SerializeToString(), "it").run(None, dict(zip(names, given, strict=True)))
        for mine, theirs in zip(got, wanted, strict=True):
            np.testing.assert_allclose(mine, theirs, rtol=0, atol=TOLERANCE * max(1, np.abs(theirs).max()))
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise InputError("it works only on a batch of one: export it with a dynamic batch axis") from error
    return int(wanted[0].shape[1])
