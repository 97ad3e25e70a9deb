"""Users' own numbers and names, as radians in the robot's order."""

import numpy as np
import pytest

from robotrl.errors import InputError
from robotrl.learn.datasets.reader import Units, open_dataset
from tests.support.datasets import JOINTS, NAMES, users_dataset, wave

DEGREES = Units(joints="degrees")


def on_ticks(values):
    """As LeRobot computes degrees, for a range whose middle lies between two ticks."""
    ticked = (np.round(values * 4095 / 360) - 0.5) * 360 / 4095
    return np.c_[ticked[:, :5], values[:, 5]]


def pinned(values, joint):
    values[:4, joint] = -100 if joint == 1 else 100
    return values


def test_degrees_and_a_gripper_in_percent(tmp_path, arm):
    values = np.array([[90, -45, 0, 30, 180, 0], [0, 0, 0, 0, 0, 100], [0, 0, 0, 0, 0, 50]])
    data = open_dataset(users_dataset(tmp_path, [values]), arm, DEGREES)
    for signal in ("joint_pos", "joint_pos_target"):
        assert data.signals[signal][0, :5] == pytest.approx([np.pi / 2, -np.pi / 4, 0, np.pi / 6, np.pi])
        assert np.degrees(data.signals[signal][:, 5]) == pytest.approx([-10, 100, 45], abs=0.01)


def test_percent_spans_each_joints_range(tmp_path, arm):
    values = np.array([[-100] * 5 + [0], [100] * 6, [0] * 5 + [50]])
    data = open_dataset(users_dataset(tmp_path, [values]), arm, Units(joints="percent"))
    expected = [arm.joint_pos_min, arm.joint_pos_max, (arm.joint_pos_min + arm.joint_pos_max) / 2]
    np.testing.assert_allclose(data.signals["joint_pos"], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("unit", "values", "degrees"),
    [("degrees", (0, 30), (0, 30)), ("fraction", (0, 1), (-10, 100)), ("radians", (0, 1), (0, 57.3))],
)
def test_other_gripper_units(tmp_path, arm, unit, values, degrees):
    data = open_dataset(users_dataset(tmp_path, [wave(2, 1, values)]), arm, Units(gripper=unit))
    assert np.degrees(data.signals["joint_pos"][:, 5]) == pytest.approx(degrees, abs=0.01)


@pytest.mark.parametrize(
    ("values", "joints", "gripper"),
    [
        (wave(30, 1.2, (-0.1, 1.1)), "radians", "radians"),
        (wave(30, 105), "degrees", "percent"),
        (on_ticks(wave(30)), "degrees", "percent"),
        (pinned(wave(30), joint=2), "percent", "percent"),
    ],
)
def test_values_that_settle_the_unit_need_no_flag(tmp_path, arm, values, joints, gripper):
    data = open_dataset(users_dataset(tmp_path, [values]), arm)
    assert data.joint_units == dict.fromkeys(JOINTS, joints) | {"gripper": gripper}


@pytest.mark.parametrize(
    ("values", "robot_type", "flag"),
    [
        (wave(30), "so101", "--units.joints degrees .* --units.joints percent"),
        (pinned(wave(30), joint=1), "so101", "--units.joints"),  # the model's shoulder_lift ends at 100 degrees
        (wave(30, 105), "my_simulator", "--units.gripper"),
        (wave(30, 105, (-8, 60)), "so101", "--units.gripper"),
        (wave(30, 105, (0, 1)), "so101", "--units.gripper"),
        (wave(30, 1), "so101", "--units.gripper"),
        (wave(30, 1, (0, 1)), "so101", "--units.gripper"),
    ],
)
def test_values_that_do_not_are_refused_with_the_flag(tmp_path, arm, values, robot_type, flag):
    with pytest.raises(InputError, match=flag):
        open_dataset(users_dataset(tmp_path, [values], robot_type=robot_type), arm)


def test_one_wild_reading_is_located_and_does_not_change_the_unit(tmp_path, arm):
    episodes = [wave(30, 1, (0, 0.5)), wave(30, 1, (0, 0.5))]
    episodes[1][7, 2] = 150
    message = r"episode 1, frame 7: observation.state\[elbow_flex.pos\] is 150, far outside .* -1.69 to 1.69 radians"
    with pytest.raises(InputError, match=message):
        open_dataset(users_dataset(tmp_path, episodes), arm)


def test_lerobots_earlier_calibration_needs_its_zeros(tmp_path, arm):
    folder = users_dataset(tmp_path, [np.array([[10, 180, 170, 0, 0, 0], [10, 60, 90, 0, 0, 40]])], version="v2.1")
    with pytest.raises(InputError, match=r"range of shoulder_lift, -100 to 100 degrees.*--units.zeros"):
        open_dataset(folder, arm)
    units = Units(zeros={"shoulder_lift": 90, "elbow_flex": 90}, flipped=("shoulder_lift",))
    positions = open_dataset(folder, arm, units).signals["joint_pos"]
    np.testing.assert_allclose(np.degrees(positions[:, :3]), [[10, -90, 80], [10, 30, 0]], atol=1e-4)
    with pytest.raises(InputError, match="unknown joint 'elbow'"):
        open_dataset(folder, arm, Units(flipped=("elbow",)))


