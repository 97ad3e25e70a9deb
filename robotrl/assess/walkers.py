"""The people of the task `crowd`, in the room of one simulated robot."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from robotrl.engines import CPU
from robotrl.engines.lidar import Shapes
from robotrl.engines.protocol import Rows
from robotrl.runtime.signals import Array
from robotrl.settings import from_mapping
from robotrl.tasks.dice import Dice
from robotrl.tasks.navigation.people import People, PeopleSettings


class Walkers:
    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.settings = from_mapping(PeopleSettings, settings, "people")
        self._people = People(self.settings, 1, CPU)

    @property
    def motion(self) -> Array:
        """[people, 4]: x, y and their rates."""
        return self._people.state[0, :, :4].numpy().astype(float)

    def enter(self, boxes: Array, posts: Array, spots: Array, seed: int) -> None:
        """The robot is at the origin."""
        *furniture, self._spots = (torch.tensor(np.array([rows], np.float32)) for rows in (boxes, posts, spots))
        self._furniture, self._dice = Shapes(*furniture), Dice(seed, CPU)
        self._people.restart(Rows(torch.ones(1, dtype=torch.bool), True), self._spots, torch.zeros(1, 2), self._dice)

    def step(self, seconds: float) -> None:
        self._people.step(self._furniture, self._spots, self._dice, seconds)
