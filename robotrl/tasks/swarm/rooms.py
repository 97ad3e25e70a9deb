"""A room: a square of cells, some with a pillar, and others with a drone's start or its goal."""

from dataclasses import dataclass
from typing import Annotated

import torch
from torch import Tensor

from robotrl.errors import InputError
from robotrl.settings import Bounds, Checked, Fraction, NonNegative, Positive, Range
from robotrl.tasks.dice import Dice

MOST_DRONES = 256
PLACE_SHIFT = 0.2  # of a cell, along each axis, by which a start or a goal may be off its middle
EDGE_LUCK = 1.5  # cells, by which a swap may begin farther in than the outermost free ones


@dataclass(frozen=True)
class Room(Checked):
    """Each pair is a range, drawn from for each room. Pillars have no top, and the room has no walls."""

    drones: Annotated[int, Bounds(1, MOST_DRONES)] = 8
    cells: Annotated[int, Bounds(2, 32)] = 8
    """Along each side."""
    cell: Positive = 1.0
    """Metres. Left at this, it is at least five times the vehicle's radius."""
    density: Annotated[Range, Bounds(0, 1)] = (0.1, 0.3)
    """The share of the cells that have a pillar."""
    pillar_radius: Annotated[Range, Bounds(0, low_excluded=True)] = (0.2, 0.33)
    pillar_shift: NonNegative = 0.05
    """Metres from the middle of its cell, along each axis."""
    swap_share: Fraction = 0.5
    """Of rooms, in which drones near the edge swap places through the middle. In the rest, goals are anywhere."""
    huddle_share: Fraction = 0.3
    """Of rooms, in which the starts and goals keep to the middle quarter of the floor, as far as they fit there."""
    height_spread: NonNegative = 0.6
    """Metres by which goals may lie above or below the starts. In most rooms it is far less."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if (needed := self.drones + self.drones % 2 + self.most_pillars) > self.cells**2 // 2 * 2:
            raise InputError(
                f"{self.drones} drones and {self.most_pillars} pillars need {needed} cells, and the room has "
                f"{self.cells**2 // 2 * 2} for them: lower drones or density, or raise cells"
            )

    @property
    def most_pillars(self) -> int:
        return round(self.density[1] * self.cells**2)

    @property
    def half_width(self) -> float:
        return self.cells * self.cell / 2

    @property
    def least_clearance(self) -> float:
        """From a start or a goal to a pillar's surface, or to halfway between two drones."""
        free = self.cell * (1 - PLACE_SHIFT)
        return min(free - self.pillar_shift - self.pillar_radius[1], free - self.cell / 2)

    def draw(self, dice: Dice, rooms: int, ripeness: float) -> tuple[Tensor, Tensor, Tensor]:
        """Starts [rooms, drones, 2], goals [rooms, drones, 3] whose z is from the starts', and `obstacles` rows.

        There are `ripeness` times the usual pillars.
        """
        drones, count, pairs = self.drones, self.cells**2, (self.drones + 1) // 2
        numbers = torch.arange(count, device=dice.device)
        middles = torch.stack([numbers // self.cells, numbers % self.cells], dim=1) - (self.cells - 1) / 2

        def lots() -> Tensor:
            return dice.uniform((0, 1), rooms, count)

        def shifts(reach: float, places: int) -> Tensor:
            return dice.within(reach, rooms, places, 2)

        rings = middles.abs().amax(dim=1)
        shunned = (dice.chance(self.huddle_share, rooms, 1) & (rings > self.cells / 4)) * (2 * rings + EDGE_LUCK)
        # The cell opposite to number i is count - 1 - i, so one of each pair is in the first half.
        outer = (rings + EDGE_LUCK * lots() - shunned)[:, : count // 2].topk(pairs).indices
        paired = torch.stack([outer, count - 1 - outer], dim=2).flatten(1)
        swaps = dice.chance(self.swap_share, rooms, 1)
        taken = torch.where(swaps, paired, (lots() - shunned).topk(2 * pairs).indices)
        built = lots().scatter(1, taken, -1.0).topk(self.most_pillars).indices
        wanted = (dice.uniform(self.density, rooms, 1) * (ripeness * count)).round()
        used = (numbers[: self.most_pillars] < wanted).float()
        free = (lots() - shunned).scatter(1, built, -torch.inf).topk(drones).indices

        shift = shifts(PLACE_SHIFT, pairs)
        shift = torch.where(
            swaps[..., None], torch.stack([shift, -shift], dim=2).flatten(1, 2), shifts(PLACE_SHIFT, 2 * pairs)
        )
        starts = (middles[taken] + shift)[:, :drones] * self.cell
        goals = torch.where(swaps[..., None], -starts, (middles[free] + shifts(PLACE_SHIFT, drones)) * self.cell)
        rise = dice.within(self.height_spread, rooms, drones, 1) * dice.uniform((0, 1), rooms, 1, 1) ** 3
        centres = middles[built] * self.cell + shifts(self.pillar_shift, self.most_pillars)
        radii = dice.uniform(self.pillar_radius, rooms, self.most_pillars, 1)
        pillars = torch.cat([centres, radii, torch.ones_like(radii)], dim=2) * used[..., None]
        return starts, torch.cat([goals, rise], dim=2), pillars
