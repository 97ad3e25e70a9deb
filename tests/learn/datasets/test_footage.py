import json
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from robotrl.errors import InputError
from robotrl.learn.datasets import scratch
from robotrl.learn.datasets.reader import open_dataset
from robotrl.runtime.images import resized
from tests.support.datasets import users_dataset, wave, with_column
from tests.support.videos import add_cameras, as_png, numbered, numbers_in, put_video, unpacked

EPISODES = np.split(np.arange(20), [7, 15])
TOP = "observation.images.top"
SHARED, OWN = f"videos/{TOP}/chunk-000/file-000.mp4", f"videos/chunk-000/{TOP}/episode_000001.mp4"


def filmed(folder, version="v3.0", codec="h264", **cameras):
    users_dataset(folder, [wave(len(each)) for each in EPISODES], version=version)
    return add_cameras(folder, cameras or {"top": [numbered(each) for each in EPISODES]}, codec)


def edit_info(folder, change):
    change(info := json.loads((folder / "meta/info.json").read_text()))
    (folder / "meta/info.json").write_text(json.dumps(info))


def refused(folder, message):
    data = open_dataset(folder)
    with pytest.raises(InputError, match=message):
        unpacked(data, "image")


@pytest.mark.parametrize("version", ["v2.1", "v3.0"])
@pytest.mark.parametrize("codec", ["av1", "h264", "png"])
def test_every_frame_has_its_own_picture(tmp_path, version, codec):
    data = open_dataset(filmed(tmp_path, version, codec))
    assert (list(data.cameras), data.cameras["image"].size) == (["image"], (64, 96))
    assert numbers_in(unpacked(data, "image")) == list(range(20))


def test_several_cameras_are_named_and_depth_is_left_out(tmp_path):
    cameras = {
        "top": [numbered(each) for each in EPISODES],
        "left.wrist": [numbered(19 - x, (32, 32)) for x in EPISODES],
    }
    depth = {"dtype": "video", "shape": [8, 8, 3], "info": {"video.is_depth_map": True}}
    edit_info(
        filmed(tmp_path, **cameras),
        lambda info: info["features"].update(a=depth, b={"dtype": "image", "shape": [8, 8, 1]}),
    )
    edit_info(tmp_path, lambda info: info["features"][TOP].update(shape=[3, 64.0, "96"]))
    data = open_dataset(tmp_path)
    assert list(data.cameras) == ["image_left_wrist", "image_top"]
    assert (
        numbers_in(unpacked(data, "image_top"))
        == numbers_in(unpacked(data, "image_left_wrist"))[::-1]
        == list(range(20))
    )


@pytest.mark.parametrize("held_bytes", [0, 2**20])
def test_pictures_are_resized_as_on_the_robot_in_memory_and_on_disk(tmp_path, monkeypatch, held_bytes):
    monkeypatch.setattr(scratch, "HELD_BYTES", held_bytes)
    pictures = np.random.default_rng(0).integers(0, 256, (20, 30, 50, 3), np.uint8)
    data = open_dataset(filmed(tmp_path, codec="png", top=[pictures[each] for each in EPISODES]))
    np.testing.assert_array_equal(unpacked(data, "image", (16, 20)), resized(pictures, (16, 20)))


@pytest.mark.parametrize("codec", ["h264", "png"])
def test_an_episode_struck_from_the_list_takes_its_pictures_with_it(tmp_path, codec):
    index = filmed(tmp_path, codec=codec) / "meta/episodes/chunk-000/file-000.parquet"
    pq.write_table(pq.read_table(index).slice(1), index)
    edit_info(tmp_path, lambda info: info.update(total_episodes=2))
    assert numbers_in(unpacked(open_dataset(tmp_path), "image")) == list(range(7, 20))


def cut(path):
    path.write_bytes(path.read_bytes()[:-150])


