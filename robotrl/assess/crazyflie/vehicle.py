"""A simulated Crazyflie, with the firmware's timeouts and locks. It uses neither cflib nor the driver."""

import contextlib
import math
import struct

import numpy as np

from robotrl.assess.airframe import Airframe
from robotrl.assess.crazyflie.tables import DATA, Logs, Parameters
from robotrl.assess.radio import LoopbackRadio
from robotrl.runtime.signals import Array

PARAMETERS, COMMANDER, MEMORY, LOGS, LOCALIZATION, SETPOINTS, SUPERVISOR, PLATFORM, LINK = 2, 3, 4, 5, 6, 7, 9, 13, 15
STOP, MANUAL, POSE = 0, 11, 8
ARM, EMERGENCY_STOP = 1, 3
COMPLEMENTARY, KALMAN = 1, 2
LEVEL_AFTER_S, LOCK_AFTER_S = 0.5, 2.0  # without a setpoint
FLYING_FOR_S = 2.0  # after the motors last ran
TUMBLED_COS_TILT = -0.2
ESTIMATES = ("x", "y", "z", "vx", "vy", "vz", "rateRoll", "ratePitch", "rateYaw")
VARIANCES = ("kalman.varPX", "kalman.varPY", "kalman.varZ")
LOG_LETTERS = (
    {f"stateEstimateZ.{name}": "h" for name in ESTIMATES}
    | {"stateEstimateZ.quat": "I", "supervisor.info": "H", "pm.vbat": "f"}
    | dict.fromkeys(VARIANCES, "f")
)


