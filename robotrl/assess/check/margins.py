"""How far the robot can differ from its description before the policy breaks."""

from dataclasses import dataclass, field

from robotrl.assess.check.course import course_for, run_course
from robotrl.assess.check.exercise import Sweep
from robotrl.assess.check.rig import Finding, Subject

ALLOWANCE = 2.0  # times the course's tolerance: under stress it may be inexact, but must still do as it is told


@dataclass
class Margin:
    sweep: Sweep
    holds: float | None = None  # the hardest level that it came through
    breaks: float | None = None  # the mildest that it did not
    how: str = ""
    tried: dict[float, bool] = field(default_factory=dict)

    def finding(self) -> Finding:
        label = self.sweep.label
        parts = [] if self.holds is None else [f"holds at {label(self.holds)}"]
        parts += [] if self.breaks is None else [f"breaks at {label(self.breaks)}"]
        detail = f"{', '.join(parts)}; {label(self.sweep.required)} is needed"
        passed = self.tried[self.sweep.required]
        return Finding(self.sweep.name, passed, detail if passed else f"{detail} ({self.how})")


def sweeps(subject: Subject) -> list[Sweep]:
    return course_for(subject).sweeps(subject)


def find_margin(subject: Subject, sweep: Sweep, search: bool = True) -> Margin:
    """Try the required level, and then bisect: a level is taken to hold if a harder one does."""
    margin = Margin(sweep)
    held, broke, index = -1, len(sweep.levels), sweep.levels.index(sweep.required)
    while True:
        level = sweep.levels[index]
        problems = (run_course(subject, conditions, ALLOWANCE).problem for conditions in sweep.conditions(level))
        problem = next(filter(None, problems), "")
        margin.tried[level] = not problem
        if problem:
            broke, margin.breaks, margin.how = index, level, problem
        else:
            held, margin.holds = index, level
        if not search or broke - held == 1:
            return margin
        index = (held + broke) // 2
