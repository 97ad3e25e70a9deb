"""`robotrl repeat`: a run folder holds all that is needed to make the run again."""

import json
import shutil

import pytest
import torch

from robotrl.cli import main
from robotrl.files import shipped
from robotrl.learn.metrics import read_metrics
from robotrl.learn.runs import RunFolder
from tests.support.formats import SAMPLES, without_exports  # noqa: F401
from tests.support.plugins import write

pytestmark = pytest.mark.usefixtures("without_exports")
TINY = "--envs 2 --ppo.rollout-steps 4 --ppo.minibatches 1 --steps 8 --sim mujoco --device cpu"
LOW = """
    from dataclasses import dataclass
    from robotrl import Mimic

    @dataclass(frozen=True)
    class Low(Mimic):
        name = "low"

        def rewards(self, world):
            return super().rewards(world) | {"low": 1 - world.state.base_pos[:, 2]}
"""


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def robotrl(line):
    return main(line.split())


def result(folder):
    """The networks, and every figure but the times."""
    checkpoint, _ = RunFolder(folder).load()
    weights = checkpoint["agent"] if "agent" in checkpoint else checkpoint["planner"]["weights"]
    rows = [{name: x for name, x in row.items() if "second" not in name} for row in read_metrics(folder)]
    assert weights and rows
    return json.dumps([{name: x.tolist() for name, x in weights.items()}, rows])


def test_a_run_is_repeated_bit_for_bit_from_its_folder_alone(tmp_path, capfd, monkeypatch):
    monkeypatch.setattr("robotrl.assess.snapshots.TEACHER_WORLDS", 2)
    monkeypatch.setattr("robotrl.learn.snapshots.DOOMED_SECONDS", 0.02)
    mine = tmp_path / "mine"
    shutil.copytree(shipped("sims") / "go2", mine / "dog")
    shutil.copytree(SAMPLES / "mimicked", mine / "first")
    shutil.copy(shipped("policies") / "go2-walk.onnx", mine / "teacher.onnx")
    (mine / "dog/robot.yaml").write_text((mine / "dog/robot.yaml").read_text() + "tasks: {low: {episode_seconds: 0.2}}")
    write(mine / "nod.csv", "time,root_pitch\n0,0.1\n0.2,0\n")
    write(mine / "low.py", LOW)
    line = f"train mine/dog mine/low.py {TINY} --ppo.hidden 4 --ppo.critic-hidden 4 --seed 3 --motion mine/nod.csv"
    assert robotrl(f"{line} --init mine/first --snapshots mine/teacher.onnx --out mine/run") == 0
    (mine / "run").rename("kept")
    shutil.rmtree(mine)

    assert robotrl("repeat kept") == 2
    assert "add --task kept/task/low.py" in capfd.readouterr().err
    assert robotrl("repeat kept --task kept/task/low.py") == 0
    assert "may differ" not in capfd.readouterr().err
    assert result(tmp_path / "kept-repeat") == result(tmp_path / "kept")
    assert robotrl("repeat kept --task kept/task/low.py --seed 4") == 0
    assert result(tmp_path / "kept-seed-4") != result(tmp_path / "kept")
    capfd.readouterr()
    assert robotrl("compare kept kept-seed-4 --json") == 0
    assert [group["seeds"] for group in json.loads(capfd.readouterr().out)["groups"]] == [[3, 4]]


@pytest.mark.parametrize(
    "line",
    [
        "imitate data --steps 2 --batch 8 --network.hidden 8 --picture-size 16 16 --device cpu",
        f"finetune imitated {TINY}",
        "distill imitated --data data --steps 2 --batch 8 --device cpu",
        f"distill trained {TINY}",
        "distill teacher.onnx --cameras front --picture-size 16 16 --envs 2 --steps 1 --batch 32 --sim mujoco",
    ],
)
def test_what_a_run_began_from_is_kept_with_it(line, tmp_path, capfd):
    command, source = line.split()[:2]
    shutil.copytree(SAMPLES / "data-set", "data")
    if source.endswith(".onnx"):
        shutil.copy(shipped("policies") / "so101-push.onnx", source)
    elif source != "data":
        shutil.copytree(SAMPLES / source, source)
    assert robotrl(f"{line} --out run") == 0
    (tmp_path / source).rename("gone")
    assert robotrl("repeat run" + " --data gone" * (source == "data")) == 0
    assert result(tmp_path / "run-repeat") == result(tmp_path / "run")
    capfd.readouterr()
    assert robotrl("compare run run-repeat --out plot.svg --json") == 0
    first, second = (group["label"] for group in json.loads(capfd.readouterr().out)["groups"])
    assert first.endswith(command) and second == f"{first} (2)"


def test_a_data_set_that_is_gone_or_has_changed_is_refused(tmp_path, capfd):
    shutil.copytree(SAMPLES / "data-set", "data")
    assert robotrl("imitate data --steps 1 --batch 8 --network.hidden 8 --out run") == 0
    (tmp_path / "data").rename("moved")
    with (tmp_path / "moved/meta/info.json").open("a") as file:
        file.write("\n")
    for flags, cause in (
        ("", "not at data: name it with --data"),
        ("--data moved", "moved is not as it was"),
        ("--data moved moved", "run learned from data"),
        ("--out moved", "moved already exists"),
    ):
        assert robotrl(f"repeat run {flags}") == 2
        assert cause in capfd.readouterr().err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["moved", "run"]


def test_it_takes_the_runs_threads_and_says_what_else_has_changed(tmp_path, capfd, monkeypatch):
    run = RunFolder(shutil.copytree(SAMPLES / "flown", tmp_path / "run"))
    summary, threads = run.read_summary(), 2 if torch.get_num_threads() == 1 else 1
    run.summary.write_text(json.dumps(summary | {"machine": {"threads": threads}, "versions": {"torch": "2.0"}}))
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    before = torch.get_num_threads()
    assert robotrl("repeat run") == 0
    assert RunFolder(tmp_path / "run-repeat").read_summary()["machine"]["threads"] == threads
    assert torch.get_num_threads() == before
    assert "had torch 2.0, not" in capfd.readouterr().err


def test_settings_in_a_run_folder_run_no_code(tmp_path, capfd):
    run = RunFolder(shutil.copytree(SAMPLES / "imitated", tmp_path / "run"))
    shutil.copytree(SAMPLES / "data-set", "data-set")
    write(tmp_path / "other.py", "open('ran', 'w')")
    run.settings.write_text(run.settings.read_text().replace("task: null", "task: other.py"))
    assert robotrl("repeat run") == 2
    assert "runs only if you name it" in capfd.readouterr().err and not (tmp_path / "ran").exists()
