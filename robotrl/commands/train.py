"""`robotrl train`"""

import argparse
import dataclasses
import json
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tyro.conf import FlagCreatePairsOff, Suppress

from robotrl.assess.report import write_report
from robotrl.commands import Outcome
from robotrl.commands.eval import EvalSettings, evaluate
from robotrl.commands.play import PlaySettings, play
from robotrl.errors import InputError
from robotrl.export.proof import describe_policy, export_policy
from robotrl.files import read_yaml, write_atomically
from robotrl.learn.metrics import MetricsLog
from robotrl.learn.progress import show_progress
from robotrl.learn.runs import RunFolder, default_folder, versions
from robotrl.learn.trainer import Recipe, Trainer
from robotrl.robots.description import load_robot
from robotrl.settings import NonNegative, flattened, from_mapping, to_mapping
from robotrl.tasks import find_task

USAGE = "robotrl train ROBOT TASK [flags], as in: robotrl train go2 walk"
CHANGEABLE_ON_RESUME = ("steps", "max_contacts")


@dataclass(frozen=True, kw_only=True)
class TrainSettings(Recipe):
    robot: Suppress[str]
    out: Path | None = None
    """The run folder; by default a new one under runs/."""
    config: Path | None = None
    """A YAML file of any of these settings. Flags override it."""
    resume: FlagCreatePairsOff[bool] = False
    """Carry on the run in OUT, with its own settings."""
    init: Path | None = None
    """A run whose networks to start from."""
    checkpoint_seconds: NonNegative = 10.0
    full_report: FlagCreatePairsOff[bool] = False
    """Also evaluate and film the policy, for report.html."""


def defaults(flags: list[str]) -> tuple[TrainSettings, list[str]]:
    """What the other flags override: the task's defaults, then a resumed run's settings, then the --config file."""
    if flags[:1] in (["-h"], ["--help"]):
        print(f"{USAGE}\nThe flags depend on the task. These are for go2 walk.\n")
        flags = ["go2", "walk", *flags]
    if len(flags) < 2 or any(word.startswith("-") for word in flags[:2]):
        raise InputError(f"name the robot and the task first: {USAGE}")
    robot, task, *flags = flags
    early = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    early.add_argument("--config", type=Path)
    early.add_argument("--out", type=Path)
    early.add_argument("--resume", action="store_true")
    try:
        given = early.parse_known_args(flags)[0]
    except argparse.ArgumentError as error:
        raise InputError(str(error)) from error

    def configured(base: TrainSettings) -> TrainSettings:
        if given.config is None:
            return base
        values = read_yaml(given.config)
        if values.get("robot", robot) != robot:
            raise InputError(f"{given.config} is for the robot {values['robot']!r}, not {robot!r}")
        return from_mapping(TrainSettings, values, given.config, base)

    plain = TrainSettings(robot=robot, task=find_task(task)())
    settings = configured(plain)
    if given.resume or settings.resume:
        run = RunFolder(given.out or settings.out or default_folder(robot, task, resume=True))
        run.read_summary()
        settings = configured(from_mapping(TrainSettings, read_yaml(run.settings), run.settings, plain))
    return settings, flags


