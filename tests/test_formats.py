"""Every stored format still opens, and a newer one is refused. docs/formats.md lists them."""

import json
import shutil

import numpy as np
import onnx
import pytest
import torch

import robotrl
from robotrl.assess.compare.curves import read_curves
from robotrl.assess.identify.logs import read_log
from robotrl.assess.stage import task_for
from robotrl.cli import main
from robotrl.commands.learning import overridden
from robotrl.drivers.cameras.lens import read_lens
from robotrl.drivers.feetech.calibration import read_calibration
from robotrl.export.adopt.layout import read_layout
from robotrl.export.adopt.rollout import Rollout
from robotrl.files import read_yaml
from robotrl.learn.gate import Verdict
from robotrl.learn.metrics import read_metrics
from robotrl.learn.runs import RunFolder
from robotrl.tasks.mimic.keyframes import read_keyframes
from tests.support.formats import SAMPLES, without_exports  # noqa: F401


def frames(folder):
    with robotrl.open_dataset(folder, robotrl.load_robot("so101")) as data:
        return data.description.task, data.signals["joint_pos_target"].shape


def configured(file):
    return overridden(robotrl.TrainSettings.of(robotrl.Walk(), robot="go2"), file, None)


def motion(file):
    return read_keyframes(str(file), robotrl.load_robot("go2"))


def logged(file):
    return [x.values.shape for x in read_log(file, robotrl.load_robot("so101"), {}) if x.name == "joint_pos"]


# For each file: what to read from it, and what that must be.
READERS = {
    "trained/policy.onnx": (lambda file: robotrl.Policy(file).outputs, {"joint_pos_target": (12,)}),
    "trained/run.json": (lambda file: RunFolder(file.parent).read_summary()["task"], "walk"),
    "trained/checkpoint.pt": (lambda file: RunFolder(file.parent).load()[0]["steps"], 16),
    "trained/settings.yaml": (lambda file: configured(file).ppo.hidden, (4,)),
    "robot/robot.yaml": (lambda file: len(robotrl.load_robot(file.parent).feet), 4),
    "profile.yaml": (lambda file: robotrl.load_profile(file).joints["FL_hip_joint"].offset, 0.05),
    "layout.yaml": (lambda file: read_layout(file, file, {}, "go2").layout.control_hz, 40),
    "data-set/meta/robotrl.json": (lambda file: frames(file.parents[1]), ("reach", (20, 6))),
    "log.mcap": (logged, [(6,)] * 10),
    "log.csv": (logged, [(6,)] * 2),
    "mimicked/task/motion.npz": (lambda file: motion(file).joint_pos.shape[1], 12),
    "motion.csv": (lambda file: motion(file).time.tolist(), [0, 0.5, 1]),
    "rollout.csv": (lambda file: Rollout(file).steps, 2),
    "curves.csv": (lambda file: [curve.points("reward")[0].tolist() for curve in read_curves(file)], [[8, 16]] * 2),
    "servos.json": (lambda file: read_calibration(file)["gripper"].range_max, 3480),
    "lens.yaml": (lambda file: (read_lens(file).size, read_lens(file).matrix[0, 0]), ((480, 640), 600)),
}
# LeRobot's and ROS's own, which have no version.
VERSIONED = [name for name in READERS if name not in ("servos.json", "lens.yaml")]


def state_version(file, version):
    """None takes it away."""
    entry = {} if version is None else {"format": version}

    def stated(values):
        return {key: value for key, value in values.items() if key != "format"} | entry

    if file.suffix == ".json":
        file.write_text(json.dumps(stated(json.loads(file.read_text()))))
    elif file.suffix == ".pt":
        torch.save(stated(torch.load(file, weights_only=True)), file)
    elif file.suffix == ".npz":
        np.savez(file, **stated(dict(np.load(file))))
    elif file.suffix == ".onnx":
        model = onnx.load(file)
        onnx.helper.set_model_props(model, {"robotrl": json.dumps(stated(json.loads(model.metadata_props[0].value)))})
        onnx.save(model, file)
    elif file.suffix == ".mcap":
        spelt = b"format\1\0\0\0%d" % version if version else b"unused\1\0\0\0001"
        file.write_bytes(file.read_bytes().replace(b"format\1\0\0\0001", spelt, 1))
    else:
        first = "# robotrl table, format {}\n" if file.suffix == ".csv" else "format: {}\n"
        lines = [line for line in file.read_text().splitlines(True) if not line.startswith(("format:", "# robotrl "))]
        file.write_text("".join([first.format(version)] * bool(version) + lines))


