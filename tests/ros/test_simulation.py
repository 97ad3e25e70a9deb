"""The sim and policy nodes as separate processes."""

import math
import sys

import numpy as np
import pytest
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from sensor_msgs.msg import JointState

from tests.ros.launch_files import launch_sim


def seconds(message):
    return message.header.stamp.sec + message.header.stamp.nanosec / 1e9


def next_seconds(graph, odometry, duration):
    """The odometry of the next so many simulated seconds."""
    first = len(graph.wait(lambda: odometry, "odometry")) - 1
    graph.wait(lambda: seconds(odometry[-1]) >= seconds(odometry[first]) + duration, f"{duration} simulated seconds")
    return odometry[first:]


def forward_speed(stretch):
    """From the ground covered along the robot's heading."""
    poses = [message.pose.pose for message in stretch]
    headings = [2 * math.atan2(pose.orientation.z, pose.orientation.w) for pose in poses[1:]]
    dx, dy = np.diff([(pose.position.x, pose.position.y) for pose in poses], axis=0).T
    return (dx * np.cos(headings) + dy * np.sin(headings)).sum() / (seconds(stretch[-1]) - seconds(stretch[0]))


def height(odometry):
    return odometry[-1].pose.pose.position.z


@pytest.mark.slow
def test_cmd_vel_moves_the_go2_at_that_speed(graph, workspace, makers_go2):
    launch_sim(graph, workspace, model=makers_go2)
    odometry, twist = graph.record(Odometry, "odom"), Twist()
    twist.linear.x = 0.5
    graph.repeat(twist, "cmd_vel")
    assert abs(forward_speed(next_seconds(graph, odometry, 0.5))) < 0.02
    assert height(odometry) < 0.15

    graph.start()
    next_seconds(graph, odometry, 1.5)
    stretch = next_seconds(graph, odometry, 3.0)
    speed = forward_speed(stretch)
    print(f"forward speed {speed:.3f} m/s")
    assert speed == pytest.approx(0.5, abs=0.1)
    assert np.mean([message.twist.twist.linear.x for message in stretch]) == pytest.approx(speed, abs=0.02)
    assert height(odometry) > 0.22

    assert graph.call("/policy/stop").success
    graph.wait_for_status(state="idle", fault="")
    assert height(odometry) < 0.15


def test_time_going_back_latches_a_fault_in_a_namespace(graph, workspace, policy_file):
    launch_sim(graph, workspace, policy=policy_file, namespace="dog")
    odometry = graph.record(Odometry, "/dog/odom")
    graph.start("/dog/policy")
    assert height(next_seconds(graph, odometry, 0.1)) > 0.22
    outside = {name for name, _ in graph.node.get_topic_names_and_types() if not name.startswith("/dog/")}
    assert outside == {"/diagnostics", "/parameter_events", "/rosout"}

    assert graph.call("/dog/sim/reset").success
    assert graph.wait_for_status("/dog/policy", state="fault")["fault"] == "time_jump"
    assert height(next_seconds(graph, odometry, 0.5)) < 0.15
    assert graph.status("/dog/policy")["state"] == "fault"
    assert graph.call("/dog/policy/reset").success
    graph.start("/dog/policy")


def test_the_sim_obeys_commands_by_name_in_real_time(graph, workspace):
    process = graph.run(workspace, "sim", start="standing")
    states, command = graph.record(JointState, "joint_states"), JointState(name=["FL_hip"], position=[0.0])
    graph.repeat(command, "joint_commands")
    graph.wait(lambda: "did you mean 'FL_hip_joint'" in process.output(), "a warning")

    def angle(joint):
        return dict(zip(states[-1].name, states[-1].position, strict=True))[joint] if states else math.nan

    command.name, command.position = ["RL_calf_joint", "FL_hip_joint"], [-2.4, 0.0]
    graph.wait(lambda: angle("RL_calf_joint") < -2.2, "the knee to fold")
    assert angle("FR_calf_joint") > -2.0


@pytest.mark.parametrize(
    ("parameters", "complaint"),
    [
        ({"robot": "go3"}, "did you mean 'go2'"),
        ({"python": "absent/python"}, "cannot run absent/python"),
        ({"python": sys.executable}, "set the parameter `python`"),
    ],
)
def test_the_sim_names_bad_input(graph, workspace, parameters, complaint):
    process = graph.run(workspace, "sim", **parameters)
    assert graph.exit_status(process) == 2
    assert complaint in process.output().splitlines()[-1]