class SimulatedCrazyflie:
    """With brushed motors it arms itself. It obeys only the setpoints `stop`, `manual` and plain zero thrust."""

    def __init__(self, airframe: Airframe, port: int = 0, brushless: bool = False) -> None:
        self.airframe, self.radio, self._brushless = airframe, LoopbackRadio(port), brushless
        self.armed, self.locked, self.crashed = not brushless, False, False
        self.protocol, self.volts = 12, 4.0
        self.parameters = {"stabilizer.estimator": COMPLEMENTARY if airframe.mocap else KALMAN}
        self.parameters["stabilizer.controller"] = 1
        self._tables: dict[int, Parameters | Logs] = {PARAMETERS: Parameters(self.parameters)}
        self._tables[LOGS] = self._logs = Logs(LOG_LETTERS)
        self._rates: Array | None = np.zeros(3)  # None levels it
        self._thrust = 0
        self._setpoint_at: float | None = None  # None while the idle high-level commander keeps it fresh
        self._motors_ran_at = -math.inf
        self._levelling = False

    @property
    def connection(self) -> dict[str, str]:
        return {"uri": f"udp://127.0.0.1:{self.radio.port}"}

    @property
    def obeying(self) -> bool:
        return self.armed and self._thrust > 0

    @property
    def flying(self) -> bool:
        return self.armed and self.airframe.time - self._motors_ran_at < FLYING_FOR_S

    @property
    def setpoint_age(self) -> float:
        return 0.0 if self._setpoint_at is None else self.airframe.time - self._setpoint_at

    @property
    def status(self) -> str:
        return "locked" if self.locked else "crashed" if self.crashed else "flying" if self.flying else "idle"

    def step(self, seconds: float) -> None:
        """Listen, move and report."""
        for packet in self.radio.receive():
            with contextlib.suppress(LookupError, struct.error):  # malformed
                port, channel = packet[0] >> 4, packet[0] & 3
                if (answer := self._hear(port, channel, packet[1:])) is not None:
                    self._send(port, channel, answer)
        self._fly()
        self.airframe.step(seconds)
        for block in self._logs.due(self.airframe.time, self._measure):
            self._send(LOGS, DATA, block)

    def close(self) -> None:
        self.radio.close()

    def _send(self, port: int, channel: int, data: bytes) -> None:
        self.radio.write(bytes([port << 4 | channel]) + data)

    def _hear(self, port: int, channel: int, data: bytes) -> bytes | None:
        if port in self._tables:
            return self._tables[port].answer(channel, data)
        if port == LINK:
            return b"Bitcraze Crazyflie" if channel == 1 else data
        if (port, channel) == (PLATFORM, 1):
            return bytes([data[0], self.protocol])
        if (port, channel) == (MEMORY, 0):
            return bytes([data[0], 0])
        if (port, channel, data[0]) == (SUPERVISOR, 1, ARM):
            self.armed = bool(data[1]) and not (self.locked or self.crashed or self._tumbled)
            return bytes([0x80 | ARM, self.armed == bool(data[1]), self.armed])
        if (port, channel, data[0]) == (SUPERVISOR, 1, EMERGENCY_STOP):
            self.locked = True
        elif (port, channel, data[0]) == (SETPOINTS, 0, MANUAL):
            roll, pitch, yaw, self._thrust, holds_rates = struct.unpack("<fffHB", data[1:])
            # The firmware's pitch is nose up, against the body's left axis.
            self._rates = np.radians([roll, -pitch, yaw]) if holds_rates else None
            self._setpoint_at = self.airframe.time
        elif (port, channel, data[0]) == (SETPOINTS, 0, STOP) or (port == COMMANDER and data[-2:] == b"\0\0"):
            self._thrust, self._setpoint_at = 0, self.airframe.time
        elif (port, channel) == (SETPOINTS, 1):
            self._thrust, self._setpoint_at = 0, None
        elif (port, channel, data[0]) == (LOCALIZATION, 1, POSE) and self.parameters["stabilizer.estimator"] == KALMAN:
            *position, x, y, z, w = struct.unpack("<7f", data[1:])
            self.airframe.see_pose(np.array(position), np.array([w, x, y, z]))
        return None

    @property
    def _tumbled(self) -> bool:
        return self.airframe.cos_tilt < TUMBLED_COS_TILT

    def _fly(self) -> None:
        # Once it levels, only a setpoint saves it from the lock, even with its motors off.
        self._levelling = (self.flying or self._levelling) and self.setpoint_age > LEVEL_AFTER_S
        self.locked |= self._levelling and self.setpoint_age > LOCK_AFTER_S
        self.crashed |= self.flying and self._tumbled
        self.armed = (self.armed or not self._brushless) and not (self.locked or self.crashed or self._tumbled)
        if not self.obeying:
            self.airframe.drive(np.zeros(3), 0.0)
            return
        self._motors_ran_at = self.airframe.time
        rates = self.airframe.levelling_rates() if self._levelling or self._rates is None else self._rates
        self.airframe.drive(rates, self.airframe.max_thrust * self._thrust / 65535)

    def _measure(self) -> dict[str, float]:
        position, quat, velocity, gyro = self.airframe.estimate()
        thousandths = (1000 * np.concatenate([position, velocity, gyro * (1, -1, 1)])).astype(int).astype(np.int16)
        can_arm = not (self.armed or self.locked or self.crashed or self._tumbled)
        bits = can_arm, self.armed, not self._brushless, self.armed, self.flying, self._tumbled, self.locked
        return {
            **{f"stateEstimateZ.{name}": int(value) for name, value in zip(ESTIMATES, thousandths, strict=True)},
            "stateEstimateZ.quat": _compressed(np.roll(quat, -1)),
            "supervisor.info": sum(bit << place for place, bit in enumerate((*bits, self.crashed))),
            "pm.vbat": self.volts,
            **dict.fromkeys(VARIANCES, 2e-4 if self.airframe.has_position else 1.0),
        }


def _compressed(xyzw: Array) -> int:
    """The largest part's index in two bits; then for each of the others a sign, and nine bits of size."""
    word = largest = int(np.abs(xyzw).argmax())
    for part in np.delete(xyzw, largest) * np.sign(xyzw[largest]):
        word = word << 10 | int(part < 0) << 9 | round(511 * math.sqrt(2) * abs(part))
    return word
