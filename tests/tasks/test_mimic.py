import dataclasses
import json
import shutil

import numpy as np
import pytest
import torch
from torch import nn

from robotrl.assess.check.course import run_course
from robotrl.assess.check.rig import Subject
from robotrl.assess.episodes import score_episodes
from robotrl.assess.simulator import Conditions
from robotrl.assess.stage import task_for
from robotrl.cli import main
from robotrl.commands.eval import EvalSettings, evaluate
from robotrl.errors import InputError
from robotrl.networks.motion import FIRST_FRAME
from robotrl.networks.policy import PolicyModule
from robotrl.networks.rotations import Rotations, from_rotation_vector
from robotrl.robots.description import load_robot
from robotrl.runtime.policy import Policy
from robotrl.runtime.profile import Profile
from robotrl.tasks.mimic.keyframes import shipped_motions
from robotrl.tasks.mimic.task import Mimic
from robotrl.tasks.randomization import NO_RANDOMIZATION
from tests.support.bodies import BIPED, legged
from tests.support.learners import tiny_learner
from tests.support.training import TINY_FLAGS, TINY_ITERATION, hold


@pytest.fixture(scope="module")
def jump(go2):
    return Mimic(motion="go2-jump").loaded(go2)


def uncorrected(task, robot):
    """The policy, with a network that corrects nothing."""

    def network(features):
        return torch.zeros(len(features), len(robot.joints)), None

    return PolicyModule(task.observe(robot), nn.Identity(), network, task.act(robot))


def playback(task, robot, worlds):
    policy, state = uncorrected(task, robot), None

    def control(step):
        nonlocal state
        commands, state = policy(step.signals, torch.zeros(worlds, policy.state_size) if state is None else state)
        return commands

    return control


def test_standing_still_or_only_tucking_the_legs_is_no_jump(go2, jump):
    environment = jump.simulate(go2, 4, 0, NO_RANDOMIZATION)
    still = score_episodes(environment, lambda _: hold(environment))
    assert still["success_rate"] == 0 and still["failure_causes"] == {"height": 4}
    angles = score_episodes(environment, lambda _: {"joint_pos_target": environment.world.wanted.joint_pos})
    assert angles["success_rate"] == 0 and angles["mean_steps"] < 60


def test_a_run_lists_every_setting_but_the_motion_itself():
    @dataclasses.dataclass(frozen=True)
    class Framed(Mimic):
        frame_weight: float = 2.0

    assert [name for name in Framed().listed_settings() if name.startswith("frame")] == ["frame_weight"]


def test_a_foot_that_stays_down_fails(go2, jump):
    environment = jump.simulate(go2, 2, 0, NO_RANDOMIZATION)
    environment.reset()
    world = environment.world
    world.wanted.foot_height.fill_(0.15)
    world.foot_height[:] = torch.tensor([[0.1, 0.1, 0.1, 0.1], [0.1, 0.1, 0.0, 0.1]])
    assert jump.failures(world)["grounded"].tolist() == [False, True]


def test_the_references_own_targets_carry_a_slow_motion(go2, tmp_path):
    legs = ("FL", "FR", "RL", "RR")
    header = ",".join(f"{leg}_thigh,{leg}_calf" for leg in legs)
    (tmp_path / "low.csv").write_text(f"time,{header}\n0{',1.2,-2.1' * 4}")
    task = Mimic(motion=str(tmp_path / "low.csv"))
    figures = score_episodes(task.simulate(go2, 4, 0, NO_RANDOMIZATION), playback(task, go2, 4))
    assert figures["success_rate"] == 1 and figures["errors"]["moving_joint_error"] < 0.03


def test_only_training_starts_within_the_motion_and_the_policy_is_told_where(go2, jump):
    environment, policy = jump.simulate(go2, 64, 0, NO_RANDOMIZATION), uncorrected(jump, go2)
    assert not environment.reset().signals[FIRST_FRAME].any()
    environment.stagger()
    step, state, world = environment.reset(), torch.zeros(64, policy.state_size), environment.world
    assert 0.6 < (world.frame > 0).float().mean() < 1
    rising = world.wanted.body_vel[:, 2] > 0.6
    assert rising.any() and (world.body_vel[rising, 2] > 0.3).all() and world.joint_error.abs().max() < 0.25
    for _ in range(30):
        seen = policy.observe(step.signals, state)
        assert torch.equal(seen.known["frame"], world.frame)
        commands, state = policy.act(seen, torch.zeros(64, 12))
        step = environment.step(commands)
        state *= ~step.fresh[:, None]


def test_more_episodes_start_shortly_before_where_they_fail(go2, jump):
    environment = jump.simulate(go2, 16, 0, NO_RANDOMIZATION)
    environment.set_progress(0)
    weight = environment.reference_starts.weight
    assert weight.min() == weight.max()
    figures = score_episodes(environment, lambda _: hold(environment))
    environment.set_progress(0)
    failing = round(figures["mean_steps"])
    assert weight[failing - 10] > 2 * weight[failing + 10] > 0


