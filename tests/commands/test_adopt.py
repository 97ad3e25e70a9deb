import json
import re
import shutil
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
import torch
from torch import nn

from robotrl.assess.check.course import run_course
from robotrl.assess.check.fit import judge_limits, judge_profile, judge_robot
from robotrl.assess.check.rig import Subject
from robotrl.assess.stage import robot_for, task_for
from robotrl.cli import main
from robotrl.commands.adopt import AdoptSettings, adopt
from robotrl.commands.eval import EvalSettings, evaluate
from robotrl.commands.export import ExportSettings, export
from robotrl.errors import InputError
from robotrl.runtime.policy import Policy
from robotrl.runtime.profile import load_profile
from tests.support.c_export import needs_compiler
from tests.support.foreign import (
    JOINTS,
    KP,
    POSE,
    RESET,
    STEPS,
    TERMS,
    Actor,
    in_body,
    legged_gym_terms,
    record,
    write_layout,
)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    actor = Actor()
    return actor.export(tmp_path_factory.mktemp("foreign") / "actor.onnx"), record(actor)


def run(folder, file, rollout=None, **changes):
    if rollout is not None:
        np.savez(folder / "rollout.npz", **rollout)
    layout = write_layout(folder / "layout.yaml", **changes)
    return adopt(AdoptSettings(file, folder / "out", layout, rollout and folder / "rollout.npz"))


def assert_replays(path, *rollouts):
    """As anyone would run the file: several robots at once, on its own state."""
    policy = Policy(path)
    policy.reset(len(rollouts))
    for step in range(STEPS):
        row = {name: np.array([rollout[name][step] for rollout in rollouts]) for name in rollouts[0]}
        policy.state[row["start"]] = 0
        np.testing.assert_allclose(policy.step(row)["joint_pos_target"], row["joint_pos_target"], atol=1e-4)


def test_the_command_writes_a_proven_policy_file_of_format_1(plain, tmp_path, capsys):
    file, rollout = plain
    np.savez(tmp_path / "rollout.npz", **rollout)
    flags = ["--layout", write_layout(tmp_path / "go2.yaml"), "--rollout", tmp_path / "rollout.npz"]
    assert main(list(map(str, ["adopt", file, *flags, "--out", tmp_path / "new" / "out", "--json"]))) == 0
    figures = json.loads(capsys.readouterr().out)
    assert figures["proven"] and not figures["assumed"]
    assert figures["proof"]["differences"].keys() == {"observation", "action", "joint_pos_target"}
    model, manifest = onnx.load(figures["policy"]), Policy(figures["policy"]).manifest
    assert ([(one.domain, one.version) for one in model.opset_import], model.ir_version) == ([("", 18)], 9)
    assert (manifest.joints, manifest.kp, manifest.default_joint_pos) == (tuple(JOINTS), tuple(KP), tuple(POSE))
    assert manifest.kd == (0.5,) * 8 + (0.7,) * 4 and manifest.limits.torque == (23.7,) * 8 + (35.55,) * 4
    assert (manifest.control_hz, manifest.command_ranges["velocity_command"][0]) == (40, (-0.5, 0.8))
    assert_replays(figures["policy"], rollout, record(Actor(), seed=1))
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["out"]

    again = adopt(AdoptSettings(file, tmp_path / "again", tmp_path / "new" / "out" / "layout.yaml"))
    assert "NOT PROVEN" in again.text and not again.figures["proven"]
    assert onnx.load(again.figures["policy"]) == model
    with pytest.raises(InputError, match="already exists"):
        adopt(AdoptSettings(file, tmp_path / "again", tmp_path / "go2.yaml"))


