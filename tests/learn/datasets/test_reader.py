"""The layouts that users' data sets come in, and the ways in which they break."""

import json
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from robotrl.errors import InputError
from robotrl.learn.datasets import frames, scratch, storage
from robotrl.learn.datasets.reader import Description, Units, describe, open_dataset
from tests.support.datasets import put, users_dataset, wave, with_column

DEGREES = Units(joints="degrees")
EPISODES = [wave(10), wave(14, phase=1), wave(12, phase=2)]
both_versions = pytest.mark.parametrize("version", ["v2.1", "v3.0"])


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    """Four frames each, so that every episode spans several."""
    for module in (frames, storage):
        monkeypatch.setattr(module, "BATCH_VALUES", 64)


@pytest.fixture
def refused(arm):
    def check(folder, message):
        with pytest.raises(InputError, match=message):
            open_dataset(folder, arm, DEGREES)

    return check


@pytest.fixture
def reads_as(arm):
    def check(folder, episodes=EPISODES):
        with open_dataset(folder, arm, DEGREES) as data:
            assert np.diff(data.episodes)[:, 0].tolist() == [len(each) for each in episodes]
            expected = np.radians(np.vstack(episodes)[:, :5])
            np.testing.assert_allclose(data.signals["joint_pos"][:, :5], expected, atol=1e-6)

    return check


def in_episode_1(name, change):
    return lambda index, table: with_column(table, name, change(table[name].to_pylist())) if index == 1 else table


def at_frame_6(name, value):
    return in_episode_1(name, lambda rows: [*rows[:6], value, *rows[7:]])


@both_versions
@pytest.mark.parametrize("kind", [pa.list_(pa.float32()), pa.list_(pa.float32(), 6), pa.large_list(pa.float64())])
def test_every_layout_reads_alike(tmp_path, reads_as, version, kind):
    reads_as(users_dataset(tmp_path, EPISODES, version=version, kind=kind))
    assert describe(tmp_path) == Description("so101", None, 30, {})


def test_signals_are_mapped_and_the_folder_is_left_alone(tmp_path, arm):
    users_dataset(tmp_path, EPISODES, actions=[each + 1 for each in EPISODES])
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    with open_dataset(tmp_path, arm, DEGREES) as data:
        states, targets = data.signals.values()
    assert isinstance(states, np.memmap)
    np.testing.assert_allclose((targets - states)[:, :5], np.radians(1), atol=1e-6)  # arrays outlive the block
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")} == before


def test_without_a_robot_the_columns_are_an_observation_and_an_action(tmp_path):
    signals = open_dataset(users_dataset(tmp_path, EPISODES, names=None)).signals
    assert list(signals) == ["observation", "action"]
    np.testing.assert_array_equal(signals["action"], np.vstack(EPISODES).astype(np.float32))


@pytest.mark.parametrize(
    ("robot_type", "robot"),
    [
        *((name, "so101") for name in ("so100", "so101", "so100_follower", "so_follower", "SO-ARM101")),
        *((name, name) for name in ("bi_so_follower", "koch_follower", "so100_follower_end_effector", None)),
    ],
)
def test_lerobots_names_for_the_arm(tmp_path, robot_type, robot):
    assert describe(users_dataset(tmp_path, EPISODES[:1], robot_type=robot_type)).robot == robot


def test_shuffled_rows_and_a_jittering_clock(tmp_path, reads_as):
    def edit(index, table):
        random = np.random.default_rng(index)
        times = 500 + table["timestamp"].to_numpy() + random.uniform(0, 0.01, len(table)).astype(np.float32)
        return with_column(table, "timestamp", times).take(random.permutation(len(table)))

    reads_as(users_dataset(tmp_path, EPISODES, edit=edit))


def test_episodes_struck_from_the_list_are_left_out(tmp_path, reads_as, refused):
    index = users_dataset(tmp_path, EPISODES) / "meta/episodes/chunk-000/file-000.parquet"
    put(index, pq.read_table(index).take([2, 1]))
    refused(tmp_path, "total_episodes in meta/info.json is 3, but meta lists only 2")
    info = tmp_path / "meta/info.json"
    info.write_text(json.dumps(json.loads(info.read_text()) | {"total_episodes": 2}))
    reads_as(tmp_path, EPISODES[1:])


