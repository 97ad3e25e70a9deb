"""Logs are read back with `rosbags`, which has an MCAP reader, a CDR decoder and ROS 2's definitions of its own."""

import io
import os
import resource
import signal
import struct
import subprocess
import sys
import time
import tracemalloc
from collections import defaultdict

import numpy as np
import pytest
import zstandard
from mcap.exceptions import McapError
from mcap.reader import NonSeekingReader, make_reader
from rosbags.rosbag2 import Reader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from robotrl.errors import InputError
from robotrl.runtime import recorder as recorder_module
from robotrl.runtime.driver import JointCommand
from robotrl.runtime.flight_driver import RateCommand, RotorCommand
from robotrl.runtime.manifest import Manifest
from robotrl.runtime.recorder import Recorder
from robotrl.runtime.step import Fault, State, Step
from tests.support.waiting import wait_until

JOINTS = ("hip", "knée", "a")
MANIFEST = Manifest("dog", "walk", 50, joints=JOINTS, kp=(1.0,) * 3, kd=(1.0,) * 3, default_joint_pos=(0.0,) * 3)
ROS = get_typestore(Stores.ROS2_JAZZY)


def step(number, **changes):
    random = np.random.default_rng(abs(number))
    sizes = {"joint_pos": 3, "joint_vel": 3, "imu_quat": 4, "imu_gyro": 3, "velocity_command": 3, "obstacles": (2, 4)}
    signals = {name: random.normal(size=size) for name, size in sizes.items()}
    command = JointCommand(*random.normal(size=(4, 3)))
    return Step(100 + number / 50, State.RUNNING, None, signals, command, 1e-3, 2e-4, 1e-4)._replace(**changes)


def record(folder, steps, **options):
    with Recorder(folder, MANIFEST, **options) as recorder:
        for one in steps:
            recorder(one)
    return recorder


def read(*paths):
    topics = defaultdict(list)
    for path in sorted(paths):
        with Reader(path) as reader:
            for connection, _, content in reader.messages():
                topics[connection.topic.removeprefix("/log/")].append(ROS.deserialize_cdr(content, connection.msgtype))
    return topics


def numbers(*paths):
    return [round((message.data - 100) * 50) for message in read(*paths)["timing/clock"]]


def facts(status):
    return {pair.key: pair.value for pair in status.status[0].values}


def test_every_value_reads_back_exactly(tmp_path):
    assert record(tmp_path, map(step, range(60))).problem == ""
    topics = read(*tmp_path.iterdir())
    assert {len(messages) for topic, messages in topics.items() if topic != "diagnostics"} == {60}
    sent, got = step(41), {topic: messages[41] for topic, messages in topics.items() if topic != "diagnostics"}
    signals, command, imu, twist = sent.signals, sent.command, got["imu"], got["cmd_vel"]
    torque = command.kp * (command.position - signals["joint_pos"])
    torque += command.kd * (command.velocity - signals["joint_vel"])
    for topic, columns in {
        "joint_states": (signals["joint_pos"], signals["joint_vel"], []),
        "joint_commands": (command.position, command.velocity, torque),
        "joint_gains": (command.kp, command.kd, []),
    }.items():
        assert tuple(got[topic].name) == JOINTS
        np.testing.assert_equal((got[topic].position, got[topic].velocity, got[topic].effort), columns)
    assert [getattr(imu.orientation, axis) for axis in "wxyz"] == list(signals["imu_quat"])
    assert [getattr(imu.angular_velocity, axis) for axis in "xyz"] == list(signals["imu_gyro"])
    assert imu.linear_acceleration_covariance[0] == -1
    assert [twist.linear.x, twist.linear.y, twist.angular.z] == list(signals["velocity_command"])
    assert [(axis.size, axis.stride) for axis in got["signals/obstacles"].layout.dim] == [(2, 8), (4, 4)]
    assert list(got["signals/obstacles"].data) == list(signals["obstacles"].flat)
    assert [got[f"timing/{name}"].data for name in ("lateness", "duration", "inference")] == [1e-3, 2e-4, 1e-4]
    stamps = [message.header.stamp.sec * 10**9 + message.header.stamp.nanosec for message in topics["imu"]]
    assert set(np.diff(stamps)) == {20_000_000}
    assert stamps[0] / 1e9 == pytest.approx(time.time(), abs=120)


