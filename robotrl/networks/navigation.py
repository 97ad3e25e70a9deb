"""What a wheeled policy sees and does.

Both are in the goal's frame, whose x points from the robot to its goal. The best way round an obstacle is then the same
whichever way the robot faces. A network that has learned nothing drives at the most promising opening.
"""

import math

import torch
from torch import Tensor

from robotrl.networks.act import Actuator
from robotrl.networks.attention import RowSet, SetTerm
from robotrl.networks.observe import Signals, Term
from robotrl.networks.openings import CRUMBS, Openings, Situation
from robotrl.robots.symmetry import SCALAR, Mirror
from robotrl.runtime.manifest import Chassis

PLANAR = Mirror.signs(1, -1)
TINY = 1e-9
REVERSE_SHARE = 0.5  # of the top speed
TRAIL_SECONDS = (2.0, 8.0, 30.0)
CREEPING = 0.2  # of the top speed: a neighbour that closes more slowly is lost in the noise
FORESIGHT = 1.5  # in the time that the robot takes to drive `PERSONAL`
FULL_SAY = 2.0  # the largest correction, in top speeds
NEW_GROUND = 1.5  # how trodden a place may be before the robot counts as lost; a straight drive gives up to 1.25
LOST_SECONDS = 25.0  # in which being lost wears off by 1; it is at most 2
# In radii of the robot:
STANDING = 0.4  # from the goal, within which it stands; it slows from twice as far
NEW_GOAL = 2.0  # the least leap of the goal that makes it another
FAR = 40.0  # beyond which a goal looks no farther
HIDDEN = 0.6  # taken from each range, so that its logarithm is steep where the robot nearly touches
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


def _heading(signals: Signals) -> Tensor:
    w, x, y, z = signals["imu_quat"].split([1] * 4, dim=1)
    return torch.cat([w * w + x * x - y * y - z * z, 2 * (w * z + x * y)], dim=1)


class Outlook(Term):
    """The goal's bearing, the best opening and how lost the robot is, by which `TowardsGoal` steers; and the scan.

    The bearing is in the body's frame, and fades to nothing at the goal. The scan is turned so that its first beam is
    towards the goal, and comes twice: as how far the robot could drive along each beam, which shuts gaps that are too
    narrow and the false ones that dropped beams leave; and as how near each return is.
    """

    provides = "joint_offset"  # the name under which an actuator is told what its action is relative to
    # In the world's frame: the goal, the last opening, how lost it is, the steps until a crumb, and the crumbs.
    KEPT = (2, 2, 1, 1, 3 * CRUMBS)
    memory_size = sum(KEPT)
    order: Tensor
    conjugate: Tensor

    def __init__(self, chassis: Chassis, control_hz: float, beams: int, scan_range: float, among_people: bool) -> None:
        super().__init__()
        self.signals = ("goal_pos", "base_pos", "base_vel", "imu_quat", "scan", *["neighbors"] * among_people)
        self.radius, self.beams, self.scan_range = chassis.radius, beams, scan_range
        self.openings, self.mirror = Openings(chassis, beams), PLANAR * 2 + SCALAR + scan_mirror(beams) * 2
        self.crumb_steps = max(1, round(self.openings.crumb_seconds * control_hz))
        self.recovery = 1 / (LOST_SECONDS * control_hz)
        self.constant("conjugate", [1, -1])
        self.register_buffer("order", torch.arange(beams + 1), persistent=False)

    def forward(self, signals: Signals, memory: Tensor) -> Tensor:
        (direction, distance), heading = _way(signals), _heading(signals)
        last, lost, _, crumbs = self._recalled(signals, memory)
        ranges = signals["scan"].clamp(self.radius, self.scan_range)
        places, dropped = crumbs.reshape(-1, CRUMBS, 3).split([2, 1], dim=2)
        places = seen_from(heading[:, None], places - signals["base_pos"][:, None, :2])
        vectors = seen_from(heading[:, None], torch.stack([direction, signals["base_vel"][:, :2], last], dim=1))
        (bearing, velocity, last), free = vectors.flatten(1).split([2] * 3, dim=1), self.openings.free(ranges)
        people = self._people(signals, heading[:, None]) if "neighbors" in self.signals else None
        now = Situation(ranges, free, bearing * distance, velocity, last, places, dropped, people)
        opening, trodden = self.openings(now)
        scans = torch.stack([log_ranges(free, self.radius, self.scan_range), self.radius / ranges], dim=1)
        lost = (lost - self.recovery).maximum(trodden - NEW_GROUND).clamp(0, 2)
        fade = (distance / (STANDING * self.radius) - 1).clamp(0, 1)
        return torch.cat([bearing * fade, seen_from(bearing, opening), lost, self._turned(scans, bearing)], dim=1)

    def remember(self, signals: Signals, memory: Tensor) -> Tensor:
        (_, _, wait, crumbs), seen = self._recalled(signals, memory), signals[self.provides]
        opening = seen_from(_way(signals)[0] * self.conjugate, seen[:, 2:4])
        due, more = (1 - wait).clamp(0, 1), torch.cat([signals["base_pos"][:, :2], 0 * wait + 1, crumbs[:, :-3]], dim=1)
        wait, crumbs = wait - 1 + due * self.crumb_steps, due * more + (1 - due) * crumbs
        return torch.cat([signals["goal_pos"][:, :2], opening, seen[:, 4:5], wait, crumbs], dim=1)

    def _recalled(self, signals: Signals, memory: Tensor) -> list[Tensor]:
        """A new goal wipes the memory, since the way to it may lead back. One that only drifts does not."""
        shift = signals["goal_pos"][:, :2] - memory[:, :2]
        kept = memory[:, 2:] * (_dot(shift, shift) < (NEW_GOAL * self.radius) ** 2)
        return list(kept.split(list(self.KEPT[1:]), dim=1))

    def _people(self, signals: Signals, heading: Tensor) -> Tensor:
        rows = signals["neighbors"]
        place, used = seen_from(heading, rows[..., :2] - signals["base_pos"][:, None, :2]), rows[..., 6:]
        return torch.cat([place * used, seen_from(heading, rows[..., 3:5]), used], dim=2)

    def _turned(self, scans: Tensor, bearing: Tensor) -> Tensor:
        ahead, left = bearing[:, None].split([1, 1], dim=2)
        turn = (torch.atan2(left, ahead + TINY) / math.tau + 1) * self.beams
        whole = turn.floor()
        places = whole.long().clamp(0, 2 * self.beams - 1) + self.order
        turned = scans.repeat(1, 1, 3).gather(2, places.repeat(1, 2, 1))
        return (turned[..., :-1] + (turn - whole) * (turned[..., 1:] - turned[..., :-1])).flatten(1)