def test_a_hugging_face_cache_of_links_and_a_macos_copy(tmp_path, reads_as):
    blobs = users_dataset(tmp_path / "blobs", EPISODES)
    shutil.copytree(
        blobs, tmp_path / "snap[1]", copy_function=lambda source, link: type(blobs)(link).symlink_to(source)
    )
    (tmp_path / "snap[1]/meta/episodes/chunk-000/._file-000.parquet").write_bytes(b"\0\5\26\7")
    reads_as(tmp_path / "snap[1]")


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")])
def test_metadata_saved_on_other_systems(tmp_path, reads_as, encoding, newline):
    users_dataset(
        tmp_path,
        EPISODES,
        version="v2.1",
        data_path=r"data\chunk-{episode_chunk:03d}\episode_{episode_index:06d}.parquet",
    )
    for path in (tmp_path / "meta").iterdir():
        path.write_text(path.read_text() + "\n", encoding, newline=newline)
    reads_as(tmp_path)


@both_versions
@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda _, table: table.drop_columns("action"), "parquet has no column 'action'; it has 'observation.state'"),
        (at_frame_6("action", [0, 0, np.nan, 0, 0, 0]), r"episode 1, frame 6: action\[elbow_flex.pos\] is NaN"),
        (at_frame_6("action", [0, 0, 0, 0, 0, None]), r"episode 1, frame 6: action\[gripper.pos\] is NaN"),
        (at_frame_6("action", [np.inf, 0, 0, 0, 0, 0]), r"episode 1, frame 6: action\[shoulder_pan.pos\] is inf"),
        (at_frame_6("action", [0, 0, 0, 2048, 0, 0]), r"episode 1, frame 6: action\[wrist_flex.pos\] is 2048, far out"),
        (at_frame_6("action", None), "episode 1, frame 6: action has no value"),
        (at_frame_6("action", [0] * 5), "episode 1, frame 6: action has 5 values, not 6"),
        (at_frame_6("action", [0] * 10_000), r"action has \d+ values a frame, not 6"),
        (at_frame_6("timestamp", np.nan), "episode 1, frame 6: timestamp is NaN"),
        (at_frame_6("frame_index", 5), "episode 1, frame 5: it is stored twice"),
        (at_frame_6("frame_index", 14), "episode 1 has a frame 14, but meta gives its length as 14"),
        (at_frame_6("frame_index", -1), r"row \d+: frame_index is -1"),
        (at_frame_6("episode_index", 9), "episode 1, frame 6: it is listed in meta, but not in its file"),
        (lambda index, table: table.slice(index == 1), r"has \d+ frames, but meta lists \d+ for episode"),
        (in_episode_1("timestamp", lambda times: np.float32(times) * 2), "episode 1, frame 1: .* run at 15 frames a"),
        (in_episode_1("timestamp", lambda times: [0] * len(times)), "episode 1, frame 1: .* timestamps do not rise"),
        (
            in_episode_1("timestamp", lambda times: [time + 0.1 * (time > 0.19) for time in times]),
            "episode 1, frame 6: its timestamp is 0.3 s into the episode, not the 0.2 s",
        ),
        (
            lambda _, table: table.drop_columns("action").append_column("action", [["[1, 2]"] * len(table)]),
            "action holds string, not numbers",
        ),
    ],
)
def test_bad_frames_are_located(tmp_path, refused, version, edit, message):
    refused(users_dataset(tmp_path, EPISODES, version=version, edit=edit), message)


@both_versions
def test_an_empty_episode(tmp_path, refused, version):
    refused(users_dataset(tmp_path / "a", [wave(5), wave(0), wave(5)], version=version), "episode 1 is empty")
    emptied = users_dataset(tmp_path / "b", EPISODES, version=version, edit=lambda i, rows: rows[: 0 if i == 2 else 99])
    refused(emptied, "episode 2 is empty")


