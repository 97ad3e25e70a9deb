"""Policies with a learned memory, teachers and their students."""

import copy
import dataclasses

import pytest
import torch

from robotrl.export.onnx_file import to_onnx
from robotrl.export.proof import describe_policy
from robotrl.learn.machine import seeded
from robotrl.learn.teaching import Student, StudentRecipe, Teacher
from robotrl.networks.memory import Gru, HistoryEncoder, Lstm
from robotrl.networks.mlp import Reflection
from robotrl.robots.symmetry import SCALAR
from robotrl.runtime.policy import Policy
from robotrl.tasks.walk import Walk
from tests.support.c_export import assert_agrees, needs_compiler
from tests.support.learners import REMEMBERING, WORLDS, replayed_rollout, tiny_learner
from tests.support.training import scramble

MEMORIES = ("gru", "lstm", "encoder")


@pytest.mark.parametrize(("ours", "theirs", "order"), [(Gru, "GRUCell", [1, 0, 2]), (Lstm, "LSTMCell", [1, 0, 3, 2])])
def test_the_cells_are_torchs_own(ours, theirs, order):
    with seeded(0):
        cell, reference, x = ours(SCALAR * 5, 4), getattr(torch.nn, theirs)(5, 4), torch.randn(3, 5)
        state = torch.randn(3, cell.state_size)
    for side, layer in (("ih", cell.drive.layers[0]), ("hh", cell.echo.layers[0])):
        for name, values in layer.named_parameters():
            getattr(reference, f"{name}_{side}").data = values.unflatten(0, (-1, 4))[order].flatten(0, 1)
    expected = reference(x, state) if ours is Gru else torch.cat(reference(x, state.chunk(2, dim=1)), dim=1)
    inputs, following = cell(x, state)
    torch.testing.assert_close((inputs, following), (torch.cat([x, expected[:, :4]], dim=1), expected))


@pytest.mark.parametrize("name", MEMORIES)
def test_the_gradient_goes_back_through_a_rollout_as_far_as_a_reset(name):
    memory = tiny_learner(name).agent.memory
    x = torch.ones(4, 2, memory.drive.layers[0].in_features, requires_grad=True)
    continues = torch.tensor([[1.0, 1], [1, 0], [1, 1], [1, 1]])
    inputs = memory.unroll(x.flatten(0, 1), torch.zeros(2, memory.state_size), continues.flatten())
    inputs[-2:, x.shape[2] :].square().sum().backward()
    assert x.grad.any(dim=2).T.tolist() == [[name != "encoder", True, True, True], [False, False, True, True]]


def test_the_encoders_losses_are_those_of_a_noisy_code():
    with seeded(0):
        encoder, noise = HistoryEncoder(SCALAR * 3, 4, 2, SCALAR * 5), torch.randn(100_000, 4)
        inputs, truth = torch.randn(1, 7), torch.randn(1, 5)
        encoder.decoder.layers[0].weight.data.normal_()
    code = torch.distributions.Normal(inputs[:, 3:], encoder.log_deviation.exp())
    noisy = torch.cat([inputs[:, :3].expand(len(noise), 3), code.mean + code.stddev * noise], dim=1)
    error, information = encoder.predict(inputs, truth)
    assert error.item() == pytest.approx((encoder.decoder(noisy) - truth).square().sum(dim=1).mean().item(), rel=0.01)
    torch.testing.assert_close(information, torch.distributions.kl_divergence(code, type(code)(0, 1)).sum(dim=1))


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("name", MEMORIES)
def test_the_ratio_is_one_before_the_first_update_across_resets(name, precision):
    learner = tiny_learner(name, rollout_steps=8, precision=precision)
    learner.iterate()
    scramble(learner.agent)
    batch = learner.ppo.prepare(learner.collector.collect()[0]).worlds(torch.tensor([5, 0, 7, 2, 3]))

    def gap(batch):
        scored = learner.agent.actor.score(learner.ppo.actor_inputs(batch), batch.action)
        return (scored.log_likelihood - batch.log_likelihood).abs().max()

    assert gap(batch) < (1e-4 if precision == "float32" else 0.01)
    for careless in ({"continues": torch.ones_like(batch.continues)}, {"memory": 0 * batch.memory}):
        assert gap(batch._replace(**careless)) > 1e-3


