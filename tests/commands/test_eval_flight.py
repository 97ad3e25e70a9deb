import json

import pytest
import torch

from robotrl.assess.flights import describe_flights, score_flights
from robotrl.assess.stage import Player, robot_for, task_for
from robotrl.cli import main
from robotrl.runtime.policy import Policy
from robotrl.tasks.flight.hover import Hover
from tests.support.flight import CRAZYFLIE


def scored(robot, task, controller, trial):
    def simulate(task, randomization, worlds):
        return task.simulate(robot, worlds, 0, randomization, "light")

    return score_flights(task, simulate, controller, 16, [trial])


def test_a_vehicle_that_is_not_flown_is_lost():
    figures = scored(CRAZYFLIE, Hover(), lambda step: {"rotor_thrust": torch.zeros(16, 4)}, "tilted")
    assert (figures["lost"], figures["success_rate"], figures["trials"]["tilted"]["rms"]) == (16, 0, None)
    assert describe_flights(figures)[1].split()[:4] == ["tilted", "16", "16", "-"]


def test_a_vehicle_that_never_takes_off_misses_the_mark():
    figures = scored(CRAZYFLIE, Hover(), lambda step: {"rotor_thrust": torch.zeros(16, 4)}, "takeoff")
    assert (figures["lost"], figures["success_rate"]) == (0, 0)
    assert 0.2 < figures["trials"]["takeoff"]["settled_rms"] < 0.7


@pytest.mark.slow
def test_eval_finds_that_the_shipped_hover_holds_its_goal_in_mujoco(capfd):
    assert main(["eval", "crazyflie-hover", "--episodes", "16", "--json"]) == 0
    figures = json.loads(capfd.readouterr().out)
    assert (figures["sim"], figures["episodes"], figures["lost"]) == ("mujoco", 16, 0)
    assert all(figures["trials"][name]["settled_rms"] < 0.03 for name in ("tilted", "takeoff", "far"))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["crazyflie-track", "crazyflie-track-rates", "x500-track"])
def test_the_shipped_trackers_fly_the_figure_eight(name):
    policy = Policy(name)
    robot, task = robot_for(policy), task_for(policy)
    figures = scored(robot, task, Player(policy, robot, task), "eight-ramped")
    assert figures["lost"] == 0
    assert figures["trials"]["eight-ramped"]["rms"] < 0.05


def test_the_light_engine_refuses_another_model(capfd):
    assert main(["eval", "crazyflie-hover", "--sim", "light", "--model", str(CRAZYFLIE.xml)]) == 2
    assert "use --sim mujoco" in capfd.readouterr().err
