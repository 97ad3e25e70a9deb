"""Turning a `Where` of an ONNX graph into an `If`, so that a call which does not need a value does not compute it."""

from onnx import GraphProto, TensorProto, helper


def skip_unless_chosen(graph: GraphProto, output: str) -> None:
    """`output` is `Where(chosen, costly, usual)`, and an output of the graph only so that it can be found here."""
    nodes = list(graph.node)
    choice = next(node for node in nodes if output in node.output)
    assert choice.op_type == "Where"
    chosen, _, usual = choice.input
    kept_outputs = [port for port in graph.output if port.name != output]

    needed, outside = {chosen, usual, *(port.name for port in kept_outputs)}, list[int]()
    for index in reversed(range(len(nodes))):
        if nodes[index] is choice or needed.intersection(nodes[index].output):
            outside.append(index)
            needed.update(() if nodes[index] is choice else nodes[index].input)
    inside = [node for index, node in enumerate(nodes) if index not in outside]

    def branch(name: str, steps: list, operator: str, inputs: list[str]) -> GraphProto:
        result = helper.make_tensor_value_info(f"{output}_{name}", TensorProto.FLOAT, None)
        return helper.make_graph([*steps, helper.make_node(operator, inputs, [result.name])], name, [], [result])

    replacement = [
        helper.make_node("Cast", [chosen], [f"{output}_each"], to=TensorProto.FLOAT),
        helper.make_node("ReduceMax", [f"{output}_each"], [f"{output}_most"], keepdims=0),
        helper.make_node("Cast", [f"{output}_most"], [f"{output}_any"], to=TensorProto.BOOL),
        helper.make_node(
            "If",
            [f"{output}_any"],
            [output],
            then_branch=branch("computed", inside, "Where", list(choice.input)),
            else_branch=branch("skipped", [], "Identity", [usual]),
        ),
    ]
    ordered = [
        new for index in reversed(outside) for new in (replacement if nodes[index] is choice else [nodes[index]])
    ]
    moved = {name for node in inside for name in node.output}
    rebuilt = helper.make_graph(ordered, graph.name, graph.input, kept_outputs, graph.initializer)
    rebuilt.value_info.extend(info for info in graph.value_info if info.name not in moved)
    graph.CopyFrom(rebuilt)
