"""The `ros` driver over real DDS. Time passes only when a test says so."""

import contextlib
import dataclasses
import math
import threading

import numpy as np
import pytest
import rclpy
from sensor_msgs.msg import Imu, JointState
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory

from robotrl.drivers import open_driver
from robotrl.drivers.ros.connection import discovery_is_local
from robotrl.errors import InputError
from robotrl.runtime.driver import JointCommand, Setup
from robotrl.runtime.loop import ControlLoop, ManualClock
from robotrl.runtime.policy import Policy
from robotrl.runtime.profile import Joint, load_profile
from tests.ros.harness import TIMEOUT
from tests.ros.scripted_robot import ScriptedRobot
from tests.support.policies import JOINTS

ANGLES = np.linspace(-0.6, 0.5, 12)
COMMAND = JointCommand(ANGLES + 0.1, np.full(12, 0.5), np.arange(12.0) + 20, np.full(12, 0.7))
BACKWARDS = list(JOINTS[::-1])
FIXED_GAINS = {"joints": dict.fromkeys(JOINTS, Joint(kp=30.0, kd=0.7)), "safe_stop": "hold"}
TORQUE_LIMITS = {"joints": dict.fromkeys(JOINTS, Joint(max_torque=3.0))}


@pytest.fixture
def connect(graph, policy_file):
    with contextlib.ExitStack() as stack:

        def connect(connection=(), **changes):
            connection = {"watchdog": False, "discovery_timeout": TIMEOUT, **dict(connection)}
            profile = dataclasses.replace(load_profile("ros"), connection=connection, **changes)
            setup = Setup.for_policy(Policy(policy_file), profile, ManualClock(10.0))
            return stack.enter_context(contextlib.closing(open_driver(setup)))

        yield connect


@pytest.fixture
def robot(graph):
    robot = ScriptedRobot(graph, commands=None)
    robot.position = dict(zip(JOINTS, ANGLES.tolist(), strict=True))
    return robot


def reading_where(graph, driver, condition):
    return graph.wait(lambda: condition(reading := driver.read()) and reading, "such a reading")


def whole(reading):
    return len(reading.signals) == 4


def take_control(graph, driver):
    """On a thread, since the test's node may have to answer."""
    outcome = []

    def attempt():
        try:
            outcome.append(driver.take_control())
        except InputError as error:
            outcome.append(error)

    threading.Thread(target=attempt).start()
    if error := graph.wait(lambda: outcome, "control")[0]:
        raise error


def test_shuffled_joints_and_strangers_read_the_same(graph, robot, connect):
    driver = connect()
    robot.names.append("tail")
    robot.velocity = dict(zip(JOINTS, (-2 * ANGLES).tolist(), strict=True))
    for _ in range(10):
        driver.setup.clock.advance(0.02)
        reading = reading_where(graph, driver, lambda r: r.arrived.get("joint_pos") == driver.setup.clock())
        assert reading.signals["joint_pos"].tolist() == ANGLES.tolist()
        assert reading.signals["joint_vel"].tolist() == (-2 * ANGLES).tolist()


def test_the_quaternion_is_turned_to_w_first(graph, robot, connect):
    half = math.radians(30) / 2
    robot.quat_xyzw, robot.gyro = (math.sin(half), 0.0, 0.0, math.cos(half)), (0.1, 0.2, 0.3)
    signals = reading_where(graph, connect(), whole).signals
    assert signals["imu_quat"].tolist() == [math.cos(half), math.sin(half), 0, 0]
    assert signals["imu_gyro"].tolist() == [0.1, 0.2, 0.3]


def test_a_missing_joint_refuses_the_start_by_name(graph, robot, connect, policy_file):
    robot.names.remove("RL_thigh_joint")
    driver = connect()
    reading_where(graph, driver, lambda reading: "RL_thigh_joint" in reading.missing)
    with ControlLoop(Policy(policy_file), driver) as loop:
        reply = loop.start()
        assert not reply.success
        assert "no position for the joint 'RL_thigh_joint'" in reply.message
        assert graph.node.count_publishers("joint_commands") == 0


