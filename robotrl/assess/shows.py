"""How each kind of robot is shown."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from robotrl.assess.evaluation import Condition
from robotrl.assess.props import Prop, Trail
from robotrl.assess.show import Seeking, Show
from robotrl.assess.stage import Stage, command_ranges
from robotrl.assess.swarm_show import Swarming
from robotrl.robots.scene import CUBE_SIZE
from robotrl.runtime.policy import Policy
from robotrl.runtime.signals import Array
from robotrl.tasks.randomization import Variation
from robotrl.tasks.skill import Skill
from robotrl.tasks.swarm.task import Swarm
from robotrl.tasks.task import Ranges, Task

PERSON_COLOUR, TRAIL_COLOUR = (225, 95, 60), (255, 235, 110)
LONGEST_TRAIL = 2000  # steps
AIRSPACE = ((-2.0, 2.0), (-2.0, 2.0), (0.2, 2.2))
FOLLOWING_SECONDS = 0.15  # by which the camera trails a drone, so that its motion shows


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


# By the kind of robot.
SHOWS: dict[str, type[Show]] = {"legged": Walking, "arm": Handling, "multirotor": Flying, "wheeled": Driving}


def show_of(task: Task) -> type[Show]:
    return Swarming if isinstance(task, Swarm) else SHOWS[task.kind]