@pytest.mark.parametrize("loop", [False, True])
def test_the_counter_stays_bounded_and_the_heading_is_that_of_the_start(go2, tmp_path, loop):
    """Three robots that face different ways turn exactly as asked; the last has its quaternion negated."""
    (tmp_path / "turn.csv").write_text("time,yaw,FL_hip\n0,0.5,0\n0.1,0.9,0.2\n0.2,1.3,0")
    task = Mimic(motion=str(tmp_path / "turn.csv"), loop=loop).loaded(go2)
    policy, reference, frames = uncorrected(task, go2), task.reference(go2), []
    state, headings = torch.zeros(3, policy.state_size), torch.tensor([[0, 0, 0.0], [0, 0, 3.1], [0, 0, 4.7]])
    signals = {"joint_pos": torch.zeros(3, 12), "joint_vel": torch.zeros(3, 12), "imu_gyro": torch.zeros(3, 3)}
    error_column = 2 * (6 + 3 * 12) + 1

    def observe(count, extra=0.0):
        laps, frame = divmod(count, 10) if loop else (0, min(count, 10))
        turn = from_rotation_vector(headings + torch.tensor([0, 0, 0.8 * laps + extra]))
        pose = torch.tensor(reference.inverse_quat[frame] * (1, -1, -1, -1)).float().expand(3, -1)
        return policy.observe(signals | {"imu_quat": Rotations().multiply(turn, pose)}, state)

    for count in range(35):
        seen = observe(count)
        assert seen.features[:, error_column].abs().max() < 1e-4
        frames.append(int(seen.known["frame"][0]))
        state = policy.act(seen, torch.zeros(3, 12))[1]
    assert frames == [count % 10 if loop else min(count, 10) for count in range(35)]
    np.testing.assert_allclose(observe(35, extra=0.3).features[:, error_column], np.sin(0.3), atol=0.01)


def test_a_resumed_training_is_the_same_training(jump):
    whole, resumed = tiny_learner("mimic", jump, envs=16), tiny_learner("mimic", jump, envs=16)
    for _ in range(3):
        whole.iterate()
    resumed.resume(whole.checkpoint())
    for _ in range(3):
        whole.iterate(), resumed.iterate()
    assert torch.equal(whole.agent.weights, resumed.agent.weights)


@pytest.mark.slow
def test_a_run_and_its_policy_outlive_the_motion_file(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("robotrl.commands.learning.write_report", lambda *_: None)
    motion, run = tmp_path / "bow.csv", tmp_path / "run"
    motion.write_text("time,FL_calf,FR_calf,RL_calf,RR_calf\n0,-1.5,-1.5,-1.5,-1.5\n0.3,-1.6,-1.6,-1.6,-1.6")
    train = ["train", "go2", "mimic", "--motion", str(motion), "--out", str(run), "--steps"]
    assert main([*train, "1", *TINY_FLAGS]) == 0
    frames = Policy(run).manifest.task_settings["frames"]
    assert frames[:40] not in (run / "settings.yaml").read_text()
    motion.write_text("no longer a motion")
    assert main([*train, str(2 * TINY_ITERATION), "--resume"]) == 0
    assert Policy(run).manifest.task_settings["frames"] == frames
    assert set(Policy(run).inputs) == {"joint_pos", "joint_vel", "imu_quat", "imu_gyro"}
    alone = shutil.move(run / "policy.onnx", tmp_path)
    shutil.rmtree(run)
    capsys.readouterr()
    assert main(["eval", alone, "--episodes", "2", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["mean_steps"] == 16 + 50


@pytest.mark.parametrize("name", shipped_motions())
def test_a_shipped_motion_starts_and_ends_standing(name):
    robot = load_robot(name.partition("-")[0])
    reference = Mimic(motion=name).reference(robot)
    np.testing.assert_allclose(reference.joint_pos[[0, -1]], [robot.default_joint_pos] * 2, atol=1e-6)
    assert np.ptp(reference.height) > 0.2


def test_another_robots_motion_is_refused(capsys, tmp_path):
    assert main(["train", "go2", "mimic", "--motion", "g1-squat-wave", "--out", str(tmp_path / "run")]) == 2
    assert "row 1, column 3 ('left_hip_pitch_joint'): unknown joint of go2" in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("body", [{"foot": "wheel"}, {"hips": BIPED, "foot": "sole"}], ids=["wheels", "biped"])
def test_other_legs_follow_a_motion_too(body, tmp_path):
    robot = legged(tmp_path / "robot", **body)
    with pytest.raises(InputError, match="name a CSV or NPZ file with --motion"):
        Mimic().loaded(robot)
    (tmp_path / "still.csv").write_text("time,root_pitch\n0,0\n0.5,0")
    task = Mimic(motion=str(tmp_path / "still.csv"))
    figures = score_episodes(task.simulate(robot, 4, 0, NO_RANDOMIZATION), playback(task, robot, 4))
    assert figures["mean_steps"] > 40 and figures["errors"]["joint_error"] < 0.05


def test_the_shipped_policy_jumps_as_the_shipped_motion_asks(go2, jump):
    figures = evaluate(EvalSettings("go2-jump", episodes=8)).figures
    assert figures["success_rate"] >= 7 / 8 and figures["errors"]["moving_joint_error"] < 0.05
    np.testing.assert_allclose(
        task_for(Policy("go2-jump")).reference(go2).target, jump.reference(go2).target, atol=1e-3
    )


def test_check_judges_the_jump_itself(go2):
    subject = Subject(Policy("go2-jump"), go2, Profile("sim"))
    assert "does mimic for 3.02 s, passes its success test" in run_course(subject).summary
    assert "it fails while doing mimic" in run_course(subject, Conditions(motor_strength=0.55)).problem


def test_a_recording_leaves_out_the_cue(tmp_path):
    assert (
        main(["record", "go2", "mimic", "--policy", "go2-jump", "--episodes", "1", "--out", str(tmp_path / "d")]) == 0
    )
    assert FIRST_FRAME not in (tmp_path / "d/meta/info.json").read_text()
