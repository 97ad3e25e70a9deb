"""A scripted person follows the printed words on a simulated arm, which is read over its serial bus."""

import dataclasses
import re

import mujoco
import numpy as np
import pytest

from robotrl.commands.calibrate import CalibrateSettings, calibrate
from robotrl.drivers.feetech.packets import SYNC_READ
from robotrl.runtime.profile import Joint, load_profile
from tests.support.feetech import simulated_so101

HAND_GOES = {"down": (0, 0, -1), "up": (0, 0, 1), "forward": (1, 0, 0), "backward": (-1, 0, 0)}
HAND_GOES |= {"to the robot's left": (0, 1, 0), "to the robot's right": (0, -1, 0)}
SEEN_FROM = {"above": (0, 0, 1), "the robot's left": (0, 1, 0)}


def test_a_wrist_that_lerobot_homed_askew_is_found_out(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("robotrl.assess.calibration.SAMPLES", 1)
    with simulated_so101(tmp_path, limp=True) as wire:
        simulator, robot, screen = wire.arm.simulator, wire.arm.simulator.robot, []
        wrist = wire.arm.servos[4]
        wrist.sense = lambda angle, *others, sense=wrist.sense: sense(angle + 0.2, *others)

        def person(instruction):
            screen.append(capsys.readouterr().err + instruction)
            name = re.findall(r"Joint \d of 6: (\w+)\n", "".join(screen))[-1]
            with wire.lock:
                simulator.place_joints(robot.default_joint_pos)
                mujoco.mj_kinematics(simulator.model, simulator.data)
                joint = simulator.data.joint(name)
                if name == "gripper":
                    way = {"Open": 1, "Close": -1}[instruction.split()[0]]
                else:
                    pattern = r"Turn it (\w+) as seen from (.*?)(?:, which swings the hand (.*))?\. Hold"
                    sense, viewpoint, goes = re.match(pattern, instruction).groups()
                    way = np.sign(joint.xaxis @ SEEN_FROM[viewpoint]) * (1 if sense == "anticlockwise" else -1)
                    swing = np.cross(way * joint.xaxis, simulator.tool_pos - joint.xanchor)
                    assert name == "wrist_roll" or swing @ HAND_GOES[goes] > 0
                joint.qpos[0] = simulator.model.joint(name).range[int(way > 0)]
            return "\n"

        connect = (f"port={wire.port}", f"calibration={wire.calibration}")
        outcome = calibrate(CalibrateSettings("so101", "so101", connect, tmp_path / "mine.yaml"), person)
        assert {packet.code for packet in wire.packets} == {SYNC_READ}

    assert len(screen) == 12 and not re.search("Hoist|IMU|foot", "".join(screen))
    assert len(outcome.figures["changes"]) == 1 and not outcome.figures["zero_not_measured"]
    written, shipped = load_profile(tmp_path / "mine.yaml"), load_profile("so101")
    assert dataclasses.replace(written, joints=shipped.joints) == shipped
    for (name, joint), kp, kd in zip(written.joints.items(), robot.kp, robot.kd, strict=True):
        assert joint.offset == pytest.approx(0.2 * (name == "wrist_roll"), abs=0.003)
        assert dataclasses.replace(joint, offset=0.0) == Joint(name, kp=kp, kd=kd)
