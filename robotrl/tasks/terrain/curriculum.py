"""Each world's level of difficulty, which follows how well its robot gets on."""

import dataclasses

import numpy as np
import torch
from torch import Tensor

from robotrl.tasks.dice import Dice
from robotrl.tasks.terrain.settings import FLAT, KINDS, Terrain
from robotrl.tasks.world import World

# Shares of the way that the commands asked for.
KEPT_UP, STUCK = 0.65, 0.4
FAIR_TEST = 2.5  # treads: a shorter way says nothing, unless the robot falls
REVISION = (0.5, 1.0)  # the levels to which a world returns from the top, so that they are not forgotten


class Curriculum:
    """A world keeps its `kind` of ground, and its `level` is a share of that kind's largest size."""

    def __init__(self, terrain: Terrain, worlds: int, dice: Dice) -> None:
        self.terrain, self.dice, device = terrain, dice, dice.device
        shares = np.cumsum(dataclasses.astuple(terrain.mix))
        kinds = np.searchsorted(shares / shares[-1], (np.arange(worlds) + 0.5) / worlds)
        self.kind = torch.tensor(kinds, device=device)
        self.level = dice.uniform((terrain.first_level / 2, terrain.first_level), worlds)
        self.asked, self.made = torch.zeros(2, worlds, device=device)  # metres, in this episode
        self._largest = torch.tensor(np.array(terrain.largest)[kinds], dtype=torch.float32, device=device)
        scored = [kind for kind, share in enumerate(dataclasses.astuple(terrain.mix)) if share and kind != FLAT]
        self._members = {KINDS[kind]: (self.kind == kind).float() for kind in scored}

    def size(self) -> Tensor:
        return self.level * self._largest

    def follow(self, world: World, fresh: Tensor, ending: Tensor, failed: Tensor) -> None:
        wanted = world.eased[:, :2]
        speed = wanted.norm(dim=1)
        self.asked.add_(speed / world.control_hz).mul_(~fresh)
        along = (world.body_vel[:, :2] * wanted).sum(dim=1) / speed.clamp(min=1e-6)
        self.made.add_(along / world.control_hz).mul_(~fresh)
        tested = ending & (self.asked > FAIR_TEST * self.terrain.tread)
        up = tested & ~failed & (self.made > KEPT_UP * self.asked)
        down = (ending & failed) | (tested & (self.made < STUCK * self.asked))
        level = (self.level + self.terrain.level_step * (up.float() - down.float())).clamp(0, 1)
        self.level.copy_(torch.where(up & (self.level >= 1), self.dice.uniform(REVISION, len(level)), level))

    def scores(self) -> dict[str, Tensor]:
        """The mean size of each kind of ground, in the unit of its setting."""
        size = self.size()
        return {f"terrain/{name}": size @ own / own.sum().clamp(min=1) for name, own in self._members.items()}

    def tensors(self) -> dict[str, Tensor]:
        return {f"curriculum.{name}": getattr(self, name) for name in ("level", "asked", "made")}
