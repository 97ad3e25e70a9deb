"""What the autopilot has said, and the asking for it."""

import math
from collections import Counter

import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from robotrl.drivers.mavlink.autopilots import Autopilot
from robotrl.drivers.mavlink.frames import swap_body, swap_orientation, swap_world
from robotrl.drivers.mavlink.port import Message, Port
from robotrl.runtime.driver import Reading

ROUND_S = 0.5  # between our heartbeats, and between askings
STATUS_HZ = 10
OLDEST_STATUS_S = 2.0
MULTIROTORS = {
    getattr(mavlink, f"MAV_TYPE_{name}")
    for name in ("TRICOPTER", "QUADROTOR", "HEXAROTOR", "OCTOROTOR", "DECAROTOR", "DODECAROTOR")
}
# Any one flag of each will do. ArduPilot's EKF_ flags have the same values.
ESTIMATES = {
    "attitude": mavlink.ESTIMATOR_ATTITUDE,
    "horizontal position": mavlink.ESTIMATOR_POS_HORIZ_REL | mavlink.ESTIMATOR_POS_HORIZ_ABS,
    "horizontal velocity": mavlink.ESTIMATOR_VELOCITY_HORIZ,
    "height": mavlink.ESTIMATOR_POS_VERT_ABS | mavlink.ESTIMATOR_POS_VERT_AGL,
    "vertical velocity": mavlink.ESTIMATOR_VELOCITY_VERT,
}


class Telemetry:
    def __init__(self, port: Port, autopilot: Autopilot, control_hz: float) -> None:
        self._port, self._autopilot = port, autopilot
        self.heard = -math.inf
        self.misfit = ""  # why this is not the vehicle that the profile describes
        self.parameters: dict[str, float] = {}
        self._newest: dict[str, tuple[float, Message]] = {}
        self._rates = dict.fromkeys(("ATTITUDE_QUATERNION", "LOCAL_POSITION_NED"), control_hz)
        self._rates |= dict.fromkeys((autopilot.estimator_status, "EXTENDED_SYS_STATE", "SYS_STATUS"), STATUS_HZ)
        self._counts: Counter[str] = Counter()
        self._round_at = -math.inf

    def hear(self, message: Message, now: float) -> None:
        kind = message.get_type()
        if kind == "HEARTBEAT":
            self.misfit = self._misfit(message)
        elif kind == "PARAM_VALUE" and message.param_id in self._autopilot.parameters:
            if math.isfinite(message.param_value):
                self.parameters[message.param_id] = message.param_value
        elif kind in self._rates:
            self._newest[kind] = now, message
            self._counts[kind] += 1
        self.heard = now

    def ask(self, now: float) -> None:
        """Asking goes on for as long as something is lacking, so a lost request or a restart does no harm."""
        if now - self._round_at < ROUND_S:
            return
        self._round_at, port = now, self._port
        port.mav.heartbeat_send(
            mavlink.MAV_TYPE_ONBOARD_CONTROLLER, mavlink.MAV_AUTOPILOT_INVALID, 0, 0, mavlink.MAV_STATE_ACTIVE
        )
        for kind, rate in self._rates.items():
            if self._counts[kind] < 0.8 * rate * ROUND_S:
                port.command(
                    mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, getattr(mavlink, f"MAVLINK_MSG_ID_{kind}"), 1e6 / rate
                )
        self._counts.clear()
        for name in self.lacking_parameters():
            port.mav.param_request_read_send(*port.target, name.encode(), -1)

    def forget_parameters(self) -> None:
        self.parameters.clear()
        self._round_at = -math.inf

    def lacking_parameters(self) -> list[str]:
        return [name for name in self._autopilot.parameters if name not in self.parameters]

    def reading(self) -> Reading:
        """Its signals and battery."""
        reading = Reading()

        def report(at: float, **signals: np.ndarray) -> None:
            reading.signals |= signals
            reading.arrived |= dict.fromkeys(signals, at)

        if "ATTITUDE_QUATERNION" in self._newest:
            at, m = self._newest["ATTITUDE_QUATERNION"]
            quat, gyro = (m.q1, m.q2, m.q3, m.q4), (m.rollspeed, m.pitchspeed, m.yawspeed)
            report(at, imu_quat=swap_orientation(quat), imu_gyro=swap_body(gyro))
        if "LOCAL_POSITION_NED" in self._newest:
            at, m = self._newest["LOCAL_POSITION_NED"]
            report(at, base_pos=swap_world((m.x, m.y, m.z)), base_vel=swap_world((m.vx, m.vy, m.vz)))
        if "SYS_STATUS" in self._newest and (percent := self._newest["SYS_STATUS"][1].battery_remaining) >= 0:
            reading.battery = percent / 100
        return reading

    def overdue(self, since: float) -> str:
        """The first message that we asked for and have not had since then."""
        return next((kind for kind in list(self._rates)[:2] if self._since(kind, since) is None), "")

    def estimate_problem(self, now: float) -> str:
        name, kind = self._autopilot.name, self._autopilot.estimator_status
        status = self._since(kind, now - OLDEST_STATUS_S)
        if status is None:
            return f"{name} sends no {kind}"
        return next(
            (f"{name} has no valid {what}" for what, flags in ESTIMATES.items() if not status.flags & flags), ""
        )

    def on_ground(self, now: float) -> bool | None:
        status = self._since("EXTENDED_SYS_STATE", now - OLDEST_STATUS_S)
        if status is None or status.landed_state == mavlink.MAV_LANDED_STATE_UNDEFINED:
            return None
        return status.landed_state == mavlink.MAV_LANDED_STATE_ON_GROUND

    def _since(self, kind: str, since: float) -> Message | None:
        at, message = self._newest.get(kind, (since, None))
        return message if at >= since else None

    def _misfit(self, heartbeat: Message) -> str:
        if heartbeat.autopilot != self._autopilot.code:
            return f"the vehicle's autopilot is not {self._autopilot.name}: correct connection.autopilot"
        if heartbeat.type not in MULTIROTORS:  # a plane gives our modes' numbers other meanings
            return f"the vehicle is not a multirotor: its MAV_TYPE is {heartbeat.type}"
        return ""
