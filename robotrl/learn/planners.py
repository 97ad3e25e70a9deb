"""A planner in a checkpoint, where imitation, fine-tuning and distillation each find the last one's."""

from typing import Any, NamedTuple

from robotrl.errors import InputError
from robotrl.learn.runs import RunFolder
from robotrl.networks.planner import Planner, PlannerSettings
from robotrl.robots.description import Robot
from robotrl.settings import from_mapping, to_mapping
from robotrl.tasks.task import Task


class Saved(NamedTuple):
    robot: Robot
    task: Task
    settings: PlannerSettings
    weights: dict[str, Any]

    def planner(self, task: Task | None = None, settings: PlannerSettings | None = None) -> Planner:
        task = task or self.task
        planner = Planner(task.observe(self.robot), task.act(self.robot), settings or self.settings)
        try:
            planner.load_state_dict(self.weights)
        except RuntimeError as error:
            raise InputError("that run's network does not fit: keep its task's observations and actions") from error
        return planner


def stored(planner: Planner, task: Task) -> dict[str, Any]:
    return {"task": to_mapping(task), "settings": to_mapping(planner.settings), "weights": planner.state_dict()}


def load_planner(run: RunFolder, named: str | None = None) -> Saved:
    """`named` is the user's `--task`."""
    checkpoint, source = run.load()
    if "planner" not in checkpoint:
        raise InputError(
            f"{run.path} was made by `train`, and holds no flow policy: go on from it with `train --init`, "
            "or `record` its demonstrations and `imitate` them"
        )
    kept = checkpoint["planner"]
    task = from_mapping(run.task_kind(named), kept["task"], source)
    return Saved(run.load_robot(), task, from_mapping(PlannerSettings, kept["settings"], source), kept["weights"])
