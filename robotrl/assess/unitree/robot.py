"""A simulated Go2 or G1 that speaks Unitree's wire protocol."""

import json
from dataclasses import dataclass

import numpy as np

from robotrl.assess.simulator import LIMP_DAMPING, Simulator
from robotrl.drivers.unitree import switcher
from robotrl.drivers.unitree.dds import COMMAND_TOPIC, LOOPBACK, STATE_TOPIC, Inbox, Outbox, Participant, take
from robotrl.drivers.unitree.messages import MODELS, Record, crc
from robotrl.errors import InputError, unknown
from robotrl.runtime.driver import JointCommand

COMMANDS_KEPT = 64
UNKNOWN_API = 3203
MODE_MACHINE = 2  # that of Unitree's g1_29dof


@dataclass(frozen=True)
class Wiring:
    """The motor in slot i turns `joints[i]`, and reads `signs[i] * angle + offsets[i]`. Empty is as at the factory."""

    joints: tuple[str, ...] = ()
    signs: tuple[int, ...] = ()
    offsets: tuple[float, ...] = ()


class SimulatedRobot:
    """It obeys only once its built-in controller is released, and then keeps its last command for ever.

    Set the remote, temperatures, error flags, battery or variant in `state`; the sensors' fields are written over.
    """

    def __init__(self, simulator: Simulator, domain: int, wiring: Wiring | None = None) -> None:
        if not 1 <= domain <= 232:
            raise InputError(f"the simulated robot needs a domain from 1 to 232, as real ones use 0; not {domain}")
        if simulator.robot.name not in MODELS:
            raise unknown("Unitree robot", simulator.robot.name, MODELS)
        self.simulator, wiring = simulator, wiring or Wiring()
        self.model = model = MODELS[simulator.robot.name]
        self._joint_of_slot = np.array([simulator.robot.joints.index(joint) for joint in wiring.joints or model.joints])
        self._signs, self._offsets = np.array(wiring.signs or 1), np.array(wiring.offsets or 0.0)
        self.released, self.rejected = False, 0
        self.state = model.low_state.blank()
        self._motors = self.state["motor_state"][: len(model.joints)]
        self._motors["mode"], self._motors["temperature"] = 1, 30
        if "bms_state" in model.low_state.fields:
            self.state["bms_state"]["soc"] = 90
        if "mode_machine" in model.low_state.fields:
            self.state["mode_machine"] = MODE_MACHINE

        self._participant = participant = Participant(LOOPBACK, domain)
        self._states = Outbox(participant, STATE_TOPIC, model.low_state)
        self._commands = Inbox(participant, COMMAND_TOPIC, model.low_cmd, COMMANDS_KEPT)
        self._built_in_commands = Outbox(participant, COMMAND_TOPIC, model.low_cmd)
        self._built_in_command = model.idle_command()
        self._built_in_command["crc"] = crc(self._built_in_command)
        self._requests = participant.reader(switcher.REQUEST_TOPIC, switcher.Request, depth=8)
        self._responses = participant.writer(switcher.RESPONSE_TOPIC, switcher.Response)

    def step(self, seconds: float) -> list[Record]:
        """Listen, move and report. Returns the commands that it obeyed."""
        self._answer_requests()
        obeyed = []
        for _, payload in self._commands.take():
            command = self.model.low_cmd.decode(payload)
            if command is not None and self.released and self._intact(command):
                self._obey(command["motor_cmd"][: len(self._motors)])
                obeyed.append(command)
            else:
                self.rejected += 1
        if not self.released:
            self._built_in_commands.send(self._built_in_command)
        self.simulator.step(seconds)
        self._report()
        return obeyed

    def close(self) -> None:
        self._participant.close()

    def _answer_requests(self) -> None:
        for request in take(self._requests, 8):
            identity = request.header.identity
            if identity.api_id == switcher.RELEASE_MODE and not self.released:
                self.released, zeros = True, np.zeros(len(self._motors))
                self.simulator.command(JointCommand(zeros, zeros, zeros, zeros + LIMP_DAMPING))
            code = 0 if identity.api_id in (switcher.CHECK_MODE, switcher.RELEASE_MODE) else UNKNOWN_API
            mode = json.dumps({"form": "0", "name": "" if self.released else "normal"})
            self._responses.write(switcher.Response(switcher.ResponseHeader(identity, switcher.Status(code)), mode, []))

    def _intact(self, command: Record) -> bool:
        header = self.model.header | {name: self.state[name] for name in self.model.echoed}
        header_right = all(np.array_equal(command[name], value) for name, value in header.items())
        return header_right and command["crc"] == crc(command)

    def _obey(self, motors: Record) -> None:
        on, signs = motors["mode"] == 1, self._signs
        by_slot = [signs * (motors["q"] - self._offsets), signs * motors["dq"], on * motors["kp"], on * motors["kd"]]
        *command, torque = np.array([*by_slot, on * signs * motors["tau"]])[:, np.argsort(self._joint_of_slot)]
        self.simulator.command(JointCommand(*command), torque)

    def _report(self) -> None:
        state, motors, signals, joints = self.state, self._motors, self.simulator.signals(), self._joint_of_slot
        motors["q"] = self._signs * signals["joint_pos"][joints] + self._offsets
        motors["dq"] = self._signs * signals["joint_vel"][joints]
        motors["tau_est"] = self._signs * self.simulator.torque[joints]
        state["imu_state"]["quaternion"], state["imu_state"]["gyroscope"] = signals["imu_quat"], signals["imu_gyro"]
        state["tick"] = round(1000 * self.simulator.time) % 2**32
        state["crc"] = crc(state)
        self._states.send(state)
