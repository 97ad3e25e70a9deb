"""What every engine must do with a multirotor, and how closely they must agree."""

import math

import mujoco
import pytest
import torch

from robotrl.engines import choose, make_engine
from robotrl.errors import InputError
from robotrl.robots.scene import full_scene, training_scene
from tests.support.flight import CHANGES, CRAZYFLIE, Flyer, hexacopter
from tests.support.training import needs_gpu, needs_warp

UNEVEN = (1.22, 1.2, 1.18, 1.21)
TUMBLING = {"vel": (0.5, -0.3, 0.2), "gyro": (0.6, -0.4, 2.0)}


@pytest.fixture(
    scope="module",
    params=[("light", "cpu"), ("mujoco", "cpu"), pytest.param(("light", "cuda"), marks=needs_gpu)],
    ids="-".join,
)
def flyer(request):
    return Flyer(*request.param, scene=full_scene(CRAZYFLIE))


def test_the_thrust_that_hovers_holds_it_still(flyer):
    assert flyer.start().run(1)[0].tolist() == pytest.approx([0, 0, 5, 1] + [0] * 9, abs=1e-4)


@pytest.mark.parametrize(
    ("rotor", "signs"),
    [(0, [-1, -1, -1]), (1, [-1, 1, 1]), (2, [1, 1, -1]), (3, [1, -1, 1])],
    ids=["M1", "M2", "M3", "M4"],
)
def test_each_rotor_turns_the_body_as_the_firmware_expects(flyer, rotor, signs):
    shares = [1 + 0.2 * (number == rotor) for number in range(4)]
    assert flyer.start().run(0.06, shares)[0, 10:].sign().tolist() == signs


def test_rolled_thirty_degrees_it_is_pushed_to_the_right(flyer):
    half = math.radians(15)
    velocity = flyer.start(quat=(math.cos(half), math.sin(half), 0, 0), drag_scale=0.0).run(0.2)[0, 7:10]
    assert (velocity / 0.2 / 9.81).tolist() == pytest.approx([0, -0.5, math.sqrt(3) / 2 - 1], abs=1e-3)


def test_a_rotors_speed_lags_by_its_time_constant(flyer):
    flyer.start().run(0.26, 0.0)
    assert (flyer.state.rotor_speed[0].square() * 0.12 / flyer.hover).tolist() == pytest.approx(
        [math.exp(-4)] * 4, rel=1e-3
    )


def test_it_stands_on_the_ground_until_its_thrust_passes_its_weight(flyer):
    standing = [0, 0, CRAZYFLIE.standing_height, 1] + [0] * 9
    assert flyer.start(height=0.1).run(1, 0.8)[0].tolist() == pytest.approx(standing, abs=1e-3)
    assert flyer.run(0.6, 1.4)[0, 2] > 0.2


def test_a_partial_reset_equals_a_fresh_world_and_leaves_the_other_alone(flyer):
    after_one, after_two = flyer.start(**TUMBLING).run(0.1, UNEVEN)[0], flyer.run(0.1, UNEVEN)[0]
    flyer.start(**TUMBLING).run(0.1, UNEVEN)
    found = flyer.start(**TUMBLING, mask=(True, False)).run(0.1, UNEVEN)
    torch.testing.assert_close(found, torch.stack([after_one, after_two]))


@pytest.mark.parametrize("value", [math.nan, 1e30])
def test_a_world_that_blows_up_is_flagged_and_can_start_again(flyer, value, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # for MuJoCo's log
    flyer.start().engine.shove(torch.tensor([[value] * 3, [0] * 3], device=flyer.device))
    flyer.run(0.02)
    assert flyer.state.diverged.tolist() == [True, False]
    assert flyer.start().run(0.02).isfinite().all()
    assert not flyer.state.diverged.any()


@pytest.mark.parametrize("name", CHANGES)
def test_each_parameter_changes_the_flight_alike_in_both_engines(name):
    light, reference = (
        flyer.start(**TUMBLING, **{name: CHANGES[name]}).run(0.3, UNEVEN) - flyer.start(**TUMBLING).run(0.3, UNEVEN)
        for flyer in (Flyer("light", timestep=0.002), Flyer("mujoco", timestep=0.002))
    )
    assert reference.norm() > 0.1
    assert (light - reference).norm() < 0.02 * reference.norm()


def test_the_light_engine_converges_on_rk4_at_second_order():
    scene = training_scene(CRAZYFLIE, 0.0005)
    scene.model.opt.integrator = mujoco.mjtIntegrator.mjINT_RK4
    exact = Flyer("mujoco", scene=scene).start(**TUMBLING).run(1, UNEVEN)[0, :3]
    flights = [Flyer("light", timestep=step).start(**TUMBLING).run(1, UNEVEN)[0, :3] for step in (0.02, 0.01, 0.005)]
    coarse, usual, fine = ((flight - exact).norm() for flight in flights)
    assert fine < usual / 3 < coarse / 9
    assert fine < 1e-3


def test_six_rotors_fly_alike_in_both_engines(tmp_path):
    robot, shares = hexacopter(tmp_path), (*UNEVEN, 1.15, 1.23)
    light, reference = (
        Flyer(name, robot=robot, timestep=0.001).start().run(0.3, shares) for name in ("light", "mujoco")
    )
    assert reference[0, 10:].abs().min() > 0.01
    torch.testing.assert_close(light, reference, atol=0.01, rtol=0)


@needs_warp
@needs_gpu  # on a CPU, its kernels take half a minute to compile
def test_warp_flies_it_as_mujoco_does():
    warp, reference = (
        flyer.start(**TUMBLING, **CHANGES).run(0.2, UNEVEN) for flyer in (Flyer("warp", "cuda"), Flyer("mujoco"))
    )
    torch.testing.assert_close(warp, reference, atol=1e-3, rtol=0)


def test_the_light_engine_is_the_default_for_multirotors_and_refuses_others(go2):
    assert (choose(None, "cpu", "multirotor")[0], choose(None, "cpu", "legged")[0]) == ("light", "mujoco")
    with pytest.raises(InputError, match="for multirotors and wheels, not go2"):
        make_engine("light", training_scene(go2, 0.01), 1, 50)
