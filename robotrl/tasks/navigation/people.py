"""People who walk from place to place, round the furniture and one another, and take no notice of the robot."""

from dataclasses import dataclass
from typing import Annotated

import torch
from torch import Tensor

from robotrl.engines.lidar import TINY, Shapes, gaps_to
from robotrl.engines.protocol import Rows
from robotrl.settings import Bounds, Checked, Positive, Range
from robotrl.tasks.dice import Dice
from robotrl.tasks.flight.world import columns

LOOKAHEAD, RESPONSE, PATIENCE = 2.0, 0.4, 20.0  # seconds; a person who is not there by then goes elsewhere
# In radii of a person:
COMFORT = 1.2  # the gap below which a thing pushes a person away
ARRIVED, FROM_ROBOT = 1.5, 5.0
PUSH, SIDESTEP = 2.5, 0.8  # at a touch, beside a pull of 1 towards the destination


@dataclass(frozen=True)
class PeopleSettings(Checked):
    count: Annotated[int, Bounds(0, 16)] = 6
    radius: Positive = 0.2
    speed: Annotated[Range, Bounds(0, 10)] = (0.15, 0.3)
    """Metres per second, drawn for each. A robot cannot dodge someone much faster who walks straight through it."""


class People:
    """Each is pulled to a destination, and pushed from where the others will pass closest. Tensors change in place."""

    def __init__(self, settings: PeopleSettings, worlds: int, device: torch.device) -> None:
        self.settings = settings
        # [worlds, people, 7], laid out as [7, people, worlds]
        self.state = columns(worlds, 7, settings.count, device=device).transpose(1, 2)
        self.pos, self.vel, self._destination, self._speed = self.state.split([2, 2, 2, 1], dim=2)
        self._others = 1 - torch.eye(settings.count, device=device)[..., None]

    def restart(self, rows: Rows, spots: Tensor, robot: Tensor, dice: Dice) -> None:
        """Each stands on one of its room's `spots`, away from the `robot`. Both have `rows.count` rows."""
        settings = self.settings
        too_near = (spots - robot[:, None]).norm(dim=2) < FROM_ROBOT * settings.radius
        chosen = (dice.uniform((0, 1), *too_near.shape) - too_near.float()).topk(settings.count, dim=1).indices
        pos = spots.gather(1, chosen[..., None].expand(-1, -1, 2))
        speed = dice.uniform(settings.speed, rows.count, settings.count, 1)
        rows.put(self.state, torch.cat([pos, torch.zeros_like(pos), self._any_of(spots, dice), speed], dim=2))

    def step(self, furniture: Shapes, spots: Tensor, dice: Dice, seconds: float) -> None:
        radius, (pos, vel, destination, speed) = self.settings.radius, self.state.permute(2, 1, 0).split([2, 2, 2, 1])
        way = destination - pos
        distance = _length(way)
        wanted = way / distance + self._from_others(pos, vel) + self._from_furniture(furniture, pos, way)
        vel.lerp_(wanted * speed / _length(wanted).clamp(min=1), min(seconds / RESPONSE, 1))
        pos.add_(vel, alpha=seconds)
        bored = dice.chance(seconds / PATIENCE, distance.numel()).view(distance.shape)  # drawn flat, for `Dice.shared`
        done = (distance < ARRIVED * radius) | bored
        destination.copy_(torch.where(done, self._any_of(spots, dice).permute(2, 1, 0), destination))

    def _any_of(self, spots: Tensor, dice: Dice) -> Tensor:
        chosen = dice.uniform((0, spots.shape[1] - 1e-3), len(spots), self.settings.count, 1).long()
        return spots.gather(1, chosen.expand(-1, -1, 2))

    def _from_others(self, pos: Tensor, vel: Tensor) -> Tensor:
        apart, parting = pos[:, None] - pos[:, :, None], vel[:, None] - vel[:, :, None]  # [2, other, person, worlds]
        soon = (-(apart * parting).sum(dim=0) / (parting.square().sum(dim=0) + TINY)).clamp_(0, LOOKAHEAD)
        push = torch.zeros_like(pos)
        for offset, urgency in ((apart, 1.0), (apart + parting * soon, SIDESTEP * (1 - soon / LOOKAHEAD))):
            length = _length(offset)
            push += (offset * (self._pressure(length - self.settings.radius) * self._others * urgency / length)).sum(1)
        return push

    def _from_furniture(self, furniture: Shapes, pos: Tensor, way: Tensor) -> Tensor:
        """Away from it, and along it to the side of the destination."""
        length, x, y = gaps_to(furniture, *pos)
        pressure = self._pressure(length)
        side = (x * way[1] - y * way[0]).sign_().mul_((x * way[0] + y * way[1]).gt_(0)).mul_(SIDESTEP / 2)
        return torch.stack([(pressure * (-x - side * y)).sum(dim=0), (pressure * (side * x - y)).sum(dim=0)])

    def _pressure(self, from_middle: Tensor) -> Tensor:
        return (1 - (from_middle / self.settings.radius - 1) / COMFORT).clamp_(min=0).square_().mul_(PUSH)


def _length(vectors: Tensor) -> Tensor:
    """Along the first axis."""
    return (vectors[0].square() + vectors[1].square()).add_(TINY).sqrt_()
