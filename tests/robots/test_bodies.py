"""Wheels, soles, joints without motors and fitted motors, from the description to the simulators."""

import mujoco
import numpy as np
import pytest
import torch

from robotrl.assess.simulator import Simulator
from robotrl.engines import make_engine
from robotrl.engines.protocol import Pose, Rows
from robotrl.errors import InputError
from robotrl.networks.kinematics import Kinematics
from robotrl.robots.scene import full_scene, training_scene
from robotrl.robots.shapes import lowest_point
from robotrl.robots.symmetry import find_symmetry
from robotrl.runtime.driver import JointCommand
from tests.support.bodies import BIPED, WHEEL_MOTOR, WHEEL_RADIUS, cart, legged, linked_arm


@pytest.mark.parametrize(
    ("speeds", "twist"), [((0, 0), (0, 0, 0)), ((10, -10), (0.5, 0, 0)), ((-4, -4), (0, 0, 2)), ((-6, 6), (-0.3, 0, 0))]
)
def test_a_wheeled_robot_stands_and_drives_as_its_wheels_turn(tmp_path, speeds, twist):
    robot = cart(tmp_path / "cart")
    assert robot.joints == ("left", "right") and robot.standing_height == pytest.approx(WHEEL_RADIUS)
    simulator = Simulator(robot, start="standing")
    simulator.command(JointCommand(np.ones(2), np.array(speeds, float), robot.kp, robot.kd))
    simulator.follow(0), simulator.follow(2)
    np.testing.assert_allclose(simulator.twist[[0, 2]], twist[::2], rtol=0.12, atol=0.01)
    assert simulator.tilt < 0.02


def test_an_engine_takes_a_wheels_target_as_its_speed(tmp_path):
    engine = make_engine("mujoco", training_scene(cart(tmp_path / "cart"), 0.005), 1, 50)
    engine.fields["qpos"][:, 2] = WHEEL_RADIUS
    state = engine.step(torch.tensor([10.0, -10.0]).repeat(1, 200, 1))
    assert state.joint_vel[0].tolist() == pytest.approx([10, -10], abs=0.3)
    assert state.base_vel[0, 0] == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize(
    ("build", "entries", "cause"),
    [
        (cart, {"wheels": []}, "a wheeled robot needs wheels"),
        (cart, {"wheels": ["left", "rihgt"]}, "did you mean 'right'"),
        (cart, {"passive": ["swivle"]}, "did you mean 'swivel'"),
        (cart, {"passive": ["swivel", "left"]}, "unknown wheel joint 'left'"),
        (cart, {"joints": {"*": WHEEL_MOTOR | {"kd": 0}}}, "left needs a kd above 0"),
        (cart, {"joints": {"*": WHEEL_MOTOR | {"damping": -1}}}, "damping must be at least 0"),
        (legged, {"wheels": ["fl_hip"]}, "fl_hip must be a hinge without a range, on a cylinder or sphere"),
        (legged, {"feet": ["world"]}, "unknown foot"),
        (linked_arm, {"wheels": ["pan"]}, "an arm can have no wheels"),
        (linked_arm, {"gripper": "mimic"}, "unknown gripper joint"),
    ],
)
def test_a_faulty_description_is_refused_with_its_cause(tmp_path, build, entries, cause):
    with pytest.raises(InputError, match=cause):
        build(tmp_path / "robot", **entries)


def test_followers_are_posed_reset_and_simulated_with_their_leaders(tmp_path):
    robot = linked_arm(tmp_path / "arm")
    assert robot.joints == ("pan", "shoulder", "finger")

    def expected(pan, shoulder, finger):
        return [pan, shoulder, 0.2 + 0.1 - 0.5 * shoulder, finger / 2, finger]

    np.testing.assert_allclose(robot.posed(np.array([0.1, -0.4, 0.03])).qpos, expected(0.1, -0.4, 0.03))
    np.testing.assert_allclose(Simulator(robot).data.qpos, expected(*robot.default_joint_pos), atol=1e-9)
    engine, start = make_engine("mujoco", training_scene(robot, 0.01), 1, 50), torch.tensor([[0.1, -0.4, 0.03]])
    engine.reset(Rows(torch.tensor([True]), True), Pose.of_arm(start, None, None))
    np.testing.assert_allclose(engine.fields["qpos"][0], expected(0.1, -0.4, 0.03), atol=1e-6)
    moved = engine.step(torch.tensor([0.0, 0.3, 0.01]).repeat(1, 150, 1)).joint_pos[0].tolist()
    assert moved == pytest.approx([0, 0.3, 0.01], abs=0.03)
    np.testing.assert_allclose(engine.fields["qpos"][0], expected(*moved), atol=2e-3)


