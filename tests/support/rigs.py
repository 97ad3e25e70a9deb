"""A control loop in lockstep, on a driver whose readings a test can tamper with."""

import json
import os
import time
from pathlib import Path

import numpy as np

from robotrl.errors import InputError
from robotrl.runtime.driver import Driver, Reading, Setup
from robotrl.runtime.loop import ControlLoop, ManualClock
from robotrl.runtime.policy import Policy
from robotrl.runtime.profile import Profile, Ramps
from robotrl.runtime.step import State

LYING = np.array([0.0, 1.3, -2.6] * 4)
QUICK = Ramps(rise=0.2, settle=0.1, lower=0.2, fade=0.1)


class Puppet(Driver):
    """A level robot whose joints are at once wherever they are told to be. It needs no simulator."""

    def __init__(self, setup):
        super().__init__(setup)
        self.position = np.array(setup.profile.connection.get("pose", LYING))
        self.controls_taken, self.closed = 0, False

    def read(self):
        signals = {"joint_pos": self.position.copy(), "joint_vel": np.zeros(12)}
        signals |= {"imu_quat": np.array([1.0, 0, 0, 0]), "imu_gyro": np.zeros(3)}
        return Reading(signals, dict.fromkeys(signals, self.setup.clock()))

    def take_control(self):
        self.controls_taken += 1

    def write(self, command):
        assert self.controls_taken and not self.closed
        self.position = np.where(command.kp > 0, command.position, self.position)

    def close(self):
        self.closed = True


class ForgetfulPuppet(Puppet):
    """It needs the watchdog, and appends each command to the file `connection.journal`."""

    keeps_last_command = True

    def take_control(self):
        if self.setup.watchdog and self.setup.profile.connection.get("refuse_watchdog"):
            raise InputError("no route to the robot")
        super().take_control()

    def reaches_robot(self):
        return Path(self.setup.profile.connection["journal"]).exists()

    def write(self, command):
        super().write(command)
        entry = {"time": time.monotonic(), "pid": os.getpid(), "watchdog": self.setup.watchdog}
        entry |= {name: values.tolist() for name, values in command._asdict().items()}
        with Path(self.setup.profile.connection["journal"]).open("a") as journal:
            journal.write(json.dumps(entry) + "\n")


class ArmPuppet(Puppet):
    """It reports positions only. Its lift sags under its weight, and its gripper cannot close beyond `cube`."""

    sag, cube = 0.02, 0.4

    def __init__(self, setup):
        super().__init__(setup)
        self.position = np.array([0.5, 0.5, 1.5])

    def read(self):
        return Reading({"joint_pos": self.position.copy()}, {"joint_pos": self.setup.clock()})

    def write(self, command):
        super().write(command)
        self.position = np.maximum(self.position - (0, self.sag, 0), (-np.inf, -np.inf, self.cube))


class Rig:
    """`tamper(reading)` changes what the loop reads; `sent` is all that reached the driver."""

    def __init__(self, policy, profile=None, driver=Puppet, began=0.0, **options):
        self.policy = policy if isinstance(policy, Policy) else Policy(policy)
        self.profile = profile or Profile("puppet", ramps=QUICK)
        self.clock, self.sent, self.tamper = ManualClock(began), [], lambda reading: None
        self.driver = driver(Setup.for_policy(self.policy, self.profile, self.clock))
        self._read, self._write = self.driver.read, self.driver.write
        self.driver.read, self.driver.write = self._tampered_read, self._noted_write
        self.loop = ControlLoop(self.policy, self.driver, **options)

    def tick(self, count=1, steer=None):
        steps = []
        for _ in range(count):
            self.clock.advance(self.loop.period)
            if steer is not None:
                self.loop.steer(steer)
            steps.append(self.loop.tick())
        return steps

    def until(self, state, steer=None):
        steps = []
        while self.loop.state is not state:
            assert self.loop.state is not State.FAULT and len(steps) < 1000, self.loop.fault
            steps += self.tick(steer=steer)
        return steps

    def running(self, steer=None):
        reply = self.loop.start()
        assert reply.success, reply.message
        self.until(State.RUNNING, steer)
        return self

    def is_damping(self):
        command = self.sent[-1]
        return not command.kp.any() and not command.velocity.any() and (command.kd == self.profile.damping).all()

    def _tampered_read(self):
        reading = self._read()
        self.tamper(reading)
        return reading

    def _noted_write(self, command):
        self._write(command)
        self.sent.append(command)
