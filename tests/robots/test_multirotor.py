import math

import numpy as np
import pytest
import torch

from robotrl.errors import InputError
from robotrl.robots.description import load_robot
from robotrl.robots.rotors import RateLoop, spin
from robotrl.robots.scene import full_scene
from tests.support.flight import CRAZYFLIE, edited_crazyflie

ROTORS = "m1: ccw, m2: cw, m3: ccw, m4: cw"


def test_the_crazyflie_has_its_published_figures():
    body = CRAZYFLIE.manifest_entries()["multirotor"]
    assert (body.mass, body.max_rotor_thrust, body.rotor_lag) == (0.029, (0.12,) * 4, 0.13)
    assert body.inertia == pytest.approx((16.8e-6, 16.8e-6, 29.8e-6))
    assert [math.hypot(x, y) for x, y, _ in body.rotor_pos] == pytest.approx([0.046] * 4, abs=1e-5)
    assert body.rotor_yaw == (-0.00699, 0.00699, -0.00699, 0.00699)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("max_thrust: 0.12", "max_thrust: 0.07", "cannot lift itself"),
        (ROTORS, "m1: cw, m2: cw, m3: cw, m4: cw", "cannot control yaw"),
        (ROTORS, "m1: cw, m2: cw, m3: ccw, m4: ccw", "cannot control yaw"),
        ("torque_per_thrust: 0.00699", "torque_per_thrust: 0", "cannot control yaw"),
        (ROTORS, "m1: cw, m2: cw, m3: cw, m4: ccw", "cannot hover level"),
        (ROTORS, "", "this has 0"),
        ("m4: cw", "m44: cw", "did you mean 'm4'"),
        ("m4: cw", "m4: left", "rotors.m4"),
        ("kind: multirotor", "kind: legged", "needs the entry 'multirotor'"),
        ('<site name="m2"', '<site name="m2" euler="20 0 0"', "'m2' is tilted"),
        ('<inertial pos="0 0 0"', '<inertial pos="0.01 0 0"', "centre of mass"),
        ("<freejoint/>", '<freejoint/><body><geom size="0.01"/></body>', "one body"),
    ],
)
def test_a_vehicle_that_cannot_fly_is_refused_with_its_cause(tmp_path, old, new, cause):
    with pytest.raises(InputError, match=cause):
        load_robot(edited_crazyflie(tmp_path, (old, new)))


def test_a_model_that_is_fixed_to_the_world_is_refused(tmp_path):
    with pytest.raises(InputError, match="fixed to the world"):
        full_scene(CRAZYFLIE, edited_crazyflie(tmp_path, ("<freejoint/>", "")) / "robot.xml")


@pytest.mark.parametrize("name", ["crazyflie", "crazyflie-brushless", "x500"])
@pytest.mark.parametrize("array", [np.array, torch.tensor])
def test_the_rate_loop_reaches_its_rates_with_a_weak_rotor(name, array):
    craft, period = load_robot(name).craft, 0.005
    loop, most, wanted = RateLoop(craft, period, array), craft.propulsion.max_thrust, array([1.0, -0.5, 0.3])
    gyro, speed, effect = array(np.zeros(3)), array(np.zeros(4)), array(craft.effect[1:] * (1, 1, 0.97, 1))
    for _ in range(500):
        speed = spin(speed, loop(wanted, craft.body.weight, gyro), most, math.exp(-period / craft.propulsion.lag))
        gyro = gyro + period * effect @ (most * speed**2)
    assert gyro.tolist() == pytest.approx(wanted.tolist(), abs=0.05)
    assert not loop(wanted, 0.0, 0 * gyro).any()
    assert not loop.integral.any()
