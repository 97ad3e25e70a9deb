"""A driver for a robot that speaks JSON over UDP, as udp_robot.py does."""

import contextlib
import json
import socket
from dataclasses import dataclass

import numpy as np

from robotrl.runtime.driver import Driver, JointCommand, Reading, Setup
from robotrl.settings import from_mapping


@dataclass(frozen=True)
class Connection:
    host: str
    port: int


class UdpDriver(Driver):
    keeps_last_command = True  # so a watchdog in another process stops the robot if the loop dies

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        where = from_mapping(Connection, setup.profile.connection, "the profile's connection")
        self.link, self.latest = socket.socket(type=socket.SOCK_DGRAM), Reading()
        self.link.connect((where.host, where.port))
        self.link.setblocking(False)

    def read(self) -> Reading:
        with contextlib.suppress(BlockingIOError, ConnectionRefusedError):
            self.link.send(b"{}")  # asks for a report, and moves nothing
            while True:
                report = json.loads(self.link.recv(65536))
                signals = {name: np.array(report[name]) for name in ("imu_quat", "imu_gyro")}
                for name in ("joint_pos", "joint_vel"):
                    signals[name] = np.array([report[name][motor] for motor in self.setup.motors])
                self.latest = Reading(signals, arrived=dict.fromkeys(signals, self.setup.clock()))
        return self.latest

    def write(self, command: JointCommand) -> None:
        rows = np.transpose(command).tolist()  # for each motor: position, velocity, kp and kd
        with contextlib.suppress(BlockingIOError, ConnectionRefusedError):  # the loop notices the silence
            self.link.send(json.dumps(dict(zip(self.setup.motors, rows, strict=True))).encode())

    def close(self) -> None:
        self.link.close()
