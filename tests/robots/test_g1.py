"""Our description, held to Unitree's file."""

import mujoco
import numpy as np
import pytest

from robotrl.robots.description import load_robot
from robotrl.robots.scene import full_scene, training_scene
from robotrl.robots.symmetry import find_symmetry


@pytest.fixture(scope="module")
def g1():
    return load_robot("g1")


@pytest.fixture(scope="module")
def makers_file(shared):
    return shared / "robots" / "g1" / "g1_29dof.xml"


def posed(scene, angles):
    data = mujoco.MjData(scene.model)
    scene.place(data.qpos, angles)
    mujoco.mj_forward(scene.model, data)
    return data


@pytest.mark.parametrize("seed", range(3))
def test_kinematics_and_dynamics_in_any_pose(g1, makers_file, seed):
    angles = np.random.default_rng(seed).uniform(g1.joint_pos_min, g1.joint_pos_max)
    scenes = training_scene(g1, 0.01), full_scene(g1, makers_file)
    ours, theirs = (posed(scene, angles) for scene in scenes)
    assert scenes[0].model.body_mass == pytest.approx(scenes[1].model.body_mass, abs=1e-3)
    assert ours.xipos == pytest.approx(theirs.xipos, abs=5e-4)
    assert ours.geom_xpos[scenes[0].foot_geoms] == pytest.approx(theirs.geom_xpos[scenes[1].foot_geoms], abs=5e-4)
    assert ours.qfrc_bias == pytest.approx(theirs.qfrc_bias, abs=0.05)
    np.testing.assert_allclose(ours.M, theirs.M, atol=5e-3)


def test_joints_and_soles(g1, makers_file):
    maker = mujoco.MjModel.from_xml_path(str(makers_file))
    assert len(g1.joints) == maker.nu == 29
    for name, max_torque in zip(g1.joints, g1.max_torque, strict=True):
        for field in ("range", "axis", "armature", "damping", "frictionloss"):
            assert getattr(g1.model.joint(name), field) == pytest.approx(getattr(maker.joint(name), field), abs=1e-4)
        assert max_torque == maker.actuator(name.removesuffix("_joint")).ctrlrange[1]
    for foot, corners in zip(g1.feet, g1.foot_geoms, strict=True):
        theirs = maker.geom_bodyid == maker.body(foot).id
        assert g1.model.geom_pos[corners] == pytest.approx(maker.geom_pos[theirs])
        assert g1.model.geom_size[corners] == pytest.approx(maker.geom_size[theirs])


def test_it_is_symmetric_and_stands_on_level_soles_round_its_centre_of_mass(g1):
    assert find_symmetry(g1).symmetric
    corners = g1.rest.geom_xpos[np.concatenate(g1.foot_geoms)]
    assert np.ptp(corners[:, 2]) < 1e-6
    assert corners[:, 0].min() + 0.05 < g1.rest.subtree_com[1, 0] < corners[:, 0].max() - 0.05
