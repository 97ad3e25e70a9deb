import dataclasses
import math

import pytest
import torch

from robotrl.engines import make_engine
from robotrl.engines.lidar import Lidar, Shapes, gaps_to
from robotrl.engines.protocol import Rows
from robotrl.errors import InputError
from robotrl.robots.description import load_robot
from robotrl.robots.drive import drive_of
from robotrl.robots.furniture import Furniture
from robotrl.robots.scene import full_scene
from robotrl.tasks.dice import Dice
from robotrl.tasks.navigation.crowd import Crowd
from robotrl.tasks.navigation.navigate import Navigate
from robotrl.tasks.navigation.randomization import DriveRandomization
from tests.support.bodies import cart

CPU = torch.device("cpu")
BURGER = load_robot("turtlebot3")


def test_a_beam_gives_the_nearest_point_of_its_sector():
    """Facing along y: a wall ahead, a post thinner than a sector on the left, and a turned crate behind."""
    boxes = torch.tensor([[[0, 2.1, 0, 9, 0.1], [0, -2, math.pi / 4, 0.5, 0.5]]])
    shapes, zero = Shapes(boxes, torch.tensor([[[-1, 0.1, 0.01]]])), torch.zeros(1)
    scan = Lidar(8, CPU)(shapes, zero, zero, zero + math.pi / 2)[0]
    slant = 2 / math.cos(math.pi / 8)
    edge = 2 / math.cos(3 * math.pi / 8)
    wanted = [2, slant, math.hypot(1, 0.1) - 0.01, math.inf, 2 - 0.5**0.5, math.inf, edge, slant]
    assert scan.tolist() == pytest.approx(wanted, abs=1e-4)
    gaps = gaps_to(shapes, zero[None], zero[None])
    assert gaps.length.flatten().tolist() == pytest.approx([2, wanted[4], wanted[2]], abs=1e-5)
    assert gaps.y[:2].flatten().tolist() == pytest.approx([1, -1])


def test_the_scan_agrees_with_mujocos_rays():
    task = Crowd(rooms=Navigate.rooms)
    light, rays = (task.simulate(BURGER, 8, seed=0, sim=sim) for sim in ("light", "mujoco"))
    light.reset(), rays.reset()
    longer = rays.world.scan - light.world.scan  # rays can miss a sector's nearest point, but find none nearer
    assert longer.min() > -0.003 and longer.quantile(0.8) < 0.03


@pytest.mark.parametrize("robot", ["turtlebot3", "cart"])
def test_it_drives_as_real_wheels_do(robot, tmp_path):
    robot = cart(tmp_path / "cart") if robot == "cart" else BURGER
    light, wheels = (Navigate().scaled_to(robot).simulate(robot, 4, seed=0, sim=sim) for sim in ("light", "mujoco"))
    twist = torch.tensor([[0.1, 0], [-0.1, 0], [0, 1], [0.1, -0.6]])
    for environment in (light, wheels):
        environment.reset()
        start, heading = environment.world.pos, environment.world.heading
        for _ in range(5):
            environment.step({"base_twist": twist})
        assert ((environment.world.pos - start) * heading).sum(dim=1)[:3].tolist() == pytest.approx(
            [0.08, -0.08, 0], abs=0.02
        )
        assert environment.world.state.base_gyro[:, 2].tolist() == pytest.approx(twist[:, 1].tolist(), abs=0.2)
    assert (light.world.pos - wheels.world.pos).norm(dim=1).max() < 0.01


def test_wheels_lag_and_slip_and_have_a_top_speed():
    engine, drive = make_engine("light", full_scene(BURGER), 4, 5), drive_of(BURGER)
    drawn = DriveRandomization(friction=(1, 1), kd_scale=(1, 1)).draw(Dice(0, CPU), 4, 2)
    drawn.kd_scale[1], drawn.friction[2] = 0.5, 0.05
    engine.set_parameters(Rows(torch.ones(4, dtype=torch.bool), sparse=True), drawn)
    wanted = torch.tensor([3.0, 3, 3, 100])[:, None, None].expand(-1, engine.substeps, 2)
    reached = [1 - math.exp(-0.2 / lag) for lag in (drive.lag[0], 2 * drive.lag[0])]
    assert (engine.step(wanted).joint_vel[:2, 0] / 3).tolist() == pytest.approx(reached, abs=1e-4)
    for _ in range(20):
        state = engine.step(wanted)
    assert state.base_vel[:, 0].tolist() == pytest.approx([0.0985, 0.0985, 0.0891, 0.219], abs=3e-4)


def test_furniture_is_solid():
    wall = Furniture(boxes=[[0.3, 0, 0, 0.05, 1]], posts=[])
    engine = make_engine("mujoco", full_scene(BURGER, ground=wall), 1, 5)
    for _ in range(15):
        state = engine.step(torch.full((1, engine.substeps, 2), 4.0))
    assert 0.15 < state.base_pos[0, 0] < 0.25


def test_the_burger_has_its_makers_sizes():
    drive = drive_of(BURGER)
    assert (drive.half_track, drive.max_speed, drive.radius) == pytest.approx((0.08, 0.22, 0.124))
    assert BURGER.model.body_mass.sum() == pytest.approx(1.002, abs=1e-3)


def test_what_cannot_be_simulated_is_refused(tmp_path):
    with pytest.raises(InputError, match="cannot turn on the spot"):
        Navigate().require_fit(cart(tmp_path / "cart", wheels=["left"], passive=["swiv*", "right"]))
    with pytest.raises(InputError, match="even number"):
        dataclasses.replace(Navigate(), beams=9)
