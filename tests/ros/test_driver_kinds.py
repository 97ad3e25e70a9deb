"""The `ros` driver for drones and arms, over real DDS. Time passes only when a test says so."""

import contextlib
import dataclasses
import math

import numpy as np
import pytest
from geometry_msgs.msg import TwistStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Imu, JointState

from robotrl.drivers import open_driver
from robotrl.runtime.driver import Setup
from robotrl.runtime.flight_driver import RateCommand, RotorCommand
from robotrl.runtime.loop import ControlLoop, ManualClock
from robotrl.runtime.policy import Policy
from robotrl.runtime.profile import load_profile
from robotrl.runtime.rotations import quat_from_rpy
from tests.ros.harness import TIMEOUT
from tests.support.policies import ARM, write_arm_policy, write_drone_policy


@contextlib.contextmanager
def connected(policy, **changes):
    connection = {"watchdog": False, "discovery_timeout": TIMEOUT}
    profile = dataclasses.replace(load_profile("ros"), connection=connection, **changes)
    with contextlib.closing(open_driver(Setup.for_policy(Policy(policy), profile, ManualClock(10.0)))) as driver:
        yield driver


def turn(orientation, rpy):
    orientation.w, orientation.x, orientation.y, orientation.z = quat_from_rpy(rpy).tolist()


def test_odometry_is_read_in_the_worlds_frame_and_the_imu_is_turned_to_agree(graph, tmp_path):
    # It heads along y, rolled 0.3 rad, and flies forwards. Its IMU is mounted backwards and has a north of its own.
    odometry, imu = Odometry(), Imu()
    turn(odometry.pose.pose.orientation, (0.3, 0, math.pi / 2))
    turn(imu.orientation, (-0.3, 0, 1.0))
    odometry.pose.pose.position.x, odometry.twist.twist.linear.x, imu.angular_velocity.x = 1.5, 2.0, -0.5
    graph.repeat(odometry, "odom"), graph.repeat(imu, "imu")
    policy = write_drone_policy(tmp_path / "policy.onnx")
    with connected(policy, imu_rpy_deg=(0, 0, 180)) as driver, ControlLoop(Policy(policy), driver) as loop:
        signals = graph.wait(lambda: {"base_pos", "imu_quat"} <= set(found := loop.tick().signals) and found, "both")
        assert signals["base_pos"].tolist() == [1.5, 0, 0] and signals["base_vel"] == pytest.approx([0, 2, 0])
        assert abs(signals["imu_quat"] @ quat_from_rpy((0.3, 0, math.pi / 2))) == pytest.approx(1)
        assert signals["imu_gyro"] == pytest.approx([0.5, 0, 0])

        odometry.pose.covariance[7] = 4.0
        graph.wait(lambda: "/odom gives a variance of 4 m²" in str(loop.tick().fault), "the variance")
        odometry.header.frame_id = "map"
        graph.wait(lambda: "/odom is in the frame 'map'" in str(loop.tick().fault), "the frame")


@pytest.mark.parametrize("rotors", [False, True])
def test_a_drones_commands_go_out_in_newtons_and_disarming_is_no_thrust(graph, tmp_path, rotors):
    messages = graph.record(JointState, "rotor_commands") if rotors else graph.record(TwistStamped, "rate_commands")
    command = RotorCommand(np.arange(1.0, 5)) if rotors else RateCommand(np.arange(1.0, 4), 4.0, math.nan)

    def numbers(message):
        if rotors:
            return [message.effort[message.name.index(f"rotor_{i}")] for i in (1, 2, 3, 4)]
        return [message.twist.angular.x, message.twist.angular.y, message.twist.angular.z, message.twist.linear.z]

    with connected(write_drone_policy(tmp_path / "policy.onnx", rotors)) as driver:
        driver.take_control()
        graph.wait(lambda: driver.write(command) or messages, "a command")
        assert numbers(messages[0]) == [1, 2, 3, 4]
        driver.disarm()
        graph.wait(lambda: numbers(messages[-1]) == [0, 0, 0, 0], "no thrust")


def test_an_arm_needs_neither_an_imu_nor_speeds(graph, tmp_path):
    graph.repeat(JointState(name=list(ARM.joints), position=[0.0, 0.0, 1.0]), "joint_states")
    commands = graph.record(JointState, "joint_commands")
    policy = write_arm_policy(tmp_path / "policy.onnx", reads=())
    with connected(policy) as driver, ControlLoop(Policy(policy), driver) as loop:
        graph.wait(lambda: loop.tick().fault is None, "the joints")
        assert loop.start().success
        graph.wait(lambda: loop.tick() and commands, "a command")
        assert list(commands[0].position) == pytest.approx([0, 0, 1], abs=0.01)
