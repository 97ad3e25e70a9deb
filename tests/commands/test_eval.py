import json

import numpy as np
import onnx
import pytest

from robotrl.cli import main
from robotrl.commands.eval import EvalSettings, evaluate
from robotrl.runtime.policy import find_policy
from tests.support.policies import reorder_joints, rewrite_manifest
from tests.support.training import needs_warp

SHIPPED = find_policy("go2-walk")


def test_the_shipped_policy_passes_on_our_model(capfd):
    assert main(["eval", "go2-walk", "--episodes", "30", "--json"]) == 0
    figures = json.loads(capfd.readouterr().out)
    assert (figures["episodes"], figures["success_rate"], figures["falls"]) == (30, 1, 0)
    assert figures["conditions"]["slippery"]["contact_friction"] == [0.4, 0.4]
    assert (
        figures["conditions"]["shove"]["worst_velocity_error_across_shove"]
        > figures["conditions"]["grippy"]["mean_velocity_error"] + 0.02
    )


@pytest.mark.slow
def test_the_shipped_policy_passes_on_the_makers_model(makers_go2):
    figures = evaluate(EvalSettings("go2-walk", model=makers_go2)).figures
    assert (figures["success_rate"], figures["falls"]) == (1, 0)
    assert figures["worst_velocity_error"] <= 0.12
    assert figures["worst_yaw_rate_error"] <= 0.15
    assert figures["contact_friction"] == [0.4, 1.0]
    assert figures["lowest_foot_lift"] > 0.03
    assert figures["peak_speed_share"] < 1


@needs_warp
@pytest.mark.slow
def test_the_shipped_policy_walks_in_warp(capfd):
    assert main(["eval", "go2-walk", "--sim", "warp", "--episodes", "15", "--conditions", "combined", "--json"]) == 0
    figures = json.loads(capfd.readouterr().out)
    assert (figures["sim"], figures["falls"]) == ("warp", 0)
    assert figures["mean_velocity_error"] < 0.06


def test_the_files_own_gains_are_used_and_a_bad_policy_fails(tmp_path):
    weak = str(rewrite_manifest(SHIPPED, tmp_path / "weak.onnx", kp=(3.0,) * 12))
    figures = evaluate(EvalSettings(weak, episodes=2)).figures
    assert (figures["success_rate"], figures["falls"]) == (0, 2)


def test_a_robot_that_stays_up_but_ignores_its_command_fails(tmp_path):
    model = onnx.load(SHIPPED)
    for node in model.graph.node:
        node.input[:] = ["no_command" if name == "velocity_command" else name for name in node.input]
    model.graph.node.insert(0, onnx.helper.make_node("Sub", ["velocity_command"] * 2, ["no_command"]))
    onnx.save(model, tmp_path / "policy.onnx")
    figures = evaluate(EvalSettings(str(tmp_path), episodes=2, conditions=("grippy",))).figures
    assert (figures["success_rate"], figures["falls"]) == (0.5, 0)  # the second command is to stand
    assert figures["worst_velocity_error"] == pytest.approx(1, abs=0.02)


def test_joints_are_matched_by_name(tmp_path):
    shuffled = str(reorder_joints(SHIPPED, tmp_path / "shuffled.onnx", np.roll(np.arange(12), 5)))
    found, expected = (evaluate(EvalSettings(policy, episodes=1)).figures for policy in (shuffled, "go2-walk"))
    assert found["conditions"] == expected["conditions"]


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [
        ({"robot": "dog"}, "--robot"),
        ({"joints": tuple("abcdefghijkl")}, "is not for go2"),
        ({"task": "fly"}, "unknown task"),
    ],
)
def test_a_policy_for_something_else_is_refused(tmp_path, capfd, manifest, cause):
    assert main(["eval", str(rewrite_manifest(SHIPPED, tmp_path / "other.onnx", **manifest))]) == 2
    assert cause in capfd.readouterr().err
