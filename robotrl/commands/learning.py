"""What the commands that learn share: layered settings, and the run from its folder to its policy file."""

import dataclasses
import json
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar

from tyro.conf import FlagCreatePairsOff

from robotrl.assess.report import write_report
from robotrl.commands import Outcome, early_flags
from robotrl.commands.eval import EvalSettings, evaluate
from robotrl.commands.play import PlaySettings, play
from robotrl.errors import InputError
from robotrl.export.proof import Recording, describe_policy, export_policy
from robotrl.files import read_yaml, write_atomically
from robotrl.learn.metrics import MetricsLog, Row
from robotrl.learn.progress import show_progress
from robotrl.learn.runs import RunFolder, versions
from robotrl.learn.trainer import Trainer
from robotrl.robots.description import GYM, Robot
from robotrl.settings import Checked, NonNegative, flattened, from_mapping, to_mapping
from robotrl.tasks.task import Task

CHANGEABLE_ON_RESUME = ("steps", "max_contacts", "cuda_graphs")


@dataclass(frozen=True, kw_only=True)
class RunOptions(Checked):
    out: Path | None = None
    """The run folder; by default a new one under runs/."""
    config: Path | None = None
    """A YAML file of any of these settings. Flags override it."""
    resume: FlagCreatePairsOff[bool] = False
    """Carry on the run in OUT, with its own settings."""
    checkpoint_seconds: NonNegative = 10.0
    full_report: FlagCreatePairsOff[bool] = False
    """Also evaluate and film the policy, for report.html."""


Options = TypeVar("Options", bound=RunOptions)


class Learner(Protocol):
    robot: Robot
    steps: int
    seconds: float

    @property
    def task(self) -> Task: ...
    @property
    def total_steps(self) -> int: ...
    def iterate(self) -> Row: ...
    def checkpoint(self) -> dict[str, Any]: ...
    def resume(self, checkpoint: dict[str, Any]) -> None: ...
    def deployed(self) -> Any:
        """The module to export."""


def layered(plain: Options, flags: list[str], latest_run: Callable[[], Path]) -> Options:
    """What the flags override: `plain`, then a resumed run's settings, then the --config file."""
    given, kind = early_flags(flags), type(plain)

    def configured(base: Options) -> Options:
        return base if given.config is None else from_mapping(kind, read_yaml(given.config), given.config, base)

    settings = configured(plain)
    if given.resume or settings.resume:
        run = RunFolder(given.out or settings.out or latest_run())
        run.read_summary()
        settings = configured(from_mapping(kind, read_yaml(run.settings), run.settings, plain))
    return settings


def robot_of_run(run: RunFolder, robot: Robot, task: Task, resume: bool) -> Robot:
    """A resumed run goes on with its own copy."""
    if not resume:
        run.require_unused()
        return robot
    summary = run.read_summary()
    if (summary["robot"], summary["task"]) != (robot.name, task.name):
        raise InputError(f"{run.path} is a run of {summary['robot']} {summary['task']}, not {robot.name} {task.name}")
    return run.load_robot()


def recipe_of(settings: Any, kind: type, *more: str) -> dict[str, Any]:
    """The settings that a run stores: those of the dataclass `kind`, and `more`."""
    return {name: to_mapping(getattr(settings, name)) for name in (*(f.name for f in dataclasses.fields(kind)), *more)}


def run_trainer(trainer: Trainer, run: RunFolder, options: RunOptions, kind: type, origin: dict[str, Any]) -> Outcome:
    where = {"sim": trainer.sim, "device": str(trainer.device)}
    outcome = carry_out(trainer, run, options, recipe_of(trainer.recipe, kind) | where, origin, trainer.describe())
    return dataclasses.replace(outcome, figures=outcome.figures | where)


