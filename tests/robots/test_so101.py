import shutil

import mujoco
import numpy as np
import pytest
import torch

from robotrl.errors import InputError
from robotrl.networks.kinematics import Kinematics
from robotrl.robots.description import load_robot
from robotrl.robots.scene import full_scene


@pytest.fixture(scope="module")
def makers(shared):
    return mujoco.MjModel.from_xml_path(str(shared / "robots" / "so101" / "so101_new_calib.xml"))


def test_its_dynamics_and_tool_are_the_makers(so101, makers):
    poses = np.random.default_rng(0).uniform(so101.joint_pos_min, so101.joint_pos_max, (20, 6))
    hand = Kinematics(so101)(torch.tensor(poses).float())
    assert so101.joints == tuple(makers.joint(i).name for i in range(6))
    for field in ("jnt_range", "dof_damping", "dof_frictionloss", "dof_armature", "body_mass"):
        np.testing.assert_allclose(getattr(so101.model, field), getattr(makers, field), atol=1e-5)
    for index, pose in enumerate(poses):
        ours, theirs = mujoco.MjData(so101.model), mujoco.MjData(makers)
        for model, data in ((so101.model, ours), (makers, theirs)):
            data.qpos[:], data.qvel[:] = pose, 1
            mujoco.mj_forward(model, data)
        np.testing.assert_allclose(ours.qfrc_bias, theirs.qfrc_bias, atol=1e-5)
        np.testing.assert_allclose(hand.pos[index], theirs.site("gripperframe").xpos, atol=1e-5)
        np.testing.assert_allclose(hand.axes[index].flatten(), theirs.site("gripperframe").xmat, atol=1e-5)


@pytest.mark.parametrize("opening", [0.1, 0.25])
def test_its_pads_are_where_the_makers_fingertips_are(so101, makers, opening):
    pose = np.append(so101.default_joint_pos[:5], opening)
    ours, theirs = so101.posed(pose), mujoco.MjData(makers)
    theirs.qpos[:] = pose
    mujoco.mj_forward(makers, theirs)
    across = ours.site("tool").xmat.reshape(3, 3)[:, 2]
    middle, visible = ours.site("tool").xpos + 0.01 * across, np.array([0, 0, 1, 0, 0, 0], np.uint8)
    pad = ours.geom("moving_pad")
    towards_jaw = pad.xpos + pad.xmat.reshape(3, 3) @ (-0.0045, -0.006, 0) - middle  # its face, 4 mm from the tip
    for direction in (-across, towards_jaw / np.linalg.norm(towards_jaw)):
        found = mujoco.mj_ray(so101.model, ours, middle, direction, None, 1, -1, None)
        assert (
            0 < found == pytest.approx(mujoco.mj_ray(makers, theirs, middle, direction, visible, 1, -1, None), abs=1e-3)
        )


def test_nothing_but_contact_joins_the_cube_to_the_arm(so101):
    model = full_scene(so101, cube=True).model
    assert (model.neq, model.ntendon, model.nmocap, model.nu) == (0, 0, 0, 6)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("tool: tool", "tool: tol", "unknown tool site 'tol'; did you mean 'tool'"),
        ("tool: tool", "", "an arm needs a tool"),
        ("gripper: gripper", "gripper: claw", "unknown gripper joint 'claw'"),
        ("[0.16, 0.28], ", "", "an arm needs a workspace"),
        ("[0.16, 0.28]", "[0.28, 0.16]", "workspace"),
        ("kind: arm", "kind: legged", "needs one free joint"),
    ],
)
def test_a_wrong_description_is_refused(so101, tmp_path, old, new, message):
    folder = shutil.copytree(so101.folder, tmp_path / "arm")
    (folder / "robot.yaml").write_text((folder / "robot.yaml").read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        load_robot(folder)
