"""Drive to a goal among people."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import torch
from torch import Tensor

from robotrl.errors import InputError
from robotrl.networks.navigation import FULL_SAY, PLANAR, Neighbors, seen_from
from robotrl.networks.observe import Term
from robotrl.robots.rooms import RoomSettings
from robotrl.robots.symmetry import SCALAR, Mirror
from robotrl.runtime.manifest import Chassis
from robotrl.settings import Bounds, Positive
from robotrl.tasks.navigation.navigate import PPO, Navigate, NavigateWeights
from robotrl.tasks.navigation.people import PeopleSettings
from robotrl.tasks.navigation.world import RoomWorld
from robotrl.tasks.scaling import LENGTH

JUDGED = 3  # of the nearest people, whom the critic sees
LOOKAHEAD = 3.0  # seconds
CROWD_PPO = PPO | {
    "discount": 0.97,
    "deviation": 0.3,
    "memory": "gru",
    "memory_size": 16,
    "attention_size": 24,
    "critic_hidden": (96, 48),
}


@dataclass(frozen=True)
class Crowd(Navigate):
    """Reach a goal among people who avoid one another, but not the robot."""

    name: ClassVar[str] = "crowd"
    recipes: ClassVar[Mapping[str, Mapping[str, Any]]] = {"train": {"steps": 1_000_000, "envs": 1024, "ppo": CROWD_PPO}}

    margin: Annotated[Positive, LENGTH] = 0.3
    """Metres round the robot's disc that it should keep clear."""
    weights: NavigateWeights = NavigateWeights(progress=0.3)
    say_when_lost: Annotated[float, Bounds(0, FULL_SAY)] = FULL_SAY
    """The network's largest correction, in top speeds, once the robot has lingered: here it must be free to wait."""
    rooms: Annotated[RoomSettings, LENGTH] = RoomSettings(side=(4.5, 6.0), divided=False, walls=0, crates=2, posts=3)
    people: Annotated[PeopleSettings, LENGTH] = PeopleSettings()
    neighbors: Annotated[int, Bounds(0, 32)] = 4
    """Rows of `neighbors`, for the nearest people. With 0 the policy has only its lidar, which sees people too."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.people.count:
            raise InputError("a crowd needs at least one person: without any, the task is navigate")

    @property
    def crowd(self) -> PeopleSettings:
        return self.people

    @property
    def neighbors_seen(self) -> int:
        return self.neighbors

    def terms(self, chassis: Chassis) -> list[Term]:
        seen = [Neighbors(chassis, self.neighbors, self.scan_range)] if self.neighbors else []
        return [*super().terms(chassis), *seen]

    def privileged(self, world: RoomWorld) -> list[tuple[Tensor, Mirror]]:
        """And for the nearest people, how close each will pass if nobody turns."""
        people, radius = world.people, self.people.radius
        gap, nearest = world.people_gaps.T.topk(min(JUDGED, self.people.count), dim=1, largest=False)
        pos, vel = people.state.gather(1, nearest[..., None].expand(-1, -1, 4)).split(2, dim=2)
        offset, closing = pos - world.pos[:, None], world.state.base_vel[:, None, :2] - vel
        soon = ((offset * closing).sum(dim=2) / (closing.square().sum(dim=2) + 1e-6)).clamp(0, LOOKAHEAD)
        miss = (offset - closing * soon[..., None]).norm(dim=2) - radius - world.chassis.radius
        nearness = (-torch.stack([gap, miss], dim=2).clamp(min=-radius) / (2 * radius)).exp()
        vectors = seen_from(world.heading[:, None, None], torch.stack([offset, vel], dim=2)).flatten(2)
        rows = torch.cat([vectors * nearness[..., :1], nearness, soon[..., None] * nearness[..., 1:]], dim=2)
        rows = torch.nn.functional.pad(rows, (0, 0, 0, JUDGED - rows.shape[1]))
        return [*super().privileged(world), (rows.flatten(1), (PLANAR * 2 + SCALAR * 3) * JUDGED)]

    def failures(self, world: RoomWorld) -> dict[str, Tensor]:
        return super().failures(world) | {"touched_person": world.people_gaps.amin(dim=0) < 0}
