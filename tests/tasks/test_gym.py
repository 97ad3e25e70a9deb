import json
import sys
import uuid

import gymnasium
import numpy as np
import onnx
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete

from robotrl.cli import main
from robotrl.errors import InputError
from robotrl.learn.datasets.writer import DatasetWriter
from robotrl.learn.rollout import advantages
from robotrl.learn.trainer import Recipe, Trainer
from robotrl.robots.description import load_robot
from robotrl.settings import from_mapping
from robotrl.tasks import find_task
from robotrl.tasks.gym import MODULES_VARIABLE

GYM = load_robot("gym")
TINY = ["--envs", "4", "--steps", "32", "--ppo.rollout-steps", "8", "--ppo.minibatches", "2", "--ppo.hidden", "8"]


class Counter(gymnasium.Env):
    """Observes the steps since its reset, earns 1 for each, and keeps the actions that it is given."""

    def __init__(self, actions=None, observations=None, terminates_at=None, spoils_at=None, dt=0.1):
        self.action_space = actions or Box(-1, 1, (1,))
        self.observation_space = observations or Box(0, 100, (1,))
        self.terminates_at, self.spoils_at, self.dt, self.given = terminates_at, spoils_at, dt, []

    def reset(self, *, seed=None, options=None):
        self.count = 0
        return self.observe(), {}

    def step(self, action):
        self.given.append(action)
        self.count += 1
        return self.observe(), 1.0, self.count == self.terminates_at, False, {}

    def observe(self):
        shape = self.observation_space.shape
        return np.arange(np.prod(shape)).reshape(shape) + (np.nan if self.count == self.spoils_at else self.count)


@pytest.fixture
def register(monkeypatch):
    """A task is cached by its id, so each gets one of its own."""

    def task(steps=3, entry_point=Counter, **arguments):
        name = f"Counter{uuid.uuid4().hex}-v0"
        spec = gymnasium.envs.registration.EnvSpec(name, entry_point, max_episode_steps=steps, kwargs=arguments)
        monkeypatch.setitem(gymnasium.registry, name, spec)
        return find_task(name, "gym")()

    return task


@pytest.fixture
def package(tmp_path, monkeypatch):
    """A user's module that registers an environment."""
    name = f"envs_{uuid.uuid4().hex}"
    entry_point = "gymnasium.envs.classic_control:PendulumEnv"
    (tmp_path / f"{name}.py").write_text(f"import gymnasium\ngymnasium.register('{name}-v0', {entry_point!r})")
    monkeypatch.syspath_prepend(tmp_path)
    yield name
    sys.modules.pop(name, None)
    gymnasium.registry.pop(f"{name}-v0", None)


def given_for(task, action):
    """What the environment is given when the network puts out `action`."""
    episodes = task.simulate(GYM, 1, seed=0)
    episodes.reset()
    episodes.step(task.act(GYM)(torch.tensor([action], dtype=torch.float32), 0.0)[0])
    (given,) = episodes.environments[0].unwrapped.given
    assert np.asarray(given) in task.action_space
    return given


def rollout_of(task):
    values = {"envs": 1, "device": "cpu", "ppo": {"rollout_steps": 8, "minibatches": 1, "hidden": [8]}}
    rollout, _ = Trainer(GYM, from_mapping(Recipe, values, "test", Recipe.of(task))).collector.collect()
    return rollout


@pytest.mark.parametrize(
    ("space", "action", "expected"),
    [
        (Box(np.float32([[0, -4], [1, 2]]), np.float32([[10, 4], [3, 2]])), [-1, 0.5, 7, 0], [[0, 2], [3, 2]]),
        (Box(-np.inf, np.inf, (2,)), [-300, 0.25], [-300, 0.25]),
        (Box(0, np.inf, (2,)), [-3, 3], [0, 3]),
        (Box(-0.1, 0.1, (2,), np.float64), [-1, 1], [-0.1, 0.1]),
        (Box(0, 10, (2,), np.int64), [0.95, -0.5001], [10, 2]),
        (Box(-2, 2, ()), [0.5], 1),
    ],
    ids=["matrix", "unbounded", "one-sided", "float64", "integers", "scalar"],
)
def test_actions_arrive_in_the_spaces_shape_type_and_bounds(register, space, action, expected):
    np.testing.assert_allclose(given_for(register(actions=space), action), expected, rtol=1e-6)


def test_observations_are_flattened(register):
    task = register(observations=Box(0, 255, (2, 3), np.uint8))
    observation = task.simulate(GYM, 2, seed=0).reset().signals["observation"]
    assert observation.dtype == torch.float32 and observation.tolist() == [[0, 1, 2, 3, 4, 5]] * 2


@pytest.mark.parametrize(("steps", "dt", "expected"), [(3, 0.1, (10, 0.3)), (None, None, (50, 20))])
def test_the_rate_and_length_are_the_environments_own(register, steps, dt, expected):
    task = register(steps, dt=dt)
    assert (task.control_hz, task.episode_seconds) == pytest.approx(expected)


