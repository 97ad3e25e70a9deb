"""A driver that costs next to nothing, so that benchmarks/runtime.py times the runtime alone."""

import time
from pathlib import Path

import numpy as np

from robotrl.runtime.driver import Driver, JointCommand, Operator, Reading, Setup


class StillRobot(Driver):
    """It reports all that a Go2 does, so that every guard has work, and it needs the watchdog."""

    keeps_last_command = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        count, pose = len(setup.motors), np.array(setup.profile.connection["pose"])
        signals = {"joint_pos": pose, "joint_vel": 0 * pose, "imu_quat": np.eye(4)[0], "imu_gyro": np.zeros(3)}
        self._reading = Reading(
            signals,
            motor_temperature=np.full(count, 40.0),
            motor_error=np.zeros(count, int),
            battery=0.8,
            operator=Operator(0.0),
        )
        self._operator = vars(self._reading.operator)

    def read(self) -> Reading:
        now = self._operator["arrived"] = self.setup.clock()
        self._reading.arrived = dict.fromkeys(self._reading.signals, now)
        return self._reading

    def write(self, command: JointCommand) -> None:
        if self.setup.watchdog:
            now = time.monotonic()
            with Path(self.setup.profile.connection["stops"]).open("a") as stops:
                print(now, file=stops)
