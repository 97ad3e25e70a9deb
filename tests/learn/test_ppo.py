import copy
import math

import pytest
import torch

from robotrl.errors import InputError
from robotrl.learn.rollout import advantages
from robotrl.networks.mlp import Reflection
from robotrl.robots.symmetry import ROTATION, TWIST, VECTOR, Mirror
from robotrl.tasks.walk import Walk
from tests.support.training import TINY_ITERATION, environment_of, hold, needs_gpu, needs_warp, scramble, tiny_trainer


def column(*values):
    return torch.tensor(values)[:, None]


@pytest.mark.parametrize(("failed", "returns"), [(False, [2.125, 2.25, 2.5]), (True, [1.75, 1.5, 1.0])])
def test_a_three_step_count_has_the_returns_worked_out_by_hand(failed, returns):
    """The state counts 0, 1, 2, 3 and is its own value; each step pays 1. The next episode must not leak in."""
    value, reward = column(0.0, 1, 2, 3, 100, 200), column(1.0, 1, 1, 0, 50)
    advantage = advantages(reward, value, column(False, False, failed, False, False), column(1.0, 1, 1, 0, 1), 0.5, 1)
    assert (advantage + value[:-1])[:3, 0].tolist() == returns
    assert advantage[3:, 0].tolist() == [0, 50]


def test_a_time_out_is_bootstrapped_from_its_own_last_state(go2):
    trainer = tiny_trainer(go2, task=Walk(episode_seconds=0.1), rollout_steps=30)
    environment, seen = trainer.environment, []

    def spy(commands, step=environment.step):
        seen.append((result := step(commands), environment.world.age.clone(), environment.privileged()))
        return result

    environment.step = spy
    rollout, figures = trainer.collector.collect()
    assert figures["ended/timed_out"] > 20
    for t, (step, age, privileged) in enumerate(seen[:-1]):
        assert (age[step.timed_out & ~step.fresh] > 0).all()
        assert torch.equal(rollout.privileged[t + 1], privileged)
        assert not rollout.failed[t, step.timed_out].any()
        assert not rollout.valid[t + 1, step.timed_out].any()


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_the_ratio_is_one_before_the_first_update(go2, precision):
    trainer = tiny_trainer(go2, precision=precision, hidden=(128, 128))
    trainer.iterate(), trainer.iterate()
    batch = trainer.ppo.prepare(trainer.collector.collect()[0])
    ratio = (trainer.agent.actor.score(batch.features, batch.action).log_likelihood - batch.log_likelihood).exp()
    assert batch.features.dtype == getattr(torch, precision)
    assert (ratio - 1).abs().max() < (1e-4 if precision == "float32" else 0.01)


def test_likelihood_and_entropy_are_a_gaussians(go2):
    agent = tiny_trainer(go2).agent
    scramble(agent)
    x = torch.ones(4, len(agent.policy.observer.mirror))
    draw = agent.actor.sample(x, torch.Generator().manual_seed(0))
    normal = torch.distributions.Normal(agent.actor(x)[0], agent.actor.log_deviation.exp())
    torch.testing.assert_close(draw.log_likelihood, normal.log_prob(draw.action).sum(dim=1))
    torch.testing.assert_close(agent.actor.entropy(), normal.entropy()[0].sum())


@pytest.mark.parametrize("symmetry", [True, False])
def test_a_trained_policy_answers_mirrored_signals_with_mirrored_commands(go2, symmetry):
    trainer = tiny_trainer(go2, symmetry=symmetry)
    for _ in range(3):
        trainer.iterate()
    policy, joints = trainer.agent.policy, trainer.environment.world.symmetry.joints
    mirrors = {"joint_pos": joints, "joint_vel": joints, "imu_gyro": ROTATION, "velocity_command": TWIST}
    mirrors["imu_quat"] = Mirror.signs(1) + ROTATION
    signals = {name: values.clone() for name, values in trainer.collector.signals.items()}
    mirrored = {name: Reflection(mirrors[name])(values) for name, values in signals.items()}
    state, mirrored_state = torch.zeros(2, 16, policy.state_size)
    mirrored_state[:, policy.observer.memory_size - 1] = 0.5  # the clock's phase
    for _ in range(5):
        (commands, state), (other, mirrored_state) = policy(signals, state), policy(mirrored, mirrored_state)
    gap = (Reflection(joints)(commands["joint_pos_target"]) - other["joint_pos_target"]).abs().max()
    assert gap < 1e-5 if symmetry else gap > 1e-3


