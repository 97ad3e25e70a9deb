"""One operator of the graph, with the values that reach it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from robotrl.export.c.program import Program, Untranslatable, Value, View, require_size
from robotrl.export.operators import cause_of


@dataclass(frozen=True)
class Node:
    proto: onnx.NodeProto
    inputs: list[Any]  # values; None for one that is left out, and a list for a sequence
    opset: int

    @property
    def operator(self) -> str:
        return str(self.proto.op_type)

    def attribute(self, name: str, default: Any = None) -> Any:
        found = (helper.get_attribute_value(given) for given in self.proto.attribute if given.name == name)
        return next(found, default)

    def optional(self, position: int, default: Any = None) -> Any:
        given = self.inputs[position] if position < len(self.inputs) else None
        return default if given is None else given

    def known(self, position: int, default: Any = None) -> Any:
        """An input that decides a shape, and so may not change from step to step."""
        if isinstance(self.optional(position), View):
            raise Untranslatable(f"its input {position} decides a shape, but is not a constant")
        return self.optional(position, default)

    def evaluate(self, inputs: Sequence[np.ndarray | None]) -> list[Any]:
        """What onnxruntime makes of these inputs."""
        node = onnx.NodeProto()
        node.CopyFrom(self.proto)
        node.input[:] = ["" if value is None else f"in{position}" for position, value in enumerate(inputs)]
        node.output[:] = [f"out{position}" for position in range(len(node.output))]
        constants = [
            numpy_helper.from_array(value, name)
            for name, value in zip(node.input, inputs, strict=True)
            if value is not None
        ]
        results = [helper.make_empty_tensor_value_info(name) for name in node.output]
        graph = helper.make_graph([node], "node", [], results, constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=9)
        for result in onnx.shape_inference.infer_shapes(model).graph.output:
            require_size([axis.dim_value for axis in result.type.tensor_type.shape.dim])
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        try:
            session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
            return list(session.run(None, {}))
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise Untranslatable(f"onnxruntime fails on it: {cause_of(error)}") from error


# Emits an operator's statements, and returns its outputs.
Rule = Callable[[Program, Node], Sequence[Value | list[Value]]]
