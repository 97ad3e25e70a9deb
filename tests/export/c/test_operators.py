"""Each operator's C against onnxruntime. Many cases share one graph, since the compiler is what takes the time."""

import re

import numpy as np
import onnx
import onnxruntime
import pytest

from robotrl.errors import InputError
from robotrl.export.c import elementwise
from robotrl.export.c.graph import RULES
from robotrl.export.c.proof import run_on_host, write_files
from robotrl.export.c.source import to_c
from robotrl.runtime.policy import Policy
from tests.support.c_export import STRICT, assert_agrees, both_results, compile_and_run, from_text, needs_compiler

pytestmark = needs_compiler
RANDOM = np.random.default_rng(0)

# x, z: [2, 3, 4] within ±1.  big: ±20.  positive: above 1.  n: whole numbers within ±20.  p, q: truth values.
# row: [4].  matrix: [6, 4].  picks: [2] within -3..2.  bit: a scalar 0 or 1.
PRELUDE = """
    x = Reshape(observation, {2, 3, 4})
    waves = Mul(x, twenty)    z = Sin(waves)    big = Mul(z, twenty)    positive = Cosh(x)
    n = Cast<to = 7>(big)    p = Greater(x, z)    q = Less(x, half)    matrix = Reshape(z, {6, 4})
    row = Gather(matrix, one)    some = Gather(row, {0, 2})    spread = Mul(some, three)    floored = Floor(spread)
    picks = Cast<to = 7>(floored)    pick = Gather(picks, one)    bit = Mod(pick, two)
"""
CONSTANTS = {
    "half": 0.5, "three": 2.99, "twenty": 20.0, "one": 1, "two": 2, "seven": 7, "minus_seven": -7, "square": 2.0,
    "w": RANDOM.normal(size=(4, 7)), "wt": RANDOM.normal(size=(7, 4)), "bias": RANDOM.normal(size=7),
    "gain": RANDOM.normal(size=4), "stack": RANDOM.normal(size=(2, 4, 5)), "table": RANDOM.normal(size=(3, 3, 2)),
    "fill": np.full((2, 4), 0.25), "nothing": np.zeros((2, 3, 0)), "corners": [[0, 2], [1, 0]],
    "kernels": RANDOM.normal(size=(7, 2, 2, 3)),
}  # fmt: skip
UNARY = [name for name, formula in elementwise.FORMULAS.items() if "{1}" not in formula]
CASES = {
    "elementwise": [
        *(f"y = {name}({'positive' if name in ('Acosh', 'Log', 'Sqrt', 'Reciprocal') else 'x'})" for name in UNARY),
        *(f"y = {name}(big)" for name in ("Round", "Softplus", "Sigmoid", "Mish", "HardSwish", "HardSigmoid", "Elu")),
        *(f"y = {name}(x, row)" for name in ("Add", "Sub", "Mul", "PRelu")),
        *(f"y = {name}(x, gain, z)" for name in ("Max", "Min", "Sum")),
        *(f"y = {name}(n, two)" for name in ("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Pow")),
        *(f"y = {name}(p, q)" for name in ("And", "Or", "Xor", "Equal")),
        *(f"y = {name}(n, {by})" for name in ("Div", "Mod", "Mod<fmod = 1>") for by in ("seven", "minus_seven")),
        *(f"y = {name}<alpha = 0.3>(x)" for name in ("Celu", "Elu", "HardSigmoid", "LeakyRelu", "Selu")),
        "y = Mean(x, z, big)", "y = Div(x, positive)", "y = Mod<fmod = 1>(big, three)", "y = Not(p)",
        "y = Pow(x, square)", "y = Pow(positive, z)", "y = Where(p, x, gain)", "y = Neg(n)",
        "a = Neg(half) y = Clip(x, a, half)", 'y = Clip(x, "", half)', "y = Clip(x, half)", "y = Clip(n, one, seven)",
        "y = Cast<to = 9>(n)", "y = CastLike(big, seven)", "y = CastLike(seven, x)", "y = Cast<to = 11>(x)",
        "a = Log(x) y = IsNaN(a)", "a = Round(x) b = Reciprocal(a) y = IsInf<detect_negative = 0>(b)",
    ],
    "convolution": [
        "a = Unsqueeze(x, {0}) y = Conv(a, kernels)", "y = Conv<strides = [2]>(x, table)",
        "a = Unsqueeze(x, {0}) y = Conv<pads = [1, 2, 0, 3], strides = [2, 1], dilations = [1, 2]>(a, kernels, bias)",
    ],
    "movement": [
        "y = Transpose<perm = [2, 0, 1]>(x)", "a = Transpose(x) y = Reshape(a, {6, 4})", "y = Identity(x)",
        "a = Transpose(x) b = Reshape(a, {3, 8}) y = Slice(b, {1}, {6}, {1})",
        "y = Slice(x, {-1, 1}, {-9, 3}, {2, 1}, {-2, 1})", "y = Flatten<axis = 2>(x)", "y = Tile(x, {2, 1, 2})",
        "a, y, b = Split<axis = 2>(x, {1, 3, 0})", "a, y = Split<axis = 1, num_outputs = 2>(x)",
        "a = SplitToSequence<axis = 1, keepdims = 0>(x) y = SequenceAt(a, two)",
        "a = Unsqueeze(x, {0, 2}) y = Squeeze(a, {0})", "y = Expand(row, {2, 3, 4})",
        "y = Concat<axis = 2>(x, nothing, z, x)", "y = Concat<axis = 0>(fill, matrix, wt)",
        "y = Pad(matrix, {1, 0, 0, 2})", "y = Pad(matrix, {1, 0, 0, 2}, half)", "y = Trilu(matrix)",
        'y = Pad<mode = "reflect">(x, {0, 2, 1, 0, 0, 3})', "y = Gather<axis = 2>(x, {3, 0, -3, 1, 2})",
        "y = Gather<axis = 1>(x, corners)", "y = GatherND(x, corners)", "y = GatherElements(matrix, corners)",
        "y = ScatterND(x, corners, fill)", "a = Slice(matrix, {0, 0}, {2, 2}) y = ScatterElements(wt, corners, a)",
        "y = Gather(table, pick)", "y = Gather<axis = 1>(table, picks)",
        "a = Transpose(x) y = Gather<axis = -2>(a, picks)",
        "y = GatherND(table, picks)", "a = Reshape(picks, {2, 1}) y = GatherND(table, a)",
        "a = Reshape(picks, {2, 1}) y = GatherND<batch_dims = 1>(x, a)",
        "a = Reshape(picks, {2, 1}) y = GatherElements<axis = 1>(matrix, a)",
        "a = Shape<start = 1>(x) b = ConstantOfShape(a) y = Add(b, row)",
        "a = Size(x) b = Range(one, a, seven) y = Add(n, b)",
    ],
    "reductions": [
        *(f"y = {name}(x, {{0, -1}})" for name in RULES if name.startswith("Reduce")),
        "y = ReduceSum<keepdims = 0>(x)", "y = ReduceSum<noop_with_empty_axes = 1>(x)", "y = ReduceMean(n, {1})",
        "a = ReduceMax<keepdims = 0>(x, {1}) y = MatMul(a, w)", "y = ArgMax<axis = -1>(x)",
        "y = ArgMin<keepdims = 0>(x)",
        "a = Sign(x) y = ArgMax<axis = 1, select_last_index = 1>(a)", "a = Sign(x) y = ArgMin<axis = 1>(a)",
        "a = Mul(big, twenty) y = Softmax(a)", "y = Softmax<axis = 1>(x)", "y = LogSoftmax(x)",
        "y = LayerNormalization(x, gain, row)",
        "a = Tile(gain, {3}) b = Reshape(a, {3, 4}) y = LayerNormalization<axis = 1, epsilon = 0.1>(x, b)",
        "y = MatMul(x, w)", "y = MatMul(row, w)", "y = MatMul(x, row)", "y = MatMul(row, gain)", "y = MatMul(x, stack)",
        "y = MatMul(row, stack)", "a = Transpose<perm = [0, 2, 1]>(z) y = MatMul(x, a)", "y = MatMul(wt, row)",
        "y = CumSum(x, one)", "y = CumSum<exclusive = 1, reverse = 1>(x, two)",
        """y = Einsum<equation = "nij,njm->mni">(x, stack)""", """y = Einsum<equation = "ij,j,j->">(wt, row, gain)""",
        "y = Gemm(matrix, w, bias)", "y = Gemm<transB = 1, alpha = -0.5, beta = 2.0>(matrix, wt, bias)",
        "a = Reshape(x, {4, 6}) y = Gemm<transA = 1>(a, w)", "y = Gemm<transB = 1>(wt, matrix)",
    ],
    "choices": [
        "a = Cast<to = 9>(bit) y = If(a) <then_branch = g() => (float[2, 3, 4] b) { b = Add(x, z) }, "
        "else_branch = g() => (float[2, 3, 4] c) { c = Identity(x) }>",
        "a = Less(one, two) y = If(a) <then_branch = g() => (float[4] b) { b = Neg(row) }, "
        "else_branch = g() => (float[4] c) { c = Hardmax(row) }>",
        "a = Cast<to = 9>(bit) y = If(a) <then_branch = g() => (float[4] b) { b = Identity(gain) }, "
        "else_branch = g() => (float[4] c) { d = Greater(pick, minus_seven) e = Less(pick, one) f = And(d, e) "
        "c = If(f) <"
        "then_branch = g() => (float[4] h) { h = Exp(row) }, else_branch = g() => (float[4] k) { k = Abs(row) }> }>",
    ],
}  # fmt: skip


