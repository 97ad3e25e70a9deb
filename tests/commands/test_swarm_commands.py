import dataclasses
import json
from contextlib import closing

import av
import numpy as np
import pytest
import torch

from robotrl.assess.check.course import run_course
from robotrl.assess.check.fit import judge_profile
from robotrl.assess.check.rig import Subject
from robotrl.assess.shows import show_of
from robotrl.assess.stage import Player, Stage, task_for
from robotrl.assess.swarms import conditions, describe_swarm, fly_swarm, score_swarm, summary, trial_of
from robotrl.assess.viewer import Viewer
from robotrl.cli import main
from robotrl.engines import make_engine
from robotrl.robots.scene import full_scene
from robotrl.runtime.policy import Policy
from robotrl.runtime.profile import load_profile
from robotrl.runtime.surroundings import Surroundings
from robotrl.tasks.swarm.rooms import Room
from robotrl.tasks.swarm.task import Swarm
from tests.support.flight import CRAZYFLIE

SHIPPED = "crazyflie-swarm"


@pytest.mark.slow
def test_eval_finds_that_the_shipped_swarm_arrives_untouched_in_mujoco(capfd):
    assert main(["eval", SHIPPED, "--episodes", "8", "--json"]) == 0
    figures = json.loads(capfd.readouterr().out)
    assert (figures["sim"], figures["episodes"], list(figures["trials"])) == ("mujoco", 8, ["swap"])
    assert figures["success_rate"] > 0.6 and figures["pace"] > 0.8


def test_drones_that_fly_straight_are_found_to_hit_each_other_and_the_pillars():
    trial = dataclasses.replace(trial_of(Swarm(), "swap", cells=4), episode_seconds=3.5)
    environment = trial.simulate(CRAZYFLIE, 32, 0, conditions(), "light")
    figures = summary(fly_swarm(environment, Player(Policy("crazyflie-track-rates"), CRAZYFLIE, trial)))
    assert figures["touched_drone"] > 16 and figures["touched_pillar"] > 8 and figures["success_rate"] < 0.2


def test_drones_that_are_not_flown_are_lost_and_fill_whole_rooms_first():
    def simulate(task, randomization, worlds):
        return task.simulate(CRAZYFLIE, worlds, 0, randomization, "light")

    def falling(step):
        return {"body_rate_target": torch.zeros(len(step.fresh), 3), "collective_thrust": 0 * step.reward[:, None]}

    figures = score_swarm(Swarm(), simulate, falling, 19)
    assert [(each["episodes"], each["lost"]) for each in figures["trials"].values()] == [(11, 11), (8, 8)]
    assert describe_swarm(figures)[3].split() == ["all", "19", "0.0%", "0", "0", "19", "0", "-"]


@pytest.mark.slow
def test_checks_course_has_the_shipped_swarm_pass_a_pillar_and_a_drone(monkeypatch):
    subject = Subject(Policy(SHIPPED), CRAZYFLIE, load_profile("sim"))
    result = run_course(subject)
    assert judge_profile(subject).passed and result.problem == ""
    assert "passes a pillar, passes another drone" in result.summary
    for blinded, thing in (("see_obstacles", "a pillar"), ("see_neighbor", "another drone")):
        with monkeypatch.context() as patch:
            patch.setattr(Surroundings, blinded, lambda *_: None)
            assert run_course(subject).problem == f"it flies into {thing}"


def test_a_video_shows_the_pillars_and_each_drone_in_its_colour(tmp_path, monkeypatch):
    monkeypatch.setattr("robotrl.assess.video.FRAMES_PER_SECOND", 1)
    assert main(["play", SHIPPED, "--video", str(tmp_path / "a.mp4"), "--seconds", "1"]) == 0
    with av.open(tmp_path / "a.mp4") as container:
        (pixels,) = (frame.to_ndarray(format="rgb24").astype(int) for frame in container.decode(video=0))
    for colour, least in (((184, 168, 143), 1000), ((255, 64, 64), 5), ((64, 255, 255), 5)):
        assert (np.abs(pixels - colour).max(axis=2) < 45).sum() > least


def test_the_viewers_sliders_steer_the_first_drone_alone():
    policy = Policy(SHIPPED)
    task = dataclasses.replace(task_for(policy), room=Room(drones=3, density=(0.05, 0.05)))
    show = show_of(task)
    engine = make_engine("light", full_scene(CRAZYFLIE), show.worlds(task), task.control_hz)
    stage = Stage(policy, show.steered(task), engine, show.conditions(task), torch.zeros(1, 3), 0)
    with closing(Viewer(stage, show.ranges(policy, task), (1.0, -2.0, 1.5), "127.0.0.1", 18771)) as viewer:
        viewer.step()
        assert stage.world.goal[0].tolist() == [1, -2, 1.5] and torch.equal(
            stage.world.goal[1:], stage.world.centre[1:]
        )
        assert len(viewer.props) == 3 + 2 * 3 and viewer.measured.value.endswith("of 3 at their goals, 0 touched")
