import dataclasses
import json

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from robotrl.cli import main
from robotrl.commands.eval import EvalSettings, evaluate
from robotrl.runtime.policy import Policy
from tests.support.training import needs_warp


def rewritten(path, change=None, **manifest):
    shipped = Policy("go2-walk")
    model = onnx.load(shipped.path)
    helper.set_model_props(model, {"robotrl": dataclasses.replace(shipped.manifest, **manifest).to_json()})
    if change:
        change(model.graph)
    onnx.save(model, path)
    return str(path)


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
    weak = rewritten(tmp_path / "weak.onnx", kp=(3.0,) * 12)
    figures = evaluate(EvalSettings(weak, episodes=2)).figures
    assert (figures["success_rate"], figures["falls"]) == (0, 2)


def test_a_robot_that_stays_up_but_ignores_its_command_fails(tmp_path):
    def deafen(graph):
        for node in graph.node:
            node.input[:] = ["no_command" if name == "velocity_command" else name for name in node.input]
        graph.node.insert(0, helper.make_node("Sub", ["velocity_command"] * 2, ["no_command"]))

    figures = evaluate(
        EvalSettings(rewritten(tmp_path / "deaf.onnx", deafen), episodes=2, conditions=("grippy",))
    ).figures
    assert (figures["success_rate"], figures["falls"]) == (0.5, 0)  # the second command is to stand
    assert figures["worst_velocity_error"] == pytest.approx(1, abs=0.02)


def test_joints_are_matched_by_name(tmp_path):
    order = np.roll(np.arange(12), 5)

    def reorder(graph):
        renamed = {name: f"inner_{name}" for name in ("joint_pos", "joint_vel", "joint_pos_target")}
        for node in graph.node:
            node.input[:], node.output[:] = (
                [renamed.get(name, name) for name in names] for names in (node.input, node.output)
            )
        graph.initializer.extend(
            [numpy_helper.from_array(order, "outward"), numpy_helper.from_array(np.argsort(order), "inward")]
        )
        for name in ("joint_pos", "joint_vel"):
            graph.node.insert(0, helper.make_node("Gather", [name, "inward"], [renamed[name]], axis=1))
        graph.node.append(
            helper.make_node("Gather", [renamed["joint_pos_target"], "outward"], ["joint_pos_target"], axis=1)
        )

    joints = tuple(Policy("go2-walk").manifest.joints[i] for i in order)
    shuffled = rewritten(tmp_path / "shuffled.onnx", reorder, joints=joints)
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
    assert main(["eval", rewritten(tmp_path / "other.onnx", **manifest)]) == 2
    assert cause in capfd.readouterr().err
