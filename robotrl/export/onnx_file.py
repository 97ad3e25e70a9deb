"""Policy format 1: one ONNX file that holds observe, network and act."""

import copy
import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import onnx
import torch
from torch import Tensor, nn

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
        commands, state = self.policy(dict(zip(self.policy.inputs, inputs[:-1], strict=True)), inputs[-1])
        return (*(commands[name] for name in self.policy.outputs), state)


def to_onnx(policy: Exportable, example: Mapping[str, Tensor], manifest: Manifest) -> bytes:
    """`example` holds each signal, for a batch of at least two."""
    signals = [example[name].cpu().clone() for name in policy.inputs]
    inputs = (*signals, torch.zeros(len(signals[0]), policy.state_size))
    with _quiet():
        program = torch.onnx.export(
            _Positional(copy.deepcopy(policy).cpu()).eval(),
            inputs,
            input_names=[*policy.inputs, "state"],
            output_names=[*policy.outputs, "next_state"],
            dynamic_shapes=(tuple({0: "batch"} for _ in inputs),),
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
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
