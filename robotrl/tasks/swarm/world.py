"""The true state of every drone of a swarm. Each is one world of the engine, and each run of worlds shares a room."""

import torch
from torch import Tensor

from robotrl.engines.protocol import State
from robotrl.robots.description import Robot
from robotrl.robots.extent import body_radius
from robotrl.tasks.flight.world import FlightWorld, columns
from robotrl.tasks.swarm.rooms import Room

ABSENT = 1e3  # metres to a row that is not in use
# For the room that drones leave each other, height counts this little: a real one is upset by another's downwash.
HEIGHT_SHARE = 0.4


class SwarmWorld(FlightWorld):
    """The last room has fewer drones if the worlds do not fill it. Rows of bodies are [rows, values, worlds]."""

    CARRIED = (*FlightWorld.CARRIED, "pillars", "touched", "touching")

    def __init__(
        self, robot: Robot, worlds: int, control_hz: float, device: torch.device, room: Room, rows: tuple[int, int]
    ) -> None:
        """`rows` is how many neighbours, and how many obstacles, a drone is told of."""
        super().__init__(robot, worlds, control_hz, device)
        self.radius, self._rows, drones = body_radius(robot), rows, room.drones
        numbers = torch.arange(worlds, device=device)
        self.room_of = numbers // drones
        self.rooms = -(-worlds // drones)
        turns = torch.arange(1, max(drones, rows[0] + 1), device=device)[:, None]
        others = self.room_of * drones + (numbers + turns) % drones
        self._present = ((turns < drones) & (others < worlds)).float()
        self._others, self._absent = others.clamp(max=worlds - 1), (1 - self._present) * ABSENT**2
        self._squash = torch.tensor([1, 1, HEIGHT_SHARE], device=device)[:, None]
        self.pillars = columns(worlds, max(room.most_pillars, rows[1]), 4, device=device)  # those of each one's room
        # Another drone, and a pillar: at any time in this episode, and now.
        self.touched, self.touching = (columns(worlds, 2, device=device).bool() for _ in range(2))

    def update(self, state: State, action: Tensor, reach: float, approach_rate: float) -> None:
        super().update(state, action, reach, approach_rate)
        pos, vel = state.base_pos.T.contiguous(), state.base_vel.T.contiguous()
        apart = (self._of_each(pos, self._others) - pos).square().sum(dim=1) + self._absent
        squares, nearest = apart.topk(self._rows[0], dim=0, largest=False)
        self._nearest, self._in_use = self._others.gather(0, nearest), self._present.gather(0, nearest)[:, None]
        self.neighbors = self.rows_of_neighbors(torch.cat([pos, vel]))

        pillars = self.pillars.permute(1, 2, 0)
        gaps = (pillars[:, :2] - pos[:2]).square().sum(dim=1).sqrt() - pillars[:, 2] + (1 - pillars[:, 3]) * ABSENT
        gaps, nearest = gaps.topk(self._rows[1], dim=0, largest=False)
        self.obstacles = pillars.gather(0, nearest[:, None].expand(-1, 4, -1))

        touching = torch.stack([squares[0] < (2 * self.radius) ** 2, gaps[0] < self.radius]).T
        self.struck = touching & ~self.touching
        self.touching.copy_(touching)
        self.touched |= touching

        # From the drone's surface to that of each other body, and the speed at which they near each other.
        offset, motion = (self.neighbors[:, :3] - pos) * self._squash, (self.neighbors[:, 3:6] - vel) * self._squash
        spacing = (offset.square().sum(dim=1) + 1e-6).sqrt()
        drone_gaps = spacing + (1 - self._in_use[:, 0]) * ABSENT - 2 * self.radius
        towards = ((self.obstacles[:, :2] - pos[:2]) * vel[:2]).sum(dim=1) / (gaps + self.obstacles[:, 2] + 1e-3)
        self.gaps = torch.cat([drone_gaps, gaps - self.radius])
        self.closing = torch.cat([-(offset * motion).sum(dim=1) / spacing, towards])
        # Of each neighbour: by how much it will pass on the left if neither swerves, and how far above it is.
        (x, y, self.above), (vx, vy, _) = offset.unbind(dim=1), motion.unbind(dim=1)
        self.passing = (x * vy - y * vx) * (vx * vx + vy * vy + 1e-4).rsqrt()

    def rows_of_neighbors(self, motion: Tensor) -> Tensor:
        """Of each drone's nearest, from the position and velocity of all, [6, worlds]."""
        return torch.cat([self._of_each(motion, self._nearest) * self._in_use, self._in_use], dim=1)

    def in_any(self, flags: Tensor) -> Tensor:
        """For each room, whether one of its drones has the flag."""
        return self.leash.new_zeros(self.rooms).index_add_(0, self.room_of, flags.float()) > 0

    @staticmethod
    def _of_each(values: Tensor, worlds: Tensor) -> Tensor:
        """[rows, values, worlds], from [values, worlds] and the numbers [rows, worlds]."""
        return values.expand(len(worlds), -1, -1).gather(2, worlds[:, None].expand(-1, len(values), -1))