class Journey(Term):
    """How far the goal is, how the robot moves, and how it has moved of late."""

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
    """The action is added to full speed towards the best opening. The robot turns into that velocity as it drives.

    While the robot is lost the action is at most `say_when_lost` long: below 1, it can steer round things, but neither
    stop nor turn back, and up to 0.5 not even slow down.

    No wheel is asked for more than the top speed, so it slows to turn.
    """

    outputs, mirror = ("base_twist",), PLANAR
    ahead: Tensor
    conjugate: Tensor
    scale: Tensor

    def __init__(self, chassis: Chassis, half_track: float, say_when_lost: float) -> None:
        super().__init__()
        self.say_when_lost = say_when_lost
        self.turn_cost = chassis.max_turn_rate * half_track / chassis.max_speed
        self.constant("ahead", [[1, 0, 1, 0, 0]])
        self.constant("conjugate", [1, -1])
        self.constant("scale", [chassis.max_speed, chassis.max_turn_rate])

    def forward(self, action: Tensor, offset: Tensor | float) -> tuple[dict[str, Tensor], Tensor]:
        bearing, opening, lost = self._outlook(offset)
        say = FULL_SAY + (self.say_when_lost - FULL_SAY) * lost.clamp(max=1)
        wanted = opening + action * (say / (_dot(action, action) + TINY).sqrt()).clamp(max=1)
        speed = (_dot(wanted, wanted) + TINY).sqrt()
        wanted = wanted * speed.maximum(2 * (1 - say)).clamp(max=1) / speed
        forward, turn = seen_from(bearing * self.conjugate, wanted).split([1, 1], dim=1)
        spare = 1 - self.turn_cost * turn.abs()
        shares = torch.cat([torch.maximum(torch.minimum(forward, spare), -REVERSE_SHARE * spare), turn], dim=1)
        return {"base_twist": shares * self.scale}, shares

    def action_for(self, commands: Signals, offset: Tensor | float) -> Tensor:
        bearing, opening, _ = self._outlook(offset)
        return seen_from(bearing, commands["base_twist"] / self.scale) - opening

    def _outlook(self, offset: Tensor | float) -> list[Tensor]:
        return list((offset[:, :5] if isinstance(offset, Tensor) else self.ahead).split([2, 2, 1], dim=1))
