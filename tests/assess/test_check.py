"""The stages of the check, mostly on a tiny policy that only stands, whose course is short."""

import copy
import dataclasses

import numpy as np
import pytest

from robotrl.assess.check import causes, guards, margins, measures
from robotrl.assess.check.causes import find_cause
from robotrl.assess.check.course import run_course
from robotrl.assess.check.exercise import Result, Trace
from robotrl.assess.check.fit import judge_limits, judge_profile, judge_rate, judge_robot
from robotrl.assess.check.rig import Subject
from robotrl.assess.check.walking import commands
from robotrl.assess.simulator import Conditions
from robotrl.errors import InputError
from robotrl.runtime import supervisor
from robotrl.runtime.policy import Policy
from robotrl.runtime.profile import Joint, Profile, Thresholds
from robotrl.runtime.step import FAULTS
from tests.support.policies import JOINTS, MANIFEST, write_policy

STILL = {"velocity_command": ((0.0, 0.0),) * 3}


@pytest.fixture(scope="module")
def stander(tmp_path_factory, go2):
    path = write_policy(tmp_path_factory.mktemp("check") / "stand.onnx", command_ranges=STILL)
    return Subject(Policy(path), go2, Profile("sim"))


def profiled(subject, **changes):
    return dataclasses.replace(subject, profile=dataclasses.replace(subject.profile, **changes))


def limited(subject, **changes):
    return subject.restated(limits=dataclasses.replace(MANIFEST.limits, **changes))


def test_the_file_is_held_to_the_robot(stander, go2):
    assert judge_robot(stander.policy, go2).passed
    for changes, robot, words in [
        ({"robot": "spot"}, go2, "'spot', not 'go2'; its joints are those of go2"),
        ({"robot": "spot", "joints": ("tail", *JOINTS[1:])}, None, "give its folder with --robot"),
        ({"joints": ("tail", *JOINTS[1:])}, go2, "has no joint 'tail'"),
    ]:
        finding = judge_robot(stander.restated(**changes).policy, robot)
        assert not finding.passed and words in finding.detail


def test_limits_may_be_tighter_than_the_robots_but_not_wider(stander):
    assert judge_limits(limited(stander, torque=(10.0,) * 12)).passed
    strong = limited(stander, torque=(45.0,) * 12)
    assert judge_limits(strong)[1:] == (False, "the torque limit of FL_hip_joint is 45 for the policy, and 23.7 on go2")
    assert judge_limits(profiled(strong, joints=dict.fromkeys(JOINTS, Joint(max_torque=20)))).passed
    assert "lowest position" in judge_limits(limited(stander, joint_pos_min=(-3.0,) * 12)).detail


def test_the_rate_is_held_to_training_not_to_a_number():
    assert judge_rate(dataclasses.replace(MANIFEST, control_hz=25, task_settings={"control_hz": 25})).passed
    assert not judge_rate(dataclasses.replace(MANIFEST, control_hz=25, task_settings={"control_hz": 50})).passed


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"robot": "g1"}, "the profile for 'g1'"),
        ({"driver": "unitre"}, "did you mean 'unitree'"),
        ({"joints": dict.fromkeys(JOINTS[1:], Joint())}, "lacks the policy's joint 'FL_hip_joint'"),
        ({"joints": dict.fromkeys(JOINTS, Joint(kp=100))}, "kp of FL_hip_joint is 100"),
    ],
)
def test_a_profile_that_does_not_fit_is_named(stander, changes, words):
    finding = judge_profile(profiled(stander, **changes))
    assert not finding.passed and words in finding.detail


def test_a_calibrated_profile_is_tried_on_a_robot_wired_as_it_says(stander):
    joints = {name: Joint(motor=f"motor {i}", sign=-1, offset=0.4) for i, name in enumerate(JOINTS)}
    result = run_course(profiled(stander, driver="unitree", joints=joints, imu_rpy_deg=(180, 0, 0)))
    assert (result.problem, result.errors) == ("", run_course(stander).errors)


def test_the_course_keeps_within_the_trained_range():
    ranges = {"velocity_command": ((0.0, 2.0), (0.0, 0.0), (-1.0, 0.5))}
    asked = [tuple(one) for one in commands(dataclasses.replace(MANIFEST, command_ranges=ranges)).values()]
    assert asked == [(0, 0, 0), (2, 0, 0), (0, 0, 0.5), (0, 0, -1), (2, 0, 0.5)]


def test_the_course_names_what_went_wrong(stander):
    assert "forward speed is" in run_course(stander.restated(command_ranges=MANIFEST.command_ranges)).problem
    assert "it does not get up" in run_course(stander, Conditions(motor_strength=0.05)).problem
    assert "cannot be started from lying down: tilt" in run_course(stander, Conditions(imu_rpy_deg=(90, 0, 0))).problem
    strict = profiled(stander, limits=Thresholds(torque_factor=0.05))
    assert "a guard stops it while getting up: torque" in run_course(strict).problem