def test_a_flipped_gripper_is_open_at_zero(tmp_path, arm):
    data = open_dataset(users_dataset(tmp_path, [wave(2, 105, (0, 100))]), arm, Units("degrees", flipped=("gripper",)))
    assert np.degrees(data.signals["joint_pos"][:, 5]) == pytest.approx([100, -10], abs=0.01)


def test_actions_that_are_steps_are_refused(tmp_path, arm):
    states = wave(31, 80)
    steps = np.c_[np.diff(states, axis=0)[:, :5], states[1:, 5]]
    with pytest.raises(InputError, match="not steps or speeds"):
        open_dataset(users_dataset(tmp_path, [states[:-1]], actions=[steps]), arm, DEGREES)


@pytest.mark.parametrize(
    "spelled",
    [
        list,
        lambda joints: [f"{joint}.pos" for joint in joints],
        lambda joints: [f"main_{joint}" for joint in joints],
        lambda joints: [joint.replace("_", " ").title() for joint in joints],
        lambda joints: {"motors": joints},
        lambda joints: [joints],
        lambda joints: {joint: joints.index(joint) for joint in JOINTS},
    ],
)
def test_joints_are_matched_by_name_in_any_order(tmp_path, arm, spelled):
    order, values = [3, 5, 0, 4, 1, 2], wave(10, 1, (0.1, 0.9))
    folder = users_dataset(tmp_path, [values[:, order]], names=spelled([JOINTS[index] for index in order]))
    np.testing.assert_allclose(open_dataset(folder, arm).signals["joint_pos"], values, atol=1e-6)


def test_speeds_beside_the_positions_are_left_out(tmp_path, arm):
    values = wave(10, 1, (0.1, 0.9))
    folder = users_dataset(tmp_path, [np.c_[values * 500, values]], names=[f"{each}.vel" for each in JOINTS] + NAMES)
    np.testing.assert_allclose(open_dataset(folder, arm).signals["joint_pos"], values, atol=1e-6)


@pytest.mark.parametrize(
    ("names", "called"),
    [
        (None, "012345"),
        (["state"], "012345"),
        ([f"left_{name}" for name in NAMES], [f"left_{joint}" for joint in JOINTS]),
        (["Rotation", "Pitch", "Elbow", "Wrist_Pitch", "Wrist_Roll", "Jaw"], None),
    ],
)
def test_other_names_are_refused_until_they_are_paired(tmp_path, arm, names, called):
    values = wave(10, 1, (0.1, 0.9))
    folder = users_dataset(tmp_path, [values], names=names)
    with pytest.raises(InputError, match=r"no value for the joint shoulder_pan; its names are .* --units.rename"):
        open_dataset(folder, arm)
    data = open_dataset(folder, arm, Units(rename=dict(zip(called or names, JOINTS, strict=True))))
    np.testing.assert_allclose(data.signals["joint_pos_target"], values, atol=1e-6)


@pytest.mark.parametrize(
    ("rename", "message"),
    [
        ({"griper.pos": "gripper"}, "unknown name 'griper.pos'; did you mean 'gripper.pos'"),
        ({"gripper.pos": "griper"}, "unknown joint 'griper'"),
        ({"wrist_roll": "gripper"}, "no value for the joint wrist_roll"),
        ({"wrist_roll": "shoulder_pan", "gripper": "shoulder_pan"}, "several values for the joint shoulder_pan"),
    ],
)
def test_a_mistaken_pair(tmp_path, arm, rename, message):
    with pytest.raises(InputError, match=message):
        open_dataset(users_dataset(tmp_path, [wave(5)]), arm, Units("degrees", rename=rename))


def test_positions_from_other_columns(tmp_path, arm):
    scene = np.tile([0, 0, 0, 200, -50, 10.0], (5, 1))
    folder = users_dataset(tmp_path, [wave(5)], extra={"scene": [scene], "observation.goal_pos": [scene[:, :3] + 100]})
    data = open_dataset(folder, arm, Units("degrees", object_pos="scene:3", lengths="millimetres"))
    assert data.signals["object_pos"][4] == pytest.approx([0.2, -0.05, 0.01])
    assert data.signals["goal_pos"][4] == pytest.approx([0.1, 0.1, 0.1])
    for column, message in [
        ("scene:3", "frame 0: observation.goal_pos is 100 m from the arm's base, .* pass --units.lengths"),
        ("scene", "as in --units.object-pos scene:0"),
        ("scene:4", "too few for three from 4 on"),
        ("cube", "there is no column 'cube'; the features are .*'scene'"),
    ]:
        with pytest.raises(InputError, match=message):
            open_dataset(folder, arm, Units("degrees", object_pos=column))
