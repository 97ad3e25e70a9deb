"""What the commands that learn share: layered settings, and the run from its folder to its policy file."""

import dataclasses
import json
import shlex
import sys
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from tyro.conf import FlagCreatePairsOff

from robotrl import plugins
from robotrl.assess.report import write_report
from robotrl.assess.shows import SHOWS
from robotrl.assess.snapshots import take_snapshots
from robotrl.commands import Outcome, early_flags
from robotrl.commands.eval import EvalSettings, evaluate
from robotrl.commands.play import PlaySettings, play
from robotrl.engines import gpu_hint
from robotrl.errors import InputError
from robotrl.export.proof import Recording, describe_policy, export_policy
from robotrl.files import read_yaml, write_atomically
from robotrl.learn.launch import Launch
from robotrl.learn.loop import Learner, learn, stop_requests
from robotrl.learn.origins import copies_for, data_entry, machine, start_of
from robotrl.learn.ranks import Ranks
from robotrl.learn.runs import RunFolder, versions
from robotrl.learn.trainer import Trainer
from robotrl.robots.description import GYM, Robot
from robotrl.settings import Checked, NonNegative, flattened, from_mapping, refuse_newer_format, to_mapping
from robotrl.tasks.own import origin_entry, reference_to, require_unchanged, sources_of
from robotrl.tasks.task import Task
from robotrl.tasks.vetting import vet

SETTINGS_FORMAT = EVALUATION_FORMAT = 1
CHANGEABLE_ON_RESUME = ("steps", "max_contacts", "cuda_graphs", "overlap")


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


def placement(flags: list[str]) -> dict[str, Any]:
    """The engine and the device that the flags or the --config file name, since the other defaults suit those."""
    given = early_flags(flags)
    configured = {} if given.config is None else read_yaml(given.config)
    named = {name: getattr(given, name) or configured.get(name) for name in ("sim", "device")}
    return {name: value for name, value in named.items() if isinstance(value, str)}


def layered(plain: Options, flags: list[str], latest_run: Callable[[], Path]) -> Options:
    """What the flags override: `plain`, then a resumed run's settings, then the --config file."""
    given = early_flags(flags)

    def configured(base: Options) -> Options:
        return base if given.config is None else overridden(base, given.config, given.task)

    settings = configured(plain)
    if given.resume or settings.resume:
        run = RunFolder(given.out or settings.out or latest_run())
        run.read_summary()
        settings = configured(as_stored(plain, run, given.task))
    return settings


def as_stored(plain: Options, run: RunFolder, named_task: str | None) -> Options:
    """A run's own settings. One that names no optimiser had Adam, whatever the default is now."""
    if (ppo := getattr(plain, "ppo", None)) is not None:
        changed: dict[str, Any] = {"ppo": dataclasses.replace(ppo, optimizer="adam")}
        plain = dataclasses.replace(plain, **changed)
    return overridden(plain, run.settings, named_task)


def after_restart(options: Options, launch: Launch) -> Options:
    """Workers that torchrun has restarted carry on the run that the last ones began."""
    begun = launch.begun()
    return options if begun is None else dataclasses.replace(options, out=begun, resume=True)


def overridden(base: Options, file: Path, named_task: str | None) -> Options:
    """A file of settings cannot name code to run."""
    refuse_newer_format(values := read_yaml(file), SETTINGS_FORMAT, "settings", file)
    values.pop("format", None)
    settings = from_mapping(type(base), values, file, base)
    for task in (getattr(settings, name, None) for name in ("task", "task_file")):
        if isinstance(task, str) and plugins.split(task)[0] and named_task is None:
            advice = f"add --task {shlex.quote(task)}"
            raise InputError(f"{file} names code for its task, which runs only if you name it: {advice}")
    return settings


def robot_of_run(run: RunFolder, robot: Robot, task: Task, resume: bool) -> Robot:
    """A resumed run goes on with its own copy."""
    if not resume:
        run.require_unused()
        vet(task, robot)
        return robot
    summary = run.read_summary()
    if (summary["robot"], summary["task"]) != (robot.name, task.name):
        raise InputError(f"{run.path} is a run of {summary['robot']} {summary['task']}, not {robot.name} {task.name}")
    require_unchanged(task, run.task_origin(), run.path)
    return run.load_robot()


def recipe_of(settings: Any, kind: type, *more: str) -> dict[str, Any]:
    """The settings that a run stores: those of the dataclass `kind`, and `more`."""
    return {name: to_mapping(getattr(settings, name)) for name in (*(f.name for f in dataclasses.fields(kind)), *more)}


