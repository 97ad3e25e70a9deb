"""The launch files under ROS's own launch system."""

import signal
import sys

import pytest
from geometry_msgs.msg import PoseStamped, Twist
from nav_msgs.msg import Odometry
from rcl_interfaces.srv import GetParameters
from sensor_msgs.msg import Joy

from tests.ros.harness import patient_profile
from tests.ros.launch_files import installed
from tests.ros.scripted_robot import ScriptedRobot

pytest.importorskip("launch_ros", reason="launch_ros is not installed: it comes with a ROS 2 distribution")

# What `ros2 launch FILE NAME:=VALUE...` does.
LAUNCH = """
import sys
from launch import LaunchDescription, LaunchService
from launch.actions import IncludeLaunchDescription
from launch.launch_description_sources import AnyLaunchDescriptionSource

arguments = [argument.split(":=", 1) for argument in sys.argv[2:]]
included = IncludeLaunchDescription(AnyLaunchDescriptionSource(sys.argv[1]), launch_arguments=arguments)
service = LaunchService(noninteractive=True)
service.include_launch_description(LaunchDescription([included]))
sys.exit(service.run())
"""


def launch(graph, workspace, name, **arguments):
    assignments = [f"{key}:={value}" for key, value in arguments.items()]
    return graph.spawn(workspace, sys.executable, "-c", LAUNCH, installed(workspace, name), *assignments)


@pytest.mark.parametrize("namespace", ["", "/dog"])
def test_sim(graph, workspace, policy_file, namespace):
    process = launch(graph, workspace, "sim", policy=policy_file, **({"namespace": "dog"} if namespace else {}))
    odometry = graph.record(Odometry, f"{namespace}/odom")
    graph.start(f"{namespace}/policy")
    assert odometry[-1].pose.pose.position.z > 0.22
    process.send_signal(signal.SIGINT)
    graph.exit_status(process)
    assert "Traceback" not in process.output()


def test_robot(graph, workspace, policy_file, tmp_path):
    topics = {"joint_states": "/base/joint_states", "imu": "/base/imu", "joint_commands": "/base/targets"}
    launch(graph, workspace, "robot", policy=policy_file, profile=patient_profile(tmp_path), **topics)
    robot = ScriptedRobot(graph, "/base/", "targets")
    graph.start()
    graph.wait(lambda: robot.commands, "commands")


@pytest.mark.parametrize("robot", ["go2", "g1"])
def test_unitree(graph, workspace, robot):
    pytest.importorskip("cyclonedds")
    launch(graph, workspace, robot, interface="lo", connect="domain=101", dry_run="true")
    graph.wait(lambda: "on lo, domain 101" in graph.status().get("fault_detail", ""), "the driver to listen")
    assert graph.call("/policy/get_parameters", GetParameters, names=["dry_run"]).values[0].bool_value


def test_teleop(graph, workspace):
    launch(graph, workspace, "teleop", driver="false", forward_speed=1, namespace="dog")
    cmd_vel = graph.record(Twist, "/dog/cmd_vel")
    graph.repeat(Joy(axes=[0.0, 0.5, 0.0], buttons=[0] * 9 + [1]), "/dog/joy")
    assert graph.wait(lambda: cmd_vel, "cmd_vel")[0].linear.x == 0.5


@pytest.mark.parametrize("name", ["turtlebot3", "turtlebot3-crowd"])
def test_turtlebot3(graph, workspace, name):
    profile = patient_profile(graph.folder, "turtlebot3")
    launch(graph, workspace, name, sim="true", namespace="burger", place="3,-2", profile=profile)
    odometry, goal = graph.record(Odometry, "/burger/odom"), PoseStamped()
    graph.repeat(goal, "/burger/goal_pose")
    graph.start("/burger/policy")
    graph.wait(lambda: odometry and abs(odometry[-1].twist.twist.linear.x) > 0.05, "it to drive")
    (policy,) = graph.call("/burger/policy/get_parameters", GetParameters, names=["policy"]).values
    assert policy.string_value == ("turtlebot3-crowd" if "crowd" in name else "turtlebot3-navigate")


def test_swarm(graph, workspace):
    profile = patient_profile(graph.folder)
    launch(graph, workspace, "crazyflie-swarm", drones=2, namespace="lab", pillars="0,1,0.2", profile=profile)
    heard = graph.record(Odometry, "/lab/neighbors")
    graph.start("/lab/drone_2/policy")
    graph.wait(lambda: {one.child_frame_id for one in heard} == {"lab/drone_1", "lab/drone_2"}, "both to be heard")
