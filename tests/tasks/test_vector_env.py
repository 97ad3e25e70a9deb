import warnings

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers.vector import RecordEpisodeStatistics

from robotrl.errors import InputError
from robotrl.networks.policy import PolicyModule
from robotrl.robots.description import builtin_robots, load_robot
from robotrl.tasks import TASKS
from robotrl.tasks.arm.reach import Reach
from robotrl.tasks.vector_env import TaskEnv, TaskVectorEnv
from robotrl.tasks.walk import Walk
from tests.support.training import needs_warp

NAME = "robotrl.tasks.vector_env:robotrl/Task-v0"


@pytest.fixture(scope="module")
def robots():
    """One of each kind."""
    return {robot.kind: robot for robot in map(load_robot, builtin_robots())}


def drive(envs, steps):
    """Every step's observations, rewards and ends, under a fixed sequence of actions."""
    actions = np.random.default_rng(0).uniform(-1, 1, (steps, *envs.action_space.shape))
    return np.stack([np.column_stack(envs.step(action)[:4]) for action in actions])


@pytest.mark.parametrize("task", TASKS)
def test_every_task_passes_gymnasiums_checker(robots, task):
    env = gymnasium.make(NAME, robot=robots[TASKS[task].kind], task=task, device="cpu")
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*WARN:")
        check_env(env.unwrapped)


@pytest.mark.parametrize("task", TASKS)
def test_a_seed_decides_everything_whatever_came_before(robots, task):
    envs = TaskVectorEnv(robots[TASKS[task].kind], TASKS[task](episode_seconds=0.2), 3, device="cpu")
    runs = [(envs.reset(seed=seed)[0], drive(envs, 16)) for seed in (1, 2, 1)]
    np.testing.assert_equal(runs[0], runs[2])
    assert not np.array_equal(runs[0][0], runs[1][0])
    assert not np.array_equal(runs[0][0][0], runs[0][0][1])
    assert not np.array_equal(runs[0][0], envs.reset()[0])


def test_the_agent_sees_and_acts_as_a_policys_network_does(robots):
    """Over a restart, against the module that is exported."""
    robot, task, seen = robots["arm"], Reach(episode_seconds=0.2), []
    envs = TaskVectorEnv(robot, task, 2, device="cpu")
    weights = torch.randn(envs.single_observation_space.shape[0], 5, generator=torch.Generator().manual_seed(0))

    def network(features):
        seen.append(features.numpy())
        return (features @ weights).tanh(), None

    policy = PolicyModule(task.observe(robot), torch.nn.Identity(), network, task.act(robot))
    episodes = task.simulate(robot, 2, seed=int(np.random.default_rng(7).integers(2**32)))
    step, state, (observations, _) = episodes.reset(), torch.zeros(2, policy.state_size), envs.reset(seed=7)
    for _ in range(12):
        commands, state = policy(step.signals, state * ~step.fresh[:, None])
        np.testing.assert_allclose(observations, seen[-1], atol=1e-5)
        step = episodes.step(commands)
        observations, rewards, *_ = envs.step((torch.tensor(observations) @ weights).tanh().numpy())
        np.testing.assert_allclose(rewards, step.reward, atol=1e-5)


@pytest.mark.parametrize(("tolerance", "success"), [(5.0, True), (1e-6, False)])
def test_the_step_after_the_last_restarts_and_the_last_tells_of_success(tolerance, success):
    task = Reach(episode_seconds=0.2, hold_seconds=0.1, tolerance=tolerance, reward="sparse")
    envs = RecordEpisodeStatistics(gymnasium.make_vec(NAME, num_envs=2, robot="so101", task=task, device="cpu"))
    envs.reset(seed=0)
    for count in range(1, 13):
        observations, rewards, terminated, truncated, infos = envs.step(np.zeros(envs.action_space.shape))
        assert observations in envs.observation_space and not terminated.any()
        assert truncated.tolist() == [count in (5, 11)] * 2
        assert rewards.tolist() == [success and count not in (6, 12)] * 2
        if truncated.any():
            assert infos["is_success"].tolist() == [success] * 2 and infos["_is_success"].all()
            assert infos["episode"]["l"].tolist() == [5, 5]
        else:
            assert not infos


def test_a_random_time_out_never_falls_on_a_restart(go2):
    envs = TaskVectorEnv(go2, Walk(episode_seconds=0.2), 16, device="cpu")
    envs.reset(seed=0)
    envs.episodes.clock += 4  # so that the next restart meets a step on which time-outs are drawn
    drive(envs, 1)
    envs.episodes.ended[:8] = True
    truncated = envs.step(np.zeros(envs.action_space.shape))[3]
    assert truncated[8:].any() and not truncated[:8].any()
    assert envs.episodes.ended.tolist() == truncated.tolist()


def test_a_fall_terminates(go2):
    env = TaskEnv(go2, Walk(episode_seconds=1e9), device="cpu")
    env.reset(seed=0)
    env.vector.episodes.shove(torch.tensor([10.0]))
    outcomes = (env.step(np.zeros(12))[2:] for _ in range(100))
    assert next(outcome for outcome in outcomes if any(outcome)) == (True, False, {})
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(np.zeros(12))


@pytest.mark.slow
@needs_warp
def test_on_warp(go2):
    envs = TaskVectorEnv(go2, "walk", 2, sim="warp", device="cpu")
    first, second = ((envs.reset(seed=3)[0], drive(envs, 3)) for _ in range(2))
    np.testing.assert_allclose(first[1], second[1], atol=1e-4)
    np.testing.assert_allclose(first[0], TaskVectorEnv(go2, "walk", 2, sim="mujoco").reset(seed=3)[0], atol=0.05)


def test_mistakes_are_named(robots):
    envs = TaskVectorEnv(robots["arm"], "reach", 2, device="cpu")
    with pytest.raises(gymnasium.error.ResetNeeded):
        envs.step(np.zeros((2, 5)))
    envs.reset()
    for call, message in [
        (lambda: envs.step(np.zeros(5)), r"shape \(5,\), not \(2, 5\)"),
        (lambda: envs.step(np.array([[0] * 5, [np.nan] * 5])), "world 1 is not finite"),
        (lambda: envs.reset(options={"reset_mask": [True, False]}), "takes no options"),
        (lambda: TaskVectorEnv(robots["arm"], "walk"), "is for legged robots"),
        (lambda: TaskVectorEnv(robots["arm"], "raech"), "did you mean 'reach'"),
        (lambda: TaskVectorEnv(robots["arm"], "reach", 0), "at least 1"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
