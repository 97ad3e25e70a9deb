"""How hard the policy works the motors and the computer."""

import itertools
import time

import numpy as np

from robotrl.assess.check.course import Trace
from robotrl.assess.check.rig import Finding, Rig, Subject
from robotrl.runtime.joints import Joints
from robotrl.runtime.step import State, Step
from robotrl.runtime.timing import beats

SATURATED = 0.98  # of the torque limit
# Each measure's pass mark for the worst joint, and what it is a share of.
MARKS = {
    "saturation": (0.02, "of the time at its torque limit"),
    "rms_torque": (0.4, "of its torque limit, as RMS"),  # what a motor can keep up is a third to a half of its peak
    "peak_speed": (0.9, "of its top speed"),
    "jitter": (0.05, "of its torque limit in step-to-step chatter"),
}
INFERENCE_MARK = 0.5  # of the control period
PACED_SECONDS = 2.0


def measure_joints(subject: Subject, trace: Trace) -> dict[str, dict[str, float]]:
    """For each of MARKS, each joint's share."""
    joints = Joints(subject.policy.manifest, subject.profile)
    load = np.abs(trace.torque) / joints.max_torque
    # The amplitude of a target that alternates; a smooth one hardly counts.
    chatter = np.diff(trace.target, n=2, axis=0) / 4 if len(trace.target) > 2 else np.zeros_like(load)
    shares = {
        "saturation": (load >= SATURATED).mean(axis=0),
        "rms_torque": np.sqrt(np.square(load).mean(axis=0)),
        "peak_speed": np.abs(trace.speed).max(axis=0) / joints.max_speed,
        "jitter": np.sqrt(np.square(chatter).mean(axis=0)) * joints.kp / joints.max_torque,
    }
    return {name: dict(zip(joints.names, values.tolist(), strict=True)) for name, values in shares.items()}


def judge_joints(measures: dict[str, dict[str, float]]) -> list[Finding]:
    findings = []
    for name, (mark, meaning) in MARKS.items():
        joint, share = max(measures[name].items(), key=lambda item: item[1])
        findings.append(Finding(name, share <= mark, f"{joint} has {share:.1%} {meaning}; at most {mark:.0%} passes"))
    return findings


def measure_timing(subject: Subject) -> dict[str, float]:
    """Paced in real time, since a network that is called after a sleep finds the caches cold."""
    rig = Rig(subject, start="standing")
    steps: list[Step] = []
    with rig.loop as loop:
        rig.tick()
        loop.start()
        while loop.state is State.STARTING:
            rig.tick()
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
