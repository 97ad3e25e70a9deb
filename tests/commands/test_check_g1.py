"""`check` of the shipped G1 policy, and of spoilt copies of it."""

import dataclasses

import pytest

from robotrl.assess.check.course import run_course
from robotrl.assess.check.rig import Subject
from robotrl.assess.check.walking import Walking
from robotrl.commands.check import CheckSettings, check
from robotrl.robots.description import load_robot
from robotrl.runtime.policy import Policy
from robotrl.runtime.profile import Joint, Profile, load_profile
from robotrl.runtime.step import FAULTS, State

STILL = {"velocity_command": ((0.0, 0.0),) * 3}


@pytest.fixture(scope="module")
def stander():
    """With no range of commands, its course is only to stand."""
    return Subject(Policy("g1-walk"), load_robot("g1"), load_profile("sim")).restated(command_ranges=STILL)


@pytest.mark.slow
def test_the_shipped_policy_passes_with_its_profile_on_the_makers_model(shared):
    model = shared / "robots" / "g1" / "g1_29dof.xml"
    figures = check(CheckSettings("g1-walk", "g1", model=model, quick=True, sim=("mujoco",))).figures
    assert (figures["cause"], figures["complete"]) == (None, True)
    assert [guard["name"] for guard in figures["guards"]] == list(FAULTS)


def test_it_stands_on_our_own_model_under_the_profile_that_fits_any_robot(stander):
    result = run_course(stander)
    assert not result.problem and "is lowered" in result.summary and len(result.errors) == 2


def test_it_is_back_in_the_hoist_before_its_joints_go_to_a_rest_pose(stander):
    joints = {name: Joint(rest=0.0) for name in stander.robot.joints}
    assert not run_course(dataclasses.replace(stander, profile=Profile("sim", joints=joints))).problem


def test_the_hoist_does_not_save_it_from_weak_gains(stander):
    weak = stander.restated(kp=tuple(kp / 10 for kp in stander.policy.manifest.kp))
    problem = run_course(weak).problem
    assert "does not get up" in problem or "while standing" in problem


def test_it_must_keep_its_balance_until_the_rope_is_taken_up(stander, monkeypatch):
    await_hoist = Walking._await_hoist

    def shoved(course, allowance):
        assert course.rig.loop.state is State.STANDING
        course.rig.simulator.shove((0, 4, 0))
        return await_hoist(course, allowance)

    monkeypatch.setattr(Walking, "_await_hoist", shoved)
    assert "while waiting for its hoist" in run_course(stander).problem
