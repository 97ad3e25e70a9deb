"""The shipped TurtleBot3 policies, with the sim and policy nodes as separate processes on simulated time."""

import itertools
import math
import re

import pytest
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import LaserScan

from tests.ros.harness import patient_profile
from tests.ros.launch_files import launch

pytestmark = pytest.mark.slow

ORIGIN = (431_000.0, 5_412_000.0)  # on a map grid, where float32 has a number every half metre
ROOM = 19  # the straight way is blocked, and there is no dead end, in which the outcome would hang on timing


def simulate(graph, workspace, name, **given):
    """The sim node, and a goal that it says can be reached."""
    profile = patient_profile(graph.folder, "turtlebot3")
    sim = launch(graph, workspace, name, sim="true", profile=profile, speed=5, **given)["sim"]
    found, goal = graph.wait(lambda: re.search(r"way to x = (\S+), y = (\S+)", sim.output()), "a room"), PoseStamped()
    goal.header.frame_id, goal.pose.position.x, goal.pose.position.y = "odom", *map(float, found.groups())
    return sim, goal


def gap(odometry, goal):
    here, there = odometry[-1].pose.pose.position, goal.pose.position
    return math.hypot(here.x - there.x, here.y - there.y)


def test_it_reaches_its_goal_far_from_the_origin_on_scans_that_are_never_alike(graph, workspace):
    sim, goal = simulate(graph, workspace, "turtlebot3", room=ROOM, lidar="lds-02", place="{},{}".format(*ORIGIN))
    scans = graph.record(LaserScan, "scan")
    graph.start()
    graph.wait_for_status(activity="waiting for a goal")
    odometry = graph.record(Odometry, "odom")
    assert gap(graph.wait(lambda: odometry, "odometry"), goal) > 2
    graph.repeat(goal, "goal_pose")
    graph.wait_for_status(activity="arrived")
    graph.wait(lambda: gap(odometry, goal) < 0.2 and abs(odometry[-1].twist.twist.linear.x) < 1e-3, "it to stand there")
    assert "touched" not in sim.output() and odometry[-1].pose.pose.position.y > 5e6
    assert all(one.angle_min != other.angle_min for one, other in itertools.pairwise(scans))
    assert len({len(scan.ranges) for scan in scans}) > 20

    goal.header.frame_id = "map"
    detail = graph.wait_for_status(state="fault", fault="invalid_goal")["fault_detail"]
    assert "no transform leads from the frame 'map' to 'odom'" in detail


def test_the_crowd_policy_hears_the_simulated_people_and_sets_out(graph, workspace):
    _, goal = simulate(graph, workspace, "turtlebot3-crowd", namespace="burger")
    people, odometry = graph.record(Odometry, "/burger/neighbors"), graph.record(Odometry, "/burger/odom")
    graph.wait(lambda: len({person.child_frame_id for person in people}) == 6, "six people")
    graph.wait(lambda: graph.node.count_subscribers("/burger/neighbors") == 2, "the policy to listen to them")
    at_first = gap(graph.wait(lambda: odometry, "odometry"), goal)
    graph.repeat(goal, "/burger/goal_pose")
    graph.start("/burger/policy")
    graph.wait(lambda: gap(odometry, goal) < at_first - 0.3, "it to set out")
