import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time

import pytest
import torch
import yaml
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from robotrl.assess.shows import Show
from robotrl.cli import main
from robotrl.commands.train import defaults
from robotrl.errors import InputError
from robotrl.learn.metrics import read_metrics
from robotrl.learn.runs import RunFolder, default_folder
from robotrl.runtime.policy import Policy
from tests.support.training import TINY_FLAGS, TINY_ITERATION

ITERATIONS = 60


def line(out, *flags, robot="go2", iterations=ITERATIONS):
    return [
        "train",
        str(robot),
        "walk",
        "--out",
        str(out),
        "--steps",
        str(iterations * TINY_ITERATION),
        *TINY_FLAGS,
        *flags,
    ]


def resume(out, *flags):
    return main(["train", "go2", "walk", "--out", str(out), "--resume", *flags])


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def weights(folder):
    return torch.cat([values.flatten() for values in RunFolder(folder).load()[0]["agent"].values()])


def start(arguments, **options):
    command = [sys.executable, "-m", "robotrl", *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def wait_for_rows(process, out, count):
    while len(read_metrics(out)) < count:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.002)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    out = tmp_path_factory.mktemp("train") / "a run <b>"
    assert main(line(out, "--checkpoint-seconds", "0")) == 0
    return out


@pytest.fixture
def copied(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")


def test_a_run_folder_holds_what_made_it_and_what_it_made(finished, go2):
    summary, rows = RunFolder(finished).read_summary(), read_metrics(finished)
    assert (summary["format"], summary["seed"], summary["versions"]["torch"]) == (1, 0, torch.__version__)
    settings = yaml.safe_load((finished / "settings.yaml").read_text())
    assert (settings["envs"], settings["ppo"]["hidden"]) == (16, [16, 16])
    assert [row["steps"] for row in rows] == [TINY_ITERATION * (n + 1) for n in range(ITERATIONS)]
    assert {f"reward/{name}" for name in settings["task"]["weights"]} < set(rows[0])
    assert {"ended/tilted", "ended/collapsed", "ended/diverged", "ended/timed_out"} < set(rows[0])
    events = EventAccumulator(str(finished)).Reload().Scalars("reward")
    assert [event.value for event in events] == pytest.approx([row["reward"] for row in rows])
    assert (finished / "robot" / "robot.xml").read_bytes() == go2.xml.read_bytes()
    assert (finished / "checkpoint-previous.pt").is_file()
    assert "data:image/png" in (finished / "report.html").read_text()
    assert Policy(finished).manifest.joints == go2.joints


def test_a_run_is_never_overwritten(copied, capfd):
    before = contents(copied)
    assert main(line(copied)) == 2
    assert "already exists" in capfd.readouterr().err
    assert resume(copied, "--ppo.clip", "0.3") == 2
    assert "ppo.clip = 0.2" in capfd.readouterr().err
    with RunFolder(copied).locked():
        assert resume(copied) == 2
    assert "another process" in capfd.readouterr().err
    assert contents(copied) == before


def test_default_folders_count_up(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("go2-walk", "go2-walk-2", "go2-walk-3"):
        folder = default_folder("go2", "walk", resume=False)
        assert folder.as_posix() == f"runs/{name}"
        folder.mkdir(parents=True)
        assert default_folder("go2", "walk", resume=True) == folder


def test_after_kill_9_resume_ends_where_an_unbroken_run_does(finished, tmp_path):
    out = tmp_path / "run"
    process = start(line(out, "--checkpoint-seconds", "0.1"))
    wait_for_rows(process, out, 25)
    process.kill()
    process.communicate()
    assert len(read_metrics(out)) < ITERATIONS
    with (out / "metrics.jsonl").open("a") as file:
        file.write('{"steps": 99')
    assert resume(out) == 0
    assert torch.equal(weights(out), weights(finished))
    assert [row["reward"] for row in read_metrics(out)] == [row["reward"] for row in read_metrics(finished)]


def test_ctrl_c_saves_and_exports(tmp_path):
    out = tmp_path / "run"
    process = start(line(out, "--json", iterations=10**6))
    wait_for_rows(process, out, 3)
    process.send_signal(signal.SIGINT)
    printed, progress = process.communicate()
    figures = json.loads(printed)
    assert (process.returncode, figures["interrupted"]) == (130, True)
    assert RunFolder(out).load()[0]["steps"] == figures["steps"] == read_metrics(out)[-1]["steps"]
    assert Policy(out).manifest.task == "walk"
    assert "steps/s" in progress
    assert "\x1b" not in progress
    assert "Traceback" not in progress


def test_a_damaged_checkpoint_gives_way_to_the_previous_one(copied, finished):
    content = bytearray((copied / "checkpoint.pt").read_bytes())
    content[content.index(weights(copied)[20:30].numpy().tobytes())] ^= 1
    (copied / "checkpoint.pt").write_bytes(content)
    assert RunFolder(copied).load()[0]["steps"] == (ITERATIONS - 1) * TINY_ITERATION
    assert resume(copied) == 0
    assert torch.equal(weights(copied), weights(finished))


def test_a_checkpoint_cannot_run_code(copied, tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"agent": Payload()}, copied / "checkpoint.pt")
    (copied / "checkpoint-previous.pt").unlink()
    with pytest.raises(InputError, match="no readable checkpoint"):
        RunFolder(copied).load()
    assert not (tmp_path / "ran").exists()


def test_a_newer_run_format_is_refused(copied, capfd):
    (copied / "run.json").write_text('{"format": 2}')
    assert resume(copied) == 2
    assert "upgrade robotrl" in capfd.readouterr().err


def test_a_full_disk_is_one_line_and_loses_nothing(copied, finished, tmp_path, capfd):
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, usual[1]))
    try:
        statuses = [main(line(tmp_path / "new")), resume(copied, "--steps", str((ITERATIONS + 2) * TINY_ITERATION))]
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert statuses == [2, 2]
    assert capfd.readouterr().err.count("robotrl: cannot write") == 2
    assert not list((tmp_path / "new").iterdir())
    assert torch.equal(weights(copied), weights(finished))
    assert (copied / "policy.onnx").read_bytes() == (finished / "policy.onnx").read_bytes()


