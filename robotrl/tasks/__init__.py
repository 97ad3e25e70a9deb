"""The environment loop, and one file a task."""

from robotrl.errors import unknown
from robotrl.robots.description import GYM
from robotrl.tasks.arm.pick import Pick
from robotrl.tasks.arm.push import Push
from robotrl.tasks.arm.reach import Reach
from robotrl.tasks.arm.unsimulated import Unsimulated
from robotrl.tasks.flight.hover import Hover
from robotrl.tasks.flight.track import Track
from robotrl.tasks.task import Task
from robotrl.tasks.walk import Walk

TASKS: dict[str, type[Task]] = {task.name: task for task in (Walk, Reach, Push, Pick, Hover, Track)}


def find_task(name: str, robot: str = "", named_by_user: bool = False) -> type[Task]:
    """`robot` matters only if it is `gym`, whose tasks are Gymnasium's environments."""
    if robot == GYM:
        from robotrl.tasks.gym import gym_task

        return gym_task(name, named_by_user)
    if name == Unsimulated.name:
        return Unsimulated
    if name not in TASKS:
        raise unknown("task", name, TASKS)
    return TASKS[name]
