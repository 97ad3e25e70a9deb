import dataclasses
import shutil

import mujoco
import numpy as np
import pytest
import torch

from robotrl.assess.simulator import Simulator
from robotrl.engines import CPU
from robotrl.errors import InputError
from robotrl.networks.vision import Vision
from robotrl.robots.cameras import Camera
from robotrl.robots.description import Robot
from robotrl.runtime.images import depth_signal, image_signal
from robotrl.runtime.rotations import rotation_matrix
from robotrl.tasks.arm.push import Push
from robotrl.tasks.arm.randomization import ArmRandomization
from robotrl.tasks.arm.reach import Reach
from robotrl.tasks.cameras.randomization import CameraRandomization
from robotrl.tasks.cameras.rays import FARTHEST, Raster
from tests.support.vision import STEADY, steady_pictures

BOTH = Vision(("image", "depth"), size=(24, 32))


def posed(robot, seed):
    simulator, random = Simulator(robot, cube=True), np.random.default_rng(seed)
    simulator.place_joints(robot.default_joint_pos + random.uniform(-0.4, 0.4, 6))
    simulator.place_cube(random.uniform((0.18, -0.1), (0.26, 0.1)), random.uniform(0, 3))
    mujoco.mj_kinematics(simulator.model, simulator.data)
    return simulator


def mujocos_depth(simulator, view, size):
    """From the manifest's account of the camera, so that is checked too."""
    body = simulator.data.body(view.body or "world")
    turn = body.xmat.reshape(3, 3)
    origin, axes = body.xpos + turn @ view.pos, turn @ rotation_matrix(np.array(view.quat))
    depth, pitch = np.zeros(size), 2 * np.tan(np.radians(view.fovy_deg) / 2) / size[0]
    for row, column in np.ndindex(size):
        ray = axes @ (pitch * (column + 0.5 - size[1] / 2), pitch * (size[0] / 2 - row - 0.5), -1)
        depth[row, column] = mujoco.mj_ray(simulator.model, simulator.data, origin, ray, None, 1, -1, None)
    return np.where((depth > 0) & (depth < FARTHEST), depth, 0)


def edited(robot, folder, name, old, new):
    shutil.copytree(robot.folder, folder, dirs_exist_ok=True)
    text = (folder / name).read_text()
    assert old in text
    (folder / name).write_text(text.replace(old, new, 1))
    return Robot(folder)


@pytest.mark.parametrize("name", ["front", "wrist", "level"])
@pytest.mark.parametrize("seed", range(3))
def test_depth_is_that_of_mujocos_own_rays(so101, name, seed):
    cameras = so101.cameras | {"level": Camera((0.2, 0.15, 0.1), (0.1, 0, 0.1), 100, up=(0.3, 0, 1))}
    simulator, view, size = posed(so101, seed), cameras[name].view(so101.model, "tool"), (27, 36)
    found = simulator.frame(simulator.camera_of("depth", {"depth": view}), size, depth=True)
    expected = mujocos_depth(simulator, view, size)
    assert np.isclose(found, expected, rtol=2e-4, atol=0).mean() > 0.997  # a ray may graze an edge
    assert expected.std() > 0.02


@pytest.mark.parametrize(
    "shape",
    [
        '"sphere" size="0.04"',
        '"capsule" size="0.02 0.04"',
        '"cylinder" size="0.03 0.04"',
        '"ellipsoid" size=".02 .03 .05"',
        '"mesh" mesh="wedge"',
    ],
)
def test_another_shape_is_drawn_a_little_larger(so101, shape, tmp_path):
    wedge = '<asset><mesh name="wedge" vertex="0 0 0  .06 0 0  0 .06 0  .06 .06 0  0 0 .06  0 .06 .06"/></asset>'
    thing = f'{wedge}<worldbody><geom type={shape} pos="0.28 0.07 0.08" euler="0.4 0.9 0"/>'
    robot, size = edited(so101, tmp_path, "robot.xml", "<worldbody>", thing), (40, 40)
    simulator, without = posed(robot, 0), posed(so101, 0).frame(size=size, depth=True)
    found = simulator.frame(size=size, depth=True)
    exact = mujocos_depth(simulator, robot.cameras["front"].view(robot.model, "tool"), size)
    assert (found < exact + 1e-3).all()
    assert 30 < (exact < without - 1e-3).sum() > 0.7 * (found < without - 1e-3).sum()


@pytest.mark.parametrize("camera", ["front", "wrist"])
def test_a_gpus_way_draws_what_the_cpus_does(so101, camera):
    environment = Push(vision=dataclasses.replace(BOTH, camera=camera)).simulate(so101, 3, 0)
    environment.reset()
    rig = environment.rig
    sparse, dense = (rig.shots[camera].image(Raster((22, 30), 2, way, CPU), rig.looks) for way in (True, False))
    assert ((sparse - dense).abs() > 0.01).float().mean() < 0.002 < sparse.std()


