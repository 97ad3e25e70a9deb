"""How each kind of robot is shown: from where, with which sliders, and with what caption."""

import dataclasses
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import torch

from robotrl.assess.cameras import ELEVATION
from robotrl.assess.evaluation import Condition
from robotrl.assess.props import Prop, Trail
from robotrl.assess.stage import Stage, command_ranges
from robotrl.robots.scene import CUBE_SIZE
from robotrl.runtime.policy import Policy
from robotrl.runtime.signals import Array
from robotrl.tasks.randomization import Variation
from robotrl.tasks.skill import Skill
from robotrl.tasks.swarm.task import Swarm
from robotrl.tasks.task import Ranges, Task

GOAL_COLOUR = (20, 220, 70)
PERSON_COLOUR, TRAIL_COLOUR = (225, 95, 60), (255, 235, 110)
LONGEST_TRAIL = 2000  # steps
SHOVE_SPEED = 0.5
AIRSPACE = ((-2.0, 2.0), (-2.0, 2.0), (0.2, 2.2))
FOLLOWING_SECONDS = 0.15  # by which the camera trails a drone, so that its motion shows
FOR_EVER = 1e5  # seconds


class Show(ABC):
    """Of a stage's first world."""

    sliders: ClassVar[tuple[str, str, str]]
    slider_step: ClassVar[float]
    ranges_meaning: ClassVar[str] = "the trained range"
    video_seconds: ClassVar[float] = 12.0
    elevation: ClassVar[float] = ELEVATION
    distance: float  # of the camera from `subject`
    azimuth: float  # degrees

    def __init__(self, stage: Stage) -> None:
        self.stage, self.world = stage, stage.world

    @staticmethod
    def ranges(policy: Policy, task: Task) -> Ranges:
        """Of what the user sets."""
        return command_ranges(policy, task, "goal_pos")

    @staticmethod
    def worlds(task: Task) -> int:
        """To simulate."""
        return 1

    @staticmethod
    def conditions(task: Task) -> Variation:
        return task.randomization

    @staticmethod
    def steered(task: Task) -> Task:
        """The task as the viewer runs it."""
        return dataclasses.replace(task, episode_seconds=FOR_EVER)

    @staticmethod
    def first_command(ranges: Ranges) -> tuple[float, ...]:
        return tuple((low + high) / 2 for low, high in ranges)

    @property
    @abstractmethod
    def subject(self) -> Array:
        """The point that the camera looks at."""

    @property
    def goal(self) -> Array | None:
        return None

    def props(self) -> list[Prop]:
        return []

    def trails(self) -> list[Trail]:
        """Lines for a video."""
        return []

    def step(self) -> None:
        self.stage.step()

    @abstractmethod
    def caption(self) -> str: ...

    @abstractmethod
    def measured(self) -> str:
        """For the viewer, beside its sliders."""

    @abstractmethod
    def buttons(self) -> dict[str, Callable[[], object]]: ...

    def _shove(self) -> None:
        self.stage.environment.shove(torch.full_like(self.world.age, SHOVE_SPEED))


class Walking(Show):
    sliders, slider_step = ("forward, m/s", "left, m/s", "turn, rad/s"), 0.05

    def __init__(self, stage: Stage) -> None:
        super().__init__(stage)
        self._height, self._mean_twist = self.world.robot.standing_height, np.zeros(3)
        w, _, _, z = self.world.state.base_quat[0].tolist()
        self.distance = 3.6 * self._height
        self._level = self._ground_level()
        self.azimuth = math.degrees(2 * math.atan2(z, w)) + 105  # from its right as it starts, and a little ahead
        if stage.environment.engine.scene.ground:  # square on, or steps would hide its feet
            self.distance, self.azimuth = 4.6 * self._height, 88.0

    @staticmethod
    def ranges(policy: Policy, task: Task) -> Ranges:
        return command_ranges(policy, task)

    @staticmethod
    def conditions(task: Task) -> Variation:
        return Condition(friction=(0.8, 0.8)).randomization()

    @staticmethod
    def steered(task: Task) -> Task:
        return task

    @staticmethod
    def first_command(ranges: Ranges) -> tuple[float, ...]:
        return 0.0, 0.0, 0.0

    @property
    def subject(self) -> Array:
        return np.array([*self.world.state.base_pos[0, :2].tolist(), self._level + 0.6 * self._height])

    def step(self) -> None:
        super().step()
        twist = self.world.base_twist[0].cpu().numpy()
        self._mean_twist += (twist - self._mean_twist) * min(1, 2 / self.world.control_hz)
        share = 1 if self.stage.latest.fresh[0] else min(1, 3 / self.world.control_hz)
        self._level += share * (self._ground_level() - self._level)

    def caption(self) -> str:
        task = self.stage.environment.task
        if isinstance(task, Skill) and not np.any(task.command_ranges()):
            there = task.at_goal(self.world)
            return task.name + ("" if there is None else f"   {'at' if there[0] else 'off'} its goal")
        return "forward {:+.2f} m/s   left {:+.2f} m/s   turn {:+.2f} rad/s".format(*self.stage.commands[0].tolist())

    def measured(self) -> str:
        return "{:+.2f}  {:+.2f}  {:+.2f}".format(*self._mean_twist)

    def buttons(self) -> dict[str, Callable[[], object]]:
        return {"Stand": self.stage.commands.zero_, "Shove": self._shove}

    def _ground_level(self) -> float:
        return float(self.world.state.base_pos[0, 2] - self.world.base_height[0])