def train(settings: TrainSettings) -> Outcome:
    robot, task = load_robot(settings.robot), settings.task
    run = RunFolder(settings.out or default_folder(settings.robot, task.name, settings.resume))
    if settings.resume:
        summary = run.read_summary()
        if (summary["robot"], summary["task"]) != (robot.name, task.name):
            raise InputError(
                f"{run.path} is a run of {summary['robot']} {summary['task']}, not {robot.name} {task.name}"
            )
        robot = load_robot(run.robot)
    else:
        run.require_unused()
    trainer = Trainer(robot, settings)
    if settings.init is not None and not settings.resume:
        trainer.start_from(RunFolder(settings.init).load()[0])

    with _stop_requests() as stop, run.locked():
        used = versions(trainer.sim)
        if settings.resume:
            _resume(run, trainer)
        else:
            init = None if settings.init is None else str(settings.init)
            summary = {"robot": robot.name, "task": task.name, "seed": settings.seed, "init": init, "versions": used}
            run.create(robot, summary, _recipe(trainer), trainer.checkpoint())
        print(f"Training {robot.name} {task.name} into {run.path}: {_describe(trainer)}", file=sys.stderr, flush=True)
        log = _learn(run, trainer, settings.checkpoint_seconds, stop)
        manifest = describe_policy(robot, task, used, settings.seed)
        difference = export_policy(trainer.agent.policy, robot, task, manifest, run.policy)
        write_report(run)

    figures = {
        "out": str(run.path),
        "policy": str(run.policy),
        "sim": trainer.sim,
        "device": str(trainer.device),
        "steps": trainer.steps,
        "seconds": trainer.seconds,
        "steps_per_second": log.rows[-1]["steps_per_second"] if log.rows else None,
        "reward": log.rows[-1]["reward"] if log.rows else None,
        "export_difference": difference,
        "interrupted": stop.is_set(),
    }
    lines = [f"Trained {trainer.steps:,} steps in {trainer.seconds:.0f} s."]
    if stop.is_set():
        lines = [f"Stopped at {trainer.steps:,} steps. Carry on with --out {run.path} --resume."]
    elif settings.full_report:
        evaluation = _add_to_report(run)
        figures["evaluation"] = evaluation.figures
        lines += ["", evaluation.text, ""]
    lines += [f"Policy: {run.policy}", f"Report: {run.report}"]
    return Outcome(figures, "\n".join(lines), status=130 if stop.is_set() else 0)


def _learn(run: RunFolder, trainer: Trainer, checkpoint_seconds: float, stop: threading.Event) -> MetricsLog:
    log, saved_at = MetricsLog(run.path, trainer.steps), time.monotonic()
    with show_progress(trainer.recipe.steps) as show:
        while not (trainer.finished or stop.is_set()):
            row = trainer.iterate()
            log.add(row)
            show(row)
            if trainer.finished or stop.is_set() or time.monotonic() - saved_at >= checkpoint_seconds:
                run.save(trainer.checkpoint())
                saved_at = time.monotonic()
    return log


def _resume(run: RunFolder, trainer: Trainer) -> None:
    stored, wanted = dict(flattened(read_yaml(run.settings))), _recipe(trainer)
    for name, value in flattened(wanted):
        if name not in CHANGEABLE_ON_RESUME and stored.get(name, value) != value:
            raise InputError(
                f"{run.path} was trained with {name} = {stored[name]}, and --resume cannot change that; "
                f"for other settings, start a new run with --init {run.path}"
            )
    checkpoint, source = run.load()
    if source != run.checkpoint:
        print(f"{run.checkpoint} is missing or damaged; carrying on from {source}", file=sys.stderr)
        run.checkpoint.unlink(missing_ok=True)  # or it would replace the good one
    trainer.resume(checkpoint)
    run.write_settings(wanted)


def _recipe(trainer: Trainer) -> dict[str, Any]:
    values = {field.name: to_mapping(getattr(trainer.recipe, field.name)) for field in dataclasses.fields(Recipe)}
    return values | {"sim": trainer.sim, "device": str(trainer.device)}


def _describe(trainer: Trainer) -> str:
    precision = str(trainer.number_type).removeprefix("torch.")
    text = f"{trainer.recipe.envs} worlds in {trainer.sim}, learning on {trainer.device} in {precision}"
    return text + ("; the robot is not symmetric" if trainer.recipe.ppo.symmetry and not trainer.symmetric else "")


def _add_to_report(run: RunFolder) -> Outcome:
    print("Evaluating and filming the ONNX file", file=sys.stderr, flush=True)
    evaluation, film = evaluate(EvalSettings(str(run.path))), run.path / "video.mp4"
    write_atomically(run.path / "evaluation.json", json.dumps(evaluation.figures, indent=2).encode())
    play(PlaySettings(str(run.path), video=film))
    write_report(run, evaluation.figures, film)
    return evaluation


@contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """The first Ctrl-C or SIGTERM asks for a stop at the end of the iteration. A second acts as usual."""
    stop = threading.Event()
    in_main_thread = threading.current_thread() is threading.main_thread()
    usual = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM) if in_main_thread}

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def ask(*_: object) -> None:
        stop.set()
        restore()

    for number in usual:
        signal.signal(number, ask)
    try:
        yield stop
    finally:
        restore()