def test_unusable_messages_are_named(graph, connect):
    driver, names = connect(), list(JOINTS)
    assert driver.read().missing == "nothing publishes /joint_states"
    joints, imu = JointState(name=names, position=[0.0] * 11), Imu()
    imu.orientation_covariance[0] = -1.0
    graph.repeat(joints, "joint_states")
    graph.repeat(imu, "imu")
    assert "joint_pos" not in reading_where(graph, driver, lambda r: "one value for each name" in r.missing).signals
    joints.position = [0.0] * 12
    assert "joint_vel" not in reading_where(graph, driver, lambda r: "no velocity for the joint" in r.missing).signals
    joints.velocity = [0.0] * 12
    assert "imu_quat" not in reading_where(graph, driver, lambda r: "orientation as not measured" in r.missing).signals
    joints.name = [names[0], *names[:-1]]
    reading_where(graph, driver, lambda reading: "names a joint twice" in reading.missing)


def test_joints_split_over_two_publishers_are_one_robot_and_age_apart(graph, robot, connect):
    robot.names = list(JOINTS[:6])
    rear = graph.repeat(robot.joint_state(JOINTS[6:]), "joint_states")
    driver = connect()
    reading = reading_where(graph, driver, lambda reading: whole(reading) and not reading.second_robot)
    assert reading.signals["joint_pos"].tolist() == ANGLES.tolist()
    assert graph.node.count_publishers("joint_states") == 2

    rear.cancel()

    def rear_is_old(reading):
        driver.setup.clock.advance(0.01)
        return driver.setup.clock() - reading.arrived["joint_pos"] > 0.5 and reading.missing

    reading = reading_where(graph, driver, rear_is_old)
    assert "no new position for the joint 'RL_hip_joint'" in reading.missing
    assert not reading.second_robot


@pytest.mark.parametrize("names", [JOINTS, JOINTS[:3]])
def test_two_publishers_of_one_joint_are_two_robots(graph, robot, connect, names):
    driver = connect()
    assert not reading_where(graph, driver, whole).second_robot
    robot.position["FL_hip_joint"] = 0.75
    graph.repeat(robot.joint_state(names), "joint_states")
    robot.position["FL_hip_joint"] = 0.0
    reading_where(graph, driver, lambda reading: reading.second_robot)
    robot.silent = True
    assert "/joint_states" in reading_where(graph, driver, lambda r: r.signals["joint_pos"][0] == 0.75).second_robot


def test_what_was_heard_before_time_went_back_is_forgotten(graph, robot, connect):
    driver = connect()
    reading_where(graph, driver, whole)
    robot.silent = True

    def nothing_left(reading):
        driver.setup.clock.advance(-0.001)
        return not reading.signals

    reading_where(graph, driver, nothing_left)


def test_commands_carry_names_torque_and_gains_with_one_stamp(graph, robot, connect):
    commands, driver = graph.record(JointState, "joint_commands"), connect()
    reading_where(graph, driver, whole)
    driver.take_control()
    graph.wait(lambda: driver.write(COMMAND) or (commands and robot.gains), "a command")
    command, gains = commands[-1], robot.gains[-1]
    assert command.name == gains.name == list(JOINTS)
    assert command.header.stamp == gains.header.stamp
    assert command.header.stamp.sec == 10
    np.testing.assert_array_equal([command.position, command.velocity, gains.position, gains.velocity], COMMAND)
    np.testing.assert_allclose(command.effort, COMMAND.kp * 0.1 + 0.7 * 0.5)
    assert not driver.read().second_publisher


def test_a_position_controller_gets_its_own_order(graph, connect):
    graph.node.declare_parameter("joints", BACKWARDS)
    commands = graph.record(Float64MultiArray, "/arm/commands")
    driver = connect({"controller": "position", "commands": "/arm/commands", "order": BACKWARDS}, **FIXED_GAINS)
    take_control(graph, driver)
    graph.wait(lambda: driver.write(COMMAND) or commands, "a command")
    assert list(commands[0].data) == COMMAND.position[::-1].tolist()


def test_an_order_that_is_not_the_controllers_is_refused(graph, connect):
    graph.node.declare_parameter("joints", BACKWARDS)
    graph.record(Float64MultiArray, "joint_commands")
    with pytest.raises(InputError, match=r"but /test has the joints \['RR_calf_joint'"):
        take_control(graph, connect({"controller": "position", "order": list(JOINTS)}, **FIXED_GAINS))


def test_a_trajectory_is_one_point_a_control_period_ahead(graph, connect):
    commands = graph.record(JointTrajectory, "joint_commands")
    driver = connect({"controller": "trajectory"}, **FIXED_GAINS)
    driver.take_control()
    graph.wait(lambda: driver.write(COMMAND) or commands, "a command")
    (point,), stamp = commands[0].points, commands[0].header.stamp
    assert (commands[0].joint_names, stamp.sec, stamp.nanosec) == (list(JOINTS), 0, 0)
    assert (list(point.positions), list(point.velocities)) == (COMMAND.position.tolist(), [])
    assert (point.time_from_start.sec, point.time_from_start.nanosec) == (0, 20_000_000)