@pytest.mark.parametrize(
    ("info", "message"),
    [
        ({"fps": 25}, "fps 25 in info.json gives; this episode's timestamps run at 30 frames a second"),
        ({"fps": 0}, "fps must be above 0"),
        ({"fps": None}, "fps must be a finite number"),
        ({"codebase_version": "v4.0"}, "codebase_version is 'v4.0'; robotrl reads v2.0, v2.1, v3.0"),
        ({"features": {"state": {"shape": [6]}}}, "no column 'observation.state'; the features are 'state'"),
        ({"features": {"observation.state": {"shape": [10**9]}}}, "not one row of 1 to 65,536 values"),
        ({"features": {"action": {"shape": [6], "signals": {"goal_pos": 3}}}}, "do not add up to its 6 values"),
        ({"total_episodes": 10**7}, "limit of 1,000,000 episodes"),
        ({"data_path": "../other/file-{file_index:03d}.parquet"}, "leads out of the data set's folder"),
        ({"data_path": "/data/file-{file_index:03d}.parquet"}, "leads out of the data set's folder"),
        ({"data_path": "{file_index.real}"}, "whose only fields are chunk_index and file_index"),
        ({"data_path": "{file_index:9999999999d}"}, "whose only fields are"),
    ],
)
def test_bad_metadata(tmp_path, refused, info, message):
    refused(users_dataset(tmp_path, EPISODES, **info), message)


@pytest.mark.parametrize("name", ["data/chunk-000/file-001.parquet", "meta/episodes/chunk-000/file-000.parquet"])
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content[:-100], "is cut short, damaged or not a Parquet file"),
        (lambda content: b"", "is cut short"),
        (lambda content: content[:4] + b"\xff" * 60 + content[64:], "is cut short, damaged"),
        (lambda _: b"version https://git-lfs.github.com/spec/v1\nsize 9\n", "is a Git LFS pointer.*git lfs pull"),
    ],
)
def test_a_damaged_file_is_named(tmp_path, refused, name, damage, message):
    path = users_dataset(tmp_path, EPISODES) / name
    path.write_bytes(damage(path.read_bytes()))
    refused(tmp_path, f"{name} {message}")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("info.json", '{\n"fps": 30,,', "info.json, line 2: not JSON"),
        ("info.json", '{"fps": 30, "fps": 25}', "'fps' is given twice"),
        ("info.json", "[]", "expected a JSON object"),
        ("info.json", "[" * 100_000, "nested deeper than the limit"),
        ("info.json", '{"a":' * 40 + "1" + "}" * 40, "nested deeper than the limit of 32"),
        ("info.json", " " * (4 * 2**20 + 1), "larger than the limit"),
        ("robotrl.json", '{"format": 2}', "too new: upgrade robotrl"),
        ("episodes.jsonl", "", "holds no episodes"),
        ("episodes.jsonl", '{"episode_index": 0, "length": 10}\n{"episode_index": 1}', "line 2: length is missing"),
        ("episodes.jsonl", '{"episode_index": 0, "length": 10}\n' * 3, "episode 0 is listed twice"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_json(tmp_path, refused, name, content, message):
    (users_dataset(tmp_path, EPISODES, version="v2.1") / "meta" / name).write_text(content)
    refused(tmp_path, message)


def test_missing_files_and_folders(tmp_path, refused):
    folder = users_dataset(tmp_path / "me/cubes", EPISODES)
    refused(tmp_path / "me/cube", "is not a folder")
    refused(tmp_path, "it has no meta/info.json; did you mean .*me/cubes")
    (folder / "data/chunk-000/file-001.parquet").unlink()
    refused(folder, "file-001.parquet is missing")
    shutil.rmtree(folder / "meta/episodes")
    refused(folder, "lists no episodes")


def test_the_limit_of_size(tmp_path, refused, monkeypatch):
    monkeypatch.setattr(scratch, "MAX_BYTES", 1000)
    refused(users_dataset(tmp_path, EPISODES), "its 36 frames unpack to .* more than the limit")
