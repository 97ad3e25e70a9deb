"""The shipped policy, the control loop, the Feetech driver and the simulated arm, in lockstep on a serial port."""

import contextlib

import numpy as np
import pytest

from robotrl.drivers import open_driver
from robotrl.drivers.feetech import registers
from robotrl.runtime.policy import Policy
from robotrl.runtime.step import State
from tests.support.feetech import cube_and_goal, simulated_so101
from tests.support.rigs import Rig

EPISODE_S, HOLD_S, TOLERANCE = 6.0, 0.5, 0.02  # the task's own test of success


@pytest.fixture(scope="module")
def policy():
    return Policy("so101-pick")


class Bench(Rig):
    """Perception is exact: the loop is told where the cube truly is."""

    def __init__(self, policy, wire, seed, **connection):
        super().__init__(policy, wire.profile(**connection), open_driver)
        self.wire, self.simulator = wire, wire.arm.simulator
        cube, self.goal = cube_and_goal(policy, seed)
        self.simulator.place_cube(cube, heading=seed)
        self.loop.set_goal(self.goal)
        self.loop.see_object(self.simulator.cube_pos)
        self.loop.hooks.append(self._move_on)

    def misses(self, seconds):
        """The cube's distance from the goal at each step."""
        steps = range(round(seconds / self.loop.period))
        return [np.linalg.norm(self.simulator.cube_pos - self.goal) for _ in steps if self.tick()]

    def picks(self):
        self.running().misses(EPISODE_S - HOLD_S)
        assert self.loop.state is State.RUNNING, self.loop.fault
        return max(self.misses(HOLD_S)) < TOLERANCE

    def _move_on(self, _):
        self.wire.advance(self.loop.period)
        self.loop.see_object(self.simulator.cube_pos)


@contextlib.contextmanager
def bench(policy, folder, seed, model=None, **connection):
    with simulated_so101(folder, model, cube=True, seed=seed) as wire:
        opened = Bench(policy, wire, seed, **connection)
        with opened.loop:
            yield opened


@pytest.mark.slow
def test_it_picks_the_cube_and_keeps_it_through_a_stop_and_an_exit(policy, tmp_path):
    picked = []
    for seed in range(4):
        with bench(policy, tmp_path, seed) as arm:
            picked.append(arm.picks())
            held_at = arm.simulator.cube_pos
            arm.loop.stop()
            arm.until(State.IDLE)
            arm.loop.close()
            arm.wire.advance(3.0)
            assert not picked[-1] or np.linalg.norm(arm.simulator.cube_pos - held_at) < 0.005
            assert arm.wire.arm.terminal.rejected == 0
    assert sum(picked) >= 3, picked


@pytest.fixture(scope="module")
def easy_seed(policy, tmp_path_factory):
    """One at which the policy does not miss."""
    for seed in range(4):
        with bench(policy, tmp_path_factory.mktemp("arm"), seed) as arm:
            if arm.picks():
                return seed
    pytest.fail("the policy never picked the cube")


def overload(wire):
    wire.arm.servos[2].memory[registers.STATUS] = 32


@pytest.mark.slow
@pytest.mark.parametrize(
    ("breakage", "fault", "detail"),
    [
        (lambda wire: setattr(wire.arm.servos[5], "silent", True), "stale_signal", "no answer from servo 6 (gripper)"),
        (lambda wire: setattr(wire.arm.servos[1], "garbled", True), "stale_signal", "bad checksum from servo 2"),
        (overload, "motor_error", "elbow_flex reports error 32 (overload)"),
        (lambda wire: wire.unplug(), "stale_signal", "is its cable plugged in?"),
    ],
    ids=["silent", "checksum", "error", "unplugged"],
)
def test_a_failure_of_the_bus_is_named_and_the_cube_stays_in_the_air(
    policy, easy_seed, tmp_path, breakage, fault, detail
):
    with bench(policy, tmp_path, easy_seed, reply_timeout=0.2) as arm:
        assert arm.picks()
        held_at = arm.simulator.cube_pos
        breakage(arm.wire)
        arm.tick(5)
        assert arm.loop.state is State.FAULT and arm.loop.fault.name == fault and detail in arm.loop.fault.detail
        arm.wire.advance(3.0)
        assert np.linalg.norm(arm.simulator.cube_pos - held_at) < 0.005


def test_it_starts_again_from_where_a_power_cut_left_it(policy, tmp_path):
    with bench(policy, tmp_path, seed=0) as arm:
        arm.running()
        arm.wire.unplug()
        for servo in arm.wire.arm.servos:
            servo.restart()
        arm.tick(100)
        fallen = arm.simulator.joint_pos
        assert np.abs(fallen - policy.manifest.default_joint_pos).max() > 0.3
        arm.wire.plug_in()
        arm.tick(25)
        assert arm.loop.state is State.FAULT and all(arm.wire.powered)
        assert np.abs(arm.simulator.joint_pos - fallen).max() < 0.2  # a joint that fell less far eases back
        arm.simulator.place_cube((0.2, 0.1))
        assert arm.loop.reset().success
        arm.running()
        np.testing.assert_allclose(arm.simulator.joint_pos, policy.manifest.default_joint_pos, atol=0.05)