@pytest.fixture
def samples(tmp_path):
    return shutil.copytree(SAMPLES, tmp_path / "formats")


@pytest.mark.parametrize("name", READERS)
def test_it_still_opens(name):
    read, expected = READERS[name]
    assert read(SAMPLES / name) == expected


@pytest.mark.parametrize("name", VERSIONED)
def test_without_a_version_it_is_the_first_and_a_newer_one_is_refused(name, samples):
    read, expected = READERS[name]
    state_version(samples / name, 2)
    with pytest.raises(robotrl.InputError, match=r"format 2.*upgrade robotrl"):
        read(samples / name)
    shutil.copy(SAMPLES / name, samples / name)
    state_version(samples / name, None if name != "trained/policy.onnx" else 1)  # a manifest must say
    assert read(samples / name) == expected


@pytest.mark.parametrize("run", ["trained", "flown", "imitated"])
def test_a_policy_still_steps_and_names_a_task_that_can_be_made(run):
    policy = robotrl.Policy(SAMPLES / run)
    commands = policy.step({name: np.full((1, *shape), 0.5) for name, shape in policy.inputs.items()})
    assert commands and all(np.isfinite(values).all() for values in commands.values())
    assert task_for(policy).name == policy.manifest.task


@pytest.mark.usefixtures("without_exports")
@pytest.mark.parametrize(
    ("line", "steps"),
    [
        ("train go2 walk --out trained", [8, 16, 24]),
        ("train go2 mimic --out mimicked", [8, 16, 24]),
        ("train crazyflie hover --out flown", [8, 16, 24]),
        ("imitate data-set --out imitated", [2, 3]),
    ],
)
def test_a_checkpoint_still_resumes(line, steps, samples, monkeypatch):
    monkeypatch.chdir(samples)
    run = RunFolder(samples / line.split()[-1])
    earlier = read_metrics(run.path)
    assert main([*line.split(), "--resume", "--steps", str(steps[-1])]) == 0
    rows = read_metrics(run.path)
    assert rows[:-1] == earlier and [row["steps"] for row in rows] == steps
    assert torch.load(run.checkpoint, weights_only=True)["format"] == 1


@pytest.mark.usefixtures("without_exports")
@pytest.mark.parametrize("line", ["train go2 walk --resume --steps 24 --out trained", "repeat trained --out again"])
def test_a_run_that_names_no_optimiser_keeps_adam(line, samples, monkeypatch):
    monkeypatch.chdir(samples)
    with (samples / "trained/robot/robot.yaml").open("a") as file:
        file.write("training: {walk: {ppo: {optimizer: muon}}}")
    assert main(line.split()) == 0
    assert read_yaml(samples / line.split()[-1] / "settings.yaml")["ppo"]["optimizer"] == "adam"


def test_a_decision_has_lost_no_key():
    """robotrl writes it for other programs, and never reads it."""
    kept = json.loads((SAMPLES / "decision.json").read_text())
    assert kept.keys() <= {"format", "accepted", "reason", *Verdict._fields} and kept["format"] == 1


def test_an_evaluation_has_lost_no_key():
    kept = json.loads((SAMPLES / "evaluation.json").read_text())
    now = robotrl.evaluate(robotrl.EvalSettings(str(SAMPLES / "imitated"), episodes=1)).figures
    assert kept.pop("format") == 1 and kept.keys() <= now.keys()
