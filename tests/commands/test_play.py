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
from robotrl.assess.stage import Stage, task_for
from robotrl.assess.viewer import Viewer
from robotrl.commands.play import PlaySettings
from robotrl.engines import make_engine
from robotrl.robots.scene import full_scene
from robotrl.runtime.policy import Policy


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
