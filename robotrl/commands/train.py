"""`robotrl train`"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from tyro.conf import Suppress

from robotrl.commands import Outcome, early_flags, leading_words
from robotrl.commands.learning import RunOptions, after_restart, layered, placement, robot_of_run, run_trainer
from robotrl.errors import InputError
from robotrl.files import read_yaml
from robotrl.learn.launch import this_launch
from robotrl.learn.runs import RunFolder, default_folder
from robotrl.learn.trainer import Recipe, Trainer
from robotrl.robots.description import load_robot
from robotrl.tasks import find_task
from robotrl.tasks.terrain.rough import Rough, on_terrain
from robotrl.tasks.walk import Walk


@dataclass(frozen=True, kw_only=True)
class TrainSettings(RunOptions, Recipe):
    robot: Suppress[str]
    init: Path | None = None
    """A run whose networks to start from. They are widened for more history, memory, inputs or actions."""
    terrain: Literal["flat", "rough"] | None = None
    """For walk: rough is the task `rough`, with stairs, slopes, bumps and soft ground."""


def defaults(flags: list[str]) -> tuple[TrainSettings, list[str]]:
    (robot, task), flags = leading_words(flags, "train ROBOT TASK", "the robot and the task", ("go2", "walk"))
    kind = find_task(task, robot, named_by_user=True)
    plain = TrainSettings.of(on_terrain(kind, _terrain(kind, flags))(), robot=robot, **placement(flags))
    settings = layered(plain, flags, lambda: default_folder(robot, plain.task.name, resume=True))
    if settings.robot != robot:
        raise InputError(f"{early_flags(flags).config} is for the robot {settings.robot!r}, not {robot!r}")
    return settings, flags


def _terrain(kind: type, flags: list[str]) -> str | None:
    """It decides the other defaults. A walk that is resumed stays on its ground."""
    given = early_flags(flags)
    named = given.terrain or (None if given.config is None else read_yaml(given.config).get("terrain"))
    if named is None and kind is Walk and given.resume and given.out is not None:
        return "rough" if RunFolder(given.out).read_summary()["task"] == Rough.name else None
    return None if named is None else str(named)


def train(settings: TrainSettings, *, kept: Path | None = None) -> Outcome:
    """`kept` is an earlier run's task/, from which to take what the task reads from files."""
    if on_terrain(kind := type(settings.task), settings.terrain) is not kind:
        raise InputError(f"the task {kind.name} is not for {settings.terrain} ground: give the task Walk() or Rough()")
    launch = this_launch()
    settings = after_restart(settings, launch)
    run = RunFolder(settings.out or default_folder(settings.robot, settings.task.name, settings.resume))
    robot = load_robot(settings.robot)
    vetted = settings.task if kept is None else settings.task.loaded(robot, kept)
    robot = robot_of_run(run, robot, vetted, settings.resume)
    settings = replace(settings, task=settings.task.loaded(robot, run.task if settings.resume else kept))
    trainer = Trainer(robot, settings, launch.ranks)
    if settings.init is not None and not settings.resume:
        trainer.build_on(RunFolder(settings.init))
    origin = {"init": None if settings.init is None else str(settings.init)}
    return run_trainer(trainer, run, settings, Recipe, origin, launch)
