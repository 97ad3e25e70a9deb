import pytest
from geometry_msgs.msg import Twist
from sensor_msgs.msg import Joy

from tests.ros.harness import patient_profile
from tests.ros.launch_files import launch
from tests.ros.scripted_robot import ScriptedRobot

A, B, X, BACK, LEFT_SHOULDER = 0, 1, 2, 4, 9


def test_a_game_controller_starts_steers_and_stops(graph, workspace, policy_file, tmp_path):
    launch(graph, workspace, "robot", policy=policy_file, profile=patient_profile(tmp_path), namespace="dog")
    launch(graph, workspace, "teleop", driver="false", forward_speed=1, namespace="dog")
    robot, cmd_vel = ScriptedRobot(graph, "/dog/"), graph.record(Twist, "/dog/cmd_vel")
    joy = Joy(axes=[-1.0, 0.5, 0.25, 0.0, 0.0, 0.0])

    def hold(*buttons):
        joy.buttons = [int(button in buttons) for button in range(15)]

    def press(buttons, **status):
        """And again, since a press is lost until the two nodes have discovered each other."""
        hold(*buttons)
        again = graph.node.create_timer(2.0, lambda: hold() if any(joy.buttons) else hold(*buttons))
        graph.wait_for_status("/dog/policy", **status)
        again.cancel()

    hold(A, LEFT_SHOULDER)
    graph.wait_for_status("/dog/policy", state="idle", fault="")
    graph.repeat(joy, "/dog/joy")
    graph.wait(lambda: len(cmd_vel) > 20, "steering")
    assert (cmd_vel[-1].linear.x, cmd_vel[-1].linear.y, cmd_vel[-1].angular.z) == pytest.approx((0.5, -0.3, 0.2))
    assert not robot.commands, "a button that was down from the beginning is no press"
    hold()
    graph.wait(lambda: cmd_vel[-1] == Twist(), "a zero on release")

    press([A], state="running")
    press([X], state="idle")
    press([A, B], state="fault", fault="estop")
    press([BACK], state="idle")
