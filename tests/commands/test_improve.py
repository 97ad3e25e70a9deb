"""`robotrl improve`, for a camera policy. benchmarks/improve.py measures what it gains."""

import json
import shutil

import numpy as np
import pytest

from robotrl.learn.datasets.reader import open_dataset
from robotrl.learn.datasets.writer import DatasetWriter
from robotrl.learn.experience import leave_out_failed_demonstrations
from robotrl.learn.gate import Verdict
from robotrl.learn.planners import load_planner
from robotrl.learn.runs import RunFolder
from robotrl.runtime.policy import Policy
from tests.commands.test_manipulation import figures, refusal, run

BRIEF = ["--steps", 20, "--critic-steps", 20, "--batch", 32, "--device", "cpu"]


def write(folder, so101, marks, fps=25, joints=None, controller="policy.onnx", pictures=True):
    """A real arm's kind of data. An episode succeeds if the arm turns left."""
    dice, facts = np.random.default_rng(0), {"robot": "so101", "task": "none", "joints": joints or so101.joints}
    with DatasetWriter(folder, **facts, fps=fps, details={"controller": controller}) as writer:
        for mark in marks:
            path = so101.default_joint_pos + dice.normal(0, 0.005, (9, 6)).cumsum(axis=0)
            path[:, 0] += (0.03 if mark else -0.03) * np.arange(9)
            video = {"image_front": dice.integers(0, 256, (8, 16, 16, 3), np.uint8)} if pictures else {}
            writer.add({"joint_pos": path[:-1], "joint_pos_target": path[1:], **video}, mark)
    return folder


@pytest.fixture(scope="module")
def folder(tmp_path_factory, so101):
    """A camera policy, from simulated demonstrations with video, and some episodes as if they were its own."""
    folder = tmp_path_factory.mktemp("improve")
    filmed = ["--cameras", "front", "--picture-size", 16, 16, "--task.episode-seconds", 0.4, "--keep-failures"]
    assert run("record", "so101", "reach", "--episodes", 2, *filmed, "--out", folder / "filmed") == 0
    tiny = ["--steps", 5, "--batch", 8, "--network.hidden", 16, "--pictures.channels", 4, "--pictures.keypoints", 2]
    shown = write(folder / "shown", so101, [None, False, True], controller="leader")
    assert run("imitate", shown, *tiny, "--out", folder / "run") == 0
    write(folder / "own", so101, [True, False] * 8 + [None])
    return folder


def command_of(run_folder):
    policy = Policy(run_folder)
    return policy.step({name: np.full((1, *shape), 0.3) for name, shape in policy.inputs.items()})["joint_pos_target"]


def test_a_simulated_recording_holds_its_cameras(folder, so101):
    with open_dataset(folder / "filmed", so101) as data:
        pictures = data.cameras["image_front"].unpacked((16, 16)).runs(np.array([0, 9]), 1)
    assert pictures.std() > 10 and (pictures[0] != pictures[1]).any()


def test_a_demonstration_marked_as_a_failure_is_not_imitated(folder, so101, capfd, tmp_path):
    with open_dataset(folder / "shown", so101) as data:
        leave_out_failed_demonstrations(data)
        assert data.episodes.tolist() == [[0, 8], [16, 24]]
    botched = write(tmp_path / "botched", so101, [False], controller="leader", pictures=False)
    assert "nothing to imitate" in refusal(capfd, "imitate", botched, "--out", tmp_path / "out")


@pytest.mark.slow
def test_out_is_the_old_policy_or_the_new_as_the_gate_says(folder, capfd, monkeypatch, tmp_path):
    words = "improve", folder / "run", folder / "shown", folder / "own", "--out", tmp_path / "out", *BRIEF
    monkeypatch.setattr(Verdict, "accepted", False)
    found = figures(capfd, *words)
    counts = [found[name] for name in ("demonstrations", "successes", "failures", "unmarked", "good", "bad")]
    assert counts == [3, 8, 8, 1, 4, 4] and found["accepted"] is False
    assert json.loads((tmp_path / "out/decision.json").read_text())["reason"].startswith("Kept the old policy")
    np.testing.assert_array_equal(command_of(tmp_path / "out"), command_of(folder / "run"))
    old, kept = (load_planner(RunFolder(path)).weights for path in (folder / "run", tmp_path / "out"))
    assert all(old[name].equal(kept[name]) for name in old)

    monkeypatch.setattr(Verdict, "accepted", True)
    assert figures(capfd, *words, "--resume")["accepted"]
    assert np.abs(command_of(tmp_path / "out") - command_of(folder / "run")).max() > 1e-6
    assert "other data sets" in refusal(capfd, *words[:2], *words[3:], "--resume")


def test_data_that_does_not_fit_the_run_is_refused_and_nothing_is_written(folder, so101, capfd, tmp_path):
    def objection(*data):
        return refusal(capfd, "improve", folder / "run", *data, "--out", tmp_path / "out")

    def other(name, **changes):
        return write(tmp_path / name, so101, [True], **changes)

    assert "name the run and the data sets" in objection()
    assert "only demonstrations" in objection(folder / "shown")
    assert "named twice" in objection(folder / "own", folder / "shown" / ".." / "own")
    assert "has 30 fps" in objection(other("fast", fps=30))
    assert "blind: the policy needs 'image_front'" in objection(folder / "own", other("blind", pictures=False))
    assert "gripper" in objection(other("other", joints=(*so101.joints[:-1], "claw")))
    info = shutil.copytree(folder / "shown", tmp_path / "foreign") / "meta/info.json"
    info.write_text(info.read_text().replace('"so101"', '"koch"'))
    assert "is of the robot koch" in objection(tmp_path / "foreign")
    assert "`robotrl improve`" in refusal(capfd, "finetune", folder / "run", "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()
