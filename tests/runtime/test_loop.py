import dataclasses
import threading

import numpy as np
import pytest

from robotrl.errors import InputError
from robotrl.runtime.driver import Operator, Setup
from robotrl.runtime.step import State
from robotrl.runtime.timing import ManualClock, Timing, beats
from tests.support.policies import write_policy
from tests.support.rigs import Puppet, Rig
from tests.support.waiting import wait_until


@pytest.fixture(scope="module")
def policy(tmp_path_factory):
    return write_policy(tmp_path_factory.mktemp("policy") / "policy.onnx")


def press(rig, age=0.0, **controls):
    rig.tamper = lambda reading: setattr(reading, "operator", Operator(rig.clock.now - age, **controls))
    return rig.tick()[0]


def test_oversleeping_does_not_add_up_even_after_a_year(policy):
    year, steps = 365 * 86400.0, []
    rig = Rig(policy, began=year, hooks=[steps.append]).running()
    del steps[:]
    began = rig.clock.now
    rig.loop.run(until=lambda: len(steps) > 1000, sleep=lambda seconds: rig.clock.advance(seconds + 0.003))
    assert steps[-1].time - began == pytest.approx(20.003, abs=1e-6)
    assert steps[-1].lateness == pytest.approx(0.003, abs=1e-6) and steps[-1].state is State.RUNNING


@pytest.mark.parametrize(("jump", "times"), [(0.07, [0, 0.07, 0.08, 0.1]), (-5, [0, -5, -4.98, -4.96])])
def test_beats_neither_burst_after_a_stall_nor_hang_when_time_goes_back(jump, times):
    clock, seen = ManualClock(), []
    for _ in beats(0.02, clock, clock.advance, lambda: len(seen) == 4):
        seen.append(clock.now)
        clock.advance(jump * (len(seen) == 1))
    assert seen == pytest.approx(times)


def test_timing_agrees_with_numpy():
    timing, lateness = Timing(), np.random.default_rng(0).exponential(0.001, 5000)
    assert timing.summary()["lateness_p99_ms"] == 0
    for late in lateness:
        timing.add(late, 0.002, 0.001)
    assert timing.summary() == pytest.approx(
        {
            "steps": 5000,
            "lateness_p99_ms": 1e3 * np.percentile(lateness, 99),
            "lateness_max_ms": 1e3 * lateness.max(),
            "step_mean_ms": 2,
            "inference_mean_ms": 1,
        },
        abs=0.02,
    )


def test_a_step_is_never_changed_afterwards(policy):
    rig = Rig(policy).running()
    step = rig.tick(3, (1, 0, 0))[-1]
    before = repr(step)
    rig.tick(5, (0, 0.5, 1))
    assert repr(step) == before


def test_leaving_by_an_exception_sends_the_safe_stop_and_tells_the_hooks(policy):
    steps = []
    rig = Rig(policy, hooks=[steps.append]).running()
    with pytest.raises(KeyError), rig.loop:
        raise KeyError("lost")
    assert rig.is_damping() and rig.driver.closed and steps[-1].fault.name == "exception"
    assert not rig.loop.start().success


def test_closing_from_another_thread_ends_the_run(policy):
    rig = Rig(policy).running()
    thread = threading.Thread(target=rig.loop.run, kwargs={"sleep": rig.clock.advance}, daemon=True)
    thread.start()
    wait_until(lambda: len(rig.sent) > 50)
    rig.loop.close()
    thread.join(30)
    assert not thread.is_alive() and rig.is_damping() and rig.loop.fault.name == "interrupted"


def test_running_away_from_the_robot_must_be_asked_for(policy):
    class Far(Puppet):
        on_robot = False

    with pytest.raises(InputError, match="--remote"):
        Rig(policy, driver=Far)
    Rig(policy, driver=Far, remote=True).running()
    Rig(policy, driver=Far, dry_run=True).running()


def test_a_link_that_comes_back_restarts_nothing(policy):
    rig = Rig(policy).running()
    press(rig)
    rig.tamper = lambda reading: reading.signals.clear()
    rig.tick(5)
    assert not rig.loop.reset().success  # the safe stop must first get through
    assert press(rig, start=True).state is State.FAULT and rig.is_damping()
    assert rig.loop.reset().success
    press(rig, age=1)
    assert {press(rig, start=True).state for _ in range(5)} == {State.IDLE}
    press(rig)
    assert press(rig, start=True).state is State.STARTING


def test_the_remote_starts_steers_and_stops(policy):
    rig = Rig(policy)
    press(rig)
    press(rig, start=True)
    wait_until(lambda: rig.loop.state is State.STARTING)
    rig.until(State.RUNNING)
    rig.loop.steer((0.1, 0, 0))
    assert press(rig, sticks=(0.5, -1, 0.01)).signals["velocity_command"].tolist() == [0.5, -0.5, 0]
    assert press(rig, sticks=(0.01, 0, 0)).signals["velocity_command"].tolist() == [0.1, 0, 0]
    assert press(rig, age=1, sticks=(1, 1, 1)).signals["velocity_command"].tolist() == [0.1, 0, 0]
    assert press(rig, stop=True).state is State.STOPPING


@pytest.mark.parametrize("release", [{"hold": False}, {"hold": True, "age": 0.11}])
def test_hold_to_run(policy, release):
    rig = Rig(policy, hold_to_run=True)
    assert rig.loop.start().message.startswith("hold_released")
    press(rig, hold=True)
    rig.running()
    assert press(rig, **release).fault.name == "hold_released" and rig.is_damping()


def test_only_a_publisher_that_outlasts_taking_control_refuses_start(policy):
    for taken_to_silence, started in ((1, True), (9, False)):
        rig = Rig(policy)
        rig.tamper = lambda reading, rig=rig, enough=taken_to_silence: setattr(
            reading, "second_publisher", "another" * (rig.driver.controls_taken < enough)
        )
        assert rig.loop.start().success is started


@pytest.mark.parametrize("request_name", ["stop", "estop"])
def test_a_stop_cancels_a_start_that_is_still_taking_control(policy, request_name):
    rig = Rig(policy)
    rig.driver.take_control = lambda: (getattr(rig.loop, request_name)(), rig.loop.reset())
    assert not rig.loop.start().success
    assert rig.tick()[0].state is State.IDLE and not rig.sent


def test_failing_to_take_control_is_told(policy):
    def refuse():
        raise InputError("the built-in controller does not answer")

    rig = Rig(policy)
    rig.driver.take_control = refuse
    assert "does not answer" in rig.loop.start().message
    assert "does not answer" in rig.tick()[0].fault.detail and not rig.sent


def test_the_tilt_guard_reads_the_imu_even_if_the_policy_does_not(policy):
    rig = Rig(policy)
    rig.policy.inputs.pop("imu_quat")
    assert "imu_quat" in Setup.for_policy(rig.policy, rig.profile).signals
    blind = dataclasses.replace(rig.profile, imu=False)
    assert "imu_quat" not in Setup.for_policy(rig.policy, blind).signals