def test_the_policys_kinematics_pass_through_a_follower(tmp_path):
    robot, pose = linked_arm(tmp_path / "arm"), [0.7, -0.6, 0.01]
    hand = Kinematics(robot)(torch.tensor([pose]))
    np.testing.assert_allclose(hand.pos[0], robot.posed(np.array(pose)).site("tool").xpos, atol=1e-6)


@pytest.mark.parametrize(("foot", "depth", "contacts"), [("sole", 0.03, 16), ("wheel", WHEEL_RADIUS, 8)])
@pytest.mark.parametrize("lean", [True, False])
def test_feet_of_any_shape_touch_the_floor_at_the_standing_height(tmp_path, foot, depth, contacts, lean):
    robot = legged(tmp_path / "robot", BIPED, foot)
    assert robot.standing_height == pytest.approx(0.52 * np.cos(0.5) + depth)
    assert find_symmetry(robot).symmetric
    scene = training_scene(robot, 0.01) if lean else full_scene(robot)
    data = mujoco.MjData(scene.model)
    scene.place(data.qpos, robot.default_joint_pos)
    for gap in (1e-3, -1e-3):
        data.qpos[2] = robot.standing_height + gap
        mujoco.mj_forward(scene.model, data)
        assert (data.ncon > 0) == (gap < 0) and data.ncon <= scene.foot_contacts == contacts
        np.testing.assert_allclose(data.geom_xpos[scene.foot_geoms, 2] - robot.foot_radius, gap, atol=1e-9)
    assert scene.model.body_mass.sum() == pytest.approx(robot.model.body_mass.sum())


@pytest.mark.parametrize("kind", ["sphere", "capsule", "ellipsoid", "cylinder", "box", "mesh"])
def test_the_lowest_point_of_a_tilted_shape_is_where_mujoco_finds_it(kind):
    shape = 'mesh="wedge"' if kind == "mesh" else 'size="0.1 0.2 0.3"'
    model = mujoco.MjModel.from_xml_string(
        f"""<mujoco><asset><mesh name="wedge" vertex="0 0 0 .3 0 0 0 .2 0 0 0 -.1"/></asset><worldbody>
        <geom type="plane" size="1 1 1"/><body pos="0 0 1" euler="20 35 10"><geom type="{kind}" {shape}/></body>
        </worldbody></mujoco>"""
    )
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    assert lowest_point(model, data, [1]) == pytest.approx(mujoco.mj_geomDistance(model, data, 0, 1, 2, None), abs=1e-5)


def test_fitted_motors_reach_every_simulation_and_not_the_policy_file(tmp_path):
    fit = {"damping": 0.02, "friction": 0.03, "armature": 0.04, "strength": 0.5}
    robot = cart(tmp_path / "cart", joints={"*": WHEEL_MOTOR, "right": fit})
    for model in (training_scene(robot, 0.01).model, full_scene(robot).model):
        found = [model.dof_damping[-2:], model.dof_frictionloss[-2:], model.dof_armature[-2:]]
        np.testing.assert_allclose(found, [[0, 0.02], [0, 0.03], [0.01, 0.04]])
        np.testing.assert_allclose(
            [model.actuator_gainprm[:, 0], model.actuator_forcerange[:, 1]], [[0.5, 0.25], [5, 2.5]]
        )
    np.testing.assert_allclose(Simulator(robot, start="standing").model.actuator_biasprm[:, 2], [-0.5, -0.25])
    assert robot.manifest_entries()["kd"] == (0.5, 0.5)
