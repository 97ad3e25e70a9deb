import copy
import dataclasses

import pytest
import torch

from robotrl.errors import InputError
from robotrl.learn.finetuning import FineTuner, FinetuneRecipe
from robotrl.learn.grpo import GrpoSettings, group_advantages
from robotrl.learn.planners import Saved
from robotrl.networks.planner import Planner, PlannerSettings
from robotrl.tasks.arm.pick import Pick
from robotrl.tasks.arm.reach import Reach
from tests.support.training import needs_gpu, needs_warp

METHODS = ["reinflow", "flow-sde", "grpo", "ppo"]


def tuner(robot, method="reinflow", task=None, ppo=None, model=None, **recipe):
    task = task or Pick(episode_seconds=0.6)
    settings = PlannerSettings(model or ("gaussian" if method == "ppo" else "rectified"), hidden=(32, 32))
    torch.manual_seed(0)
    planner = Planner(task.observe(robot), task.act(robot), settings)
    update = dataclasses.replace(FinetuneRecipe.ppo, **{"rollout_steps": 8, "critic_warmup": 0} | (ppo or {}))
    recipe = {"envs": 8, "sim": "mujoco", "device": "cpu", "grpo": GrpoSettings(4, (0, 1))} | recipe
    return FineTuner(
        Saved(robot, task, settings, planner.state_dict()),
        FinetuneRecipe.of(task, "", method=method, ppo=update, **recipe),
    )


def deployed_weights(trainer):
    return torch.cat([values.flatten() for values in trainer.deployed().state_dict().values()])


@pytest.mark.parametrize("method", METHODS)
def test_the_ratio_is_one_before_the_first_update_and_the_deployed_planner_learns(so101, method):
    trainer = tuner(so101, method)
    before, statistics = deployed_weights(trainer), trainer.planner.normalizer.mean.clone()
    trainer.iterate()
    batch = trainer.ppo.prepare(trainer._collect()[0])
    ratio = (trainer.agent.actor.score(batch.features, batch.action).log_likelihood - batch.log_likelihood).exp()
    assert (ratio - 1).abs().max() < 1e-3
    assert not torch.equal(deployed_weights(trainer), before)
    assert torch.equal(trainer.agent.actor_normalizer.mean, statistics)
    assert trainer.steps == 8 * 4 * (4 if method == "grpo" else 8)


def test_only_the_critic_learns_while_it_warms_up(so101):
    trainer, changed = tuner(so101, ppo={"critic_warmup": 2}), []
    for _ in range(3):
        before = [half.clone() for half in trainer.agent.halves()]
        trainer.iterate()
        changed.append([not torch.equal(*pair) for pair in zip(before, trainer.agent.halves(), strict=True)])
    assert changed == [[False, True], [False, True], [True, True]]


def test_rollouts_command_what_the_deployed_planner_would_and_episodes_begin_with_a_plan(so101):
    trainer = tuner(so101, "ppo", noise=(1e-3, 1e-3), ppo={"rollout_steps": 14})
    trainer.agent.actor.log_deviation.data.fill_(-30)
    trainer.planner.network.mlp.layers[-1].weight.data *= 100
    environment, planner, lived = trainer.environment, trainer.planner, []
    signals = {name: values.clone() for name, values in trainer.collector.signals.items()}
    state = torch.zeros(8, planner.state_size)

    def spy(commands, restart, step=environment.step):
        lived.append((commands, environment.ended.clone(), result := step(commands, restart)))
        return result

    environment.step = spy
    rollout, _ = trainer.collector.collect()
    for count, (commands, ended, step) in enumerate(lived):
        with torch.no_grad():
            expected, state = planner(signals, state)
        torch.testing.assert_close(commands["joint_pos_target"][~ended], expected["joint_pos_target"][~ended])
        signals, state = step.signals, state * ~step.fresh[:, None]
        assert count % 4 == 3 or not step.fresh.any()
    rewards = torch.stack([step.reward for *_, step in lived]).view(14, 4, 8)
    restarted = torch.stack([step.fresh for *_, step in lived[3::4]])
    assert restarted.sum() > 16
    assert torch.equal(rollout.valid == 0, restarted)
    torch.testing.assert_close(rollout.reward, rewards.mean(dim=1))


def test_grpos_advantages_are_those_worked_out_by_hand():
    """Three groups of two. The second always succeeds; in the third, one episode ends after a step."""
    reward = torch.tensor([[0.0, 0, 1, 1, 0, 0], [1, 0, 1, 0, 9, 1]])
    valid = torch.tensor([[1.0, 1, 1, 1, 1, 1], [1, 1, 1, 1, 0, 1]])
    succeeded = torch.tensor([[0, 0, 0, 0, 0, 0], [1, 0, 1, 1, 0, 1]]).bool()
    found = group_advantages(reward, valid, succeeded, GrpoSettings(group=2)) * 2**0.5
    torch.testing.assert_close(found, torch.tensor([[1.0, -1, 0, 0, -2, 1], [1, -1, 0, 0, 0, 1]]), atol=1e-4, rtol=0)
    assert group_advantages(reward, valid, None, GrpoSettings(group=2))[0, 2] > 0


def test_grpos_groups_share_their_start_and_hold_one_episode(so101):
    rollout, figures = tuner(so101, "grpo")._collect()
    first = rollout.privileged[0]
    assert torch.allclose(first[0], first[3], atol=1e-5) and not torch.allclose(first[3], first[4], atol=1e-3)
    assert not torch.equal(rollout.action[0, 0], rollout.action[0, 3])
    assert figures["ended/timed_out"] == 8 and rollout.valid.all()


@pytest.mark.parametrize("method", ["reinflow", "grpo"])
def test_two_and_two_iterations_equal_four(so101, method):
    whole, first, second = tuner(so101, method), tuner(so101, method), tuner(so101, method, seed=9)
    for trainer in [whole] * 4 + [first] * 2:
        trainer.iterate()
    second.resume(copy.deepcopy(first.checkpoint()))
    second.iterate(), second.iterate()
    assert torch.equal(deployed_weights(second), deployed_weights(whole))


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS[:3])
def test_each_method_raises_the_reward(so101, method):
    task = Reach(episode_seconds=1, start_spread=0.1)
    update = {"learning_rate": 2e-3, "discount": 0.8}
    trainer = tuner(so101, method, task, update, envs=64, noise=(0.3, 0.5), sde_level=1.2)
    rewards = [trainer.iterate()["reward"] for _ in range(25)]
    assert sum(rewards[-3:]) > 1.15 * sum(rewards[:3])


@pytest.mark.slow
@needs_warp
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("method", METHODS[:3])
def test_each_method_runs_on_warp(so101, method, device):
    trainer = tuner(so101, method, ppo={"rollout_steps": 2}, sim="warp", device=device)
    before = deployed_weights(trainer)
    assert trainer.iterate()["reward"] > 0
    assert 0 < (deployed_weights(trainer) - before).abs().max() < 0.1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "ppo", "model": "rectified"}, "must be reinflow, flow-sde or grpo"),
        ({"model": "gaussian"}, "must be ppo"),
        ({"method": "grpo", "envs": 6}, "multiple of --grpo.group"),
    ],
)
def test_settings_that_do_not_fit_are_refused(so101, settings, message):
    with pytest.raises(InputError, match=message):
        tuner(so101, **settings)
