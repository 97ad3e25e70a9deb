"""A teacher and its student, from the command line."""

import json

import pytest
import yaml

from robotrl.cli import main
from robotrl.learn.metrics import read_metrics
from robotrl.learn.runs import RunFolder
from robotrl.runtime.policy import Policy
from tests.support.training import TINY_FLAGS, TINY_ITERATION


def robotrl(*words):
    return main(list(map(str, words)))


@pytest.fixture(scope="module", autouse=True)
def short_endings():
    """Other tests see to the report and to the whole replay."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("robotrl.commands.learning.write_report", lambda *_: None)
        patch.setattr("robotrl.export.proof.REPLAY_STEPS", 6)
        yield


@pytest.fixture(scope="module")
def teacher(tmp_path_factory):
    """It widens a plain run."""
    plain, out = (tmp_path_factory.mktemp("runs") / name for name in ("plain", "teacher"))
    line = ["train", "go2", "walk", *TINY_FLAGS, "--steps", TINY_ITERATION, "--task.forward-speed", 0.7]
    assert robotrl(*line, "--task.history", 1, "--ppo.deviation", 0.04, "--out", plain) == 0
    assert robotrl(*line, "--ppo.teacher", "--init", plain, "--out", out) == 0
    return out


def test_a_widened_run_explores_afresh(teacher):
    assert read_metrics(teacher)[0]["ppo/deviation"] == pytest.approx((0.04 * 0.25) ** 0.5, rel=0.05)


def test_a_teacher_is_scored_as_its_file(teacher, capfd):
    assert robotrl("eval", teacher, "--episodes", 1, "--json") == 0
    assert json.loads(capfd.readouterr().out)["episodes"] == 1


@pytest.mark.parametrize("line", ["run --profile sim", "check --sim mujoco", "export --c c"])
def test_a_teacher_is_kept_off_robots(teacher, line, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    command, *flags = line.split()
    assert robotrl(command, teacher, *flags) == 2
    assert "is a teacher" in (complaint := capfd.readouterr().err) and "robotrl distill" in complaint
    assert not list(tmp_path.iterdir())


def test_its_student_reads_only_the_robots_signals_and_can_be_resumed(teacher, tmp_path, capfd):
    out = tmp_path / "student"
    assert robotrl("distill", teacher, "--task.history", 1, "--ppo.memory", "gru", "--out", out) == 0
    assert robotrl("distill", teacher, "--steps", 2 * TINY_ITERATION, "--resume", "--out", out) == 0
    assert list(Policy(out).inputs) == ["joint_pos", "joint_vel", "imu_quat", "imu_gyro", "velocity_command"]
    settings = yaml.safe_load(RunFolder(out).settings.read_text())
    assert (settings["task"]["forward_speed"], settings["task"]["history"]) == (0.7, 1)
    assert [row["ppo/imitation_loss"] > 0 for row in read_metrics(out)] == [True, True]
    assert robotrl("distill", teacher, "--task.clock-shift", 0.2, "--out", tmp_path / "other") == 2
    assert "keep its actions" in capfd.readouterr().err
    assert not (tmp_path / "other").exists()


def test_another_robots_run_is_not_widened(teacher, tmp_path, capfd):
    assert robotrl("train", "g1", "walk", *TINY_FLAGS, "--init", teacher, "--out", tmp_path / "g1") == 2
    assert "other sizes" in capfd.readouterr().err
