"""How often a camera policy pushes the cube to its goal through ROS topics, on simulated time.

.venv-ros/bin/python -m benchmarks.camera_topics [--policy so101-push-camera] [--episodes 20]

The sim and policy nodes are separate processes, as sim.launch.xml starts them. Each episode goes on from where the last
left the cube, unless that is outside the goals' range.
"""

import argparse
import math
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from geometry_msgs.msg import PoseStamped

from robotrl.runtime.policy import Policy
from tests.ros.harness import ROOT, Graph, open_graph
from tests.ros.launch_files import launch_sim


def place(message: PoseStamped) -> tuple[float, float]:
    return message.pose.position.x, message.pose.position.y


def seconds(message: PoseStamped) -> float:
    return message.header.stamp.sec + message.header.stamp.nanosec / 1e9


def push(graph: Graph, policy: Policy, episodes: int) -> None:
    task, random = policy.manifest.task_settings, np.random.default_rng(0)
    low, high = np.transpose(policy.manifest.command_ranges["goal_pos"][:2])
    cube, goal, outcomes = graph.record(PoseStamped, "object_pose"), PoseStamped(), []
    goal.pose.position.x = float(low[0])
    graph.repeat(goal, "goal_pose")
    for _ in range(episodes):
        at = place(graph.wait(lambda: cube, "the cube")[-1])
        if not ((low - task["tolerance"] < at) & (at < high + task["tolerance"])).all():
            graph.call("/sim/reset")
            at = (low + high) / 2
        while math.dist(there := random.uniform(low, high), at) < 2 * task["tolerance"]:
            pass
        goal.pose.position.x, goal.pose.position.y = there.tolist()
        graph.wait(lambda: graph.call("/policy/reset").success and graph.call("/policy/start").success, "a start")
        del graph.diagnostics[:]
        graph.wait(lambda: graph.status().get("state") in ("running", "fault"), "the policy to run")
        ends = seconds(cube[-1]) + task["episode_seconds"]
        graph.wait(lambda ends=ends: seconds(cube[-1]) > ends, "the episode's end")
        worst = max(math.dist(place(seen), there) for seen in cube if seconds(seen) > ends - task["hold_seconds"])
        outcomes.append(worst < task["tolerance"] and graph.status()["state"] == "running")
        print(f"{worst * 1e3:.0f} mm; {graph.status()['message']}", flush=True)
        graph.call("/policy/stop")
        del cube[:-1]
    print(f"{sum(outcomes)} of {episodes} succeeded")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--policy", default="so101-push-camera")
    parser.add_argument("--episodes", type=int, default=20)
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, open_graph(Path(folder)) as opened:
        build = [sys.executable, "-m", "colcon", "build", "--base-paths", ROOT / "ros2_ws" / "src"]
        subprocess.run(build, cwd=folder, capture_output=True, check=True)
        chosen = Policy(asked.policy)
        launch_sim(opened, Path(folder) / "install", policy=chosen.path.absolute())
        push(opened, chosen, asked.episodes)
