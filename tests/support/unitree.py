"""A simulated Go2 or G1 on the wire, run by a thread of the test's own process, on loopback."""

import contextlib
import dataclasses
import functools
import itertools
import math
import os
import threading
import time

import numpy as np
import pytest

from robotrl.drivers.unitree.messages import GO2
from robotrl.drivers.unitree.remote import remote_packet
from robotrl.runtime.profile import load_profile, save_profile
from tests.support.waiting import wait_until

# Domains up to 101 have ports below those that Linux hands out by itself.
_domains = itertools.count(os.getpid())

# Three legs in one another's sockets, three motors backwards, two zeros off, and the IMU on its side and turned.
WRONG_WIRING = {
    "joints": GO2.joints[3:9] + GO2.joints[:3] + GO2.joints[9:],
    "signs": (1, -1, 1, 1, 1, 1, -1, 1, 1, 1, 1, -1),
    "offsets": (0, 0.3, 0, 0, 0, 0, 0, 0, -0.12, 0, 0, 0),
}
WRONG_IMU = (90.0, 0.0, 90.0)


def fresh_domain():
    return 70 + next(_domains) % 30


class OnTheWire:
    """`robot` is the SimulatedRobot and `simulator` its physics; hold `lock` to change either.

    `commands` has (time.monotonic(), the motors' record) for each LowCmd obeyed. While a stiff command is overdue,
    the physics waits for the next, so that a controller starved by a busy machine does not trip the robot up.
    """

    PATIENCE_S = 0.024

    def __init__(self, robot, domain):
        self.robot, self.simulator, self.domain = robot, robot.simulator, domain
        self.connect = ["interface=lo", f"domain={domain}"]
        self.commands, self.steps, self.lock = [], 0, threading.Lock()
        self.frozen = False  # it reports, but nothing moves
        self.silent = False  # the link is lost
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def profile(self, folder, **ramps):
        """The path of a profile that reaches this robot, with time limits that a busy machine keeps."""
        profile = load_profile(self.simulator.robot.name, self.connect)
        profile = dataclasses.replace(profile, ramps=dataclasses.replace(profile.ramps, **ramps))
        limits = dataclasses.replace(profile.limits, max_age=2.0, max_lateness=2.0, command_timeout=3.0)
        save_profile(dataclasses.replace(profile, limits=limits), folder / "profile.yaml")
        return folder / "profile.yaml"

    def remote(self, *buttons, **sticks):
        with self.lock:
            self.robot.state["wireless_remote"] = np.frombuffer(remote_packet(buttons, **sticks), np.uint8)

    @property
    def height(self):
        with self.lock:
            return float(self.simulator.base_pos[2])

    @property
    def damped(self):
        """The last command was the safe stop."""
        if not self.commands:
            return False
        motors = self.commands[-1][1]
        return bool((motors["kd"] > 0).all()) and not any(motors[name].any() for name in ("kp", "dq", "tau"))

    def mean_twist(self, seconds):
        """Forward speed, leftward speed and yaw rate, over the next so many simulated seconds."""
        until, twists = self.simulator.time + seconds, {}

        def sample():
            with self.lock:
                twists[self.simulator.time] = self.simulator.twist
                return self.simulator.time >= until

        wait_until(sample, f"{seconds} s are simulated")
        return np.mean(list(twists.values()), axis=0)

    def close(self):
        self._done.set()
        self._thread.join()
        self.robot.close()

    def _run(self):
        then, allowance = time.monotonic(), math.inf
        while not self._done.wait(0.002):
            now = time.monotonic()
            seconds, then = 0.0 if self.frozen else min(now - then, allowance, self.PATIENCE_S), now
            if self.silent:
                continue
            allowance -= seconds
            with self.lock:
                self.steps += 1
                for command in self.robot.step(seconds):
                    self.commands.append((now, command["motor_cmd"][: len(self.robot.model.joints)]))
                    allowance = self.PATIENCE_S if command["motor_cmd"]["kp"].any() else math.inf


@contextlib.contextmanager
def simulated(name, model=None, *, domain=None, start="lying", conditions=None, wiring=None):
    """`model` is the maker's, or None for our own description; `wiring` has Wiring's fields."""
    pytest.importorskip("cyclonedds", reason="cyclonedds is not installed: see .ci/unitree.sh")
    from robotrl.assess.simulator import Simulator
    from robotrl.assess.unitree.robot import SimulatedRobot, Wiring
    from robotrl.robots.description import load_robot

    domain = domain or fresh_domain()
    simulator = Simulator(load_robot(name), model, conditions, start)
    with contextlib.closing(OnTheWire(SimulatedRobot(simulator, domain, Wiring(**wiring or {})), domain)) as robot:
        yield robot


simulated_go2 = functools.partial(simulated, "go2")
