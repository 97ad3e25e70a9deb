"""The rules by which PX4 and ArduPilot take setpoints, and give them up."""

import math

import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from robotrl.assess.airframe import Airframe
from robotrl.assess.mavlink.vehicle import Message, SimulatedAutopilot

OFFBOARD_PROOF_S = OFFBOARD_LOSS_S = 1.0
GUIDED_TIMEOUT_S = 3.0
SPOOL_S = 0.5
FASTEST_CLIMB = 2.5


class SimulatedPx4(SimulatedAutopilot):
    """Offboard needs a second of setpoints first. A second without any, and it lands, as with COM_OBL_RC_ACT at 4."""

    code = mavlink.MAV_AUTOPILOT_PX4
    obeying_mode, landing_mode, pilots_mode = 6 << 16, 4 << 16 | 6 << 24, 3 << 16
    hover_parameter = "MPC_THR_HOVER"
    estimator_status = mavlink.MAVLINK_MSG_ID_ESTIMATOR_STATUS
    _streaming_since = math.inf

    def _custom_mode(self, main: int, sub: int) -> int:
        return main << 16 | sub << 24

    def _allows_obeying_mode(self) -> bool:
        return self.setpoint_age < 0.5 and self.airframe.time - self._streaming_since >= OFFBOARD_PROOF_S

    def _hear_setpoint(self, message: Message) -> None:
        if self.setpoint_age > 0.5:
            self._streaming_since = self.airframe.time
        self._keep_setpoint(message)

    def _obey(self) -> None:
        if self.setpoint_age > OFFBOARD_LOSS_S:
            self.mode = self.landing_mode
        self.airframe.drive(self._rates, self._force(self._throttle))


class SimulatedArduPilot(SimulatedAutopilot):
    """Thrust is a climb rate without bit 3 of GUID_OPTIONS. Three seconds without a setpoint, and it hovers."""

    code = mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA
    obeying_mode, landing_mode, pilots_mode = 4, 9, 5
    hover_parameter = "MOT_THST_HOVER"
    estimator_status = mavlink.MAVLINK_MSG_ID_EKF_STATUS_REPORT

    def __init__(self, airframe: Airframe, port: int = 0, system: int = 1, thrust_curve: float = 0.0) -> None:
        super().__init__(airframe, port, system, thrust_curve)
        self.parameters |= {"GUID_OPTIONS": 8, "ATC_ANGLE_BOOST": 1}
        self._spooled_at = math.inf

    def _custom_mode(self, main: int, sub: int) -> int:
        return main

    def _allows_obeying_mode(self) -> bool:
        return self.airframe.has_position or not self.armed

    def _hear_setpoint(self, message: Message) -> None:
        if self.mode == self.obeying_mode:
            self._keep_setpoint(message)

    def _obey(self) -> None:
        airframe, throttle = self.airframe, self._throttle
        if airframe.on_ground and throttle <= 0:
            self._spooled_at = airframe.time + SPOOL_S
        if airframe.on_ground and airframe.time < self._spooled_at:
            airframe.drive(np.zeros(3), 0.0)
        elif self.setpoint_age > GUIDED_TIMEOUT_S:
            airframe.steady(0.0)
        elif not round(self.parameters["GUID_OPTIONS"]) & 8:
            airframe.steady(FASTEST_CLIMB * (2 * throttle - 1))
        else:
            boost = 1 / max(airframe.cos_tilt, 0.1) if self.parameters["ATC_ANGLE_BOOST"] else 1
            airframe.drive(self._rates, self._force(boost * throttle))


AUTOPILOTS: dict[str, type[SimulatedAutopilot]] = {"px4": SimulatedPx4, "ardupilot": SimulatedArduPilot}
