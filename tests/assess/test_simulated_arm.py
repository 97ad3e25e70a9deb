import io
import json

import numpy as np
import pytest

from robotrl.assess.physics_process import serve
from robotrl.assess.simulator import Conditions, SimDriver, Simulator
from robotrl.errors import InputError
from robotrl.robots.description import load_robot
from robotrl.runtime.driver import JointCommand, Setup
from robotrl.runtime.profile import Profile

SO101 = load_robot("so101")
PAN = np.eye(6)[0]


def move(simulator, change, seconds, power=1):
    simulator.command(JointCommand(SO101.default_joint_pos + change, 0 * PAN, power * SO101.kp, power * SO101.kd))
    simulator.step(seconds)
    return simulator.joint_pos - SO101.default_joint_pos


def test_it_holds_its_pose_and_the_cube_rests_where_it_is_placed():
    simulator = Simulator(SO101, conditions=Conditions(cube_size=0.04, object_error=(0.01, 0, 0)), cube=True)
    simulator.place_cube((0.25, -0.1), heading=0.4)
    simulator.step(1)
    signals = simulator.signals()
    assert set(signals) == {"joint_pos", "joint_vel", "object_pos"}
    np.testing.assert_allclose(signals["joint_pos"], SO101.default_joint_pos, atol=0.02)
    np.testing.assert_allclose(signals["object_pos"], (0.26, -0.1, 0.02), atol=2e-4)


def test_a_servo_has_a_top_speed_and_backlash():
    assert move(Simulator(SO101, conditions=Conditions(servo_speed=0.2)), PAN, 0.5)[0] == pytest.approx(0.43, abs=0.02)
    loose, tight = (move(Simulator(SO101, conditions=Conditions(backlash=x)), 0.2 * PAN, 1)[0] for x in (5, 0))
    assert tight - loose == pytest.approx(5 * SO101.backlash[0], abs=0.003)


def test_a_limp_arm_sinks_and_can_be_held_where_it_lies():
    simulator = Simulator(SO101)
    sunk = move(simulator, 0, 2, power=0)
    assert np.abs(sunk).max() > 0.2
    np.testing.assert_allclose(move(simulator, sunk, 0.05), sunk, atol=0.02)


def test_the_driver_has_a_cube_for_a_policy_that_reads_one():
    def opened(signals, **connection):
        return SimDriver(Setup(Profile("sim", connection=connection), "so101", SO101.joints, signals)).read().signals

    assert "object_pos" not in opened(("joint_pos",))
    np.testing.assert_allclose(opened(("object_pos",))["object_pos"], (0.22, 0, 0.013))
    np.testing.assert_allclose(opened(("object_pos",), cube=[0.2, 0.1])["object_pos"], (0.2, 0.1, 0.013))


def test_a_legged_robot_has_no_cube(go2):
    with pytest.raises(InputError, match="only an arm can have a cube"):
        Simulator(go2, cube=True)


def test_the_physics_process_answers_with_the_cube_and_no_imu():
    answers = io.StringIO()
    serve(iter([json.dumps({"robot": "so101", "model": None, "start": "lying"}), '{"seconds": 0.1}']), answers)
    assert set(json.loads(answers.getvalue().splitlines()[1])) == {"joint_pos", "joint_vel", "torque", "object_pos"}
