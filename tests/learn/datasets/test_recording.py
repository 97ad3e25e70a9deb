"""The writer with cameras, frame by frame, and cut off."""

import json
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

from robotrl.errors import InputError
from robotrl.learn.datasets import writer as writing
from robotrl.learn.datasets.encoding import Encoder
from robotrl.learn.datasets.reader import open_dataset
from robotrl.learn.datasets.writer import DatasetWriter
from tests.support.datasets import JOINTS, users_dataset, wave
from tests.support.videos import numbered, numbers_in, unpacked

USUAL = {"robot": "so101", "task": "none", "fps": 30, "joints": JOINTS, "details": {}}


def writer(folder, **changes):
    return DatasetWriter(folder, **USUAL | changes)


def frame(number, size=(16, 24)):
    pose = np.full(6, number / 100)
    return {"joint_pos": pose, "joint_pos_target": pose, "image_front": numbered([number], size)[0]}


def record(out, numbers, success=None):
    for number in numbers:
        out.add_frame(frame(number))
    out.finish(success)


def numbers_of(folder):
    """Of each episode. The pictures and the signals must agree on them."""
    data = open_dataset(folder)
    numbers = numbers_in(unpacked(data, "image_front"))
    assert numbers == np.rint(data.signals["joint_pos"][:, 0] * 100).tolist()
    return [numbers[first:stop] for first, stop in data.episodes]


def test_frames_outcomes_and_takeovers_read_back(tmp_path):
    with writer(tmp_path) as out:
        for number in range(4):
            out.add_frame(frame(number), takeover=number > 1)
        out.finish(True)
        out.add_frame(frame(20))
        out.discard()
        record(out, [4], False)
        record(out, [5, 6])
        out.add_frame(frame(21))
        assert out.episodes == 3
    assert numbers_of(tmp_path) == [[0, 1, 2, 3], [4], [5, 6]]
    data = open_dataset(tmp_path)
    np.testing.assert_array_equal(data.success, [1, 0, np.nan])
    assert np.flatnonzero(data.takeover).tolist() == [2, 3]
    stated = json.loads((tmp_path / "meta/stats.json").read_text())["observation.images.front"]
    colours = numbered(range(7)).reshape(-1, 3) / 255
    for name in ("min", "max", "mean", "std"):
        np.testing.assert_allclose(stated[name], getattr(colours, name)(0)[:, None, None])


@pytest.mark.parametrize(("size", "fps"), [((17, 25), 12.5), ((144, 192), 29.97)])
def test_a_whole_episode_of_a_policys_own_pictures(tmp_path, size, fps):
    poses, pictures = np.zeros((5, 6)), numbered(range(5), size).transpose(0, 3, 1, 2) / 255
    with writer(tmp_path, fps=fps) as out:
        out.add({"joint_pos": poses, "joint_pos_target": poses, "image": pictures, "image_hand": pictures[::-1]})
    data = open_dataset(tmp_path)
    assert numbers_in(unpacked(data, "image")) == numbers_in(unpacked(data, "image_hand"))[::-1] == list(range(5))


def test_frames_are_copied_and_do_not_wait_for_the_encoder(tmp_path, monkeypatch):
    encode, go = Encoder._encode, threading.Event()
    monkeypatch.setattr(Encoder, "_encode", lambda *arguments: (go.wait(), encode(*arguments)))
    with writer(tmp_path) as out:
        buffers = frame(0)
        for number in range(3):
            for name, values in frame(number).items():
                buffers[name][:] = values
            out.add_frame(buffers)
        go.set()
        out.finish()
    assert numbers_of(tmp_path) == [[0, 1, 2]]


def test_a_full_disk_costs_only_the_episode_in_hand(tmp_path, monkeypatch):
    def full(_, pictures):
        list(pictures)
        raise OSError(28, "No space left on device")

    with writer(tmp_path) as out:
        record(out, [0])
        with monkeypatch.context() as patch, pytest.raises(InputError, match=r"episode 1: .* No space left"):
            patch.setattr(Encoder, "_encode", full)
            record(out, [1])
        record(out, [2])
    assert numbers_of(tmp_path) == [[0], [2]]


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (frame(1, (16, 16)), "its signals and their sizes are .*16, 16.* but the first"),
        (frame(1) | {"image_front": np.zeros((16, 24), np.uint8)}, r"image_front is uint8 \[1, 16, 24\], not"),
        (frame(1) | {"image_front": np.full((3, 16, 24), np.nan)}, "image_front is not finite"),
        (frame(1) | {"image_../x": frame(1)["image_front"]}, "unknown signal 'image_../x'"),
        (frame(1) | {"joint_pos": np.full(6, np.inf)}, "joint_pos is not finite in frame 1"),
    ],
)
def test_a_bad_frame_is_refused_whole(tmp_path, bad, message):
    with writer(tmp_path) as out:
        out.add_frame(frame(0))
        with pytest.raises(InputError, match=f"episode 0: {message}"):
            out.add_frame(bad)
        record(out, [2])
    assert numbers_of(tmp_path) == [[0, 2]]


