import json
import os
import subprocess
import sys
import urllib.request
from contextlib import closing

import av
import numpy as np
import psutil
import pytest
import torch

from robotrl.assess.cameras import find_opengl
from robotrl.assess.evaluation import Condition
from robotrl.assess.shows import SHOWS
from robotrl.assess.stage import Stage, robot_for, task_for
from robotrl.assess.viewer import Viewer
from robotrl.cli import main
from robotrl.commands.play import PlaySettings
from robotrl.engines import make_engine
from robotrl.robots.scene import full_scene
from robotrl.runtime.policy import Policy, find_policy
from tests.support.policies import rewrite_manifest


@pytest.mark.parametrize("renderer", ["OpenGL", "ray casting"])
def test_a_video_shows_a_moving_robot_without_a_display(tmp_path, renderer):
    if renderer == "OpenGL" and find_opengl() is None:
        pytest.skip("neither EGL nor OSMesa is installed")
    environment = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
    environment |= {} if renderer == "OpenGL" else {"MUJOCO_GL": "disable"}
    line = ["play", "go2-walk", "--video", tmp_path / "a.mp4", "--seconds", "0.4", "--command", "1", "0", "0", "--json"]
    printed = subprocess.check_output([sys.executable, "-m", "robotrl", *line], env=environment)
    assert json.loads(printed)["renderer"].startswith(renderer)
    with av.open(tmp_path / "a.mp4") as container:
        frames = np.array([frame.to_ndarray(format="gray") for frame in container.decode(video=0)], float)
    assert len(frames) == 10
    middle = frames[:, 90:290, 200:440]
    assert (middle[-1] < 50).sum() > 100  # the dark feet and head
    assert (np.abs(middle[-1] - middle[-3]) > 30).mean() > 0.01


def test_the_viewer_serves_on_loopback_and_its_sliders_steer(go2):
    policy, defaults = Policy("go2-walk"), PlaySettings("go2-walk")
    task, engine = task_for(policy), make_engine("mujoco", full_scene(go2), 1, 50)
    stage = Stage(policy, task, engine, Condition().randomization(), torch.zeros(1, 3), 0)
    with closing(Viewer(stage, task.command_ranges(), (0, 0, 0), defaults.host, 18731)) as viewer:
        listening = [each.laddr for each in psutil.Process().net_connections() if each.status == psutil.CONN_LISTEN]
        assert ("127.0.0.1", viewer.server.get_port()) in listening
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(viewer.url) as response:
            assert b"<html" in response.read().lower()
        assert len(viewer.shapes) == go2.model.ngeom
        viewer.sliders[0].value = 0.6
        for _ in range(150):
            viewer.step()
        assert float(viewer.measured.value.split()[0]) == pytest.approx(0.6, abs=0.1)


def test_an_arms_video_rings_the_goal_where_its_fingers_end(tmp_path):
    """One frame for each second, since drawing is slow."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("robotrl.assess.video.FRAMES_PER_SECOND", 1)
        line = f"play so101-reach --video {tmp_path}/a.mp4 --seconds 2 --goal 0.26 -0.05 0.08"
        assert main(line.split()) == 0
    with av.open(tmp_path / "a.mp4") as container:
        *_, last = (frame.to_ndarray(format="rgb24").astype(int) for frame in container.decode(video=0))
    red, green, blue = last.transpose(2, 0, 1)
    ring, arm = np.argwhere(green > np.maximum(red, blue) + 80), np.argwhere(red > blue + 60)
    top_of_ring = ring[ring[:, 0].argmin()]
    assert top_of_ring[1] > 320 and np.linalg.norm(arm - top_of_ring, axis=1).min() < 15


@pytest.mark.parametrize(("name", "goal"), [("so101-reach", (0.2, 0.1, 0.1)), ("crazyflie-hover", (1.0, -1.0, 1.5))])
def test_the_viewers_sliders_move_a_goal_and_its_button_starts_again(name, goal):
    policy = Policy(name)
    task = task_for(policy)
    show, engine = SHOWS[task.kind], make_engine("mujoco", full_scene(robot_for(policy)), 1, task.control_hz)
    ranges = show.ranges(policy, task)
    stage = Stage(policy, show.steered(task), engine, show.conditions(task), torch.zeros(1, 3), 0)
    with closing(Viewer(stage, ranges, show.first_command(ranges), "127.0.0.1", 18731)) as viewer:
        for slider, value in zip(viewer.sliders, goal, strict=True):
            slider.value = value
        for _ in range(round(5 * task.control_hz)):  # longer than an episode
            viewer.step()
        assert float(viewer.measured.value.split()[0]) < 8 and viewer.show.caption().startswith("episode 1 ")
        np.testing.assert_allclose(viewer.goal.position + viewer.show.subject, goal, atol=1e-6)
        viewer.clicked.append(viewer.show.buttons()["Start again"])
        viewer.step()
        assert viewer.show.caption().startswith("episode 2 ")


def test_the_viewer_shows_what_a_camera_sees():
    policy = Policy("so101-push-camera")
    task = task_for(policy)
    engine = make_engine("mujoco", full_scene(robot_for(policy), cube=True), 1, task.control_hz)
    show = SHOWS[task.kind]
    ranges = show.ranges(policy, task)
    stage = Stage(policy, show.steered(task), engine, show.conditions(task), torch.zeros(1, 3), 0)
    with closing(Viewer(stage, ranges, show.first_command(ranges), "127.0.0.1", 18731)) as viewer:
        first = viewer.insets["image"].image.copy()
        for _ in range(10):
            viewer.step()
        assert first.shape == (144, 144, 3) and np.abs(viewer.insets["image"].image - first.astype(int)).max() > 50


@pytest.mark.parametrize(
    ("changes", "flags", "words"),
    [
        ({}, "--goal 0.2 0 0.5", "--goal has 0.5, outside the trained range"),
        ({}, "--command 0 0 0", "steered with --goal"),
        ({"task": "none", "task_settings": {}}, "", "has no simulated task"),
        ({"robot": "gym", "task": "Pendulum-v1"}, "", "is for a Gymnasium environment"),
    ],
)
def test_what_cannot_be_shown_is_refused(tmp_path, capsys, changes, flags, words):
    path = rewrite_manifest(find_policy("so101-reach"), tmp_path / "p.onnx", **changes)
    assert main(["play", str(path), "--video", str(tmp_path / "a.mp4"), *flags.split()]) == 2
    assert words in capsys.readouterr().err
