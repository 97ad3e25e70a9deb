"""What a wheeled policy sees and does.

Both are in the goal's frame, whose x points from the robot to its goal. The best way round an obstacle is then the same
whichever way the robot faces, and a network that has learned nothing drives straight to the goal.
"""

import math

import torch
from torch import Tensor

from robotrl.networks.act import Actuator
from robotrl.networks.attention import RowSet, SetTerm
from robotrl.networks.observe import Signals, Term
from robotrl.robots.symmetry import SCALAR, Mirror
from robotrl.runtime.manifest import Chassis

PLANAR = Mirror.signs(1, -1)
TINY = 1e-9
REVERSE_SHARE = 0.5  # of the top speed
TRAIL_SECONDS = (2.0, 8.0, 30.0)
SWEPT_SHARE = 1 / 6  # of the circle, to each side of a beam
RELIEF = 25.0  # metres of way that each metre outside the lane frees
CREEPING = 0.2  # of the top speed: a neighbour that closes more slowly is lost in the noise
FORESIGHT = 1.5  # in the time that the robot takes to drive `PERSONAL`
# In radii of the robot:
STANDING = 0.4  # from the goal, within which it stands; it slows from twice as far
FAR = 40.0  # beyond which a goal looks no farther
HIDDEN = 0.6  # taken from each range, so that its logarithm is steep where the robot nearly touches
LANE = 1.2  # half of the width that the robot needs
PERSONAL = 6.0  # from a neighbour's middle, over which its nearness fades


def scan_mirror(beams: int) -> Mirror:
    return Mirror(tuple(-beam % beams for beam in range(beams)), (1.0,) * beams)


def seen_from(axis: Tensor, vectors: Tensor) -> Tensor:
    """Planar `vectors` in the frame whose x is the unit vector `axis`."""
    (cos, sin), (x, y) = axis.split([1, 1], dim=-1), vectors.split([1, 1], dim=-1)
    return torch.cat([x * cos + y * sin, y * cos - x * sin], dim=-1)


def log_ranges(scan: Tensor, radius: float, scan_range: float) -> Tensor:
    return (scan.clamp(radius, scan_range) - HIDDEN * radius).log()


def _dot(first: Tensor, second: Tensor) -> Tensor:
    return (first * second).sum(dim=-1, keepdim=True)


def _way(signals: Signals) -> tuple[Tensor, Tensor]:
    """The goal's direction in the world's frame, and its distance."""
    way = (signals["goal_pos"] - signals["base_pos"])[:, :2]
    distance = (_dot(way, way) + TINY).sqrt()
    return way / distance, distance


class Bearing(Term):
    """The goal's direction in the body's frame, which fades to nothing at the goal. `TowardsGoal` steers by it."""

    signals, mirror = ("goal_pos", "base_pos", "imu_quat"), PLANAR
    provides = "joint_offset"  # the name under which an actuator is told what its action is relative to

    def __init__(self, chassis: Chassis) -> None:
        super().__init__()
        self.standing = STANDING * chassis.radius

    def forward(self, signals: Signals, memory: Tensor) -> Tensor:
        (direction, distance), (w, x, y, z) = _way(signals), signals["imu_quat"].split([1] * 4, dim=1)
        heading = torch.cat([w * w + x * x - y * y - z * z, 2 * (w * z + x * y)], dim=1)
        return seen_from(heading, direction) * (distance / self.standing - 1).clamp(0, 1)


class Journey(Term):
    """How far the goal is, how the robot moves, and how it has moved of late, which keeps it from dithering."""

    signals = ("goal_pos", "base_pos", "base_vel", "imu_gyro")
    memory_size = 2 * len(TRAIL_SECONDS)
    mirror = SCALAR + PLANAR * (1 + len(TRAIL_SECONDS)) + Mirror.signs(-1) + PLANAR
    shares: Tensor

    def __init__(self, chassis: Chassis, control_hz: float) -> None:
        super().__init__()
        self.chassis = chassis
        self.constant("shares", [1 - math.exp(-1 / (control_hz * seconds)) for seconds in TRAIL_SECONDS for _ in "xy"])

    def forward(self, signals: Signals, memory: Tensor) -> Tensor:
        direction, distance = _way(signals)
        velocities = torch.cat([signals["base_vel"][:, :2], memory], dim=1).reshape(-1, 1 + len(TRAIL_SECONDS), 2)
        motion = seen_from(direction[:, None], velocities).flatten(1)
        remaining = log_ranges(distance, self.chassis.radius, FAR * self.chassis.radius)
        return torch.cat([remaining, motion, signals["imu_gyro"][:, 2:], signals["last_action"]], dim=1)

    def remember(self, signals: Signals, memory: Tensor) -> Tensor:
        return memory + self.shares * (signals["base_vel"][:, :2].repeat(1, len(TRAIL_SECONDS)) - memory)


