"""The true state of every wheeled robot and its room, as tasks read it."""

import torch
from torch import Tensor

from robotrl.engines.lidar import TINY, Shapes, gaps_to
from robotrl.engines.planar import planar_pose
from robotrl.engines.protocol import Rows, State
from robotrl.robots.description import Robot
from robotrl.robots.drive import drive_of
from robotrl.robots.rooms import Rooms
from robotrl.runtime.manifest import Chassis
from robotrl.runtime.signals import Array
from robotrl.tasks.flight.world import columns
from robotrl.tasks.navigation.people import People


class RoomWorld:
    """Vectors are in the room's frame. Those named in `CARRIED` last from step to step, and change only in place."""

    CARRIED = ("age", "room", "boxes", "posts", "goal", "spots", "route", "twist")
    state: State
    scan: Tensor

    def __init__(
        self, robot: Robot, chassis: Chassis, control_hz: float, rooms: Rooms, grid: Array, people: People
    ) -> None:
        self.robot, self.drive, self.chassis, self.control_hz = robot, drive_of(robot), chassis, control_hz
        worlds, device, self.people = len(people.state), people.state.device, people
        self.rooms = {name: torch.from_numpy(values).to(device) for name, values in rooms._asdict().items()}
        self.age, self.route = torch.zeros(2, worlds, device=device)  # steps; and the route's length to the goal
        self.room = torch.zeros(worlds, dtype=torch.int64, device=device)  # which of `rooms`
        self._furniture = rooms.posts.shape[1]  # the people are the posts that follow
        self.boxes = columns(worlds, 5, rooms.boxes.shape[1], device=device).transpose(1, 2)
        self.posts = columns(worlds, 3, self._furniture + people.settings.count, device=device).transpose(1, 2)
        self.posts[:, self._furniture :, 2] = people.settings.radius
        self.furniture = Shapes(self.boxes, self.posts[:, : self._furniture])
        self.shapes = Shapes(self.boxes, self.posts)
        self.goal, self.twist = torch.zeros(2, worlds, 2, device=device)  # the twist is the one last asked for
        self.spots = torch.zeros(worlds, *rooms.spots.shape[1:], device=device)
        self._first, self._cell, self._cells = float(grid[0]), float(grid[1] - grid[0]), len(grid)
        self._corners = torch.tensor([[0], [1], [len(grid)], [len(grid) + 1]], device=device)

    def enter(self, rows: Rows, room: Tensor) -> None:
        rows.put(self.room, room)
        kept = {"boxes": self.boxes, "posts": self.furniture.posts, "goal": self.goal, "spots": self.spots}
        for name, tensor in kept.items():
            rows.put(tensor, self.rooms[name][room])

    def place_people(self) -> None:
        self.posts[:, self._furniture :, :2] = self.people.pos

    def update(self, state: State, scan: Tensor, twist: Tensor, fresh: Tensor) -> None:
        self.state, self.scan, self.twist_change = state, scan, twist - self.twist
        self.twist.copy_(twist)
        x, y, self.yaw = planar_pose(state, tuple(self.drive.axle))
        self.pos, self.heading = torch.stack([x, y], dim=1), heading_of(self.yaw)
        self.distance = (self.goal - self.pos).norm(dim=1)
        gaps, fixed = gaps_to(self.shapes, x[None], y[None]), self.boxes.shape[1] + self._furniture
        self.gaps = gaps.length[:, 0] - self.chassis.radius  # [shapes, worlds], from the robot's disc
        self.furniture_gap, self.people_gaps = self.gaps[:fixed].amin(dim=0), self.gaps[fixed:]
        route, self.onward = self._route_from(x, y)
        self.progress = (self.route - route) * ~fresh * (self.control_hz / self.chassis.max_speed)
        self.route.copy_(route)

    @property
    def towards(self) -> Tensor:
        """The goal's direction."""
        return (self.goal - self.pos) / (self.distance[:, None] + 1e-6)

    def _route_from(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """Its length and its direction, between the four nearest cells."""
        place = ((torch.stack([x, y]) - self._first) / self._cell).clamp_(0, self._cells - 1.001)
        (row, column), (along, across) = place.long(), place.frac()
        first = (self.room * self._cells + row) * self._cells + column
        corners = self.rooms["routes"].view(-1)[first + self._corners].view(2, 2, -1)
        by_row, by_column = corners[:, 0].lerp(corners[:, 1], across), corners[0].lerp(corners[1], along)
        downhill = torch.stack([by_row[0] - by_row[1], by_column[0] - by_column[1]], dim=1)
        return by_row[0].lerp(by_row[1], along), downhill / (downhill.norm(dim=1, keepdim=True) + TINY)


def heading_of(yaw: Tensor) -> Tensor:
    return torch.stack([yaw.cos(), yaw.sin()], dim=1)


def level_quat(yaw: Tensor) -> Tensor:
    zeros = torch.zeros_like(yaw)
    return torch.stack([(yaw / 2).cos(), zeros, zeros, (yaw / 2).sin()], dim=1)
