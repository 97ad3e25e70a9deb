"""`record --profile` with a follower and a leader on serial ports, and keys on a terminal."""

import contextlib
import dataclasses
import json
import os
import pty
import shutil
import signal
import threading
from types import SimpleNamespace

import numpy as np
import pytest

from robotrl.cli import main
from robotrl.commands.record import defaults
from robotrl.commands.recording import open_takes
from robotrl.drivers.feetech import registers
from robotrl.drivers.feetech.packets import SYNC_READ
from robotrl.errors import InputError
from robotrl.learn.datasets.reader import open_dataset
from robotrl.learn.datasets.writer import DatasetWriter
from robotrl.runtime.loop import ManualClock
from robotrl.runtime.profile import Ramps, save_profile
from robotrl.runtime.step import State
from robotrl.runtime.takes_console import TakesConsole
from tests.support.feetech import BareServos, on_the_wire, simulated_so101
from tests.support.videos import numbered, numbers_in, put_video, unpacked
from tests.support.waiting import wait_until

REACHING = {"policy": "so101-reach", "goal": (0.22, 0.05, 0.1)}


@pytest.fixture
def bench(tmp_path, monkeypatch, so101):
    """The leader is another arm, with its own calibration and gains. It lies near the default pose."""
    (tmp_path / "leader").mkdir()
    keys, terminal = pty.openpty()
    with (
        simulated_so101(tmp_path) as follower,
        on_the_wire(BareServos(seed=1), tmp_path / "leader") as leader,
        os.fdopen(terminal) as stdin,
    ):
        monkeypatch.setattr("sys.stdin", stdin)
        for servo in leader.arm.servos:
            servo.memory[registers.P_GAIN] = 32
        leader.arm.angles = list(so101.default_joint_pos + 0.1)
        profile = follower.profile()
        limits = dataclasses.replace(profile.limits, max_image_age=1000)
        profile = dataclasses.replace(profile, limits=limits, ramps=Ramps(rise=0.2, fade=0.1))
        save_profile(profile, tmp_path / "profile.yaml")
        flags = ["--profile", str(tmp_path / "profile.yaml"), "--out", str(tmp_path / "data")]
        lead = f"port={leader.port}", f"calibration={leader.calibration}", "reply_timeout=10"
        usual = {"profile": flags[1], "out": tmp_path / "data", "leader": lead}
        settings = dataclasses.replace(defaults(flags)[0], **usual)
        yield SimpleNamespace(**locals())
    os.close(keys)


class Session:
    """In lockstep. `sent` has the targets of every step."""

    def __init__(self, bench, takes, clock):
        self.bench, self.takes, self.loop, self.clock = bench, takes, takes.loop, clock
        self.console, self.sent = TakesConsole(takes), []

    def press(self, key):
        with self.console.opened():
            os.write(self.bench.keys, key.encode())
            self.console.listen(30)

    def tick(self, count=1, hand=0.0):
        for _ in range(count):
            with self.bench.leader.lock:
                self.bench.leader.arm.angles = list(np.add(self.bench.leader.arm.angles, hand))
            for wire in (self.bench.leader, self.bench.follower):
                wire.advance(self.loop.period)
            self.clock.advance(self.loop.period)
            if (command := self.loop.tick().command) is not None:
                self.sent.append(command.position)
        self.console.show()

    def start(self):
        self.until(State.IDLE)
        wait_until(lambda: self.tick() or self.loop.fault is None)
        self.press("\n")
        wait_until(lambda: self.loop.state is State.STARTING)
        self.until(State.RUNNING)

    def until(self, state):
        for _ in range(100):
            if self.loop.state is state:
                return
            self.tick()
        pytest.fail(f"{self.loop.state}: {self.loop.fault}")


@contextlib.contextmanager
def session(bench, **changes):
    with open_takes(dataclasses.replace(bench.settings, **changes), clock := ManualClock()) as (takes, _):
        yield Session(bench, takes, clock)