@pytest.mark.parametrize("size", [(45, 60), (4, 4)])
@pytest.mark.parametrize("height", [0.4, 3, -3])
def test_the_table_meets_the_backdrop_where_its_depth_ends(so101, size, height):
    """The camera is askew and turned from the arm, to the horizon, the sky or the table."""
    simulator, camera = posed(so101, 0), Camera((1, 0, 0.5), (2, 0, height), 60, up=(0, 0.3, 1))
    red, _, blue = np.moveaxis(simulator.frame(camera, size), 2, 0)
    expected = mujocos_depth(simulator, camera.view(so101.model, "tool"), size)
    assert ((red == blue) == (expected > 0)).mean() > 0.999
    assert np.isclose(simulator.frame(camera, size, depth=True), expected, rtol=2e-4).mean() > 0.999


def test_training_the_sim_driver_and_a_shrunk_frame_give_one_picture(so101):
    environment, trained = steady_pictures(so101, BOTH)
    state, simulator = environment.world.state, Simulator(so101, cube=True)
    simulator.place_joints(state.joint_pos[0].double().numpy())
    simulator.data.qpos[-7:] = torch.cat([state.cube_pos[0], state.cube_quat[0]])
    simulator.resize_cube(float(environment.world.cube_size[0]))
    driven = simulator.pictures({"image": (3, 24, 32), "depth": (1, 24, 32), "joint_pos": (6,)}, {})
    shrunk = {
        "image": image_signal(simulator.frame(size=(120, 200)), BOTH.size),
        "depth": depth_signal(simulator.frame(size=(120, 200), depth=True), BOTH.size),
    }
    assert set(driven) == set(shrunk)
    for name, picture in shrunk.items():
        for other in (driven[name], trained[name][0].numpy()):
            assert np.abs(picture - other).mean() < 0.004
        assert np.abs(picture - picture[..., ::-1]).mean() > 0.004


def test_the_cube_is_red_where_its_keypoint_is(so101):
    environment, pictures = steady_pictures(so101, Vision(("image",), size=(48, 64)), worlds=8)
    red, green, _ = pictures["image"].unbind(dim=1)
    cube = (red > 2.5 * green).float()
    rows, columns = ((2 * torch.arange(length) + 1) / length - 1 for length in (48, 64))
    middle = torch.stack([cube.sum(1) @ columns, cube.sum(2) @ rows], dim=1) / cube.sum((1, 2))[:, None]
    assert (middle - environment.rig.keypoints("image")[:, 0]).abs().amax(dim=1).nanmedian() < 0.02


@pytest.mark.parametrize("name", [field.name for field in dataclasses.fields(CameraRandomization)])
def test_each_setting_changes_the_pictures(so101, name):
    steady = steady_pictures(so101, BOTH)[1]
    varied = steady_pictures(so101, BOTH, **{name: getattr(CameraRandomization, name)})[1]
    changed = {signal for signal in BOTH.signals if not torch.allclose(steady[signal], varied[signal], atol=1e-4)}
    geometric = name in ("pos", "turn_deg", "zoom", "delay")
    assert changed == ({"image", "depth"} if geometric else {"depth"} if name.startswith("depth") else {"image"})
    assert varied["image"].min() >= 0 and varied["image"].max() <= 1


def test_a_task_with_no_cube_shows_none(so101):
    randomization = ArmRandomization(camera=STEADY)
    red, green, _ = Reach(vision=BOTH).simulate(so101, 4, 0, randomization).reset().signals["image"].unbind(dim=1)
    assert (red < 1.5 * green + 0.01).all()


def test_a_limited_teacher_is_told_only_where_the_cube_was_last_seen(so101):
    exact = ArmRandomization(object_noise=0, object_bias=0, object_delay=(0, 0), camera=STEADY)
    environment = Push(seen_by="front", start_spread=0).simulate(so101, 1, 0, exact)
    environment.reset()

    def told(x, y):
        environment.engine.fields["qpos"][0, -7:-5] = torch.tensor([x, y])
        return environment.step({"joint_pos_target": environment.world.target}).signals["object_pos"][0, :2].tolist()

    assert told(0.25, 0.1) == pytest.approx([0.25, 0.1], abs=1e-3)
    assert told(0.1, 0.0) == pytest.approx([0.25, 0.1], abs=1e-3)  # behind the hand
    assert told(0.27, -0.21) == pytest.approx([0.25, 0.1], abs=1e-3)  # out of the picture
    assert told(0.2, -0.1) == pytest.approx([0.2, -0.1], abs=1e-3)


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("look_at: [0.19, 0, 0.03]", "look_at: [0.5, 0, 0]", "straight along its `up`"),
        ("fovy_deg: 43", "fovy_deg: 200", "fovy_deg must be at most"),
        ("fovy_deg: 43", "fov: 43", "cameras.front.fov"),
        ("front:", "front left:", "only letters, digits and _"),
    ],
)
def test_a_bad_camera_is_refused(so101, tmp_path, old, new, complaint):
    with pytest.raises(InputError, match=complaint):
        edited(so101, tmp_path, "robot.yaml", old, new)
