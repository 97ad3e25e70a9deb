"""A real controller process, really killed. Its robot is a file to which every command is appended."""

import contextlib
import dataclasses
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

from robotrl.errors import InputError
from robotrl.runtime.profile import Joint, Profile, Thresholds
from robotrl.runtime.step import State
from tests.support.flight_rigs import FlightRig, ForgetfulLift, flight_profile
from tests.support.policies import JOINTS, MANIFEST, write_drone_policy, write_policy
from tests.support.rigs import QUICK, ForgetfulPuppet, Rig
from tests.support.waiting import wait_until

CONTROLLER = """
import sys
from robotrl.runtime.driver import Setup
from robotrl.runtime.loop import ControlLoop
from robotrl.runtime.policy import Policy
from robotrl.runtime.profile import Profile, Thresholds
from tests.support.rigs import QUICK, ForgetfulPuppet

policy, patient = Policy(sys.argv[1]), Thresholds(max_age=1, max_lateness=1)
profile = Profile("puppet", connection={"journal": sys.argv[2]}, limits=patient, ramps=QUICK)
with ControlLoop(policy, ForgetfulPuppet(Setup.for_policy(policy, profile))) as loop, loop.stopping_on_signals():
    loop.start()
    loop.run()
print(loop.fault)
"""


@pytest.fixture(scope="module")
def policy(tmp_path_factory):
    return write_policy(tmp_path_factory.mktemp("policy") / "policy.onnx")


@pytest.fixture
def journal(tmp_path):
    (tmp_path / "journal").touch()
    return tmp_path / "journal"


def commands(journal, watchdog):
    entries = map(json.loads, journal.read_text().split("\n")[:-1])
    return [entry for entry in entries if entry["watchdog"] is watchdog]


def is_damping(entry):
    return entry["kp"] == [0] * 12 and entry["velocity"] == [0] * 12 and entry["kd"] == [3] * 12


def has_ended(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.fixture
def controller(policy, journal):
    command = [sys.executable, "-c", CONTROLLER, policy, journal]
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], stdout=subprocess.PIPE, text=True) as process:
        try:
            wait_until(lambda: len(commands(journal, watchdog=False)) > 20)
            assert not commands(journal, watchdog=True) and not is_damping(commands(journal, watchdog=False)[-1])
            (watchdog,) = psutil.Process(process.pid).children()
            yield process
        finally:
            process.kill()
    wait_until(lambda: has_ended(watchdog))


def test_after_kill_9_the_watchdog_sends_the_stop_and_leaves(controller, journal):
    controller.kill()
    assert all(map(is_damping, wait_until(lambda: commands(journal, watchdog=True))))


def test_after_sigstop_the_watchdog_sends_the_stop_and_waking_restarts_nothing(controller, journal):
    controller.send_signal(signal.SIGSTOP)
    assert all(map(is_damping, wait_until(lambda: commands(journal, watchdog=True))))
    before = len(commands(journal, watchdog=False))
    controller.send_signal(signal.SIGCONT)
    wait_until(lambda: len(commands(journal, watchdog=False)) > before + 10)
    # One command may have been frozen on its way out.
    assert all(map(is_damping, commands(journal, watchdog=False)[before + 1 :]))


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_makes_the_controller_itself_send_the_stop(controller, journal, name):
    controller.send_signal(getattr(signal, name))
    assert controller.communicate(timeout=60)[0].strip() == f"interrupted: by {name}"
    assert is_damping(commands(journal, watchdog=False)[-1])


def test_an_arm_is_held_where_it_was_in_the_motors_own_terms(policy, journal):
    profile = Profile(
        "puppet",
        connection={"journal": str(journal), "pose": 0.5 - np.array([0.0, 1.3, -2.6] * 4)},
        joints=dict.fromkeys(JOINTS, Joint(sign=-1, offset=0.5)),
        limits=Thresholds(max_lateness=1),
        safe_stop="hold",
        ramps=QUICK,
    )
    rig = Rig(policy, profile, ForgetfulPuppet)
    with rig.loop:
        rig.running().tick(2)
        stop = wait_until(lambda: commands(journal, watchdog=True))[0]
        np.testing.assert_allclose(stop["position"], 0.5 - np.array(MANIFEST.default_joint_pos), atol=1e-6)
        assert stop["kp"] == [30] * 12 and rig.tick()[0].fault.name == "watchdog"


@pytest.mark.slow
def test_the_watchdog_lands_a_drone_before_it_leaves(tmp_path, journal):
    patient = Thresholds(max_age=9, max_lateness=9)
    profile = dataclasses.replace(flight_profile(), connection={"journal": str(journal)}, limits=patient)
    watchdog = FlightRig(write_drone_policy(tmp_path / "policy.onnx"), profile, ForgetfulLift).hovering().loop.watchdog
    watchdog.close()  # as the death of the controller does
    wait_until(lambda: not psutil.pid_exists(watchdog.pid))
    height_at_disarming, impact = json.loads(journal.read_text())
    assert height_at_disarming == 0 and 0.2 < impact < 0.55


def test_the_watchdog_is_silent_after_a_normal_stop(policy, journal):
    profile = Profile("puppet", connection={"journal": str(journal)}, limits=Thresholds(max_lateness=9), ramps=QUICK)
    rig = Rig(policy, profile, ForgetfulPuppet)
    with rig.loop:
        rig.running().loop.stop()
        rig.until(State.IDLE)
    assert not commands(journal, watchdog=True) and not psutil.pid_exists(rig.loop.watchdog.pid)


def test_losing_the_watchdog_is_a_fault_that_reset_does_not_cure(policy, journal):
    rig = Rig(policy, Profile("puppet", connection={"journal": str(journal)}, ramps=QUICK), ForgetfulPuppet)
    with rig.loop:
        rig.running()
        os.kill(rig.loop.watchdog.pid, signal.SIGKILL)
        wait_until(lambda: not psutil.pid_exists(rig.loop.watchdog.pid))
        assert wait_until(lambda: rig.tick()[0].fault).name == "watchdog" and rig.is_damping()
        assert rig.loop.reset().success and "has ended" in rig.loop.start().message


def test_a_watchdog_that_cannot_connect_refuses_the_run(policy, journal):
    profile = Profile("puppet", connection={"journal": str(journal), "refuse_watchdog": True})
    with pytest.raises(InputError, match="watchdog could not connect"):
        Rig(policy, profile, ForgetfulPuppet)


def test_a_start_waits_until_the_watchdog_has_found_the_robot(policy, tmp_path, monkeypatch):
    robot = tmp_path / "journal"
    rig = Rig(policy, Profile("puppet", connection={"journal": str(robot)}, ramps=QUICK), ForgetfulPuppet)
    with rig.loop:
        rig.tick()
        with monkeypatch.context() as patch:
            patch.setattr("robotrl.runtime.watchdog.DISCOVERY_SECONDS", 0.1)
            assert "watchdog does not reach the robot" in rig.loop.start().message
        rig.tick()
        assert not rig.sent
        robot.touch()
        assert rig.loop.reset().success and rig.loop.start().success
