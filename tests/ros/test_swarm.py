"""Namespaced drones that hear each other, as separate processes on simulated time."""

import itertools
import math
import os
import signal

import pytest
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry

from robotrl.errors import InputError
from tests.ros.harness import patient_profile
from tests.ros.launch_files import launch_swarm, swarm_module, swarm_plan

TOUCH = 0.142  # metres between the centres of two Crazyflies


def position(message):
    point = message.pose.pose.position
    return point.x, point.y, point.z


def least_distance(tracks):
    moments = [{(one.header.stamp.sec, one.header.stamp.nanosec): position(one) for one in track} for track in tracks]
    pairs = itertools.combinations(moments, 2)
    return min(math.dist(one[stamp], other[stamp]) for one, other in pairs for stamp in one.keys() & other.keys())


@pytest.mark.slow
def test_three_drones_swap_places_and_land_when_one_falls_silent(graph, workspace, tmp_path):
    # In a row, so that whoever flew straight would meet another head on.
    starts, goals, names = (-1.2, 0.0, 1.2), (1.2, -1.2, 0.0), [f"/drone_{number}" for number in (1, 2, 3)]
    places = " ".join(f"{x},0" for x in starts)
    profile = patient_profile(tmp_path, limits={"max_neighbor_age": 3.0})
    nodes = launch_swarm(graph, workspace, places=places, pillars="0,1.4,0.2", profile=profile)
    publishers = [graph.node.create_publisher(PoseStamped, f"{name}/goal_pose", 1) for name in names]
    for name in names:
        graph.wait_for_status(f"{name}/policy", state="idle", fault="", warning="")
    for name in names:
        graph.start(f"{name}/policy", until=None)
    tracks = [graph.record(Odometry, f"{name}/odom") for name in names]
    for name in names:
        graph.wait_for_status(f"{name}/policy", state="running")
    graph.wait(lambda: all(tracks), "odometry")

    def send_goals():
        for publisher, x in zip(publishers, goals, strict=True):
            goal = PoseStamped()
            goal.pose.position.x, goal.pose.position.z = x, 0.8
            publisher.publish(goal)

    def misses():
        return [math.dist(position(track[-1]), (x, 0, 0.8)) for track, x in zip(tracks, goals, strict=True)]

    graph.node.create_timer(0.2, send_goals)
    graph.wait(lambda: max(misses()) < 0.2, "all to arrive")
    print(f"least distance {least_distance(tracks):.3f} m")
    assert least_distance(tracks) > TOUCH

    os.kill(nodes["/drone_3"].pid, signal.SIGKILL)
    status = graph.wait_for_status("/drone_1/policy", state="fault")
    assert "the neighbour 'drone_3' has fallen silent in the air" in status["fault_detail"]
    graph.wait(lambda: position(tracks[0][-1])[2] < 0.5, "it to be landing")


def test_real_drones_have_a_profile_each_and_no_simulation():
    nodes = swarm_plan(profiles="a.yaml 'my drone.yaml'", namespace="lab", log="logs")
    assert [(node.namespace, node.parameters["profile"], node.parameters["log"]) for node in nodes] == [
        ("/lab/drone_1", "a.yaml", "logs/drone_1"),
        ("/lab/drone_2", "my drone.yaml", "logs/drone_2"),
    ]
    for node in nodes:
        assert node.remappings["neighbors"] == "/lab/neighbors"
        assert node.parameters["expected_neighbors"] == 1 and node.parameters["use_sim_time"] is False


@pytest.mark.parametrize("given", [{"drones": "0"}, {"drones": "many"}, {"profiles": "'a"}, {"dry_run": "yse"}])
def test_bad_arguments_are_refused(given):
    with pytest.raises(InputError):
        swarm_plan(**given)


@pytest.mark.parametrize("text", ["1", "1, 2", "1,nan", "1,2,3"])
def test_places_are_pairs_of_numbers(text):
    with pytest.raises(InputError, match="each of places is 2 numbers"):
        swarm_module().rows_of(text, 2, "places")
