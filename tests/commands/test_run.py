import contextlib
import json
import os
import pty
import select
import shutil
import signal
import subprocess
import sys
import termios

import pytest

from robotrl.cli import main
from tests.support.policies import write_policy
from tests.support.waiting import wait_until

# In real time, on a machine that may be busy.
PROFILE = """
driver: sim
limits: {max_age: 5, max_lateness: 5, command_timeout: 5}
ramps: {rise: 0.6, settle: 0.1, lower: 0.4, fade: 0.1}
"""


@pytest.fixture
def arguments(tmp_path):
    (tmp_path / "profile.yaml").write_text(PROFILE)
    return ["run", str(write_policy(tmp_path / "policy.onnx")), "--profile", str(tmp_path / "profile.yaml")]


def figures(capfd, arguments, status):
    assert main([*arguments, "--json"]) == status
    return json.loads(capfd.readouterr().out)


@contextlib.contextmanager
def launched(arguments, **streams):
    with subprocess.Popen([sys.executable, "-m", "robotrl", *arguments], **streams) as process:
        try:
            yield process
        finally:
            process.kill()


def test_it_runs_and_records_without_a_terminal_or_torch(arguments, tmp_path, makers_go2):
    flags = ["--start", "--command", "0.5", "0", "-0.5", "--duration", "0.3", "--json", "--log", tmp_path / "log"]
    script = "import sys; from robotrl.cli import main; sys.exit(main() or 'torch' in sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments, *flags, "--model", makers_go2],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    assert found["state"] == "idle" and found["fault"] is None and found["running_seconds"] >= 0.3
    assert "running" in done.stderr and list((tmp_path / "log").glob("*.mcap"))


def test_a_dry_run_starts_by_itself(arguments, capfd):
    assert figures(capfd, [*arguments, "--dry-run", "--duration", "0.1"], 0)["inference_mean_ms"] > 0


def test_a_run_folder_is_simulated_with_its_own_robot(arguments, tmp_path, capfd, go2):
    shutil.copytree(go2.folder, tmp_path / "robot")
    description = tmp_path / "robot" / "robot.yaml"
    description.write_text(description.read_text().replace("name: go2", "name: rover"))
    write_policy(tmp_path / "policy.onnx", robot="rover")
    assert figures(capfd, [*arguments, "--dry-run", "--duration", "0.1"], 0)["fault"] is None


def test_a_fault_exits_with_1_and_its_name(arguments, tmp_path, capfd):
    (tmp_path / "profile.yaml").write_text(PROFILE.replace("max_age", "torque_factor: 0.01, max_age"))
    found = figures(capfd, [*arguments, "--start"], 1)
    assert (found["state"], found["fault"]) == ("fault", "torque")


def test_a_robot_that_is_never_ready_exits_with_1_and_the_reason(arguments, capfd):
    found = figures(capfd, [*arguments, "--start", "--wait", "0.2", "--hold-to-run"], 1)
    assert (found["state"], found["fault"]) == ("idle", "hold_released")


def test_a_driver_that_raises_is_a_fault_and_no_traceback(arguments, capfd, monkeypatch):
    monkeypatch.setattr("robotrl.assess.simulator.SimDriver.write", lambda *_: os.read(-1, 1))
    assert "OSError" in figures(capfd, [*arguments, "--start"], 1)["fault_detail"]


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--profile", "simm"], "did you mean 'sim'"),
        (["--profile", "go2"], "no connection.interface"),
        (["--profile", "go2", "--model", "a.xml"], "--model is for the sim driver"),
        (["--connect", "dellay=1"], "did you mean 'delay'"),
        (["--model", "absent.xml"], "cannot read absent.xml"),
        (["--command", "nan", "0", "0"], "command must be a finite number"),
        (["--goal", "0", "0", "1"], "--goal: this policy takes no goal"),
        (["--object", "0", "0", "1"], "--object: this policy reads no object"),
        (["--duration", "0"], "seconds must be above 0"),
    ],
)
def test_bad_input_is_one_line(arguments, capfd, flags, complaint):
    assert main([*arguments, *flags]) == 2
    (line,) = capfd.readouterr().err.splitlines()
    assert complaint in line


def test_a_goal_outside_the_fence_is_refused_before_take_off(capfd):
    assert main(["run", "crazyflie-track", "--profile", "sim", "--start", "--goal", "0", "0", "9"]) == 2
    assert "--goal: the goal has z = 9 m, outside the fence" in capfd.readouterr().err


@pytest.mark.slow
def test_an_interrupted_flight_lands_before_the_process_exits(tmp_path):
    # On simulated time, since no drone flies through a busy machine's stalls.
    script = """
import sys, time
from robotrl.assess.drone import SimFlightDriver
from robotrl.cli import main

read, disarm = SimFlightDriver.read, SimFlightDriver.disarm

def steady_read(driver):
    driver.simulator.follow = lambda now: driver.simulator.step(1 / driver.setup.control_hz)
    return read(driver)

SimFlightDriver.read = steady_read
SimFlightDriver.disarm = lambda driver: (print(driver.simulator.height), disarm(driver))
sys.exit(main())
"""
    (tmp_path / "profile.yaml").write_text(PROFILE + "flight: {converge_time: 0, max_position_jump: 5}")
    command = [sys.executable, "-c", script, "run", "crazyflie-track", "--profile", tmp_path, "--start"]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **streams) as process:
        try:
            assert "running\n" in process.stderr
        finally:
            process.send_signal(signal.SIGINT)
        height, *_, last = process.communicate(timeout=60)[0].splitlines()
    assert process.returncode == 130 and float(height) < 0.01 and last == "stopped by interrupted: by SIGINT"


def test_sigterm_exits_with_130(arguments):
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with launched([*arguments, "--start", "--json"], **streams) as process:
        assert "running\n" in process.stderr
        process.send_signal(signal.SIGTERM)
        assert json.loads(process.communicate(timeout=60)[0])["fault_detail"] == "by SIGTERM"
    assert process.returncode == 130


def test_the_keys_start_steer_stop_and_reset(arguments):
    keyboard, terminal = pty.openpty()
    before = termios.tcgetattr(terminal)

    def press(keys, expected):
        screen = bytearray()

        def shown():
            if select.select([keyboard], [], [], 0)[0]:
                screen.extend(os.read(keyboard, 65536))
            return expected.encode() in screen

        os.write(keyboard, keys.encode())
        wait_until(shown)

    with launched(arguments, stdin=terminal, stdout=terminal, stderr=terminal) as process:
        press("", "IDLE | command")
        press("\n", "RUNNING")
        press("w\x1b[A", "command +0.50 +0.00 +0.00")
        press("D", "command +0.00 -0.50 +0.00")
        press(" ", "fault: estop")
        press("\n", "refused: reset the fault first")
        press("r", "IDLE")
        press("\n", "RUNNING")
        press("\x04", "ran for")
        assert process.wait(60) == 0
    assert termios.tcgetattr(terminal) == before
    os.close(keyboard)
    os.close(terminal)
