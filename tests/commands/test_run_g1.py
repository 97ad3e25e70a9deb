"""`robotrl run` against the simulated G1 over DDS, on Unitree's model, with a person at the remote."""

import time

import numpy as np
import pytest

pytest.importorskip("cyclonedds", reason="cyclonedds is not installed: see .ci/unitree.sh")

from tests.commands.test_run_unitree import outcome, running
from tests.support.unitree import simulated
from tests.support.waiting import wait_until

STANDING = 0.65  # metres, of the pelvis


def press_until(g1, button, condition, what):
    def press():
        for buttons in ([button], []):
            g1.remote(*buttons)
            time.sleep(0.1)
        return condition()

    wait_until(press, what)


def pause(g1, seconds):
    until = g1.simulator.time + seconds
    wait_until(lambda: g1.simulator.time > until, f"{seconds} s are simulated")


@pytest.mark.slow
def test_the_g1_is_lowered_walks_and_stands_until_its_rope_is_taken_up(shared, tmp_path):
    with simulated("g1", shared / "robots" / "g1" / "g1_29dof.xml") as g1:
        hoist, profile = g1.simulator.hoist, g1.profile(tmp_path, rise=0.6, settle=0.3, fade=0.2)
        flags = "--start", "--wait", "60", "--command", "0.5", "0", "0", "--duration", "5"
        with running("g1-walk", profile, *flags) as process:
            wait_until(lambda: hoist.landed, "it is on its feet")
            pause(g1, 0.5)
            assert hoist.landed  # --start has not run the policy
            press_until(g1, "start", lambda: hoist.slack, "the policy runs")
            pause(g1, 1.2)
            twist = g1.mean_twist(1.8)
            print(f"twist {twist}")
            np.testing.assert_allclose(twist, [0.5, 0, 0], atol=0.2)

            wait_until(lambda: np.abs(g1.mean_twist(0.6)).max() < 0.15, "it stands")
            pause(g1, 0.5)
            assert hoist.slack and g1.height > STANDING and process.poll() is None  # --duration has not let it sink
            press_until(g1, "A", lambda: not hoist.slack, "it goes soft")
            result = outcome(process)
        assert (result["status"], result["state"]) == (0, "idle")
        assert g1.damped and g1.robot.rejected == 0