def test_it_carries_the_manifest_and_standard_definitions(tmp_path):
    record(tmp_path, [step(0)], dry_run=True)
    (path,) = tmp_path.iterdir()
    with path.open("rb") as file:
        reader = make_reader(file, validate_crcs=True)
        (metadata,), summary = reader.iter_metadata(), reader.get_summary()
        assert reader.get_header().profile == "ros2"
    assert (metadata.name, metadata.metadata["format"], metadata.metadata["dry_run"]) == ("robotrl", "1", "true")
    assert Manifest.from_json(metadata.metadata["manifest"], path) == MANIFEST
    assert all(channel.topic.startswith("/log/") for channel in summary.channels.values())
    assert len(summary.schemas) == 6
    for schema in summary.schemas.values():
        for name, (_, fields) in get_types_from_msg(schema.data.decode(), schema.name).items():
            assert fields == ROS.fielddefs[name][1], name


def test_state_changes_faulty_signals_and_time_going_back(tmp_path):
    broken = {"joint_pos": np.array([np.nan, np.inf]), "joint_vel": np.zeros(3), "imu_quat": np.zeros(3)}
    fault = Fault("invalid_signal", "joint_pos is not finite")
    record(
        tmp_path,
        [
            step(0, state=State.IDLE, fault=Fault("missing_signal", "no imu"), signals={}, command=None),
            step(1),
            step(2),
            step(3, state=State.FAULT, fault=fault, signals=broken),
            step(-50, state=State.FAULT, fault=fault),
        ],
    )
    topics = read(*tmp_path.iterdir())
    told = [(facts(one)["state"], one.status[0].level, one.status[0].message) for one in topics["diagnostics"]]
    assert told == [("idle", 1, "missing_signal: no imu"), ("running", 0, "running"), ("fault", 2, str(fault))]
    np.testing.assert_equal(topics["joint_states"][2].position, broken["joint_pos"])
    assert numbers(*tmp_path.iterdir()) == [0, 1, 2, 3, -50]


def test_rotation_removes_only_this_runs_oldest_files(tmp_path):
    record(tmp_path, [step(0)])
    (earlier,) = tmp_path.iterdir()
    record(tmp_path, map(step, range(600)), file_bytes=30_000, total_bytes=120_000)
    files = sorted(set(tmp_path.iterdir()) - {earlier})
    assert numbers(earlier) == [0]
    assert len(files) > 1 and sum(path.stat().st_size for path in files[:-1]) <= 90_000
    kept = numbers(*files)
    assert kept[0] > 0 and kept == list(range(kept[0], 600))
    assert all(facts(read(path)["diagnostics"][0])["state"] == "running" for path in files)


