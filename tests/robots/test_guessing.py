"""What import guesses, on robots whose answers are known."""

import mujoco
import numpy as np
import pytest
import trimesh

from robotrl.assess.episodes import score_episodes
from robotrl.robots.description import load_robot
from robotrl.robots.guessing.shapes import Shape, fit, surface_points
from robotrl.robots.scene import full_scene
from robotrl.robots.symmetry import find_symmetry
from robotrl.tasks.arm.pick import Pick
from robotrl.tasks.arm.reach import Reach
from tests.support import toy_robots as toys
from tests.support.toy_robots import command, imported


def assert_stands_level(robot, feet):
    soles = robot.foot_rest_pos[:, 2] - robot.foot_radius
    assert len(robot.feet) == feet
    assert np.ptp(soles) < 2e-3
    assert robot.foot_rest_pos[:, 0].mean() == pytest.approx(
        robot.rest.subtree_com[1, 0], abs=5e-3 if feet == 2 else 0.03
    )
    assert find_symmetry(robot).symmetric


def script_success(task, robot):
    environment = task.for_robot(robot).simulate(robot, 6, seed=0)
    return score_episodes(environment, lambda _: environment.task.demonstrate(environment.world))["success_rate"]


@pytest.mark.parametrize("knee", [None, (0.6, 2.5)], ids=["straight and endless", "illegal"])
def test_knees_bend_within_their_limits_whatever_zero_is(tmp_path, knee):
    robot = imported(toys.quadruped(knee), "legged", tmp_path)
    assert_stands_level(robot, 4)
    knees = robot.default_joint_pos[2:12:3]
    assert (abs(knees) > 1).all()
    assert knee is None or ((knees > knee[0] + 0.1) & (knees < knee[1] - 0.1)).all()
    assert robot.wheels == ()  # a joint without limits is no wheel unless its link is round


def test_weak_motors_stand_straighter_and_a_larger_robot_is_stiffer(tmp_path):
    usual = imported(toys.quadruped(), "legged", tmp_path)
    weak = imported(toys.quadruped(effort=5), "legged", tmp_path, "--overwrite")
    large = imported(toys.quadruped(scale=2, effort=300), "legged", tmp_path, "--overwrite")
    assert weak.standing_height > 1.1 * usual.standing_height
    assert weak.kp[2] < usual.kp[2] and weak.kp[2] * weak.action_scale[2] <= weak.max_torque[2]
    assert large.kp[2] > 8 * usual.kp[2]


def test_legs_that_are_drawn_spread_out(tmp_path):
    assert_stands_level(imported(toys.hexapod(), "legged", tmp_path), 6)


def test_a_biped_stands_unaided_on_level_soles_with_its_knees_forward(tmp_path, capsys):
    robot = imported(toys.biped(), "legged", tmp_path)
    assert_stands_level(robot, 2)
    assert "Dropped on the floor, it stands" in capsys.readouterr().out
    for foot in robot.feet:
        assert robot.model.geom(foot).size[:2] == pytest.approx((0.07, 0.025), abs=1e-3)
        assert robot.rest.geom(foot).xmat[8] > np.cos(0.02)
    assert robot.rest.joint("j3").xanchor[0] > 0.03


def test_two_wheels_for_feet_are_held_upright(tmp_path, capsys):
    robot = imported(toys.biped(wheels=True), "legged", tmp_path)
    assert_stands_level(robot, 2)
    assert robot.wheel_radius[robot.is_wheel] == pytest.approx([0.05, 0.05])
    assert "Only a policy can balance it" in capsys.readouterr().out


def test_a_caster_has_no_motor(tmp_path):
    robot = imported(toys.cart(), "wheeled", tmp_path)
    assert (robot.wheels, robot.passive) == (("j1", "j2"), ("j3", "j4"))


def test_an_arm_without_a_gripper_reaches_its_workspace_with_its_tip(tmp_path):
    robot = imported(toys.arm(tmp_path, "none"), "arm", tmp_path)
    assert robot.gripper is None
    assert robot.model.site(robot.tool).pos == pytest.approx((0, 0, 0.03), abs=1e-3)
    assert robot.rest.site(robot.tool).xmat[6] < -0.9
    assert script_success(Reach(), robot) == 1


def test_fitted_fingers_pick_a_cube_up(tmp_path):
    robot = imported(toys.arm(tmp_path, "loose"), "arm", tmp_path)
    assert (robot.gripper, robot.passive) == ("j6", ("j7",))
    solid = robot.model.geom_conaffinity != 0
    assert (robot.model.geom_type[solid] != mujoco.mjtGeom.mjGEOM_MESH).all()
    assert script_success(Pick(), robot) >= 0.5


