"""`robotrl distill`"""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from tyro.conf import Suppress

from robotrl.commands import Outcome, early_flags, leading_words
from robotrl.commands.learning import RunOptions, carry_out, layered, recipe_of, robot_of_run
from robotrl.errors import InputError
from robotrl.learn.datasets.reader import Units, open_dataset
from robotrl.learn.demonstrations import Demonstrations
from robotrl.learn.distillation import Distiller, DistillRecipe, Practice, Source
from robotrl.learn.planners import Saved, load_planner
from robotrl.learn.runs import RunFolder, default_folder
from robotrl.robots.description import GYM

ROWS_FROM_DATA = 8192


@dataclass(frozen=True, kw_only=True)
class DistillSettings(RunOptions, DistillRecipe):
    run: Suppress[Path]
    data: Path | None = None
    """A data set to learn on, in place of practice in simulation."""
    task: str | None = None
    """The file of the run's task, if that is your own."""
    units: Units = Units()


def defaults(flags: list[str]) -> tuple[DistillSettings, list[str]]:
    (run,), flags = leading_words(flags, "distill RUN", "the run", ("runs/so101-pick-finetuned",))
    plain = DistillSettings(run=Path(run), task=early_flags(flags).task)
    return layered(plain, flags, lambda: _default_out(_teacher(plain), resume=True)), flags


def distill(settings: DistillSettings) -> Outcome:
    teacher = _teacher(settings)
    if settings.data is None and not teacher.task.simulated:
        raise InputError(f"{settings.run} has no simulated task to practise: name its data set with --data")
    run = RunFolder(settings.out or _default_out(teacher, settings.resume))
    robot, recording = robot_of_run(run, teacher.robot, teacher.task, settings.resume), None
    with ExitStack() as stack:
        if settings.data is None:
            source: Source = Practice(teacher.task.simulate(robot, settings.envs, settings.seed))
        else:
            data = stack.enter_context(
                open_dataset(settings.data, None if robot.name == GYM else robot, settings.units)
            )
            shown = Demonstrations(data, teacher.planner(), 0, settings.seed)
            recording, source = shown.recording(), lambda _, dice: shown.batch(shown.training, ROWS_FROM_DATA, dice)[0]
        how = f"from {teacher.settings.denoise_steps} denoising steps to {settings.denoise_steps}"
        learner, origin = Distiller(teacher, source, settings), {"distilled": str(settings.run)}
        recipe = recipe_of(settings, DistillRecipe, "data", "units")
        return carry_out(learner, run, settings, recipe, origin, how, recording)


def _teacher(settings: DistillSettings) -> Saved:
    return load_planner(RunFolder(settings.run), settings.task)


def _default_out(saved: Saved, resume: bool) -> Path:
    return default_folder(saved.robot.name, f"{saved.task.name}-distilled", resume)
