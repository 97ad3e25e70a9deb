"""The environment loop, and one file a task."""

from robotrl.errors import unknown
from robotrl.tasks.task import Task
from robotrl.tasks.walk import Walk

TASKS: dict[str, type[Task]] = {task.name: task for task in (Walk,)}


def find_task(name: str) -> type[Task]:
    if name not in TASKS:
        raise unknown("task", name, TASKS)
    return TASKS[name]
