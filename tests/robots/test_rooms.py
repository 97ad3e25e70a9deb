import numpy as np
import pytest

from robotrl.errors import InputError
from robotrl.robots.rooms import MARGIN, RoomSettings, draw_rooms, grid_of
from robotrl.robots.routes import clearances, route_lengths

RADIUS = 0.124


@pytest.fixture(scope="module")
def rooms():
    return draw_rooms(RoomSettings(), RADIUS, 40, seed=0)


def clearance(rooms, points):
    """Of [rooms, points, 2]."""
    return clearances(*points.T, rooms.boxes, rooms.posts).T


def test_a_route_goes_round_a_wall():
    cost = np.ones((30, 30, 2), np.float32)
    cost[14:17, :22], cost[14:17, :, 1] = np.inf, np.inf
    lengths = route_lengths(cost, np.array([25, 25]), np.array([5, 5]))
    assert lengths[5, 5, 0] == pytest.approx(2 * np.hypot(9, 17) + 2, rel=0.03)
    assert lengths[19, 13].tolist() == pytest.approx([10, 10], rel=0.03) and lengths[5, 5, 1] == np.inf


def test_walking_downhill_from_any_start_reaches_the_goal_untouched(rooms):
    grid, index = grid_of(RoomSettings(), RADIUS), np.arange(40)[:, None, None]
    cells = np.searchsorted(grid, rooms.starts)
    moves = np.array([(x, y) for x in (0, -1, 1) for y in (0, -1, 1)])
    for _ in range(200):
        around = (cells[:, :, None] + moves).clip(0, len(grid) - 1)
        cells = cells + moves[rooms.routes[index, around[..., 0], around[..., 1]].argmin(axis=2)]
        assert clearance(rooms, grid[cells]).min() > RADIUS * (1 + MARGIN / 4)
    assert (grid[cells] == rooms.goal[:, None]).all()


def test_the_straight_line_is_seldom_free(rooms):
    line = np.linspace(rooms.starts[:, 0], rooms.goal, 100, axis=1)
    assert (clearance(rooms, line).min(axis=1) > RADIUS).mean() < 0.15
    assert np.linalg.norm(rooms.starts - rooms.goal[:, None], axis=2).min() > 1.9


def test_the_seed_decides_the_rooms(rooms):
    same, other = (draw_rooms(RoomSettings(), RADIUS, 40, seed) for seed in (0, 1))
    assert np.array_equal(same.boxes, rooms.boxes) and not np.isin(other.posts[..., 2], rooms.posts).any()


@pytest.mark.parametrize(
    ("changes", "words"), [({"doorway": (0.2, 0.2), "side": (2, 2)}, "leave no way"), ({"side": (4, 90)}, "at most 25")]
)
def test_impossible_rooms_are_refused(changes, words):
    with pytest.raises(InputError, match=words):
        draw_rooms(RoomSettings(**changes), RADIUS, 4, 0)
