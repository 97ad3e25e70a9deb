"""`eval` and `check` on several engines. The drone's are used, since its light engine has nothing to compile."""

import pytest

from robotrl.assess.check.verdict import Verdict
from robotrl.assess.side_by_side import disagreements
from robotrl.commands.check import CheckSettings, _other_engines, check
from robotrl.commands.eval import EvalSettings, evaluate, evaluate_on_engines
from robotrl.errors import InputError
from robotrl.robots.description import load_robot

WALKED = {
    "episodes": 24,
    "success_rate": 1.0,
    "falls": 0,
    "worst_velocity_error": 0.1,
    "worst_yaw_rate_error": 0.05,
    "marks": {"velocity": 0.12, "yaw_rate": 0.15},
}
PICKED = {"episodes": 24, "success_rate": 0.95, "failures": 0}
SCALED_PICK = PICKED | {"marks": {"tolerance": 0.03}}  # by an arm of another size than the SO-101


@pytest.fixture
def only_light(monkeypatch):
    for module in ("robotrl.engines", "robotrl.commands.eval"):
        monkeypatch.setattr(f"{module}.installed", lambda kind: ("mujoco", "light"))


def test_eval_has_a_column_for_each_installed_engine(only_light):
    outcome = evaluate(EvalSettings("crazyflie-hover", sim="all", episodes=1))
    engines = outcome.figures["engines"]
    assert [figures["sim"] for figures in engines.values()] == list(engines) == ["mujoco", "light"]
    assert engines["light"] == evaluate(EvalSettings("crazyflie-hover", sim="light", episodes=1)).figures
    assert engines["mujoco"].items() <= outcome.figures.items()
    assert ["success", "rate", "100.0%", "100.0%"] in [line.split() for line in outcome.text.splitlines()]


def test_an_engine_that_cannot_run_the_policy_says_why():
    settings = EvalSettings("crazyflie-hover", episodes=1, model=load_robot("crazyflie").xml)
    outcome = evaluate_on_engines(settings, ["light"])
    assert list(outcome.figures["engines"]) == ["mujoco"]
    assert "Not run on light: the light engine reads no MJCF" in outcome.text


def test_check_compares_the_engines(only_light, tmp_path, monkeypatch):
    monkeypatch.setattr("robotrl.commands.check.check_policy", lambda *_: Verdict(complete=True))  # tested elsewhere
    monkeypatch.setattr("robotrl.commands.check.EPISODES_ON_EACH_ENGINE", 1)
    outcome = check(CheckSettings("crazyflie-hover", quick=True, sim=("all",), html=tmp_path / "check.html"))
    assert outcome.status == 0
    assert outcome.figures["checks"][-1]["name"] == "engines"
    assert [figures["episodes"] for figures in outcome.figures["engines"].values()] == [1, 1]
    assert "Engines" in (tmp_path / "check.html").read_text()


@pytest.mark.parametrize(
    ("settings", "others"),
    [
        ({}, {"all"}),
        ({"quick": True}, set()),
        ({"sim": ("mujoco",)}, set()),
        ({"quick": True, "sim": ("light",)}, {"light"}),
    ],
)
def test_a_full_check_asks_for_every_engine_and_a_quick_one_for_none(settings, others):
    assert _other_engines(CheckSettings("go2-walk", **settings)) == others


def test_check_refuses_an_unknown_engine_at_once():
    with pytest.raises(InputError, match="wrap"):
        check(CheckSettings("go2-walk", sim=("wrap",)))


@pytest.mark.parametrize(
    ("reference", "changes", "named"),
    [
        (WALKED, {"success_rate": 0.5, "worst_velocity_error": 0.149, "worst_yaw_rate_error": 0.18}, None),
        (WALKED, {"worst_velocity_error": 0.151}, "worst velocity error 0.151 on warp, against 0.1 on mujoco"),
        (WALKED, {"falls": 3}, "falls 3 on warp"),
        (PICKED, {"success_rate": 0.8}, None),
        (PICKED, {"success_rate": 0.6}, "success rate 60.0% on warp, against 95.0% on mujoco"),
        (SCALED_PICK, {"success_rate": 0.8}, None),
        (SCALED_PICK, {"success_rate": 0.6}, "success rate 60.0% on warp"),
        (PICKED | {"success_rate": None}, {"failures": 5}, "failures 5 on warp"),
    ],
)
def test_a_policy_that_does_much_worse_on_one_engine_fails(reference, changes, named):
    engines, verdict = {"mujoco": reference, "warp": reference | changes}, Verdict()
    verdict.compare_engines(engines, {})
    assert len(disagreements(engines)) == len(verdict.failures) == (named is not None)
    assert named is None or named in verdict.cause
