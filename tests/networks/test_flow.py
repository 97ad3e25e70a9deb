import pytest
import torch
from torch.distributions import Normal

from robotrl.networks.flow import Flow
from robotrl.networks.noisy_flow import FlowSde, ReinFlow

MODES, WIDTH = torch.tensor([-0.7, 0.7]), 0.1
SHARES = torch.tensor([0.3, 0.7])


def dice(seed=0):
    return torch.Generator().manual_seed(seed)


def random_flow(shortcut=False):
    torch.manual_seed(0)
    flow = Flow(5, (32, 32), size=6, steps=4, shortcut=shortcut)
    flow.mlp.layers[-1].weight.data *= 10
    return flow


class TwoModes(Flow):
    """The exact velocity from N(0, 1) to a mixture of two Gaussians."""

    def __init__(self, steps):
        super().__init__(1, (2,), size=1, steps=steps)

    def velocity(self, x, point, time, step=None):
        variance = (time * WIDTH) ** 2 + (1 - time) ** 2
        belief = (SHARES.log() - (point - time * MODES) ** 2 / (2 * variance)).softmax(dim=1)
        each = MODES + (time * WIDTH**2 - (1 - time)) / variance * (point - time * MODES)
        return (belief * each).sum(dim=1, keepdim=True)


def largest_gap(samples, others):
    """Kolmogorov and Smirnov's statistic."""
    grid = torch.linspace(-3, 3, 301)
    return ((samples < grid).float().mean(dim=0) - (others < grid).float().mean(dim=0)).abs().max()


@pytest.mark.parametrize("shortcut", [False, True])
def test_reinflows_likelihood_is_that_of_the_stored_chain(shortcut):
    flow, x = random_flow(shortcut), torch.randn(64, 5, generator=dice())
    actor = ReinFlow(flow, 2, 5, (0.05, 0.4))
    actor.noise_mlp.layers[-1].weight.data *= 300
    draw = actor.sample(x, dice(1))
    chain, deviations = draw.action.view(64, 5, 6), actor.log_deviations(x).exp()
    assert 0.05 <= deviations.min() < 0.08 and 0.3 < deviations.max() <= 0.4
    expected, entropy = Normal(0, 1).log_prob(chain[:, 0]).sum(dim=1), 0
    for k in range(4):
        mean = chain[:, k] + flow.velocity(x, chain[:, k], torch.full((64, 1), k / 4)) / 4
        normal = Normal(mean, deviations[:, k])
        expected, entropy = (
            expected + normal.log_prob(chain[:, k + 1]).sum(dim=1),
            entropy + normal.entropy().sum(dim=1),
        )
        assert ((chain[:, k + 1] - mean) / deviations[:, k]).std().item() == pytest.approx(1, abs=0.15)
    torch.testing.assert_close(draw.log_likelihood, expected, atol=1e-3, rtol=0)
    torch.testing.assert_close(actor.score(x, draw.action).log_likelihood, expected, atol=1e-3, rtol=0)
    torch.testing.assert_close(actor.entropy(x), entropy.mean())
    assert torch.equal(actor.chunk_of(draw.action), chain[:, -1].view(64, 2, 3))


def test_with_no_noise_the_chain_is_the_deployed_plan():
    flow, x = random_flow(), torch.randn(8, 5, generator=dice())
    chain = ReinFlow(flow, 1, 5, (1e-7, 1e-7)).sample(x, dice(1)).action
    torch.testing.assert_close(chain[:, -6:], flow.plan(x, chain[:, :6]), atol=1e-4, rtol=0)


def test_the_sdes_likelihood_is_that_of_its_one_noisy_step():
    flow, x = random_flow(), torch.randn(200, 5, generator=dice())
    actor = FlowSde(flow, 2, level=0.5)
    assert actor.step_deviation(torch.arange(4) / 4).tolist() == pytest.approx([0.5, 0.433, 0.25, 0.144], abs=1e-3)
    draw = actor.sample(x, dice(1))
    time, before, after, actions = draw.action.split([1, 6, 6, 6], dim=1)
    assert set(time[:, 0].tolist()) == {0, 0.25, 0.5, 0.75}
    velocity, variance = flow.velocity(x, before, time), 0.25 * (1 - time) / time.clamp(min=0.25)
    mean = before + (velocity - variance * (before - time * velocity) / (2 * (1 - time))) / 4
    expected = Normal(mean, (variance / 4).sqrt()).log_prob(after).sum(dim=1)
    torch.testing.assert_close(draw.log_likelihood, expected, atol=1e-3, rtol=0)
    torch.testing.assert_close(actor.score(x, draw.action).log_likelihood, expected, atol=1e-3, rtol=0)
    for k in range(1, 4):  # the steps after it are the ODE's
        after = after + (time < k / 4) * flow.velocity(x, after, torch.full_like(time, k / 4)) / 4
    torch.testing.assert_close(actions, after)


def test_the_sde_keeps_the_odes_marginals():
    steps, count, generator = 100, 10_000, dice()
    flow, x = TwoModes(steps), torch.zeros(count, 1)
    sde = FlowSde(flow, 1, level=0.8)
    plain, noisy = torch.randn(2, count, 1, generator=generator)
    uncorrected, start = noisy.clone(), noisy.clone()
    for k in range(steps):
        time, noise = torch.full_like(x, k / steps), torch.randn(count, 1, generator=generator)
        mean, deviation = sde.transition(noisy, flow.velocity(x, noisy, time), time)
        plain, noisy = plain + flow.velocity(x, plain, time) / steps, mean + deviation * noise
        uncorrected += flow.velocity(x, uncorrected, time) / steps + deviation * noise
        if k % 25 == 24:
            assert largest_gap(plain, noisy) < 0.03
    assert largest_gap(plain, uncorrected) > 0.08  # the same noise without the drift's correction
    assert (noisy > 0).float().mean() == pytest.approx(0.7, abs=0.02)
    assert (noisy - flow.plan(x, start)).abs().mean() > 0.2  # by other paths
    assert largest_gap(plain, sde.chunk_of(sde.sample(x, generator).action)[:, 0]) < 0.03


def test_a_shortcut_model_keeps_both_modes_in_one_step_where_rectified_flow_cannot():
    between = {}
    for shortcut in (True, False):
        torch.manual_seed(0)
        flow, x, generator = Flow(1, (48, 48), 1, steps=1, shortcut=shortcut), torch.zeros(256, 1), dice()
        optimizer = torch.optim.Adam(flow.parameters(), 1e-2)
        for update in range(700 if shortcut else 200):
            optimizer.param_groups[0]["lr"] = 1e-2 * (1 - update / 700)
            optimizer.zero_grad()
            flow.loss(x, MODES[torch.randint(2, (256, 1), generator=generator)], generator).backward()
            optimizer.step()
        between[shortcut] = (flow.plan(x, torch.randn(256, 1, generator=generator)).abs() < 0.35).float().mean()
    assert between[True] < 0.35 and between[False] > 0.9
