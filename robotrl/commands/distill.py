"""`robotrl distill`"""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from tyro.conf import Suppress, arg

from robotrl.commands import Outcome, early_flags, leading_words
from robotrl.commands.learning import RunOptions, carry_out, layered, placement, recipe_of, robot_of_run, run_trainer
from robotrl.errors import InputError
from robotrl.learn.datasets.reader import Units, open_dataset
from robotrl.learn.demonstrations import Demonstrations
from robotrl.learn.distillation import Distiller, DistillRecipe, Practice, Source
from robotrl.learn.planners import Saved, load_planner
from robotrl.learn.runs import RunFolder, default_folder
from robotrl.learn.teaching import Student, StudentRecipe, load_teacher, made_by_ppo
from robotrl.robots.description import GYM, Robot
from robotrl.tasks.task import Task

ROWS_FROM_DATA = 8192


@dataclass(frozen=True, kw_only=True)
class DistillSettings(RunOptions, DistillRecipe):
    run: Suppress[Path]
    data: Path | None = None
    """A data set to learn on, in place of practice in simulation."""
    task: str | None = None
    """The file of the run's task, if that is your own."""
    units: Units = Units()


@dataclass(frozen=True, kw_only=True)
class StudentSettings(RunOptions, StudentRecipe):
    """For a run that `train` made."""

    run: Suppress[Path]
    task_file: Annotated[str | None, arg(aliases=["--task"])] = None
    """The file of the run's task, if that is your own."""

    @classmethod
    def for_run(cls, run: Path, task_file: str | None = None, **values: Any) -> "StudentSettings":
        """With the teacher's settings, under `values`."""
        return cls(run=run, task_file=task_file, **load_teacher(RunFolder(run), task_file).lessons() | values)


def defaults(flags: list[str]) -> tuple[DistillSettings | StudentSettings, list[str]]:
    (run,), flags = leading_words(flags, "distill RUN", "the run", ("runs/so101-pick-finetuned",))
    folder, named = RunFolder(Path(run)), early_flags(flags).task
    if made_by_ppo(folder):
        usual = StudentSettings.for_run(folder.path, named, **placement(flags))
        return layered(usual, flags, lambda: _default_out(folder.load_robot(), usual.task, resume=True)), flags
    plain = DistillSettings(run=folder.path, task=named)
    return layered(plain, flags, lambda: _default_out(*_teacher(plain)[:2], resume=True)), flags


def distill(settings: DistillSettings | StudentSettings) -> Outcome:
    return _teach(settings) if isinstance(settings, StudentSettings) else _shorten(settings)


def _teach(settings: StudentSettings) -> Outcome:
    teacher = load_teacher(RunFolder(settings.run), settings.task_file)
    if settings.task.name != teacher.recipe.task.name:
        raise InputError(f"{settings.run} is a run of {teacher.recipe.task.name}, not {settings.task.name}")
    run = RunFolder(settings.out or _default_out(teacher.robot, settings.task, settings.resume))
    teacher = teacher._replace(robot=robot_of_run(run, teacher.robot, settings.task, settings.resume))
    return run_trainer(Student(teacher, settings), run, settings, StudentRecipe, {"distilled": str(settings.run)})


def _shorten(settings: DistillSettings) -> Outcome:
    teacher = _teacher(settings)
    if settings.data is None and not teacher.task.simulated:
        raise InputError(f"{settings.run} has no simulated task to practise: name its data set with --data")
    run = RunFolder(settings.out or _default_out(teacher.robot, teacher.task, settings.resume))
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


def _default_out(robot: Robot, task: Task, resume: bool) -> Path:
    return default_folder(robot.name, f"{task.name}-distilled", resume)
