"""The gradient that is written out must be autograd's."""

import dataclasses

import pytest
import torch

from robotrl.learn.direct_ppo import DirectPpo
from robotrl.learn.ppo import Ppo
from tests.support.learners import tiny_learner
from tests.support.training import scramble


def found_by(kind, trainer, batch):
    """Each minibatch's gradient, at weights that stay as they are; and the figures."""
    settings = dataclasses.replace(trainer.ppo.settings, entropy_weight=0.02)
    ppo, gradients = kind(trainer.agent, settings, trainer.number_type, torch.Generator().manual_seed(0)), []
    ppo._apply_gradient = lambda: gradients.append([part.grad.clone() for part in trainer.agent.parameters()])
    return gradients, ppo.learn(batch, progress=0)


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("bfloat16", 0.05)])
@pytest.mark.parametrize("name", ["walk", "hover", "reach", "ppo"])
def test_it_finds_the_gradients_and_figures_of_the_losses(name, precision, tolerance):
    trainer = tiny_learner(name, precision=precision, rollout_steps=8)
    trainer.iterate()
    scramble(trainer.agent)
    rollout, _ = trainer._collect()
    # Ratios beyond both sides of the clip, and one beyond the largest; none so near an edge that rounding decides.
    rollout.log_likelihood += torch.tensor([0, 0.5, -0.5, 0.05]).repeat(2)[:, None]
    rollout.log_likelihood[0, 0] -= 30
    rollout.valid[:2] = torch.tensor([1.0, 0]).repeat(4)
    batch = trainer.ppo.prepare(rollout)

    (expected, expected_figures), (found, figures) = (found_by(kind, trainer, batch) for kind in (Ppo, DirectPpo))
    assert type(trainer.ppo) is DirectPpo and len(found) == 6
    for ours, theirs in zip(found, expected, strict=True):
        for slope, reference in zip(ours, theirs, strict=True):
            assert (slope - reference).norm() < tolerance * reference.norm()
    torch.testing.assert_close(figures, expected_figures, rtol=tolerance, atol=tolerance / 10)


@pytest.mark.parametrize("name", ["gru", "crowd", "reinflow"])
def test_other_networks_are_left_to_autograd(name):
    assert type(tiny_learner(name).ppo) is Ppo