@pytest.mark.parametrize(("cell", "opset"), [(nn.LSTM, 11), (nn.GRU, 18), (None, 9), (None, 20)])
def test_memory_and_other_opsets(cell, opset, tmp_path):
    actor = Actor(cell=cell)
    assert run(tmp_path, actor.export(tmp_path / "actor.onnx", opset), record(actor)).figures["proven"]
    assert_replays(tmp_path / "out", record(actor), record(actor, seed=1), record(actor, seed=2))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_what_rsl_rl_itself_exports(tmp_path):
    runners = pytest.importorskip("rsl_rl.runners")
    from tensordict import TensorDict

    seen = TensorDict({"policy": torch.randn(9, 45) * 3 + 1}, batch_size=[9])
    gym = SimpleNamespace(get_observations=lambda: seen, num_envs=9, num_actions=12, cfg={})
    network = {"class_name": "MLPModel", "hidden_dims": [16], "obs_normalization": True}
    recurrent = {"class_name": "RNNModel", "rnn_type": "lstm", "rnn_hidden_dim": 8, "rnn_num_layers": 2}
    runner = runners.OnPolicyRunner(
        gym,
        {
            "num_steps_per_env": 1,
            "obs_groups": {"actor": ["policy"], "critic": ["policy"]},
            "actor": network | recurrent | {"distribution_cfg": {"class_name": "GaussianDistribution"}},
            "critic": network,
            "algorithm": {"class_name": "PPO"},
        },
    )
    runner.alg.actor.update_normalization(seen)
    runner.export_policy_to_onnx(str(tmp_path))
    policy = runner.get_inference_policy()

    def actor(observation):
        return (policy(TensorDict({"policy": observation}, batch_size=[1])),)

    actor.fresh = lambda: policy.reset() or []
    assert (tmp_path / "policy.onnx.data").stat().st_size
    assert run(tmp_path, tmp_path / "policy.onnx", record(actor)).figures["proven"]
    assert_replays(tmp_path / "out", record(actor), record(actor, seed=1))
    assert b".py" not in (tmp_path / "out" / "policy.onnx").read_bytes()


def by_term(frames):
    return [frame[term] for term in range(6) for frame in frames]


def by_frame(frames):
    return [term for frame in frames for term in frame]


HISTORIES = [
    (4, by_term, 1),
    ({"length": 4, "newest": "first", "start": "zeros"}, lambda frames: by_term(frames[::-1]), 0),
    ({"length": 4, "by": "frame", "start": "zeros"}, by_frame, 0),
    ({"length": 4, "by": "frame", "newest": "first"}, lambda frames: by_frame(frames[::-1]), 1),
]


@pytest.fixture(scope="module")
def remembering(tmp_path_factory):
    actor = Actor(180)
    return actor, actor.export(tmp_path_factory.mktemp("foreign") / "actor.onnx")


@pytest.mark.parametrize(("history", "stack", "fill"), HISTORIES)
def test_histories(history, stack, fill, remembering, tmp_path):
    actor, file = remembering
    rollout = record(actor, stack=stack, fill=fill)
    assert run(tmp_path, file, rollout, history=history).figures["proven"]
    assert_replays(tmp_path / "out", rollout, record(actor, stack=stack, fill=fill, seed=1))


@pytest.mark.parametrize(
    ("history", "cause"),
    [
        ({"length": 4, "start": "zeros"}, "check history.start"),
        ({"length": 4, "newest": "first"}, "the rollout has base_ang_vel (x, 3 steps old) there"),
        ({"length": 4, "by": "frame"}, "the rollout has base_ang_vel (x, 2 steps old) there"),
    ],
)
def test_a_wrong_history_is_named(history, cause, remembering, tmp_path):
    actor, file = remembering
    assert cause in run(tmp_path, file, record(actor, stack=by_term), history=history).text


@needs_compiler
def test_every_other_term_and_clip_also_as_c(go2, tmp_path):
    def terms(signals, last_action, age):
        angle = 2 * np.pi * age / 40 / 0.3
        values = [
            2 * in_body(signals["imu_quat"], signals["base_vel"]),
            signals["joint_pos"][[5, 0]],
            0.5 * signals["joint_vel"].clip(-1, 9),
            np.array([np.sin(angle), np.cos(angle)]),
            last_action,
        ]
        return [value.clip(-3, 3) for value in values]

    shutil.copytree(go2.folder, tmp_path / "dog")
    description = tmp_path / "dog" / "robot.yaml"
    description.write_text(description.read_text().replace("imu_gyro]", "imu_gyro, base_vel]"))
    observation = [
        {"term": "base_lin_vel", "scale": 2},
        {"term": "joint_pos_absolute", "joints": [JOINTS[5], JOINTS[0]]},
        {"term": "joint_vel", "scale": 0.5, "clip": [-1, 9]},
        {"term": "gait_phase", "period": 0.3},
        {"term": "last_action", "history": 2},
    ]
    actor = Actor(43, cell=nn.GRU)
    rollout = record(actor, terms, lambda frames: [*frames[-1][:4], frames[-2][4], frames[-1][4]], clip=0.2)
    changes = {"robot": "dog", "observation": observation, "observation_clip": 3, "action_clip": 0.2}
    assert run(tmp_path, actor.export(tmp_path / "actor.onnx"), rollout, **changes).figures["proven"]
    assert np.abs(rollout["action"]).max() > 0.2
    assert_replays(tmp_path / "out", rollout)
    assert export(ExportSettings(str(tmp_path / "out"), tmp_path / "c")).figures["passed"]


