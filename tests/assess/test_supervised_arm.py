"""The shipped policy picks up the simulated cube under the supervisor, in lockstep, and no stop drops it."""

import math

import pytest

from robotrl.assess.simulator import SimDriver
from robotrl.runtime.profile import load_profile
from robotrl.runtime.step import State
from tests.support.rigs import Rig

GOAL = (0.2, 0.06, 0.1)
STOPS = {
    "stop": lambda rig: rig.loop.stop(),
    "estop": lambda rig: rig.loop.estop(),
    "stale_signal": lambda rig: rig.loop.see_object(rig.driver.simulator.cube_pos),
}


@pytest.mark.parametrize("stop", STOPS)
def test_the_cube_stays_in_the_hand(stop):
    rig = Rig("so101-pick", load_profile("sim"), SimDriver)
    arm = rig.driver.simulator
    rig.loop.set_goal(GOAL)
    assert rig.running().tick(200)[-1].state is State.RUNNING, rig.loop.fault
    assert math.dist(arm.cube_pos, GOAL) < 0.025
    held_at = arm.cube_pos.copy()
    STOPS[stop](rig)
    rig.tick(100)
    assert rig.loop.state is State.IDLE if stop == "stop" else rig.loop.fault.name == stop
    assert math.dist(arm.cube_pos, held_at) < 0.02
