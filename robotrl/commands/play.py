"""`robotrl play`"""

import math
import sys
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import torch
from tyro.conf import Positional

from robotrl.assess.evaluation import Condition
from robotrl.assess.stage import Stage, command_ranges, robot_for, task_for
from robotrl.commands import Outcome
from robotrl.engines import choose, make_engine
from robotrl.errors import InputError
from robotrl.robots.scene import full_scene
from robotrl.runtime.policy import Policy
from robotrl.settings import Bounds, Checked, Positive, Seed

VIDEO_SECONDS = 12.0


@dataclass(frozen=True)
class PlaySettings(Checked):
    policy: Positional[str]
    """A policy file, a run folder or a shipped name."""
    video: Path | None = None
    """Write this MP4 file instead of serving the viewer."""
    command: tuple[float, float, float] | None = None
    """Forward, left and yaw rate. Without it the viewer starts standing, and a video tours the range."""
    seconds: Annotated[Positive, Bounds(high=3600)] | None = None
    """By default a video lasts 12 s, and the viewer runs until Ctrl-C."""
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
    """In place of the task that the policy file names."""


def play(settings: PlaySettings) -> Outcome:
    sim, device = choose(settings.sim, None)
    policy = Policy(settings.policy)
    task, robot = task_for(policy, settings.task), robot_for(policy, settings.robot)
    ranges = command_ranges(policy, task)
    for value, (low, high) in zip(settings.command or (), ranges, strict=False):
        if not low <= value <= high:
            raise InputError(f"--command has {value:g}, outside the trained range of {low:g} to {high:g}")
    engine = make_engine(sim, full_scene(robot, settings.model, scenery=True), 1, task.control_hz, device)
    stage = Stage(
        policy, task, engine, Condition(friction=(0.8, 0.8)).randomization(), torch.zeros(1, 3), settings.seed
    )

    if settings.video is not None:
        from robotrl.assess.video import film, tour

        commands = [settings.command] if settings.command else tour(ranges)
        drawn_by = film(stage, commands, settings.seconds or VIDEO_SECONDS, settings.video)
        return Outcome({"video": str(settings.video), "renderer": drawn_by}, f"wrote {settings.video}, by {drawn_by}")

    from robotrl.assess.viewer import Viewer

    with closing(Viewer(stage, ranges, settings.command or (0, 0, 0), settings.host, settings.port)) as viewer:
        print(f"Open {viewer.url} in a browser. Ctrl-C ends it.", file=sys.stderr, flush=True)
        viewer.run(settings.seconds or math.inf)
    return Outcome({"url": viewer.url}, "viewer closed")