def graph_of(path, body, size="size", **constants):
    """`{1, 2}` stands for a constant list."""

    def name_list(found):
        constants[name := f"list{len(constants)}"] = [int(number) for number in found[1].split(",")]
        return name

    body = re.sub(r"\{(-?\d[-\d, ]*)\}", name_list, PRELUDE + body)
    ports = f"(float[batch, 24] observation) => (float[batch, {size}] action)"
    return from_text(path, f"{ports} {{ {body} }}", **CONSTANTS, **constants)


def joined(path, cases, **constants):
    """One policy whose action is every case's `y`, and where each lies in it."""
    body = ""
    for number, case in enumerate(cases):
        body += re.sub(r"\b([a-fhky])\b", rf"\g<1>_{number}", case)
        body += f" real{number} = Cast<to = 1>(y_{number}) flat{number} = Reshape(real{number}, {{1, -1}})\n"
    flats = [f"flat{number}" for number in range(len(cases))]
    body += f"action = Concat<axis = 1>({', '.join(flats)})"
    model = onnx.load(str(graph_of(path, body, **constants)))
    model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, flats))
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    ends = np.cumsum([flat.size for flat in session.run(flats, {"observation": np.zeros((1, 24), np.float32)})])
    return graph_of(path, body, ends[-1], **constants), ends[:-1]