def test_a_recording_that_dies_at_any_write_keeps_what_was_finished_and_can_go_on(tmp_path, monkeypatch):
    """The folder is copied as a kill would leave it: before each file is renamed into place."""
    left, finished, replace = [], [], Path.replace

    def copying(partial, path):
        left.append((shutil.copytree(tmp_path / "data", tmp_path / str(len(left))), list(finished)))
        return replace(partial, path)

    with monkeypatch.context() as patch, writer(tmp_path / "data") as out:
        patch.setattr(Path, "replace", copying)
        for numbers in ([0, 1], [2, 3]):
            record(out, numbers)
            finished.append(numbers)
    assert len(left) == 13
    for folder, kept in left:
        assert not kept or numbers_of(folder)[:1] == kept
        with writer(folder, append=True) as out:
            record(out, [9, 10, 11])
        *earlier, last = numbers_of(folder)
        assert last == [9, 10, 11] and earlier in (kept, finished[: len(kept) + 1])
        frames = 2 * len(earlier) + 3
        assert pq.read_table(sorted(folder.glob("data/*/[!.]*")))["index"].to_pylist() == list(range(frames))
        assert json.loads((folder / "meta/info.json").read_text())["total_frames"] == frames
        assert json.loads((folder / "meta/stats.json").read_text())["action"]["count"] == [frames]


@pytest.mark.parametrize("interrupted_write", range(5))
def test_ctrl_c_while_an_episode_is_finished_keeps_it(tmp_path, monkeypatch, interrupted_write):
    countdown, write = iter(range(interrupted_write, -100, -1)), writing.write_atomically

    def interrupted(path, content):
        if next(countdown) == 0:
            raise KeyboardInterrupt
        write(path, content)

    with pytest.raises(KeyboardInterrupt), writer(tmp_path) as out:
        record(out, [0])
        monkeypatch.setattr(writing, "write_atomically", interrupted)
        record(out, [1, 2])
    assert numbers_of(tmp_path) == [[0], [1, 2]]


KILLED = f"""
import os, pathlib, sys, numpy as np
from robotrl.learn.datasets.writer import DatasetWriter
out, picture = DatasetWriter(pathlib.Path(sys.argv[1]), **{USUAL}), np.load(sys.argv[2])
for count in range(3):
    out.add_frame(dict(joint_pos=np.zeros(6), joint_pos_target=np.zeros(6), image_front=picture))
    if count == 1:
        out.finish()
os.kill(os.getpid(), 9)
"""


def test_a_killed_process_leaves_neither_a_lock_nor_half_a_video(tmp_path):
    np.save(picture := tmp_path / "picture.npy", frame(0)["image_front"])
    assert subprocess.run([sys.executable, "-c", KILLED, tmp_path / "data", picture]).returncode == -signal.SIGKILL
    assert sorted(path.name for path in (tmp_path / "data").iterdir()) == ["data", "meta", "videos"]
    with writer(tmp_path / "data", append=True) as out:
        record(out, [1])
    assert numbers_of(tmp_path / "data") == [[0, 0], [1]]


def test_only_the_same_kind_of_episode_is_appended(tmp_path):
    folder = tmp_path / "ours"
    with writer(folder, append=True) as out:
        record(out, [0])
        with pytest.raises(InputError, match="another recording is writing"):
            writer(folder, append=True)
    for changes, message in (
        ({"fps": 25}, "the frame rate 30.0, not 25"),
        ({"task": "pick"}, "the task none, not pick"),
        ({"details": {"task_settings": {"tolerance": 1}}}, "other settings"),
        ({"joints": JOINTS[::-1]}, "observation.state has the names"),
    ):
        with pytest.raises(InputError, match=message), writer(folder, append=True, **changes) as out:
            record(out, [1])
    with pytest.raises(InputError, match="front has the shape"), writer(folder, append=True) as out:
        out.add_frame(frame(1, (16, 16)))
    assert numbers_of(folder) == [[0]]
    with pytest.raises(InputError, match="recorded by another program"):
        writer(users_dataset(tmp_path / "theirs", [wave(3)]), append=True)
    shutil.rmtree(folder / "meta/episodes")
    with pytest.raises(InputError, match="meta lists only 0"):
        writer(folder, append=True)
