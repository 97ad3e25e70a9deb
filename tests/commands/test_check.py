import json
import shutil
import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import pytest

from robotrl.cli import main
from robotrl.runtime.policy import Policy, find_policy
from robotrl.runtime.step import FAULTS
from tests.support.policies import reorder_joints, rewrite_manifest, write_policy

STILL = {"velocity_command": ((0.0, 0.0),) * 3}


@pytest.fixture
def check(capsys):
    def run(*arguments):
        status = main(["check", *map(str, arguments), "--sim", "mujoco", "--json"])
        figures = json.loads(capsys.readouterr().out)
        assert status == (0 if figures["passed"] else 1)
        return figures

    return run


@pytest.fixture(scope="module")
def manifest():
    return Policy("go2-walk").manifest


@pytest.fixture
def edited(tmp_path):
    return lambda **changes: rewrite_manifest(find_policy("go2-walk"), tmp_path / "edited.onnx", **changes)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.mark.slow
def test_the_shipped_policy_passes_with_its_profile_on_the_makers_model(check, makers_go2, tmp_path):
    figures = check("go2-walk", "--profile", "go2", "--model", makers_go2, "--html", tmp_path / "check.html")
    assert (figures["cause"], figures["complete"]) == (None, True)
    assert list(figures["margins"]) == ["delay", "payload", "friction", "motor_strength", "imu_tilt", "noise"]
    assert figures["margins"]["delay"]["holds"] >= 20
    assert figures["margins"]["motor_strength"]["breaks"] < figures["margins"]["motor_strength"]["holds"] <= 80
    assert [guard["name"] for guard in figures["guards"]] == list(FAULTS)
    page = Page(tmp_path / "check.html")
    assert [source[:15] for source in page.sources] == ["data:,", *["data:image/png;"] * 3] and "PASS" in page.text


@pytest.mark.slow
def test_the_shipped_policy_passes_when_rebuilt_for_another_joint_order(check, tmp_path):
    order = np.random.default_rng(0).permutation(12)
    assert check(reorder_joints(find_policy("go2-walk"), tmp_path / "shuffled.onnx", order), "--quick")["cause"] is None


@pytest.mark.slow
@pytest.mark.parametrize("legs", [("FR", "FL", "RL", "RR"), ("FR", "FL", "RR", "RL"), ("RR", "FR", "RL", "FL")])
def test_swapped_legs_are_named(check, edited, manifest, legs):
    renamed = dict(zip(("FL", "FR", "RL", "RR"), legs, strict=True))
    cause = check(edited(joints=tuple(renamed[name[:2]] + name[2:] for name in manifest.joints)), "--quick")["cause"]
    assert cause.startswith("the joint order seems wrong")
    for old, new in renamed.items():
        assert (f"{old}_thigh_joint" in cause) == (old != new)
        assert old >= new or f"{old}_thigh_joint and {new}_thigh_joint" in cause


def test_a_tenth_of_the_gains_is_named(check, edited, manifest):
    kp, kd = (tuple(gain / 10 for gain in gains) for gains in (manifest.kp, manifest.kd))
    cause = check(edited(kp=kp, kd=kd), "--quick")["cause"]
    assert cause.startswith("the gains seem wrong") and f"(kp {manifest.kp[0]:g}, kd {manifest.kd[0]:g})" in cause


@pytest.mark.slow
@pytest.mark.parametrize("clue_removed", [{}, {"task_settings": {}}])
def test_half_the_rate_is_named(check, edited, manifest, clue_removed):
    cause = check(edited(control_hz=manifest.control_hz / 2, **clue_removed), "--quick")["cause"]
    assert cause.startswith("the control rate seems wrong") and cause.endswith(f"well at {manifest.control_hz:g} Hz")


@pytest.mark.parametrize("flags", [(), ("--robot", "go2"), ("--profile", "go2")])
def test_another_robots_name_is_named(check, edited, flags):
    figures = check(edited(robot="spot"), *flags)
    assert "'spot'" in figures["cause"] and "its joints are those of go2" in figures["cause"]
    assert not figures["complete"]


def test_a_policy_with_gains_and_a_rate_of_its_own_passes(check, tmp_path):
    own = {"control_hz": 20.0, "task_settings": {"control_hz": 20.0}, "kp": (70.0,) * 12, "kd": (2.0,) * 12}
    assert check(write_policy(tmp_path / "own.onnx", command_ranges=STILL, **own), "--quick")["cause"] is None


def test_a_run_folder_is_checked_on_its_own_robot(check, go2, tmp_path):
    description = shutil.copytree(go2.folder, tmp_path / "robot") / "robot.yaml"
    description.write_text(description.read_text().replace("name: go2", "name: pup"))
    write_policy(tmp_path / "policy.onnx", robot="pup", joints=tuple("abcdefghijkl"))
    assert "'pup', which has no joint 'a'" in check(tmp_path)["cause"]


def test_a_failure_is_printed_and_its_text_stays_text(tmp_path):
    name = "<script>alert(1)</script>[bold]"
    arguments = ["check", str(write_policy(tmp_path / "p.onnx", robot=name)), "--html", str(tmp_path / "p.html")]
    program = f"import sys, robotrl.cli; sys.exit(robotrl.cli.main({arguments}) + ('torch' in sys.modules))"
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert ended.returncode == 1 and "Traceback" not in ended.stderr
    assert ended.stdout.splitlines()[-1].startswith(f"FAIL: robot: the policy is for the robot '{name}'")
    page = Page(tmp_path / "p.html")
    assert name in page.text and "script" not in page.tags


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--html", "policy.onnx"], "ends in .html"),
        (["--html", "nowhere/page.html"], "not a writable folder"),
        (["--model", "policy.onnx"], "not a usable MJCF"),
        (["--profile", "sin"], "did you mean 'sim'"),
        (["--robot", "go3"], "did you mean 'go2'"),
    ],
)
def test_bad_input_is_no_verdict(tmp_path, monkeypatch, capsys, flags, words):
    monkeypatch.chdir(tmp_path)
    before = write_policy(tmp_path / "policy.onnx").read_bytes()
    assert main(["check", "policy.onnx", *flags]) == 2
    assert words in capsys.readouterr().err and (tmp_path / "policy.onnx").read_bytes() == before
