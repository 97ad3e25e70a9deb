"""record, imitate, finetune and distill, from the command line."""

import json
import shutil

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

from robotrl.cli import main
from robotrl.commands.eval import EvalSettings, evaluate
from robotrl.commands.finetune import FinetuneSettings
from robotrl.learn.datasets.reader import open_dataset
from robotrl.learn.datasets.writer import DatasetWriter
from robotrl.learn.metrics import read_metrics
from robotrl.learn.planners import load_planner
from robotrl.learn.runs import RunFolder
from robotrl.runtime.policy import Policy, find_policy

SMALL = ["--network.hidden", "48", "48", "--batch", "128"]


def run(*words):
    return main([str(word) for word in words])


def figures(capfd, *words):
    capfd.readouterr()
    assert run(*words, "--json") == 0
    return json.loads(capfd.readouterr().out)


def refusal(capfd, *words):
    capfd.readouterr()
    assert run(*words) == 2
    return capfd.readouterr().err


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reach") / "data"
    assert run("record", "so101", "reach", "--episodes", 40, "--out", folder) == 0
    return folder


@pytest.fixture(scope="module")
def imitated(data):
    out = data.with_name("imitated")
    assert run("imitate", data, "--out", out, "--steps", 800, *SMALL) == 0
    return out


@pytest.fixture(scope="module")
def two_ways(so101, tmp_path_factory):
    """A real arm's kind of data: no goal and no task, at 30 fps. From one pose it turns left or right."""
    folder = tmp_path_factory.mktemp("two_ways") / "data"
    with DatasetWriter(folder, robot="so101", task="none", fps=30, joints=so101.joints, details={}) as writer:
        for episode in range(40):
            path = np.tile(so101.default_joint_pos, (3, 1))
            path[:, 0] += (-1) ** episode * 0.04 * np.arange(3)
            writer.add({"joint_pos": path[:-1].astype("f"), "joint_pos_target": path[1:].astype("f")})
    flags = ["--steps", 1200, "--validation-share", 0, "--learning-rate", 5e-3, *SMALL]
    assert run("imitate", folder, "--out", folder.with_name("run"), *flags) == 0
    return folder.with_name("run")


def test_recorded_frames_pair_what_was_sensed_with_the_command_that_followed(data, so101):
    with open_dataset(data, so101) as opened:
        assert opened.description.fps == 25 and np.diff(opened.episodes).ravel().tolist() == [75] * 40
        first = opened.episodes[:, 0]
        assert len(np.unique(opened.signals["goal_pos"][first], axis=0)) == 40
        lead = opened.signals["joint_pos_target"][first] - opened.signals["joint_pos"][first]
        assert np.abs(lead).max() == pytest.approx(1.5 / 25, abs=0.012)


def test_noise_is_added_to_the_recorded_commands(so101, tmp_path):
    assert run("record", "so101", "reach", "--episodes", 2, "--noise", 0.01, "--keep-failures", "--out", tmp_path) == 0
    with open_dataset(tmp_path, so101) as opened:  # the script leaves the gripper alone
        assert np.diff(opened.signals["joint_pos_target"][:75, 5]).std() == pytest.approx(0.01, rel=0.3)


def test_the_imitated_file_reaches_new_goals(imitated):
    assert evaluate(EvalSettings(str(imitated), episodes=40)).figures["success_rate"] > 0.6
    rows = read_metrics(imitated)
    assert rows[-1]["loss/validation"] < 0.9 * rows[0]["loss/validation"]


def test_the_policy_is_the_moving_average_of_the_weights(imitated):
    checkpoint = RunFolder(imitated).load()[0]
    name = "mlp.registered_layers.0.weight"
    average, last = checkpoint["planner"]["weights"][f"network.{name}"], checkpoint["network"][name]
    assert 0 < (average - last).norm() < 0.2 * last.norm()


def test_the_file_plans_inside_a_branch_and_holds_no_paths(imitated):
    model = onnx.load(imitated / "policy.onnx")
    (branch,) = [node for node in model.graph.node if node.op_type == "If"]
    sizes = sorted(sum(node.op_type == "Gemm" for node in side.g.node) for side in branch.attribute)
    assert sizes == [0, 4 * 3]
    assert b".py" not in (imitated / "policy.onnx").read_bytes() and not model.functions


def test_robots_in_one_batch_may_be_at_different_steps_of_their_plans(imitated, so101):
    together, alone = Policy(imitated), Policy(imitated)
    together.reset(2)
    signals = {"joint_pos": np.tile(so101.default_joint_pos, (2, 1)), "goal_pos": np.tile([0.2, 0.1, 0.1], (2, 1))}
    together.step(signals)
    together.state[1] = 0
    for _ in range(4 * 130):  # past the end of the noise table
        expected = alone.step({name: values[:1] for name, values in signals.items()})["joint_pos_target"]
        np.testing.assert_allclose(together.step(signals)["joint_pos_target"][1], expected[0], atol=1e-4)
        together.state[1] = alone.state[0]
    assert alone.state[0, -1] == 2


