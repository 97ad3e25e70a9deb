import json

import numpy as np
import pyarrow.parquet as pq
import pytest

from robotrl.errors import InputError
from robotrl.learn.datasets import writer as writing
from robotrl.learn.datasets.reader import Description, Units, describe, open_dataset
from robotrl.learn.datasets.writer import DatasetWriter
from robotrl.robots.description import load_robot
from tests.support.datasets import JOINTS, NAMES

SIZES = {"joint_pos": 6, "goal_pos": 3, "object_pos": 3, "joint_pos_target": 6}
SMALL_FILES = 0.001  # megabytes: two of these episodes


def episode(frames=10, seed=0):
    random = np.random.default_rng(seed)
    signals = {name: random.uniform(0, 1, (frames, size)).astype(np.float32) for name, size in SIZES.items()}
    return signals | {"reward": np.arange(frames, dtype=np.float32)}


def writer(folder, **changes):
    usual = {"robot": "so101", "task": "pick", "fps": 25.0, "joints": JOINTS, "details": {"cube": {"size": (1, 2)}}}
    return DatasetWriter(folder, **usual | changes)


@pytest.fixture
def written(tmp_path):
    episodes = [episode(8 + index, seed=index) for index in range(5)]
    with writer(tmp_path, file_megabytes=SMALL_FILES) as out:
        for each, success in zip(episodes, (None, None, True, False, True), strict=True):
            out.add(each, success)
    return episodes


def test_what_is_written_reads_back_exactly_and_without_flags(tmp_path, written, arm):
    assert describe(tmp_path) == Description("so101", "pick", 25.0, {"cube": {"size": [1, 2]}})
    with open_dataset(tmp_path, arm) as data:
        assert data.episodes.tolist() == [[0, 8], [8, 17], [17, 27], [27, 38], [38, 50]]
        assert list(data.signals) == list(SIZES)
        for name, values in data.signals.items():
            assert values.dtype == np.float32
            np.testing.assert_array_equal(values, np.vstack([each[name] for each in written]))


def test_the_files_are_those_of_lerobot_v3(tmp_path, written):
    info = json.loads((tmp_path / "meta/info.json").read_text())
    assert (info["codebase_version"], info["fps"], info["total_episodes"], info["total_frames"]) == ("v3.0", 25, 5, 50)
    assert info["features"]["action"]["names"] == info["features"]["observation.state"]["names"] == NAMES
    files = sorted(tmp_path.glob("data/*/*"))
    assert [path.name for path in files] == ["file-000.parquet", "file-001.parquet", "file-002.parquet"]
    rows = pq.read_table(files).to_pydict()
    assert list(rows) == list(info["features"])
    assert rows["index"] == list(range(50))
    assert rows["timestamp"][7:10] == pytest.approx([0.28, 0, 0.04])
    assert rows["next.reward"][7:10] == [7, 0, 1]
    assert np.flatnonzero(rows["next.done"]).tolist() == [7, 16, 26, 37, 49]
    assert np.flatnonzero(rows["next.success"]).tolist() == [26, 49]
    index = pq.read_table(sorted(tmp_path.glob("meta/episodes/*/*"))).to_pydict()
    assert index["dataset_from_index"] == [0, 8, 17, 27, 38]
    assert index["dataset_to_index"] == [8, 17, 27, 38, 50]
    assert index["data/file_index"] == index["meta/episodes/file_index"] == [0, 0, 1, 1, 2]
    assert index["success"] == [None, None, True, False, True]
    assert index["stats/action/max"][3] == pytest.approx(written[3]["joint_pos_target"].max(0))
    tasks = pq.read_table(tmp_path / "meta/tasks.parquet")
    assert tasks.to_pylist() == [{"task_index": 0, "task": "pick"}]
    assert tasks.schema.pandas_metadata["index_columns"] == ["task"]


def test_statistics_cover_all_files(tmp_path, written):
    stated = json.loads((tmp_path / "meta/stats.json").read_text())["action"]
    actions = np.vstack([each["joint_pos_target"] for each in written]).astype(float)
    for name in ("min", "max", "mean", "std"):
        assert stated[name] == pytest.approx(getattr(actions, name)(0))
    assert stated["count"] == [50]
    assert stated["q50"] == pytest.approx(np.median(actions, 0), abs=0.15)


