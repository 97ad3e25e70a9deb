"""`walk` with held joints, standing that catches a push, and a clock that the policy shifts."""

import dataclasses
import shutil

import numpy as np
import pytest
import torch

from robotrl.assess.evaluation import Demands, demands_on
from robotrl.errors import InputError
from robotrl.export.proof import describe_policy, export_policy
from robotrl.networks.gait import CatchUp
from robotrl.networks.policy import PolicyModule
from robotrl.robots.description import load_robot
from robotrl.runtime.policy import Policy
from robotrl.tasks.walk import Walk
from tests.support.training import scramble, tiny_trainer

LEGS = 12


@pytest.fixture(scope="module")
def g1():
    return load_robot("g1")


def walk(robot, **changes):
    return dataclasses.replace(Walk().for_robot(robot), **changes)


class Puppet:
    """A policy's terms, with the network's outputs given by hand, in the simulation or in its first moment."""

    def __init__(self, robot, task, command):
        self.environment = task.simulate(robot, 2, seed=0)
        self.environment.steering = torch.tensor([command] * 2, dtype=torch.float32)
        self.signals = self.environment.reset().signals
        self.policy = PolicyModule(task.observe(robot), None, None, task.act(robot))
        self.state = torch.zeros(2, self.policy.state_size)

    def __call__(self, last_action=0.0, estimate=(0.0, 0.0)):
        action = torch.zeros(2, len(self.policy.actuator.mirror))
        action[:, -1] = last_action
        seen = self.policy.observe(self.signals, self.state)
        self.commands, self.state = self.policy.act(seen, action, torch.tensor([estimate] * 2))
        return seen.known


def test_the_file_holds_the_upper_body_and_takes_no_notice_of_it(g1, tmp_path):
    task = walk(g1, clock_shift=0.5)
    trainer = tiny_trainer(g1, task=task)
    scramble(trainer.agent)
    export_policy(trainer.deployed(), g1, task, describe_policy(g1, task, {}, 0), tmp_path / "policy.onnx")
    policy = Policy(tmp_path / "policy.onnx")
    assert list(policy.outputs) == ["joint_pos_target"] and policy.manifest.joints == g1.joints
    signals = {name: x[:1].repeat(3, 1).numpy() for name, x in trainer.environment.reset().signals.items()}
    signals["joint_pos"][1, LEGS:] += 0.5
    signals["joint_pos"][2, :LEGS] += 0.5
    policy.reset(3)
    targets = policy.step(signals)["joint_pos_target"]
    np.testing.assert_allclose(targets[:, LEGS:], [g1.default_joint_pos[LEGS:]] * 3, atol=1e-6)
    np.testing.assert_allclose(targets[1], targets[0], atol=1e-5)
    assert abs(targets[2] - targets[0]).max() > 1e-3


def test_an_action_is_recovered_from_its_commands(g1):
    actuator, action = walk(g1).act(g1), torch.linspace(-0.5, 0.5, LEGS)[None]
    torch.testing.assert_close(actuator.action_for(actuator(action, 0.01)[0], 0.01), action)


@pytest.mark.parametrize(("held", "cause"), [("tail_*", "tail_"), ("*_knee_*", "left_knee_joint cannot be held")])
def test_only_a_joint_that_it_has_and_does_not_walk_with_can_be_held(g1, held, cause):
    with pytest.raises(InputError, match=cause):
        walk(g1, held=(held,)).observe(g1)


@pytest.mark.parametrize("push", [(0.3, 0.0), (0.0, -0.5)])
def test_it_stands_until_it_is_pushed_then_steps_and_stands_again(g1, push):
    puppet = Puppet(g1, walk(g1), [0, 0, 0])
    assert not any(puppet(estimate=(0.05, 0.2))["clock"].any() for _ in range(20))
    assert [puppet(estimate=push) for _ in range(5)][-1]["clock"].norm(dim=1).tolist() == pytest.approx([1, 1])
    assert not [puppet() for _ in range(40)][-1]["clock"].any()


def test_without_a_catch_speed_a_biped_marks_time(g1):
    puppet = Puppet(g1, walk(g1, catch_speed=None), [0, 0, 0])
    assert [puppet() for _ in range(20)][-1]["clock"].norm(dim=1).tolist() == pytest.approx([1, 1])


@pytest.mark.parametrize(("action", "hertz"), [(0, 2), (0.25, 2.5), (9, 3), (-9, 1)])
def test_the_last_action_shifts_the_clock_within_its_bounds(g1, action, hertz):
    puppet = Puppet(g1, walk(g1, gait_hz=2, clock_shift=0.5), [0.5, 0, 0])
    angles = np.unwrap([torch.atan2(*puppet(action)["clock"][0]).item() for _ in range(30)])
    assert np.diff(angles[3:]) * 50 / (2 * np.pi) == pytest.approx(hertz, abs=1e-3)


@pytest.mark.parametrize(("action", "agrees"), [(0, True), (9, False)])
def test_the_reward_keeps_the_policys_time(g1, action, agrees):
    task = walk(g1, clock_shift=0.5, episode_seconds=1000)
    told, untold = (Puppet(g1, task, [0.2, 0, 0]) for _ in range(2))
    for _ in range(12):
        told(action)
        step = told.environment.step(told.commands)
        other = untold.environment.step({"joint_pos_target": told.commands["joint_pos_target"]})
        told.signals = step.signals
    assert torch.allclose(step.rewards["gait"], other.rewards["gait"], atol=1e-3) == agrees


@pytest.mark.parametrize(("unwind", "least", "most"), [(0, 0.14, 0.22), (100, 0.0, 0.09)])
def test_ground_lost_while_gathering_speed_may_be_forgiven_but_later_ground_is_not(g1, unwind, least, most):
    puppet = Puppet(g1, walk(g1, catch_up=CatchUp(largest=0.22, unwind=unwind)), [0.8, 0, 0])
    behind = [puppet()["drift"][0, 0].item() for _ in range(100)]  # by its estimate, it never moves
    assert least < behind[20] < most and behind[-1] == pytest.approx(0.22)


def test_crossing_the_feet_costs(g1):
    task = walk(g1)
    world = Puppet(g1, task, [0, 0, 0]).environment.world
    world.state.foot_pos[1] = world.state.foot_pos[1].flip(0)
    apart, crossed = task.rewards(world)["crossing"].tolist()
    assert apart > -1 > -5 > crossed


def test_a_robots_own_marks_replace_the_scaled_ones(g1, go2, tmp_path):
    assert (demands_on(go2), demands_on(g1)) == (Demands(0.12, 0.15, 2, 0.5), Demands(0.15, 0.2, 4, 0.5))
    file = shutil.copytree(g1.folder, tmp_path / "g1") / "robot.yaml"
    file.write_text(file.read_text().replace("velocity: 0.15", "velocity: -1"))
    with pytest.raises(InputError, match=r"robot\.yaml, marks.*velocity"):
        demands_on(load_robot(file.parent))
