"""The `ros` driver of wheeled robots, and neighbours and obstacles, over real DDS. Time passes when a test says so."""

import contextlib
import dataclasses
import importlib.machinery
import math
import os
import signal
import sys
import types

import numpy as np
import pytest
import rclpy
from geometry_msgs.msg import PoseStamped, Transform, TransformStamped, Twist, TwistStamped
from nav_msgs.msg import Odometry
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from sensor_msgs.msg import LaserScan, MultiDOFJointState
from visualization_msgs.msg import Marker, MarkerArray

from robotrl.drivers.controller import open_controller
from robotrl.drivers.ros.frames import Frames
from robotrl.drivers.ros.markers import Markers
from robotrl.runtime.driver import Setup
from robotrl.runtime.loop import ManualClock
from robotrl.runtime.policy import Policy
from robotrl.runtime.profile import load_profile
from robotrl.runtime.rotations import quat_from_rpy
from tests.ros.harness import TIMEOUT, patient_profile
from tests.ros.launch_files import launch
from tests.support.wheeled import write_wheeled_policy


def put(pose, x, y, rpy=(0, 0, 0)):
    place, turn = (pose.position, pose.orientation) if hasattr(pose, "position") else (pose.translation, pose.rotation)
    place.x, place.y = float(x), float(y)
    turn.w, turn.x, turn.y, turn.z = quat_from_rpy(rpy).tolist()


def link(parent, child, *place):
    transform = TransformStamped(child_frame_id=child)
    transform.header.frame_id = parent
    put(transform.transform, *place)
    return transform


def standing_robot(graph, scan_frame=""):
    """At x = 10, heading along y, with no IMU. Its lidar's first 30° meet something at 1 m."""
    odometry = Odometry(child_frame_id="base_footprint")
    put(odometry.pose.pose, 10, 0, (0, 0, math.pi / 2))
    ranges = [1.0] * 30 + [0.0, math.inf, math.nan] * 110
    scan = LaserScan(angle_increment=math.radians(1), range_min=0.1, range_max=8.0, ranges=ranges)
    scan.header.frame_id = scan_frame
    publisher = graph.node.create_publisher(LaserScan, "scan", qos_profile_sensor_data)
    graph.node.create_timer(0.05, lambda: publisher.publish(scan))
    graph.repeat(odometry, "odom")


@contextlib.contextmanager
def controlling(policy):
    connection = {"watchdog": False, "discovery_timeout": TIMEOUT}
    profile, policy = dataclasses.replace(load_profile("ros"), connection=connection, imu=False), Policy(policy)
    setup = Setup.for_policy(policy, profile, ManualClock(10.0))
    with open_controller(policy, setup) as (loop, _):
        yield loop


def stepped(loop):
    loop.driver.setup.clock.advance(1e-4)
    return loop.tick()


@pytest.mark.parametrize("kind", [Twist, TwistStamped])
def test_it_sends_the_type_that_the_robot_reads_and_zero_at_the_end(graph, tmp_path, kind):
    standing_robot(graph)
    messages = graph.record(kind, "base_cmd_vel")

    def last():
        twist = getattr(messages[-1], "twist", messages[-1])
        return twist.linear.x, twist.angular.z

    with controlling(write_wheeled_policy(tmp_path / "policy.onnx", always=(0.125, -0.5))) as loop:
        graph.wait(lambda: stepped(loop).fault is None, "the sensors")
        assert loop.set_goal((10, 5, 0), "odom").success and loop.start().success
        graph.wait(lambda: stepped(loop) and messages, "a command")
        assert last() == (0.125, -0.5)
    graph.wait(lambda: last() == (0, 0), "zero")


def test_transforms_place_the_lidar_and_the_goal(graph, tmp_path):
    standing_robot(graph, "laser")
    with controlling(write_wheeled_policy(tmp_path / "policy.onnx")) as loop:
        graph.wait(lambda: "from the frame 'laser' to 'base_footprint'" in str(stepped(loop).fault), "the refusal")
        assert "no transform leads from the frame 'map' to 'odom'" in loop.set_goal((1, 0, 0), "map").message
        upside_down_and_backwards = link("base_link", "laser", -0.1, 0, (math.pi, 0, math.pi))
        loop.driver.frames.note([upside_down_and_backwards, link("base_footprint", "base_link", 0, 0)])
        loop.driver.frames.note([link("map", "odom", 1, 10, (0, 0, -math.pi / 2))])
        signals = graph.wait(lambda: (step := stepped(loop)).fault is None and step.signals, "the scan")
        assert signals["goal_pos"] == pytest.approx([10, 0, 0])
        assert np.flatnonzero(signals["scan"] < 3.5).tolist() == [20, 21, 22, 23, 24]
        assert signals["scan"][24] == pytest.approx(1.1, abs=1e-3)