def carry_out(
    learner: Learner,
    run: RunFolder,
    options: RunOptions,
    recipe: Mapping[str, Any],
    origin: dict[str, Any],
    how: str,
    recording: Recording | None = None,
) -> Outcome:
    """`origin` says what the run began from. The export is proven on `recording`, or else in simulation."""
    robot, task, used = learner.robot, learner.task, versions(recipe.get("sim"))
    with _stop_requests() as stop, run.locked():
        if options.resume:
            _resume(run, learner, recipe)
        else:
            summary = {"robot": robot.name, "task": task.name, "seed": recipe["seed"], **origin, "versions": used}
            run.create(robot, summary, dict(recipe), learner.checkpoint())
        print(f"Training {robot.name} {task.name} into {run.path}: {how}", file=sys.stderr, flush=True)
        log = _learn(run, learner, options.checkpoint_seconds, stop)
        manifest = describe_policy(robot, task, used, recipe["seed"])
        difference = export_policy(learner.deployed(), robot, task, manifest, run.policy, recording)
        write_report(run)

    last = log.rows[-1] if log.rows else {}
    figures = {"out": str(run.path), "policy": str(run.policy), "steps": learner.steps, "seconds": learner.seconds}
    figures |= {name: last.get(name) for name in ("steps_per_second", "reward")}
    figures |= {name.replace("/", "_"): value for name, value in last.items() if name.startswith("loss/")}
    figures |= {"export_difference": difference, "interrupted": stop.is_set()}
    lines = [f"Trained {learner.steps:,} steps in {learner.seconds:.0f} s."]
    if stop.is_set():
        lines = [f"Stopped at {learner.steps:,} steps. Carry on with --out {run.path} --resume."]
    elif options.full_report and task.simulated:
        evaluation = _add_to_report(run, filmed=robot.name != GYM)
        figures["evaluation"] = evaluation.figures
        lines += ["", evaluation.text, ""]
    lines += [f"Policy: {run.policy}", f"Report: {run.report}"]
    return Outcome(figures, "\n".join(lines), status=130 if stop.is_set() else 0)


def _learn(run: RunFolder, learner: Learner, checkpoint_seconds: float, stop: threading.Event) -> MetricsLog:
    log, saved_at = MetricsLog(run.path, learner.steps), time.monotonic()

    def over() -> bool:
        return learner.steps >= learner.total_steps or stop.is_set()

    with show_progress(learner.total_steps) as show:
        while not over():
            row = learner.iterate()
            log.add(row)
            show(row)
            if over() or time.monotonic() - saved_at >= checkpoint_seconds:
                run.save(learner.checkpoint())
                saved_at = time.monotonic()
    return log


def _resume(run: RunFolder, learner: Learner, wanted: Mapping[str, Any]) -> None:
    stored = dict(flattened(read_yaml(run.settings)))
    for name, value in flattened(wanted):
        if name not in CHANGEABLE_ON_RESUME and stored.get(name, value) != value:
            advice = f" with --init {run.path}" if "init" in run.read_summary() else ""
            raise InputError(
                f"{run.path} was trained with {name} = {stored[name]}, and --resume cannot change that; "
                f"for other settings, start a new run{advice}"
            )
    checkpoint, source = run.load()
    if source != run.checkpoint:
        print(f"{run.checkpoint} is missing or damaged; carrying on from {source}", file=sys.stderr)
        run.checkpoint.unlink(missing_ok=True)  # or it would replace the good one
    learner.resume(checkpoint)
    run.write_settings(dict(wanted))


def _add_to_report(run: RunFolder, filmed: bool) -> Outcome:
    print("Evaluating and filming the ONNX file", file=sys.stderr, flush=True)
    evaluation, film = evaluate(EvalSettings(str(run.path))), run.path / "video.mp4" if filmed else None
    write_atomically(run.path / "evaluation.json", json.dumps(evaluation.figures, indent=2).encode())
    if film:
        play(PlaySettings(str(run.path), video=film))
    write_report(run, evaluation.figures, film, evaluation.text)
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
