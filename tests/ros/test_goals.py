"""Shipped policies that take goals, with the sim and policy nodes as separate processes on simulated time."""

import math

import pytest
from geometry_msgs.msg import PoseStamped, TwistStamped
from nav_msgs.msg import Odometry

from tests.ros.launch_files import launch_sim

pytestmark = pytest.mark.slow


def move(goal, position):
    goal.pose.position.x, goal.pose.position.y, goal.pose.position.z = position


def distance(pose, position):
    return math.dist((pose.position.x, pose.position.y, pose.position.z), position)


def test_an_arm_picks_the_cube_and_keeps_it_through_a_bad_goal(graph, workspace):
    launch_sim(graph, workspace, policy="so101-pick")
    cube, goal, there = graph.record(PoseStamped, "object_pose"), PoseStamped(), (0.2, 0.06, 0.1)
    graph.wait_for_status(fault_detail="no goal_pos has been given")
    assert not graph.call("/policy/start").success
    move(goal, there)
    graph.repeat(goal, "goal_pose")
    graph.start()
    graph.wait(lambda: cube and all(distance(seen.pose, there) < 0.025 for seen in cube[-30:]), "the cube to arrive")

    goal.header.frame_id = "camera"
    assert "the frame 'camera'" in graph.wait_for_status(state="fault", fault="invalid_goal")["fault_detail"]
    del cube[:]
    graph.wait(lambda: len(cube) > 50, "half a simulated second")
    assert distance(cube[-1].pose, there) < 0.04


def test_a_drone_takes_off_follows_its_goal_and_lands_for_one_outside_the_fence(graph, workspace):
    launch_sim(graph, workspace, policy="crazyflie-track")
    odometry, goal, there = graph.record(Odometry, "odom"), PoseStamped(), (0.5, -0.3, 0.4)
    move(goal, there)
    graph.repeat(goal, "goal_pose")
    graph.start()
    graph.wait(lambda: odometry, "odometry")
    graph.wait(lambda: all(distance(seen.pose.pose, there) < 0.1 for seen in odometry[-30:]), "the drone to arrive")

    twist = TwistStamped()
    twist.twist.linear.y = 0.5
    graph.repeat(twist, "goal_twist")
    graph.wait(lambda: odometry[-1].pose.pose.position.y > there[1] + 0.1, "the drone to heed the goal's velocity")

    move(goal, (5.0, 0.0, 1.0))
    status = graph.wait_for_status(state="fault", fault="invalid_goal", airborne="false")
    assert "outside the fence" in status["fault_detail"]
    pose = odometry[-1].pose.pose
    assert pose.position.z < 0.03 and math.hypot(pose.orientation.x, pose.orientation.y) < 0.05
