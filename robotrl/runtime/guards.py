"""What the supervisor checks at every step.

A numpy call costs about a fiftieth of a small policy's inference. So the signals share one vector, which is compared
whole with its bounds, and the culprit is looked for only after that fails. A NaN fails every comparison.
"""

import math
from collections.abc import Sequence

import numpy as np

from robotrl.runtime.driver import JointCommand, Reading
from robotrl.runtime.joints import Joints
from robotrl.runtime.profile import Profile, Thresholds
from robotrl.runtime.rotations import quat_from_rpy, rotation_matrix, times
from robotrl.runtime.signals import Array, Signals
from robotrl.runtime.step import Fault

LARGEST_SIGNAL = 1e9  # no sensor means this, and float32 can square it
QUATERNION_TOLERANCE = 0.1  # in length


class Sensors:
    """Turns a reading into the policy's terms, and judges it. `signals` is the last one, in new arrays each time."""

    def __init__(self, shapes: dict[str, tuple[int, ...]], joints: Joints | None, profile: Profile) -> None:
        self._limits = limits = profile.limits
        self._names = joints.names if joints else ()
        # An arm's servos need not report their speed. Where they do, it is guarded.
        self._speed_is_optional = joints is not None and "joint_vel" not in shapes
        self._no_speed = np.zeros(len(self._names))
        shapes = shapes | ({"joint_vel": self._no_speed.shape} if self._speed_is_optional else {})
        ends = np.cumsum([math.prod(shape) for shape in shapes.values()]).tolist()
        self._parts = dict(zip(shapes, map(slice, [0, *ends], ends), strict=False))
        self._raw = np.zeros(ends[-1])
        ages = {name: limits.age_of(name) for name in shapes}
        self._inlets = [
            (name, shape, self._raw[self._parts[name]].reshape(shape), ages[name]) for name, shape in shapes.items()
        ]
        self._grids = {name: shape for name, shape in shapes.items() if len(shape) > 1}
        mounting = quat_from_rpy(np.radians(profile.imu_rpy_deg))
        turns = {"imu_quat": times(mounting).T, "imu_gyro": rotation_matrix(mounting)}
        self._turns = [(name, turn) for name, turn in turns.items() if name in shapes and any(profile.imu_rpy_deg)]

        self._scale, self._shift = np.ones_like(self._raw), np.zeros_like(self._raw)
        self._low, self._high = np.full_like(self._raw, -LARGEST_SIGNAL), np.full_like(self._raw, LARGEST_SIGNAL)
        self._rewired = joints is not None and joints.rewired
        if joints is not None:
            position, speed = self._parts["joint_pos"], self._parts["joint_vel"]
            self._scale[position] = self._scale[speed] = joints.sign
            self._shift[position] = joints.offset
            self._high[speed] = joints.max_speed * limits.joint_vel_factor
            self._low[speed] = -self._high[speed]
            self._low[position] = joints.low - limits.joint_pos_margin
            self._high[position] = joints.high + limits.joint_pos_margin
        self._lowest_up = math.cos(limits.max_tilt)
        self.signals: Signals = {}

    def take(self, reading: Reading, now: float) -> Fault | None:
        fault, speedless = None, False
        for name, shape, inlet, max_age in self._inlets:
            values, age = reading.signals.get(name), now - reading.arrived.get(name, -math.inf)
            if self._speed_is_optional and name == "joint_vel" and (values is None or not abs(age) <= max_age):
                values, age, speedless = self._no_speed, 0.0, True
            if values is None or values.shape != shape:
                self.signals = {}
                return _unusable(name, shape, reading)
            inlet[...] = values
            if not -max_age <= age <= max_age:
                fault = fault or _untimely(name, age, max_age, reading)

        vector = (self._raw - self._shift) * self._scale if self._rewired else self._raw.copy()
        self.signals = signals = {name: vector[part] for name, part in self._parts.items()}
        if speedless:
            del signals["joint_vel"]
        for name, shape in self._grids.items():
            signals[name] = signals[name].reshape(shape)
        if not (every(vector >= self._low) and every(vector <= self._high)):
            if invalid := self._invalid():
                return fault or invalid
            fault = fault or self._out_of_range(vector)
        for name, turn in self._turns:
            signals[name] = turn.dot(signals[name])
        return fault or self._attitude()

    def _invalid(self) -> Fault | None:
        for name, values in self.signals.items():
            sane = np.abs(values.ravel()) <= LARGEST_SIGNAL
            if not sane.all():
                i = int(sane.argmin())
                label = f"{name} of {self._names[i]}" if name.startswith("joint_") else f"{name}[{i}]"
                return Fault("invalid_signal", f"{label} is {values.flat[i]:g}")
        return None

    def _out_of_range(self, vector: Array) -> Fault:
        index = int(((vector < self._low) | (vector > self._high)).argmax())
        position, speed = self._parts["joint_pos"], self._parts["joint_vel"]
        value, low, high = vector[index], self._low[index], self._high[index]
        if position.start <= index < position.stop:
            joint = self._names[index - position.start]
            return Fault("joint_position", f"{joint} is at {value:.3g} rad, outside {low:.3g} to {high:.3g}")
        joint = self._names[index - speed.start]
        return Fault("joint_speed", f"{joint} turns at {value:.3g} rad/s, beyond {high:.3g}")

    def _attitude(self) -> Fault | None:
        if (quat := self.signals.get("imu_quat")) is None:
            return None
        w, x, y, z = quat.tolist()
        length = math.hypot(w, x, y, z)
        if abs(length - 1) > QUATERNION_TOLERANCE:
            return Fault("invalid_signal", f"imu_quat has length {length:.3g}, so it is no rotation")
        if abs(length - 1) > 1e-5:
            quat /= length
        up = 1 - 2 * (x * x + y * y) / (length * length)
        if up < self._lowest_up:
            return Fault("tilt", f"the body leans {math.acos(max(up, -1)):.2f} rad, beyond {self._limits.max_tilt:g}")
        return None


