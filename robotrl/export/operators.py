"""What `adopt` and the C export both need to know of an ONNX graph that someone else may have written."""

import onnx

STANDARD_DOMAINS = ("", "ai.onnx")


def is_random(node: onnx.NodeProto) -> bool:
    """It gives another result each time, so it is no constant even when its inputs are."""
    return bool(node.op_type.startswith(("Bernoulli", "Dropout", "Multinomial", "Random")))


def opset_of(model: onnx.ModelProto) -> int:
    return int(max((entry.version for entry in model.opset_import if entry.domain in STANDARD_DOMAINS), default=0))


def cause_of(error: Exception) -> str:
    """The end of a message of onnx or onnxruntime, which is where they say what is wrong."""
    return " ".join(str(error).split())[-200:]