def test_a_closed_loop_stays_closed(tmp_path):
    rod = '<geom type="capsule" size="0.01" fromto="0 0 0 {}"/>'.format
    (tmp_path / "loop.xml").write_text(f"""<mujoco><default><joint axis="0 1 0" range="-20 20"/></default>
      <worldbody><body name="base" pos="0 0 0.1"><geom size="0.02"/>
        <body><joint name="crank"/>{rod("0 0 0.2")}
          <body name="top" pos="0 0 0.2"><joint name="elbow"/>{rod("0.3 0 0")}</body></body>
        <body pos="0.1 0 0"><joint name="rocker"/>{rod("0 0 0.2")}<body name="end" pos="0 0 0.2"/></body>
      </body></worldbody>
      <equality><connect body1="end" body2="top" anchor="0 0 0"/></equality>
      <actuator><motor joint="crank"/></actuator></mujoco>""")
    assert command(tmp_path / "loop.xml", "arm", tmp_path / "out", "--pose", "0") == 0
    robot = load_robot(tmp_path / "out")
    assert (robot.passive, robot.model.neq) == (("elbow", "rocker"), 1)
    for site in (robot.model.eq_obj1id[0], robot.model.eq_obj2id[0]):
        assert robot.rest.site(site).xpos == pytest.approx((0.1, 0, 0.3), abs=1e-5)


def test_rotors_alternate_round_the_centre_of_mass(tmp_path, capsys):
    craft = imported(toys.drone(), "multirotor", tmp_path).craft
    places = np.array(craft.body.rotor_pos)
    assert craft.body.mass == pytest.approx(1.12)
    assert np.linalg.norm(places[:, :2], axis=1) == pytest.approx([0.2] * 6, abs=1e-4)
    assert places[:, 2] == pytest.approx(0.03 + (0.02 + 0.06 * 0.02) / 1.12, abs=1e-4)
    assert list(craft.propulsion.rotors.values()) == ["ccw", "cw"] * 3
    assert craft.symmetric
    assert "from the mass alone" in capsys.readouterr().out


def test_a_file_without_shapes_or_rotors_still_gives_a_body_that_lands(tmp_path, capsys):
    robot = imported(toys.Urdf(1, ""), "multirotor", tmp_path)
    assert robot.standing_height == pytest.approx(0.06 * np.sqrt(1.5), abs=1e-4)
    assert "nothing in the file marks the rotors" in capsys.readouterr().out


def test_fitted_shapes_hold_a_mesh_and_follow_its_bend():
    sides = [((0.3, 0.04, 0.04), (0.15, 0, 0)), ((0.04, 0.04, 0.3), (0, 0, 0.15))]
    bracket = trimesh.util.concatenate([trimesh.creation.box(size).apply_translation(at) for size, at in sides])
    points = surface_points([Shape("mesh", mesh=bracket)])
    shapes = fit(points, 3)
    inside = [(abs((points - shape.pos) @ shape.axes) <= np.add(shape.size, 1e-9)).all(axis=1) for shape in shapes]
    assert np.any(inside, axis=0).all()
    assert sum(shape.surface().volume for shape in shapes) < 1.2 * bracket.volume


def test_the_go2_from_its_urdf_is_like_the_built_in_one(shared, go2, tmp_path):
    assert command(shared / "robots/go2/go2.urdf", "legged", tmp_path / "dog") == 0
    dog = load_robot(tmp_path / "dog")
    assert (dog.joints, dog.feet) == (go2.joints, go2.feet)
    assert dog.model.body_mass.sum() == pytest.approx(15.019, abs=1e-3)
    assert dog.default_joint_pos == pytest.approx(go2.default_joint_pos, abs=0.1)
    for name in ("kp", "kd", "action_scale", "max_torque", "max_speed"):
        assert getattr(dog, name) == pytest.approx(getattr(go2, name), rel=0.15)
    assert dog.posed(go2.default_joint_pos).geom("RL_foot").xpos == pytest.approx(go2.foot_rest_pos[2], abs=1e-6)


@pytest.mark.slow
def test_the_so101_from_its_urdf_is_like_the_built_in_one(shared, so101, tmp_path):
    assert command(shared / "robots/so101/so101_new_calib.urdf", "arm", tmp_path / "arm", "--no-meshes") == 0
    arm = load_robot(tmp_path / "arm")
    ours, theirs = arm.posed(so101.default_joint_pos).site(arm.tool), so101.rest.site(so101.tool)
    assert arm.gripper == so101.gripper
    assert ours.xpos == pytest.approx(theirs.xpos, abs=1e-5)
    assert ours.xmat == pytest.approx(theirs.xmat, abs=1e-3)
    assert np.array(arm.workspace) == pytest.approx(np.array(so101.workspace), abs=0.03)
    assert arm.default_joint_pos == pytest.approx(so101.default_joint_pos, abs=0.2)


def test_the_turtlebot_has_its_mass_and_drives_on_its_wheels(shared, tmp_path):
    assert command(shared / "robots/turtlebot3/turtlebot3_burger.urdf", "wheeled", tmp_path / "bot") == 0
    bot = load_robot(tmp_path / "bot")
    assert bot.wheels == ("wheel_left_joint", "wheel_right_joint")
    assert bot.model.body_mass.sum() == pytest.approx(0.82573504 + 2 * 0.02849894 + 0.005 + 0.114)
    model = full_scene(bot).model
    data = mujoco.MjData(model)
    data.qpos[2], data.ctrl[:] = bot.standing_height, 0.2 / 0.033
    mujoco.mj_step(model, data, 750)
    assert data.qvel[0] == pytest.approx(0.2, rel=0.15)
