"""A wheeled robot in MuJoCo: the `sim` driver, and `check`."""

import dataclasses
import json
import math
import subprocess
import sys

import numpy as np
import pytest

from robotrl.assess.check import driving, guards, wheeled_trial
from robotrl.assess.check.course import run_course
from robotrl.assess.check.fit import judge_limits, judge_profile, judge_robot
from robotrl.assess.check.measures import measure_joints
from robotrl.assess.check.report import as_page
from robotrl.assess.check.rig import Subject
from robotrl.assess.check.verdict import Verdict
from robotrl.drivers.controller import open_controller
from robotrl.robots.description import load_robot
from robotrl.robots.routes import clearances
from robotrl.runtime.driver import Setup
from robotrl.runtime.loop import ManualClock
from robotrl.runtime.manifest import Chassis
from robotrl.runtime.policy import Policy
from robotrl.runtime.profile import load_profile
from tests.support.wheeled import write_wheeled_policy

SMALL_ROOMS = {"rooms": {"side": [2.5, 3], "divided": False, "walls": 0, "crates": 0, "posts": 1}}


def subject(policy, **driving):
    profile = load_profile("turtlebot3")
    profile = dataclasses.replace(profile, driving=dataclasses.replace(profile.driving, **driving))
    return Subject(Policy(policy), load_robot("turtlebot3"), profile)


@pytest.fixture(scope="module")
def homing(tmp_path_factory):
    return write_wheeled_policy(tmp_path_factory.mktemp("rover") / "homing.onnx", task_settings=SMALL_ROOMS)


@pytest.mark.parametrize("lidar", ["lds-01", "lds-02"])
def test_the_scan_finds_the_furniture_where_it_is(homing, lidar):
    policy, clock = Policy(homing), ManualClock()
    profile = dataclasses.replace(load_profile("sim", [f"lidar={lidar}"]), driving=load_profile("turtlebot3").driving)
    with open_controller(policy, Setup.for_policy(policy, profile, clock), None, False, False, False) as (loop, _):
        scan, room = loop.tick().signals["scan"], loop.driver.simulator.room
    angles = np.arange(48) * math.tau / 48
    ends = (scan * [np.cos(angles), np.sin(angles)])[..., None]
    assert scan.min() == pytest.approx(
        clearances(np.zeros(1), np.zeros(1), room.boxes[None], room.posts[None]), abs=0.01
    )
    assert (clearances(*ends, room.boxes[None], room.posts[None])[:, 0] < 0.07 * scan).all()


def test_the_crowd_policy_is_told_of_the_simulated_people_who_walk_through_it():
    policy, clock = Policy("turtlebot3-crowd"), ManualClock()
    setup = Setup.for_policy(policy, load_profile("sim", ["people=3"]), clock)
    with open_controller(policy, setup, None, False, False, False) as (loop, _):
        before = loop.tick().signals["neighbors"]
        clock.advance(0.2)
        after, rover = loop.tick().signals["neighbors"], loop.driver.simulator
        assert after[:, 6].sum() == 3 and not np.allclose(before, after) and not rover.jostled

        rover.base_pos[:2] = after[0, :2]
        rover.step(0.2)
        assert rover.jostled and not rover.touched and math.dist(rover.base_pos[:2], after[0, :2]) < 0.01


@pytest.mark.realtime
def test_run_drives_to_a_goal_without_torch_and_says_so(homing, tmp_path):
    profile = tmp_path / "patient.yaml"
    profile.write_text("driver: sim\nlimits: {max_age: 9, max_lateness: 9}\nramps: {settle: 0}\n")
    script = "import sys; from robotrl.cli import main; sys.exit(main() or 'torch' in sys.modules)"
    flags = ["--profile", profile, "--log", tmp_path / "log", "--json"]
    flags += ["--start", "--goal", "0.17", "0", "0", "--duration", "1.5"]
    done = subprocess.run(
        [sys.executable, "-c", script, "run", homing, *flags], stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    figures = json.loads(done.stdout)
    assert (figures["arrived"], figures["log_problem"]) == (True, None)


def test_the_shipped_policy_fits_and_completes_a_short_course(monkeypatch):
    monkeypatch.setattr(driving, "JOURNEYS", 2), monkeypatch.setattr(driving, "NEEDED", 1)
    shipped = subject("turtlebot3-navigate")
    findings = [judge_robot(shipped.policy, shipped.robot), judge_profile(shipped), judge_limits(shipped)]
    assert all(finding.passed for finding in findings), findings
    result = run_course(shipped, traced=True)
    assert not result.problem and "touches no furniture" in result.summary
    joints, kind = measure_joints(shipped, result.trace), driving.Driving
    assert 0 < joints["jitter"]["turn_rate"] < 0.25
    page = as_page(Verdict(findings, course=result, joints=joints, axes=kind.axes, marks=kind.marks), "a title")
    assert "what was reached" in page and "the load on each motor" in page


def test_a_policy_that_gets_nowhere_and_a_disc_that_is_too_small_fail(tmp_path):
    idle = write_wheeled_policy(
        tmp_path / "idle.onnx", (0, 0), task_settings=SMALL_ROOMS, chassis=Chassis(0.1, 0.22, 2)
    )
    assert "it fails 4 of 4 journeys; in the last, no_progress" in run_course(subject(idle, patience=1)).problem
    assert "radius is 0.1 for the policy" in judge_limits(subject(idle)).detail


@pytest.mark.slow
def test_every_guard_stops_it(homing):
    findings = guards.trip_guards(subject(homing, patience=8))
    assert [finding for finding in findings if not finding.passed] == []
    assert {"watchdog", "no_progress", "stale_signal", "stops_short"} <= {finding.name for finding in findings}


def test_a_profile_that_does_not_stop_short_fails(homing):
    assert "reaches the furniture" in wheeled_trial.judge_brakes(subject(homing, stops_short=False)).detail
