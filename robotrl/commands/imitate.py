"""`robotrl imitate`"""

import dataclasses
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tyro.conf import Suppress

from robotrl.commands import Outcome, leading_words, no_latest_run
from robotrl.commands.learning import RunOptions, carry_out, layered, recipe_of, robot_of_run
from robotrl.errors import InputError
from robotrl.files import read_yaml
from robotrl.learn.datasets.reader import Dataset, Units, describe, open_dataset
from robotrl.learn.demonstrations import require_signals
from robotrl.learn.experience import leave_out_failed_demonstrations
from robotrl.learn.imitation import ImitationRecipe, Imitator
from robotrl.learn.runs import RunFolder, default_folder
from robotrl.learn.seeing import Pictures, with_cameras
from robotrl.robots.description import GYM, Robot, builtin_robots, load_robot
from robotrl.settings import from_mapping
from robotrl.tasks import recall_task
from robotrl.tasks.arm.task import ArmTask
from robotrl.tasks.arm.unsimulated import Unsimulated
from robotrl.tasks.own import origin_in, origin_of
from robotrl.tasks.task import Ranges, Task

SPEED_QUANTILE = 0.99  # of each episode's steps; the rest are taken for jerks of the hand


@dataclass(frozen=True, kw_only=True)
class ImitateSettings(RunOptions, ImitationRecipe):
    data: Suppress[Path]
    robot: str | None = None
    """A built-in name or a folder, in place of the robot that the data set names."""
    task: str | None = None
    """The file of your own task; or the simulated task that the data shows, if it does not say."""
    units: Units = Units()
    cameras: tuple[str, ...] | None = None
    """Those that the policy sees; with no names, none. By default all, unless the data gives the object's position."""
    pictures: Pictures = Pictures()


def defaults(flags: list[str]) -> tuple[ImitateSettings, list[str]]:
    (data,), flags = leading_words(flags, "imitate DATA", "the data set", ("data/so101-pick",))
    return layered(ImitateSettings(data=Path(data)), flags, no_latest_run), flags


def imitate(settings: ImitateSettings) -> Outcome:
    named = describe(settings.data).robot
    if settings.robot is None and named not in (GYM, *builtin_robots()):
        raise InputError(f"{settings.data} is of the robot {named!r}, which is not built in: name one with --robot")
    robot = load_robot(settings.robot or str(named))
    with open_dataset(settings.data, None if robot.name == GYM else robot, settings.units) as data:
        leave_out_failed_demonstrations(data)
        task = _task(settings, robot, data)
        run = RunFolder(settings.out or default_folder(robot.name, f"{task.name}-imitated", settings.resume))
        if settings.resume and "cameras" not in read_yaml(run.settings):  # from before videos were read
            settings = dataclasses.replace(settings, cameras=())
        task = with_cameras(task, robot, data, settings.cameras, settings.pictures)
        learner = Imitator(robot_of_run(run, robot, task, settings.resume), task, data, settings)
        frames, fps = int(np.diff(data.episodes).sum()), data.description.fps
        how = f"a {settings.network.model} model of {len(data.episodes)} episodes, {frames:,} frames at {fps:g} Hz"
        recipe = recipe_of(settings, ImitationRecipe, "robot", "task", "units", "cameras", "pictures")
        if isinstance(task, ArmTask) and task.vision.signals:
            how += f", seen as {' and '.join(task.vision.signals)} of {task.vision.size[0]} by {task.vision.size[1]}"
        if origin_of(task):  # a run knows such a task by its hash, wherever its file is
            recipe["task"] = None
        origin, recording = {"data": str(settings.data)}, learner.demonstrations.recording()
        return carry_out(learner, run, settings, recipe, origin, how, recording)


def _task(settings: ImitateSettings, robot: Robot, data: Dataset) -> Task:
    """As it was recorded; or for a user's own data, at that data's frame rate and speed."""
    description = data.description
    name, origin = description.task or Unsimulated.name, origin_in(description.details)
    kind = recall_task(name, robot.name, origin, settings.data, settings.task)
    if kind.name == description.task and "task_settings" in description.details:
        task = from_mapping(kind, description.details["task_settings"], f"{settings.data}, task_settings")
        task.require_fit(robot)
    else:
        task = kind()
        if not task.simulated and robot.kind != task.kind:
            raise InputError(f"{settings.data} names no task, which only an arm's data may do: give --task")
        task = task.for_robot(robot)
        if isinstance(task, ArmTask):
            task = _fitted(task, robot, data)
    if not math.isclose(task.control_hz, description.fps, rel_tol=1e-3):
        rates = f"a frame rate of {description.fps:g} fps, and {task.name} ran at {task.control_hz:g} Hz"
        raise InputError(f"{settings.data} has {rates}")
    return task


def _fitted(task: ArmTask, robot: Robot, data: Dataset) -> ArmTask:
    require_signals(data, ("joint_pos_target",))
    targets, fps = data.signals["joint_pos_target"], data.description.fps
    steps = [np.abs(np.diff(targets[first:stop], axis=0)).max(axis=1) for first, stop in data.episodes]
    fastest = fps * max((np.quantile(moves, SPEED_QUANTILE) for moves in steps if len(moves)), default=0)
    task = dataclasses.replace(
        task,
        control_hz=fps,
        substeps=math.ceil(1 / (fps * task.timestep) - 1e-6),
        joint_speed=round(float(np.clip(fastest, task.joint_speed, max(robot.max_speed))), 3),
    )
    if not isinstance(task, Unsimulated):
        return task
    places = {name: data.signals[name] for name in ("object_pos", "goal_pos") if name in data.signals}
    seen: dict[str, Ranges] = {
        name: tuple(zip(x.min(axis=0).tolist(), x.max(axis=0).tolist(), strict=True)) for name, x in places.items()
    }
    return dataclasses.replace(task, seen=seen)
