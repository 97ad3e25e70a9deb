"""`robotrl import`: its flags, its folder, and what it refuses."""

import json

import numpy as np
import pytest
from PIL import Image

from robotrl.cli import main
from robotrl.robots.description import load_robot
from robotrl.runtime.manifest import Manifest
from robotrl.runtime.profile import load_profile
from tests.support import toy_robots as toys
from tests.support.toy_robots import command, imported


def contents(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_the_folder_stands_alone_and_its_picture_needs_no_opengl(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", "disable")
    (source := tmp_path / "source").mkdir()
    file, out = toys.arm(source, "slides").save(source), tmp_path / "new" / "arm"
    assert main(["import", str(file), "--kind", "arm", "--out", str(out), "--json"]) == 0
    figures = json.loads(capsys.readouterr().out)
    assert figures["files"] == sorted(name for name, content in contents(out).items() if content)
    assert {"tool", "gripper", "workspace", "pose", "kp", "kd", "armature"} <= set(figures["guesses"])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["new", "source"]

    source.rename(tmp_path / "gone")
    robot = load_robot(out.rename(tmp_path / "moved"))
    assert (robot.model.nmesh, robot.passive) == (3, ("j7",))
    manifest = Manifest(robot=robot.name, task="reach", control_hz=25, **robot.manifest_entries())
    profile = load_profile(robot.folder)
    assert (profile.driver, len(profile.fit(manifest))) == ("ros", 6)
    red, _, blue = np.asarray(Image.open(robot.folder / "robot.png"), int).T
    assert (red > blue + 80)[len(red) // 2 :].mean() > 0.01  # the solid shapes are yellow


def test_flags_override_the_guesses_which_are_then_not_listed(tmp_path, capsys):
    flags = "--name rex --feet l3 l6 l9 j12 --passive j13 --kp 30 j1*=35 --kd 0.8 --armature 0.02 --pose j3=-1.4 --json"
    robot = imported(toys.quadruped(), "legged", tmp_path, *flags.split())
    assert (robot.name, robot.passive, robot.default_joint_pos[2]) == ("rex", ("j13",), -1.4)
    assert robot.kp.tolist() == [35, *[30] * 8, 35, 35, 35]
    assert (robot.kd == 0.8).all() and robot.model.joint("j2").armature == 0.02
    assert not {"feet", "passive", "kp", "kd", "armature"} & set(json.loads(capsys.readouterr().out)["guesses"])


def test_flags_for_an_arm_and_for_rotors(tmp_path, capsys):
    toy = toys.arm(tmp_path, "jaw")
    toy.add("l5", (0, 0.01, 0.2), None, mass=0)
    flags = "--tool l7 --gripper none --workspace 2 3 -0.1 0.1 0 0.1"
    arm = imported(toy, "arm", tmp_path, *flags.split())
    assert (arm.gripper, arm.workspace[0]) == (None, (2, 3))
    assert arm.model.site(arm.tool).pos == pytest.approx((0, 0.01, 0.2))
    assert "cannot reach all of the workspace" in capsys.readouterr().out

    flags = "--rotors l7=cw l3=cw l1=ccw l5=ccw --max-thrust 7 --overwrite"
    craft = imported(toys.drone(4), "multirotor", tmp_path, *flags.split()).craft
    assert np.sign(craft.body.rotor_pos)[:, :2].tolist() == [[1, -1], [-1, 1], [1, 1], [-1, -1]]
    assert (list(craft.propulsion.rotors.values()), craft.propulsion.max_thrust) == (["cw", "cw", "ccw", "ccw"], 7)


def test_a_robot_too_weak_for_its_weight_is_written_and_fails(tmp_path, capsys):
    assert command(toys.quadruped(effort=0.5).save(tmp_path), "legged", tmp_path / "dog") == 1
    assert command(toys.arm(tmp_path, "none", effort=0.2).save(tmp_path), "arm", tmp_path / "arm") == 1
    printed = capsys.readouterr().out
    assert "It does not stand" in printed and "It does not hold its pose" in printed and "Next:" not in printed
    assert load_robot(tmp_path / "dog").kind == "legged"


def test_edits_are_replaced_only_when_asked(tmp_path, capsys):
    file, out = toys.cart().save(tmp_path), tmp_path / "cart"
    assert command(file, "wheeled", out) == 0
    fresh = contents(out)
    (out / "robot.yaml").write_text("# mine")
    (out / "notes.txt").write_text("mine too")
    edited = contents(out)
    assert command(file, "wheeled", out) == 2
    assert "--overwrite" in capsys.readouterr().err
    assert command(file, "wheeled", out, "--overwrite", "--wheels", "nothing") == 2
    assert contents(out) == edited
    assert command(file, "wheeled", out, "--overwrite") == 0
    assert contents(out) == fresh | {"notes.txt": b"mine too"}


@pytest.mark.parametrize(
    ("toy", "kind", "flags", "cause"),
    [
        (toys.quadruped, "wheeled", "", "found no wheel"),
        (toys.quadruped, "legged", "--feet paw", "unknown link 'paw'"),
        (toys.cart, "legged", "", "not below the hips"),
        (toys.quadruped, "legged", "--feet l0", "no motor moves it"),
        (toys.quadruped, "legged", "--pose j1=3", "outside its range"),
        (toys.quadruped, "legged", "--tool l3", "--tool does not go with --kind legged"),
        (toys.cart, "wheeled", "--kd soft", "JOINT=NUMBER"),
        (toys.cart, "wheeled", "--kd j9=1", "unknown joint 'j9'"),
        (toys.cart, "wheeled", "--max-torque 0", "cannot be 0"),
        (toys.cart, "wheeled", "--passive *", "no joint with a motor"),
        (toys.cart, "wheeled", "--xacro-args big", "NAME:=VALUE"),
        (toys.drone, "multirotor", "--rotors fan", "no link or site is called 'fan'"),
        (toys.drone, "multirotor", "--max-thrust 0.1", "gives no usable robot"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_nothing(tmp_path, capsys, toy, kind, flags, cause):
    assert command(toy().save(tmp_path), kind, tmp_path / "a" / "out", *flags.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert [path.name for path in tmp_path.iterdir()] == ["toy.urdf"]


def test_names_stay_text(tmp_path):
    names = ["*", "hip[0]", "a: {kp: 1} # b", "yes", "1e3", '<é> & "x"', "?", "--> 007"]
    odd = imported(toys.quadruped(names=names, name="x --> y\nkind: arm"), "legged", tmp_path)
    assert set(names) < set(odd.joints)
    assert list(load_profile(odd.folder).joints) == list(odd.joints)
    assert odd.action_scale[:12].tolist() == [0.3, 0.5, 0.5] * 4
    assert (odd.default_joint_pos[:12] != 0).tolist() == [False, True, True] * 4
