import shutil

import pytest
import torch

from robotrl.assess.snapshots import take_snapshots
from robotrl.cli import main
from robotrl.errors import InputError
from robotrl.learn import snapshots
from robotrl.learn.runs import RunFolder
from robotrl.runtime.policy import find_policy
from robotrl.tasks.arm.pick import Pick
from robotrl.tasks.flight.hover import Hover
from robotrl.tasks.terrain.rough import Rough
from robotrl.tasks.walk import Walk
from tests.support.learners import tiny_learner
from tests.support.training import TINY_FLAGS, TINY_ITERATION, environment_of, hold


@pytest.fixture(autouse=True)
def small(monkeypatch):
    monkeypatch.setattr("robotrl.assess.snapshots.TEACHER_WORLDS", 4)
    monkeypatch.setattr(snapshots, "CAPACITY", 64)


def share_from_snapshots(trainer, monkeypatch):
    """Of the poses that the engine is given over one iteration, in which every world restarts."""
    engine, poses, buffer = trainer.environment.engine, [], trainer.snapshots.buffer
    reset = engine.reset

    def marks(pose):
        return torch.cat([pose["base_pos"], pose["base_quat"], pose["joint_vel"]], dim=1)

    with monkeypatch.context() as patch:
        patch.setattr(engine, "reset", lambda rows, pose: (poses.append(marks(vars(pose))), reset(rows, pose)))
        trainer.environment.ended.fill_(True)
        trainer.iterate()
    kept = marks({name.removeprefix("."): column for name, column in buffer.tensors("").items()})
    return (torch.cat(poses)[:, None] == kept[:-1][buffer.weight > 0]).all(dim=2).any(dim=1).float().mean()


@pytest.mark.parametrize(
    ("name", "task", "teacher"),
    [
        ("walk", Walk(episode_seconds=1), "go2-walk"),
        ("walk", Rough(episode_seconds=1), "go2-walk"),
        ("pick", Pick(episode_seconds=1), "so101-pick"),
        ("hover", Hover(episode_seconds=0.5), "crazyflie-hover"),
    ],
    ids=["walk", "rough", "pick", "hover"],
)
def test_early_episodes_begin_from_snapshots_and_later_ones_do_not(name, task, teacher, monkeypatch):
    trainer = tiny_learner(name, task, envs=48, steps=48 * 4 * 2, snapshots=teacher, snapshot_share=0.5)
    take_snapshots(trainer)
    assert 0.6 < share_from_snapshots(trainer, monkeypatch) < 1
    assert share_from_snapshots(trainer, monkeypatch) == 0


def test_a_cube_that_the_teacher_has_lifted_starts_in_the_hand():
    trainer = tiny_learner("pick", Pick(), envs=64, snapshots="so101-pick")
    take_snapshots(trainer)
    environment = trainer.environment
    environment.reset()
    lifted = environment.world.cube_pos[:, 2] > 0.05
    squeeze = {"joint_pos_target": environment.setpoint[:, 0].clone()}
    for _ in range(10):
        environment.step(squeeze)
    assert lifted.sum() > 8 and (environment.world.cube_pos[lifted, 2] > 0.04).float().mean() > 0.7


def test_a_teacher_that_keeps_falling_leaves_no_snapshots(go2):
    stage = environment_of(go2, task=Walk(episode_seconds=0.5))
    stage.steering = torch.zeros(4, 3)
    stage.reset()
    fold = torch.tensor([0, 0.6, -1.2] * 4)
    with pytest.raises(InputError, match="leaves no snapshots"):
        snapshots.Snapshots(stage, 0.5).take(stage, lambda _: hold(stage, fold))


@pytest.mark.parametrize(
    ("teacher", "task", "message"),
    [("so101-pick", Walk(), "is not for go2"), ("go2-walk", Walk(control_hz=100), "runs at 50 Hz")],
)
def test_a_teacher_that_does_not_fit_is_refused(teacher, task, message):
    with pytest.raises(InputError, match=message):
        take_snapshots(tiny_learner("walk", task, snapshots=teacher))


def test_a_resumed_run_has_its_snapshots_without_the_teacher(tmp_path, capsys, monkeypatch):
    for unneeded in ("write_report", "export_policy"):
        monkeypatch.setattr(f"robotrl.commands.learning.{unneeded}", lambda *_: 0)
    teacher, run = shutil.copy(find_policy("go2-walk"), tmp_path), RunFolder(tmp_path / "run")
    train = ["train", "go2", "walk", "--out", str(run.path), "--steps"]
    assert main([*train, "1", *TINY_FLAGS, "--task.episode-seconds", "0.5", "--snapshots", teacher]) == 0
    assert "snapshots of" in capsys.readouterr().err
    before = run.load()[0]["live"]["snapshots.joint_pos"]
    (tmp_path / "go2-walk.onnx").unlink()
    assert main([*train, str(2 * TINY_ITERATION), "--resume"]) == 0
    assert before.any() and torch.equal(run.load()[0]["live"]["snapshots.joint_pos"], before)
