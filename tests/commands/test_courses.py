"""`eval --terrain` and `play --terrain`."""

import json
import math
from contextlib import closing

import av
import mujoco
import numpy as np
import pytest

from robotrl.assess.courses import read_courses
from robotrl.assess.crossing import CourseStage
from robotrl.assess.evaluation import Condition
from robotrl.assess.stage import task_for
from robotrl.assess.viewer import Viewer
from robotrl.cli import main
from robotrl.commands.eval import EvalSettings, evaluate
from robotrl.engines import make_engine
from robotrl.robots.description import load_robot
from robotrl.robots.scene import full_scene, training_scene
from robotrl.runtime.policy import Policy, find_policy
from tests.support.policies import rewrite_manifest


def ray(robot, word):
    """The course, and a function from an origin and a direction to the distance of its ground."""
    (course,) = read_courses([word], robot, apart=False)
    model = training_scene(robot, 0.01, ground=course.ground(0)).model
    (data := mujoco.MjData(model)).qpos[2] = 100
    mujoco.mj_kinematics(model, data)
    return course, lambda *ray: mujoco.mj_ray(model, data, *np.array(ray, float), None, 1, -1, None)


def test_stairs_have_sheer_risers_of_the_height_asked_for(go2):
    course, cast = ray(go2, "stairs=0.17")
    near = course.span[0]
    for step in range(8):
        for height in (0.17 * step + 0.001, 0.17 * step + 0.169):
            assert cast((near, 1, height), (1, 0, 0)) == pytest.approx(0.5 + 0.28 * step)
    assert cast((0, 0, 5), (0, 0, -1)) == pytest.approx(5 - 8 * 0.17)


def test_slopes_and_bumps_have_the_size_asked_for(go2):
    _, cast = ray(go2, "slopes=20")
    for side in (-1, 1):
        low, high, top = (5 - cast((side * x, 0, 5), (0, 0, -1)) for x in (3.2, 2.2, 1.19))
        assert high - low == pytest.approx(math.tan(math.radians(20))) and top - high == pytest.approx(high - low)
    for word in ("bumps=0.06", "blocks=0.06"):
        _, cast = ray(go2, word)
        places = np.random.default_rng(0).uniform(-1.7, 1.7, (400, 2))
        heights = [1 - cast((x, y, 1), (0, 0, -1)) for x, y in places]
        assert 0 <= min(heights) < 0.008 and 0.052 < max(heights) <= 0.06


def test_the_usual_courses_suit_the_robot(go2):
    assert [course.name for course in read_courses(["rough", "soft"], go2)][:5] == [
        *("stairs up, 10 cm", "stairs down, 10 cm", "slopes up, 20 degrees", "slopes down, 20 degrees", "bumps, 6 cm")
    ]
    names = [course.name for course in read_courses(["rough"], load_robot("g1"))]
    assert names == ["bumps, 3 cm", "blocks, 3 cm", "soft, 1.5 cm"]


@pytest.mark.slow
def test_the_flat_policy_crosses_soft_ground_and_is_stopped_by_stairs(capfd):
    assert main(["eval", "go2-walk", "--terrain", "soft", "stairs-up", "--episodes", "2", "--json"]) == 0
    figures = json.loads(capfd.readouterr().out)
    soft, stairs = figures["courses"].values()
    assert (figures["episodes"], figures["success_rate"], soft["success_rate"]) == (2, 0.5, 1)
    assert 0.3 < soft["mean_speed"] < 0.9 and stairs["too_slow"] + stairs["falls"] == 1


@pytest.mark.slow
def test_the_shipped_policy_climbs_on_the_makers_model_and_tracks_on_the_flat(makers_go2):
    climbs = EvalSettings("go2-rough", model=makers_go2, terrain=("stairs-up=0.12", "slopes-up"), episodes=4)
    assert evaluate(climbs).figures["success_rate"] == 1
    flat = evaluate(EvalSettings("go2-rough", conditions=("grippy",), episodes=4)).figures
    assert flat["falls"] == 0 and flat["mean_velocity_error"] < 0.08


def test_a_robot_that_collapses_on_a_hilltop_has_fallen(tmp_path):
    weak = rewrite_manifest(find_policy("go2-walk"), tmp_path / "weak.onnx", kp=(3.0,) * 12)
    figures = evaluate(EvalSettings(str(weak), terrain=("stairs-down",), episodes=2)).figures
    assert (figures["success_rate"], figures["falls"], figures["mean_speed"]) == (0, 2, None)


def test_a_video_follows_the_robot_on_its_hill(tmp_path, monkeypatch):
    monkeypatch.setattr("robotrl.assess.video.find_opengl", lambda: None)
    assert main(f"play go2-walk --terrain stairs-down --video {tmp_path}/a.mp4 --seconds 0.04".split()) == 0
    with av.open(tmp_path / "a.mp4") as container:
        (frame,) = (frame.to_ndarray(format="rgb24").astype(int) for frame in container.decode(video=0))
    red, _, blue = frame[-60:].mean(axis=(0, 1))
    assert red > blue + 15  # the steps' sand, and not the floor's blue
    assert (frame[110:260, 220:420].max(axis=2) < 50).sum() > 30  # the dark feet and head


def test_the_viewer_draws_bumps(go2):
    policy, (course,) = Policy("go2-walk"), read_courses(["bumps"], go2)
    engine = make_engine("mujoco", full_scene(go2, ground=(field := course.ground(0))), 1, 50)
    stage = CourseStage(policy, task := task_for(policy), engine, Condition().randomization(), course, 0)
    with closing(Viewer(stage, task.command_ranges(), (0, 0, 0), "127.0.0.1", 18741)) as viewer:
        viewer.step()
        heights = viewer.shapes[0].vertices[:, 2].reshape(field.heights.T.shape)
    np.testing.assert_allclose(heights.T, field.heights, atol=1e-6)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("eval go2-walk --terrain stiars", "did you mean 'stairs'"),
        ("eval go2-walk --terrain stairs=17", "takes a size in metres, above 0 and up to 1, not '17'"),
        ("eval go2-walk --terrain slopes=nan", "takes a size in degrees"),
        ("eval go2-walk --terrain soft=1cm", "takes a size in metres"),
        ("eval go2-walk --terrain rough=0.1", "unknown terrain"),
        ("eval go2-walk --terrain rough --episodes 3", "too few for 7 courses"),
        ("eval so101-reach --terrain stairs", "for a policy that walks, not for reach"),
        ("play crazyflie-hover --terrain stairs", "for a policy that walks"),
    ],
)
def test_what_cannot_be_crossed_is_refused(capfd, line, words):
    assert main(line.split()) == 2
    assert words in capfd.readouterr().err
