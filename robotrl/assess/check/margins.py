"""How far the robot can differ from its description before the policy breaks."""

from collections.abc import Callable
from dataclasses import dataclass, field

from robotrl.assess.check.course import run_course
from robotrl.assess.check.rig import Finding, Subject
from robotrl.assess.simulator import Conditions

ALLOWANCE = 2.0  # times the course's tolerance: under stress it may be inexact, but must still do as it is told


@dataclass(frozen=True)
class Sweep:
    name: str
    unit: str
    levels: tuple[float, ...]  # from the mildest
    required: float
    conditions: Callable[[float], list[Conditions]]  # a level holds only if all of these do

    def label(self, level: float) -> str:
        return f"{level:g}{' ' * self.unit.isalpha()}{self.unit}"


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
    mass = float(subject.robot.model.body_mass.sum())
    loads = tuple(float(f"{mass * share:.2g}") for share in (0.03, 0.06, 0.1, 0.2, 0.3, 0.4, 0.5, 0.65, 0.8, 1))
    return [
        Sweep("delay", "ms", (4, 10, 16, 20, 26, 30, 40, 50, 60, 80, 100), 20, lambda x: [Conditions(delay=x / 1e3)]),
        Sweep("payload", "kg", loads, loads[2], lambda x: [Conditions(payload=x)]),
        Sweep(
            "friction",
            "",
            (0.8, 0.6, 0.5, 0.4, 0.3, 0.25, 0.2, 0.15, 0.1, 0.05),
            0.4,
            lambda x: [Conditions(friction=x)],
        ),
        Sweep(
            "motor_strength",
            "%",
            (95, 90, 85, 80, 70, 60, 50, 40, 30, 20),
            80,
            lambda x: [Conditions(motor_strength=x / 100)],
        ),
        Sweep(
            "imu_tilt",
            "deg",
            (1, 2, 3, 5, 7, 10, 15, 20, 30),
            3,
            lambda x: [Conditions(imu_rpy_deg=rpy) for rpy in ((0, x, 0), (x, 0, 0), (0, -x, 0), (-x, 0, 0))],
        ),
        Sweep("noise", "×", (0.25, 0.5, 1, 1.5, 2, 3, 4, 6, 8, 12), 1, lambda x: [Conditions(noise=x)]),
    ]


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