def run_trainer(
    trainer: Trainer,
    run: RunFolder,
    options: RunOptions,
    kind: type,
    origin: dict[str, Any],
    launch: Launch | None = None,
) -> Outcome:
    where = {"sim": trainer.sim, "device": str(trainer.device)}
    hint = gpu_hint(trainer.recipe.sim, trainer.recipe.device, trainer.robot.kind)
    if hint and trainer.ranks.writes and trainer.robot.name != GYM:
        print(hint, file=sys.stderr)
    recipe = recipe_of(trainer.recipe, kind) | where | {"task": trainer.task.listed_settings()}
    more = {"device": trainer.device.type, "robot": trainer.robot.name, "resume": options.resume}
    _require_same_settings(trainer.ranks, {"task.name": trainer.task.name} | origin_entry(trainer.task) | recipe | more)
    if not options.resume:
        take_snapshots(trainer)
    outcome = carry_out(trainer, run, options, recipe, origin, trainer.describe(), launch=launch)
    return dataclasses.replace(outcome, figures=outcome.figures | where | {"ranks": trainer.ranks.size})


def carry_out(
    learner: Learner,
    run: RunFolder,
    options: RunOptions,
    recipe: Mapping[str, Any],
    origin: dict[str, Any],
    how: str,
    recording: Recording | None = None,
    launch: Launch | None = None,
) -> Outcome:
    """`origin` says what the run began from. The export is proven on `recording`, or else in simulation."""
    robot, task, used = learner.robot, learner.task, versions(recipe.get("sim"))
    launch = launch or Launch()
    ranks = launch.ranks
    with stop_requests(patient=launch.by_torchrun) as stop, run.locked() if ranks.writes else nullcontext():
        if options.resume:
            learner.resume(ranks.broadcast(_last_checkpoint(run, recipe) if ranks.writes else None))
            if ranks.writes:
                run.write_settings(dict(recipe))
        else:
            summary = {"robot": robot.name, "task": task.name, "seed": recipe["seed"], **origin, "versions": used}
            checkpoint = learner.checkpoint()
            if ranks.writes:
                summary |= {"machine": machine(ranks.size)} | origin_entry(task) | data_entry({**recipe, **origin})
                copies = copies_for(run, start_of(origin), recipe.get("snapshots"))
                run.create(robot, summary, dict(recipe), checkpoint, sources_of(task), copies)
        launch.begin(run.path)
        if ranks.writes:
            doing = f"Resuming at {learner.steps:,} steps. " * options.resume + f"Training {robot.name} {task.name}"
            print(f"{doing} into {run.path}: {how}", file=sys.stderr, flush=True)
        last = learn(learner, run, options.checkpoint_seconds, stop, ranks)
        if not ranks.writes:  # torchrun would end the writer if another rank left first
            return Outcome(*json.loads(ranks.broadcast(None)))
        manifest = describe_policy(robot, task, used, recipe["seed"])
        difference = export_policy(learner.deployed(), robot, task, manifest, run.policy, recording)
        write_report(run)

    figures = {"out": str(run.path), "policy": str(run.policy), "steps": learner.steps, "seconds": learner.seconds}
    figures |= {name: last.get(name) for name in ("steps_per_second", "reward")}
    figures |= {name.replace("/", "_"): value for name, value in last.items() if name.startswith("loss/")}
    figures |= {"export_difference": difference, "interrupted": stop.is_set()}
    lines = [f"Trained {learner.steps:,} steps in {learner.seconds:.0f} s."]
    if stop.is_set():
        lines = [f"Stopped at {learner.steps:,} steps. Carry on with --out {run.path} --resume."]
    elif options.full_report and task.simulated:
        evaluation = _add_to_report(run, task)
        figures["evaluation"] = evaluation.figures
        lines += ["", evaluation.text, ""]
    lines += [f"Policy: {run.policy}", f"Report: {run.report}"]
    outcome = Outcome(figures, "\n".join(lines), status=130 if stop.is_set() else 0)
    ranks.broadcast(json.dumps(dataclasses.astuple(outcome)))
    return outcome


def _require_same_settings(ranks: Ranks, settings: Mapping[str, Any]) -> None:
    own = dict(flattened(settings))
    for name, value in ranks.broadcast(own).items():
        if own.get(name) != value:
            raise InputError(
                f"{name} is {value} on rank 0 and {own.get(name)} on rank {ranks.rank}: give all the same settings"
            )
    ranks.meet()


def _last_checkpoint(run: RunFolder, wanted: Mapping[str, Any]) -> dict[str, Any]:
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
    return checkpoint


def _add_to_report(run: RunFolder, task: Task) -> Outcome:
    print("Evaluating and filming the ONNX file", file=sys.stderr, flush=True)
    evaluation = evaluate(EvalSettings(str(run.path), task=reference_to(task)))
    film = run.path / "video.mp4" if task.kind in SHOWS else None
    stored = json.dumps({"format": EVALUATION_FORMAT} | evaluation.figures, indent=2)
    write_atomically(run.path / "evaluation.json", stored.encode())
    if film:
        play(PlaySettings(str(run.path), video=film, task=reference_to(task)))
    write_report(run, evaluation.figures, film, evaluation.text)
    return evaluation
