"""Simulated Feetech servos on a pseudo-terminal, served by a thread of the test's own process."""

import contextlib
import dataclasses
import threading

import numpy as np
import pytest

pytest.importorskip("serial", reason="pyserial is not installed: it is the extra `feetech`")

from robotrl.assess.feetech.servo import calibrated_servos
from robotrl.assess.feetech.terminal import Terminal
from robotrl.drivers.feetech.calibration import write_calibration
from robotrl.runtime.profile import load_profile

# The end stops in the maker's model.
RANGES = {
    "shoulder_pan": (-1.91986, 1.91986),
    "shoulder_lift": (-1.74533, 1.74533),
    "elbow_flex": (-1.69, 1.69),
    "wrist_flex": (-1.65806, 1.65806),
    "wrist_roll": (-2.74385, 2.84121),
    "gripper": (-0.17453, 1.74533),
}


class BareServos:
    """A SimulatedArm without physics: a powered shaft is at once at its target, and a limp one stays put."""

    def __init__(self, seed=0):
        self.servos, self.calibration = calibrated_servos(RANGES, seed)
        self.terminal, self.angles = Terminal(self.servos), [0.1, -0.5, 0.6, 0.9, -0.2, 0.4]
        self.step(0.0)

    def step(self, seconds):
        for i, servo in enumerate(self.servos):
            if seconds and servo.target is not None:
                self.angles[i] = servo.target
            servo.sense(self.angles[i])
        return self.terminal.serve()

    def close(self):
        self.terminal.close()


class ArmOnTheWire:
    """Serves `arm`, whose time passes only in `advance`. Hold `lock` to change it. `packets` is all that came."""

    def __init__(self, arm, folder):
        self.arm, self.packets, self.lock = arm, [], threading.RLock()
        self.port, self.calibration = folder / "ttyACM0", folder / "follower.json"
        write_calibration(arm.calibration, self.calibration)
        self._thread = None
        self.plug_in()

    def profile(self, base="so101", **connection):
        """A reply may take as long as a busy machine needs, so a test that awaits silence sets `reply_timeout`."""
        profile = load_profile(base, [f"port={self.port}", f"calibration={self.calibration}", "reply_timeout=10"])
        return dataclasses.replace(profile, connection=profile.connection | connection)

    @property
    def powered(self):
        return [servo.target is not None for servo in self.arm.servos]

    def advance(self, seconds):
        with self.lock:
            self.packets += self.arm.step(0.0) + self.arm.step(seconds)

    def unplug(self):
        if self._thread:
            thread, self._thread = self._thread, None
            thread.join()
            self.arm.close()
            self.port.unlink()
            self.arm.terminal = Terminal(self.arm.servos)  # that no program has opened

    def close(self):
        self.unplug()
        self.arm.close()

    def plug_in(self):
        def serve():
            while self._thread:
                self.arm.terminal.wait(0.02)
                self.advance(0.0)

        self.port.symlink_to(self.arm.terminal.port)
        self._thread = threading.Thread(target=serve, daemon=True)
        self._thread.start()


def on_the_wire(arm, folder):
    return contextlib.closing(ArmOnTheWire(arm, folder))


def simulated_so101(folder, model=None, *, cube=False, **options):
    from robotrl.assess.feetech.arm import SimulatedArm
    from robotrl.assess.simulator import Simulator
    from robotrl.robots.description import load_robot

    return on_the_wire(SimulatedArm(Simulator(load_robot("so101"), model, cube=cube), **options), folder)


def cube_and_goal(policy, seed):
    """Anywhere that the policy was trained on."""
    dice, ranges = np.random.default_rng(seed), policy.manifest.command_ranges
    return [dice.uniform(*np.transpose(ranges[name])).tolist() for name in ("object_pos", "goal_pos")]