@pytest.mark.parametrize("name", [*MEMORIES, "teacher"])
def test_a_mirrored_past_gives_the_mirrored_action(name):
    learner = tiny_learner(name)
    learner.iterate()
    agent = learner.agent
    scramble(agent)
    features = learner.collector.rollout.features.flatten(0, 1)
    state, continues = torch.zeros(WORLDS, agent.memory.state_size), torch.ones(len(features))
    one, other = (
        agent.actor(agent.memory.unroll(agent.actor_normalizer(x), state, continues))[0]
        for x in (features, Reflection(agent.policy.features)(features))
    )
    torch.testing.assert_close(Reflection(agent.actor.actions)(one), other)
    assert (one - other).abs().max() > 0.01


@pytest.mark.parametrize(("name", "overlap"), [("gru", True), ("encoder", False), ("student", False)])
def test_a_resumed_run_is_the_unbroken_one(name, overlap):
    whole, resumed = tiny_learner(name, overlap=overlap), tiny_learner(name, overlap=overlap, seed=9)
    whole.iterate()
    resumed.resume(copy.deepcopy(whole.checkpoint()))
    for learner in (whole, resumed) * 2:
        learner.iterate()
    assert torch.equal(resumed.agent.weights, whole.agent.weights)


@needs_compiler
@pytest.mark.parametrize("name", [name for name in REMEMBERING if name != "student"])
def test_the_file_replays_a_training_rollout_and_so_does_its_c(name, tmp_path):
    """The file carries its own state for 200 steps, with the noise turned right down and episodes ending."""
    task, path = Walk(episode_seconds=1, command_seconds=0.5), tmp_path / "policy.onnx"
    learner = tiny_learner(name, task, rollout_steps=200)
    scramble(learner.agent)
    learner.agent.actor.log_deviation.data.fill_(-30)
    example = learner.collector.signals | {"privileged": learner.collector.privileged}
    path.write_bytes(to_onnx(learner.deployed(), example, describe_policy(learner.robot, task, {}, 0)))
    gaps, restarts = replayed_rollout(learner, policy := Policy(path, simulated=True))
    assert len(gaps) == 200 and restarts > WORLDS and max(gaps) < 1e-4
    assert ("privileged" in policy.inputs) == (name == "teacher")
    if name != "teacher":
        assert_agrees(path)


def test_an_encoder_learns_to_predict_from_a_rollout():
    learner = tiny_learner("encoder", rollout_steps=8)
    learner.iterate()
    batch = learner.ppo.prepare(learner.collector.collect()[0])
    batch = batch._replace(advantage=0 * batch.advantage)
    before = learner.ppo.actor_loss(batch)[1]["ppo/prediction_loss"]
    for _ in range(5):
        learner.ppo.learn(batch, 0)
    assert learner.ppo.actor_loss(batch)[1]["ppo/prediction_loss"] < 0.6 * before


def test_the_advice_is_what_the_teacher_would_do_in_the_students_place():
    """A student that is its teacher, memory and all, is advised to do just what it does."""
    teacher = tiny_learner("teacher", rollout_steps=16)
    scramble(teacher.agent)
    teacher.agent.actor.log_deviation.data.fill_(-30)
    student = Student(
        Teacher(teacher.robot, teacher.recipe, teacher.checkpoint()), StudentRecipe(**vars(teacher.recipe))
    )
    rollout, _ = student.collector.collect()
    assert not rollout.continues.all() and rollout.action.std() > 0.01
    torch.testing.assert_close(rollout.advice, rollout.action)


def test_a_student_imitates_at_first_and_ends_as_plain_ppo():
    student = tiny_learner("student", rollout_steps=8)
    student.recipe = dataclasses.replace(student.recipe, steps=1)  # so that the rate does not ramp
    student.iterate()
    ppo, batch = student.ppo, student.ppo.prepare(student.collector.collect()[0])
    batch = batch._replace(advice=batch.advice + 0.5)
    before = ppo.actor_loss(batch)[1]["ppo/imitation_loss"]
    for _ in range(8):
        ppo.learn(batch, 0)
    assert ppo.actor_loss(batch)[1]["ppo/imitation_loss"] < 0.5 * before
    for progress, heeds_advice, heeds_reward in ((0, True, False), (0.25, True, True), (0.5, False, True)):
        ppo.learn(batch, progress)
        loss = ppo.actor_loss(batch)[0]
        assert (ppo.actor_loss(batch._replace(advice=batch.advice + 1))[0] != loss) == heeds_advice
        assert (ppo.actor_loss(batch._replace(advantage=batch.advantage - 1))[0] != loss) == heeds_reward
