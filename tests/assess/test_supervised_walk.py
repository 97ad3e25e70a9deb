"""The shipped policy, the real control loop and the simulated Go2, in lockstep."""

import numpy as np
import pytest

from robotrl.assess.simulator import SimDriver
from robotrl.runtime.profile import load_profile
from robotrl.runtime.step import State
from tests.support.faults import INJECTIONS, assert_stops_at_once
from tests.support.rigs import Rig

WALK = (0.5, 0.0, 0.0)


def walking(*connect):
    rig = Rig("go2-walk", load_profile("sim", connect), SimDriver).running()
    rig.tick(50, WALK)
    assert mean_speed(rig, 25) > 0.3
    return rig


def mean_speed(rig, steps):
    return np.mean([rig.tick(steer=WALK) and rig.driver.simulator.twist[0] for _ in range(steps)])


def lowest_vertical_speed(rig, steps):
    return min(rig.tick() and rig.driver.simulator.base_vel[2] for _ in range(steps))


@pytest.mark.parametrize("injection", INJECTIONS)
def test_each_fault_while_walking_gives_the_safe_stop_in_the_same_step(injection):
    assert_stops_at_once(walking(), injection, WALK)


def test_a_lost_link_stops_it_within_two_periods_of_the_threshold():
    rig = walking()
    last, heard_at = rig.driver.read(), rig.clock.now
    rig.tamper = lambda reading: vars(reading).update(vars(last))
    step = rig.until(State.FAULT, WALK)[-1]
    assert step.fault.name == "stale_signal" and rig.is_damping()
    assert -1e-9 < step.time - heard_at - rig.profile.limits.max_age <= 2 * rig.loop.period


def test_it_does_not_thrash_after_a_fall():
    rig = walking()
    simulator = rig.driver.simulator
    simulator.shove((0, 0, 2.5))
    simulator.base_gyro[0] += 14
    for _ in range(50):
        (step,) = rig.tick(steer=WALK)
        assert step.state is State.FAULT or simulator.tilt <= rig.profile.limits.max_tilt
    rig.tick(150, WALK)
    assert simulator.tilt > 1 and rig.is_damping() and np.abs(simulator.signals()["joint_vel"]).max() < 0.5


def test_it_lies_down_gently_from_a_walk(makers_go2):
    for connect in ([], [f"model={makers_go2}"]):
        rig = walking(*connect)
        rig.loop.stop()
        assert lowest_vertical_speed(rig, 220) > -0.4
        assert rig.loop.state is State.IDLE and rig.driver.simulator.base_pos[2] < 0.1
        rig.running().tick(50, WALK)
        assert mean_speed(rig, 50) > 0.3


def test_no_guard_trips_over_the_trained_commands_under_hard_conditions(makers_go2):
    rig = walking(f"model={makers_go2}", "delay=0.02", "payload=2", "noise=1")
    for command in np.random.default_rng(0).choice([-1.0, 0.0, 1.0], (12, 3)):
        assert rig.tick(75, command)[-1].fault is None


def test_the_gait_lasts():
    """Two minutes of it; `benchmarks/runtime.py endurance` walks for ten hours."""
    rig = walking()
    first = mean_speed(rig, 500)
    rig.tick(5000, WALK)
    assert mean_speed(rig, 500) == pytest.approx(first, rel=0.03) and rig.loop.fault is None
