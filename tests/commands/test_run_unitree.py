"""`robotrl run`, as a process of its own, against the simulated Go2 over DDS."""

import contextlib
import dataclasses
import json
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

pytest.importorskip("cyclonedds", reason="cyclonedds is not installed: see .ci/unitree.sh")

from robotrl.assess.simulator import Conditions
from robotrl.drivers.unitree import dds
from robotrl.drivers.unitree.messages import GO2, crc
from robotrl.runtime.profile import load_profile, save_profile
from tests.support.policies import write_policy
from tests.support.unitree import WRONG_IMU, WRONG_WIRING, simulated_go2
from tests.support.waiting import wait_until

LYING, STANDING = 0.15, 0.22  # metres, of the base


@contextlib.contextmanager
def running(policy, profile, *flags):
    command = [sys.executable, "-m", "robotrl", "run", policy, "--profile", profile, "--json", *flags]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


def outcome(process):
    return json.loads(process.communicate(timeout=120)[0]) | {"status": process.returncode}


def changed(path, **changes):
    save_profile(dataclasses.replace(load_profile(path), **changes), path)
    return path


def stiff(go2):
    return go2.commands and go2.commands[-1][1]["kp"].all()


@pytest.fixture
def swaying(tmp_path):
    write_policy(tmp_path / "policy.onnx")
    return tmp_path / "policy.onnx"


@pytest.mark.slow
def test_the_go2_stands_up_walks_and_lies_down(makers_go2, tmp_path):
    flags = "--start", "--wait", "60", "--command", "0.5", "0", "0", "--duration", "6"
    with simulated_go2(makers_go2) as go2:
        assert go2.height < LYING
        with running("go2-walk", go2.profile(tmp_path), *flags) as process:
            wait_until(lambda: go2.height > STANDING, "it stands")
            wait_until(lambda: go2.simulator.base_pos[0] > 0.3, "it walks")
            twist = go2.mean_twist(2)
            result = outcome(process)
        assert (result["status"], result["state"]) == (0, "idle")
        np.testing.assert_allclose(twist, [0.5, 0, 0], atol=0.15)
        assert go2.height < LYING and go2.simulator.tilt < 0.3 and go2.damped
        assert go2.robot.released and go2.robot.rejected == 0


@pytest.mark.slow
def test_the_remote_drives_a_robot_wired_wrongly_once_the_profile_says_how(makers_go2, tmp_path):
    with simulated_go2(makers_go2, wiring=WRONG_WIRING, conditions=Conditions(imu_rpy_deg=WRONG_IMU)) as go2:
        joints = load_profile("go2").joints
        for motor, name, sign, offset in zip(GO2.joints, *WRONG_WIRING.values(), strict=True):
            joints[name] = dataclasses.replace(joints[name], motor=motor, sign=sign, offset=offset)
        with running("go2-walk", changed(go2.profile(tmp_path), joints=joints, imu_rpy_deg=WRONG_IMU)) as process:

            def press_start():
                for buttons in (["start"], []):
                    go2.remote(*buttons)
                    time.sleep(0.2)
                return go2.commands

            wait_until(press_start, "the start button is heard")
            wait_until(lambda: go2.height > STANDING, "it stands")
            go2.remote(forward=0.5, turn=-0.5)
            wait_until(lambda: go2.mean_twist(0.5)[0] > 0.35, "it walks")
            np.testing.assert_allclose(go2.mean_twist(2), [0.5, 0, -0.5], atol=0.2)
            go2.remote("B")
            result = outcome(process)
        assert (result["status"], result["fault"]) == (1, "estop") and go2.damped


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=lambda blow: blow.name)
def test_the_watchdog_damps_the_robot(swaying, tmp_path, blow):
    with simulated_go2() as go2, running(swaying, go2.profile(tmp_path), "--start", "--wait", "60") as process:
        wait_until(lambda: go2.height > STANDING and stiff(go2), "it stands")
        process.send_signal(blow)
        wait_until(lambda: go2.damped, "the stop is on the wire")
        assert (go2.commands[-1][1]["kd"] == load_profile("go2").damping).all()
        first_stop = len(go2.commands)
        if blow == signal.SIGSTOP:
            process.send_signal(signal.SIGCONT)
            assert outcome(process)["fault"] in ("watchdog", "deadline")
        process.communicate(timeout=60)
        wait_until(lambda: go2.height < STANDING, "it sinks")
        # A process frozen in the middle of a write finishes that one.
        assert go2.damped and sum(motors["kp"].any() for _, motors in go2.commands[first_stop:]) <= 1
        assert go2.robot.rejected == 0


def test_a_second_publisher_ends_in_the_safe_stop(swaying, tmp_path):
    with (
        simulated_go2() as go2,
        running(swaying, go2.profile(tmp_path), "--start", "--wait", "60") as process,
        contextlib.closing(dds.Participant("lo", go2.domain)) as other,
    ):
        rival, command = dds.Outbox(other, dds.COMMAND_TOPIC, GO2.low_cmd), GO2.idle_command()
        command["crc"] = crc(command)
        wait_until(lambda: stiff(go2), "it rises")
        wait_until(lambda: go2.damped or rival.send(command), "the stop is on the wire")
        assert outcome(process)["fault"] == "second_publisher"


def test_a_dry_run_sends_nothing(swaying, tmp_path):
    with simulated_go2() as go2, running(swaying, go2.profile(tmp_path), "--dry-run", "--duration", "0.3") as process:
        result = outcome(process)
        assert result["status"] == 0 and result["running_seconds"] >= 0.3
        assert not go2.robot.released and not go2.commands and go2.robot.rejected == 0


def test_a_standing_robot_is_not_dropped(makers_go2, swaying, tmp_path):
    with (
        simulated_go2(makers_go2, start="standing") as go2,
        running(swaying, go2.profile(tmp_path), "--start", "--wait", "60") as process,
    ):
        result = outcome(process)
        assert result["status"] == 1 and "holds the robot up" in result["fault_detail"]
        assert not go2.robot.released and go2.height > STANDING