def test_imitation_keeps_both_modes_in_the_file_too(two_ways, so101):
    planner, start = load_planner(RunFolder(two_ways)).planner(), torch.tensor(so101.default_joint_pos).float()
    with torch.no_grad():
        seen = planner.stepper.observe(
            {"joint_pos": start.expand(500, -1)}, torch.zeros(500, planner.stepper.state_size)
        )
        noise = torch.randn(500, 24, generator=torch.Generator().manual_seed(1))
        in_torch = planner.network.plan(planner.normalizer(seen.features), noise)[:, 0].numpy() * 0.05
    session = onnxruntime.InferenceSession(two_ways / "policy.onnx")
    state = np.zeros((128, planner.state_size), np.float32)
    state[:, -1] = np.arange(128)  # each row of the noise table
    feed = {"joint_pos": start.expand(128, -1).numpy().copy(), "state": state}
    in_file = session.run(["joint_pos_target"], feed)[0][:, 0]
    for steps in (in_torch, in_file):
        assert 0.3 < (steps > 0.02).mean() < 0.7 and 0.3 < (steps < -0.02).mean() < 0.7
        assert (abs(steps) < 0.02).mean() < 0.2


def test_a_real_arms_policy_keeps_its_frame_rate_and_says_what_it_cannot_do(two_ways, tmp_path, capfd):
    policy = Policy(two_ways)
    assert (policy.manifest.control_hz, policy.manifest.task, list(policy.inputs)) == (30, "none", ["joint_pos"])
    assert "no simulated task" in refusal(capfd, "finetune", two_ways, "--out", tmp_path / "a")
    assert "no simulated task" in refusal(capfd, "eval", two_ways)
    assert "--data" in refusal(capfd, "distill", two_ways, "--out", tmp_path / "a")
    data = two_ways.with_name("data")
    assert "needs 'goal_pos'" in refusal(capfd, "imitate", data, "--task", "pick", "--out", tmp_path / "a")
    assert not any(tmp_path.iterdir())


def test_bad_input_is_named_and_leaves_nothing(data, imitated, tmp_path, capfd):
    out = ["--out", tmp_path / "out"]
    assert "no scripted controller" in refusal(capfd, "record", "go2", "walk", *out)
    assert "is not for so101" in refusal(capfd, "record", "so101", "pick", "--policy", "go2-walk", *out)
    assert "not a run folder" in refusal(capfd, "finetune", data, *out)
    assert "must be reinflow" in refusal(capfd, "finetune", imitated, "--method", "ppo", *out)
    assert "fewer than the teacher's 4" in refusal(capfd, "distill", imitated, "--denoise-steps", 4, *out)
    assert "already exists" in refusal(capfd, "imitate", data, "--out", imitated)
    hopeless = ["--task.episode-seconds", 0.1, "--episodes", 1]
    assert "only 0 of 20 episodes succeeded" in refusal(capfd, "record", "so101", "pick", *hopeless, *out)
    changed = shutil.copytree(data, tmp_path / "changed")
    info = json.loads((changed / "meta" / "info.json").read_text())
    (changed / "meta" / "info.json").write_text(json.dumps(info | {"fps": 30}))
    assert "timestamps run at 25 frames a second" in refusal(capfd, "imitate", changed, *out)
    assert not any((tmp_path / "out").rglob("*"))


def test_fine_tuning_takes_the_sparse_reward_by_default(imitated):
    assert FinetuneSettings.for_run(imitated).task.reward == "sparse"


@pytest.mark.slow
def test_the_rest_of_the_pipeline(imitated, tmp_path, capfd):
    tuned, student, again = tmp_path / "tuned", tmp_path / "student", tmp_path / "again"
    tiny = ["--envs", 16, "--ppo.rollout-steps", 4, "--ppo.critic-warmup", 1, "--method", "flow-sde"]
    assert figures(capfd, "finetune", imitated, "--out", tuned, "--steps", 512, *tiny)["steps"] == 512
    assert figures(capfd, "finetune", imitated, "--out", tuned, "--resume", "--steps", 768)["steps"] == 768
    figures(capfd, "distill", tuned, "--out", student, "--steps", 600, "--envs", 32)
    teacher_rate, student_rate = (figures(capfd, "eval", x, "--episodes", 40)["success_rate"] for x in (tuned, student))
    assert student_rate > teacher_rate - 0.15 > 0.4
    assert load_planner(RunFolder(student)).settings.denoise_steps == 1
    recorded = figures(capfd, "record", "so101", "reach", "--policy", student, "--episodes", 3, "--out", again)
    assert (recorded["episodes"], recorded["frames"]) == (3, 225)


@pytest.mark.parametrize("task", ["reach", "push", "pick"])
def test_the_shipped_policies_succeed(task):
    found = evaluate(EvalSettings(str(find_policy(f"so101-{task}")), episodes=32, seed=5)).figures
    assert found["success_rate"] > 0.8
