"""What the simulated autopilots share: the wire, the streams and the commands.

It turns frames with matrices, and has numbers of its own, so that it cannot share a mistake with the driver.
"""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from robotrl.assess.airframe import Airframe
from robotrl.assess.radio import LoopbackRadio
from robotrl.runtime.rotations import quat_from_rpy, rotation_matrix
from robotrl.runtime.signals import Array

Message = Any

ENU_TO_NED = np.array([[0.0, 1, 0], [1, 0, 0], [0, 0, -1]])
FLU_TO_FRD = np.diag([1.0, -1, -1])
HEARTBEAT_S = 1.0
LANDING_SPEED = 0.6
DISARM_AFTER_LANDING_S = 1.0
FORCE = 21196
HEALTHY_FLAGS, BLIND_FLAGS = 0b0110_1111, 0b1010_0101  # blind: attitude and height, and "constant position"


class SimulatedAutopilot(ABC):
    """Of what the driver needs it streams only its heartbeat, once a second, until it is asked for more.

    Force is proportional to `thrust_curve * throttle² + (1 - thrust_curve) * throttle`.
    """

    code: int
    obeying_mode: int  # modes are as the heartbeat's custom_mode has them
    landing_mode: int
    pilots_mode: int
    hover_parameter: str
    estimator_status: int

    def __init__(self, airframe: Airframe, port: int = 0, system: int = 1, thrust_curve: float = 0.0) -> None:
        self.airframe, self.radio, self._curve = airframe, LoopbackRadio(port), thrust_curve
        self.mav = mavlink.MAVLink(self.radio, system, 1)
        self.mav.robust_parsing = True
        self.armed, self.mode = False, self.pilots_mode
        self.kind = mavlink.MAV_TYPE_QUADROTOR
        self.prearm_failure = ""
        self.battery_percent = 90
        hover = max(np.roots([thrust_curve, 1 - thrust_curve, -airframe.weight / airframe.max_thrust]))
        self.parameters: dict[str, float] = {self.hover_parameter: float(hover)}
        self._rates, self._throttle, self._setpoint_at = np.zeros(3), 0.0, -math.inf
        self._periods = {mavlink.MAVLINK_MSG_ID_HEARTBEAT: HEARTBEAT_S}
        self._due: dict[int, float] = {}
        self._landing_until = math.inf

    @property
    def connection(self) -> dict[str, str]:
        return {"address": f"udpout:127.0.0.1:{self.radio.port}"}

    @property
    def obeying(self) -> bool:
        return self.armed and self.mode == self.obeying_mode

    @property
    def setpoint_age(self) -> float:
        return self.airframe.time - self._setpoint_at

    @property
    def status(self) -> str:
        names = {self.obeying_mode: "offboard", self.landing_mode: "landing"}
        return f"{'armed' if self.armed else 'disarmed'}, {names.get(self.mode, 'with the pilot')}"

    def step(self, seconds: float) -> None:
        """Listen, move and report."""
        for datagram in self.radio.receive():
            for message in self.mav.parse_buffer(datagram) or ():
                addressed = getattr(message, "target_system", 0), getattr(message, "target_component", 0)
                if addressed[0] in (0, self.mav.srcSystem) and addressed[1] in (0, 1):
                    self._hear(message)
        self._fly()
        self.airframe.step(seconds)
        now = self.airframe.time
        for number, period in self._periods.items():
            if now + 1e-9 >= (due := self._due.get(number, now)):
                self._due[number] = max(due, now - period) + period
                self._report(number)

    def close(self) -> None:
        self.radio.close()

    @abstractmethod
    def _custom_mode(self, main: int, sub: int) -> int: ...

    @abstractmethod
    def _allows_obeying_mode(self) -> bool: ...

    @abstractmethod
    def _hear_setpoint(self, message: Message) -> None: ...

    @abstractmethod
    def _obey(self) -> None:
        """Fly for one step, armed and in `obeying_mode`."""

    def _keep_setpoint(self, message: Message) -> None:
        if message.type_mask == 128:
            self._rates = FLU_TO_FRD.T @ (message.body_roll_rate, message.body_pitch_rate, message.body_yaw_rate)
            self._throttle, self._setpoint_at = message.thrust, self.airframe.time

    def _force(self, throttle: float) -> float:
        throttle = min(max(throttle, 0.0), 1.0)
        return self.airframe.max_thrust * throttle * (self._curve * throttle + 1 - self._curve)

    def _fly(self) -> None:
        airframe = self.airframe
        if not (self.armed and self.mode == self.landing_mode and airframe.on_ground):
            self._landing_until = airframe.time + DISARM_AFTER_LANDING_S
        self.armed &= airframe.time < self._landing_until
        if self.obeying:
            self._obey()
        elif not self.armed or airframe.on_ground:
            airframe.drive(np.zeros(3), 0.0)
        else:
            airframe.steady(-LANDING_SPEED if self.mode == self.landing_mode else 0.0)

    def _hear(self, message: Message) -> None:
        kind = message.get_type()
        if kind == "SET_ATTITUDE_TARGET":
            self._hear_setpoint(message)
        elif kind == "COMMAND_LONG":
            result, reason = self._command(message)
            self.mav.command_ack_send(
                message.command, result, 0, 0, message.get_srcSystem(), message.get_srcComponent()
            )
            if reason:
                self.mav.statustext_send(mavlink.MAV_SEVERITY_CRITICAL, reason.encode())
        elif kind == "PARAM_REQUEST_READ" and (name := message.param_id) in self.parameters:
            value, index = self.parameters[name], list(self.parameters).index(name)
            self.mav.param_value_send(name.encode(), value, mavlink.MAV_PARAM_TYPE_REAL32, len(self.parameters), index)
        elif kind == "VISION_POSITION_ESTIMATE":
            turn = rotation_matrix(quat_from_rpy((message.roll, message.pitch, message.yaw)))
            position = ENU_TO_NED.T @ (message.x, message.y, message.z)
            self.airframe.see_pose(position, quat_from_matrix(ENU_TO_NED.T @ turn @ FLU_TO_FRD))

    def _command(self, message: Message) -> tuple[int, str]:
        if message.command == 511 and message.param1 != mavlink.MAVLINK_MSG_ID_HEARTBEAT:
            self._periods[round(message.param1)] = message.param2 / 1e6
        elif message.command == 512:
            self._report(round(message.param1))
        elif message.command == 176 and round(message.param1) & 1:
            mode = self._custom_mode(round(message.param2), round(message.param3))
            if mode == self.obeying_mode and not self._allows_obeying_mode():
                return mavlink.MAV_RESULT_TEMPORARILY_REJECTED, ""
            self.mode = mode
        elif message.command == 400 and message.param1 == 1:
            if self.prearm_failure and not self.armed:
                return mavlink.MAV_RESULT_FAILED, self.prearm_failure
            self.armed = True
        elif message.command == 400:
            if not self.airframe.on_ground and message.param2 != FORCE:
                return mavlink.MAV_RESULT_FAILED, "Disarming denied: not landed"
            self.armed = False
        else:
            return mavlink.MAV_RESULT_UNSUPPORTED, ""
        return mavlink.MAV_RESULT_ACCEPTED, ""

    def _report(self, number: int) -> None:
        airframe, mav, milliseconds = self.airframe, self.mav, round(1000 * self.airframe.time) % 2**32
        position, quat, velocity, gyro = airframe.estimate()
        flags = HEALTHY_FLAGS if airframe.has_position else BLIND_FLAGS
        if number == mavlink.MAVLINK_MSG_ID_HEARTBEAT:
            state = mavlink.MAV_STATE_ACTIVE if self.armed else mavlink.MAV_STATE_STANDBY
            mav.heartbeat_send(self.kind, self.code, 1 | 128 * self.armed, self.mode, state)
        elif number == mavlink.MAVLINK_MSG_ID_ATTITUDE_QUATERNION:
            turn = ENU_TO_NED @ rotation_matrix(quat) @ FLU_TO_FRD.T
            mav.attitude_quaternion_send(milliseconds, *quat_from_matrix(turn), *FLU_TO_FRD @ gyro)
        elif number == mavlink.MAVLINK_MSG_ID_LOCAL_POSITION_NED:
            mav.local_position_ned_send(milliseconds, *ENU_TO_NED @ position, *ENU_TO_NED @ velocity)
        elif number == mavlink.MAVLINK_MSG_ID_EXTENDED_SYS_STATE:
            mav.extended_sys_state_send(0, 1 if airframe.on_ground else 2)
        elif number == mavlink.MAVLINK_MSG_ID_SYS_STATUS:
            mav.sys_status_send(0, 0, 0, 0, 16000, -1, self.battery_percent, 0, 0, 0, 0, 0, 0)
        elif number == self.estimator_status == mavlink.MAVLINK_MSG_ID_ESTIMATOR_STATUS:
            mav.estimator_status_send(1000 * milliseconds, flags, *[0.1] * 8)
        elif number == self.estimator_status == mavlink.MAVLINK_MSG_ID_EKF_STATUS_REPORT:
            mav.ekf_status_report_send(flags, *[0.1] * 5)


def quat_from_matrix(turn: Array) -> Array:
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = turn
    # Each row is a multiple of the quaternion, and the one with the largest diagonal is the most exact.
    rows = np.array(
        [
            [1 + xx + yy + zz, zy - yz, xz - zx, yx - xy],
            [zy - yz, 1 + xx - yy - zz, xy + yx, xz + zx],
            [xz - zx, xy + yx, 1 - xx + yy - zz, yz + zy],
            [yx - xy, xz + zx, yz + zy, 1 - xx - yy + zz],
        ]
    )
    row = rows[rows.diagonal().argmax()]
    return row / np.linalg.norm(row)
