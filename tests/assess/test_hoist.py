"""The simulated hoist, and `check` of a robot that needs one."""

import dataclasses

import numpy as np
import pytest

from robotrl.assess.check.course import run_course
from robotrl.assess.check.fit import judge_profile
from robotrl.assess.check.rig import Rig, Subject
from robotrl.assess.simulator import Conditions, Simulator
from robotrl.robots.description import load_robot
from robotrl.runtime.driver import JointCommand
from robotrl.runtime.policy import Policy
from robotrl.runtime.profile import load_profile
from robotrl.runtime.step import State
from tests.support.bodies import BIPED, legged
from tests.support.policies import write_stiff_policy

STILL = {"velocity_command": ((0.0, 0.0),) * 3}


@pytest.fixture(scope="module")
def g1():
    return load_robot("g1")


@pytest.fixture(scope="module")
def stiff(tmp_path_factory, g1):
    """Its targets never move, so nothing that it does would make a person let go."""
    path = write_stiff_policy(tmp_path_factory.mktemp("hoist") / "stiff.onnx", g1, command_ranges=STILL)
    return Subject(Policy(path), g1, load_profile("g1"))


def hold(simulator, seconds, shift=0.0, gains=1.0):
    robot = simulator.robot
    for _ in range(round(seconds / 0.02)):
        simulator.command(JointCommand(robot.default_joint_pos + shift, 0 * robot.kp, gains * robot.kp, robot.kd))
        simulator.step(0.02)


def weight_on_the_floor(simulator):
    weight = simulator.model.body_mass.sum() * -simulator.model.opt.gravity[2]
    return simulator.data.qfrc_constraint[simulator.scene.base_dof + 2] / weight


@pytest.mark.parametrize("foot", ["g1", "sole", "wheel"])
def test_it_hangs_is_lowered_falls_freely_and_is_picked_up(g1, tmp_path, foot):
    simulator = Simulator(g1 if foot == "g1" else legged(tmp_path / "robot", BIPED, foot))
    assert str(simulator.hoist) == "hanging" and weight_on_the_floor(simulator) == 0

    hold(simulator, 2.0)
    assert str(simulator.hoist) == "steadying" and simulator.tilt < 0.01
    assert weight_on_the_floor(simulator) == pytest.approx(1, abs=0.1)

    hold(simulator, 0.04, shift=0.01)

    assert simulator.hoist.slack and (simulator.model.dof_armature == simulator.robot.model.dof_armature).all()
    simulator.shove((1.5, 0, 0))
    hold(simulator, 1.5, shift=0.01)
    assert simulator.tilt > 1

    hold(simulator, 4.5, gains=0.0)
    assert str(simulator.hoist) == "hanging" and simulator.tilt < 0.01 and weight_on_the_floor(simulator) == 0


def test_a_policy_that_is_started_too_soon_stays_in_the_air(g1):
    simulator = Simulator(g1)
    for step in range(75):
        hold(simulator, 0.02, shift=0.05 * np.sin(step / 5))
    assert str(simulator.hoist) == "hanging" and weight_on_the_floor(simulator) == 0


def test_only_a_robot_that_needs_a_hoist_and_is_on_no_stand_has_one(g1, go2):
    assert Simulator(go2, start="standing").hoist is None
    assert Simulator(g1, conditions=Conditions(held=True), start="standing").hoist is None


@pytest.mark.parametrize("start", ["lying", "standing"])
def test_the_policy_begins_upright_on_its_own_legs(stiff, start):
    with Rig(stiff, start=start) as rig:
        rig.get_going()
        assert rig.loop.state is State.RUNNING and rig.hoist.slack
        assert rig.simulator.tilt < 0.01 and weight_on_the_floor(rig.simulator) == pytest.approx(1, abs=0.1)
        assert np.abs(rig.simulator.data.qvel).max() < 0.1


def test_check_fails_a_policy_that_only_the_hoist_would_keep_up(stiff):
    problem = run_course(stiff, allowance=np.inf).problem
    assert "while standing" in problem or "stopping" in problem
    assert "leans" in problem or "it falls" in problem


def test_check_refuses_a_profile_that_would_run_the_policy_in_the_air(stiff):
    assert judge_profile(stiff).passed
    hasty = dataclasses.replace(stiff, profile=dataclasses.replace(stiff.profile, hoist=False))
    silent = dataclasses.replace(stiff, profile=load_profile("ros")).restated(needs_hoist=False)
    for subject in (hasty, silent):
        assert judge_profile(subject)[1:] == (
            False,
            "g1 cannot stand without its policy, so the profile needs hoist: true",
        )
