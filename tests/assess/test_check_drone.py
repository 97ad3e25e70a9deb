import dataclasses

import numpy as np
import pytest

from robotrl.assess.check import flight_trial, flying, guards, margins
from robotrl.assess.check.course import run_course
from robotrl.assess.check.fit import judge_limits, judge_profile
from robotrl.assess.check.report import as_page
from robotrl.assess.check.rig import Subject
from robotrl.assess.check.verdict import check_policy
from robotrl.assess.lockstep import Conditions
from robotrl.robots.description import load_robot
from robotrl.runtime.policy import Policy
from robotrl.runtime.profile import Fence, load_profile
from robotrl.runtime.step import FLIGHT_FAULTS


def subject(name="crazyflie-hover", profile="sim", **flight):
    policy, profile = Policy(name), load_profile(profile)
    profile = dataclasses.replace(profile, flight=dataclasses.replace(profile.flight, **flight))
    return Subject(policy, load_robot(policy.manifest.robot), profile)


@pytest.mark.slow
def test_the_shipped_hover_passes(monkeypatch):
    """With only its first sweep, for the time that they take."""
    hover = subject()
    monkeypatch.setattr("robotrl.assess.check.verdict.sweeps", lambda subject: margins.sweeps(subject)[:1])
    verdict = check_policy(hover.policy, hover.robot, hover.profile, quick=True)
    assert (verdict.cause, verdict.complete) == ("", True)
    assert {guard.name for guard in verdict.guards} > set(FLIGHT_FAULTS)
    assert as_page(verdict, "").count("<img") == 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "profile"), [("crazyflie-track", "sim"), ("crazyflie-track-rates", "crazyflie"), ("x500-track", "x500")]
)
def test_the_shipped_trackers_fit_their_profiles_and_follow_the_circle(name, profile):
    tracker = subject(name, profile)
    result = run_course(tracker)
    assert judge_profile(tracker).passed and result.problem == "" and len(result.errors) == 4


def test_the_course_keeps_within_a_small_fence_in_motion_capture():
    assert run_course(subject(position="mocap", fence=Fence((-0.6, 0.6), (-0.6, 0.6), 1.1))).problem == ""


def test_the_circles_velocity_is_that_of_its_positions():
    start, times = np.array([1.0, -1, 1]), np.linspace(0, flying.CIRCLE_SECONDS, 601)
    positions, velocities = np.transpose([flying._circle(start, 0.5)(time) for time in times], (1, 0, 2))
    np.testing.assert_allclose(positions[[0, -1]], [start, start], atol=1e-12)
    np.testing.assert_allclose(np.gradient(positions, times, axis=0), velocities, atol=0.005)


def test_the_course_names_what_went_wrong():
    assert "while taking off: takeoff_failed" in run_course(subject(), Conditions(payload=0.03)).problem
    assert "while hovering, it is" in run_course(subject(), Conditions(wind=(6, 0, 0))).problem
    assert "it meets the ground at" in run_course(subject(landing_speed=3.0)).problem


@pytest.mark.slow
def test_every_sweep_changes_the_flight():
    hover = subject()
    plain = run_course(hover, allowance=0).errors
    for sweep in margins.sweeps(hover):
        assert run_course(hover, sweep.conditions(sweep.required)[0], 0).errors != plain, sweep.name


def test_rotor_thrusts_do_not_fit_a_link_for_rates():
    pytest.importorskip("cflib")
    assert "carries only body rates" in judge_profile(subject(profile="crazyflie")).detail


def test_the_files_vehicle_is_held_to_the_description():
    hover = subject()
    body = hover.policy.manifest.multirotor
    for changes in ({"mass": 0.04}, {"rotor_pos": body.rotor_pos[::-1]}, {"max_body_rate": (20.0,) * 3}):
        finding = judge_limits(hover.restated(multirotor=dataclasses.replace(body, **changes)))
        assert not finding.passed and finding.detail.startswith(*changes)


@pytest.mark.parametrize(
    ("guard", "flight", "words"),
    [
        ("estimate_jump", {"max_position_jump": 5.0}, "does not trip"),
        ("estimate_lost", {"descent_thrust": 0.5}, "it meets the ground at"),
    ],
)
def test_a_guard_that_is_too_wide_or_that_crashes_fails(guard, flight, words):
    finding = guards._trip(flight_trial.FlightTrial(subject(**flight), guard))
    assert not finding.passed and words in finding.detail
