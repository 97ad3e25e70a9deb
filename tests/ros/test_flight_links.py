"""The policy node flies the shipped policies through real cflib and pymavlink, from the shipped launch files."""

import contextlib
import json
import math
import os
import subprocess
import threading

import pytest
from geometry_msgs.msg import PoseStamped

from tests.ros.harness import ROOT, patient_profile
from tests.ros.launch_files import launch
from tests.support.links import LINKS

CFLIB = ROOT / ".venv-ros" / "crazyflie"  # with its numpy 2: see .ci/ros.sh
GOAL = (0.6, -0.4, 0.9)

pytest.importorskip("pymavlink", reason="pymavlink is not installed: see .ci/ros.sh")
if not CFLIB.is_dir():
    pytest.importorskip("cflib", reason="cflib is not installed: see .ci/ros.sh")


@contextlib.contextmanager
def simulated(link):
    """Its newest report."""
    python = os.environ.get("ROBOTRL_PYTHON", ROOT / ".venv" / "bin" / "python")
    command, report = [python, "-E", "-m", "tests.ros.drone_process", link], {}
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        reader = threading.Thread(target=lambda: [report.update(json.loads(line)) for line in process.stdout])
        reader.start()
        try:
            yield report
        finally:
            process.kill()
            reader.join()


@pytest.fixture
def vehicles():
    """They fly at the same time, each in the namespace of its link, since a flight is mostly waiting."""
    with simulated("crazyflie") as crazyflie, simulated("px4") as px4:
        yield {"crazyflie": crazyflie, "px4": px4}


def launch_node(graph, workspace, link, connection):
    robot = LINKS[link][0]
    with pytest.MonkeyPatch.context() as patch:
        if link == "crazyflie":
            patch.setenv("PYTHONPATH", str(CFLIB), prepend=os.pathsep)
        launch(graph, workspace, robot, profile=patient_profile(graph.folder, robot), namespace=link, **connection)


@pytest.mark.slow
def test_each_takes_off_follows_goal_pose_and_lands(vehicles, graph, workspace):
    def wait_for_all(condition, what):
        graph.wait(lambda: all(map(condition, vehicles.values())), what)

    wait_for_all(bool, "the simulated vehicles")
    for link, vehicle in vehicles.items():
        launch_node(graph, workspace, link, vehicle["connection"])
    for link, vehicle in vehicles.items():
        graph.wait_for_status(f"/{link}/policy", state="idle", fault="")
        assert vehicle["on_ground"] and not vehicle["obeying"]
        graph.start(f"/{link}/policy", until=None)

    pose = PoseStamped()
    pose.pose.position.x, pose.pose.position.y, pose.pose.position.z = GOAL
    for link, vehicle in vehicles.items():
        graph.wait_for_status(f"/{link}/policy", state="running")
        graph.wait(lambda vehicle=vehicle: vehicle["position"][2] > 0.2, "it to be in the air")
        graph.repeat(pose, f"/{link}/goal_pose")
    wait_for_all(lambda vehicle: math.dist(vehicle["position"], GOAL) < 0.1, "the goal")
    reached = {link: vehicle["time"] for link, vehicle in vehicles.items()}
    for link, vehicle in vehicles.items():
        graph.wait(lambda link=link: vehicles[link]["time"] > reached[link] + 1.0, "a second to pass")
        print(f"{link}: {100 * math.dist(vehicle['position'], GOAL):.1f} cm from the goal")
        assert math.dist(vehicle["position"], GOAL) < 0.1, link
        assert graph.call(f"/{link}/policy/stop").success

    for link in vehicles:
        graph.wait_for_status(f"/{link}/policy", state="idle", airborne="false")
    wait_for_all(lambda vehicle: vehicle["on_ground"] and not vehicle["obeying"], "the rotors to stop")
    for link, vehicle in vehicles.items():
        print(f"{link}: met the ground at {vehicle['hardest_landing']:.2f} m/s")
        assert 0 < vehicle["hardest_landing"] < 1.0, link
        assert math.dist(vehicle["position"][:2], GOAL[:2]) < 0.3, link
        assert not vehicle["status"].startswith(("armed", "locked", "crashed"))
