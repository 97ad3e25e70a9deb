"""The environment loop, and one file a task."""

from pathlib import Path

from robotrl import plugins
from robotrl.errors import InputError, unknown
from robotrl.robots.description import GYM
from robotrl.tasks import own
from robotrl.tasks.arm.pick import Pick
from robotrl.tasks.arm.push import Push
from robotrl.tasks.arm.reach import Reach
from robotrl.tasks.arm.unsimulated import Unsimulated
from robotrl.tasks.flight.hover import Hover
from robotrl.tasks.flight.track import Track
from robotrl.tasks.mimic.task import Mimic
from robotrl.tasks.navigation.crowd import Crowd
from robotrl.tasks.navigation.navigate import Navigate
from robotrl.tasks.swarm.task import Swarm
from robotrl.tasks.task import Task
from robotrl.tasks.terrain.rough import Rough
from robotrl.tasks.walk import Walk

TASKS: dict[str, type[Task]] = {
    task.name: task for task in (Walk, Rough, Mimic, Reach, Push, Pick, Hover, Track, Navigate, Crowd, Swarm)
}


def find_task(name: str, robot: str = "", named_by_user: bool = False, wanted: str = "") -> type[Task]:
    """A built-in task, an installed package's, or for the robot `gym` a Gymnasium environment.

    Only a user's own words may be `FILE.py`, `FILE.py:Class` or `module:Class`, since those run code. `wanted` is the
    task to take from a file that has several.
    """
    source, name = plugins.split(name) if named_by_user else ("", name)
    module, builtin = plugins.load(source) if source else None, TASKS | {Unsimulated.name: Unsimulated}
    if robot == GYM:
        from robotrl.tasks.gym import gym_task

        if source and not (name or wanted):
            raise InputError(f"name the environment too: {source}:ID")
        return own.came_from(gym_task(name or wanted), module)
    if module:
        return own.task_in(module, name, wanted, builtin)
    if name in builtin:
        return builtin[name]
    if name not in (packaged := plugins.installed(own.GROUP)):
        raise unknown("task", name, [*TASKS, *packaged, *(path.name for path in Path().glob("*.py"))])
    return own.task_of_package(packaged[name], builtin)


def recall_task(name: str, robot: str, origin: own.Origin, holder: Path, named: str | None = None) -> type[Task]:
    """The task of a policy file, a run or a data set; or in its place the one that the user has `named`."""
    if named is not None:
        kind = find_task(named, robot, named_by_user=True, wanted=name)
        if kind.name == name:
            own.notice_change(kind, origin, holder)
        return kind
    if origin and not ("package" in origin and name in plugins.installed(own.GROUP)):
        raise own.not_given(name, origin, holder)
    return find_task(name, robot)