@pytest.mark.parametrize("robot", [None, "gym"])
def test_a_gymnasium_episode_with_a_single_action(tmp_path, robot):
    signals = {"observation": np.arange(12.0).reshape(4, 3) * 100, "action": np.arange(4.0)[:, None]}
    with writer(tmp_path, robot="gym", task="Pendulum-v1", fps=12.5, joints=()) as out:
        out.add(signals)
    data = open_dataset(tmp_path, robot and load_robot(robot))
    assert data.description.fps == 12.5
    np.testing.assert_equal(data.signals, signals)


def test_joints_are_read_back_by_name(tmp_path, arm):
    with writer(tmp_path, joints=JOINTS[::-1]) as out:
        out.add(episode())
    np.testing.assert_array_equal(open_dataset(tmp_path, arm).signals["joint_pos"], episode()["joint_pos"][:, ::-1])


def test_a_flag_may_not_contradict_the_stated_unit(tmp_path, written, arm):
    with pytest.raises(InputError, match="says that its joints are in radians"):
        open_dataset(tmp_path, arm, Units(joints="degrees"))


def test_an_episode_is_copied(tmp_path):
    signals = episode()
    with writer(tmp_path) as out:
        out.add(signals)
        signals["joint_pos"][:] = 0
    np.testing.assert_array_equal(open_dataset(tmp_path).signals["joint_pos"], episode()["joint_pos"])


def test_full_files_are_a_data_set_while_writing_goes_on(tmp_path):
    out = writer(tmp_path, file_megabytes=SMALL_FILES)
    for _ in range(3):
        out.add(episode())
    assert len(open_dataset(tmp_path).episodes) == 2


@pytest.mark.parametrize("interrupted_write", range(15))
def test_ctrl_c_during_any_write_loses_nothing(tmp_path, monkeypatch, interrupted_write):
    countdown, write = iter(range(interrupted_write, -100, -1)), writing.write_atomically

    def interrupted(path, content):
        if next(countdown) == 0:
            raise KeyboardInterrupt
        write(path, content)

    monkeypatch.setattr(writing, "write_atomically", interrupted)
    added = []
    with pytest.raises(KeyboardInterrupt), writer(tmp_path, file_megabytes=SMALL_FILES) as out:
        for seed in range(5):
            added.append(episode(seed=seed))
            out.add(added[-1])
    expected = np.vstack([each["goal_pos"] for each in added])
    np.testing.assert_array_equal(open_dataset(tmp_path).signals["goal_pos"], expected)
    assert json.loads((tmp_path / "meta/stats.json").read_text())["action"]["count"] == [len(expected)]


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (episode(0), "it is empty"),
        (episode() | {"goal_pos": np.zeros((9, 3))}, r"goal_pos has the shape \[9, 3\], not \[10, 3\]"),
        (episode() | {"joint_pos": np.zeros((10, 5))}, r"joint_pos has the shape \[10, 5\], not \[10, 6\]"),
        (episode() | {"reward": np.r_[np.zeros(4), np.nan, np.zeros(5)]}, "reward is not finite in frame 4"),
        (episode() | {"goal": np.zeros((10, 3))}, "unknown signal 'goal'; did you mean 'goal_"),
        (episode() | {"joint_vel": np.zeros((10, 6))}, "its signals .* but the first episode's were"),
        ({"joint_pos": np.zeros((10, 6))}, "a policy's inputs and outputs are both needed"),
    ],
)
def test_a_bad_episode_is_refused_and_those_before_it_are_kept(tmp_path, bad, message):
    with pytest.raises(InputError, match=f"episode 1: {message}"), writer(tmp_path) as out:
        out.add(episode())
        out.add(bad)
    assert open_dataset(tmp_path).episodes.tolist() == [[0, 10]]


def test_only_an_empty_folder_is_written_to(tmp_path):
    with writer(tmp_path / "new"):
        pass
    assert not list((tmp_path / "new").iterdir())  # so the same command can be given again
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="is not empty"):
        writer(tmp_path)
    with pytest.raises(InputError, match="cannot write"):
        writer(tmp_path / "notes.txt")