def scramble(path):
    content = path.read_bytes()
    path.write_bytes(content[:-200] + bytes(range(200)))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.unlink(), "episode 1: .*000001.mp4 is missing"),
        (lambda path: path.write_text("version https://git-lfs.github.com"), "episode 1: .*000001.mp4 is a Git LFS"),
        (lambda path: path.write_bytes(b""), "000001.mp4, episode 1: the video is cut short, damaged or not MP4"),
        (lambda path: path.write_text("ffconcat version 1.0\nfile episode_000000.mp4\n"), "episode 1: .* not MP4"),
        (cut, "000001.mp4, episode 1: the video (is|has only)"),
        (scramble, "000001.mp4, episode 1: the video (is|has only)"),
        (lambda path: put_video(path, numbered(range(5))), "episode 1: the video has only 5 of the episode's 8 frames"),
        (lambda path: put_video(path, numbered(range(8)), fps=15), "episode 1: the video has no frame 1, at 0.033 s"),
        (
            lambda path: put_video(path, numbered(range(8), (32, 48))),
            "episode 1: .* 48 wide and 32 high, but .* 96 and 64",
        ),
    ],
)
def test_a_bad_video_is_refused_by_file_and_episode(tmp_path, spoil, message):
    spoil(filmed(tmp_path, "v2.1") / OWN)
    refused(tmp_path, message)


def test_a_short_episode_does_not_borrow_the_next_ones_frames(tmp_path):
    filmed(tmp_path, top=[numbered(EPISODES[0][:5]), *map(numbered, EPISODES[1:])])
    refused(tmp_path, "file-000.mp4, episode 0: the video has only 5 of the episode's 7 frames")


def test_a_shared_video_that_ends_early_names_the_episode_that_it_lacks(tmp_path):
    put_video(filmed(tmp_path) / SHARED, numbered(range(7)))
    refused(tmp_path, "file-000.mp4, episode 1: the video has only 0 of")


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (None, "the picture is not in the file"),
        ({"bytes": b"GIF89a", "path": ""}, "not a PNG or JPEG picture"),
        ({"bytes": as_png(numbered([0])[0])["bytes"][:-40], "path": ""}, ".*truncated"),
        (as_png(numbered([0], (8, 8))[0]), "the picture is 8 wide"),
    ],
)
def test_a_bad_stored_picture_is_refused_by_frame(tmp_path, value, message):
    rows = pq.read_table(path := filmed(tmp_path, codec="png") / "data/chunk-000/file-001.parquet")
    pq.write_table(with_column(rows, TOP, [*rows[TOP].to_pylist()[:-1], value]), path)
    refused(tmp_path, f"file-001.parquet, episode 2, frame 4: {TOP}: {message}")


def test_what_the_description_says_of_videos_is_checked(tmp_path, monkeypatch):
    folder = filmed(tmp_path / "data")
    monkeypatch.setattr(scratch, "MAX_BYTES", 10_000)
    refused(folder, "20 pictures of top unpack to .* more than the limit")
    monkeypatch.undo()
    edit_info(folder, lambda info: info["features"][TOP].update(shape=[64, 100_000, 3]))
    refused(folder, "the shape of observation.images.top is not")
    edit_info(folder, lambda info: info["features"][TOP].update(dtype="Video"))
    refused(folder, "observation.images.top: unknown dtype 'Video'")
    edit_info(folder, lambda info: info["features"][TOP].update(dtype="video"))
    shutil.move(folder / "videos", tmp_path)
    edit_info(folder, lambda info: info.update(video_path=f"../{info['video_path']}"))
    refused(folder, "video_path .* leads out of the data set's folder")


def test_lerobots_own_flags_give_outcomes_and_takeovers(tmp_path):
    def flagged(index, table):
        flags = pa.array([False, index == 1, False])
        return table.append_column("next.success", flags).append_column("intervention", flags)

    plain = open_dataset(users_dataset(tmp_path, [wave(3)] * 2, edit=flagged))
    assert np.isnan(plain.success).all() and plain.takeover.tolist() == [False] * 6
    flag = {"dtype": "bool", "shape": [1]}
    edit_info(tmp_path, lambda info: info["features"].update({"next.success": flag, "intervention": flag}))
    data = open_dataset(tmp_path)
    assert (data.success.tolist(), np.flatnonzero(data.takeover).tolist()) == ([0, 1], [4])
