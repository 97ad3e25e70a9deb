"""Tripping every guard while the robot moves."""

import tempfile
from pathlib import Path

from robotrl.assess.check.flight_trial import FlightTrial
from robotrl.assess.check.joint_trial import JointTrial
from robotrl.assess.check.rig import Finding, Subject
from robotrl.assess.check.trial import Trial
from robotrl.assess.check.wheeled_trial import WheeledTrial, judge_brakes
from robotrl.runtime.step import FAULTS, FLIGHT_FAULTS, WHEELED_FAULTS

PERIODS_ALLOWED = 2


def trip_guards(subject: Subject) -> list[Finding]:
    policy, arm = subject.policy, subject.robot.kind == "arm"
    if subject.robot.craft:
        guards = [guard for guard in (*FAULTS, "invalid_goal", *FLIGHT_FAULTS) if hasattr(FlightTrial, guard)]
        return [_trip(FlightTrial(subject, guard)) for guard in guards]
    if subject.drives:
        return _trip_wheeled(subject)
    guards = [guard for guard in FAULTS if not (arm and guard == "tilt")]
    guards += ["invalid_goal"] * ("goal_pos" in policy.inputs)
    guards += ["invalid_object"] * ("object_pos" in policy.inputs and "object_pos" in policy.manifest.command_ranges)
    with tempfile.TemporaryDirectory() as folder:
        return [_trip(JointTrial(subject, guard, Path(folder) / guard)) for guard in guards]


def _trip_wheeled(subject: Subject) -> list[Finding]:
    guards = [guard for guard in (*FAULTS, "invalid_goal", *WHEELED_FAULTS) if hasattr(WheeledTrial, guard)]
    if "goal_pos" not in subject.policy.inputs:
        guards = [guard for guard in guards if guard not in ("invalid_goal", "no_progress")]
    with tempfile.TemporaryDirectory() as folder:
        findings = [_trip(WheeledTrial(subject.alone(), guard, Path(folder) / guard)) for guard in guards]
    return [*findings, judge_brakes(subject)]


def _trip(trial: Trial) -> Finding:
    guard, loop = trial.guard, trial.rig.loop
    with trial.rig:
        if not trial.get_going():
            return Finding(guard, False, f"the robot stopped before it could be tried: {loop.fault}")
        harm = getattr(trial, guard)()
        if not trial.reachable:
            return Finding(guard, True, f"not tripped: the most that these gains allow is {harm}")
        trial.rig.tick()
        periods = 1
        while not trial.stopped and periods < trial.patience / loop.period + PERIODS_ALLOWED:
            trial.rig.tick()
            periods += 1
        if not trial.stopped or loop.fault is None or loop.fault.name != guard:
            return Finding(guard, False, f"the {guard} guard does not trip on {harm}: see the profile's limits")
        if problem := trial.aftermath():
            return Finding(guard, False, f"the {guard} guard trips on {harm}, and {problem}")
        return Finding(guard, True, f"{harm}: {trial.outcome(periods)}")
