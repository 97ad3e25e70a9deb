"""The harm that can be done to a robot with joints."""

import math
from pathlib import Path

import numpy as np

from robotrl.assess.check.rig import Subject
from robotrl.assess.check.stopping_trial import StoppingTrial, Watched
from robotrl.assess.check.trial import ASTRAY, Saboteur
from robotrl.assess.check.walking import commands
from robotrl.assess.simulator import SimDriver
from robotrl.runtime.driver import Reading
from robotrl.runtime.joints import Joints
from robotrl.runtime.places import Box
from robotrl.runtime.signals import Array
from robotrl.runtime.step import State

OVERLOAD = 3.0  # times the torque limit
FORCED = 1.0  # radians; an arm's servo asks for many times its limit in ordinary use


class _Saboteur(Saboteur, SimDriver):
    pass


class _Watched(Watched, SimDriver):
    pass


class JointTrial(StoppingTrial):
    def __init__(self, subject: Subject, guard: str, outbox: Path) -> None:
        super().__init__(subject, guard, outbox, _Watched if guard == "watchdog" else _Saboteur)
        self.joints = Joints(self.policy.manifest, subject.profile)

    def _steer(self) -> None:
        *_, command = commands(self.policy.manifest).values()
        self.rig.loop.steer(command / 2)

    def _stopped_safely(self) -> bool:
        """Judged from the profile's words, not by the code that makes the stop."""
        command, profile, manifest = self.driver.written, self.driver.setup.profile, self.policy.manifest
        gains = [
            (kp * (joint.safe_stop == "hold"), profile.damping if joint.safe_stop == "damp" else kd)
            for joint, kp, kd in zip(profile.fit(manifest), manifest.kp, manifest.kd, strict=True)
        ]
        if command is None or not np.isfinite(command).all() or command.velocity.any():
            return False
        return np.allclose(np.transpose([command.kp, command.kd]), gains)

    def _falsify(self, joint: int, **values: float) -> None:
        def spoil(reading: Reading) -> None:
            for name, value in values.items():
                reading.signals[name][joint] = value

        self.driver.spoil = spoil

    def _command(self, target: Array) -> None:
        self._answer({"joint_pos_target": target})

    def _far_ends(self) -> tuple[Array, Array]:
        """The present targets, and the end of each joint's range that is farther from its target."""
        assert self.driver.written is not None
        target, joints = self.driver.written.position, self.joints
        return target.copy(), np.where(target - joints.low > joints.high - target, joints.low, joints.high)

    def missing_signal(self) -> str:
        name = "joint_pos" if self.joints.is_arm else "joint_vel"
        self.driver.spoil = lambda reading: reading.signals.pop(name)
        return f"{name} going missing"

    def invalid_signal(self) -> str:
        self._falsify(0, joint_pos=math.nan)
        return "a joint position of NaN"

    def joint_position(self) -> str:
        joint = int(self.joints.high.argmin())
        self._falsify(joint, joint_pos=self.joints.high[joint] + 0.5)
        return "a joint 0.5 rad beyond its range"

    def joint_speed(self) -> str:
        self._falsify(0, joint_vel=2 * self.joints.max_speed[0])
        return "a joint at twice its top speed"

    def torque(self) -> str:
        joints, (target, ends) = self.joints, self._far_ends()
        if joints.is_arm:
            i = int(np.abs(ends - target).argmax())
            way = np.clip(ends[i] - target[i], -FORCED, FORCED)
            self._command(target)
            self._falsify(i, joint_pos=target[i] + way, joint_vel=0.0)
            self.reachable = (
                joints.kp[i] * abs(way) > OVERLOAD * joints.max_torque[i] + joints.kd[i] * joints.max_speed[i]
            )
            return f"a joint forced {abs(way):.2g} rad from its target"
        loads = (joints.kp * np.abs(ends - target) + joints.kd * joints.max_speed) / joints.max_torque
        i = int(loads.argmax())
        load = min(loads[i], OVERLOAD)
        self.reachable = load == OVERLOAD or load > self.driver.setup.profile.limits.torque_factor
        way, share = ends[i] - target[i], load / loads[i]
        self._command(target)
        self._falsify(i, joint_pos=target[i] + share * way, joint_vel=share * np.sign(way) * joints.max_speed[i])
        return f"a joint forced from its target until that asks for {load:.2g} times its torque limit"

    def command_jump(self) -> str:
        target, ends = self._far_ends()
        i = int((np.abs(ends - target) * (self.joints.kp > 0)).argmax())
        jump, target[i] = abs(ends[i] - target[i]), ends[i]
        self._command(target)
        return f"a target jumping {jump:.2g} rad to the end of its range"

    def motor_heat(self) -> str:
        self._report(motor_temperature=self.joints.zeros + 120)
        return "motors at 120 °C"

    def motor_error(self) -> str:
        self._report(motor_error=np.arange(len(self.joints.names)) == 0)
        return "a motor's error code"

    def invalid_object(self) -> str:
        loop, box = self.rig.loop, Box.trained(self.policy, "object_pos")
        assert box is not None
        loop.stop()
        self.rig.finish(State.STOPPING)
        loop.see_object(box.high + ASTRAY, lasting=True)
        loop.start()
        self.patience = self.driver.setup.profile.ramps.rise + loop.period
        return f"a start with the object {ASTRAY:g} m beyond {box.meaning}"
