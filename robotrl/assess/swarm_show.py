"""A swarm's room from above. The user's goal is the first drone's."""

import colorsys
from collections import deque
from typing import Any

import numpy as np

from robotrl.assess.props import Prop, Trail
from robotrl.assess.show import Seeking
from robotrl.assess.stage import Stage
from robotrl.runtime.policy import Policy
from robotrl.runtime.signals import Array
from robotrl.tasks.task import Ranges

TRAIL_SECONDS = 2.5
HEIGHTS = (0.3, 2.0)  # of the user's goal
TOUCHED_COLOUR = (0, 0, 0)
MARK_SIZE = 0.6  # of a goal, in radii of the vehicle


class Swarming(Seeking):
    """Each drone is a disc of its own radius. It turns black once it has touched anything."""

    slider_step, video_seconds, elevation, azimuth = 0.05, 20.0, -80.0, 90.0
    ranges_meaning = "the room"

    def __init__(self, stage: Stage) -> None:
        super().__init__(stage)
        self.task, drones = stage.environment.task, stage.environment.worlds
        self.distance = 2.9 * self.task.room.half_width + self.task.starts.height
        hues = (colorsys.hsv_to_rgb(number / drones, 0.75, 1) for number in range(drones))
        self._colours = [(round(255 * red), round(255 * green), round(255 * blue)) for red, green, blue in hues]
        self._path = deque([self._positions()], round(TRAIL_SECONDS * self.task.control_hz))

    @staticmethod
    def ranges(policy: Policy, task: Any) -> Ranges:
        half = task.room.half_width
        return (-half, half), (-half, half), HEIGHTS

    @staticmethod
    def worlds(task: Any) -> int:
        return int(task.room.drones)

    @property
    def subject(self) -> Array:
        return np.array([0, -0.005 * self.distance, 0])

    @property
    def goal(self) -> Any:
        """Only the user's is ringed."""
        return None if self.stage.commands is None else super().goal

    def step(self) -> None:
        step = self.stage.step()
        if step.fresh.all():
            self._episode += 1
            self._path.clear()
        self._path.append(self._positions())

    def props(self) -> list[Prop]:
        """Pillars have no top, but are drawn only to the height of the flight, or they would hide it."""
        half, size, world = self.task.starts.height / 2, self.world.radius, self.world
        pillars = [row for row in world.pillars[0].tolist() if row[3]]
        props = [Prop("cylinder", (x, y, half), (radius, radius, half)) for x, y, radius, _ in pillars]
        drones = zip(self._path[-1], world.goal.tolist(), world.touched.any(dim=1).tolist(), self._colours, strict=True)
        for place, goal, touched, colour in drones:
            props.append(Prop("box", tuple(goal), (MARK_SIZE * size, MARK_SIZE * size, size / 20), colour=colour))
            props.append(
                Prop("cylinder", tuple(place), (size, size, size / 5), colour=TOUCHED_COLOUR if touched else colour)
            )
        return props

    def trails(self) -> list[Trail]:
        return list(zip(np.stack(self._path, axis=1), self._colours, strict=True))

    def measured(self) -> str:
        there, touched = self.world.distance < self.task.arrival, self.world.touched.any(dim=1)
        return f"{int(there.sum())} of {len(there)} at their goals, {int(touched.sum())} touched"

    def _positions(self) -> Array:
        return np.array(self.world.state.base_pos.tolist())
