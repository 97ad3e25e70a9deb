import json
from contextlib import closing

import av
import numpy as np
import pytest
import torch

from robotrl.assess.shows import show_of
from robotrl.assess.stage import Stage, robot_for, task_for
from robotrl.assess.viewer import Viewer
from robotrl.cli import main
from robotrl.commands.eval import EvalSettings, evaluate
from robotrl.engines import make_engine
from robotrl.robots.description import load_robot
from robotrl.runtime.policy import Policy
from robotrl.tasks.navigation.navigate import Navigate

TINY = "--envs 8 --steps 32 --ppo.rollout-steps 4 --ppo.minibatches 2 --ppo.hidden 16 --device cpu"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "sim", "episodes", "least"),
    [("navigate", "light", 60, 0.8), ("navigate", "mujoco", 6, 0.5), ("crowd", "light", 60, 0.7)],
)
def test_the_shipped_policies_arrive(name, sim, episodes, least):
    figures = evaluate(EvalSettings(f"turtlebot3-{name}", sim, "cpu", episodes=episodes)).figures
    assert figures["success_rate"] >= least and 10 < figures["mean_seconds"] < 60
    assert figures["success_rate"] + figures["collision_rate"] + figures["timeout_rate"] == pytest.approx(1)


@pytest.mark.slow
def test_the_imported_turtlebot_trains_with_no_edit(shared, tmp_path, capsys):
    source, folder = shared / "robots/turtlebot3/turtlebot3_burger.urdf", tmp_path / "bot"
    assert main(f"import {source} --kind wheeled --out {folder} --no-picture --no-meshes".split()) == 0
    assert f"Next: robotrl train {folder} navigate" in capsys.readouterr().out
    assert main(f"train {folder} navigate {TINY} --task.episode-seconds 1 --out {tmp_path}/run".split()) == 0
    manifest = Policy(tmp_path / "run").manifest
    assert (manifest.scan_range, manifest.chassis.max_speed) == (3.5, 0.22)
    assert manifest.chassis.radius == pytest.approx(0.124, abs=0.002)
    light, wheels = (Navigate().simulate(load_robot(folder), 2, seed=0, sim=sim) for sim in ("light", "mujoco"))
    for environment in (light, wheels):  # so what it learns on the one holds on the other
        environment.reset()
        for _ in range(4):
            environment.step({"base_twist": torch.tensor([[0.1, 0.5], [0, -1]])})
    torch.testing.assert_close(wheels.world.heading, light.world.heading, atol=0.1, rtol=0)
    capsys.readouterr()
    assert main(f"eval {tmp_path}/run --episodes 2 --json".split()) == 0
    assert json.loads(capsys.readouterr().out)["timeout_rate"] == 1


def test_a_video_shows_the_room_and_its_people(tmp_path, monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", "disable")
    assert main(f"play turtlebot3-crowd --video {tmp_path}/a.mp4 --seconds 0.2".split()) == 0
    with av.open(tmp_path / "a.mp4") as container:
        red, green, blue = next(container.decode(video=0)).to_ndarray(format="rgb24").astype(int).transpose(2, 0, 1)
    people, furniture = red > green + 80, (red > blue + 15) & (red < green + 30)
    assert 1000 < people.sum() < 5000 and 3000 < furniture.sum() < 30_000


def test_the_viewer_draws_each_new_room_and_its_sliders_move_the_goal():
    policy = Policy("turtlebot3-navigate")
    task = task_for(policy)
    show, engine = show_of(task), make_engine("light", task.scene(robot_for(policy)), 1, task.control_hz)
    stage = Stage(policy, show.steered(task), engine, show.conditions(task), torch.zeros(1, 3), 0)
    goal = [*stage.world.rooms["goal"][0].tolist(), 0]
    with closing(Viewer(stage, show.ranges(policy, task), goal, "127.0.0.1", 18751)) as viewer:
        for _ in range(2):
            viewer.step()
            assert stage.world.goal[0].tolist() == pytest.approx(goal[:2])
            drawn = [handle.position + viewer.show.subject for _, handle in viewer.props.values()]
            true = torch.cat([shapes[0, :, :2] for shapes in stage.world.shapes])
            np.testing.assert_allclose(np.array(drawn)[:, :2], true, atol=1e-6)
            viewer.clicked.append(viewer.show.buttons()["Start again"])
        assert viewer.show.caption().startswith("episode 2 ")
