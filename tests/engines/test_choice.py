"""Which engine is used, and what is refused, without starting any."""

import math

import numpy as np
import pytest
import torch

from robotrl import engines
from robotrl.engines import choose, gpu_hint, installed, make_engine, missing
from robotrl.engines.limits import require_support
from robotrl.errors import InputError
from robotrl.robots.description import builtin_robots, load_robot
from robotrl.robots.ground import HeightField
from robotrl.robots.scene import full_scene, training_scene
from tests.support.bench import pendulum
from tests.support.flight import CRAZYFLIE
from tests.support.training import needs_genesis, needs_warp


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """Pretend to have these extras, an NVIDIA driver's tool, and a torch that can use the GPU."""

    def having(*extras, gpu=True, cuda=True):
        modules = {
            name: (title, "json" if name in extras else "absent") for name, (title, _) in engines.GPU_ENGINES.items()
        }
        monkeypatch.setattr(engines, "GPU_ENGINES", modules)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: int(cuda))
        monkeypatch.setenv("PATH", str(tmp_path))
        (tmp_path / "nvidia-smi").write_text("#!/bin/sh\n" + ("echo NVIDIA L4" if gpu else "echo No devices; exit 6"))
        (tmp_path / "nvidia-smi").chmod(0o755)

    return having


@pytest.mark.parametrize(
    ("extras", "expected"),
    [(("warp", "genesis"), "warp on cuda"), (("genesis",), "genesis on cuda"), ((), "mujoco on cpu")],
)
def test_a_gpu_is_used_by_the_first_engine_that_is_installed(machine, extras, expected):
    machine(*extras)
    engine, device = choose(None, None)
    assert f"{engine} on {device.type}" == expected
    assert (installed("legged"), installed("multirotor")) == (("mujoco", *extras), ("mujoco", *extras, "light"))


def test_an_engine_that_is_not_installed_names_its_extra(machine):
    machine("warp")
    assert missing("warp") is None
    with pytest.raises(InputError, match=r"Genesis is not installed.*\[genesis\]"):
        choose("genesis", None)


def test_an_unused_gpu_is_told_what_to_install(machine):
    machine()
    assert (
        gpu_hint(None, None)
        == "To simulate on this machine's NVIDIA L4, run pip install '.[warp]' in robotrl's folder."
    )
    assert gpu_hint("mujoco", None) is gpu_hint(None, "cpu") is gpu_hint(None, None, "multirotor") is None
    machine("genesis")
    assert gpu_hint(None, None) is None
    machine("genesis", cuda=False)
    assert "a CUDA build of torch" in gpu_hint(None, None)
    machine(gpu=False, cuda=False)
    assert gpu_hint(None, None) is None


def outside(text):
    return "</worldbody>", "</worldbody>" + text


@needs_genesis
@pytest.mark.parametrize(
    ("edit", "named"),
    [
        (outside('<option integrator="RK4"/>'), "the rk4 integrator"),
        (outside('<option><flag gravity="disable"/></option>'), 'the flag gravity="disable"'),
        (outside('<option density="1.2" noslip_iterations="2"/>'), "the noslip solver; a fluid's density"),
        (outside('<tendon><fixed><joint joint="swing" coef="1"/></fixed></tendon>'), "tendons"),
        (outside('<equality><weld body1="rod"/></equality>'), "equalities other than between joints"),
        (outside('<equality><joint joint1="swing" active="false"/></equality>'), "inactive equalities"),
        (
            ("</worldbody>", '<geom name="a" size="1"/></worldbody><contact><pair geom1="a" geom2="bob"/></contact>'),
            "pairs",
        ),
        (('"rod"', '"rod" gravcomp="1"'), "gravity compensation"),
        (('"swing"', '"swing" stiffness="1" springref="10"'), "a springref"),
        (('"swing"', '"swing" frictionloss="1" solreffriction="0.1 1"'), "between friction and limit"),
        (('"bob"', '"bob" solref="-1000 -10"'), "a negative solref"),
    ],
)
def test_what_genesis_lacks_is_refused_by_name(tmp_path, edit, named):
    with pytest.raises(InputError, match=f"the genesis engine cannot simulate .*{named}.*: use --sim mujoco"):
        make_engine("genesis", full_scene(pendulum(tmp_path, edit)), 1, 50)


def test_genesis_lacks_nothing_that_the_built_in_robots_need(go2, makers_go2):
    for robot in map(load_robot, builtin_robots()):
        require_support("genesis", full_scene(robot, cube=robot.kind == "arm"))
    require_support("genesis", full_scene(go2, makers_go2))


@needs_warp
def test_what_warp_lacks_is_refused_by_name(tmp_path):
    scene = full_scene(pendulum(tmp_path, outside('<option><flag override="enable"/></option>')))
    with pytest.raises(InputError, match=r"the warp engine cannot simulate .*OVERRIDE"):
        make_engine("warp", scene, 1, 50)


def test_the_light_engine_refuses_height_fields_and_rays():
    with pytest.raises(InputError, match="the light engine cannot simulate a height field"):
        make_engine("light", training_scene(CRAZYFLIE, 0.01, ground=HeightField(np.zeros((2, 2)), 1)), 1, 50)
    with pytest.raises(InputError, match="the light engine cannot simulate rays"):
        make_engine("light", training_scene(CRAZYFLIE, 0.01), 1, 50).ray_caster()


@pytest.mark.parametrize(
    ("heights", "spacing"),
    [([0, 1], 1), ([[0, 1]], 1), (np.broadcast_to(0, (3000, 3000)), 1), ([[0, 0], [0, math.nan]], 1), (np.eye(2), 0)],
)
def test_a_height_field_must_be_a_finite_grid(heights, spacing):
    with pytest.raises(InputError, match="a height field needs"):
        HeightField(heights, spacing)
