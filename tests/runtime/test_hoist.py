"""The two waits of a robot that only its policy keeps upright."""

import dataclasses
import os
import pty

import numpy as np
import pytest

from robotrl.runtime import console
from robotrl.runtime.driver import Operator
from robotrl.runtime.policy import Policy
from robotrl.runtime.profile import Joint, Profile
from robotrl.runtime.step import State
from robotrl.runtime.sweep import excited
from tests.support.faults import assert_stops_at_once
from tests.support.policies import JOINTS, MANIFEST, write_policy
from tests.support.rigs import QUICK, Rig

FORWARD = (1.0, 0.0, 0.0)


@pytest.fixture(scope="module")
def policy(tmp_path_factory):
    return write_policy(tmp_path_factory.mktemp("hoist") / "policy.onnx", needs_hoist=True)


def brought_to(state, policy, profile=None):
    rig = Rig(policy, profile)
    assert rig.loop.start().success
    rig.until(State.READY)
    if state is State.STANDING:
        rig.running().tick(5, FORWARD)
        rig.loop.stop()
        rig.until(State.STANDING)
    return rig


def test_the_policy_waits_for_a_second_start(policy):
    rig = Rig(policy)
    rig.loop.start()
    assert not rig.loop.start().success  # the second counts only once the pose is reached
    rig.until(State.READY)
    for step in rig.tick(200, FORWARD):
        assert step.state is State.READY and not step.inference
        assert tuple(step.command.position) == MANIFEST.default_joint_pos and tuple(step.command.kp) == MANIFEST.kp
    assert rig.loop.start() == (True, "running")
    unhoisted = Rig(policy, Profile("puppet", ramps=QUICK, hoist=False)).running(FORWARD)
    rig.tick(11, FORWARD)
    unhoisted.tick(10, FORWARD)
    np.testing.assert_array_equal(rig.sent[-11:], unhoisted.sent[-11:])


def test_the_policy_balances_until_a_second_stop(policy):
    rig = brought_to(State.READY, policy).running()
    rig.tick(5, FORWARD)
    assert {rig.loop.stop().message for _ in range(3)} == {"stopping"}
    rig.until(State.STANDING)
    for step in rig.tick(200, FORWARD):
        assert rig.loop.stop(confirms=False) == (True, "standing")
        assert step.inference and not step.signals["velocity_command"].any()
    last = len(rig.sent) - 1
    rig.loop.stop()
    rig.until(State.IDLE)
    assert all((command.position == rig.sent[last].position).all() for command in rig.sent[last:])
    assert (np.diff([command.kp[0] for command in rig.sent[last:]]) < 0).all() and rig.is_damping()


def test_a_start_takes_up_the_walk_again_without_clearing_the_policys_memory(policy):
    rig, unbroken = brought_to(State.STANDING, policy), brought_to(State.READY, policy).running()
    assert rig.loop.start().success
    rig.tick(3, FORWARD)
    unbroken.tick(len(rig.sent) - len(unbroken.sent), FORWARD)
    assert rig.loop.state is State.RUNNING
    np.testing.assert_array_equal(rig.sent[-3:], unbroken.sent[-3:])


def test_a_stop_before_it_is_lowered_needs_no_second_and_never_runs_the_policy(policy):
    joints = dict.fromkeys(JOINTS, Joint()) | {JOINTS[0]: Joint(rest=0.5)}
    rig = brought_to(State.READY, policy, Profile("puppet", joints=joints, ramps=QUICK))
    rig.loop.stop()
    assert not any(step.inference for step in rig.until(State.IDLE)) and rig.is_damping()
    assert tuple(rig.sent[-1].position) == (0.5, *MANIFEST.default_joint_pos[1:])


@pytest.mark.parametrize("injection", ["tilt", "stale", "late step", "estop", "signal"])
@pytest.mark.parametrize("state", [State.READY, State.STANDING])
def test_the_guards_keep_watch_during_a_wait(policy, state, injection):
    assert_stops_at_once(brought_to(state, policy), injection)


def test_a_profile_may_end_each_wait_by_itself(policy):
    rig = brought_to(State.READY, policy, Profile("puppet", ramps=dataclasses.replace(QUICK, hoist=0.3)))
    assert len(rig.until(State.RUNNING)) == 15
    rig.loop.stop()
    assert [step.state for step in rig.until(State.IDLE)].count(State.STANDING) == 15 and rig.is_damping()


def test_a_dry_run_and_a_sweep_do_not_wait(policy):
    sweep, profile = excited(Policy(policy), Profile("puppet", ramps=QUICK), 1.0)
    for rig in (Rig(policy, dry_run=True), Rig(sweep, profile)):
        rig.running()


def test_a_button_of_the_remote_that_stays_down_counts_once(policy):
    def hold(steps, **buttons):
        rig.tamper = lambda reading: setattr(reading, "operator", Operator(rig.clock(), **buttons))
        return rig.tick(steps)[-1].state

    rig = Rig(policy)
    rig.loop.start()
    assert [hold(50, start=True), hold(1), hold(1, start=True)] == [State.READY, State.READY, State.RUNNING]
    assert [hold(50, stop=True), hold(1), hold(50, stop=True)] == [State.STANDING, State.STANDING, State.IDLE]


def test_a_key_that_stays_down_counts_once(policy, monkeypatch, capsys):
    rig, (keys, terminal) = brought_to(State.READY, policy).running(), pty.openpty()
    with os.fdopen(terminal) as stdin:
        monkeypatch.setattr("sys.stdin", stdin)
        keyboard = console.Console(rig.loop)

        def press_stop(repeat_seconds):
            monkeypatch.setattr(console, "REPEAT_SECONDS", repeat_seconds)
            with keyboard.opened():
                os.write(keys, b"x")
                keyboard.listen(30)
            state = rig.tick(20)[-1].state
            keyboard.show()
            return state

        assert [press_stop(1e6), press_stop(1e6), press_stop(0)] == [State.STANDING, State.STANDING, State.IDLE]
    os.close(keys)
    assert "take up the rope" in capsys.readouterr().err
