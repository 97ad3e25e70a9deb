"""The supervisor of wheeled robots, on a cart that needs no simulator."""

import dataclasses
import math

import numpy as np
import pytest

from robotrl.drivers import open_driver
from robotrl.errors import InputError
from robotrl.runtime.driver import Setup
from robotrl.runtime.mobility import Driving, Mounting
from robotrl.runtime.policy import Policy
from robotrl.runtime.profile import Profile
from robotrl.runtime.step import State
from robotrl.runtime.wheeled_driver import Placement
from tests.support.rigs import Rig
from tests.support.wheeled import Cart, ranges_to, write_wheeled_policy

WALL_AHEAD, WALL_BEHIND, LANDMARK = (101, 0, 100), (-101, 0, 100), (0, -2.5, 0.3)


@pytest.fixture(scope="module")
def homing(tmp_path_factory):
    return write_wheeled_policy(tmp_path_factory.mktemp("wheeled") / "homing.onnx")


def cart(policy, posts=(), at=(0, 0, 0), **driving):
    rig = Rig(policy, Profile("cart", driving=Driving(**driving)), Cart)
    rig.driver.posts, rig.driver.pose[:] = np.array(posts, float), at
    return rig


def going(rig, goal=(0, 20, 0)):
    assert rig.loop.set_goal(goal).success
    return rig.running()


def insist(rig, twist):
    """In the policy's place."""
    rig.policy.step = lambda _: {"base_twist": np.array([twist()], np.float32)}


def spoil_ranges(rig, change):
    rig.tamper = lambda reading: setattr(reading, "laser", reading.laser._replace(ranges=change(reading.laser)))


@pytest.mark.parametrize("origin", [(0, 0), (431_000.3, 5_412_000.7)])
def test_it_waits_for_a_goal_drives_there_and_stands(homing, origin):
    rig, goal = cart(homing, at=(*origin, 1.0)).running(), np.add(origin, (1.0, 0.4))
    rig.tick(3)
    assert rig.loop.activity == "waiting for a goal" and set(rig.sent) == {(0, 0)}
    rig.loop.set_goal((*goal, 7.0))
    rig.tick(50)
    assert rig.loop.activity == "arrived" and set(rig.sent[-10:]) == {(0, 0)}
    assert 0.05 < math.dist(rig.driver.pose[:2], goal) < 0.15
    assert np.abs(rig.sent).max(axis=0)[0] == 0.22
    near = cart(homing, at=(0, 0, 1.0)).running()
    near.tick(3), near.loop.set_goal((1.0, 0.4, 0)), near.tick(50)
    assert np.allclose(rig.sent, near.sent, atol=1e-5)


def test_a_profile_only_tightens_the_limits(homing):
    rig = going(cart(homing, max_speed=5.0, max_turn_rate=0.5), (10, 10, 0))
    assert rig.sent[-1] == (0.22, 0.5)


@pytest.mark.parametrize("how", ["stop", "estop", "close", "nan", "silence"])
def test_every_stop_sends_zero_and_forgets_the_goal(homing, how):
    rig = going(cart(homing), (5, 0, 0))
    rig.tick(3)
    assert rig.sent[-1].speed == 0.22
    if how == "nan":
        insist(rig, lambda: (math.nan, 0))
    elif how == "silence":
        rig.tamper = lambda reading: reading.arrived.update(base_pos=0.0)
    else:
        getattr(rig.loop, how)()
    rig.tick(how != "close")
    assert rig.sent[-1] == (0, 0) and rig.loop.goal.position is None
    count = len(rig.sent)
    rig.tick(20)
    assert set(rig.sent[count - 1 :]) == {(0, 0)}
    assert len(rig.sent) - count == {"stop": 4, "close": 0}.get(how, 20)
    assert rig.loop.reset().success == (how != "silence")


@pytest.mark.parametrize(
    ("twist", "posts"),
    [
        ((9, 0), [WALL_AHEAD]),
        ((-9, 0), [WALL_BEHIND]),
        ((9, 0), [(1, 0.11, 0.01), LANDMARK]),
        ((9, 0.3), [(0.73, 0.73, 0.05), LANDMARK]),
        ((9, 0), [(100 * math.sin(0.2), 100.3 * math.cos(0.2), 100)]),
    ],
    ids=["ahead", "backwards", "a thin post off the middle", "on a curve", "a wall at a slant"],
)
def test_it_stops_short_whatever_the_policy_says(homing, twist, posts):
    gaps = []
    for stops_short in (True, False):
        rig = cart(homing, posts, stops_short=stops_short)
        insist(rig, lambda: twist)
        going(rig).tick(45)
        gaps.append(rig.driver.least_gap)
    assert 0.015 < gaps[0] < 0.06 and gaps[1] < 0