class Seeking(Show):
    """Episodes in which something is brought to a goal."""

    sliders = ("goal x, m", "goal y, m", "goal z, m")

    def __init__(self, stage: Stage) -> None:
        super().__init__(stage)
        self._episode, self._outcomes = 1, list[bool]()

    @property
    def goal(self) -> Array:
        return self.stage.latest.signals["goal_pos"][0].cpu().numpy().astype(float)

    @property
    @abstractmethod
    def gap(self) -> float:
        """Metres from the goal."""

    def step(self) -> None:
        step = self.stage.step()
        self._episode += int(step.fresh[0])
        if step.succeeded is not None and (step.failed[0] or step.timed_out[0]):
            self._outcomes.append(bool(step.succeeded[0]))

    def caption(self) -> str:
        score = f"   {sum(self._outcomes)} of {len(self._outcomes)} succeeded" if self._outcomes else ""
        return f"episode {self._episode}   {self.measured()}{score}"

    def measured(self) -> str:
        return f"{100 * self.gap:.1f} cm from the goal"

    def buttons(self) -> dict[str, Callable[[], object]]:
        return {"Start again": lambda: self.stage.environment.ended.fill_(True)}


class Handling(Seeking):
    slider_step, video_seconds, elevation = 0.005, 18.0, -20.0

    def __init__(self, stage: Stage) -> None:
        super().__init__(stage)
        middle = np.mean(self.world.robot.workspace, axis=1)
        self._subject, self.distance = middle * (0.7, 0.7, 1.7), 2.3 * float(np.linalg.norm(middle))
        self.azimuth = math.degrees(math.atan2(middle[1], middle[0])) + 110

    @staticmethod
    def conditions(task: Task) -> Variation:
        """The cube has the size at which it is drawn."""
        return dataclasses.replace(task.randomization, cube_size=(CUBE_SIZE, CUBE_SIZE))  # type: ignore[call-arg]

    @property
    def subject(self) -> Array:
        return self._subject

    @property
    def gap(self) -> float:
        return float(self.stage.environment.task.distance(self.world)[0])


class Flying(Seeking):
    slider_step, elevation, azimuth = 0.05, -18.0, 120.0
    ranges_meaning = "the airspace"

    def __init__(self, stage: Stage) -> None:
        super().__init__(stage)
        self._subject, self.distance = self._position(), 0.5 + 9 * self.world.craft.arm

    @staticmethod
    def ranges(policy: Policy, task: Task) -> Ranges:
        return AIRSPACE

    @property
    def subject(self) -> Array:
        return self._subject

    @property
    def gap(self) -> float:
        return float(self.world.distance[0])

    def step(self) -> None:
        super().step()
        share = 1 if self.stage.latest.fresh[0] else min(1 / (FOLLOWING_SECONDS * self.world.control_hz), 1)
        self._subject = self._subject + share * (self._position() - self._subject)

    def buttons(self) -> dict[str, Callable[[], object]]:
        return super().buttons() | {"Shove": self._shove}

    def _position(self) -> Array:
        return np.array(self.world.state.base_pos[0].tolist())


class Driving(Seeking):
    """The whole room from above. Goals are in its frame."""

    slider_step, video_seconds, elevation, azimuth = 0.05, 40.0, -70.0, 90.0
    ranges_meaning = "the largest room"

    def __init__(self, stage: Stage) -> None:
        super().__init__(stage)
        self.distance, self._path = 1.3 * stage.environment.task.rooms.side[1], list[Array]()

    @staticmethod
    def ranges(policy: Policy, task: Any) -> Ranges:
        half = task.rooms.side[1] / 2
        return (-half, half), (-half, half), (0.0, 0.0)

    @property
    def subject(self) -> Array:
        return np.array([0, -0.01 * self.distance, 0])

    @property
    def goal(self) -> Array:
        return np.array([*self.world.goal[0].tolist(), 0])

    @property
    def gap(self) -> float:
        return float(self.world.distance[0])

    def step(self) -> None:
        super().step()
        here = np.array([*self.world.pos[0].tolist(), 0])
        self._path = [here] if self.stage.latest.fresh[0] else [*self._path[-LONGEST_TRAIL:], here]

    def props(self) -> list[Prop]:
        half, furniture = self.world.drive.lidar_height * 0.6, self.world.furniture
        props = [Prop("box", (x, y, half), (*size, half), yaw) for x, y, yaw, *size in furniture.boxes[0].tolist()]
        props += [Prop("cylinder", (x, y, half), (size, size, half)) for x, y, size in furniture.posts[0].tolist()]
        size = (self.world.people.settings.radius,) * 2 + (1.5 * half,)
        people = self.world.people.pos[0].tolist()
        return props + [Prop("cylinder", (x, y, size[2]), size, colour=PERSON_COLOUR) for x, y in people]

    def trails(self) -> list[Trail]:
        return [(np.array(self._path), TRAIL_COLOUR)]

    def measured(self) -> str:
        return f"{self.gap:.1f} m from the goal"


# By the task's name, or else by the kind of robot.
SHOWS: dict[str, type[Show]] = {"legged": Walking, "arm": Handling, "multirotor": Flying, "wheeled": Driving}


def show_of(task: Task) -> type[Show]:
    if isinstance(task, Swarm):
        from robotrl.assess.swarm_show import Swarming  # which builds on this module

        return Swarming
    names = [getattr(kind, "name", "") for kind in type(task).__mro__]
    return next((SHOWS[name] for name in names if name in SHOWS), SHOWS[task.kind])