def test_teleoperation_waits_for_the_leader_follows_it_and_is_filmed(bench, so101, capsys):
    put_video(video := bench.tmp_path / "camera.mp4", numbered([7]))
    bench.leader.arm.angles[0] += 1.0
    with session(bench, connect=(f"cameras.front.device={video}",)) as arm:
        arm.start()
        arm.tick(10)
        assert "bring the leader to the follower's pose" in capsys.readouterr().err and not arm.takes.frames
        np.testing.assert_allclose(arm.sent[-1], so101.default_joint_pos)
        arm.tick(45, hand=(-0.04, 0, 0, 0, 0, 0.02))
        arm.tick(10)
        assert np.abs(np.diff(arm.sent, axis=0)).max() < 0.065
        moved = bench.follower.arm.simulator.joint_pos[[0, 5]]
        np.testing.assert_allclose(moved, np.array(bench.leader.arm.angles)[[0, 5]] - (0, 0.225), atol=0.04)
        arm.press("y")
        arm.start()
        arm.press("n")
        assert "there is no episode" in capsys.readouterr().err
    assert {packet.code for packet in bench.leader.packets} == {SYNC_READ} and not any(bench.leader.powered)
    with open_dataset(bench.settings.out, so101) as data:
        assert data.success.tolist() == [1] and not data.takeover.any() and data.description.fps == 30
        np.testing.assert_allclose(data.signals["joint_pos_target"][0], so101.default_joint_pos, atol=1e-6)
        np.testing.assert_allclose(data.signals["joint_pos"][-1, [0, 5]], moved, atol=0.01)
        assert data.cameras["image_front"].size == (64, 96) and set(numbers_in(unpacked(data, "image_front"))) == {7}


def test_a_policys_episodes_are_marked_taken_over_discarded_and_added_to(bench, so101, capsys):
    bench.leader.arm.angles[0] = -1.0
    with session(bench, **REACHING, seconds=1.0) as arm:
        arm.start()
        arm.tick(4)
        arm.press("t")
        arm.tick(3)
        arm.tick(7, hand=(-0.02, 0, 0, 0, 0, 0))
        arm.press("p")
        arm.tick(30)
        assert arm.loop.state is State.IDLE and "the episode has ended" in capsys.readouterr().err
        arm.press("\n")
        assert "mark this episode first" in capsys.readouterr().err
        arm.press("n")
        for key in "\x7fx":
            arm.start()
            arm.tick(2)
            arm.press(key)
        arm.tick()
    with pytest.raises(InputError, match="is not empty"), session(bench, **REACHING):
        pass
    with session(bench, **REACHING, resume=True, leader=()) as arm:
        arm.start()
        arm.press("ty")
        assert "needs both --policy and --leader" in capsys.readouterr().err
    with open_dataset(bench.settings.out, so101) as data:
        np.testing.assert_array_equal(data.success, [0, np.nan, 1])
        assert np.diff(data.episodes).ravel().tolist() == [25, 3, 1]
        assert np.flatnonzero(data.takeover).tolist() == list(range(5, 15))
        pan = data.signals["joint_pos_target"][:25, 0]
        np.testing.assert_allclose(pan[5:8], pan[4])
        assert pan[14] < pan[7] - 0.15 and np.abs(np.diff(pan)).max() < 0.08
        np.testing.assert_allclose(data.signals["goal_pos"][0], REACHING["goal"])


def power(leader):
    leader.arm.servos[1].memory[registers.GOAL_POSITION] = leader.arm.servos[1].memory[registers.POSITION]
    leader.arm.servos[1].memory[registers.TORQUE_ENABLE] = 1


@pytest.mark.parametrize(
    ("breakage", "words"),
    [
        (lambda leader: leader.unplug(), "is its cable plugged in?"),
        (power, "has its torque on, in servo 2 (shoulder_lift)"),
        (lambda leader: leader.arm.angles.__setitem__(4, -3.1), "wrist_roll past the end of its encoder"),
    ],
)
def test_a_leader_that_fails_stops_the_follower_where_it_is_and_loses_no_episode(bench, so101, breakage, words):
    with session(bench) as arm:
        arm.start()
        arm.press("y")
        arm.start()
        arm.tick(3)
        before = bench.follower.arm.simulator.joint_pos
        breakage(bench.leader)
        arm.tick(10)
        assert arm.loop.state is State.FAULT and "the leader arm" in arm.loop.fault.detail
        assert words in arm.loop.fault.detail and all(bench.follower.powered)
        np.testing.assert_allclose(bench.follower.arm.simulator.joint_pos, before, atol=0.02)
    with open_dataset(bench.settings.out, so101) as data:
        assert data.success.tolist() == [1]


