"""The shipped policies and profiles fly the simulated vehicles through real cflib and pymavlink, in lockstep."""

import contextlib
import dataclasses
import importlib.util
import math
import re
import signal
import subprocess
import sys

import numpy as np
import pytest

from robotrl.assess.flight_rehearsal import simulated_airframe
from robotrl.drivers import open_driver
from robotrl.errors import InputError
from robotrl.runtime.driver import Setup
from robotrl.runtime.loop import ControlLoop, ManualClock
from robotrl.runtime.policy import Policy, find_policy
from robotrl.runtime.profile import load_profile
from robotrl.runtime.rotations import quat_from_rpy
from robotrl.runtime.step import State
from tests.support.links import LINKS, Wire, simulated_vehicle

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not all(map(importlib.util.find_spec, ("cflib", "pymavlink"))),
        reason="the extras `crazyflie` and `mavlink` are not installed",
    ),
]


class Flight:
    """`hardest_landing` is the fastest that the vehicle has met the ground."""

    def __init__(self, loop, wire):
        self.loop, self.wire, self.vehicle, self.airframe = loop, wire, wire.vehicle, wire.vehicle.airframe
        self.hardest_landing = self.highest = 0.0

    def until(self, condition, seconds=20):
        body = self.airframe.body
        for _ in range(round(seconds / self.loop.period)):
            if condition():
                return
            was_up, sinking = not self.airframe.on_ground, -body.base_vel[2]
            self.wire.advance()
            if self.airframe.mocap:
                self.loop.see_pose(body.base_pos, body.base_quat)
            self.loop.tick()
            self.highest = max(self.highest, self.airframe.height)
            if was_up and self.airframe.on_ground:
                self.hardest_landing = max(self.hardest_landing, sinking)
        raise AssertionError(f"{self.loop.state}, {self.loop.fault}, at {body.base_pos}")

    def wait(self, seconds):
        end = self.airframe.time + seconds
        self.until(lambda: self.airframe.time >= end)

    def start(self):
        self.until(lambda: self.loop.last and not self.loop.fault)
        assert self.loop.start().success
        self.until(lambda: self.loop.state in (State.RUNNING, State.FAULT))

    def assert_landed(self, fault, speed=1.0):
        self.until(lambda: not self.loop.airborne and self.airframe.on_ground and not self.vehicle.obeying)
        print(f"met the ground at {self.hardest_landing:.2f} m/s")
        assert (self.loop.fault.name if self.loop.state is State.FAULT else None) == fault
        assert 0 < self.hardest_landing < speed and self.airframe.cos_tilt > 0.95


@contextlib.contextmanager
def flight(link, heading=0.0, mocap=False, policy=None, calibration=None, **options):
    robot, shipped_policy, connect = LINKS[link]
    airframe = simulated_airframe(robot, mocap)
    airframe.body.base_quat[:] = quat_from_rpy((0, 0, heading))
    with contextlib.closing(simulated_vehicle(link, airframe, **options)) as vehicle:
        profile = load_profile(robot, [f"{name}={value}" for name, value in (connect | vehicle.connection).items()])
        changes = {"position": "mocap" if mocap else "onboard"} | (calibration(vehicle) if calibration else {})
        profile = dataclasses.replace(profile, flight=dataclasses.replace(profile.flight, **changes))
        policy = Policy(find_policy(policy or shipped_policy))
        driver = open_driver(Setup.for_policy(policy, profile, ManualClock()))
        with contextlib.closing(Wire(driver, vehicle)) as wire:
            yield Flight(ControlLoop(policy, driver), wire.connect())


def curved(vehicle):
    return {"hover_throttle": vehicle.parameters["MPC_THR_HOVER"], "thrust_curve": 0.7}


@pytest.mark.parametrize(
    ("link", "options"),
    [
        ("crazyflie", {"mocap": True, "brushless": True}),
        ("px4", {"mocap": True, "thrust_curve": 0.7, "calibration": curved}),
        ("ardupilot", {}),
    ],
)
def test_it_takes_off_follows_a_goal_and_lands(link, options):
    with flight(link, heading=2.0, **options) as flown:
        flown.start()
        goal = (0.8, -0.5, 1.0)
        assert flown.loop.set_goal(goal).success
        flown.wait(3.0)
        x, y, z = flown.airframe.body.base_pos
        error = math.dist((x, y, z if flown.airframe.mocap else flown.airframe.height), goal)
        print(f"{100 * error:.1f} cm from the goal")
        assert error < 0.1
        assert flown.loop.stop().success
        flown.assert_landed(None)
        assert not flown.vehicle.armed


@pytest.mark.parametrize("link", ["crazyflie", "px4"])
def test_without_its_estimate_it_comes_down(link):
    with flight(link) as flown:
        flown.start()
        flown.wait(0.5)
        flown.airframe.blind = True
        flown.assert_landed("estimate_lost", speed=1.5)
        assert re.search("variance|no valid horizontal position", flown.loop.fault.detail)


@pytest.mark.parametrize(("link", "hears"), [("crazyflie", True), ("px4", False), ("ardupilot", True)])
def test_with_its_link_lost_it_comes_down(link, hears):
    with flight(link) as flown:
        flown.start()
        flown.wait(0.5)
        flown.vehicle.radio.speaks, flown.vehicle.radio.hears = False, hears
        flown.assert_landed("link_lost", speed=1.5)


def test_refused_arming_leaves_it_on_the_ground_with_the_cause():
    with flight("px4") as flown:
        flown.vehicle.prearm_failure = "Preflight Fail: compass"
        flown.start()
        flown.wait(0.5)
        assert flown.loop.fault.name == "arming_refused" and "Preflight Fail: compass" in flown.loop.fault.detail
        assert not flown.vehicle.armed and flown.highest < 0.005


def test_the_pilot_keeps_a_vehicle_taken_over_whatever_is_asked_of_us():
    with flight("px4") as flown:
        flown.start()
        flown.vehicle.mode = flown.vehicle.pilots_mode
        flown.wait(0.3)
        assert flown.loop.fault.name == "pilot_override"
        for request in (flown.loop.stop, flown.loop.estop, flown.loop.kill):
            request()
            flown.wait(0.3)
        assert flown.vehicle.armed and flown.vehicle.mode == flown.vehicle.pilots_mode
        assert np.isclose(flown.airframe.height, flown.highest, atol=0.2)


def test_a_rotor_thrust_policy_is_refused():
    refused = pytest.raises(InputError, match="gives rotor thrusts, and the link 'crazyflie' carries only body rates")
    with refused, flight("crazyflie", policy="crazyflie-track"):
        pass


@pytest.mark.parametrize("program", ["crazyflie", "mavlink"])
def test_the_rehearsal_says_how_to_reach_it_and_ends_on_ctrl_c(program):
    with subprocess.Popen([sys.executable, "-m", f"robotrl.assess.{program}"], stdout=subprocess.PIPE) as process:
        try:
            assert re.search(rb"--connect .*127\.0\.0\.1:\d+$", process.stdout.readline().strip())
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 130
        finally:
            process.kill()