def test_no_random_driving_reaches_a_post(homing):
    random, closest = np.random.default_rng(0), math.inf
    for _ in range(4):
        angles = random.uniform(0, math.tau, 25)
        posts = np.column_stack([np.cos(angles), np.sin(angles), random.uniform(0.02, 0.1, 25)])
        posts[:, :2] *= random.uniform(0.3, 0.7, (25, 1))
        rig = cart(homing, posts, patience=1000)
        rig.driver.mounting = Mounting(x=-0.032)
        twists = iter(np.repeat(random.uniform((-0.6, -2), (0.6, 2), (40, 2)), 5, axis=0))
        insist(rig, lambda twists=twists: next(twists))
        going(rig).tick(190)
        assert rig.loop.state is State.RUNNING
        closest = min(closest, rig.driver.least_gap)
    assert 0.005 < closest < 0.05


def test_what_has_come_too_close_to_measure_is_remembered(homing):
    rig, twist = cart(homing, [(0.4, 0, 0.02), LANDMARK]), [9, 0]
    rig.driver.mounting = Mounting(x=0.08)
    insist(rig, lambda: twist)
    going(rig).tick(40)
    assert not rig.driver.laser.ranges[:10].any() and rig.driver.least_gap > 0.015
    assert rig.loop.activity == "held back by an obstacle ahead"
    twist[0] = -9
    rig.tick(2)
    assert rig.sent[-1].speed == -0.22


def test_half_a_circle_lets_it_go_ahead_and_not_back(homing):
    rig, twist = cart(homing, [WALL_AHEAD]), [9, 0]
    rig.driver.angles = np.radians(np.arange(-90, 91.0))
    insist(rig, lambda: twist)
    (step,) = going(rig).tick()
    assert step.command.speed == 0.22 and step.signals["scan"][24] == 3.5
    twist[:] = -9, 1
    assert rig.tick()[0].command == (0, 1)
    assert rig.loop.activity == "held back by a sector behind that the lidar does not measure"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda laser: laser.ranges * math.nan, "all 360 ranges of the scan are NaN or 0"),
        (lambda laser: laser.ranges * 0, "all 360 ranges of the scan are NaN or 0"),
        (lambda laser: np.where(laser.angles < 1, laser.ranges, math.nan), "measures only 57° of the circle"),
        (lambda laser: laser.ranges[:7], "not one for each range"),
    ],
)
def test_a_useless_scan_refuses_a_start_or_stops_it_by_name(homing, change, cause):
    rig = cart(homing, [(3, 0, 0.5)])
    spoil_ranges(rig, change)
    assert cause in rig.loop.start().message
    rig.tamper = lambda reading: None
    rig.tick()
    going(rig, (2, 0, 0))
    spoil_ranges(rig, change)
    assert rig.tick()[0].state is State.RUNNING
    rig.tick(3)
    assert rig.loop.fault.name == "stale_signal" and cause in rig.loop.fault.detail and rig.sent[-1] == (0, 0)


def test_a_range_too_close_to_measure_is_an_obstacle(homing):
    rig = cart(homing, [LANDMARK])
    spoil_ranges(rig, lambda laser: np.where(laser.angles < 0.1, -math.inf, laser.ranges))
    assert going(rig, (2, 0, 0)).sent[-1].speed == 0