def test_a_killed_controller_loses_nothing(tmp_path):
    program = (
        "import os, pathlib, sys; from tests.runtime.test_recorder import *\n"
        "recorder = Recorder(pathlib.Path(sys.argv[1]), MANIFEST)\n"
        "for number in range(30): recorder(step(number))\n"
        "os.killpg(0, 9)"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    # The writer shares its standard error, so this returns when both have ended.
    ended = subprocess.run(
        [sys.executable, "-c", program, tmp_path], env=environment, start_new_session=True, stderr=subprocess.PIPE
    )
    assert (ended.returncode, ended.stderr) == (-9, b"")
    assert numbers(*tmp_path.iterdir()) == list(range(30))


def test_a_killed_writer_leaves_a_whole_file_and_the_controller_goes_on(tmp_path):
    with Recorder(tmp_path, MANIFEST) as recorder:
        count = 0
        while sum(path.stat().st_size for path in tmp_path.iterdir()) < 30_000:
            recorder(step(count))
            count += 1
            time.sleep(0.002)
        recorder.writer.send_signal(signal.SIGSTOP)  # which, unlike SIGKILL, cannot tear a write
        os.waitpid(recorder.writer.pid, os.WUNTRACED)
        recorder.writer.kill()
        recorder.writer.wait()
        recorder(step(count))
        recorder(step(count + 1))
    assert "ended with status -9" in recorder.problem
    kept = numbers(*tmp_path.iterdir())
    assert len(kept) > 30 and kept == list(range(len(kept)))


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
@pytest.mark.parametrize("room", [0, 30_000])
def test_a_disk_that_fills_leaves_a_gap_and_whole_files(tmp_path, room):
    with Recorder(tmp_path, MANIFEST) as recorder:
        limits = resource.prlimit(recorder.writer.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(recorder.writer.pid, resource.RLIMIT_FSIZE, (room, limits[1]))
        for number in range(200):
            recorder(step(number))
        wait_until(lambda: recorder(step(200)) or recorder.problem)
        resource.prlimit(recorder.writer.pid, resource.RLIMIT_FSIZE, limits)
        for number in range(500, 520):
            recorder(step(number))
    assert "has a gap: File too large" in recorder.problem
    *before, after = sorted(tmp_path.iterdir())
    assert numbers(after) == list(range(500, 520))
    kept = numbers(*before)
    assert kept == list(range(len(kept))) and bool(kept) == bool(room)


def test_a_stuck_writer_costs_steps_but_neither_time_nor_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder_module, "MAX_BACKLOG_BYTES", 50_000)
    with Recorder(tmp_path, MANIFEST) as recorder:
        recorder.writer.send_signal(signal.SIGSTOP)
        one = step(0)
        tracemalloc.start()
        try:
            for _ in range(3000):
                recorder(one)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
            recorder.writer.send_signal(signal.SIGCONT)
        assert peak < 300_000 and recorder.dropped > 2000

        def taken():
            before = recorder.dropped
            recorder(step(1))
            return recorder.dropped == before

        wait_until(taken)
    assert f"lacks {recorder.dropped} steps" in recorder.problem
    last = list(make_reader(next(tmp_path.iterdir()).open("rb")).iter_messages("/log/timing/clock"))
    assert last[-1][2].sequence + 1 - len(last) == recorder.dropped


def test_a_wrong_path_is_refused(tmp_path):
    (tmp_path / "file").write_text("kept")
    with pytest.raises(InputError, match="it is a file"):
        Recorder(tmp_path / "file", MANIFEST)
    with pytest.raises(InputError, match="Not a directory"):
        Recorder(tmp_path / "file" / "logs", MANIFEST)
    assert (tmp_path / "file").read_text() == "kept"


def test_a_torn_file_reads_up_to_the_tear(tmp_path):
    record(tmp_path, map(step, range(300)))
    (path,) = tmp_path.iterdir()
    torn, kept = io.BytesIO(path.read_bytes()[: path.stat().st_size // 2]), []
    with pytest.raises((McapError, struct.error, zstandard.ZstdError)):
        for _, _, message in NonSeekingReader(torn).iter_messages("/log/imu", log_time_order=False):
            kept.append(message.sequence)
    assert len(kept) > 90 and kept == list(range(len(kept)))


def test_a_drones_commands_are_logged_as_it_would_get_them_over_ros(tmp_path):
    signals, rates = {"base_pos": np.array([1.0, 2, 3])}, np.array([0.1, 0.2, 0.3])
    commands = [RateCommand(rates, 9.0, 0.4), RateCommand(rates, 8.0, np.nan), RotorCommand(np.array([1.0, 2, 3, 4]))]
    record(tmp_path, [step(i, signals=signals, command=command) for i, command in enumerate(commands)])
    topics = read(*tmp_path.iterdir())
    twists, (rotors,) = [message.twist for message in topics["rate_commands"]], topics["rotor_commands"]
    assert [(t.linear.z, t.angular.x, t.angular.y, t.angular.z) for t in twists] == [(9, *rates), (8, *rates)]
    assert [message.data for message in topics["throttle"]] == [0.4]
    assert dict(zip(rotors.name, rotors.effort, strict=True)) == {f"rotor_{i}": i for i in (1, 2, 3, 4)}
    assert topics["signals/base_pos"][0].data.tolist() == [1, 2, 3] and "joint_commands" not in topics
