"""`robotrl repeat`"""

import dataclasses
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tyro.conf import Positional

from robotrl.commands import COMMANDS, Outcome, module_of
from robotrl.commands.learning import as_stored
from robotrl.commands.train import TrainSettings, train
from robotrl.errors import InputError
from robotrl.files import read_yaml, require_unused
from robotrl.learn.machine import torch_threads
from robotrl.learn.origins import DATA_DIGESTS, command_of, data_digest, data_of, machine, start_of
from robotrl.learn.runs import RunFolder, versions
from robotrl.robots.description import GYM
from robotrl.settings import Checked, Seed


@dataclass(frozen=True)
class RepeatSettings(Checked):
    run: Positional[Path]
    """A run folder, of any command that learns."""
    out: Path | None = None
    """The new run's folder; by default RUN-repeat, or RUN-seed-N."""
    seed: Seed | None = None
    """In place of the run's own."""
    task: str | None = None
    """The file of the run's task, if that is your own. The run has a copy in task/."""
    data: tuple[Path, ...] = ()
    """The run's data sets, if they have moved."""


def repeat(settings: RepeatSettings) -> Outcome:
    run = RunFolder(Path(settings.run))
    summary, stored = run.read_summary(), read_yaml(run.settings)
    out = settings.out or _beside(run.path, "-repeat" if settings.seed is None else f"-seed-{settings.seed}")
    require_unused(Path(out))
    command, data = command_of(summary), _data(settings, data_of(stored | summary), summary.get(DATA_DIGESTS))
    again = _settings_of(run, command, data, settings.task)
    changes: dict[str, Any] = {
        "out": out,
        "resume": False,
        "seed": again.seed if settings.seed is None else settings.seed,
    }
    if getattr(again, "snapshots", None) and run.teacher.exists():
        changes["snapshots"] = str(run.teacher)
    again, then = dataclasses.replace(again, **changes), _entries(summary, "machine")
    threads = then.get("threads")
    with torch_threads(min(threads, os.cpu_count() or 1) if isinstance(threads, int) and threads > 0 else None):
        then, now = then | _entries(summary, "versions"), machine(ranks=1) | versions(None)
        if changed := [
            f"{name} {then[name]}, not {now[name]}" for name in now if then.get(name, now[name]) != now[name]
        ]:
            print(f"The numbers may differ, since {run.path} had {'; '.join(changed)}", file=sys.stderr)
        if command == "train":
            return train(again, kept=run.task)
        outcome: Outcome = getattr(module_of(command), COMMANDS[command].function)(again)
        return outcome


def _beside(folder: Path, ending: str) -> Path:
    return Path(f"{folder.resolve() if folder.name in ('', '..') else folder}{ending}")


def _entries(summary: dict[str, Any], key: str) -> dict[str, Any]:
    return dict(found) if isinstance(found := summary.get(key), dict) else {}


def _data(settings: RepeatSettings, named: list[str], digests: Any) -> list[Path]:
    folders = [Path(folder) for folder in settings.data or named]
    if len(folders) != len(named):
        raise InputError(f"--data: {settings.run} learned from {', '.join(named) or 'no data set'}")
    for index, folder in enumerate(folders):
        if not folder.is_dir():
            raise InputError(f"{settings.run} learned from a data set that is not at {folder}: name it with --data")
        if isinstance(digests, list) and digests[index : index + 1] != [data_digest(folder)]:
            raise InputError(f"{folder} is not as it was when {settings.run} learned from {named[index]}")
    return folders


def _settings_of(run: RunFolder, command: str, data: list[Path], task_file: str | None) -> Any:
    """Those of the command that made it, pointing at its own copies."""
    summary = run.read_summary()
    # A run from before these copies were kept has only the name.
    start = run.start if run.start.exists() else Path(named) if (named := start_of(summary)) else None
    robot = GYM if summary["robot"] == GYM else str(run.robot)
    if command == "train":
        stored = as_stored(TrainSettings.of(run.task_kind(task_file)(), robot=robot), run, task_file)
        return dataclasses.replace(stored, robot=robot, init=start)
    words = ([start] if start else []) + (data if command in ("imitate", "improve") else [])
    flags = [*(str(word.absolute()) for word in words), "--config", str(run.settings), "--robot", robot]
    stored, _ = module_of(command).defaults(flags + (["--task", task_file] if task_file else []))
    own = {"robot": robot, "data": data[0] if command == "distill" and data else None}
    own["task_file" if hasattr(stored, "task_file") else "task"] = task_file
    return dataclasses.replace(
        stored, **{name: x for name, x in own.items() if x is not None and hasattr(stored, name)}
    )