@pytest.mark.parametrize(
    ("angles", "mounting"),
    [
        (np.linspace(-math.pi, math.pi, 1441), Mounting()),
        (2.3 - np.arange(233) * math.tau / 233, Mounting()),
        (np.radians(np.arange(360.0)), Mounting(0.1, -0.05, 180)),
        (np.radians(np.arange(360.0)), Mounting(0, 0, 30, upside_down=True)),
    ],
    ids=["fine", "clockwise from anywhere", "backwards and off the middle", "upside down"],
)
def test_any_scan_is_resampled_by_angle(homing, angles, mounting):
    posts = [(1.0 + 2 * math.cos(turn), 2.0 + 2 * math.sin(turn), 0.5 + turn / 10) for turn in (0.3, 2.0, 4.1)]
    rig = cart(homing, posts, at=(1, 2, 0.7))
    rig.driver.angles, rig.driver.mounting = angles, mounting
    scan = rig.tick()[0].signals["scan"]
    fine = np.minimum(ranges_to(posts, (1, 2), 0.7 + (np.arange(4800) - 50) * math.tau / 4800), 3.5).reshape(48, 100)
    whole = (fine < 3.5).all(axis=1)
    assert whole.sum() > 8 and scan[whole] == pytest.approx(fine.min(axis=1)[whole], abs=0.07)
    assert (scan[(fine == 3.5).all(axis=1)] == 3.5).all()


def test_a_coarse_scan_fills_every_beam_and_an_old_one_moves_with_the_odometry(homing):
    rig = cart(homing, [(0, 3, 2)])
    rig.driver.angles = np.radians(np.arange(0, 360.0, 15))
    assert rig.tick()[0].signals["scan"][9:16].max() < 1.4
    old = rig.driver.laser
    rig.driver.pose[:], rig.tamper = (0, 0.3, math.pi / 2), lambda reading: setattr(reading, "laser", old)
    assert rig.tick()[0].signals["scan"][0] == pytest.approx(0.7)


def test_a_lidar_in_an_unknown_place_is_refused_unless_the_profile_gives_it(homing):
    for lidar in (None, Mounting()):
        rig = cart(homing, lidar=lidar)
        rig.tamper = lambda reading: setattr(reading, "laser", reading.laser._replace(mounting="no transform"))
        reply = rig.loop.start()
        assert reply.success if lidar else "no transform: give the lidar's place" in reply.message


def test_a_goal_inside_a_wall_ends_in_a_stop_that_says_so(homing):
    rig = going(cart(homing, [WALL_AHEAD], patience=5), (1.2, 0, 0))
    for _ in range(60):
        rig.loop.set_goal((1.2, 0, 0))  # repeating it is no new goal
        rig.tick()
    assert rig.loop.fault.name == "no_progress" and rig.sent[-1] == (0, 0) and rig.driver.least_gap > 0.03
    assert "held back by an obstacle ahead; the goal may be inside an obstacle" in rig.loop.fault.detail


@pytest.mark.parametrize(
    ("goal", "frame", "cause"),
    [((1, 0, 0), "map", "in the frame 'map'"), ((math.nan, 0, 0), "", "finite"), ((99, 0, 0), "odom", "m away")],
)
def test_a_bad_goal_stops_it(homing, goal, frame, cause):
    rig = going(cart(homing), (5, 0, 0))
    assert cause in rig.loop.set_goal(goal, frame).message
    assert rig.tick()[0].command == (0, 0) and rig.loop.fault.name == "invalid_goal"


@pytest.mark.parametrize("is_outer", [True, False])
def test_a_goal_on_a_map_follows_its_corrections_and_one_on_the_robot_stays(homing, is_outer, monkeypatch):
    shift = np.array([1.0, 0, 0])
    quarter = np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1.0]])
    monkeypatch.setattr(Cart, "locate", lambda self, frame: Placement(quarter, shift.copy(), is_outer))
    rig = cart(homing)
    rig.loop.set_goal((2, 0, 0), "other")
    shift[0] = 1.5
    assert rig.tick()[0].signals["goal_pos"].tolist() == [1.5 if is_outer else 1, 2, 0]


def test_odometry_that_is_reset_stops_it(homing):
    rig = going(cart(homing, at=(3, 0, 0)), (5, 0, 0))
    rig.driver.pose[0] = 0
    assert rig.tick()[0].fault.name == "estimate_jump"


@pytest.mark.parametrize(("changes", "cause"), [({"chassis": None}, "chassis"), ({"scan_range": None}, "scan_range")])
def test_a_file_that_does_not_describe_its_robot_is_refused(tmp_path, changes, cause):
    with pytest.raises(InputError, match=cause):
        cart(write_wheeled_policy(tmp_path / "policy.onnx", **changes))


def test_a_driver_of_joints_refuses_a_twist(homing):
    profile = dataclasses.replace(Profile("feetech"), connection={"port": "none"})
    with pytest.raises(InputError, match="commands joints, and the policy is for a wheeled base"):
        open_driver(Setup.for_policy(Policy(homing), profile))
