"""Shipped policies fly the simulated drones under the supervisor, in lockstep, and each fault strikes in the air."""

import math
from typing import NamedTuple

import numpy as np
import pytest

from robotrl.assess.drone import SimFlightDriver
from robotrl.runtime.profile import Flight, Profile
from robotrl.runtime.step import State
from tests.support.flight_rigs import FlightRig, reports, shifts

GOAL = (1.0, 0.5, 1.0)
# Nothing is quite as the policy was trained to expect.
IMPERFECT = {"noise": 1, "delay": 0.01, "motor_strength": 0.96, "first_rotor": 1.03}
POLICIES = ["crazyflie-track", "crazyflie-track-rates", "x500-track"]


class Touchdown(NamedTuple):
    sink: float
    tilt: float
    height_at_cut: float
    final_tilt: float


def drone(policy, **conditions):
    profile = Profile("sim", connection=IMPERFECT | conditions, flight=Flight(converge_time=0.1))
    return FlightRig(policy, profile, SimFlightDriver)


def under_way(policy):
    """It has climbed, and is leaning into a dash."""
    rig = drone(policy)
    rig.loop.set_goal((0, 0, 1))
    rig.hovering(2).loop.set_goal(GOAL)
    rig.wait(0.4)
    assert rig.driver.simulator.tilt > 0.03 and rig.loop.state is State.RUNNING
    return rig


def touchdown(rig):
    body, contact = rig.driver.simulator, None
    for _ in range(round(15 / rig.loop.period)):
        rig.tick()
        if contact is None and body.height < 0.03:
            contact = -body.base_vel[2], body.tilt
        if not rig.driver.armed:
            height = body.height
            rig.land()
            rig.wait(0.5)
            return Touchdown(*contact, height, body.tilt)
    raise AssertionError(f"it is still flying: {rig.loop.fault}")


def tamper(change):
    return lambda rig: setattr(rig, "tamper", change)


def silence(rig):
    last = rig.driver.read()
    rig.tamper = lambda reading: vars(reading).update(vars(last))


def spoil_policy(rig):
    step = rig.policy.step
    rig.policy.step = lambda signals: {name: values * math.nan for name, values in step(signals).items()}


def knock(rig):
    rig.driver.simulator.base_quat[:] = math.cos(0.55), math.sin(0.55), 0, 0


GUIDED = {
    "estop": lambda rig: rig.loop.estop(),
    "interrupted": lambda rig: rig.loop.interrupt("SIGINT"),
    "invalid_goal": lambda rig: rig.loop.set_goal((3, 0, 1)),
    "invalid_command": spoil_policy,
    "low_battery": tamper(lambda reading: setattr(reading, "battery", 0.05)),
    "vehicle_fault": tamper(reports(fault="a rotor is overloaded")),
    "deadline": lambda rig: rig.clock.advance(0.11),
    "tilt": knock,
}
BLIND = {
    "estimate_lost": tamper(lambda reading: reading.signals["base_pos"].fill(math.nan)),
    "estimate_jump": tamper(shifts("base_pos", (0, 0, -0.9))),
}


@pytest.mark.parametrize("policy", POLICIES)
def test_it_takes_off_follows_a_goal_and_lands_there(policy):
    rig = drone(policy).ready()
    body = rig.driver.simulator
    rig.loop.set_goal(GOAL)
    assert rig.loop.start().success
    assert max(np.hypot(*step.signals["base_pos"][:2]) for step in rig.until(State.RUNNING)) < 0.15
    rig.wait(4)
    assert math.dist(body.base_pos, np.add(GOAL, (0, 0, body.robot.standing_height))) < 0.1
    rig.loop.stop()
    down = touchdown(rig)
    assert down.sink < 0.5 and down.height_at_cut < 0.01 and down.final_tilt < 0.05
    assert math.dist(body.base_pos[:2], GOAL[:2]) < 0.2 and (rig.loop.state, rig.loop.fault) == (State.IDLE, None)


@pytest.mark.slow
@pytest.mark.parametrize("policy", ["crazyflie-track", "x500-track"])
@pytest.mark.parametrize("fault", GUIDED | BLIND)
def test_each_fault_ends_in_an_upright_landing(policy, fault):
    rig = under_way(policy)
    (GUIDED | BLIND)[fault](rig)
    down = touchdown(rig)
    assert rig.loop.fault.name == fault
    assert down.sink < (0.6 if fault in GUIDED else 1.6) and down.tilt < 0.1
    assert down.height_at_cut < 0.01 and down.final_tilt < 0.05


@pytest.mark.slow
@pytest.mark.parametrize("policy", POLICIES[1:])
def test_a_vehicle_that_is_no_longer_heard_is_levelled_by_dead_reckoning(policy):
    rig = under_way(policy)
    silence(rig)
    down = touchdown(rig)
    assert rig.loop.fault.name == "link_lost"
    assert down.sink < 1.6 and down.tilt < 0.25 and down.height_at_cut < 0.05


@pytest.mark.slow
def test_a_vehicle_that_is_blown_out_of_the_fence_lands_near_it():
    rig = drone("x500-track")
    rig.loop.set_goal((1.7, 0, 1))
    rig.hovering(4).driver.simulator.shove((2.5, 0, 0))
    down = touchdown(rig)
    assert rig.loop.fault.name == "geofence" and down.sink < 0.6 and rig.driver.simulator.base_pos[0] < 2.4


def test_a_vehicle_that_is_too_heavy_stays_upright_and_is_disarmed():
    rig = drone("crazyflie-track-rates", payload=0.025).ready()
    rig.loop.start()
    down = touchdown(rig)
    assert rig.loop.fault.name == "takeoff_failed" and down.final_tilt < 0.05