def assert_cases_agree(path, cases, **constants):
    path, ends = joined(path, cases, **constants)
    for case, expected, actual in zip(cases, *(np.split(side, ends, 1) for side in both_results(path)), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=2e-5, atol=2e-5, err_msg=case)


@pytest.mark.parametrize("family", CASES)
def test_operators_agree_with_onnxruntime(tmp_path, family):
    assert_cases_agree(tmp_path / "policy.onnx", CASES[family])


def test_recurrent_operators_agree_with_onnxruntime(tmp_path):
    constants, cases = {}, []
    for operator, gates in (("RNN", 1), ("GRU", 3), ("LSTM", 4)):
        for direction, count in (("forward", 1), ("reverse", 1), ("bidirectional", 2)):
            shapes = {"W": (count, gates * 4, 4), "R": (count, gates * 4, 4), "B": (count, gates * 8)}
            weights = {f"{name}{operator}{direction}": RANDOM.normal(0, 0.5, shape) for name, shape in shapes.items()}
            constants |= weights
            w, r, bias = weights
            head = f'{operator}<hidden_size = 4, direction = "{direction}"'
            start = f"a = Slice(z, {{0}}, {{{count}}})"
            ends, inputs = ("b, c, y", '"", a, a') if operator == "LSTM" else ("b, y", '"", a')
            cases.append(f"{start} {ends} = {head}>(x, {w}, {r}, {bias}, {inputs})")
            variant = {"RNN": f", activations = {['Relu'] * count}", "GRU": ", linear_before_reset = 1", "LSTM": ""}
            biased = f", {bias}" if operator == "GRU" else ""
            cases.append(f"y = {head}{variant[operator]}>(x, {w}, {r}{biased})".replace("'", '"'))
    assert_cases_agree(tmp_path / "policy.onnx", cases, **constants)


def test_random_chains_of_views_survive_sharing_memory(tmp_path):
    random, shapes, steps = np.random.default_rng(2), {"x": (2, 3, 4), "z": (2, 3, 4)}, []
    for number in range(150):
        source = random.choice(list(shapes)[-12:])
        like, axis, order = np.empty(shapes[source]), int(random.integers(3)), random.permutation(3).tolist()
        partner = random.choice([name for name, shape in shapes.items() if shape == like.shape])
        picks = random.integers(like.shape[axis], size=random.integers(2, 5)).tolist()
        choices = [
            (f"Transpose<perm = {order}>({source})", like.transpose(order).shape),
            (f"Reshape({source}, {{{str(like.T.shape)[1:-1]}}})", like.T.shape),
            (f"Slice({source}, {{-1}}, {{-99}}, {{{axis}}}, {{-1}})", like.shape),
            (f"Gather<axis = {axis}>({source}, {{{str(picks)[1:-1]}}})", like.take(picks, axis).shape),
            (f"Sub({source}, {partner})", like.shape),
            (f"Softmax<axis = {axis}>({source})", like.shape),
            (f"Concat<axis = {axis}>({source}, {partner})", np.concatenate([like, like], axis).shape),
        ]
        step, shapes[f"v{number}"] = choices[random.integers(len(choices) - (like.size > 50))]
        steps.append(f"v{number} = {step}")
    readings = [f"y = Identity(v{number})" for number in range(4, 150, 5)]
    assert_cases_agree(tmp_path / "policy.onnx", [" ".join([*steps, "y = Identity(x)"]), *readings])


