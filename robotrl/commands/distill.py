"""`robotrl distill`"""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from tyro.conf import Suppress, arg

from robotrl.assess.adviser import PolicyAdviser
from robotrl.assess.stage import robot_for, task_for
from robotrl.commands import Outcome, early_flags, leading_words
from robotrl.commands.learning import RunOptions, carry_out, layered, placement, recipe_of, robot_of_run, run_trainer
from robotrl.errors import InputError
from robotrl.files import read_yaml
from robotrl.learn.camera_recipe import CameraRecipe
from robotrl.learn.camera_student import CameraStudent
from robotrl.learn.datasets.reader import Units, open_dataset
from robotrl.learn.demonstrations import Demonstrations
from robotrl.learn.distillation import Distiller, DistillRecipe, Practice, Source
from robotrl.learn.planners import Saved, load_planner
from robotrl.learn.runs import RunFolder, default_folder
from robotrl.learn.teaching import Student, StudentRecipe, load_teacher, made_by_ppo
from robotrl.robots.description import GYM, Robot
from robotrl.runtime.policy import Policy
from robotrl.tasks.arm.task import ArmTask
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


@dataclass(frozen=True, kw_only=True)
class CameraSettings(RunOptions, CameraRecipe):
    """For an arm's policy that reads `object_pos`."""

    policy: Suppress[str]
    robot: str | None = None
    """The robot's folder, if it is not the policy's own that describes the cameras."""
    task_file: Annotated[str | None, arg(aliases=["--task"])] = None
    """The file of the policy's task, if that is your own."""

    @classmethod
    def for_policy(
        cls, policy: str, robot: str | None = None, task_file: str | None = None, **values: Any
    ) -> "CameraSettings":
        """With the teacher's task, under `values`."""
        teacher = Policy(policy, simulated=True)
        task = task_for(teacher, task_file)
        if not (isinstance(task, ArmTask) and task.has_cube and "object_pos" in teacher.inputs):
            raise InputError(f"--camera takes the place of object_pos in an arm's simulated task: {policy} has none")
        usual: dict[str, Any] = {"task": task, "randomize": task.randomization_for(robot_for(teacher, robot))}
        return cls(policy=policy, robot=robot, task_file=task_file, **usual | values)


AnySettings = DistillSettings | StudentSettings | CameraSettings


def defaults(flags: list[str]) -> tuple[AnySettings, list[str]]:
    (run,), flags = leading_words(flags, "distill RUN", "the run", ("runs/so101-pick-finetuned",))
    folder, named = RunFolder(Path(run)), early_flags(flags).task
    if _asks_for_camera(flags):
        seeing = CameraSettings.for_policy(run, early_flags(flags).robot, named)
        return layered(seeing, flags, lambda: _camera_out(Policy(run, simulated=True), seeing.task, True)), flags
    if made_by_ppo(folder):
        usual = StudentSettings.for_run(folder.path, named, **placement(flags))
        return layered(usual, flags, lambda: _default_out(folder.load_robot(), usual.task, resume=True)), flags
    plain = DistillSettings(run=folder.path, task=named)
    return layered(plain, flags, lambda: _default_out(*_teacher(plain)[:2], resume=True)), flags


def distill(settings: AnySettings) -> Outcome:
    if isinstance(settings, CameraSettings):
        return _teach_to_see(settings)
    return _teach(settings) if isinstance(settings, StudentSettings) else _shorten(settings)


def _asks_for_camera(flags: list[str]) -> bool:
    """By the flag, or in the --config file or the run that is resumed."""
    given = early_flags(flags)
    files = [given.config, RunFolder(given.out).settings if given.resume and given.out else None]
    in_a_file = any(file and file.is_file() and "camera" in read_yaml(file) for file in files)
    return in_a_file or any(flag.partition("=")[0] == "--camera" for flag in flags)


def _teach_to_see(settings: CameraSettings) -> Outcome:
    teacher, task = Policy(settings.policy, simulated=True), settings.task
    run = RunFolder(settings.out or _camera_out(teacher, task, settings.resume))
    robot = robot_of_run(run, robot_for(teacher, settings.robot), task, settings.resume)
    student = CameraStudent(robot, PolicyAdviser(teacher, robot, task), settings)
    recipe = recipe_of(settings, CameraRecipe) | {"sim": student.sim, "device": str(student.device)}
    return carry_out(student, run, settings, recipe, {"distilled": settings.policy}, student.describe())


def _camera_out(teacher: Policy, task: Task, resume: bool) -> Path:
    return default_folder(teacher.manifest.robot, f"{task.name}-camera", resume)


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
