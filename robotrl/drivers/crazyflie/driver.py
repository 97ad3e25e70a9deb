"""The `crazyflie` driver."""

import enum
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from cflib.crazyflie import Crazyflie
from cflib.utils.encoding import decompress_quaternion

from robotrl.drivers.crazyflie.session import HEALTH, STATE, Session
from robotrl.errors import InputError
from robotrl.runtime.driver import FLIGHT_SIGNALS, Reading, Setup, Vehicle
from robotrl.runtime.flight_driver import FlightCommand, FlightDriver, RateCommand
from robotrl.runtime.signals import Array, Signals
from robotrl.settings import Checked, Positive, from_mapping

FULL_THRUST = 65535
LOWEST_THRUST, HIGHEST_THRUST = 10001, 60000  # what cflib calls 0 % and 100 %
EMPTY_VOLTS, FULL_VOLTS = 3.0, 4.2
KALMAN, PID = "2", "1"
RETRY_S = 0.2
OLDEST_HEALTH_S = 2.0


class Info(enum.IntFlag):
    """The firmware's `supervisor.info`."""

    ARMED = 0x002
    ARMS_ITSELF = 0x004
    CAN_FLY = 0x008
    FLYING = 0x010  # a motor has run in the last two seconds
    TUMBLED = 0x020
    LOCKED = 0x040
    CRASHED = 0x080
    DECK_FAULT = 0x800


TROUBLES = {
    Info.LOCKED: "is locked, and must be restarted",
    Info.TUMBLED: "has tumbled",
    Info.CRASHED: "has crashed, and must be restarted",
    Info.DECK_FAULT: "has a faulty deck",
}


@dataclass(frozen=True)
class Connection(Checked):
    uri: str
    max_variance: Positive = 0.05  # of the estimate's horizontal velocity and its height, in SI units


