import shutil

import numpy as np
import pytest

from robotrl.errors import InputError
from robotrl.robots.description import load_robot
from robotrl.robots.scene import full_scene, training_scene
from robotrl.robots.symmetry import find_symmetry


def edited(robot, tmp_path, file, old, new):
    folder = shutil.copytree(robot.folder, tmp_path / "robot")
    text = (folder / file).read_text()
    assert old in text
    (folder / file).write_text(text.replace(old, new))
    return folder


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("robot.yaml", "format: 1", "format: 2", "upgrade robotrl"),
        ("robot.yaml", "format: 1", 'format: "2"', "upgrade robotrl"),
        ("robot.yaml", "FL_foot", "FL_fot", "did you mean 'FL_foot'"),
        ("robot.yaml", "*_thigh_joint", "*_thihg_joint", "unknown joint"),
        ("robot.yaml", "imu_gyro", "imu_giro", "did you mean 'imu_gyro'"),
        ("robot.yaml", "default_pos: 0, ", "", "FL_hip_joint: default_pos is missing"),
        ("robot.yaml", "default_pos: -1.5", "default_pos: 1.5", "FL_calf_joint is 1.5, outside its range"),
        ("robot.yaml", "max_torque: 23.7", "max_torque: -1", "max_torque must be above 0"),
        ("robot.xml", "<freejoint/>", "", "one free joint"),
        ("robot.xml", "</mujoco>", "", "not a usable MJCF model"),
    ],
)
def test_a_faulty_folder_is_refused_with_its_cause(go2, tmp_path, file, old, new, cause):
    with pytest.raises(InputError, match=cause):
        load_robot(edited(go2, tmp_path, file, old, new))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("RR_calf_joint", "knee", "no joint 'RR_calf_joint'"), ("<freejoint/>", "", "fixed to the world")],
)
def test_a_model_of_something_else_is_refused(go2, tmp_path, old, new, cause):
    with pytest.raises(InputError, match=cause):
        full_scene(go2, edited(go2, tmp_path, "robot.xml", old, new) / "robot.xml")


@pytest.mark.parametrize(("name", "encoding"), [("a.XML", "utf-8"), ("a.mjcf", "utf-8-sig"), ("a.xml", "utf-16")])
def test_a_model_reads_the_same_under_any_name_or_encoding(go2, tmp_path, name, encoding):
    (tmp_path / "shape.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n")
    text = go2.xml.read_text().replace("<worldbody>", '<asset><mesh file="shape.obj"/></asset><worldbody>')
    (tmp_path / name).write_text(text, encoding, newline="\r\n")
    model = full_scene(go2, tmp_path / name).model
    assert (model.nmesh, model.body_mass.sum()) == (1, go2.model.body_mass.sum())


def test_mass_that_comes_from_shapes_survives_their_removal(go2, tmp_path):
    from_shapes = '<compiler angle="radian" inertiafromgeom="true"/>'
    robot = load_robot(edited(go2, tmp_path, "robot.xml", '<compiler angle="radian"/>', from_shapes))
    lean = training_scene(robot, 0.01).model
    assert lean.ngeom == 1 + len(robot.feet)
    assert lean.body_mass == pytest.approx(robot.model.body_mass)
    assert lean.body_inertia == pytest.approx(robot.model.body_inertia)


def test_mirrored_joints_put_the_feet_in_mirrored_places(go2):
    symmetry, angles = find_symmetry(go2), np.random.default_rng(0).uniform(go2.joint_pos_min, go2.joint_pos_max)
    mirrored = np.multiply(symmetry.joints.sign, angles[list(symmetry.joints.source)])
    poses = [go2.posed(q) for q in (angles, mirrored)]
    feet, mirrored_feet = (np.array([pose.geom(name).xpos for name in go2.feet]) for pose in poses)
    assert symmetry.symmetric
    assert mirrored_feet == pytest.approx(feet[list(symmetry.feet.source)] * (1, -1, 1))


def test_a_lopsided_robot_has_no_symmetry(go2, tmp_path):
    folder = edited(go2, tmp_path, "robot.xml", 'pos="0.1934 0.0465 0"', 'pos="0.1934 0.07 0"')
    assert not find_symmetry(load_robot(folder)).symmetric
