"""Our description, held to Unitree's files."""

from xml.etree import ElementTree

import mujoco
import numpy as np
import pytest

from robotrl.robots.scene import full_scene, training_scene


@pytest.fixture(scope="module")
def maker(makers_go2):
    return mujoco.MjModel.from_xml_path(str(makers_go2))


def posed(model, joints, angles):
    data = mujoco.MjData(model)
    for name, angle in zip(joints, angles, strict=True):
        data.joint(name).qpos = angle
    mujoco.mj_forward(model, data)
    return data


def test_masses(go2, maker):
    ours = training_scene(go2, 0.01).model
    assert ours.body_mass.sum() == pytest.approx(maker.body_mass.sum(), rel=1e-4)
    for body in (ours.body(i) for i in range(1, ours.nbody)):
        assert body.mass == pytest.approx(maker.body(body.name).mass, rel=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_kinematics_and_dynamics_in_any_pose(go2, maker, seed):
    angles = np.random.default_rng(seed).uniform(go2.joint_pos_min, go2.joint_pos_max)
    model = training_scene(go2, 0.01).model
    ours, theirs = posed(model, go2.joints, angles), posed(maker, go2.joints, angles)
    for foot in go2.feet:
        assert ours.geom(foot).xpos == pytest.approx(theirs.geom(foot[:2]).xpos, abs=1e-9)
        assert model.geom(foot).size[0] == maker.geom(foot[:2]).size[0]
    assert ours.subtree_com[1] == pytest.approx(theirs.subtree_com[1], abs=1e-4)
    assert ours.qfrc_bias == pytest.approx(theirs.qfrc_bias, abs=0.01)
    for direction in np.eye(model.nv):
        our_column, their_column = np.zeros((2, model.nv))
        mujoco.mj_mulM(model, ours, our_column, direction)
        mujoco.mj_mulM(maker, theirs, their_column, direction)
        assert our_column == pytest.approx(their_column, abs=5e-4)


def test_limits(go2, maker, makers_go2):
    urdf = ElementTree.parse(makers_go2.with_suffix(".urdf"))
    for i, name in enumerate(go2.joints):
        ours, theirs, limit = go2.model.joint(name), maker.joint(name), urdf.find(f"joint[@name='{name}']/limit")
        for field in ("range", "armature", "damping", "frictionloss"):
            assert getattr(ours, field) == pytest.approx(getattr(theirs, field))
        assert go2.max_speed[i] == float(limit.get("velocity"))
        assert go2.max_torque[i] == min(
            float(limit.get("effort")), maker.actuator(name.removesuffix("_joint")).ctrlrange[1]
        )


def test_a_scene_of_the_makers_model_moves_as_the_file_does_under_an_outer_pd_loop(go2, makers_go2):
    scene = full_scene(go2, makers_go2)
    assert [scene.model.geom(i).name for i in scene.foot_geoms] == ["FL", "FR", "RL", "RR"]
    spec = mujoco.MjSpec.from_file(str(makers_go2))
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1])
    raw = spec.compile()
    ours, theirs = (posed(model, go2.joints, go2.default_joint_pos) for model in (scene.model, raw))
    target = go2.default_joint_pos + np.linspace(-0.7, 0.7, 12)
    ours.ctrl[:] = target
    for _ in range(200):
        for i, name in enumerate(go2.joints):
            torque = go2.kp[i] * (target[i] - theirs.joint(name).qpos) - go2.kd[i] * theirs.joint(name).qvel
            theirs.actuator(name.removesuffix("_joint")).ctrl = np.clip(torque, -go2.max_torque[i], go2.max_torque[i])
        mujoco.mj_step(scene.model, ours)
        mujoco.mj_step(raw, theirs)
    assert ours.ncon > 0
    assert ours.qpos == pytest.approx(theirs.qpos, abs=1e-6)
