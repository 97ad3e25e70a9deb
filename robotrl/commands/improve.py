"""`robotrl improve`"""

import contextlib
import dataclasses
import itertools
import json
import math
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from tyro.conf import Suppress, arg

from robotrl.commands import Outcome, leading_words, no_latest_run
from robotrl.commands.learning import RunOptions, carry_out, layered, recipe_of, robot_of_run
from robotrl.errors import InputError
from robotrl.files import write_atomically
from robotrl.learn.datasets.reader import Dataset, Units, describe, open_dataset
from robotrl.learn.demonstrations import Demonstrations, require_signals
from robotrl.learn.experience import Episode, episodes_in
from robotrl.learn.improvement import ImprovementRecipe, Improver
from robotrl.learn.planners import Saved, load_planner
from robotrl.learn.runs import RunFolder, default_folder
from robotrl.networks.arm import JointSteps
from robotrl.robots.description import builtin_robots
from robotrl.tasks.arm.unsimulated import Unsimulated

MOST_FRAMES = 2_000_000  # in all; their features are held in memory
DECISION_FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class ImproveSettings(RunOptions, ImprovementRecipe):
    run: Suppress[Path]
    data: Suppress[tuple[Path, ...]]
    task_file: Annotated[str | None, arg(aliases=["--task"])] = None
    """The file of the run's task, if that is your own."""
    units: Units = Units()
    """Of the data sets that another program recorded."""


def defaults(flags: list[str]) -> tuple[ImproveSettings, list[str]]:
    example = "runs/imitated", "data/round-1"
    (run, data), flags = leading_words(flags, "improve RUN DATA...", "the run and the data sets", example)
    more = list(itertools.takewhile(lambda word: not word.startswith("-"), flags))
    plain, flags = ImproveSettings(run=Path(run), data=tuple(map(Path, [data, *more]))), flags[len(more) :]
    return layered(plain, flags, no_latest_run), flags


def improve(settings: ImproveSettings) -> Outcome:
    saved = load_planner(RunFolder(settings.run), settings.task_file)
    if not isinstance(saved.task.act(saved.robot), JointSteps):
        raise InputError(f"{settings.run} does not move an arm in steps of its joints: use `robotrl finetune`")
    run = RunFolder(settings.out or default_folder(saved.robot.name, f"{saved.task.name}-improved", settings.resume))
    saved = saved._replace(robot=robot_of_run(run, saved.robot, saved.task, settings.resume))
    origin = {"improved": str(settings.run), "data": [str(folder) for folder in settings.data]}
    if settings.resume and any(run.read_summary().get(key) != value for key, value in origin.items()):
        raise InputError(f"{run.path} began from another run or other data sets: name the same, or another --out")
    with contextlib.ExitStack() as stack:
        planner, episodes = saved.planner(), list[Episode]()
        for data in _opened(settings, saved, stack):
            relived = Demonstrations(data, planner, 0, settings.seed)
            episodes += episodes_in(data, relived)
        counts = _counted(episodes)
        print("Learning the dynamics and a value function", file=sys.stderr, flush=True)
        learner = Improver(saved, episodes, settings)
        how = ", ".join(f"{count} {name.replace('_', ' ')}" for name, count in counts.items())
        recipe = recipe_of(settings, ImprovementRecipe, "units")
        outcome = carry_out(learner, run, settings, recipe, origin, how, relived.recording())

    if (verdict := learner.verdict) is None:
        decision, lines = {"accepted": False}, [f"Until it is finished, {run.path} holds the old policy."]
    else:
        decision, lines = {"accepted": verdict.accepted, **verdict._asdict()}, [verdict.explained()]
    if not counts["demonstrations"]:
        lines += ["There were no demonstrations among the data. Name them too: they count for much."]
    kept = {"format": DECISION_FORMAT, **decision, "reason": lines[0]}
    write_atomically(run.path / "decision.json", json.dumps(kept, indent=2).encode())
    figures = outcome.figures | counts | decision
    return dataclasses.replace(outcome, figures=figures, text="\n".join([outcome.text, *lines]))


def _opened(settings: ImproveSettings, saved: Saved, stack: contextlib.ExitStack) -> list[Dataset]:
    """All are checked before any video is decoded."""
    robot, task, opened = saved.robot, saved.task, []
    for index, folder in enumerate(settings.data):
        if folder.resolve() in (earlier.resolve() for earlier in settings.data[:index]):
            raise InputError(f"{folder} is named twice, so its episodes could not be held out")
        found = describe(folder)
        if found.robot != robot.name and (found.task is not None or found.robot in builtin_robots()):
            raise InputError(f"{folder} is of the robot {found.robot}, and {settings.run} is for {robot.name}")
        if not math.isclose(found.fps, task.control_hz, rel_tol=1e-3):
            raise InputError(f"{folder} has {found.fps:g} fps, and {settings.run} runs at {task.control_hz:g} Hz")
        if task.simulated and found.task not in (None, Unsimulated.name, task.name):
            raise InputError(f"{folder} shows the task {found.task}, and {settings.run} is a run of {task.name}")
        opened.append(stack.enter_context(open_dataset(folder, robot, Units() if found.task else settings.units)))
        try:
            require_signals(opened[-1], (*sorted(task.observe(robot).signals), "joint_pos_target"))
        except InputError as error:
            raise InputError(f"{folder}: {error}") from error
    if (frames := sum(len(data.takeover) for data in opened)) > MOST_FRAMES:
        raise InputError(f"the data sets have {frames:,} frames, more than {MOST_FRAMES:,}: leave the oldest out")
    return opened


def _counted(episodes: list[Episode]) -> dict[str, int]:
    outcomes = [episode.went_well for episode in episodes if not episode.demonstrated]
    taken_over = sum(bool(episode.takeover.any()) for episode in episodes)
    return {
        "demonstrations": len(episodes) - len(outcomes),
        "successes": outcomes.count(True),
        "failures": outcomes.count(False) - taken_over,
        "taken_over": taken_over,
        "unmarked": outcomes.count(None),
    }
