import copy
import json
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

import robotrl
from robotrl.errors import InputError
from robotrl.export import onnx_file, proof
from robotrl.export.proof import TOLERANCE, ExportError, describe_policy, export_policy, replay
from robotrl.networks.planner import Planner, PlannerSettings
from robotrl.runtime.policy import Policy
from robotrl.tasks.arm.reach import Reach
from robotrl.tasks.randomization import Randomization
from robotrl.tasks.walk import Walk
from tests.support.learners import replayed_rollout
from tests.support.training import environment_of, scramble, tiny_trainer


@pytest.fixture(scope="module")
def odd_robot(go2):
    robot = copy.copy(go2)
    robot.kp, robot.kd = 30 + np.arange(12) / 7, 0.7 + np.arange(12) / 300
    robot.default_joint_pos = go2.default_joint_pos + np.arange(12) / 700
    return robot


@pytest.fixture(scope="module")
def trained(odd_robot):
    trainer = tiny_trainer(odd_robot)
    trainer.iterate()
    scramble(trainer.agent)
    trainer.agent.actor_normalizer.mean[0], trainer.agent.actor_normalizer.variance[0] = 100, 0.01**2
    return trainer.agent.policy


@pytest.fixture(scope="module")
def exported(trained, odd_robot, tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "policy.onnx"
    export_policy(trained, odd_robot, Walk(), describe_policy(odd_robot, Walk(), {"robotrl": "0"}, 7), path)
    return path


@pytest.mark.slow
def test_without_torchs_tracer_the_graph_is_captured_and_still_branches(so101, tmp_path, monkeypatch):
    monkeypatch.setattr(onnx_file, "_traced", lambda *_: None)
    task = Reach()
    planner = Planner(task.observe(so101), task.act(so101), PlannerSettings(denoise_steps=1, hidden=(8,)))
    export_policy(planner, so101, task, describe_policy(so101, task, {}, 0), tmp_path / "policy.onnx")
    assert "If" in [node.op_type for node in onnx.load(tmp_path / "policy.onnx").graph.node]
    assert b".py" not in (tmp_path / "policy.onnx").read_bytes()


def test_the_file_is_format_1(exported):
    model = onnx.load(exported, load_external_data=False)
    assert [path.name for path in exported.parent.iterdir()] == ["policy.onnx"]
    assert model.ir_version <= 9
    assert [(opset.domain, opset.version) for opset in model.opset_import] == [("", 18)]
    assert not model.functions
    assert not any(tensor.external_data for tensor in model.graph.initializer)
    assert [port.name for port in model.graph.input] == [
        "joint_pos",
        "joint_vel",
        "imu_quat",
        "imu_gyro",
        "velocity_command",
        "state",
    ]
    assert [port.name for port in model.graph.output] == ["joint_pos_target", "next_state"]
    for port in (*model.graph.input, *model.graph.output):
        assert port.type.tensor_type.elem_type == onnx.TensorProto.FLOAT
        assert port.type.tensor_type.shape.dim[0].dim_param == "batch"
    for trace in (sys.prefix, robotrl.__path__[0], 'File "'):
        assert trace.encode() not in exported.read_bytes()


def test_odd_gains_and_pose_survive_exactly(exported, odd_robot):
    manifest = json.loads(onnxruntime.InferenceSession(exported).get_modelmeta().custom_metadata_map["robotrl"])
    assert [manifest[key] for key in ("format", "robot", "task", "control_hz", "seed")] == [1, "go2", "walk", 50, 7]
    assert manifest["joints"] == list(odd_robot.joints)
    for name in ("kp", "kd", "default_joint_pos"):
        assert manifest[name] == getattr(odd_robot, name).tolist()
    assert manifest["command_ranges"] == {"velocity_command": [[-1, 1], [-0.5, 0.5], [-1, 1]]}


@pytest.mark.parametrize("batch", [1, 5])
def test_inputs_far_from_zero_are_normalised_as_in_training(exported, trained, batch):
    policy, random = Policy(exported), np.random.default_rng(0)
    signals = {name: random.normal(0, 0.3, (batch, *shape)).astype(np.float32) for name, shape in policy.inputs.items()}
    signals["imu_gyro"][:, 0] = random.normal(100, 0.01, batch)
    policy.reset(batch)
    expected, state = trained({name: torch.tensor(x) for name, x in signals.items()}, torch.tensor(policy.state))
    assert policy.step(signals)["joint_pos_target"] == pytest.approx(
        expected["joint_pos_target"].detach().numpy(), abs=1e-5
    )
    assert policy.state == pytest.approx(state.detach().numpy(), abs=1e-5)


def test_the_file_replays_a_training_rollout(go2, tmp_path):
    """Against the learner's own path, with the noise turned right down and episodes ending all the time."""
    task = Walk(episode_seconds=1, command_seconds=0.5)
    trainer = tiny_trainer(go2, task=task, rollout_steps=200, precision="float32")
    scramble(trainer.agent)
    trainer.agent.actor.log_deviation.data.fill_(-30)
    export_policy(trainer.agent.policy, go2, task, describe_policy(go2, task, {}, 0), tmp_path / "policy.onnx")
    gaps, restarts = replayed_rollout(trainer, Policy(tmp_path))
    assert len(gaps) == 200
    assert restarts > 16
    assert max(gaps) < 1e-4


def test_the_proof_notices_a_difference_and_keeps_the_old_file(exported, trained, odd_robot, monkeypatch):
    assert replay(trained, Policy(exported), environment_of(odd_robot, randomization=Randomization())) < TOLERANCE / 10
    other, before = copy.deepcopy(trained), exported.read_bytes()
    other.normalizer.mean += 0.2
    monkeypatch.setattr(proof, "to_onnx", lambda *_: before)
    with pytest.raises(ExportError, match="differs"):
        export_policy(other, odd_robot, Walk(), Policy(exported).manifest, exported.with_name("other.onnx"))
    assert not exported.with_name("other.onnx").exists()


def with_manifest(path, text):
    model = onnx.load(path)
    onnx.helper.set_model_props(model, {} if text is None else {"robotrl": text})
    return model.SerializeToString()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: path.read_bytes()[:5000], "not a whole, valid ONNX file"),
        (lambda path: b"", "not a whole, valid ONNX file"),
        (lambda path: b"version https://git-lfs", "not a whole, valid ONNX file"),
        (lambda path: with_manifest(path, None), "not a robotrl policy"),
        (lambda path: with_manifest(path, "{"), "not valid JSON"),
        (lambda path: with_manifest(path, '{"format": 2}'), "policy format 2.*upgrade robotrl"),
        (lambda path: with_manifest(path, '{"format": 1}'), "robot is missing"),
        (
            lambda path: with_manifest(path, '{"format": 1, "robot": "a", "task": "b", "control_hz": 5}'),
            "should have 0",
        ),
    ],
)
def test_a_damaged_foreign_or_newer_file_is_refused(exported, tmp_path, damage, cause):
    (tmp_path / "policy.onnx").write_bytes(damage(exported))
    with pytest.raises(InputError, match=cause):
        Policy(tmp_path)


def test_manifest_keys_from_a_later_release_are_passed_over(exported, tmp_path):
    manifest = Policy(exported).manifest
    (tmp_path / "policy.onnx").write_bytes(
        with_manifest(exported, json.dumps(json.loads(manifest.to_json()) | {"new": 1}))
    )
    assert Policy(tmp_path).manifest == manifest
