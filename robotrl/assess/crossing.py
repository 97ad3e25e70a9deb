"""Whether a policy file gets across a course, in a fair time and without a fall."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from robotrl.assess.courses import Course
from robotrl.assess.evaluation import EVALUATION_SEED_OFFSET, Condition
from robotrl.assess.stage import Stage, command_ranges
from robotrl.assess.tally import in_columns, pooled, shared_out
from robotrl.engines.protocol import Engine
from robotrl.errors import InputError
from robotrl.runtime.policy import Policy
from robotrl.tasks.episodes import Step
from robotrl.tasks.randomization import Variation
from robotrl.tasks.task import Task
from robotrl.tasks.terrain.rough import Rough
from robotrl.tasks.walk import Walk

FRICTION = (0.5, 1.0)
SPEED_SHARE = 0.5  # of the fastest forward command
SLOWEST, BRISK = 0.5, 0.85  # of that speed, over the whole way
START_SECONDS = 1.0  # allowed besides
RUN_UP = (0.1, 0.6)  # metres for a Go2, so that it meets the obstacle at any point of its stride
ASKEW = 0.15  # radians
STEERING_GAIN = 1.5  # 1/s
ENDS = ("crossed", "fell", "strayed", "too_slow")


class CourseStage(Stage):
    """Robots start before the course. While it `steers`, they are sent ahead and turned to keep their first heading."""

    def __init__(
        self, policy: Policy, task: Task, engine: Engine, conditions: Variation, course: Course, seed: int
    ) -> None:
        (_, fastest), _, self._turning = command_ranges(policy, task)
        if fastest <= 0:
            raise InputError(f"{policy.path} takes no command to go forwards")
        self.course, self.speed, self.steers = course, SPEED_SHARE * fastest, True
        commands = torch.tensor([self.speed, 0, 0]).repeat(engine.worlds, 1)
        super().__init__(policy, on_rough_ground(task), engine, conditions, commands, seed)
        near, side = course.span[0], course.half_width / 2
        behind = (near - course.length * RUN_UP[1], near - course.length * RUN_UP[0])
        self.places = self.environment.places
        self.places.copy_(self.environment.dice.inside([behind, (-side, side), (-ASKEW, ASKEW)], engine.worlds))
        self.world.sink.fill_(course.sink)
        self.latest = self.environment.reset()

    @property
    def brisk_seconds(self) -> float:
        """In which the first robot should be across."""
        return START_SECONDS + (self.course.span[1] - float(self.places[0, 0])) / (BRISK * self.speed)

    def step(self) -> Step:
        if self.steers:
            off = torch.atan2(-self.world.left[:, 0], self.world.left[:, 1]) - self.places[:, 2]
            self.commands[:, 2] = (-STEERING_GAIN * off).clamp(*self._turning)
        return super().step()


def on_rough_ground(task: Task) -> Rough:
    """The same walk, in worlds that know the ground's height."""
    if not isinstance(task, Walk):
        raise InputError(f"--terrain is for a policy that walks, not for {task.name}")
    same = {field.name: getattr(task, field.name) for field in dataclasses.fields(Walk)}
    return task if isinstance(task, Rough) else Rough(**same)


def cross_courses(
    policy: Policy,
    task: Task,
    engine_of: Callable[[Course, int], Engine],
    courses: Sequence[Course],
    episodes: int,
    seed: int,
) -> dict[str, Any]:
    """The episodes are shared evenly among the courses. `engine_of` gives one with so many worlds."""
    if episodes < len(courses):
        raise InputError(f"--episodes {episodes} is too few for {len(courses)} courses")
    conditions, results = Condition(friction=FRICTION).randomization(), {}
    for course, count in shared_out(episodes, courses):
        stage = CourseStage(policy, task, engine_of(course, count), conditions, course, seed + EVALUATION_SEED_OFFSET)
        results[course.name] = _cross(stage)
    by_course = {name: _summary(result) for name, result in results.items()}
    return _summary(pooled(results)) | {"commanded_speed": stage.speed, "courses": by_course}


def _cross(stage: CourseStage) -> dict[str, Tensor]:
    """For each world, how it first came to an end, and its mean speed up to then."""
    course, world, too_slow = stage.course, stage.world, ENDS.index("too_slow")
    way = course.span[1] - stage.places[:, 0].cpu()
    allowed = START_SECONDS + way / (SLOWEST * stage.speed)
    end, speed, steps = torch.full((len(way),), -1), torch.zeros_like(way), 0
    while (end < 0).any():
        fell, steps = stage.step().failed.cpu(), steps + 1
        x, y, _ = world.state.base_pos.cpu().unbind(dim=1)
        seconds, now = steps / world.control_hz, torch.full_like(end, -1)
        now[seconds > allowed] = too_slow
        now[x >= course.span[1]] = ENDS.index("crossed")
        now[y.abs() > course.half_width] = ENDS.index("strayed")
        now[fell] = ENDS.index("fell")
        end, speed = torch.where(end < 0, now, end), torch.where(end < 0, way / seconds, speed)
    stage.environment.check()
    return {"end": end, "speed": speed}


def _summary(result: dict[str, Tensor]) -> dict[str, Any]:
    counts = dict(zip(ENDS, result["end"].bincount(minlength=len(ENDS)).tolist(), strict=True))
    speeds = result["speed"][result["end"] == ENDS.index("crossed")]
    return {
        "episodes": len(result["end"]),
        "success_rate": counts["crossed"] / len(result["end"]),
        "falls": counts["fell"],
        "strayed": counts["strayed"],
        "too_slow": counts["too_slow"],
        "mean_speed": round(speeds.mean().item(), 3) if len(speeds) else None,
    }


def describe_crossings(figures: dict[str, Any]) -> list[str]:
    rows: list[tuple[str, ...]] = [("course", "episodes", "crossed", "falls", "strayed", "too slow", "mean m/s")]
    for name, row in (figures["courses"] | {"all": figures}).items():
        counts = (str(row[key]) for key in ("falls", "strayed", "too_slow"))
        speed = "" if row["mean_speed"] is None else f"{row['mean_speed']:.2f}"
        rows.append((name, str(row["episodes"]), f"{row['success_rate']:.1%}", *counts, speed))
    speed = figures["commanded_speed"]
    return [
        *in_columns(rows, 10, first_width=26),
        "",
        f"To pass: told to go at {speed:g} m/s, reach the far side at {SLOWEST * speed:g} m/s or more, with no fall.",
    ]
