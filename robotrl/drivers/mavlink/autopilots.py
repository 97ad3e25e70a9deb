"""How PX4 and ArduPilot differ."""

from collections.abc import Mapping
from dataclasses import dataclass

from pymavlink.dialects.v20 import ardupilotmega as mavlink

Mode = tuple[int, int]  # main mode and sub-mode, as MAV_CMD_DO_SET_MODE takes them

THRUST_AS_THRUST = 8  # a bit of GUID_OPTIONS
HOVER_TOLERANCE = 0.15


@dataclass(frozen=True)
class Autopilot:
    name: str
    code: int  # in its heartbeat
    modes: Mapping[Mode, str]
    obeying_mode: Mode
    landing_mode: Mode
    estimator_status: str  # the message that has the estimator's flags
    hover_parameter: str
    other_parameters: tuple[str, ...] = ()

    @property
    def parameters(self) -> tuple[str, ...]:
        return (self.hover_parameter, *self.other_parameters)

    def mode(self, custom_mode: int) -> Mode:
        return (custom_mode >> 16 & 0xFF, custom_mode >> 24) if self is PX4 else (custom_mode, 0)

    def mode_name(self, mode: Mode) -> str:
        return self.modes.get(mode, f"mode {mode[0]}.{mode[1]}")

    def objection(self, parameters: Mapping[str, float], hover_throttle: float | None) -> str:
        """Why our thrust would not mean to it what it means to us."""
        options = round(parameters.get("GUID_OPTIONS", THRUST_AS_THRUST))
        if not options & THRUST_AS_THRUST:
            return (
                f"with GUID_OPTIONS at {options}, {self.name} would take thrust for a climb rate: "
                f"set it to {options | THRUST_AS_THRUST}"
            )
        own = parameters[self.hover_parameter]
        if hover_throttle is not None and not abs(hover_throttle - own) <= HOVER_TOLERANCE * own:
            return (
                f"the profile's hover_throttle is {hover_throttle:.2f}, and {self.name}'s {self.hover_parameter} "
                f"is {own:.2f}: measure it, and set both"
            )
        return ""


PX4 = Autopilot(
    "PX4",
    mavlink.MAV_AUTOPILOT_PX4,
    {
        (1, 0): "Manual",
        (2, 0): "Altitude",
        (3, 0): "Position",
        (4, 3): "Hold",
        (4, 4): "Mission",
        (4, 5): "Return",
        (4, 6): "Land",
        (5, 0): "Acro",
        (6, 0): "Offboard",
        (7, 0): "Stabilized",
    },
    obeying_mode=(6, 0),
    landing_mode=(4, 6),
    estimator_status="ESTIMATOR_STATUS",
    hover_parameter="MPC_THR_HOVER",
)
ARDUPILOT = Autopilot(
    "ArduPilot",
    mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA,
    {(number, 0): mode.name.removeprefix("COPTER_MODE_") for number, mode in mavlink.enums["COPTER_MODE"].items()},
    obeying_mode=(4, 0),
    landing_mode=(9, 0),
    estimator_status="EKF_STATUS_REPORT",
    hover_parameter="MOT_THST_HOVER",
    other_parameters=("GUID_OPTIONS", "ATC_ANGLE_BOOST"),
)
AUTOPILOTS = {"px4": PX4, "ardupilot": ARDUPILOT}
