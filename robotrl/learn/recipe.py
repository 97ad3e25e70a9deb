"""A training's settings, and their defaults for a task, a robot and a device."""

from dataclasses import dataclass, replace
from typing import Any

from typing_extensions import Self

from robotrl.engines import simulates_on_gpu
from robotrl.learn.ppo import PpoSettings, UpdateSettings
from robotrl.robots.description import Robot, load_robot
from robotrl.settings import Checked, Count, Fraction, Seed, from_mapping
from robotrl.tasks.randomization import Randomization, Variation
from robotrl.tasks.task import Task

# A GPU steps this many times a CPU's worlds. The steps grow with them, so that there are as many updates.
GPU_BATCHES = 4


@dataclass(frozen=True, kw_only=True)
class Recipe(Checked):
    """All that decides the result of a training, besides the robot."""

    task: Task
    seed: Seed = 0
    steps: Count = 3_000_000
    """Control steps over all worlds, rounded up to whole rollouts."""
    envs: Count = 1024
    """Worlds simulated at once, over all ranks."""
    sim: str | None = None
    """mujoco, warp, genesis or, for rotors or wheels, light; by default the fastest that is usable here."""
    device: str | None = None
    """cpu, cuda or cuda:N; by default a GPU if the engine can use one."""
    max_contacts: Count | None = None
    """Room for contacts in each world, on MuJoCo Warp or Genesis."""
    cuda_graphs: bool = True
    """On a GPU, replay each step of the rollout and of the update as CUDA graphs."""
    overlap: bool = False
    """Simulate the next rollout while the update runs, for physics on the CPU beside a learner on a GPU."""
    snapshots: str | None = None
    """A teacher: a policy file, a run or a shipped name. Early episodes start from states that it reaches."""
    snapshot_share: Fraction = 0.3
    """Of the training, after which all episodes start as usual."""
    ppo: UpdateSettings = PpoSettings()
    randomize: Variation = Randomization()

    @classmethod
    def of(cls, task: Task, command: str = "train", body: Robot | None = None, **values: Any) -> Self:
        """With the defaults that suit `task` and the robot, which is `body` or is named in `values`; under `values`."""
        body = load_robot(values["robot"]) if body is None and "robot" in values else body
        if body is not None and command == "train":  # the other commands go on with a task that is already scaled
            task = task.for_robot(body)
        usual = task.randomization if body is None else task.randomization_for(body)
        given: dict[str, Any] = {"task": task, "randomize": usual} | values
        plain = cls(**given)
        suited = {name: value for name, value in task.recipes.get(command, {}).items() if name not in values}
        recipe = from_mapping(cls, suited, f"the defaults of {task.name}", plain)
        if body is not None and command == "train":
            own = {name: value for name, value in body.training.get(task.name, {}).items() if name not in values}
            recipe = from_mapping(cls, own, f"{body.name}'s robot.yaml, training.{task.name}", recipe)
        if "envs" in values or not simulates_on_gpu(recipe.sim, recipe.device, task.kind):
            return recipe
        return replace(recipe, envs=GPU_BATCHES * recipe.envs, steps=values.get("steps", GPU_BATCHES * recipe.steps))