class CommandGuard:
    """Judges a command before it is sent."""

    def __init__(self, joints: Joints, limits: Thresholds) -> None:
        self._names = joints.names
        # A joint with no stiffness ignores its position target.
        max_jump = np.where(joints.kp > 0, limits.max_jump, math.inf)
        max_torque = joints.max_torque * limits.torque_factor
        if joints.is_arm:  # its stiff servos saturate at a small error, and do so for as long as they grip
            max_torque = np.maximum(max_torque, joints.kp * limits.max_following_error + joints.kd * joints.max_speed)
        self._limits = np.array([max_jump, max_torque])
        self._demands = np.zeros_like(self._limits)
        self._jump, self._torque = self._demands

    def judge(self, command: JointCommand, previous: JointCommand, signals: Signals) -> Fault | None:
        position, velocity, kp, kd = command
        np.subtract(position, previous.position, self._jump)
        np.add(kp * (position - signals["joint_pos"]), kd * (velocity - signals.get("joint_vel", 0.0)), self._torque)
        within = np.abs(self._demands) <= self._limits
        if every(within):
            return None
        row, i = np.unravel_index(within.argmin(), within.shape)
        joint, demand, limit = self._names[i], self._demands[row, i], self._limits[row, i]
        if row == 0:
            return Fault("command_jump", f"the target of {joint} jumps {demand:.3g} rad in a step, beyond {limit:g}")
        return Fault("torque", f"the command asks {joint} for {demand:.3g} N m, beyond {limit:.3g}")


def judge_health(reading: Reading, motors: Sequence[str], limits: Thresholds) -> Fault | None:
    if reading.second_robot:
        return Fault("second_robot", reading.second_robot)
    if reading.lost:
        return Fault("stale_signal", reading.lost)
    if (codes := reading.motor_error) is not None and np.count_nonzero(codes):
        i = int(np.flatnonzero(codes)[0])
        meaning = f" ({reading.motor_error_meaning})" if reading.motor_error_meaning else ""
        return Fault("motor_error", f"the motor of {motors[i]} reports error {codes[i]}{meaning}")
    if (heat := reading.motor_temperature) is not None:
        i = int(heat.argmax())
        if not heat[i] <= limits.max_temperature:
            excess = f"{heat[i]:g} °C, above {limits.max_temperature:g}"
            return Fault("motor_heat", f"the motor of {motors[i]} is at {excess}")
    if reading.battery is not None and not reading.battery >= limits.min_battery:
        return Fault("low_battery", f"the battery is at {reading.battery:.1%}, below {limits.min_battery:.1%}")
    return None


def every(flags: np.ndarray) -> bool:
    """`flags.all()`, in a tenth of its time."""
    return 0 not in flags.tobytes()


def _unusable(name: str, shape: tuple[int, ...], reading: Reading) -> Fault:
    if (values := reading.signals.get(name)) is None:
        return Fault("missing_signal", f"no {name} has arrived{reading.why_missing}")
    return Fault("invalid_signal", f"{name} has shape {list(values.shape)}, not {list(shape)}")


def _untimely(name: str, age: float, max_age: float, reading: Reading) -> Fault:
    if age < 0:
        return Fault("time_jump", f"{name} arrived {-age:.3g} s in the future: the clock went back")
    return Fault("stale_signal", f"{name} is {age:.3g} s old, beyond {max_age:g}{reading.why_missing}")
