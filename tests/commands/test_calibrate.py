"""A scripted person follows the printed words on a simulated robot, which is read over DDS."""

import dataclasses
import io
import json
import math
import re

import mujoco
import numpy as np
import pytest

pytest.importorskip("cyclonedds", reason="cyclonedds is not installed: see .ci/unitree.sh")

from robotrl.assess import calibration
from robotrl.assess.simulator import Conditions
from robotrl.cli import main
from robotrl.commands.calibrate import CalibrateSettings, calibrate
from robotrl.drivers.unitree.messages import G1, GO2
from robotrl.errors import InputError
from robotrl.runtime.profile import load_profile, save_profile
from robotrl.runtime.rotations import quat_from_rpy
from tests.support.unitree import WRONG_IMU, WRONG_WIRING, fresh_domain, simulated, simulated_go2
from tests.support.waiting import wait_until

FOOT_GOES = {"forward": (1, 0), "backward": (-1, 0), "to the robot's left": (0, 1), "to the robot's right": (0, -1)}
SEEN_FROM = {"the front": (1, 0, 0), "the robot's left": (0, 1, 0)}


class Person:
    """Knows the maker's model and what is on the screen, and nothing of the wiring."""

    def __init__(self, go2, capsys, slips=None):
        self.go2, self.capsys, self.slips = go2, capsys, slips or {}
        self.screen, self.random = "", np.random.default_rng(0)
        go2.frozen = True

    def __call__(self, instruction):
        self.screen += self.capsys.readouterr().err + instruction
        if "type k" in instruction:
            return "k\n"
        sim = self.go2.simulator
        with self.go2.lock:
            sim.data.qpos[sim.scene.joint_qpos] = sim.robot.default_joint_pos + self.random.uniform(-0.1, 0.1, 12)
            sim.base_quat[:] = 1, 0, 0, 0
            if "Hold the body" in instruction:
                roll, pitch = -30 * ("left side down" in instruction), 25 * ("nose down" in instruction)
                sim.base_quat[:] = quat_from_rpy(np.radians([roll + 1.5, pitch - 1.5, self.random.uniform(0, 360)]))
            else:
                self.turn(*re.findall(r"Joint \d+ of 12: (\w+) \((.*)\)", self.screen)[-1], instruction)
        settled = self.go2.steps + 2
        wait_until(lambda: self.go2.steps >= settled, "the robot has reported")
        return "\n"

    def turn(self, name, place, instruction):
        sim = self.go2.simulator
        assert place == {"F": "front ", "R": "rear "}[name[0]] + {"L": "left", "R": "right"}[name[1]]
        sense, viewpoint, goes = re.match(
            r"Turn it (\w+) as seen from (.*), which .* foot (.*)\. Hold", instruction
        ).groups()
        mujoco.mj_kinematics(sim.model, sim.data)
        joint, foot = sim.data.joint(name), sim.data.body(f"{name[:2]}_foot").xpos
        way = np.sign(joint.xaxis @ SEEN_FROM[viewpoint]) * (1 if sense == "anticlockwise" else -1)
        assert np.cross(way * joint.xaxis, foot - joint.xanchor)[:2] @ FOOT_GOES[goes] > 0
        joint.qpos[0] = sim.model.joint(name).range[int(way > 0)]
        if self.slips.get(name):
            self.slips[name].pop(0)(sim.data)


def test_a_robot_wired_wrongly_is_found_out(makers_go2, tmp_path, capsys):
    with simulated_go2(makers_go2, wiring=WRONG_WIRING, conditions=Conditions(imu_rpy_deg=WRONG_IMU, noise=0.5)) as go2:
        settings = CalibrateSettings("go2", "go2", tuple(go2.connect), tmp_path / "mine.yaml")
        outcome = calibrate(settings, Person(go2, capsys))
        assert not go2.robot.released and not go2.commands and not go2.robot.rejected

    written, shipped = load_profile(tmp_path / "mine.yaml"), load_profile("go2")
    for motor, name, sign, offset in zip(GO2.joints, *WRONG_WIRING.values(), strict=True):
        joint = written.joints[name]
        assert (joint.motor, joint.sign, joint.rest) == (motor, sign, shipped.joints[name].rest)
        assert joint.offset == pytest.approx(offset, abs=0.005 if offset else 0)
    assert written.imu_rpy_deg == WRONG_IMU
    assert dataclasses.replace(written, joints=shipped.joints, imu_rpy_deg=(0, 0, 0)) == shipped
    assert "FL_hip_joint is turned by the motor FR_hip_joint" in outcome.text
    assert len(outcome.figures["changes"]) == 9 + 3 + 2 + 1
    json.dumps(outcome.figures)


