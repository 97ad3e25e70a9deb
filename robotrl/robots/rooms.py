"""Random rooms, each with a goal at one end and starts at the other, from which there is always a way."""

import math
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from robotrl.errors import InputError
from robotrl.robots.routes import clearances, filled, route_lengths
from robotrl.runtime.signals import Array
from robotrl.settings import Bounds, Checked, Range

STARTS, SPOTS, CANDIDATES = 8, 24, 256
BATCH, LARGEST_GRID = 256, 256
HOPELESS = 100  # rooms drawn for each that has a way
# In radii of the robot:
CELL = 0.8
WALL = 0.4  # half of the thickness
MARGIN, EASY_MARGIN = 0.8, 2.4  # that a way keeps to each side, and up to which it costs more: twice, at the least
SPOT_CLEARANCE, SPOT_SPACING = 2.6, 4.8
END = 0.25  # of the room's length: the part that has the goal, and the part that has the starts
LARGEST_SLANT = 0.3  # radians, of the dividing wall

Lengths = Annotated[Range, Bounds(0.01, 1000)]
Several = Annotated[int, Bounds(0, 32)]


@dataclass(frozen=True)
class RoomSettings(Checked):
    """Each pair is a range of metres, drawn from for each room or thing."""

    side: Lengths = (4.0, 6.0)
    divided: bool = True
    """A wall with one doorway stands between the start and the goal."""
    doorway: Lengths = (0.7, 1.1)
    walls: Several = 2
    """That stand free, at any angle."""
    wall_length: Lengths = (0.7, 1.5)
    crates: Several = 3
    crate_side: Lengths = (0.25, 0.7)
    posts: Several = 5
    post_radius: Lengths = (0.03, 0.2)

    @property
    def boxes(self) -> int:
        return 4 + 2 * self.divided + self.walls + self.crates


class Rooms(NamedTuple):
    """A row for each. The origin is a room's middle."""

    boxes: Array  # x, y, yaw, and half of the size along the box's own x and y; the four outer walls come first
    posts: Array  # x, y, radius
    goal: Array
    starts: Array
    spots: Array  # free, and apart from each other
    routes: Array  # metres to the goal, where those near an obstacle count for more, on a grid of `grid_of`


def grid_of(settings: RoomSettings, radius: float) -> Array:
    """The x of each row of `routes`, which is also the y of each column."""
    half = math.ceil(settings.side[1] / (2 * CELL * radius))
    if 2 * half > LARGEST_GRID:
        raise InputError(f"a room's side may be at most {LARGEST_GRID * CELL * radius:.3g} m for a robot of this size")
    return (np.arange(-half, half + 1) * CELL * radius).astype(np.float32)


def draw_rooms(settings: RoomSettings, radius: float, count: int, seed: int) -> Rooms:
    """For a robot of that `radius`. A room without a way is drawn again."""
    random, batches, found, drawn = np.random.default_rng(seed), list[Rooms](), 0, 0
    while found < count:
        size = min(BATCH, 2 * (count - found) + 4)
        batches.append(_with_ways(settings, radius, size, random))
        found, drawn = found + len(batches[-1].goal), drawn + size
        if drawn > HOPELESS * (found + 1):
            raise InputError(f"these rooms leave no way for a robot {2 * radius:.2f} m wide: see --task.rooms")
    return Rooms(*(np.concatenate(parts)[:count].astype(np.float32) for parts in zip(*batches, strict=True)))


def _with_ways(settings: RoomSettings, radius: float, count: int, random: np.random.Generator) -> Rooms:
    half, grid, rooms = random.uniform(*settings.side, (count, 1, 2)) / 2, grid_of(settings, radius), np.arange(count)
    boxes, posts = (shapes.astype(np.float32) for shapes in _furnish(settings, half, WALL * radius, random))
    spare = clearances(grid[:, None, None], grid[:, None], boxes, posts) / radius - 1
    cost = np.where(spare < MARGIN, np.float32(np.inf), 1 + ((EASY_MARGIN - spare) / (EASY_MARGIN - MARGIN)).clip(0))

    cells = np.searchsorted(grid, random.uniform(-1, 1, (count, CANDIDATES, 2)) * (half - CELL * radius))
    places, at = grid[cells], (cells[..., 0], cells[..., 1], rooms[:, None])
    along = places[..., 0] / half[..., 0]
    goals = (along > 1 - 2 * END) & (spare[at] > (MARGIN + EASY_MARGIN) / 2)
    goal = goals.argmax(axis=1)
    lengths = route_lengths(cost, *cells[rooms, goal].T)
    starts = (along < 2 * END - 1) & np.isfinite(lengths[at])
    first = np.argsort(~starts, axis=1, kind="stable")[:, :STARTS]
    spots = _spread(places, spare[at] + 1 > SPOT_CLEARANCE, SPOT_SPACING * radius)
    routes = filled(lengths).transpose(2, 0, 1) * (CELL * radius)
    drawn = (boxes, posts, places[rooms, goal], places[rooms[:, None], first], spots, routes)
    kept = goals.any(axis=1) & (starts.sum(axis=1) >= STARTS)
    return Rooms(*(values[kept] for values in drawn))


def _furnish(settings: RoomSettings, half: Array, wall: float, random: np.random.Generator) -> tuple[Array, Array]:
    """The boxes and the posts. `half` is half of each room's sides, [rooms, 1, 2]."""
    count, (long, wide) = len(half), half.transpose(2, 0, 1)

    def rows(*columns: Array | float) -> Array:
        return np.stack(np.broadcast_arrays(*columns), axis=-1)

    def scattered(number: int, *columns: Array | float) -> Array:
        return rows(*(random.uniform(-0.85, 0.85, (count, number)) * side for side in (long, wide)), *columns)

    def draw(bounds: tuple[float, float], number: int = 1) -> Array:
        return random.uniform(*bounds, (count, number))

    ends, any_way = np.array([-1, 1]), (0, np.pi)
    boxes = [rows(ends * (long + wall), 0, 0, wall, wide + 2 * wall), rows(0, ends * (wide + wall), 0, long, wall)]
    if settings.divided:
        slant = draw((-LARGEST_SLANT, LARGEST_SLANT))
        reach = wide / np.cos(slant)
        door = np.minimum(draw(settings.doorway) / 2, 0.9 * reach)
        posts = draw((-0.95, 0.95)) * (reach - door) + ends * door
        middle, x = (posts + ends * reach) / 2, draw((-0.2, 0.2)) * long
        boxes.append(rows(x - middle * np.sin(slant), middle * np.cos(slant), slant, wall, abs(middle - posts)))
    walls, crates = settings.walls, settings.crates
    boxes.append(scattered(walls, draw(any_way, walls), draw(settings.wall_length, walls) / 2, wall))
    boxes.append(scattered(crates, draw(any_way, crates), *(draw(settings.crate_side, crates) / 2 for _ in "xy")))
    return np.concatenate(boxes, axis=1), scattered(settings.posts, draw(settings.post_radius, settings.posts))


def _spread(places: Array, free: NDArray[np.bool_], spacing: float) -> Array:
    """Each is the first free place that is `spacing` from those before it, or else the farthest from them."""
    room_for, spots = np.where(free, spacing, -1), []
    for _ in range(SPOTS):
        spots.append(places[np.arange(len(places)), room_for.argmax(axis=1)])
        room_for = np.minimum(room_for, np.hypot(*(places - spots[-1][:, None]).transpose(2, 0, 1)))
    return np.stack(spots, axis=1)