def test_a_full_disk_stops_the_arm(bench, monkeypatch):
    def full(*_):
        raise InputError("cannot write: No space left on device")

    monkeypatch.setattr(DatasetWriter, "add_frame", full)
    with session(bench) as arm:
        arm.start()
        assert "No space left" in wait_until(lambda: arm.loop.interrupted and arm.takes.problem)
        arm.tick()
        assert arm.loop.state is State.FAULT


def test_in_real_time_an_episode_is_on_disk_once_marked_and_ctrl_c_drops_only_the_next(
    bench, so101, monkeypatch, capfd
):
    patient = dataclasses.replace(bench.limits, max_age=60, max_lateness=60)
    save_profile(dataclasses.replace(bench.profile, limits=patient), bench.tmp_path / "profile.yaml")
    said, say, ended = [], TakesConsole.say, threading.Event()
    monkeypatch.setattr(TakesConsole, "say", lambda console, text: (said.append(text), say(console, text)))

    def answer(prompt, key):
        wait_until(lambda: any(line.startswith(prompt) for line in said))
        said.clear()
        os.write(bench.keys, key)

    def user():
        try:
            bench.leader.advance(0.0)
            answer("idle", b"\n")
            answer("recording the leader", b"")
            os.write(bench.keys, b"y")
            wait_until(lambda: "idle" in said and any("episode 1 is on disk" in line for line in said))
            shutil.copytree(bench.settings.out, bench.tmp_path / "as a crash would leave it")
            answer("idle", b"\n")
            answer("recording the leader", b"")
        finally:
            if not ended.is_set():
                os.kill(os.getpid(), signal.SIGINT)

    (thread := threading.Thread(target=user)).start()
    status = main(["record", *bench.flags, "--leader", *bench.lead, "--json"])
    ended.set()
    thread.join()
    figures = json.loads(capfd.readouterr().out)
    assert (status, figures["fault"], figures["episodes"], figures["successes"]) == (130, "interrupted", 1, 1)
    assert all(bench.follower.powered)
    assert "the episode that was cut short is dropped" in said and not any("has ended" in line for line in said)
    for folder in ("data", "as a crash would leave it"):
        with open_dataset(bench.tmp_path / folder, so101) as data:
            assert data.success.tolist() == [1] and data.episodes[0, 1] == figures["frames"]


def test_what_cannot_be_recorded_is_refused_before_the_arm_is_touched(bench, capfd, monkeypatch):
    def refusal(*words):
        assert main(["record", *words]) == 2
        return capfd.readouterr().err

    flags, (port, calibration, patience) = bench.flags, bench.lead
    assert "say what moves the arm" in refusal(*flags)
    assert "name that arm's --profile" in refusal("--leader", port)
    assert "--leader needs calibration=VALUE" in refusal(*flags, "--leader", port)
    assert "the follower's port" in refusal(*flags, "--leader", f"port={bench.follower.port}", calibration)
    swapped = refusal(*flags, "--leader", port, f"calibration={bench.follower.calibration}", patience)
    assert "the leader arm: the calibration file is another arm's" in swapped
    assert "only arms" in refusal("--profile", "sim", "--policy", "go2-walk")
    assert "name yours first" in refusal("--profile", "sim", "--leader", *bench.lead)
    assert "has the task reach, not pick" in refusal("so101", "pick", *flags, "--policy", "so101-reach")
    monkeypatch.setattr("sys.stdin", None)
    assert "needs a terminal" in refusal(*flags, "--policy", "so101-reach")
    assert not bench.settings.out.exists() and not bench.follower.packets
