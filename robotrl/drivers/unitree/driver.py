"""The `unitree` driver."""

import math
import time
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np

from robotrl.drivers.unitree.dds import COMMAND_TOPIC, LOOPBACK, STATE_TOPIC, Inbox, Outbox, Participant
from robotrl.drivers.unitree.messages import GO2, MODELS, Record, crc
from robotrl.drivers.unitree.remote import read_remote
from robotrl.drivers.unitree.switcher import MotionSwitcher
from robotrl.errors import InputError, unknown
from robotrl.runtime.driver import Driver, JointCommand, Reading, Setup
from robotrl.settings import Bounds, Checked, Positive, from_mapping

SIGNALS = ("joint_pos", "joint_vel", "imu_quat", "imu_gyro")
STATES_KEPT = 8  # only the newest is decoded; the others show who else is sending
SILENCE_S = 0.5  # a sender counts as gone after this long
# A Go2's knees give 4 to 6 N m while it stands, and about 0.1 once it lies.
BEARING_TORQUE = 3.0


@dataclass(frozen=True)
class Connection(Checked):
    model: Literal["go2", "g1"]
    interface: str  # the network interface that faces the robot
    domain: Annotated[int, Bounds(0, 232)] = 0
    on_robot: bool = False  # this computer rides on the robot, which cannot be told from the network
    release_timeout: Positive = 10.0  # seconds


class UnitreeDriver(Driver):
    """Others are noticed by what they send, not by discovery, which also lists writers that never write."""

    keeps_last_command = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._connection = connection = from_mapping(Connection, setup.profile.connection, "the profile's connection")
        self._model = model = MODELS[connection.model]
        if strangers := [motor for motor in setup.motors if motor not in model.joints]:
            raise unknown(f"motor of {connection.model}", strangers[0], model.joints)
        if lacking := [name for name in setup.signals if name not in SIGNALS]:
            raise InputError(f"the unitree driver has no signal {lacking[0]!r}")
        self.on_robot = connection.on_robot or connection.interface == LOOPBACK
        self._slots = np.array([model.joints.index(motor) for motor in setup.motors], np.intp)
        self._command = model.idle_command()
        self._command["motor_cmd"]["mode"][self._slots] = 1

        self._participant = Participant(connection.interface, connection.domain)
        self._states = Inbox(self._participant, STATE_TOPIC, model.low_state, STATES_KEPT)
        self._others_commands = Inbox(self._participant, COMMAND_TOPIC, model.low_cmd)
        self._commands: Outbox | None = None
        self._state: Record | None = None
        self._state_at = self._rival_at = -math.inf
        self._robots_heard_at: dict[int, float] = {}
        self._silence = (
            f"no {connection.model} sends {STATE_TOPIC} on {connection.interface}, domain {connection.domain}"
        )
        self._missing = self._silence

    def read(self) -> Reading:
        now = self.setup.clock()
        self._listen(now)
        reading = Reading() if self._state is None else self._reading(self._state)
        if now - self._state_at > self.setup.profile.limits.max_age:
            reading.missing = self._missing
        if now - self._rival_at < SILENCE_S:
            reading.second_publisher = f"another program sends {COMMAND_TOPIC}"
        if len(self._robots_heard_at) > 1:
            reading.second_robot = f"{len(self._robots_heard_at)} robots send {STATE_TOPIC}"
        return reading

    def take_control(self) -> None:
        # Made first, so that the robot has found it by the first command.
        commands = Outbox(self._participant, COMMAND_TOPIC, self._model.low_cmd)
        if not self.setup.watchdog:
            self._release()
            self._wait_until_alone()
        self._commands = commands

    def write(self, command: JointCommand) -> None:
        assert self._commands is not None, "take_control comes first"
        message, motors = self._command, self._command["motor_cmd"]
        for field, values in zip(("q", "dq", "kp", "kd"), command, strict=True):
            motors[field][self._slots] = values
        if self._state is not None:
            for field in self._model.echoed:
                message[field] = self._state[field]
        message["crc"] = crc(message)
        self._commands.send(message)

    def close(self) -> None:
        self._participant.close()

    def _listen(self, now: float) -> None:
        heard_at = {sender: at for sender, at in self._robots_heard_at.items() if now - at < SILENCE_S}
        if messages := self._states.take():
            heard_at.update((sender, now) for sender, _ in messages)
            state = self._model.low_state.decode(messages[-1][1])
            if state is None:
                self._missing = f"{STATE_TOPIC} is not laid out as a {self._connection.model}'s"
            elif misfit := self._misfit(state):
                self._missing = misfit
            else:
                self._state, self._state_at, self._missing = state, now, self._silence
        self._robots_heard_at = heard_at
        # Until it is released, the built-in controller sends commands by right.
        if self._commands is not None and self._others_commands.take():
            self._rival_at = now

    def _misfit(self, state: Record) -> str:
        """A motor that is absent would read as a healthy one at zero."""
        variant = self._model.variants.get(int(state["mode_machine"])) if self._model.variants else None
        if variant and (absent := [motor for motor in variant.lacks if motor in self.setup.motors]):
            return f"mode_machine {state['mode_machine']} is {variant.description}, which cannot move {absent[0]}"
        return ""

    def _reading(self, state: Record) -> Reading:
        motors, imu = state["motor_state"][self._slots], state["imu_state"]
        values = motors["q"], motors["dq"], imu["quaternion"], imu["gyroscope"]
        reading = Reading(
            {name: value.astype(float) for name, value in zip(SIGNALS, values, strict=True)},
            dict.fromkeys(SIGNALS, self._state_at),
            operator=read_remote(state["wireless_remote"].tobytes(), self._state_at),
        )
        if self._model is GO2:
            reading.motor_temperature = motors["temperature"].astype(np.int8).astype(float)  # declared unsigned
            reading.motor_error = motors["reserve"][:, 0]
            reading.battery = float(state["bms_state"]["soc"]) / 100
        else:
            reading.motor_temperature = motors["temperature"].max(axis=1).astype(float)
            reading.motor_error = motors["motorstate"]
        return reading

    def _release(self) -> None:
        if len(self._robots_heard_at) > 1:
            raise InputError(f"several robots send {STATE_TOPIC}, and all of them would go limp")
        if self._state is None:
            raise InputError(self._missing)
        switcher, timeout = MotionSwitcher(self._participant), self._connection.release_timeout
        if not switcher.active_controller(timeout):
            return
        torque = np.abs(self._state["motor_state"]["tau_est"][: len(self._model.joints)])
        if not torque.max() < BEARING_TORQUE:
            raise InputError(
                f"the built-in controller holds the robot up ({torque.max():.1f} N m at "
                f"{self._model.joints[torque.argmax()]}), and it would drop: lay it down or hoist it, and damp it"
            )
        switcher.release(timeout)

    def _wait_until_alone(self) -> None:
        deadline = time.monotonic() + self._connection.release_timeout
        self._others_commands.take()
        while True:
            time.sleep(SILENCE_S)
            if not self._others_commands.take():
                return
            if time.monotonic() > deadline:
                raise InputError(f"another program sends {COMMAND_TOPIC}: stop it first")
