"""Drive to a goal through a room of walls and clutter, with no map."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import torch
from torch import Tensor
from typing_extensions import Self

from robotrl.errors import InputError
from robotrl.networks.navigation import (
    FULL_SAY,
    PLANAR,
    Journey,
    Outlook,
    TowardsGoal,
    log_ranges,
    scan_mirror,
    seen_from,
)
from robotrl.networks.observe import Observer, Term
from robotrl.robots.description import Robot
from robotrl.robots.drive import drive_of
from robotrl.robots.furniture import Furniture
from robotrl.robots.rooms import RoomSettings
from robotrl.robots.size import size_of_disc
from robotrl.robots.symmetry import SCALAR, Mirror
from robotrl.runtime.manifest import Chassis
from robotrl.settings import Bounds, Checked, NonNegative, Positive
from robotrl.tasks.navigation.environment import RoomEnvironment
from robotrl.tasks.navigation.people import PeopleSettings
from robotrl.tasks.navigation.randomization import DriveRandomization
from robotrl.tasks.navigation.world import RoomWorld
from robotrl.tasks.randomization import Variation
from robotrl.tasks.scaling import LENGTH, scaled
from robotrl.tasks.task import Task

NOBODY = PeopleSettings(count=0)
TURNING_SHARE = 0.75  # the most of a wheel's top speed that goes into turning
LARGEST_PROGRESS = 2.0  # in top speeds; the route's length leaps where the robot squeezes through what counts as shut
FURNITURE_HEIGHT = 2.5  # in heights of the lidar
PPO = {
    "hidden": (128, 96, 64),
    "critic_hidden": (64, 32),
    "deviation": 0.35,
    "entropy_weight": 0.003,
    "estimate_weight": 0.5,
    "rollout_steps": 12,
    "epochs": 2,
    "minibatches": 8,
    "learning_rate": 2e-3,
    "discount": 0.96,
    "trace": 0.85,
}


@dataclass(frozen=True)
class NavigateWeights(Checked):
    safe: NonNegative = 1.0
    """For each step without a collision, which forfeits all later ones."""
    progress: NonNegative = 0.8
    """For shortening the best route to the goal at top speed."""
    closeness: NonNegative = 1.0
    """Against coming within `margin` of anything."""
    smoothness: NonNegative = 0.05


@dataclass(frozen=True)
class Navigate(Task):
    """Reach a goal beyond walls and clutter, from a lidar and odometry."""

    name: ClassVar[str] = "navigate"
    kind: ClassVar[str] = "wheeled"
    randomization: ClassVar[Variation] = DriveRandomization()
    recipes: ClassVar[Mapping[str, Mapping[str, Any]]] = {"train": {"steps": 600_000, "envs": 1024, "ppo": PPO}}

    control_hz: Annotated[float, Bounds(1, 10_000)] = 5.0
    substeps: Annotated[int, Bounds(1, 1000)] = 20
    """MuJoCo's steps in one control step, when training."""
    episode_seconds: Positive = 90.0
    """Allowed for a journey."""
    beams: Annotated[int, Bounds(8, 720)] = 48
    """Of `scan`: an even number. Each gives the nearest return in its sector."""
    scan_range: Annotated[Positive, LENGTH] = 3.5
    max_speed: Annotated[Positive, LENGTH] = 0.22
    """Metres per second, unless the robot's wheels are slower."""
    max_turn_rate: Positive = 2.0
    goal_radius: Annotated[Positive, LENGTH] = 0.25
    """Metres from the true goal, at which a journey has succeeded."""
    margin: Annotated[Positive, LENGTH] = 0.12
    """Metres round the robot's disc that it should keep clear."""
    say_when_lost: Annotated[float, Bounds(0, FULL_SAY)] = 0.5
    """The network's largest correction, in top speeds, once the robot has lingered or come back to a place."""
    rooms: Annotated[RoomSettings, LENGTH] = RoomSettings()
    fewest_rooms: Annotated[int, Bounds(1, 100_000)] = 16
    """That are drawn at the start; otherwise three for each world. Raise it to learn in few worlds."""
    weights: NavigateWeights = NavigateWeights()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.beams % 2:
            raise InputError(f"beams must be an even number, not {self.beams}")

    @property
    def crowd(self) -> PeopleSettings:
        return NOBODY

    @property
    def neighbors_seen(self) -> int:
        return 0

    def require_fit(self, robot: Robot) -> None:
        super().require_fit(robot)
        drive_of(robot)

    def scaled_to(self, robot: Robot) -> Self:
        return scaled(self, size_of_disc(drive_of(robot).radius))

    def chassis(self, robot: Robot) -> Chassis:
        drive = drive_of(robot)
        speed = min(self.max_speed, drive.max_speed)
        return Chassis(drive.radius, speed, min(self.max_turn_rate, TURNING_SHARE * speed / drive.half_track))

    def manifest_entries(self, robot: Robot) -> dict[str, Any]:
        return {"scan_range": self.scan_range, "chassis": self.chassis(robot)}

    def furniture(self, robot: Robot) -> Furniture:
        rooms, height = self.rooms, FURNITURE_HEIGHT * drive_of(robot).lidar_height
        largest = max(rooms.side[1], rooms.wall_length[1], rooms.crate_side[1], rooms.post_radius[1], self.crowd.radius)
        return Furniture.stock(rooms.boxes, rooms.posts + self.crowd.count, largest, height)

    def environment(self, engine: Any, randomization: DriveRandomization, seed: int) -> RoomEnvironment:
        return RoomEnvironment(self, engine, randomization, seed)

    def terms(self, chassis: Chassis) -> list[Term]:
        outlook = Outlook(chassis, self.control_hz, self.beams, self.scan_range, among_people=self.neighbors_seen > 0)
        return [outlook, Journey(chassis, self.control_hz)]

    def observe(self, robot: Robot) -> Observer:
        """The network also learns to tell the way that the best route leaves, which trains it faster than reward."""
        return Observer([], self.terms(self.chassis(robot)), history=1, estimate=PLANAR)

    def act(self, robot: Robot) -> TowardsGoal:
        return TowardsGoal(self.chassis(robot), drive_of(robot).half_track, self.say_when_lost)

    def privileged(self, world: RoomWorld) -> list[tuple[Tensor, Mirror]]:
        """In the body's frame."""
        towards = world.towards
        vectors = torch.stack([towards, world.onward, world.state.base_vel[:, :2]], dim=1)
        agreement = (towards * world.onward).sum(dim=1)
        detour = (world.route - world.distance).clamp(max=self.scan_range)
        return [
            (seen_from(world.heading[:, None], vectors).flatten(1), PLANAR * 3),
            (torch.stack([agreement, detour, self._closeness(world.furniture_gap)], dim=1), SCALAR * 3),
            (world.twist, PLANAR),
            (log_ranges(world.scan, world.chassis.radius, self.scan_range), scan_mirror(self.beams)),
        ]

    def rewards(self, world: RoomWorld) -> dict[str, Tensor]:
        weights = self.weights
        return {
            "safe": torch.full_like(world.progress, weights.safe),
            "progress": weights.progress * world.progress.clamp(-LARGEST_PROGRESS, LARGEST_PROGRESS),
            "closeness": -weights.closeness * self._closeness(world.gaps.amin(dim=0)),
            "smoothness": -weights.smoothness * (world.twist_change[:, 1] / world.chassis.max_turn_rate).square(),
        }

    def failures(self, world: RoomWorld) -> dict[str, Tensor]:
        """Anything within the disc that holds the robot, whichever way it faces."""
        return {"collided": world.furniture_gap < 0}

    def _closeness(self, gap: Tensor) -> Tensor:
        return (1 - gap / self.margin).clamp(0, 1)
