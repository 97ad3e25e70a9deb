import dataclasses

import pytest

from robotrl.assess.check import guards, handling, margins
from robotrl.assess.check.course import run_course
from robotrl.assess.check.fit import judge_profile, judge_robot
from robotrl.assess.check.rig import Subject
from robotrl.assess.check.verdict import check_policy
from robotrl.cli import main
from robotrl.robots.description import load_robot
from robotrl.runtime.policy import Policy
from robotrl.runtime.profile import Thresholds, load_profile
from robotrl.runtime.step import FAULTS, GOAL_FAULTS
from tests.support.policies import rewrite_manifest

SO101, PROFILE = load_robot("so101"), load_profile("so101")


def subject(name, **profile):
    return Subject(Policy(name), SO101, dataclasses.replace(PROFILE, **profile))


def verdict_on(subject):
    return check_policy(subject.policy, subject.robot, subject.profile, quick=True)


@pytest.fixture
def few_episodes(monkeypatch):
    monkeypatch.setattr(handling, "AS_DESCRIBED", (2, 0))
    monkeypatch.setattr(handling, "UNDER_STRESS", (1, 0))


@pytest.mark.slow
def test_the_shipped_pick_passes_with_its_profile():
    verdict = verdict_on(subject("so101-pick"))
    assert (verdict.cause, verdict.complete, len(verdict.course.errors)) == ("", True, 30)
    assert {guard.name for guard in verdict.guards} == {*FAULTS, *GOAL_FAULTS} - {"tilt"}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["so101-reach", "so101-push"])
def test_the_other_shipped_policies_do_their_tasks(name):
    assert run_course(subject(name), allowance=margins.ALLOWANCE).problem == ""


def test_reaching_the_goal_without_the_cube_fails(few_episodes):
    verdict = verdict_on(subject("so101-reach").restated(task="pick"))
    assert verdict.cause.startswith("course: it misses 1 of its first 1 goals") and not verdict.complete


@pytest.mark.slow
def test_every_sweep_changes_the_motion(few_episodes):
    pick = subject("so101-pick")
    plain = run_course(pick, allowance=2).errors
    for sweep in margins.sweeps(pick):
        assert run_course(pick, sweep.conditions(sweep.required)[0], 2).errors != plain, sweep.name


def test_an_arm_that_goes_limp_when_stopped_fails():
    limp = subject("so101-reach", driver="sim", safe_stop="damp", damping=0.01)
    assert "it does not hold when stopped" in run_course(limp).problem


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"joints": (SO101.joints[4], *SO101.joints[1:4], SO101.joints[0], "gripper")}, "shoulder_pan and wrist_roll"),
        ({"kp": (0.5,) * 6}, "the gains seem wrong"),
        ({"control_hz": 1.0}, "does well at 25 Hz"),
    ],
)
def test_a_spoilt_manifest_is_named(few_episodes, changes, cause):
    assert cause in verdict_on(subject("so101-reach", driver="sim", joints={}).restated(**changes)).cause


def test_the_manifest_must_let_the_supervisor_hold_and_grip():
    for changes, words in (({"kind": ""}, "supervised as the kind 'legged'"), ({"grippers": ()}, "loosen the grip")):
        assert words in judge_robot(subject("so101-reach").restated(**changes).policy, SO101).detail


def test_the_profile_is_held_to_what_its_driver_can_send():
    assert "gains cannot be sent" in judge_profile(subject("so101-reach", joints={})).detail
    assert "is not for a robot of the kind 'arm'" in judge_profile(subject("so101-reach", driver="mavlink")).detail


@pytest.mark.parametrize(
    ("guard", "limits"),
    [
        ("torque", {"max_following_error": 3.0}),
        ("invalid_goal", {"goal_margin": 1}),
        ("invalid_object", {"goal_margin": 1}),
    ],
)
def test_a_guard_that_is_too_wide_fails(monkeypatch, guard, limits):
    monkeypatch.setattr(guards, "FAULTS", ["torque"])
    found = {one.name: one.passed for one in guards.trip_guards(subject("so101-pick", limits=Thresholds(**limits)))}
    assert not found[guard]


@pytest.mark.slow
def test_a_policy_with_no_simulated_task_is_told_what_was_not_tried(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(guards, "FAULTS", ["estop"])
    path = rewrite_manifest(Policy("so101-pick").path, tmp_path / "real.onnx", task="none", task_settings={})
    assert main(["check", str(path), "--html", str(tmp_path / "check.html")]) == 0
    assert capsys.readouterr().out.rstrip().endswith("its success and its margins were not tried")


def test_a_gymnasium_policy_is_refused(tmp_path, capsys):
    path = rewrite_manifest(Policy("so101-reach").path, tmp_path / "gym.onnx", robot="gym", task="Pendulum-v1")
    assert main(["check", str(path)]) == 2
    assert "is for a Gymnasium environment" in capsys.readouterr().err
