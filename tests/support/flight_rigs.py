"""A drone that only rises and sinks, with an autopilot that a test can play. It needs no simulator."""

import dataclasses
import json
from pathlib import Path

import numpy as np

from robotrl.runtime.driver import Reading, Vehicle
from robotrl.runtime.flight.airframe import collective_thrust
from robotrl.runtime.flight_driver import FlightDriver
from robotrl.runtime.manifest import GRAVITY
from robotrl.runtime.profile import Flight, Profile
from robotrl.runtime.step import State
from tests.support.rigs import Rig

ORIGIN = 7.0  # the height of the floor in its estimate


class Lift(FlightDriver):
    """`requests` is every call but `read` and `write`. It arms after `arming_writes` commands."""

    takes_pose, arming_writes, mass = True, 3, 1.0

    def __init__(self, setup):
        super().__init__(setup)
        self.height = self.climb = self.thrust = self.impact = self.cut_at = 0.0
        self.mode, self.armed, self.refusal = "MANUAL", False, ""
        self.requests, self.poses, self._arming, self._time = [], [], None, setup.clock()

    def read(self):
        now = self.setup.clock()
        self._fly(now - self._time)
        self._time, floor = now, 0.0 if self.setup.profile.flight.uses_mocap else ORIGIN
        signals = {"imu_quat": np.array([1.0, 0, 0, 0]), "imu_gyro": np.zeros(3)}
        signals |= {"base_pos": np.array([0, 0, floor + self.height]), "base_vel": np.array([0, 0, self.climb])}
        obeying, landing = self.armed and self.mode == "OURS", self.armed and self.mode == "LAND"
        on_ground = self.height == 0 if self.lands_itself else None
        vehicle = Vehicle(now, self.armed, obeying, landing, self.mode, self.refusal, on_ground=on_ground)
        return Reading(signals, dict.fromkeys(signals, now), vehicle=vehicle)

    def arm(self):
        self.requests.append("arm")
        self._arming = self.arming_writes

    def write(self, command):
        self.thrust = collective_thrust(command)
        if self._arming is not None and not self.refusal:
            self._arming -= 1
            if self._arming == 0:
                self.mode, self.armed, self._arming = "OURS", True, None

    def disarm(self):
        self.requests.append("disarm")
        if self.armed:
            self.cut_at = self.height
        self.armed, self._arming = False, None

    def send_pose(self, position, quat):
        self.poses.append((*position, *quat))

    def _fly(self, seconds):
        if self.armed and self.mode != "OURS":
            self.climb = -0.5 if self.mode == "LAND" else 0.0
        else:
            self.climb += (self.armed * self.thrust / self.mass - GRAVITY) * seconds
        self.height += self.climb * seconds
        if self.height <= 0:
            self.height, self.climb, self.impact = 0.0, 0.0, max(self.impact, -self.climb)


class SelfLandingLift(Lift):
    lands_itself, agrees_to_land = True, True

    def land(self):
        self.requests.append("land")
        if self.agrees_to_land:
            self.mode = "LAND"


class ForgetfulLift(Lift):
    """It needs the watchdog, whose copy finds itself hovering, and writes to `connection.journal` how it came down."""

    keeps_last_command = True

    def __init__(self, setup):
        super().__init__(setup)
        if setup.watchdog:
            self.height, self.thrust, self.armed, self.mode = 0.5, GRAVITY, True, "OURS"

    def disarm(self):
        super().disarm()
        if self.setup.watchdog:
            Path(self.setup.profile.connection["journal"]).write_text(json.dumps([self.cut_at, self.impact]))

    def _fly(self, seconds):
        super()._fly(1 / self.setup.control_hz)  # however busy the machine is


def reports(**changes):
    return lambda reading: setattr(reading, "vehicle", dataclasses.replace(reading.vehicle, **changes))


def shifts(name, change):
    return lambda reading: reading.signals.update({name: reading.signals[name] + change})


def flight_profile(**flight):
    return Profile("lift", flight=Flight(**{"hover_throttle": 0.5, "converge_time": 0.1} | flight))


class FlightRig(Rig):
    def __init__(self, policy, profile=None, driver=Lift, **options):
        super().__init__(policy, profile or flight_profile(), driver, **options)

    def wait(self, seconds):
        return self.tick(round(seconds / self.loop.period))

    def ready(self):
        self.wait(self.profile.flight.converge_time + 0.1)
        return self

    def hovering(self, seconds=1.0):
        assert self.ready().running().wait(seconds)[-1].state is State.RUNNING, self.loop.fault
        return self

    def land(self):
        """The steps until the flight has ended."""
        steps = self.tick()
        while self.loop.airborne:
            assert len(steps) * self.loop.period < 30
            steps += self.tick()
        return steps