def test_init_carries_on_with_changed_rewards_from_a_config_file(finished, go2, tmp_path, capfd):
    robot = shutil.copytree(go2.folder, tmp_path / "dog")
    (robot / "robot.yaml").write_text((robot / "robot.yaml").read_text().replace("name: go2", "name: <dog>"))
    config, out = tmp_path / "config.yaml", robot / "run"
    config.write_bytes(b"\xef\xbb\xbfseed: 4\r\nppo:\r\n  learning_rate: 3e-7\r\ntask: {weights: {alive: 20}}\r\n")
    assert (
        main(line(out, "--init", str(finished), "--config", str(config), "--seed", "5", robot=robot, iterations=1)) == 0
    )
    before, after = (RunFolder(run).load()[0]["agent"]["actor.log_deviation"] for run in (finished, out))
    assert 0 < (after - before).abs().max() < 1e-5
    assert read_metrics(out)[0]["reward/alive"] == 20
    assert Policy(out).manifest.seed == 5
    assert "<dog>" not in (out / "report.html").read_text()

    moved = shutil.move(out, tmp_path / "moved")
    shutil.rmtree(robot)
    assert main(["eval", str(moved), "--episodes", "1"]) == 0
    assert main(line(tmp_path / "other", "--init", str(finished), "--task.history", "1")) == 2
    assert "other sizes" in capfd.readouterr().err


def test_terrain_comes_from_a_flag_a_config_file_or_the_resumed_run(tmp_path):
    (config := tmp_path / "settings.yaml").write_text("seed: 3")
    (tmp_path / "run.json").write_text('{"format": 1, "robot": "go2", "task": "rough"}')
    (rough := tmp_path / "rough.yaml").write_text("terrain: rough")
    for flags in (["--terrain", "rough"], ["--config", rough], ["--resume", "--out", tmp_path]):
        assert defaults(["go2", "walk", *map(str, flags)])[0].task.name == "rough"
    for flags in (["--config", config], ["--config", rough, "--terrain", "flat"]):
        assert defaults(["go2", "walk", *map(str, flags)])[0].task.name == "walk"


def test_a_robots_file_gives_training_defaults(go2, tmp_path):
    robot = shutil.copytree(go2.folder, tmp_path / "dog")
    description = (robot / "robot.yaml").read_text().partition("training:")[0]
    (robot / "robot.yaml").write_text(description + "training: {walk: {steps: 77, ppo: {epochs: 5}}}\n")
    settings, _ = defaults([str(robot), "walk"])
    assert (settings.steps, settings.ppo.epochs, settings.ppo.minibatches) == (77, 5, 6)


@pytest.mark.slow
def test_from_scratch_a_go2_learns_to_walk(tmp_path, capfd, monkeypatch):
    """A third of the usual training, so the marks are wider than those of `eval`."""
    monkeypatch.setattr(Show, "video_seconds", 3.0)  # without a GPU, each second takes six to draw
    assert (
        main(["train", "go2", "walk", "--out", str(tmp_path / "run"), "--steps", "1000000", "--full-report", "--json"])
        == 0
    )
    evaluation = json.loads(capfd.readouterr().out)["evaluation"]
    assert evaluation["falls"] <= 3
    assert evaluation["mean_velocity_error"] < 0.12
    assert evaluation["mean_yaw_rate_error"] < 0.1
    assert 'src="video.mp4"' in (tmp_path / "run" / "report.html").read_text()
    assert (tmp_path / "run" / "video.mp4").stat().st_size > 50_000
