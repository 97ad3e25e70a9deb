"""`robotrl record`"""

import dataclasses
import itertools
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
from tyro.conf import FlagCreatePairsOff, Suppress

from robotrl.assess.episodes import Controller, play_episodes
from robotrl.assess.stage import Player, robot_for, task_for
from robotrl.commands import Outcome, early_flags, leading_words
from robotrl.commands.recording import RecordingSettings, default_data_folder, record_robot
from robotrl.engines import choose
from robotrl.errors import InputError
from robotrl.learn.datasets.writer import DatasetWriter
from robotrl.networks.vision import PictureSize, Vision
from robotrl.robots.description import load_robot
from robotrl.runtime.policy import Policy
from robotrl.runtime.signals import is_picture
from robotrl.settings import Bounds, Checked, Count, NonNegative, Seed, to_mapping
from robotrl.tasks import find_task
from robotrl.tasks.arm.task import ArmTask
from robotrl.tasks.episodes import Episodes
from robotrl.tasks.own import origin_entry
from robotrl.tasks.task import Task
from robotrl.tasks.vetting import vet

MOST_WORLDS, MOST_FILMED_WORLDS = 64, 16
PATIENCE = 20  # episodes tried for each one asked for
RECORDING_SEED_OFFSET = 0xDA7A  # so that neither training nor evaluation repeats these starts


@dataclass(frozen=True, kw_only=True)
class RecordSettings(Checked):
    """In simulation. For a real arm, see `robotrl record --profile PROFILE --help`."""

    robot: Suppress[str]
    task: Task
    episodes: Annotated[int, Bounds(1, 1_000_000)] = 30
    out: Path | None = None
    """The data set's folder; by default data/ROBOT-TASK."""
    policy: str | None = None
    """A policy file, a run folder or a shipped name, in place of the task's scripted controller."""
    keep_failures: FlagCreatePairsOff[bool] = False
    """Also keep episodes that fail the task's success test."""
    noise: NonNegative = 0.0
    """The deviation of noise added to every command, in the command's own units. The noisy commands are recorded."""
    cameras: tuple[str, ...] = ()
    """Those of an arm's cameras to store as video, such as front wrist."""
    picture_size: PictureSize = Vision.size
    """Their height and width."""
    seed: Seed = 0
    sim: str | None = None
    """By default the fastest that is usable here."""
    device: str | None = None
    """cpu, cuda or cuda:N; by default a GPU, if the engine can use one."""
    max_contacts: Count | None = None
    """Room for contacts in each world, on MuJoCo Warp or Genesis."""


def defaults(flags: list[str]) -> tuple[RecordSettings | RecordingSettings, list[str]]:
    if any(flag.partition("=")[0] in ("--profile", "--leader") for flag in flags):
        words = list(itertools.takewhile(lambda word: not word.startswith("-"), flags[:2]))
        named, task_name, *_ = *words, None, None
        return RecordingSettings(robot=named, task=task_name), flags[len(words) :]
    (robot, name), flags = leading_words(flags, "record ROBOT TASK", "the robot and the task", ("so101", "pick"))
    if (policy := early_flags(flags).policy) is not None:
        return RecordSettings(robot=robot, task=task_for(Policy(policy, simulated=True), name)), flags
    task = find_task(name, robot, named_by_user=True)().for_robot(load_robot(robot))
    return RecordSettings(robot=robot, task=task), flags


def record(settings: RecordSettings | RecordingSettings) -> Outcome:
    return record_robot(settings) if isinstance(settings, RecordingSettings) else _record_simulation(settings)