def test_effort_follows_the_joints_between_commands_and_ends_at_zero(graph, robot, connect):
    commands = graph.record(Float64MultiArray, "joint_commands")
    driver = connect({"controller": "effort", "order": BACKWARDS, "effort_hz": 100}, **TORQUE_LIMITS)
    reading_where(graph, driver, whole)
    take_control(graph, driver)
    assert not commands

    def wait_for_torque(torque):
        graph.wait(lambda: commands and np.allclose(commands[-1].data[::-1], torque), f"the torque {torque}")

    driver.write(COMMAND)
    torque = np.minimum(COMMAND.kp * 0.1 + 0.35, 3.0)
    assert 0 < (torque == 3.0).sum() < 12
    wait_for_torque(torque)
    robot.position["FL_hip_joint"] += 0.2
    robot.position["FL_thigh_joint"] = math.nan
    torque[:2] = -20 * 0.1 + 0.35, 0
    wait_for_torque(torque)
    driver.setup.clock.advance(1.0)
    wait_for_torque(0)
    driver.write(COMMAND)
    wait_for_torque(torque)
    driver.close()
    wait_for_torque(0)


def test_a_robot_that_reads_another_type_is_refused(graph, connect):
    graph.record(Float64MultiArray, "joint_commands")
    driver = connect({"discovery_timeout": 0.1})

    def refusal_names_the_type():
        with pytest.raises(InputError, match="nothing subscribes to /joint_commands as JointState") as refusal:
            driver.take_control()
        return "std_msgs/msg/Float64MultiArray" in str(refusal.value)

    graph.wait(refusal_names_the_type, "the type in the refusal")


def test_a_second_publisher_is_named(graph, connect):
    driver = connect()
    rival = rclpy.create_node("rival", context=graph.context)
    rival.create_publisher(JointState, "joint_commands", 1)
    reading_where(graph, driver, lambda reading: reading.second_publisher == "/rival also publishes /joint_commands")
    rival.destroy_node()
    reading_where(graph, driver, lambda reading: not reading.second_publisher)


@pytest.mark.parametrize(
    ("connection", "changes", "complaint"),
    [
        ({"controller": "trajectory"}, {"safe_stop": "hold"}, "must state the kp of FL_hip_joint"),
        (
            {"controller": "trajectory"},
            FIXED_GAINS | {"joints": dict.fromkeys(JOINTS, Joint(kp=60.0, kd=0.7))},
            "kp of FL_hip_joint is 60, and the policy's is 30",
        ),
        ({"controller": "position", "order": BACKWARDS}, FIXED_GAINS | {"safe_stop": "damp"}, "can only be hold"),
        ({"controller": "position"}, FIXED_GAINS, "copy its `joints` to connection.order"),
        ({"controller": "position", "order": BACKWARDS[1:]}, FIXED_GAINS, "name 'RR_calf_joint' once, not 0"),
        ({"controller": "position", "order": ["FL_hip"]}, FIXED_GAINS, "did you mean 'FL_hip_joint'"),
        ({"controller": "effort", "order": BACKWARDS}, {}, "needs a max_torque for 'FL_hip_joint'"),
        ({"controller": "effort", "order": BACKWARDS}, TORQUE_LIMITS | {"safe_stop": "hold"}, "cannot hold"),
        ({"controller": "efort"}, {}, "did you mean 'effort'"),
        ({"imu": "no topic"}, {}, "connection.imu is no topic name"),
    ],
)
def test_a_profile_that_cannot_work_is_refused(connect, policy_file, connection, changes, complaint):
    with pytest.raises(InputError, match=complaint):
        ControlLoop(Policy(policy_file), connect(connection, **changes))


@pytest.mark.parametrize(
    ("variables", "local"),
    [
        ({}, False),
        ({"ROS_LOCALHOST_ONLY": "1"}, True),
        ({"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}, True),
        ({"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_DISTRO": "humble"}, False),
        ({"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_STATIC_PEERS": "robot"}, False),
    ],
)
def test_only_confined_discovery_shows_that_the_robot_is_here(variables, local):
    assert discovery_is_local(variables) is local
