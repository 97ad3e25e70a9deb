"""The policy node with Unitree's driver: Cyclone DDS and rclpy in one process."""

import json
import os
import select
import subprocess

import pytest
from geometry_msgs.msg import Twist
from sensor_msgs.msg import Imu, JointState

from tests.ros.harness import ROOT
from tests.ros.launch_files import launch
from tests.support.policies import JOINTS

pytest.importorskip("cyclonedds", reason="cyclonedds is not installed: see .ci/unitree.sh")


@pytest.fixture
def go2(graph, makers_go2):
    yield from served(graph, "go2", makers_go2)


@pytest.fixture
def g1(graph, shared):
    yield from served(graph, "g1", shared / "robots" / "g1" / "g1_29dof.xml")


def served(graph, name, model):
    """A function that asks the robot's process, with the path of a profile that reaches it."""
    python = os.environ.get("ROBOTRL_PYTHON", ROOT / ".venv" / "bin" / "python")
    command = [python, "-E", "-m", "tests.ros.unitree_process", name, model, graph.folder]
    with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def answer():
            graph.wait(lambda: select.select([process.stdout], [], [], 0)[0], "the simulated robot")
            return json.loads(process.stdout.readline())

        def ask(**request):
            print(json.dumps(request), file=process.stdin, flush=True)
            return answer()

        try:
            ask.profile = answer()
            yield ask
        finally:
            process.kill()


@pytest.mark.slow
def test_the_go2_stands_up_walks_and_lies_down(graph, workspace, go2):
    launch(graph, workspace, "go2", interface="lo", profile=go2.profile)
    joint_states, imu = graph.record(JointState, "joint_states"), graph.record(Imu, "imu")
    graph.wait(lambda: joint_states and imu, "the robot's state")
    assert joint_states[-1].name == list(JOINTS)
    assert max(joint_states[-1].position[2::3]) < -2.5
    assert abs(imu[-1].orientation.w) > 0.99
    before = go2()
    assert before["commands"] == 0
    assert before["height"] < 0.15

    twist = Twist()
    twist.linear.x = 0.5
    graph.repeat(twist, "cmd_vel")
    graph.start()
    go2(seconds=1.5)
    walking = go2(seconds=3.0)
    print(f"twist {walking['twist']}")
    assert walking["twist"] == pytest.approx([0.5, 0, 0], abs=0.15)
    assert walking["height"] > 0.22

    assert graph.call("/policy/stop").success
    graph.wait_for_status(state="idle", fault="")
    graph.wait(lambda: go2()["damped"], "it to be damped")
    assert go2()["height"] < 0.15


@pytest.mark.slow
def test_the_g1_is_started_twice_walks_and_is_stopped_twice(graph, workspace, g1):
    launch(graph, workspace, "g1", interface="lo", profile=g1.profile)
    twist = Twist()
    twist.linear.x = 0.5
    graph.repeat(twist, "cmd_vel")
    graph.start(until="ready")
    assert "lower it" in graph.status()["message"]
    graph.wait(lambda: g1(seconds=0.1)["hoist"] == "steadying", "it to be lowered")
    g1(seconds=0.3)

    assert graph.call("/policy/start").success
    graph.wait(lambda: g1(seconds=0.2)["twist"][0] > 0.3, "it to walk")
    walking = g1(seconds=1.2)
    assert walking["hoist"] == "slack" and walking["twist"] == pytest.approx([0.5, 0, 0], abs=0.25)

    assert graph.call("/policy/stop").success
    graph.wait_for_status(state="standing")
    assert g1()["hoist"] == "slack" and graph.call("/policy/stop").success
    graph.wait_for_status(state="idle", fault="")
    graph.wait(lambda: g1()["damped"], "it to be damped")


@pytest.mark.slow
def test_the_robots_own_faults_are_named(graph, workspace, go2, policy_file):
    launch(graph, workspace, "go2", interface="lo", profile=go2.profile, policy=policy_file)
    for fault, report in (
        ("motor_heat", {"temperature": 95}),
        ("motor_error", {"error": 4}),
        ("low_battery", {"charge": 3}),
    ):
        graph.start()
        go2(**report)
        status = graph.wait_for_status(state="fault")
        assert status["fault"] == fault
        assert ("battery" if fault == "low_battery" else "FR_hip_joint") in status["fault_detail"]
        graph.wait(lambda: go2()["damped"], "the safe stop")
        assert graph.call("/policy/reset").success