def test_the_critics_mirror_is_that_of_the_physics(go2):
    environment = environment_of(go2, 2)
    environment.steering = torch.tensor([[0.5, 0.2, 0.3], [0.5, -0.2, -0.3]])
    environment.reset()
    fields, joints = environment.engine.fields, environment.world.symmetry.joints
    fields["qpos"][:, 2] = 5
    for name, mirror in (("qpos", VECTOR + Mirror.signs(1) + ROTATION + joints), ("qvel", VECTOR + ROTATION + joints)):
        fields[name][1] = Reflection(mirror)(fields[name][0])
    environment.world.age[1] += 25 / environment.task.gait_hz  # half a cycle
    offset = torch.linspace(-0.2, 0.2, 12)
    for _ in range(3):
        step = environment.step(hold(environment, torch.stack([offset, Reflection(joints)(offset)])))
    one, other = environment.privileged()
    torch.testing.assert_close(Reflection(environment.privileged_mirror())(one), other, atol=0.02, rtol=0)
    for values in step.rewards.values():
        assert values[0].item() == pytest.approx(values[1].item(), rel=1e-3, abs=1e-3)


def test_worlds_that_blow_up_are_counted_and_poison_nothing(go2, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo writes a log where it is
    trainer = tiny_trainer(go2, task=Walk(episode_seconds=1e9))
    trainer.iterate()
    for poison in (math.nan, 1e30):
        trainer.environment.engine.fields["qvel"][3, 7] = poison
        row = trainer.iterate()
        assert row["ended/diverged"] == 1
        assert all(map(math.isfinite, row.values()))
    assert all(values.abs().max() < 1e5 for values in trainer.agent.state_dict().values())


@pytest.mark.parametrize("optimizer", ["adam", "muon"])
def test_ten_and_ten_iterations_equal_twenty(go2, optimizer):
    whole, first = (tiny_trainer(go2, task=Walk(episode_seconds=1), optimizer=optimizer) for _ in range(2))
    expected = [whole.iterate() for _ in range(20)][-1]
    for _ in range(10):
        first.iterate()
    second = tiny_trainer(go2, task=Walk(episode_seconds=1), seed=99, optimizer=optimizer)
    second.resume(copy.deepcopy(first.checkpoint()))
    found = [second.iterate() for _ in range(10)][-1]
    assert second.finished
    assert (found["steps"], found["reward"]) == (20 * TINY_ITERATION, expected["reward"])
    assert torch.equal(second.agent.weights, whole.agent.weights)


def test_seeds_differ(go2):
    assert tiny_trainer(go2, seed=1).iterate()["reward"] != tiny_trainer(go2, seed=2).iterate()["reward"]


def test_a_signal_that_the_robot_lacks_is_refused_before_training(go2):
    blind = copy.copy(go2)
    blind.signals = ("joint_pos", "joint_vel", "imu_quat")
    with pytest.raises(InputError, match="'imu_gyro', which go2 does not have"):
        tiny_trainer(blind)


@pytest.mark.parametrize(
    ("sim", "device"),
    [
        pytest.param("warp", "cpu", marks=needs_warp),
        pytest.param("warp", "cuda", marks=[needs_warp, needs_gpu]),
        pytest.param("mujoco", "cuda", marks=needs_gpu),
    ],
)
def test_other_engines_and_devices_train_and_resume(go2, sim, device):
    first, second = (tiny_trainer(go2, sim=sim, device=device) for _ in range(2))
    first.iterate()
    earlier = first.agent.weights.clone()
    second.resume(copy.deepcopy(first.checkpoint()))
    assert second.iterate()["reward"] == pytest.approx(first.iterate()["reward"], rel=0.01)
    assert 0 < (second.agent.weights - earlier).abs().max() < 1


def test_a_held_action_lasts_that_many_steps(go2):
    trainer, targets = tiny_trainer(go2, hold=3), []
    act = trainer.agent.policy.act
    trainer.agent.policy.act = lambda seen, action, estimate: targets.append(action) or act(seen, action, estimate)
    rollout, _ = trainer.collector.collect()
    assert torch.equal(torch.stack(targets), rollout.action.repeat_interleave(3, dim=0))
    with pytest.raises(InputError, match=r"does not go with --ppo\.memory"):
        tiny_trainer(go2, hold=3, memory="gru")
