"""What a task must say."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar

import torch
from torch import Tensor
from typing_extensions import Self

from robotrl.engines import CPU, make_engine
from robotrl.errors import InputError
from robotrl.networks.act import Actuator
from robotrl.networks.observe import Observer
from robotrl.robots.description import Robot
from robotrl.robots.furniture import Furniture
from robotrl.robots.scene import Scene, training_scene
from robotrl.robots.size import size_of
from robotrl.robots.symmetry import Mirror
from robotrl.settings import Bounds, Checked, Positive, from_mapping, to_mapping
from robotrl.tasks.episodes import Episodes
from robotrl.tasks.randomization import Variation
from robotrl.tasks.scaling import scaled

Ranges = tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class Task(Checked):
    """A task is its settings and pure functions of its environment's `world`, written for a kind of robot."""

    name: ClassVar[str]
    kind: ClassVar[str]  # of robot
    simulated: ClassVar[bool] = True
    has_cube: ClassVar[bool] = False
    symmetric: ClassVar[bool] = True  # it treats left and right alike, so the networks may too
    randomization: ClassVar[Variation] = Variation()
    # For each command that learns, the settings in which this task departs from that command's defaults.
    recipes: ClassVar[Mapping[str, Mapping[str, Any]]] = {}

    control_hz: Annotated[float, Bounds(1, 10_000)] = 50.0
    substeps: Annotated[int, Bounds(1, 1000)] = 2
    """Physics steps in one control step, when training."""
    episode_seconds: Positive = 10.0
    """Mean time until an episode times out."""

    @property
    def timestep(self) -> float:
        return 1 / (self.control_hz * self.substeps)

    @property
    def usual_steps(self) -> int:
        """Of an episode that does not fail."""
        return max(round(self.episode_seconds * self.control_hz), 1)

    def loaded(self, robot: Robot, kept: Path | None = None) -> Self:
        """Holding all that it reads from files: from the user's, or from those that a run has `kept`."""
        return self

    def kept_files(self) -> dict[str, bytes]:
        """What a run keeps of those."""
        return {}

    def listed_settings(self) -> dict[str, Any]:
        """For a run's settings.yaml: all but what its `kept_files` hold."""
        return dict(to_mapping(self))

    def require_fit(self, robot: Robot) -> None:
        if robot.kind != self.kind:
            raise InputError(f"the task {self.name} is for {self.kind} robots, and {robot.name} is {robot.kind}")

    def for_robot(self, robot: Robot) -> Self:
        """What was left at its default is scaled to the robot, and then taken from its robot.yaml if that gives it."""
        self.require_fit(robot)
        plain = type(self)()
        suited = plain.scaled_to(robot)
        if own := robot.tasks.get(self.name):
            suited = from_mapping(type(self), own, f"{robot.folder / 'robot.yaml'}, tasks.{self.name}", suited)
        names = [field.name for field in dataclasses.fields(self)]
        left = [name for name in names if getattr(self, name) == getattr(plain, name)]
        return dataclasses.replace(self, **{name: getattr(suited, name) for name in left})

    def scaled_to(self, robot: Robot) -> Self:
        return scaled(self, size_of(robot))

    def randomization_for(self, robot: Robot) -> Variation:
        """The usual one, scaled to the robot, under what its robot.yaml gives."""
        usual = self.randomization.scaled_to(robot)
        if not robot.randomize:
            return usual
        return from_mapping(type(usual), robot.randomize, f"{robot.folder / 'robot.yaml'}, randomize", usual)

    def simulate(
        self,
        robot: Robot,
        worlds: int,
        seed: int,
        randomization: Variation | None = None,
        sim: str = "mujoco",
        device: torch.device = CPU,
        max_contacts: int | None = None,
        scene: Scene | None = None,
    ) -> Episodes:
        """By default in the scene for training, with the task's usual randomisation."""
        self.require_fit(robot)
        randomization, usual = randomization or self.randomization_for(robot), type(self.randomization)
        if not isinstance(randomization, usual):
            raise InputError(f"the task {self.name} is randomised by {usual.__name__}: start from Recipe.of(task)")
        scene = scene or self.scene(robot)
        engine = make_engine(sim, scene, worlds, self.control_hz, device, max_contacts)
        return self.environment(engine, randomization, seed)

    def scene(self, robot: Robot) -> Scene:
        """For training."""
        return training_scene(robot, self.timestep, self.has_cube, self.furniture(robot))

    def furniture(self, robot: Robot) -> Furniture | None:
        """What every scene for this task needs on its floor."""
        return None

    def environment(self, engine: Any, randomization: Any, seed: int) -> Episodes:
        raise NotImplementedError

    def observe(self, robot: Robot) -> Observer:
        """What the policy sees."""
        raise NotImplementedError

    def act(self, robot: Robot) -> Actuator:
        """What the network's output means."""
        raise NotImplementedError

    def trained_ranges(self, robot: Robot) -> dict[str, Ranges]:
        """For the manifest: where each input that the user or perception gives has been."""
        return {}

    def manifest_entries(self, robot: Robot) -> dict[str, Any]:
        """What else the runtime must know."""
        return {}

    def privileged(self, world: Any) -> list[tuple[Tensor, Mirror]]:
        """What the critic sees."""
        raise NotImplementedError

    def rewards(self, world: Any) -> dict[str, Tensor]:
        """Each term, already weighted."""
        raise NotImplementedError

    def failures(self, world: Any) -> dict[str, Tensor]:
        """Each cause for ending an episode early."""
        return {}

    def errors(self, world: Any) -> dict[str, Tensor]:
        """Figures whose means over whole episodes `eval` reports."""
        return {}

    def demonstrate(self, world: Any) -> dict[str, Tensor]:
        """The commands of a scripted controller, which may read the true state."""
        raise InputError(f"the task {self.name} has no scripted controller: name a policy with --policy")