def test_a_time_out_is_bootstrapped_from_the_true_last_state(register):
    rollout = rollout_of(register(steps=3))
    assert rollout.privileged.flatten().tolist() == [0, 1, 2, 3, 0, 1, 2, 3, 0]
    assert rollout.valid.flatten().tolist() == [1, 1, 1, 0] * 2 and not rollout.failed.any()
    # With V = 10 * count and a discount of a half, the errors are 1 + 5 - 0, 1 + 10 - 10 and 1 + 15 - 20.
    # Bootstrapping from the restarted state, or not at all, would make the last -19.
    value = 10 * rollout.privileged[..., 0]
    found = advantages(rollout.reward, value, rollout.failed, rollout.valid, discount=0.5, trace=1)
    assert found.flatten().tolist() == [6 + 1 / 2 - 4 / 4, 1 - 4 / 2, -4, 0] * 2


@pytest.mark.parametrize("steps", [3, 10], ids=["at the time limit", "before it"])
def test_a_termination_keeps_its_reward_and_is_not_bootstrapped(register, steps):
    rollout = rollout_of(register(steps, terminates_at=3))
    value = 10 * rollout.privileged[..., 0]
    found = advantages(rollout.reward, value, rollout.failed, rollout.valid, discount=0.5, trace=1)
    assert found.flatten().tolist() == [6 + 1 / 2 - 19 / 4, 1 - 19 / 2, -19, 0] * 2


def test_a_nan_ends_its_episode_and_reaches_no_network(register):
    rollout = rollout_of(register(steps=10, spoils_at=2))
    assert rollout.features.flatten().tolist() == [0, 1, 0, 0, 1, 0, 0, 1]
    assert rollout.failed.flatten().tolist()[:3] == [False, True, False]


def test_a_world_that_waits_is_not_stepped(register):
    episodes, commands = register(steps=2).simulate(GYM, 2, seed=0), {"action": torch.zeros(2, 1)}
    episodes.reset()
    steps = [episodes.step(commands, restart=torch.tensor([True, False])) for _ in range(4)]
    assert [step.reward.tolist() for step in steps] == [[1, 1], [1, 1], [0, 0], [1, 0]]
    assert [len(each.unwrapped.given) for each in episodes.environments] == [3, 2]


def test_a_seed_decides_each_worlds_start():
    task = find_task("Pendulum-v1", "gym")()
    first, again, other = (task.simulate(GYM, 2, seed).reset().signals["observation"] for seed in (0, 0, 1))
    assert first.equal(again) and not first.equal(other) and not first[0].equal(first[1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"actions": Discrete(2)}, "has Box observations and Discrete actions; both must be Box"),
        ({"observations": Dict(goal=Box(0, 1))}, "has Dict observations and Box actions"),
        ({"entry_point": "not_installed_here:Env"}, "cannot make .* No module named 'not_installed_here'"),
        ({"entry_point": lambda level: Counter()}, "cannot make .*'level'"),
    ],
)
def test_environments_that_cannot_be_used(register, arguments, message):
    with pytest.raises(InputError, match=message):
        register(**arguments)


def test_unknown_ids_and_modules():
    with pytest.raises(InputError, match=f"did you mean 'Pendulum-v1'.*{MODULES_VARIABLE}"):
        find_task("Pendulum-1", "gym")
    with pytest.raises(InputError, match="cannot import 'not_installed_here'"):
        find_task("not_installed_here:Pendulum-v1", "gym", named_by_user=True)


def test_the_user_may_name_a_module_in_the_environment(package, monkeypatch):
    monkeypatch.setenv(MODULES_VARIABLE, f"json, {package}")
    assert find_task(f"{package}-v0", "gym").observation_size == 3


def test_a_data_set_imports_no_module(tmp_path, package, capsys):
    folder = tmp_path / "data"
    with DatasetWriter(folder, robot="gym", task=f"{package}:{package}-v0", fps=20, joints=(), details={}) as writer:
        writer.add({"observation": np.zeros((9, 3)), "action": np.zeros((9, 1))})
    assert main(["imitate", str(folder), "--out", str(tmp_path / "run")]) == 2
    assert package not in sys.modules and MODULES_VARIABLE in capsys.readouterr().err


@pytest.mark.slow
def test_a_policy_file_imports_no_module_but_the_command_line_may(tmp_path, package, capsys):
    named, file = f"{package}:{package}-v0", tmp_path / "run/policy.onnx"
    assert main(["train", "gym", named, "--out", str(file.parent), *TINY, "--task.episode-seconds", "0.5"]) == 0
    del sys.modules[package], gymnasium.registry[f"{package}-v0"]
    model = onnx.load(file)
    (entry,) = (entry for entry in model.metadata_props if entry.key == "robotrl")
    entry.value = json.dumps(json.loads(entry.value) | {"task": named})
    onnx.save(model, file)

    assert main(["eval", str(file)]) == 2
    assert package not in sys.modules and MODULES_VARIABLE in capsys.readouterr().err
    assert main(["eval", str(file), "--task", named, "--episodes", "2", "--json"]) == 0
    figures = json.loads(capsys.readouterr().out)
    assert figures["episodes"] == 2 and figures["mean_return"] < 0 and figures["success_rate"] is None
