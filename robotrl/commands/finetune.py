"""`robotrl finetune`"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tyro.conf import Suppress

from robotrl.commands import Outcome, leading_words
from robotrl.commands.learning import RunOptions, layered, robot_of_run, run_trainer
from robotrl.errors import InputError
from robotrl.learn.finetuning import FineTuner, FinetuneRecipe
from robotrl.learn.planners import Saved, load_planner
from robotrl.learn.runs import RunFolder, default_folder
from robotrl.tasks.arm.pick import Pick

EXAMPLE = "runs/so101-pick-imitated"


@dataclass(frozen=True, kw_only=True)
class FinetuneSettings(RunOptions, FinetuneRecipe):
    run: Suppress[Path]

    @classmethod
    def for_run(cls, run: Path, **values: Any) -> "FinetuneSettings":
        """With the defaults that suit the run's task, under `values`."""
        return cls.of(_simulated(run).task, "finetune", run=run, **values)


def defaults(flags: list[str]) -> tuple[FinetuneSettings, list[str]]:
    asks_help = flags[:1] in (["-h"], ["--help"])
    (run,), flags = leading_words(flags, "finetune RUN", "the run", (EXAMPLE,))
    plain = FinetuneSettings.of(Pick(), "finetune", run=Path()) if asks_help else FinetuneSettings.for_run(Path(run))
    return layered(plain, flags, lambda: _default_out(_simulated(Path(run)), resume=True)), flags


def finetune(settings: FinetuneSettings) -> Outcome:
    saved = _simulated(settings.run)
    if settings.task.name != saved.task.name:
        raise InputError(f"{settings.run} is a run of {saved.task.name}, not {settings.task.name}")
    run = RunFolder(settings.out or _default_out(saved, settings.resume))
    saved = saved._replace(robot=robot_of_run(run, saved.robot, settings.task, settings.resume))
    return run_trainer(FineTuner(saved, settings), run, settings, FinetuneRecipe, {"finetuned": str(settings.run)})


def _simulated(run: Path) -> Saved:
    saved = load_planner(RunFolder(run))
    if not saved.task.simulated:
        raise InputError(f"{run} has no simulated task to practise; if its data shows one, give `imitate` --task")
    return saved


def _default_out(saved: Saved, resume: bool) -> Path:
    return default_folder(saved.robot.name, f"{saved.task.name}-finetuned", resume)
