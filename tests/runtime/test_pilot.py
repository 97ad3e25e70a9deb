"""A leader and a policy by turns. tests/commands/test_record_robot.py has them on the wire."""

from types import SimpleNamespace

import numpy as np
import pytest

from robotrl.runtime.pilot import LARGEST_LEAD, Clutch, Pilot
from robotrl.runtime.policy import Policy
from robotrl.runtime.profile import Profile
from robotrl.runtime.step import State
from tests.support.policies import write_arm_policy
from tests.support.rigs import QUICK, ArmPuppet, Rig


@pytest.mark.parametrize("seed", range(5))
def test_a_clutch_never_moves_by_itself_nor_against_the_hand_and_ends_up_in_step(seed):
    dice = np.random.default_rng(seed)
    target, leader = dice.uniform(-1, 1, (2, 6))
    clutch = Clutch(target, leader)
    for tremor in dice.uniform(-0.003, 0.003, (200, 6)):
        np.testing.assert_allclose(clutch.target(leader + tremor), target + tremor, atol=1e-12)
    target = clutch.target(leader)
    for move in dice.normal(0, 0.05, (300, 6)):
        leader, before = leader + move, target
        target = clutch.target(leader)
        assert (np.abs(target - before - move) <= np.abs(move) / 2 + 1e-12).all()
    np.testing.assert_allclose(target, leader)


@pytest.fixture
def rig(tmp_path):
    policy, profile = Policy(write_arm_policy(tmp_path / "p.onnx", reads=())), Profile("puppet", ramps=QUICK)
    pilot = Pilot(policy.manifest, policy.inputs, profile, policy)
    pilot.leader = SimpleNamespace(position=np.array([0.9, -0.8, 1.4]))
    return Rig(pilot, profile, ArmPuppet).running()


def test_neither_handover_makes_a_jump_or_lets_go_of_the_cube(rig):
    pilot = rig.policy
    rig.tick(20)
    held = rig.sent[-1].position
    assert pilot.hand_over(to_leader=True).success
    rig.tick(5)
    assert pilot.taken_over
    np.testing.assert_allclose(rig.sent[-1].position, held)
    for _ in range(20):
        pilot.leader.position = pilot.leader.position + np.array([0.02, 0, 0])
        rig.tick()
    assert rig.sent[-1].position[0] == pytest.approx(held[0] + 1.5 * 0.4, abs=0.01)

    pilot.hand_over(to_leader=False)  # this policy wants to be 0.6 rad away at once
    rig.tick(50)
    targets = np.array([command.position for command in rig.sent[-76:]])
    assert not pilot.taken_over and rig.loop.state is State.RUNNING
    assert np.abs(np.diff(targets, axis=0)).max() < 0.12 and (targets[:, 2] < ArmPuppet.cube - 0.2).all()
    np.testing.assert_allclose(targets[-1], held, atol=0.01)


def test_a_hand_that_is_too_fast_or_squeezes_too_far_trips_no_guard(rig):
    pilot, limits = rig.policy, rig.policy.manifest.limits
    pilot.hand_over(to_leader=True)
    rig.tick()
    pilot.leader.position = pilot.leader.position - (1.8, 0, 3.0)
    steps = np.diff([step.command.position for step in rig.tick(30)], axis=0)
    assert rig.loop.state is State.RUNNING and steps[:, 0].sum() < -0.5
    assert (np.abs(steps) <= np.array(limits.joint_vel) * rig.loop.period).all()
    assert rig.sent[-1].position[2] > ArmPuppet.cube - 2 * LARGEST_LEAD


def test_each_episode_begins_with_the_policy(rig):
    rig.policy.hand_over(to_leader=True)
    rig.tick()
    rig.loop.stop()
    rig.until(State.IDLE)
    assert not rig.running().policy.taken_over
