"""Whole networks, as torch's exporters write them."""

import onnx
import pytest
import torch
from torch import nn

from robotrl.export.c.source import to_c
from robotrl.runtime.policy import Policy
from tests.support.c_export import assert_agrees, from_text, needs_compiler, save

pytestmark = [needs_compiler, pytest.mark.filterwarnings("ignore")]


class Recurrent(nn.Module):
    state_size = 40

    def __init__(self):
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(5, 8), nn.LayerNorm(8), nn.ELU())
        self.gru, self.lstm = nn.GRU(8, 8, batch_first=True), nn.LSTM(8, 8, batch_first=True)
        self.gru_cell, self.lstm_cell = nn.GRUCell(8, 4), nn.LSTMCell(4, 6)

    def forward(self, observation, state):
        a, b, c, d, e, f = state.split([8, 8, 8, 4, 6, 6], 1)
        sequence, a = self.gru(self.encoder(observation)[:, None], a[None])
        sequence, (b, c) = self.lstm(sequence, (b[None], c[None]))
        d = self.gru_cell(sequence[:, -1], d)
        e, f = self.lstm_cell(d, (e, f))
        return 10 * e, torch.cat([a[0], b[0], c[0], d, e, f], 1)


class Flow(nn.Module):
    """Every third call it denoises a plan of three actions, from the next row of a table."""

    state_size = 7

    def __init__(self):
        super().__init__()
        self.field = nn.Sequential(nn.Linear(12, 16), nn.SiLU(), nn.Linear(16, 16), nn.GELU(), nn.Linear(16, 6))
        self.register_buffer("noise", torch.randn(11, 6))

    def forward(self, observation, state):
        count, rest = state[:, :1], state[:, 1:]
        plan = torch.where(count % 3 == 0, self.denoise(observation, count), rest)
        return plan[:, :2], torch.cat([(count + 1) % 33, plan.roll(-2, 1)], 1)

    def denoise(self, observation, count):
        plan = self.noise[count[:, 0].long() // 3]
        for time in (0.0, 0.5):
            plan = plan + 0.5 * self.field(torch.cat([observation, plan, torch.full_like(count, time)], 1))
        return plan


@pytest.mark.slow
@pytest.mark.parametrize(
    ("network", "dynamo", "expected"),
    [
        (Recurrent, False, {"GRU", "LSTM"}),
        (Flow, False, {"Gather", "Shape"}),
        (Recurrent, True, {"Sigmoid"}),
    ],
)
def test_torch_networks_agree_with_onnxruntime(tmp_path, network, dynamo, expected):
    torch.manual_seed(0)
    path, example = tmp_path / "policy.onnx", (torch.zeros(1, 5), torch.zeros(1, network.state_size))
    inputs, outputs = ["observation", "state"], ["action", "next_state"]
    options = {} if dynamo else {"dynamic_axes": {name: {0: "batch"} for name in inputs + outputs}}
    options |= {"input_names": inputs, "output_names": outputs, "opset_version": 18, "verbose": False}
    torch.onnx.export(network().eval(), example, path, dynamo=dynamo, **options)
    model = onnx.load(str(path))
    assert expected <= {node.op_type for node in model.graph.node}
    assert_agrees(save(model, path))


def test_a_layer_used_many_times_is_stored_once_and_shares_its_working_memory(tmp_path):
    weights = torch.randn(32, 32, generator=torch.Generator().manual_seed(0)).numpy() / 5
    layers = " ".join(f"a{n} = MatMul(x{n}, w) x{n + 1} = Tanh(a{n})" for n in range(10))
    body = f"x0 = Identity(observation) {layers} unread = MatMul(x0, other) action = Identity(x10)"
    ports = "(float[batch, 32] observation) => (float[batch, 32] action)"
    path = from_text(tmp_path / "policy.onnx", f"{ports} {{ {body} }}", w=weights, other=-weights)
    code = to_c(Policy(path))
    assert (code.constant_bytes, code.scratch_bytes) == (weights.nbytes, 2 * 32 * 4)
    assert_agrees(path)


def test_a_flow_policy_that_plans_inside_an_if(tmp_path):
    ports = "(float[1, 4] observation, float[1, 5] state) => (float[1, 2] action, float[1, 5] next_state)"
    body = """
        count, rest = Split<axis = 1>(state, parts)
        whole = Cast<to = 7>(count)    phase = Mod(whole, two)    due = Less(phase, one)
        plan = If(due) <
            then_branch = plan() => (float[1, 4] fresh) {
                row = Div(whole, two)    drawn = Gather(noise, row)    start = Flatten(drawn)
                seen = Add(start, observation)    pull = MatMul(seen, w)    flow = Tanh(pull)
                fresh = Add(start, flow)
            },
            else_branch = keep() => (float[1, 4] kept) { kept = Identity(rest) }>
        action, later = Split<axis = 1, num_outputs = 2>(plan)
        after = Add(whole, one)    wrapped = Mod(after, period)    counted = Cast<to = 1>(wrapped)
        next_state = Concat<axis = 1>(counted, later, later)
    """
    noise, weights = torch.randn(11, 4, generator=torch.Generator().manual_seed(0)).split([7, 4])
    constants = {"parts": [1, 4], "one": 1, "two": 2, "period": 14, "noise": noise.numpy(), "w": weights.numpy()}
    assert_agrees(from_text(tmp_path / "policy.onnx", f"{ports} {{ {body} }}", **constants))