def test_measures_agree_with_figures_worked_by_hand(stander):
    torque, speed, target = np.zeros((3, 100, 12))
    torque[:25, 1], speed[7, 2] = -23.7, -20.07
    target[:, 3] = 0.1 * (-1) ** np.arange(100)
    target[:, 4] = np.linspace(0, 3, 100)  # fast, but smooth
    found = measures.measure_joints(stander, Trace(target=list(target), torque=list(torque), speed=list(speed)))
    worked = {"saturation": (1, 0.25), "rms_torque": (1, 0.5), "peak_speed": (2, 1), "jitter": (3, 3 / 23.7)}
    for (name, (joint, share)), finding in zip(worked.items(), measures.judge_joints(found), strict=True):
        assert list(found[name].values()) == pytest.approx(share * np.eye(12)[joint], abs=1e-9)
        assert not finding.passed and finding.detail.startswith(JOINTS[joint])


def test_inference_is_judged_against_the_period():
    timing = {"period_ms": 20, "lateness_median_ms": 0, "lateness_max_ms": 500}
    assert [measures.judge_timing(timing | {"inference_mean_ms": ms}).passed for ms in (9, 11)] == [True, False]


@pytest.mark.parametrize(("limit", "holds", "breaks"), [(0, None, 4), (12, 10, 16), (45, 40, 50), (999, 100, None)])
def test_the_search_finds_the_levels_either_side_of_the_break(stander, monkeypatch, limit, holds, breaks):
    monkeypatch.setattr(margins, "run_course", lambda _, given, __: Result("it falls" * (given.delay * 1e3 > limit)))
    margin = margins.find_margin(stander, margins.sweeps(stander)[0])
    assert (margin.holds, margin.breaks, margin.finding().passed) == (holds, breaks, limit >= 20)


def test_a_fitted_delay_is_simulated_and_must_be_borne(stander):
    def fitted(delay):
        robot = copy.copy(stander.robot)
        robot.randomize = {"command_delay": delay}
        return dataclasses.replace(stander, robot=robot)

    slow, quick = fitted([0.022, 0.041]), fitted([0.0, 0.008])
    assert [slow.simulator(Conditions(delay=x), "standing").conditions.delay for x in (0, 0.05)] == [0.022, 0.05]
    sweep = margins.sweeps(slow)[0]
    assert (sweep.required, sweep.levels[:5]) == (41, (26, 30, 40, 41, 50))
    assert margins.sweeps(quick)[0].required == 20
    with pytest.raises(InputError, match=r"robot\.yaml, randomize.*command_delay"):
        fitted("long").simulator()


def test_every_sweep_changes_the_motion(stander):
    sensing = dataclasses.replace(stander, policy=Policy("go2-walk")).restated(command_ranges=STILL)
    plain = run_course(sensing).errors
    for sweep in margins.sweeps(sensing):
        assert run_course(sensing, sweep.conditions(sweep.required)[0]).errors != plain, sweep.name


def test_a_soft_policy_has_less_margin(stander):
    payload = margins.sweeps(stander)[1]
    soft, stiff = (margins.find_margin(stander.restated(kp=(kp,) * 12), payload) for kp in (25.0, 60.0))
    assert soft.holds < soft.breaks <= stiff.holds


def test_no_cause_is_invented(stander):
    cannot_walk = stander.restated(command_ranges=MANIFEST.command_ranges)
    assert find_cause(cannot_walk, lambda _: True) == ""


def test_a_cause_must_cure_what_failed(stander, monkeypatch):
    monkeypatch.setattr(causes, "_orders", lambda _: [])
    limp = stander.restated(kp=(1.0,) * 12)
    assert find_cause(limp, lambda _: True).startswith("the gains seem wrong")
    assert find_cause(limp, lambda _: False) == ""


def test_every_guard_is_tripped(stander):
    findings = guards.trip_guards(stander)
    assert [finding.name for finding in findings if finding.passed and "safe stop" in finding.detail] == list(FAULTS)


def test_guards_that_are_off_or_too_wide_fail(stander, monkeypatch):
    wide = {
        "stale_signal": {"max_age": 5.0},
        "deadline": {"max_lateness": 5.0},
        "tilt": {"max_tilt": 3.0},
        "joint_position": {"joint_pos_margin": 1.0},
        "joint_speed": {"joint_vel_factor": 5.0},
        "torque": {"torque_factor": 50.0},
        "command_jump": {"max_jump": 10.0},
        "motor_heat": {"max_temperature": 200.0},
        "low_battery": {"min_battery": 0.0},
    }
    for guard, limits in wide.items():
        monkeypatch.setattr(guards, "FAULTS", [guard])
        (finding,) = guards.trip_guards(profiled(stander, limits=Thresholds(**limits)))
        assert not finding.passed and f"the {guard} guard does not trip" in finding.detail


def test_a_wrong_safe_stop_is_noticed(stander, monkeypatch):
    class Stiff(supervisor.Joints):
        def safe_stop(self, position):
            return super().safe_stop(position)._replace(kp=self.kp)

    monkeypatch.setattr(supervisor, "Joints", Stiff)
    monkeypatch.setattr(guards, "FAULTS", ["estop"])
    assert "the safe stop is not sent" in guards.trip_guards(stander)[0].detail
    assert guards.trip_guards(profiled(stander, safe_stop="hold", damping=9.0))[0].passed
