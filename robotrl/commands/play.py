"""`robotrl play`"""

import math
import sys
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import torch
from tyro.conf import Positional

from robotrl.assess.courses import Course, read_courses
from robotrl.assess.crossing import CourseStage, on_rough_ground
from robotrl.assess.shows import show_of
from robotrl.assess.stage import Stage, robot_for, task_for
from robotrl.commands import Outcome
from robotrl.engines import choose, make_engine
from robotrl.errors import InputError
from robotrl.robots.description import GYM, Robot
from robotrl.robots.scene import full_scene
from robotrl.runtime.policy import Policy
from robotrl.settings import Bounds, Checked, Count, Positive, Seed
from robotrl.tasks.task import Ranges, Task
from robotrl.tasks.vetting import vet

ROUNDING = 1e-6


@dataclass(frozen=True)
class PlaySettings(Checked):
    policy: Positional[str]
    """A policy file, a run folder or a shipped name."""
    video: Path | None = None
    """Write this MP4 file instead of serving the viewer."""
    command: tuple[float, float, float] | None = None
    """For legs: forward, left and yaw rate. Without it the viewer starts standing, and a video tours the range."""
    seconds: Annotated[Positive, Bounds(high=3600)] | None = None
    """By default a video lasts 12 s, 18 s for an arm, 40 s on wheels or as long as a course takes; the viewer
    runs until Ctrl-C."""
    host: str = "127.0.0.1"
    port: Annotated[int, Bounds(1, 65535)] = 8080
    """The next free one is taken if this is in use."""
    sim: str = "mujoco"
    model: Path | None = None
    """Someone else's MJCF of the robot, in place of ours."""
    seed: Seed = 0
    robot: str | None = None
    """The robot's folder, if it is neither built in nor kept beside the policy."""
    task: str | None = None
    """The file of your own task; or another task, in place of the one that the policy file names."""
    goal: tuple[float, float, float] | None = None
    """For an arm, a drone or wheels: x, y and z. Without it a video shows the task's own goals."""
    terrain: str | None = None
    """For a walk, one of eval's courses, such as stairs=0.12. Without --command, a video steers across it."""
    device: str | None = None
    """cpu, cuda or cuda:N; by default a GPU, if the engine can use one."""
    max_contacts: Count | None = None
    """Room for contacts in each world, on MuJoCo Warp or Genesis."""


def play(settings: PlaySettings) -> Outcome:
    sim, device = choose(settings.sim, settings.device)
    policy = Policy(settings.policy, simulated=True)
    if policy.manifest.robot == GYM:
        raise InputError(
            f"{settings.policy} is for a Gymnasium environment, which play cannot draw: use `robotrl eval`"
        )
    task, robot = task_for(policy, settings.task), robot_for(policy, settings.robot)
    if not task.simulated:
        raise InputError(f"{settings.policy} has no simulated task to show: name one with --task")
    task.require_fit(robot)
    vet(task, robot)
    show, walks = show_of(task), task.kind == "legged"
    ranges = show.ranges(policy, task)
    asked = _asked(settings, "command" if walks else "goal", ranges, show.ranges_meaning)
    steered = walks or asked is not None or settings.video is None
    commands = torch.tensor([asked or show.first_command(ranges)], dtype=torch.float32) if steered else None
    if settings.video is None:
        task = show.steered(task)
    course = _course(settings, robot, task)
    ground = course.ground(settings.seed) if course else task.furniture(robot)
    scene = full_scene(
        robot, settings.model, scenery=True, cube=task.has_cube, ground=ground, control_hz=task.control_hz
    )
    engine = make_engine(sim, scene, show.worlds(task), task.control_hz, device, settings.max_contacts)
    stage: Stage
    if course:
        stage = CourseStage(policy, task, engine, show.conditions(task), course, settings.seed)
        if asked or settings.video is None:
            stage.commands[:], stage.steers = commands, False
    else:
        stage = Stage(policy, task, engine, show.conditions(task), commands, settings.seed)

    if settings.video is not None:
        from robotrl.assess.video import film, tour

        script = [asked] if asked else tour(ranges) if walks and not course else []
        usual = stage.brisk_seconds if isinstance(stage, CourseStage) else show.video_seconds
        drawn_by = film(stage, script, settings.seconds or usual, settings.video)
        return Outcome({"video": str(settings.video), "renderer": drawn_by}, f"wrote {settings.video}, by {drawn_by}")

    from robotrl.assess.viewer import Viewer

    with closing(Viewer(stage, ranges, stage.commands[0].tolist(), settings.host, settings.port)) as viewer:
        print(f"Open {viewer.url} in a browser. Ctrl-C ends it.", file=sys.stderr, flush=True)
        viewer.run(settings.seconds or math.inf)
    return Outcome({"url": viewer.url}, "viewer closed")


def _course(settings: PlaySettings, robot: Robot, task: Task) -> Course | None:
    """Of several, the first."""
    if settings.terrain is None:
        return None
    on_rough_ground(task)
    return read_courses([settings.terrain], robot, apart=False)[0]


def _asked(settings: PlaySettings, flag: str, ranges: Ranges, meaning: str) -> tuple[float, float, float] | None:
    given = {"command": settings.command, "goal": settings.goal}
    asked = given.pop(flag)
    for other, values in given.items():
        if values is not None:
            raise InputError(f"this policy is steered with --{flag}, not --{other}")
    for value, (low, high) in zip(asked or (), ranges, strict=False):
        if not low - ROUNDING <= value <= high + ROUNDING:
            raise InputError(f"--{flag} has {value:g}, outside {meaning} of {low:g} to {high:g}")
    return asked
