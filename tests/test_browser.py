"""The report, the check's page and the viewer, in a real browser."""

import re
from contextlib import closing

import numpy as np
import pytest
import torch

from robotrl.assess.evaluation import Condition
from robotrl.assess.stage import Stage, task_for
from robotrl.assess.viewer import Viewer
from robotrl.cli import main
from robotrl.engines import make_engine
from robotrl.robots.scene import full_scene
from robotrl.runtime.policy import Policy, find_policy
from tests.support.browser import browser_tab, needs_browser, served, until
from tests.support.policies import rewrite_manifest
from tests.support.training import TINY_FLAGS

pytestmark = [needs_browser, pytest.mark.slow]
PHONE = 400, 700
FITS = "document.documentElement.scrollWidth <= document.documentElement.clientWidth"
LOCAL = ("http://127.0.0.1:", "data:", "blob:")


@pytest.fixture
def tab(tmp_path):
    with browser_tab(tmp_path / "profile") as tab:
        yield tab


def test_the_pages_stand_alone_and_the_viewer_steers(tab, go2, tmp_path):
    """One test, since the browser's start is most of its cost."""
    assert main(["train", "gym", "Pendulum-v1", "--steps", "256", *TINY_FLAGS, "--out", str(tmp_path / "run")]) == 0
    misnamed = rewrite_manifest(find_policy("go2-walk"), tmp_path / "<i>.onnx", robot="spot")
    assert main(["check", str(misnamed), "--profile", "go2", "--quick", "--html", str(tmp_path / "check.html")]) == 1
    with served(tmp_path) as site:
        tab.open(f"{site}/run/report.html", *PHONE)
        assert tab.value("document.querySelector('h1').innerText") == "gym Pendulum-v1"
        assert tab.value("document.querySelector('img').naturalWidth") > 500
        assert tab.value(FITS)

        tab.open(f"{site}/check.html", *PHONE)
        assert "<i>.onnx" in tab.value("document.querySelector('h1').innerText")
        assert tab.value("document.querySelector('.banner').innerText").startswith("FAIL: robot")
        red, _, blue = map(int, re.findall(r"\d+", tab.value("getComputedStyle(document.querySelector('td')).color")))
        assert red > blue + 50
        assert tab.value(FITS)

    policy = Policy("go2-walk")
    task, engine = task_for(policy), make_engine("mujoco", full_scene(go2), 1, 50)
    stage = Stage(policy, task, engine, Condition().randomization(), torch.zeros(1, 3), 0)
    with closing(Viewer(stage, task.command_ranges(), (0, 0, 0), "127.0.0.1", 18761)) as viewer:
        viewer.step()
        tab.open(viewer.url, 640, 400)
        tab.wait("document.querySelectorAll('[role=slider]').length == 3")

        def the_robot_is_drawn():
            return (tab.screenshot()[230:].max(axis=2) < 60).sum() > 20  # its dark feet, below the panel

        until(the_robot_is_drawn, "the robot")
        tab.value("document.querySelector('[role=slider]').focus()")
        tab.press("End")
        until(lambda: viewer.sliders[0].value == 1, "the slider's new value")
        viewer.step()
        np.testing.assert_allclose(stage.commands, [[1, 0, 0]])
        tab.wait(f"[...document.querySelectorAll('input')].some(box => box.value == {viewer.measured.value!r})")

    assert not tab.errors
    assert [url for url in tab.requests if not url.startswith(LOCAL)] == []