def test_slips_of_the_hand_are_caught_and_change_nothing(makers_go2, tmp_path, capsys):
    def put(**angles):
        def slip(data):
            for name, angle in angles.items():
                data.joint(f"{name}_joint").qpos[0] = angle

        return slip

    slips = {
        "FL_hip_joint": [put(FL_hip=0), put(FL_hip=0)],
        "FL_thigh_joint": [put(RR_thigh=4), put(RR_thigh=0)],
        "FL_calf_joint": [put(), put(FL_calf=-2.81)],  # where a real knee's stop is
        "FR_hip_joint": [put(FR_hip=0, FL_hip=1), put(FR_hip=0, FL_hip=-1)],
        "FR_thigh_joint": [put(FR_thigh=math.nan)],
        "RL_thigh_joint": [put(RL_thigh=2.5)],
    }
    with simulated_go2(makers_go2) as go2:
        path, person = go2.profile(tmp_path), Person(go2, capsys, slips)
        before = path.read_bytes()
        outcome = calibrate(CalibrateSettings("go2", str(path)), person)
    assert person.screen.count("Once more") == 4
    for words in (
        "No joint moved",
        "both moved",
        "the joint you moved as FL_hip_joint",
        "not finite",
        "cannot be told",
    ):
        assert words in person.screen
    assert outcome.figures["changes"] == [] and outcome.figures["zero_not_measured"] == ["RL_thigh_joint"]
    assert (tmp_path / "profile.yaml.previous").read_bytes() == before


def test_input_that_ends_early_writes_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.stdin", io.StringIO("\n"))
    with simulated_go2() as go2:
        assert main(["calibrate", "go2", "--profile", "go2", "--connect", *go2.connect]) == 2
    assert "nothing was written" in capsys.readouterr().err and not list(tmp_path.iterdir())


@pytest.mark.parametrize(("value", "message"), [(0.0, "length 0.00"), (math.nan, "imu_quat is not finite")])
def test_a_broken_imu_is_refused_before_any_work(tmp_path, value, message):
    with simulated_go2() as go2:
        go2.frozen = True
        with go2.lock:
            go2.simulator.step = lambda seconds: None
            go2.simulator.base_quat[:] = value
        wait_until(lambda steps=go2.steps: go2.steps > steps + 2, "the robot has reported")
        with pytest.raises(InputError, match=message):
            calibrate(CalibrateSettings("go2", str(go2.profile(tmp_path))), pytest.fail)


def test_bad_input_is_refused_before_any_work(tmp_path, monkeypatch):
    monkeypatch.setattr(calibration, "CONNECT_S", 0.1)
    shipped, nobody = load_profile("go2"), ("interface=lo", f"domain={fresh_domain()}")
    hip, *others = shipped.joints.items()
    cases = {
        "for the robot 'g1'": ({"robot": "g1"}, nobody, None),
        "lacks the joint 'FL_hip_joint'": ({"joints": dict(others)}, nobody, None),
        "did you mean 'FL_hip_joint'": ({"joints": dict([("FL_hip", hip[1]), *others])}, nobody, None),
        "no connection.interface": ({}, (), None),
        "cannot write": ({}, nobody, tmp_path / "absent" / "profile.yaml"),
        "no go2 sends rt/lowstate": ({}, nobody, None),
    }
    for message, (changes, connect, out) in cases.items():
        save_profile(dataclasses.replace(shipped, **changes), tmp_path / "profile.yaml")
        with pytest.raises(InputError, match=message):
            calibrate(CalibrateSettings("go2", str(tmp_path), connect, out), pytest.fail)


@pytest.mark.slow
def test_a_hanging_g1_is_calibrated_from_the_words_alone(shared, tmp_path, capsys, monkeypatch):
    """The person turns each joint by 20 degrees, and only the knees to their stops."""
    monkeypatch.setattr(calibration, "SAMPLES", 1)
    backwards = ("right_ankle_roll_joint", "waist_yaw_joint", "left_wrist_pitch_joint")
    wiring = {"signs": tuple(-1 if name in backwards else 1 for name in G1.joints)}
    viewpoints, screen = SEEN_FROM | {"above": (0, 0, 1)}, []

    def person(instruction):
        screen.append(capsys.readouterr().err)
        if "type k" in instruction:
            return "k\n"
        with g1.lock:
            sim.data.qpos[sim.scene.joint_qpos] = sim.robot.default_joint_pos
            roll, pitch = -30 * ("left side down" in instruction), 25 * ("nose down" in instruction)
            sim.base_quat[:] = quat_from_rpy(np.radians([roll, pitch, 0]))
            mujoco.mj_kinematics(sim.model, sim.data)
            if words := re.match(r"Turn it (\w+) as seen from ([\w' ]+)", instruction):
                name = re.findall(r"Joint \d+ of 29: (\w+)", "".join(screen))[-1]
                joint, (low, high) = sim.data.joint(name), sim.model.joint(name).range
                way = np.sign(joint.xaxis @ viewpoints[words[2]]) * (1 if words[1] == "anticlockwise" else -1)
                joint.qpos[0] = np.clip(joint.qpos[0] + way * (9 if "knee" in name else math.radians(20)), low, high)
        wait_until(lambda steps=g1.steps: g1.steps >= steps + 2, "the robot has reported")
        return "\n"

    with simulated("g1", shared / "robots" / "g1" / "g1_29dof.xml", wiring=wiring) as g1:
        g1.frozen, sim = True, g1.simulator
        outcome = calibrate(CalibrateSettings("g1", "g1", tuple(g1.connect), tmp_path / "mine.yaml"), person)
        assert not g1.robot.released and not g1.commands
    assert outcome.figures["changes"] == [f"{name} has the sign -1, not +1" for name in backwards]
    assert "Once more" not in "".join(screen) and "left_knee_joint" not in outcome.figures["zero_not_measured"]
    assert load_profile(tmp_path / "mine.yaml").hoist