def _record_simulation(settings: RecordSettings) -> Outcome:
    task, policy = _filmed(settings), None if settings.policy is None else Policy(settings.policy, simulated=True)
    robot = load_robot(settings.robot) if policy is None else robot_for(policy, settings.robot)
    vet(task, robot)
    out = settings.out or default_data_folder(robot.name, task.name)
    most = MOST_FILMED_WORLDS if isinstance(task, ArmTask) and task.vision.signals else MOST_WORLDS
    worlds, seed = min(settings.episodes, most), settings.seed + RECORDING_SEED_OFFSET
    sim, device = choose(settings.sim, settings.device, robot.kind)
    environment = task.simulate(robot, worlds, seed, sim=sim, device=device, max_contacts=settings.max_contacts)
    controller: Controller = Player(policy, robot, task) if policy else lambda _: task.demonstrate(environment.world)
    if settings.noise:
        controller = _noisy(controller, settings.noise, environment.dice.generator)
    details = {"task_settings": to_mapping(task), "controller": policy.path.name if policy else "script"}
    details |= origin_entry(task)

    tried, returns, frames = 0, list[float](), 0
    with DatasetWriter(
        out, robot=robot.name, task=task.name, fps=task.control_hz, joints=robot.joints, details=details
    ) as writer:
        for episode, succeeded in _episodes(environment, controller):
            tried += 1
            if succeeded is not False or settings.keep_failures:
                writer.add(episode, succeeded)
                returns.append(float(episode["reward"].sum()))
                frames += len(episode["reward"])
            if len(returns) == settings.episodes:
                break
            if tried >= PATIENCE * settings.episodes:
                raise InputError(
                    f"only {len(returns)} of {tried} episodes succeeded, and {out} holds those; "
                    "add --keep-failures to record the others too"
                )
            if tried % (4 * MOST_WORLDS) == 0:
                print(f"{len(returns):,} episodes", file=sys.stderr, flush=True)
    figures = {"out": str(out), "episodes": len(returns), "tried": tried, "frames": frames}
    left_out = f", leaving out {tried - len(returns)} that failed" if tried > len(returns) else ""
    text = (
        f"Recorded {len(returns)} episodes in {out}{left_out}: {frames:,} frames, mean return {np.mean(returns):.1f}."
    )
    return Outcome(figures | {"mean_return": float(np.mean(returns))}, text)


def _filmed(settings: RecordSettings) -> Task:
    task = settings.task
    if not settings.cameras:
        return task
    if not isinstance(task, ArmTask):
        raise InputError(f"--cameras: only an arm's tasks have cameras, and {task.name} is not an arm's")
    if task.vision.signals:
        raise InputError(f"{settings.policy} reads pictures, and those are what is stored: leave out --cameras")
    signals = tuple(f"image_{name}" for name in settings.cameras)
    return dataclasses.replace(task, vision=Vision(signals, size=settings.picture_size))


def _noisy(controller: Controller, deviation: float, generator: torch.Generator) -> Controller:
    return lambda step: {name: torch.normal(x, deviation, generator=generator) for name, x in controller(step).items()}


def _episodes(environment: Episodes, controller: Controller) -> Iterator[tuple[dict[str, np.ndarray], bool | None]]:
    """Without end: each episode's frames, and whether it succeeded if the task can say."""
    while True:
        columns, successes = defaultdict(list), []
        lengths = torch.zeros_like(environment.ended, dtype=torch.long)
        for before, commands, after, running in play_episodes(environment, controller):
            signals = {name: x for name, x in before.signals.items() if name not in (*environment.cues, "depth")}
            for name, values in {**signals, **commands, "reward": after.reward}.items():
                kept = (255 * values.clamp(0, 1)).round().byte().movedim(1, 3) if is_picture(name) else values
                columns[name].append(kept.cpu().clone())
            lengths += running
            successes += [] if after.succeeded is None else [after.succeeded]
        stacked = {name: torch.stack(values, dim=1).numpy() for name, values in columns.items()}
        passed = torch.stack(successes).any(dim=0).tolist() if successes else [None] * len(lengths)
        for world, length in enumerate(lengths.tolist()):
            yield {name: values[world, :length] for name, values in stacked.items()}, passed[world]