def test_joints_that_no_action_drives_are_held(go2, tmp_path):
    actor, pose = Actor(33, actions=8), dict(zip(JOINTS[:9], POSE.tolist(), strict=False))
    changes = {"joints": JOINTS[:8], "default_pos": pose, "kp": 25}
    outcome = run(tmp_path, actor.export(tmp_path / "actor.onnx"), record(actor, actions=8), **changes)
    assert outcome.figures["proven"] and set(outcome.figures["held_joints"]) == set(JOINTS[8:])
    policy = Policy(tmp_path / "out")
    target = policy.step({name: np.ones((1, *shape)) for name, shape in policy.inputs.items()})["joint_pos_target"]
    held = dict(zip(policy.manifest.joints[8:], target[0, 8:], strict=True))
    assert held == pytest.approx(dict.fromkeys(JOINTS[8:], -1.5) | {"FR_calf_joint": -1.8})
    assert policy.manifest.kp == (25,) * 8 + (40,) * 4


def test_targets_beyond_the_ranges_are_kept_within_them_with_a_notice(plain, tmp_path):
    rollout = record(Actor(), scale=3)
    outcome = run(tmp_path, plain[0], rollout, action_scale=3)
    assert outcome.figures["proven"] and "beyond its joint's range" in outcome.text
    limits = Policy(tmp_path / "out").manifest.limits
    rollout["joint_pos_target"] = rollout["joint_pos_target"].clip(limits.joint_pos_min, limits.joint_pos_max)
    assert_replays(tmp_path / "out", rollout)


def test_mjlabs_metadata_needs_no_layout_and_a_layout_overrides_it(plain, tmp_path):
    def listed(values):
        return ",".join(f"{value:.3f}" for value in values)

    file = Actor().export(
        tmp_path / "actor.onnx",
        joint_names=",".join(JOINTS),
        joint_stiffness=listed(KP),
        joint_damping=listed([0.5] * 12),
        default_joint_pos=listed(POSE),
        action_scale="0.25",
        observation_names="base_ang_vel,projected_gravity,command,joint_pos,joint_vel,actions",
        observation_terms_scale="0.250,1.000,2.000;2.000;0.250,1.000,0.050,1.000",
        observation_terms_clip=",".join(["-inf;inf"] * 5 + ["-100.000;inf"]),
        observation_terms_history_length=listed([0] * 6),
    )
    outcome = adopt(AdoptSettings(file, tmp_path / "out"))
    assert outcome.figures["assumed"].keys() == {"control_hz", "command_ranges"} and "Assumed" in outcome.text
    manifest = Policy(tmp_path / "out").manifest
    assert (manifest.robot, manifest.kp[1], manifest.task_settings) == ("go2", 21.123, {})
    assert_replays(tmp_path / "out", plain[1])

    (tmp_path / "short.yaml").write_text("control_hz: 100\nkp: {'*_calf_joint': 60}")
    adopt(AdoptSettings(file, tmp_path / "other", tmp_path / "short.yaml"))
    manifest = Policy(tmp_path / "other").manifest
    assert (manifest.control_hz, manifest.kp[7:9]) == (100, (27.123, 60))
    with pytest.raises(InputError, match=r"has no metadata .* --layout"):
        adopt(AdoptSettings(plain[0], tmp_path / "none"))


