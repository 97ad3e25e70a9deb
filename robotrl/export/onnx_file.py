"""Policy format 1: one ONNX file that holds observe, network and act."""

import copy
import io
import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from robotrl.export.branch import skip_unless_chosen
from robotrl.networks.planner import Planner
from robotrl.networks.policy import PolicyModule
from robotrl.runtime.manifest import METADATA_KEY, Manifest

OPSET = 18
IR_VERSION = 9

Exportable = PolicyModule | Planner


class _Positional(nn.Module):
    def __init__(self, policy: Exportable) -> None:
        super().__init__()
        self.policy = policy

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        run = self.policy.step if isinstance(self.policy, Planner) else self.policy
        commands, *rest = run(dict(zip(self.policy.inputs, inputs[:-1], strict=True)), inputs[-1])
        return (*(commands[name] for name in self.policy.outputs), *rest)


def to_onnx(policy: Exportable, example: Mapping[str, Tensor], manifest: Manifest) -> bytes:
    """`example` holds each signal, for a batch of at least two."""
    signals = [example[name].cpu().clone() for name in policy.inputs]
    inputs = (*signals, torch.zeros(len(signals[0]), policy.state_size))
    module = _Positional(copy.deepcopy(policy).cpu()).eval()
    plan = ["plan"] if isinstance(policy, Planner) else []
    names = {"input_names": [*policy.inputs, "state"], "output_names": [*policy.outputs, "next_state", *plan]}
    with _quiet():
        model = _traced(module, inputs, names) or _captured(module, inputs, names)
    if plan:
        skip_unless_chosen(model.graph, *plan)
    # The exporter notes where in the source each node came from, paths included.
    for part in [model, *_parts(model.graph)]:
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    model.ir_version = IR_VERSION
    model.metadata_props.add(key=METADATA_KEY, value=manifest.to_json())
    written = {opset.domain: opset.version for opset in model.opset_import}
    if written != {"": OPSET}:
        raise RuntimeError(f"torch {torch.__version__} exported the operator sets {written}, not opset {OPSET} alone")
    onnx.checker.check_model(model, full_check=True)
    return bytes(model.SerializeToString())


def _captured(module: nn.Module, inputs: tuple[Tensor, ...], names: dict[str, Any]) -> onnx.ModelProto:
    batched = (tuple({0: "batch"} for _ in inputs),)
    program = torch.onnx.export(
        module, inputs, **names, dynamic_shapes=batched, opset_version=OPSET, dynamo=True, verbose=False
    )
    assert program is not None
    return program.model_proto


def _traced(module: nn.Module, inputs: tuple[Tensor, ...], names: dict[str, Any]) -> onnx.ModelProto | None:
    """By torch's older exporter, which takes a thirtieth of the time. None where torch has dropped it."""
    file: Any = io.BytesIO()
    batched = {name: {0: "batch"} for group in names.values() for name in group}
    try:
        torch.onnx.export(module, inputs, file, **names, dynamic_axes=batched, opset_version=OPSET, dynamo=False)
    except (TypeError, RuntimeError):
        return None
    model = onnx.load_from_string(file.getvalue())
    for output, values in zip(model.graph.output, module(*inputs), strict=True):  # it leaves some widths open
        output.type.tensor_type.shape.dim[1].dim_value = values.shape[1]
    return model


def _parts(graph: onnx.GraphProto) -> Iterator[Any]:
    yield from (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer)
    for branch in (attribute.g for node in graph.node for attribute in node.attribute if attribute.HasField("g")):
        yield from _parts(branch)


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter talks of its own internals, and of packages that are not used here."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logger.setLevel(level)
