"""Who flies the vehicle: taking it over on the ground, and giving it up."""

import math
from collections.abc import Callable
from enum import Enum, auto

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from robotrl.drivers.mavlink.autopilots import Autopilot, Mode
from robotrl.drivers.mavlink.port import Message, Port

STREAM_S = 1.1  # PX4 asks for a second of setpoints before Offboard
RETRY_S = 0.1
BLIND_TRIES = 3  # between heartbeats: an unheard pilot may have taken over, and must not be fought
POLL_S = 0.1  # for heartbeats, which by themselves come only once a second
REASONS_S = 0.3  # the autopilot's reasons may follow its refusal
FORCE = 21196  # lets it disarm in the air


class Phase(Enum):
    THEIRS = auto()
    STREAMING = auto()
    SWITCHING = auto()
    ARMING = auto()
    OBEYING = auto()
    LANDING = auto()
    ABANDONED = auto()  # we gave up arming, but our request may yet be granted


class Authority:
    """Each step is confirmed by a heartbeat. Once another mode is chosen, nothing more is sent until `arm`."""

    def __init__(self, port: Port, autopilot: Autopilot) -> None:
        self._port, self._autopilot = port, autopilot
        self.phase = Phase.THEIRS
        self.armed = False
        self.mode: Mode | None = None
        self._refusal, self._refused_at = "", -math.inf
        self._reasons: dict[str, None] = {}
        self._streaming_since = self._polled_at = self._sent_at = -math.inf
        self._request: tuple[float, ...] = ()
        self._tries = 0
        self._may_be_landing = False  # we have asked, and heard nothing since

    @property
    def takes_setpoints(self) -> bool:
        return self.phase in (Phase.STREAMING, Phase.SWITCHING, Phase.ARMING, Phase.OBEYING)

    def refusal(self, now: float) -> str:
        if not self._refusal or now < self._refused_at:
            return ""
        return f"{self._refusal}: {'; '.join(self._reasons)}" if self._reasons else self._refusal

    def hear(self, message: Message, now: float) -> None:
        kind = message.get_type()
        if kind == "HEARTBEAT":
            self.armed = bool(message.base_mode & mavlink.MAV_MODE_FLAG_SAFETY_ARMED)
            self.mode, self._tries = self._autopilot.mode(message.custom_mode), 0
            self._may_be_landing = False
            self._follow_heartbeat()
        elif kind == "COMMAND_ACK" and message.target_component in (0, self._port.mav.srcComponent):
            self._follow_answer(message, now)
        elif kind == "STATUSTEXT" and message.severity <= mavlink.MAV_SEVERITY_WARNING:
            wanted = self.phase in (Phase.SWITCHING, Phase.ARMING) or now < self._refused_at
            if wanted and len(self._reasons) < 4:
                self._reasons["".join(filter(str.isprintable, message.text)).strip()] = None

    def poll(self, now: float) -> None:
        if self.phase not in (Phase.THEIRS, Phase.ABANDONED) and now - self._polled_at >= POLL_S:
            self._polled_at = now
            self._port.command(mavlink.MAV_CMD_REQUEST_MESSAGE, mavlink.MAVLINK_MSG_ID_HEARTBEAT)

    def arm(self, now: float) -> None:
        self.phase, self._streaming_since = Phase.STREAMING, now
        self._refusal, self._refused_at, self._reasons = "", -math.inf, {}
        self._follow_heartbeat()

    def advance(self, now: float, objection: Callable[[], str]) -> None:
        """After each setpoint."""
        if self.phase is Phase.STREAMING and now - self._streaming_since >= STREAM_S:
            if reason := objection():
                self._refuse(reason)
            else:
                self.phase = Phase.SWITCHING
        if self.phase is Phase.SWITCHING:
            self._set_mode(now, self._autopilot.obeying_mode)
        elif self.phase is Phase.ARMING:
            self._send(now, mavlink.MAV_CMD_COMPONENT_ARM_DISARM, 1)

    def land(self, now: float) -> None:
        if self.phase is Phase.OBEYING:
            self._may_be_landing = True
            self._set_mode(now, self._autopilot.landing_mode)

    def disarm(self, now: float) -> None:
        if self.phase in (Phase.STREAMING, Phase.SWITCHING):
            self.phase = Phase.THEIRS
        elif self.phase is Phase.ARMING:
            self.phase = Phase.ABANDONED
        if self.phase is not Phase.THEIRS:
            # Unheard, it may be coming down safely, or be the pilot's. Unforced, it disarms only on the ground.
            self._send(now, mavlink.MAV_CMD_COMPONENT_ARM_DISARM, 0, 0 if self._may_be_landing else FORCE)

    def _follow_heartbeat(self) -> None:
        autopilot, phase = self._autopilot, self.phase
        in_our_mode = self.mode == autopilot.obeying_mode
        if phase in (Phase.STREAMING, Phase.SWITCHING) and self.armed:
            self._refuse("it is armed already, and would fall if it is flying: land and disarm it")
        elif phase is Phase.SWITCHING and in_our_mode:
            self.phase = Phase.ARMING
        elif phase is Phase.ARMING and self.mode is not None and not in_our_mode:
            self._refuse(f"it was switched to {autopilot.mode_name(self.mode)}")
        elif phase is Phase.ARMING and self.armed:
            self.phase = Phase.OBEYING
        elif phase in (Phase.OBEYING, Phase.LANDING) and self.armed and self.mode == autopilot.landing_mode:
            self.phase = Phase.LANDING
        elif (
            phase is Phase.LANDING
            or (phase is Phase.OBEYING and not self.armed)
            or (phase in (Phase.OBEYING, Phase.ABANDONED) and not in_our_mode)
        ):
            self.phase = Phase.THEIRS

    def _follow_answer(self, answer: Message, now: float) -> None:
        if answer.result in (mavlink.MAV_RESULT_ACCEPTED, mavlink.MAV_RESULT_IN_PROGRESS):
            return
        name, mode = self._autopilot.name, self._autopilot.mode_name(self._autopilot.obeying_mode)
        if self.phase is Phase.SWITCHING and answer.command == mavlink.MAV_CMD_DO_SET_MODE:
            self._refuse(f"{name} refused the mode {mode}", now + REASONS_S)
        elif self.phase is Phase.ARMING and answer.command == mavlink.MAV_CMD_COMPONENT_ARM_DISARM:
            self._refuse(f"{name} refused to arm", now + REASONS_S)

    def _refuse(self, reason: str, at: float = -math.inf) -> None:
        self.phase, self._refusal, self._refused_at = Phase.THEIRS, reason, at

    def _set_mode(self, now: float, mode: Mode) -> None:
        self._send(now, mavlink.MAV_CMD_DO_SET_MODE, mavlink.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED, *mode)

    def _send(self, now: float, command: int, *parameters: float) -> None:
        if (command, *parameters) != self._request:
            self._request, self._tries, self._sent_at = (command, *parameters), 0, -math.inf
        if self._tries < BLIND_TRIES and now - self._sent_at >= RETRY_S:
            self._tries, self._sent_at = self._tries + 1, now
            self._port.command(command, *parameters)
