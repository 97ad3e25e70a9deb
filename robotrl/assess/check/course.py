"""The course that a policy must complete, by the kind of its robot."""

from typing import Any

from robotrl.assess.check.driving import Driving
from robotrl.assess.check.exercise import Result
from robotrl.assess.check.flying import Flying
from robotrl.assess.check.rig import Subject
from robotrl.assess.check.walking import Walking
from robotrl.assess.lockstep import Conditions

WALKS = ("walk", "rough")  # known without loading the tasks, and with them torch, which takes seconds


def course_for(subject: Subject) -> Any:
    """A class of `Course`, which is made from a subject, the conditions and whether to keep a trace."""
    kind, manifest = subject.robot.kind, subject.policy.manifest
    if kind == "arm":
        from robotrl.assess.check import handling

        return handling.Handling if handling.task_of(subject).simulated else handling.Unscored
    usual = Driving if subject.drives else Flying if subject.robot.craft else Walking
    if subject.task or (usual is Walking and (manifest.task not in WALKS or manifest.task_origin)):
        from robotrl.assess.check import performing

        if performing.is_skill(subject):
            return performing.Performing
    return usual


def run_course(
    subject: Subject, conditions: Conditions | None = None, allowance: float = 1.0, traced: bool = False
) -> Result:
    """It ends at a fault, a fall, or an error of more than `allowance` tolerances."""
    course = course_for(subject)(subject, conditions, traced)
    with course.rig:
        course.result.problem = course.run(allowance)
    return course.result