def test_a_graph_that_needs_more_than_one_robot_is_refused(tmp_path):
    graph = "(float[b, 2] observation) => (float[b, 2] action) { action = Reshape(observation, pair) }"
    with pytest.raises(InputError, match="operator Reshape"):
        to_c(Policy(from_text(tmp_path / "policy.onnx", graph, pair=[2, 2])))


def test_every_rule_has_a_case():
    tested = set(re.findall(r"= (\w+)", str(CASES))) | {"RNN", "GRU", "LSTM"}
    assert set(RULES) <= tested


def test_older_opsets_give_axes_as_attributes(tmp_path):
    body = "action = ReduceMean<axes = [1]>(observation)"
    assert_agrees(
        from_text(tmp_path / "p.onnx", f"(float[b, 3] observation) => (float[b, 1] action) {{ {body} }}", opset=13)
    )


STATEFUL = (
    "(float[batch, 3] observation, float[batch, 3] state) => (float[batch, 3] action, float[batch, 3] next_state)"
)


def test_a_state_of_no_values_is_no_state(tmp_path):
    ports = STATEFUL.replace("3] state", "0] state").replace("3] next_state", "0] next_state")
    assert_agrees(
        from_text(tmp_path / "p.onnx", f"{ports} {{ action = Sin(observation) next_state = Identity(state) }}")
    )


def test_state_that_is_a_rearrangement_of_itself_is_not_read_half_written(tmp_path):
    body = "action = Add(observation, state) next_state = Slice(state, last, before, axis, last)"
    path = from_text(tmp_path / "p.onnx", f"{STATEFUL} {{ {body} }}", last=[-1], before=[-9], axis=[1])
    code = to_c(Policy(path))
    write_files(code, tmp_path)
    main = "float x[3] = {0}, s[3] = {1, 2, 3}, y[3]; robotrl_policy_step(x, s, y);"
    main += 'for (int i = 0; i < 3; ++i) printf("%d%d ", (int)y[i], (int)s[i]);'
    assert compile_and_run(tmp_path, main) == b"13 22 31 "


def run_once(path, rows):
    rows = np.column_stack([np.ones(len(rows)), rows]).astype(np.float32)
    return np.frombuffer(run_on_host(to_c(Policy(path)), rows, STRICT), np.float32).reshape(len(rows), -1)


def test_an_index_outside_its_table_reads_the_nearest_row(tmp_path):
    graph = (
        "(float[b, 1] observation) => (float[b, 1] action) { i = Cast<to = 7>(observation) action = Gather(table, i) }"
    )
    path = from_text(tmp_path / "p.onnx", graph, table=[10.0, 11.0, 12.0])
    assert run_once(path, [3, 1e30, np.inf, -1, -4, -np.inf, np.nan]).ravel().tolist() == [12, 12, 12, 12, 10, 10, 10]


def test_limits_do_not_hide_a_nan(tmp_path):
    cases = ["y = Relu(x)", "y = Clip(x, half, three)", "y = Max(x, half)", "y = Min(half, x)", "y = ReduceMax(x)"]
    path, _ = joined(tmp_path / "p.onnx", cases)
    assert np.isnan(run_once(path, np.full((1, 24), np.nan))).all()


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("y = Hardmax(x)", "operator Hardmax that gives 'y_0': it is not among"),
        ("y = RandomNormal<shape = [2]>()", "operator RandomNormal .* deterministic"),
        ("y = Cast<to = 10>(x)", "operator Cast .* float16"),
        ('y = ScatterND<reduction = "add">(x, corners, fill)', "operator ScatterND .* reduction"),
        ("a = Add(picks, {1, 1}) y = Slice(x, picks, a)", "operator Slice .* input 1 decides a shape"),
        ("y = RNN<hidden_size = 4, clip = 1.0>(x, unit, unit)", "operator RNN .* sets clip"),
        ("a = Expand(row, {3000000, 4}) y = ReduceSum(a)", "operator Expand .* larger than the limit"),
        (
            "a = Cast<to = 9>(bit) y = If(a) <then_branch = g() => (float[4] b) { b = Hardmax(row) }, "
            "else_branch = g() => (float[4] c) { c = Neg(row) }>",
            "operator Hardmax that gives 'b_0'",
        ),
    ],
)
def test_what_cannot_be_translated_is_named(tmp_path, case, message):
    path, _ = joined(tmp_path / "policy.onnx", [case], unit=np.eye(4)[None])
    with pytest.raises(InputError, match=message):
        to_c(Policy(path))
