"""The stages of the check in order, and what they add up to."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from robotrl.assess.check.causes import find_cause
from robotrl.assess.check.course import course_for, run_course
from robotrl.assess.check.exercise import Result
from robotrl.assess.check.fit import judge_limits, judge_profile, judge_rate, judge_robot
from robotrl.assess.check.guards import trip_guards
from robotrl.assess.check.margins import Margin, find_margin, sweeps
from robotrl.assess.check.measures import judge_joints, judge_timing, measure_joints, measure_timing
from robotrl.assess.check.rig import Finding, Subject
from robotrl.assess.side_by_side import REFERENCE, Figures, disagreements
from robotrl.robots.description import Robot
from robotrl.runtime.policy import Policy
from robotrl.runtime.profile import Profile

FORMAT = 1


@dataclass
class Verdict:
    findings: list[Finding] = field(default_factory=list)
    diagnosis: str = ""
    complete: bool = False  # a failure can leave the later stages without meaning
    course: Result | None = None
    joints: dict[str, dict[str, float]] = field(default_factory=dict)
    timing: dict[str, float] = field(default_factory=dict)
    margins: list[Margin] = field(default_factory=list)
    guards: list[Finding] = field(default_factory=list)
    axes: tuple[tuple[str, str], ...] = ()  # this and the next are the course's
    marks: Mapping[str, tuple[float, str]] = field(default_factory=dict)
    grippers: tuple[str, ...] = ()
    engines: Mapping[str, Figures] = field(default_factory=dict)  # `eval` on each, if more than MuJoCo was asked for
    refusals: Mapping[str, str] = field(default_factory=dict)  # why an engine could not run it

    def compare_engines(self, engines: Mapping[str, Figures], refusals: Mapping[str, str]) -> None:
        self.engines, self.refusals = engines, refusals
        if others := [name for name in engines if name != REFERENCE]:
            problems = "; ".join(disagreements(engines))
            alike = f"not much worse on {' or '.join(others)} than on {REFERENCE}"
            self.findings.append(Finding("engines", not problems, problems or alike))

    @property
    def untried(self) -> str:
        return self.course.untried if self.course else ""

    @property
    def failures(self) -> list[Finding]:
        return [finding for finding in self.findings if not finding.passed]

    @property
    def cause(self) -> str:
        return self.diagnosis or next((f"{failure.name}: {failure.detail}" for failure in self.failures), "")

    @property
    def headline(self) -> str:
        passed = f"PASS: all {len(self.findings)} checks, in simulation" + (f"; {self.untried}" if self.untried else "")
        return f"FAIL: {self.cause}" if self.failures else passed

    def figures(self) -> dict[str, Any]:
        margins = {
            one.sweep.name: {
                "unit": one.sweep.unit,
                "required": one.sweep.required,
                "holds": one.holds,
                "breaks": one.breaks,
                "how": one.how or None,
            }
            for one in self.margins
        }
        return {
            "format": FORMAT,
            "passed": not self.failures,
            "cause": self.cause or None,
            "complete": self.complete,
            "untried": self.untried or None,
            "checks": [finding._asdict() for finding in self.findings],
            "margins": margins,
            "joints": self.joints,
            "timing": self.timing,
            "guards": [finding._asdict() for finding in self.guards],
            "engines": dict(self.engines),
            "refusals": dict(self.refusals),
        }


def check_policy(
    policy: Policy,
    robot: Robot | None,
    profile: Profile,
    model: Path | None = None,
    quick: bool = False,
    task: str | None = None,
) -> Verdict:
    """`robot` is None where the policy's has no description. `quick` tries only the level that each sweep requires."""
    verdict = Verdict([judge_robot(policy, robot)])
    if robot is None or verdict.failures:
        return verdict
    subject, findings = Subject(policy, robot, profile, model, task), verdict.findings
    findings.append(judge_profile(subject))
    if verdict.failures:
        return verdict
    findings += [judge_limits(subject), judge_rate(policy.manifest)]

    kind = course_for(subject)
    verdict.axes, verdict.marks, verdict.grippers = kind.axes, kind.marks, policy.manifest.grippers
    verdict.course = course = run_course(subject, traced=True)
    findings.append(Finding("course", not course.problem, course.problem or course.summary))
    if not course.problem:
        verdict.joints, verdict.timing = measure_joints(subject, course.trace), measure_timing(subject)
        verdict.margins = [find_margin(subject, sweep, search=not quick) for sweep in sweeps(subject)]
        findings += _judge_motors(subject, verdict.joints) + [margin.finding() for margin in verdict.margins]
    if verdict.failures:
        verdict.diagnosis = find_cause(subject, lambda suspect: _cured(suspect, verdict.failures))
    if not course.problem:
        verdict.guards = trip_guards(subject)
        findings += [judge_timing(verdict.timing), _sum_up(verdict.guards)]
        verdict.complete = True
    return verdict


def _judge_motors(subject: Subject, measures: dict[str, dict[str, float]]) -> list[Finding]:
    return judge_joints(measures, course_for(subject).marks, subject.policy.manifest.grippers)


def _cured(suspect: Subject, failures: list[Finding]) -> bool:
    failed = {failure.name for failure in failures}
    findings = [judge_limits(suspect), judge_rate(suspect.policy.manifest)]
    findings += _judge_motors(suspect, measure_joints(suspect, run_course(suspect, traced=True).trace))
    findings += [find_margin(suspect, one, search=False).finding() for one in sweeps(suspect) if one.name in failed]
    return all(finding.passed for finding in findings if finding.name in failed)


def _sum_up(guards: list[Finding]) -> Finding:
    if failures := [guard.detail for guard in guards if not guard.passed]:
        return Finding("guards", False, "; ".join(failures))
    return Finding("guards", True, f"none of {len(guards)} guards lets its fault through")