def test_the_watchdog_sends_zero_when_the_node_is_killed(graph, workspace, tmp_path):
    policy = write_wheeled_policy(tmp_path / "policy.onnx", always=(0.125, 0))
    node = launch(graph, workspace, "turtlebot3", policy=policy, profile=patient_profile(tmp_path, imu=False))["policy"]
    standing_robot(graph)
    commands = graph.record(TwistStamped, "cmd_vel")
    graph.repeat(PoseStamped(), "goal_pose")
    graph.start()
    graph.wait(lambda: commands and commands[-1].twist.linear.x == 0.125, "it to drive")
    graph.wait(lambda: graph.node.count_publishers("/cmd_vel") == 2, "the watchdog's publisher")
    os.kill(node.pid, signal.SIGKILL)
    graph.wait(lambda: commands[-1].twist.linear.x == 0, "zero")


def test_neighbours_and_obstacles_are_read_in_the_worlds_frame(graph, tmp_path):
    standing_robot(graph)
    people = [Odometry(child_frame_id=name) for name in ("far", "near", "middle")]
    for person, y in zip(people, (3, 1, 2), strict=True):
        put(person.pose.pose, 10, y, (0, 0, math.pi / 2))
        person.twist.twist.linear.x = 0.25
        graph.repeat(person, "neighbors")
    pillar = Marker(type=Marker.CYLINDER)
    put(pillar.pose, 9, 1)
    pillar.scale.x = pillar.scale.y = 0.5
    graph.repeat(MarkerArray(markers=[pillar, Marker(id=1, type=Marker.TEXT_VIEW_FACING)]), "obstacles")
    with controlling(write_wheeled_policy(tmp_path / "policy.onnx", neighbors=True)) as loop:

        def reads(name, rows):
            return name in (signals := stepped(loop).signals) and np.allclose(signals[name], rows, atol=0.05)

        graph.wait(lambda: reads("neighbors", [(10, y, 0, 0, 0.25, 0, 1) for y in (1, 2)]), "the nearest two")
        graph.wait(lambda: reads("obstacles", [(9, 1, 0.25, 1), (0, 0, 0, 0)]), "the pillar")
        people[0].header.frame_id = "camera"
        graph.wait(lambda: "the neighbour 'far' cannot be placed" in str(stepped(loop).fault), "the frame")


def test_a_tree_of_frames_is_walked_both_ways_and_a_loop_or_nan_is_refused():
    frames = Frames()
    frames.note(
        [link("map", "odom", 1, 0, (0, 0, math.pi / 2)), link("/odom", "base", 2, 0), link("map", "dock", 0, 5)]
    )
    for frame, place, is_outer in (("base", (2, 0), False), ("map", (0, 1), True), ("dock", (5, 1), True)):
        found = frames.locate(frame, "odom")
        assert found.of(np.zeros(3))[:2] == pytest.approx(place) and found.is_outer == is_outer
    frames.note([link("a", "b", 0, 0), link("b", "a", 0, 0), link("odom", "base", math.nan, 0)])
    assert "no transform" in frames.locate("a", "odom") and "not finite" in frames.locate("base", "odom")


def test_transforms_that_were_latched_before_it_listened_are_heard(graph, monkeypatch):
    """Not every build of ROS has tf2_msgs, so another message with a list of `transforms` takes its place."""
    for name in ("tf2_msgs", "tf2_msgs.msg"):
        spec = importlib.machinery.ModuleSpec(name, None)
        monkeypatch.setitem(sys.modules, name, types.SimpleNamespace(__spec__=spec, TFMessage=MultiDOFJointState))
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    graph.node.create_publisher(MultiDOFJointState, "tf_static", latched).publish(
        MultiDOFJointState(transforms=[Transform()])
    )
    graph.repeat(MultiDOFJointState(transforms=[Transform()] * 2), "tf")
    frames, counts, node = Frames(), set(), rclpy.create_node("listener", context=graph.context)
    frames.note = lambda transforms: counts.add(len(transforms))
    frames.listen(node, "/tf", "/tf_static")
    graph.wait(lambda: frames.poll() or counts == {1, 2}, "both topics")
    assert "(/tf has none)" in frames.locate("map", "odom")
    node.destroy_node()


def test_markers_last_as_in_rviz():
    markers, box = Markers(Frames(), "odom"), Marker(type=Marker.CUBE)
    box.scale.x, box.scale.y, box.scale.z, box.lifetime.sec = 0.6, 0.8, 9.0, 2
    markers.note(box, 0.0), markers.note(Marker(ns="other", type=Marker.SPHERE), 0.0)
    assert [radius for *_, radius in markers.cylinders(1.0)] == pytest.approx([0.5, 0])
    assert len(markers.cylinders(3.0)) == 1
    box.scale.x = math.nan
    markers.note(box, 3.0)
    assert "no finite pose and size" in markers.cylinders(3.0)
    markers.note(Marker(action=Marker.DELETE), 3.0)
    assert len(markers.cylinders(3.0)) == 1
    markers.note(Marker(action=Marker.DELETEALL), 3.0)
    assert markers.cylinders(3.0) == []
