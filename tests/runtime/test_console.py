"""The keys for goals and objects. tests/commands/test_run.py presses the others on a real terminal."""

import os
import pty

import pytest

from robotrl.runtime.console import Console, status_line
from robotrl.runtime.profile import Profile
from robotrl.runtime.step import State
from tests.support.flight_rigs import FlightRig
from tests.support.policies import write_arm_policy, write_drone_policy
from tests.support.rigs import QUICK, ArmPuppet, Rig


@pytest.fixture
def keyboard(monkeypatch):
    """Opens a console on a rig, and gives a function that types and returns the next status line."""
    keys, terminal = pty.openpty()

    def attach(rig):
        console = Console(rig.loop)

        def press(text):
            with console.opened():
                os.write(keys, text.encode())
                console.listen(30)
            rig.tick()
            return status_line(rig.loop)

        return press

    with os.fdopen(terminal) as stdin:
        monkeypatch.setattr("sys.stdin", stdin)
        yield attach
    os.close(keys)


def test_an_arms_goal_and_object_are_typed_and_nudged(keyboard, tmp_path, capsys):
    rig = Rig(write_arm_policy(tmp_path / "policy.onnx"), Profile("puppet", ramps=QUICK), ArmPuppet)
    press = keyboard(rig)
    assert "object +0.15 -0.05 +0.01" in press("o0.15,-.055\x7f,0.01\n")
    assert "goal +0.22 +0.00 +0.10" in press("W")
    assert "goal +0.25 +0.05 +0.00" in press("g0.25,0.05,0\nEE")
    press("g1,2\n")
    assert "refused: the goal is three numbers" in capsys.readouterr().err and rig.loop.state is State.IDLE
    rig.running()
    assert press("g0.2 ").endswith("estop")


def test_a_drones_goal_sets_out_from_where_it_hovers_and_k_cuts_the_rotors(keyboard, tmp_path):
    rig = FlightRig(write_drone_policy(tmp_path / "policy.onnx")).hovering()
    press = keyboard(rig)
    assert "goal +0.00 +0.00 +0.70 | at +0.00 +0.00 +0.50" in press("Qk")
    assert rig.driver.armed and press("K").endswith("estop") and not rig.driver.armed
