"""Ways to make each guard trip. An injection takes a running `Rig` and an amount; 1 is exactly the threshold."""

import contextlib
import math

import numpy as np

from robotrl.runtime.driver import Operator
from robotrl.runtime.rotations import quat_from_rpy

THIGH, THIGH_NAME = 4, "FR_thigh_joint"


def _reading(change):
    def inject(rig, amount):
        rig.tamper = lambda reading: change(reading, rig.profile.limits, amount)

    return inject


def _field(name, value):
    return _reading(lambda reading, limits, amount: setattr(reading, name, value(limits, amount)))


def _signal(name, index, value):
    return _reading(lambda reading, limits, amount: reading.signals[name].__setitem__(index, value(limits, amount)))


def _one_motor(value, others):
    return np.where(np.arange(12) == THIGH, value, others)


def _output(rig, target):
    step = rig.policy.step

    def misbehave(signals):
        outputs = step(signals)
        outputs["joint_pos_target"][0, THIGH] = target
        return outputs

    rig.policy.step = misbehave


def _hold_thigh(rig, position, speed):
    def tamper(reading):
        reading.signals["joint_pos"][THIGH], reading.signals["joint_vel"][THIGH] = position, speed

    rig.tamper = tamper


def _position(rig, amount):
    # Moving back fast, with the target as near as a step allows, keeps the torque guard out of it.
    position = rig.policy.manifest.limits.joint_pos_min[THIGH] - amount * rig.profile.limits.joint_pos_margin
    _hold_thigh(rig, position, 35.0)
    _output(rig, rig.sent[-1].position[THIGH] - 1.4)


def _speed(rig, amount):
    previous = rig.sent[-1].position[THIGH]
    top = rig.policy.manifest.limits.joint_vel[THIGH] * rig.profile.limits.joint_vel_factor
    _hold_thigh(rig, previous, -amount * top)
    _output(rig, previous)


def _jump(rig, amount):
    target = rig.sent[-1].position[THIGH] + amount * rig.profile.limits.max_jump
    _hold_thigh(rig, target, 0.0)
    _output(rig, target)


def _torque(rig, amount):
    manifest, target = rig.policy.manifest, rig.sent[-1].position[THIGH]
    torque = amount * manifest.limits.torque[THIGH] * rig.profile.limits.torque_factor
    _hold_thigh(rig, target + torque / manifest.kp[THIGH], 0.0)
    _output(rig, target)


def _stale(reading, limits, amount):
    reading.arrived["imu_gyro"] -= amount * limits.max_age


def _slow_policy(rig, amount):
    step = rig.policy.step
    rig.policy.step = lambda signals: rig.clock.advance(amount * rig.profile.limits.max_lateness) or step(signals)


def _crash(rig, amount):
    rig.tamper = lambda reading: 1 / 0
    with contextlib.suppress(ZeroDivisionError):
        rig.tick()
    rig.tamper = lambda reading: None


def _leaning(limits, amount):
    return quat_from_rpy([0, amount * limits.max_tilt, 2.0])


# The fault's name, words in its detail, and the injection.
THRESHOLDS = {
    "stale": ("stale_signal", "imu_gyro", _reading(_stale)),
    "tilt": ("tilt", "leans", _signal("imu_quat", slice(None), _leaning)),
    "position": ("joint_position", THIGH_NAME, _position),
    "speed": ("joint_speed", THIGH_NAME, _speed),
    "torque": ("torque", THIGH_NAME, _torque),
    "jump": ("command_jump", THIGH_NAME, _jump),
    "late step": ("deadline", "late", lambda rig, amount: rig.clock.advance(amount * rig.profile.limits.max_lateness)),
    "slow policy": ("deadline", "to compute", _slow_policy),
    "heat": (
        "motor_heat",
        THIGH_NAME,
        _field("motor_temperature", lambda limits, amount: _one_motor(amount * limits.max_temperature, 30)),
    ),
    "battery": ("low_battery", "battery", _field("battery", lambda limits, amount: limits.min_battery / amount)),
}
EVENTS = {
    "missing": ("missing_signal", "imu_quat", _reading(lambda reading, *_: reading.signals.pop("imu_quat"))),
    "NaN": ("invalid_signal", f"joint_vel of {THIGH_NAME}", _signal("joint_vel", THIGH, lambda *_: math.nan)),
    "infinity": ("invalid_signal", "imu_gyro[1]", _signal("imu_gyro", 1, lambda *_: math.inf)),
    "beyond float32": ("invalid_signal", "imu_gyro[1]", _signal("imu_gyro", 1, lambda *_: 1e300)),
    "zero quaternion": ("invalid_signal", "length 0", _signal("imu_quat", slice(None), lambda *_: 0.0)),
    "short": ("invalid_signal", "joint_pos", _reading(lambda r, *_: r.signals.update(joint_pos=np.zeros(11)))),
    "NaN command": ("invalid_command", THIGH_NAME, lambda rig, _: _output(rig, math.nan)),
    "infinite command": ("invalid_command", THIGH_NAME, lambda rig, _: _output(rig, math.inf)),
    "time back": ("time_jump", "went back", lambda rig, _: rig.clock.advance(-1.0)),
    "NaN heat": ("motor_heat", THIGH_NAME, _field("motor_temperature", lambda *_: _one_motor(math.nan, 30))),
    "motor error": ("motor_error", THIGH_NAME, _field("motor_error", lambda *_: _one_motor(4, 0))),
    "second publisher": ("second_publisher", "a rival", _field("second_publisher", lambda *_: "a rival")),
    "second robot": ("second_robot", "a twin", _field("second_robot", lambda *_: "a twin")),
    "estop": ("estop", "requested", lambda rig, _: rig.loop.estop()),
    "remote's estop": ("estop", "remote", _field("operator", lambda *_: Operator(0.0, estop=True))),
    "signal": ("interrupted", "SIGTERM", lambda rig, _: rig.loop.interrupt("SIGTERM")),
    "exception": ("exception", "ZeroDivisionError", _crash),
}
INJECTIONS = THRESHOLDS | EVENTS


def assert_stops_at_once(rig, injection, steer=None):
    """The first command after the injection is the safe stop, and it stays so when the cause has gone."""
    name, words, inject = INJECTIONS[injection]
    before = len(rig.sent)
    inject(rig, 1.02)
    (step,) = rig.tick(steer=steer)
    assert step.fault is not None and step.fault.name == name and words in step.fault.detail, step.fault
    assert rig.is_damping()
    rig.tamper = lambda reading: None
    assert not rig.loop.start().success
    assert {later.fault for later in rig.tick(10, steer)} == {step.fault}
    assert len(rig.sent) > before + 10 and not any(command.kp.any() for command in rig.sent[before:])
