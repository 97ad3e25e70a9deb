"""How hard the policy works the motors and the computer."""

import itertools
import time
from collections.abc import Collection, Mapping

import numpy as np

from robotrl.assess.check.exercise import Trace
from robotrl.assess.check.rig import Finding, Rig, Subject
from robotrl.runtime.joints import Joints
from robotrl.runtime.signals import Array, rotor_names
from robotrl.runtime.step import Step, TwistCommand
from robotrl.runtime.timing import beats

SATURATED = 0.98  # of the torque limit
# Each measure's pass mark for the worst joint, and what it is a share of.
MARKS = {
    "saturation": (0.02, "of the time at its torque limit"),
    "rms_torque": (0.4, "of its torque limit, as RMS"),  # what a motor can keep up is a third to a half of its peak
    "peak_speed": (0.9, "of its top speed"),
    "jitter": (0.05, "of its torque limit in step-to-step chatter"),
}
ROTOR_MARKS = {
    "saturation": (0.1, "of the time at its full thrust"),
    "rms_thrust": (0.8, "of its full thrust, as RMS"),
    "jitter": (0.05, "of its full thrust in step-to-step chatter"),
}
TWIST_MARKS = {"jitter": (0.25, "of its top value in step-to-step chatter")}
INFERENCE_MARK = 0.5  # of the control period
PACED_SECONDS = 2.0


def measure_joints(subject: Subject, trace: Trace) -> dict[str, dict[str, float]]:
    """For each of MARKS, each joint's share; or for each of ROTOR_MARKS, each rotor's; or each part of a twist's."""
    if subject.drives and (chassis := subject.policy.manifest.chassis):
        most = np.array([chassis.max_speed, chassis.max_turn_rate])
        return _by_motor(TwistCommand._fields, {"jitter": _chatter(trace) / most})
    if subject.robot.craft:
        return _measure_rotors(np.array(subject.robot.craft.body.max_rotor_thrust), trace)
    joints = Joints(subject.policy.manifest, subject.profile)
    load = np.abs(trace.torque) / joints.max_torque
    shares = {
        "saturation": (load >= SATURATED).mean(axis=0),
        "rms_torque": _rms(load),
        "peak_speed": np.abs(trace.speed).max(axis=0) / joints.max_speed,
        "jitter": _chatter(trace) * joints.kp / joints.max_torque,
    }
    return _by_motor(joints.names, shares)


def _measure_rotors(full: Array, trace: Trace) -> dict[str, dict[str, float]]:
    shares = {
        "saturation": (np.array(trace.target) >= SATURATED * full).mean(axis=0),
        "rms_thrust": _rms(np.array(trace.torque)) / full,
        "jitter": _chatter(trace) / full,
    }
    return _by_motor(rotor_names(len(full)), shares)


def _chatter(trace: Trace) -> Array:
    """The amplitude of a target that alternates; a smooth one hardly counts."""
    runs = np.split(np.array(trace.target), trace.restarts)
    swings = np.concatenate([np.diff(run, n=2, axis=0) / 4 for run in runs])
    return _rms(swings) if len(swings) else swings.sum(axis=0)


def _rms(values: Array) -> Array:
    return np.sqrt(np.square(values).mean(axis=0))


def _by_motor(names: tuple[str, ...], shares: Mapping[str, Array]) -> dict[str, dict[str, float]]:
    return {name: dict(zip(names, values.tolist(), strict=True)) for name, values in shares.items()}


def is_judged(measure: str, motor: str, grippers: Collection[str]) -> bool:
    """A gripper is meant to squeeze with all that it has, so it is judged by its speed alone."""
    return measure == "peak_speed" or motor not in grippers


def judge_joints(
    measures: dict[str, dict[str, float]],
    marks: Mapping[str, tuple[float, str]] = MARKS,
    grippers: Collection[str] = (),
) -> list[Finding]:
    findings = []
    for name, (mark, meaning) in marks.items():
        judged = [item for item in measures[name].items() if is_judged(name, item[0], grippers)]
        joint, share = max(judged, key=lambda item: item[1])
        findings.append(Finding(name, share <= mark, f"{joint} has {share:.1%} {meaning}; at most {mark:.0%} passes"))
    return findings


def measure_timing(subject: Subject) -> dict[str, float]:
    """Paced in real time, since a network that is called after a sleep finds the caches cold."""
    steps: list[Step] = []
    rig: Rig = Rig(subject, start="standing")
    with rig:
        rig.get_going()
        loop = rig.loop
        loop.hooks.append(steps.append)
        pace = beats(loop.period, time.monotonic, time.sleep, lambda: False)
        for lateness in itertools.islice(pace, round(PACED_SECONDS / loop.period)):
            rig.tick(lateness)
    inference, late = 1e3 * np.array([(step.inference, step.lateness) for step in steps]).T
    figures = {
        "period_ms": 1e3 * loop.period,
        "inference_median_ms": np.median(inference),
        "inference_mean_ms": inference.mean(),
        "inference_max_ms": inference.max(),
        "lateness_median_ms": np.median(late),
        "lateness_max_ms": late.max(),
    }
    return {name: float(value) for name, value in figures.items()}


def judge_timing(timing: dict[str, float]) -> Finding:
    """Lateness is told but not judged: it comes from what else this computer is doing, not from the policy."""
    mean, mark = timing["inference_mean_ms"], INFERENCE_MARK * timing["period_ms"]
    late = f"steps began {timing['lateness_median_ms']:.2f} ms late, at worst {timing['lateness_max_ms']:.2f}"
    return Finding("inference", mean <= mark, f"{mean:.2f} ms on this computer; at most {mark:g} passes ({late})")