def terms_with(index, term):
    return {"observation": [*TERMS[:index], term, *TERMS[index + 1 :]]}


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (terms_with(4, {"term": "dof_vel", "scale": 0.1}), ["joint_vel (FR_hip_joint)", "scale seems to be 0.05, not"]),
        (terms_with(2, {"term": "commands", "scale": 2}), ["velocity_commands (yaw rate)", "seems to be 0.25, not 2"]),
        ({"observation": [TERMS[1], TERMS[0], *TERMS[2:]]}, ["of projected_gravity (x)", "has base_ang_vel (x) there"]),
        ({"default_pos": [*POSE[:-1].tolist(), -1.5]}, ["RL_calf_joint", "default_pos seems to be -1.9, not -1.5"]),
        (
            {"joints": [JOINTS[1], JOINTS[0], *JOINTS[2:]]},
            ["of joint_pos (FL_hip_joint)", "joint_pos (FR_hip_joint) th"],
        ),
        ({"action_scale": {"*": 0.25, "RR_thigh_joint": 5}}, ["RR_thigh_joint", "action_scale seems to be 0.25"]),
        ({"action_clip": 0.1}, ["of actions (FR_hip_joint)"]),
        ({"control_hz": 50}, ["control_hz is 50", "0.025 s apart"]),
    ],
)
def test_a_wrong_layout_is_named_and_nothing_is_written(changes, words, plain, tmp_path):
    outcome = run(tmp_path, plain[0], plain[1] | {"joint_names": JOINTS}, **changes)
    assert outcome.status == 1 and outcome.figures["policy"] is None and not (tmp_path / "out").exists()
    assert all(word in outcome.text for word in words), outcome.text


def test_a_wrong_recording_is_named(plain, tmp_path):
    file, rollout = plain
    late = [np.zeros(12)]

    def with_late_action(signals, last_action, age):
        late.append(last_action)
        return legged_gym_terms(signals, late[-2], age)

    for spoilt, cause in [
        (rollout | {"imu_quat": np.roll(rollout["imu_quat"], -1, axis=1)}, "must be w, x, y, z"),
        (rollout | {"action": rollout["action"] + 0.1 * (np.arange(STEPS) == STEPS - 1)[:, None]}, "action of FR_hip"),
        (rollout | {"start": np.arange(STEPS) == 0}, f"at step {RESET}, .* mark each reset"),
        (record(Actor(), with_late_action), "actions .* one step late"),
    ]:
        outcome = run(tmp_path, file, spoilt)
        assert outcome.status == 1 and re.search(cause, outcome.text), outcome.text


@pytest.mark.parametrize("kept", ["observation", "action", "joint_pos_target"])
def test_any_one_result_proves_it_or_shows_a_mistake(kept, plain, tmp_path):
    file, rollout = plain
    rollout = {k: v for k, v in rollout.items() if k == kept or k not in ("observation", "action", "joint_pos_target")}
    assert run(tmp_path, file, rollout, **terms_with(0, "base_ang_vel")).status == 1
    assert run(tmp_path, Actor(cell=nn.GRU).export(tmp_path / "another.onnx"), rollout).status == 1
    outcome = run(tmp_path, file, rollout)
    assert outcome.figures["proven"] and ("action_scale" in outcome.text) == (kept != "joint_pos_target")


def test_what_a_rollout_leaves_untested_is_reported(plain, tmp_path):
    def standing(signals, last_action, age):
        signals["velocity_command"][1] = 0
        return legged_gym_terms(signals, last_action, age)

    text = run(tmp_path, plain[0], record(Actor(), standing)).text
    assert "zero throughout: velocity_commands (left)." in text and "the order of joints" in text


def test_the_bare_file_is_simulated_with_its_own_pose_gains_and_rate(plain, go2, tmp_path):
    run(tmp_path, plain[0], action_scale=0.01, kp=45)
    bare = str(shutil.copy(tmp_path / "out" / "policy.onnx", tmp_path / "bare.onnx"))
    robot, order = robot_for(Policy(bare)), [JOINTS.index(name) for name in go2.joints]
    assert robot.default_joint_pos.tolist() == POSE[order].tolist() and set(robot.kp) == {45}
    assert robot.standing_height < go2.standing_height - 0.02 and task_for(Policy(bare)).control_hz == 40
    figures = evaluate(EvalSettings(bare, episodes=2, conditions=("grippy",))).figures
    assert (figures["falls"], figures["success_rate"]) == (0, 0.5)  # it stands, which passes on a zero command


def test_an_adopted_policy_that_only_stands_gets_through_the_course_of_check(go2, tmp_path):
    changes = {"action_scale": 0.01, "kp": 45, "observation": TERMS[:2] + TERMS[3:]}
    run(tmp_path, Actor(42).export(tmp_path / "actor.onnx"), **changes)
    subject = Subject(Policy(tmp_path / "out"), go2, load_profile("go2"))
    findings = [judge_robot(subject.policy, go2), judge_profile(subject), judge_limits(subject)]
    assert all(finding.passed for finding in findings), findings
    assert not run_course(subject).problem
