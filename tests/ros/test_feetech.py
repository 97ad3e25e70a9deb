"""The policy node with the Feetech driver, in real time. The test is a camera that is never wrong."""

import json
import math
import os
import subprocess

import pytest
from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import JointState

from robotrl.runtime.policy import Policy
from tests.ros.harness import ROOT
from tests.ros.launch_files import launch
from tests.support.feetech import RANGES, cube_and_goal

POLICY = "so101-pick"
RISE_S = 0.2  # in the profile that the arm's process writes
EPISODE_S, HOLD_S, TOLERANCE = 6.0, 0.5, 0.02  # the task's own test of success


def pose(place):
    message = PoseStamped()
    message.pose.position.x, message.pose.position.y, message.pose.position.z = place
    message.pose.orientation.w = 1.0
    return message


class Table:
    """The arm's process, the node that drives it, and the camera above them."""

    def __init__(self, graph, workspace, process):
        self.graph, self._process, self.seen = graph, process, []
        launch(graph, workspace, "so101", policy=POLICY, **json.loads(process.stdout.readline()))
        goals, objects = (graph.node.create_publisher(PoseStamped, f"{x}_pose", 1) for x in ("goal", "object"))
        graph.node.create_timer(0.02, lambda: objects.publish(pose(self.ask()["cube"])))
        self._goal = None
        graph.node.create_timer(0.1, lambda: self._goal and goals.publish(pose(self._goal)))

    def ask(self, **request):
        print(json.dumps(request), file=self._process.stdin, flush=True)
        self.seen.append(json.loads(self._process.stdout.readline()))
        return self.seen[-1]

    def picks(self, seed):
        """One episode, which ends with a stop."""
        graph, (cube, goal) = self.graph, cube_and_goal(Policy(POLICY), seed)
        self.ask(cube=cube, heading=seed)
        self._goal, placed = goal, len(self.seen)
        graph.wait(lambda: len(self.seen) > placed + 10, "the camera to show the new cube")
        graph.start(until=None)
        ends = self.ask()["time"] + RISE_S + EPISODE_S
        graph.wait(lambda: self.seen[-1]["time"] > ends or graph.status()["state"] == "fault", "the episode's end")
        assert graph.status()["state"] == "running", graph.status()
        picked = all(math.dist(seen["cube"], goal) < TOLERANCE for seen in self.seen if seen["time"] > ends - HOLD_S)
        assert graph.call("/policy/stop").success
        graph.wait_for_status(state="idle")
        return picked


@pytest.fixture
def table(graph, workspace, tmp_path):
    python = os.environ.get("ROBOTRL_PYTHON", ROOT / ".venv" / "bin" / "python")
    command = [python, "-E", "-m", "tests.ros.so101_process", tmp_path]
    with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Table(graph, workspace, process)
        finally:
            process.kill()


@pytest.mark.slow
def test_the_arm_picks_the_cube_and_keeps_it(graph, table):
    joint_states = graph.record(JointState, "joint_states")
    graph.wait(lambda: joint_states, "the arm's state")
    assert joint_states[-1].name == list(RANGES)
    graph.wait(lambda: list(joint_states[-1].position) == pytest.approx(table.ask()["joints"], abs=0.02), "its angles")

    assert any(table.picks(seed) for seed in range(6))  # a policy misses now and then

    held_at = table.ask()["cube"]
    table.ask(unplug=True)
    assert "is its cable plugged in?" in graph.wait_for_status(fault="stale_signal")["fault_detail"]
    assert held_at[2] > 0.03 and math.dist(table.ask(skip=3.0)["cube"], held_at) < 0.005
