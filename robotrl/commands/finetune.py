"""`robotrl finetune`"""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from tyro.conf import Suppress, arg

from robotrl.commands import Outcome, early_flags, leading_words
from robotrl.commands.learning import RunOptions, after_restart, layered, placement, robot_of_run, run_trainer
from robotrl.errors import InputError
from robotrl.learn.finetuning import FineTuner, FinetuneRecipe
from robotrl.learn.launch import this_launch
from robotrl.learn.planners import Saved, load_planner
from robotrl.learn.runs import RunFolder, default_folder
from robotrl.tasks.arm.pick import Pick

EXAMPLE = "runs/so101-pick-imitated"


@dataclass(frozen=True, kw_only=True)
class FinetuneSettings(RunOptions, FinetuneRecipe):
    run: Suppress[Path]
    task_file: Annotated[str | None, arg(aliases=["--task"])] = None
    """The file of the run's task, if that is your own."""

    @classmethod
    def for_run(cls, run: Path, task_file: str | None = None, **values: Any) -> "FinetuneSettings":
        """With the defaults that suit the run's task, under `values`."""
        saved = _simulated(run, task_file)
        return cls.of(saved.task, "finetune", saved.robot, run=run, task_file=task_file, **values)


def defaults(flags: list[str]) -> tuple[FinetuneSettings, list[str]]:
    asks_help = flags[:1] in (["-h"], ["--help"])
    (run,), flags = leading_words(flags, "finetune RUN", "the run", (EXAMPLE,))
    if asks_help:
        return FinetuneSettings.of(Pick(), "finetune", run=Path()), flags
    plain = FinetuneSettings.for_run(Path(run), named := early_flags(flags).task, **placement(flags))
    return layered(plain, flags, lambda: _default_out(_simulated(Path(run), named), resume=True)), flags


def finetune(settings: FinetuneSettings) -> Outcome:
    launch = this_launch()
    saved, settings = _simulated(settings.run, settings.task_file), after_restart(settings, launch)
    if settings.task.name != saved.task.name:
        raise InputError(f"{settings.run} is a run of {saved.task.name}, not {settings.task.name}")
    run = RunFolder(settings.out or _default_out(saved, settings.resume))
    saved = saved._replace(robot=robot_of_run(run, saved.robot, settings.task, settings.resume))
    tuner = FineTuner(saved, settings, launch.ranks)
    return run_trainer(tuner, run, settings, FinetuneRecipe, {"finetuned": str(settings.run)}, launch)


def _simulated(run: Path, named: str | None) -> Saved:
    saved = load_planner(RunFolder(run), named)
    if not saved.task.simulated:
        raise InputError(
            f"{run} has no simulated task to practise: let it learn on the robot, with `robotrl record --profile` and "
            "`robotrl improve`; or if its data shows a simulated task, give `imitate` --task"
        )
    return saved


def _default_out(saved: Saved, resume: bool) -> Path:
    return default_folder(saved.robot.name, f"{saved.task.name}-finetuned", resume)