class Scan(Term):
    """How far the robot could drive along each beam, and how near each return is. It follows `Bearing`.

    Both are turned so that the first beam is towards the goal. The first shuts gaps that are too narrow, and with them
    the false ones that dropped beams leave.
    """

    signals = ("scan",)
    order: Tensor

    def __init__(self, chassis: Chassis, beams: int, scan_range: float) -> None:
        super().__init__()
        self.radius, self.beams, self.scan_range = chassis.radius, beams, scan_range
        self.mirror = scan_mirror(beams) * 2
        # For each beam to the side, the sine of the angle to its sector's nearer edge.
        self.sines = [math.sin((aside + 0.5) * math.tau / beams) for aside in range(round(beams * SWEPT_SHARE))]
        self.register_buffer("order", torch.arange(beams + 1), persistent=False)

    def forward(self, signals: Signals, memory: Tensor) -> Tensor:
        ranges = signals["scan"].clamp(self.radius, self.scan_range)
        both = torch.stack([log_ranges(self._free(ranges), self.radius, self.scan_range), self.radius / ranges], dim=1)
        ahead, left = signals["joint_offset"][:, None].split([1, 1], dim=2)
        turn = (torch.atan2(left, ahead + TINY) / math.tau + 1) * self.beams
        whole = turn.floor()
        places = whole.long().clamp(0, 2 * self.beams - 1) + self.order
        turned = both.repeat(1, 1, 3).gather(2, places.repeat(1, 2, 1))
        return (turned[..., :-1] + (turn - whole) * (turned[..., 1:] - turned[..., :-1])).flatten(1)

    def _free(self, ranges: Tensor) -> Tensor:
        """A return beside a beam shortens it too, less and less once it is outside the robot's lane."""
        free, beams, around = ranges, self.beams, ranges.repeat(1, 3)
        for aside, sine in enumerate(self.sines, 1):
            beside = around[:, beams + aside : 2 * beams + aside].minimum(around[:, beams - aside : 2 * beams - aside])
            free = free.minimum(beside.maximum(beside * (1 + RELIEF * sine) - RELIEF * LANE * self.radius))
        return free


class Neighbors(SetTerm):
    """Where each is, how it moves, how fast it closes on the robot, and where it will pass if neither turns."""

    signals = ("neighbors", "goal_pos", "base_pos", "base_vel")

    def __init__(self, chassis: Chassis, count: int, sight: float) -> None:
        super().__init__(RowSet(count, PLANAR * 2 + (PLANAR + SCALAR) * 2 + SCALAR * 2, mutual=True))
        self.personal, self.speed, self.sight = PERSONAL * chassis.radius, chassis.max_speed, sight

    def forward(self, signals: Signals, memory: Tensor) -> Tensor:
        rows, axis = signals["neighbors"], _way(signals)[0][:, None]
        offset = seen_from(axis, rows[..., :2] - signals["base_pos"][:, None, :2]) / self.personal
        velocity = seen_from(axis, rows[..., 3:5]) / self.speed
        parting = velocity - seen_from(axis, signals["base_vel"][:, None, :2]) / self.speed
        soon = (-_dot(offset, parting) / (_dot(parting, parting) + CREEPING**2)).clamp(0, FORESIGHT)
        distance, passing = (_dot(offset, offset) + TINY).sqrt(), offset + parting * soon
        nearness, direction = 4 * (-distance).exp(), offset / distance
        threat = 4 * (-2 * _dot(passing, passing) - soon).exp()
        near, passes = [direction * nearness, nearness], [2 * passing * threat, threat]
        values = torch.cat([offset / 2, velocity, *near, *passes, soon, -_dot(direction, velocity)], dim=2)
        used = rows[..., 6:] * (self.sight / self.personal - distance).clamp(0, 1)
        return torch.cat([values * rows[..., 6:], used], dim=2).flatten(1)


class TowardsGoal(Actuator):
    """The action is added to full speed towards the goal. The robot turns into that velocity as it drives.

    No wheel is asked for more than the top speed, so it slows to turn.
    """

    outputs, mirror = ("base_twist",), PLANAR
    ahead: Tensor
    scale: Tensor

    def __init__(self, chassis: Chassis, half_track: float) -> None:
        super().__init__()
        self.turn_cost = chassis.max_turn_rate * half_track / chassis.max_speed
        self.constant("ahead", [1, 0])
        self.constant("scale", [chassis.max_speed, chassis.max_turn_rate])

    def forward(self, action: Tensor, offset: Tensor | float) -> tuple[dict[str, Tensor], Tensor]:
        bearing, wanted = self._bearing(offset), self.ahead + action
        wanted = wanted / (wanted * wanted).sum(dim=1, keepdim=True).clamp(min=1).sqrt()
        forward, turn = seen_from(bearing * (2 * self.ahead - 1), wanted).split([1, 1], dim=1)
        spare = 1 - self.turn_cost * turn.abs()
        shares = torch.cat([torch.maximum(torch.minimum(forward, spare), -REVERSE_SHARE * spare), turn], dim=1)
        return {"base_twist": shares * self.scale}, shares

    def action_for(self, commands: Signals, offset: Tensor | float) -> Tensor:
        return seen_from(self._bearing(offset), commands["base_twist"] / self.scale) - self.ahead

    def _bearing(self, offset: Tensor | float) -> Tensor:
        return offset if isinstance(offset, Tensor) else self.ahead
