import io
import json
import math

import numpy as np
import pytest

from robotrl.assess.drone import Drone
from robotrl.assess.lockstep import Conditions
from robotrl.assess.physics_process import serve
from robotrl.drivers import open_driver
from robotrl.errors import InputError
from robotrl.robots.description import load_robot
from robotrl.runtime.driver import FLIGHT_SIGNALS, Setup
from robotrl.runtime.flight_driver import RateCommand, RotorCommand
from robotrl.runtime.loop import ManualClock
from robotrl.runtime.profile import Profile

CRAZYFLIE, X500 = load_robot("crazyflie"), load_robot("x500")


def aloft(robot, **conditions):
    drone = Drone(robot, conditions=Conditions(**conditions))
    drone.base_pos[2] = 100
    return drone


def test_it_stands_still_until_it_is_commanded():
    drone = Drone(X500)
    drone.step(1)
    assert abs(drone.height) < 0.002 and np.abs(drone.base_vel).max() < 1e-3 and not drone.thrusts.any()


def test_a_rotor_answers_after_the_delay_with_a_lag_in_its_speed():
    drone = aloft(CRAZYFLIE, delay=0.02, rotor_lag=2, motor_strength=0.5, first_rotor=0.9)
    drone.command(RotorCommand(np.full(4, 1.0)))
    drone.step(0.02 + 2 * 0.13)
    np.testing.assert_allclose(drone.thrusts, 0.5 * 0.12 * (1 - 1 / math.e) ** 2 * np.array([0.9, 1, 1, 1]))


@pytest.mark.parametrize("robot", [CRAZYFLIE, X500], ids=lambda robot: robot.name)
@pytest.mark.parametrize("rates", 0.5 * np.eye(3))
def test_its_autopilot_holds_each_body_rate(robot, rates):
    drone = aloft(robot)
    drone.command(RateCommand(rates, drone.multirotor.weight, math.nan))
    drone.step(1.5)
    np.testing.assert_allclose(drone.base_gyro, rates, atol=0.06)


def test_wind_carries_it_and_a_payload_slows_that():
    drone = aloft(X500, wind=(0, 4, 0), payload=0.5)
    drone.step(1)
    assert drone.base_vel[1] == pytest.approx(4 * (1 - math.exp(-0.25 / 2.5)), rel=0.01)


def test_the_sim_driver_flies_only_while_armed():
    clock = ManualClock()
    driver = open_driver(Setup(Profile("sim"), "x500", (), FLIGHT_SIGNALS, clock=clock, multirotor=X500.craft.body))

    def climb():
        driver.read()
        driver.write(RateCommand(np.zeros(3), 30.0, math.nan))
        clock.advance(0.5)
        reading = driver.read()
        return reading.vehicle.obeying, np.sign(reading.signals["base_vel"][2].round(1))

    assert climb() == (False, 0)
    driver.arm()
    assert climb() == (True, 1)
    driver.disarm()
    assert climb() == (False, -1)


def test_a_robot_of_another_kind_is_refused():
    with pytest.raises(InputError, match="go2 is not a multirotor"):
        open_driver(Setup(Profile("sim"), "go2", (), FLIGHT_SIGNALS, multirotor=X500.craft.body))


@pytest.mark.parametrize("command", [{"rates": [0, 0, 0, 30]}, {"rotors": [7.5] * 4}])
def test_the_physics_process_takes_either_command(command):
    requests, answers = [{"robot": "x500", "model": None, "start": "lying"}, {"seconds": 0.5} | command], io.StringIO()
    serve(map(json.dumps, requests), answers)
    scene, state = map(json.loads, answers.getvalue().splitlines())
    assert scene["rotors"] == 4 and "joints" not in scene
    assert state["base_vel"][2] == pytest.approx(2.0, abs=0.2)
