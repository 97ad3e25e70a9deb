import dataclasses
import json

import av
import numpy as np
import pytest
import torch

from robotrl.assess.adviser import PolicyAdviser
from robotrl.assess.stage import robot_for, task_for
from robotrl.cli import main
from robotrl.commands.distill import CameraSettings
from robotrl.commands.eval import EvalSettings, evaluate
from robotrl.commands.play import PlaySettings, play
from robotrl.export.onnx_file import to_onnx
from robotrl.export.proof import describe_policy
from robotrl.learn.camera_student import CameraStudent
from robotrl.learn.planners import load_planner
from robotrl.learn.replay import Replay
from robotrl.learn.runs import RunFolder
from robotrl.networks.planner import PlannerSettings
from robotrl.runtime.policy import Policy

SHIPPED = "so101-push-camera"


def student_of(teacher="so101-push", episode_seconds=6.0, **values):
    settings, policy = CameraSettings.for_policy(teacher, **values), Policy(teacher)
    task, robot = dataclasses.replace(settings.task, episode_seconds=episode_seconds), robot_for(policy)
    return CameraStudent(robot, PolicyAdviser(policy, robot, task), dataclasses.replace(settings, task=task))


@pytest.mark.slow
def test_a_flow_student_of_two_cameras_is_resumed_and_fine_tuned(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("robotrl.export.proof.REPLAY_STEPS", 10)
    monkeypatch.setattr("robotrl.commands.learning.write_report", lambda run: None)
    run, tuned = str(tmp_path / "student"), str(tmp_path / "tuned")
    small = "--size 16 24 --envs 2 --steps 1 --network.model rectified --network.chunk 2 --sim mujoco"
    assert main(["distill", "so101-push", "--camera", "wrist", "front", *small.split(), "--out", run]) == 0
    capsys.readouterr()
    assert main(["distill", "so101-push", "--resume", "--steps", "40", "--out", run, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["steps"] == 2 * 34
    small = "--envs 4 --steps 1 --ppo.rollout-steps 4 --ppo.critic-warmup 0 --sim mujoco"
    assert main(["finetune", run, *small.split(), "--out", tuned]) == 0

    policy, picture = Policy(tuned), (3, 16, 24)
    assert policy.inputs == {"joint_pos": (6,), "goal_pos": (3,), "image_front": picture, "image_wrist": picture}
    bodies = {name: view.body for name, view in policy.manifest.cameras.items()}
    assert bodies == {"image_front": "", "image_wrist": "hand"}
    before, after = (load_planner(RunFolder(tmp_path / name)).weights for name in ("student", "tuned"))
    changed = [name for name in before if not torch.equal(before[name], after[name])]
    assert changed and all("network." in name for name in changed)


@pytest.mark.slow
def test_the_file_replays_a_training_rollouts_raw_signals(tmp_path):
    student = student_of(episode_seconds=3, envs=2, size=(16, 16), depth=True, teacher_share=0, action_noise=0)
    student.iterate()
    planner, environment, signals = student.planner, student.environment, student._step.signals
    (tmp_path / "policy.onnx").write_bytes(
        to_onnx(planner, signals, describe_policy(student.robot, student.task, {}, 0))
    )
    policy, gaps, restarts = Policy(tmp_path / "policy.onnx"), [], []
    policy.reset(2)
    student.resume(student.checkpoint())

    def spy(commands, step=environment.step):
        replayed = policy.step({name: student._step.signals[name].numpy() for name in policy.inputs})
        gaps.append(abs(replayed["joint_pos_target"] - commands["joint_pos_target"].numpy()).max())
        result = step(commands)
        policy.state[result.fresh.numpy()] = 0
        restarts.append(int(result.fresh.sum()))
        return result

    environment.step = spy
    while len(gaps) < 200:
        student._practise(progress=1)
    assert {"image", "depth"} < set(policy.inputs) and sum(restarts) >= 2
    assert max(gaps) < 1e-3


@pytest.mark.slow
def test_each_part_of_a_student_learns():
    student = student_of(envs=16, size=(24, 24), batch=8, reuse=1, steps=4096, teacher_share=1)
    first, *_, last = (student.iterate() for _ in range(5))
    for name in ("loss/keypoints", "loss/cube", "loss/action"):
        assert last[name] < 0.8 * first[name], (first, last)


@pytest.mark.parametrize("teacher", ["so101-push", "so101-pick"])
def test_a_teacher_steps_on_from_the_students_target(teacher):
    student = student_of(teacher, envs=2, size=(16, 16), network=PlannerSettings("gaussian", 1, hidden=(8,)))
    adviser, step = student.teacher, dataclasses.replace(student._step, fresh=torch.zeros(2, dtype=torch.bool))
    adviser.advise(student._step)
    elsewhere = step.signals["joint_pos"] + 0.15
    adviser.follow({"joint_pos_target": elsewhere})
    assert (adviser.advise(step)["joint_pos_target"] - elsewhere).abs().max() < 0.061


def test_a_replay_keeps_the_latest_rows_that_fit():
    replay = Replay(rows=100, memory=5 * 8)
    for first in (0, 3, 6):
        replay.add(numbers=torch.arange(first, first + 3))
    assert set(replay.draw(200, torch.Generator().manual_seed(0))["numbers"].tolist()) == {4, 5, 6, 7, 8}


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("distill so101-reach --camera", "takes the place of object_pos"),
        ("distill go2-walk --camera", "takes the place of object_pos"),
        (f"distill {SHIPPED} --camera", "takes the place of object_pos"),
        ("distill so101-push --camera frnt", "'front'"),
        ("distill so101-push --camera front front", "named twice"),
        ("distill so101-push --camera front wrist --depth", "depth"),
        ("distill so101-push --camera --size 4 4", "size must be at least 16"),
        ("train so101 push --task.seen-by top", "camera of so101"),
    ],
)
def test_what_cannot_be_done_is_refused_before_a_run_is_made(command, complaint, tmp_path, capsys):
    assert main([*command.split(), "--out", str(tmp_path / "run")]) == 2
    assert complaint in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_the_shipped_student_pushes_by_sight_alone():
    policy = Policy(SHIPPED)
    assert policy.inputs == {"joint_pos": (6,), "goal_pos": (3,), "image": (3, 48, 48)}
    assert task_for(policy).tolerance == task_for(Policy("so101-push")).tolerance
    seeing, blind = (evaluate(EvalSettings(SHIPPED, episodes=12, blind=blind)).figures for blind in (False, True))
    assert seeing["success_rate"] >= 0.5 and blind["success_rate"] <= 0.25


def test_a_film_shows_what_the_camera_sees(tmp_path, monkeypatch):
    monkeypatch.setattr("robotrl.assess.video.find_opengl", lambda: None)
    play(PlaySettings(SHIPPED, video=tmp_path / "film.mp4", seconds=0.04))
    with av.open(str(tmp_path / "film.mp4")) as film:
        inset = next(film.decode()).to_ndarray(format="rgb24")[26:170, :144].astype(int)
    assert np.mean(inset[..., 0] > inset[..., 2] + 40) > 0.05  # the arm, where there would be only blue floor