class CrazyflieDriver(FlightDriver):
    takes_pose = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._connection = from_mapping(Connection, setup.profile.connection, "the profile's connection")
        if lacking := [name for name in setup.signals if name not in FLIGHT_SIGNALS]:
            raise InputError(f"the crazyflie driver has no signal {lacking[0]!r}")
        self._session = Session(self._connection.uri, setup.clock)
        self._info = Info(0)
        self._ours = self._arming = self._commanded = False
        self._refusal = ""
        self._asked_at = self._estimator_set_at = -math.inf

    def read(self) -> Reading:
        now, (arrived, state), (_, health) = self.setup.clock(), self._session.logs[STATE], self._session.logs[HEALTH]
        missing = self._session.problem if now - arrived > self.setup.profile.limits.max_age else ""
        if state is None or health is None:
            return Reading(missing=self._session.problem)
        self._info = info = Info(state["supervisor.info"])
        ready = Info.ARMED | Info.CAN_FLY in info
        trouble = next((f"the Crazyflie {text}" for flag, text in TROUBLES.items() if flag in info), "")
        if self._arming:
            self._refusal = trouble
        self._ours &= not self._refusal and (ready or self._arming)
        self._arming &= self._ours and not ready
        vehicle = Vehicle(
            arrived,
            # One with brushed motors is always armed, in the firmware's sense.
            armed=Info.ARMED in info and (Info.ARMS_ITSELF not in info or Info.FLYING in info or self._ours),
            obeying=self._ours and ready,
            mode="ready" if ready else "disarmed",
            fault=trouble,
            refusal=self._refusal,
            estimate_problem=self._estimate_problem(now),
        )
        self._commanded &= self._ours or vehicle.armed
        charge = (health["pm.vbat"] - EMPTY_VOLTS) / (FULL_VOLTS - EMPTY_VOLTS)
        signals, battery = _signals(state), min(max(charge, 0.0), 1.0)
        return Reading(signals, dict.fromkeys(signals, arrived), missing, battery=battery, vehicle=vehicle)

    def arm(self) -> None:
        self._refusal, controller = "", self._session.parameters.get("stabilizer.controller")
        if Info.FLYING in self._info:
            self._refusal = "the Crazyflie's motors are running already, or were two seconds ago"
        elif controller != PID:
            self._refusal = f"stabilizer.controller is {controller}, and rates need the PID controller, {PID}"
        self._ours = self._arming = self._commanded = not self._refusal

    def write(self, command: FlightCommand) -> None:
        assert isinstance(command, RateCommand)
        if not self._ours:
            return
        if self._arming and Info.ARMED not in self._info and self.setup.clock() - self._asked_at >= RETRY_S:
            self._asked_at = self.setup.clock()
            self._session.post("arming", lambda crazyflie: crazyflie.supervisor.send_arming_request(True))
        if self._arming or (command.thrust == 0 and not command.body_rates.any()):  # 0 % is not off
            self._session.post("setpoint", lambda crazyflie: crazyflie.commander.send_stop_setpoint())
            return
        roll, pitch, yaw = np.degrees(command.body_rates).tolist()
        share = (command.throttle * FULL_THRUST - LOWEST_THRUST) / (HIGHEST_THRUST - LOWEST_THRUST)
        percent = 100 * min(max(share, 0.0), 1.0)
        self._session.post(
            "setpoint", lambda crazyflie: crazyflie.commander.send_setpoint_manual(roll, pitch, yaw, percent, rate=True)
        )

    def disarm(self) -> None:
        self._ours = self._arming = False
        if not self._commanded:  # if it flies, it is someone else's
            return
        self._session.post("setpoint", _stop)
        if Info.ARMS_ITSELF not in self._info:
            self._session.post("arming", lambda crazyflie: crazyflie.supervisor.send_arming_request(False))

    def send_pose(self, position: Array, quat: Array) -> None:
        xyz, (w, x, y, z), now = position.tolist(), quat.tolist(), self.setup.clock()
        self._session.post("pose", lambda crazyflie: crazyflie.extpos.send_extpose(*xyz, x, y, z, w))
        # With no positioning deck it starts on an estimator that ignores poses.
        if not self._runs_kalman() and Info.FLYING not in self._info and now - self._estimator_set_at >= RETRY_S:
            self._estimator_set_at = now
            self._session.post("estimator", lambda crazyflie: crazyflie.param.set_value("stabilizer.estimator", KALMAN))

    def close(self) -> None:
        self._session.close()

    def _runs_kalman(self) -> bool:
        return self._session.parameters.get("stabilizer.estimator") == KALMAN

    def _estimate_problem(self, now: float) -> str:
        arrived, health = self._session.logs[HEALTH]
        if not self._runs_kalman():
            return "it runs no Kalman filter: fit a positioning deck, or use motion capture"
        if health is None or now - arrived > OLDEST_HEALTH_S:
            return "it does not report its variance"
        # Not the horizontal position's, which under optical flow grows for ever.
        for name in HEALTH[:3]:
            if not health[name] <= self._connection.max_variance:
                return f"its variance {name} is {health[name]:.2g}, above {self._connection.max_variance}"
        return ""


def _stop(crazyflie: Crazyflie) -> None:
    crazyflie.commander.send_stop_setpoint()
    crazyflie.commander.send_notify_setpoint_stop()  # or it takes the silence for a lost link, and locks


def _signals(state: dict[str, Any]) -> Signals:
    def thousandths(*names: str) -> Array:
        return np.array([state[f"stateEstimateZ.{name}"] for name in names]) / 1000

    return {
        "imu_quat": np.roll(decompress_quaternion(state["stateEstimateZ.quat"]), 1),
        "imu_gyro": thousandths("rateRoll", "ratePitch", "rateYaw") * [1, -1, 1],
        "base_pos": thousandths("x", "y", "z"),
        "base_vel": thousandths("vx", "vy", "vz"),
    }
