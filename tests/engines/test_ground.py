"""Tiles that each world places, fixed boxes, and soft ground."""

import math

import mujoco
import numpy as np
import pytest
import torch

from robotrl.engines import make_engine
from robotrl.errors import InputError
from robotrl.robots.description import load_robot
from robotrl.robots.ground import Box, Boxes
from robotrl.robots.scene import full_scene, training_scene
from robotrl.tasks.terrain.relief import Paving
from robotrl.tasks.terrain.rough import Rough
from robotrl.tasks.terrain.settings import BUMPS, FLAT, SLOPES
from tests.support.bench import Bench
from tests.support.training import needs_gpu, needs_warp

ENGINES = [
    ("mujoco", "cpu"),
    pytest.param(("warp", "cpu"), marks=[needs_warp, pytest.mark.slow]),
    pytest.param(("warp", "cuda"), marks=[needs_warp, needs_gpu]),
]


@pytest.fixture(scope="module", params=ENGINES, ids="-".join)
def paved(request, go2):
    return Bench(Rough().scene(go2), *request.param)


def settle(bench, paving, over):
    bench.start(height=0.5, over=over, kp_scale=2, kd_scale=2)
    feet = torch.tensor(bench.robot.foot_rest_pos[:, :2] + over).float().expand(3, -1, -1)
    for _ in range(50):
        bench.engine.place_tiles(*paving.round_feet(feet))
        state = bench.run(1)
        feet = state.foot_pos[..., :2]
    bench.engine.check()
    return state


def test_each_world_stands_on_its_own_ground_at_the_heights_that_are_looked_up(paved, go2):
    paving = Paving(paved.engine.scene.ground, torch.tensor([FLAT, SLOPES, BUMPS]))
    paving.rise[:] = torch.tensor([0.0, 0.04, 0.08])
    state = settle(paved, paving, (1.35, 0.0))
    ground = paving.heights(state.foot_pos[..., :2])
    assert (ground[0] == 0).all() and ground[1].std() > 0.02 and ground[2].std() > 0.005
    resting = (state.foot_pos[..., 2] - go2.foot_radius[0] - ground).abs() < 0.004
    assert resting[:2].all() and resting[2].sum() >= 3


@pytest.mark.parametrize("friction", [0.5, 1.0])
def test_a_robot_sinks_as_far_as_it_is_told(paved, go2, friction):
    paving = Paving(paved.engine.scene.ground, torch.tensor([FLAT] * 3))
    paved.engine.place_tiles(*paving.round_feet(torch.zeros(3, 4, 2)))
    for world, sink in enumerate((0.0, 0.01, 0.03)):
        paved.start(worlds=[world], sink=sink, friction=friction, kp_scale=2, kd_scale=2)
    sunk = go2.foot_radius[0] - paved.run(75).foot_pos[..., 2].mean(dim=1)
    assert sunk.tolist() == pytest.approx([0.0, 0.01, 0.03], rel=0.2, abs=0.002)


def test_the_depth_means_the_same_with_another_friction_cone(go2, makers_go2):
    bench = Bench(full_scene(go2, makers_go2, ground=Boxes(soft=True)), "mujoco", "cpu")
    bench.start(sink=0.02, kp_scale=2, kd_scale=2)
    assert go2.foot_radius[0] - bench.run(50).foot_pos[0, :, 2].mean() == pytest.approx(0.02, rel=0.2)


def test_the_depth_means_the_same_on_flat_soles():
    bench = Bench(training_scene(load_robot("g1"), 0.01, ground=Boxes(soft=True)), "mujoco", "cpu")
    bench.start(sink=0.02)
    firm = bench.robot.standing_height + bench.robot.foot_rest_pos[0, 2]
    assert firm - bench.run(25).foot_pos[0, :, 2].mean() == pytest.approx(0.02, rel=0.35)


def test_genesis_refuses_soft_ground_and_says_how_to_leave_it_out(go2, monkeypatch):
    monkeypatch.setattr("robotrl.engines.missing", lambda _: None)
    with pytest.raises(InputError, match=r"genesis engine cannot simulate soft ground \(--task.terrain.mix.soft 0"):
        make_engine("genesis", Rough().scene(go2), 1, 50)


def test_a_survey_of_boxes_agrees_with_rays(go2):
    ground = Boxes((Box((2, 0.5, 0.3), 1, 2, 0.5, grade=math.tan(0.3)), Box((-1.5, -1, 0.1), 0.6, 0.4, 0.2)))
    model, field = training_scene(go2, 0.01, ground=ground).model, ground.survey()
    mujoco.mj_kinematics(model, data := mujoco.MjData(model))
    for place in ((1.6, 1.2), (2.4, -0.3), (-1.7, -0.9), (-1.5, 1.0), (2.0, -0.6)):
        down = mujoco.mj_ray(model, data, np.array([*place, 2.0]), np.array([0, 0, -1.0]), None, 1, -1, None)
        x, y = np.round(np.divide(place, field.spacing) + (np.array(field.heights.shape) - 1) / 2).astype(int)
        assert field.heights[x, y] == pytest.approx(2 - down, abs=1e-6)
