import dataclasses
import math

import numpy as np
import pytest

from robotrl.runtime.profile import Joint, Profile, Thresholds
from robotrl.runtime.step import FAULTS, State
from tests.support.faults import INJECTIONS, THRESHOLDS, assert_stops_at_once
from tests.support.policies import JOINTS, write_policy
from tests.support.rigs import LYING, QUICK, Rig

HALF = math.sqrt(0.5)


@pytest.fixture(scope="module")
def policy(tmp_path_factory):
    return write_policy(tmp_path_factory.mktemp("policy") / "policy.onnx")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("injection", INJECTIONS)
def test_each_fault_latches_the_safe_stop_in_the_same_step(policy, injection):
    assert_stops_at_once(Rig(policy).running(), injection)


@pytest.mark.parametrize("injection", THRESHOLDS)
def test_just_within_a_threshold_is_no_fault(policy, injection):
    rig = Rig(policy).running()
    THRESHOLDS[injection][2](rig, 0.98)
    assert rig.tick()[0].fault is None


def test_every_fault_has_an_injection_or_a_test_of_its_own():
    assert set(FAULTS) - {name for name, _, _ in INJECTIONS.values()} == {"hold_released", "watchdog"}


@pytest.mark.parametrize("injection", ["missing", "stale", "NaN", "zero quaternion", "tilt", "battery", "second robot"])
def test_a_bad_reading_refuses_start_by_name_and_latches_nothing(policy, injection):
    rig, (name, _, inject) = Rig(policy), INJECTIONS[injection]
    inject(rig, 1.02)
    assert rig.tick()[0].fault.name == name
    assert rig.loop.start().message.startswith(name)
    rig.tamper = lambda reading: None
    assert {(step.state, step.fault) for step in rig.tick(5)} == {(State.IDLE, None)}
    assert not rig.sent and not rig.driver.controls_taken


def test_the_driver_can_say_why_a_signal_is_missing(policy):
    rig = Rig(policy)
    rig.tamper = lambda reading: (reading.signals.pop("joint_pos"), setattr(reading, "missing", "no joint 'knee'"))
    assert "no joint 'knee'" in rig.loop.start().message


def test_a_signal_from_the_future_means_that_the_clock_went_back(policy):
    rig = Rig(policy, began=100.0)
    rig.tamper = lambda reading: reading.arrived.update(joint_pos=200.0)
    assert rig.loop.start().message.startswith("time_jump")


@pytest.mark.parametrize("sign", [1, -1, 1.05])
def test_a_quaternion_is_w_first_of_either_sign_and_made_unit(policy, sign):
    rolled = np.array([math.cos(math.radians(15)), math.sin(math.radians(15)), 0, 0])
    for limit, fault in ((29, "tilt"), (31, None)):
        rig = Rig(policy, Profile("puppet", limits=Thresholds(max_tilt=math.radians(limit))))
        rig.tamper = lambda reading: reading.signals.update(imu_quat=sign * rolled)
        (step,) = rig.tick()
        assert (step.fault and step.fault.name) == fault
        np.testing.assert_allclose(step.signals["imu_quat"], np.sign(sign) * rolled)


def test_an_imu_turned_a_quarter_is_compensated(policy):
    # The IMU's x points left. The body is rolled 30° and is rolling, which the IMU feels about its -y.
    c, s = math.cos(math.radians(15)), math.sin(math.radians(15))
    raw = {"imu_quat": HALF * np.array([c, s, -s, c]), "imu_gyro": np.array([0.0, -1.0, 0.0])}
    rig = Rig(policy, Profile("puppet", imu_rpy_deg=(0, 0, 90)))
    rig.tamper = lambda reading: reading.signals.update(raw)
    signals = rig.tick()[0].signals
    np.testing.assert_allclose(signals["imu_quat"], [c, s, 0, 0], atol=1e-12)
    np.testing.assert_allclose(signals["imu_gyro"], [1, 0, 0], atol=1e-12)


def test_signs_and_offsets_apply_both_ways(policy):
    sign, offset = np.array([1, -1, -1] * 4), np.linspace(-1, 1, 12)
    joints = {name: Joint(f"m{i}", int(sign[i]), offset[i]) for i, name in reversed(list(enumerate(JOINTS)))}
    profile = Profile("puppet", connection={"pose": sign * LYING + offset}, joints=joints, ramps=QUICK)
    plain, wired = Rig(policy).running(), Rig(policy, profile).running()
    assert wired.driver.setup.motors == tuple(f"m{i}" for i in range(12))
    wired.tamper = lambda reading: reading.signals.update(joint_vel=np.ones(12))
    for ours, theirs in zip(plain.tick(9, (1, 0.5, 1)), wired.tick(9, (1, 0.5, 1)), strict=True):
        np.testing.assert_allclose(theirs.signals["joint_pos"], ours.signals["joint_pos"], atol=1e-12)
        np.testing.assert_array_equal(theirs.signals["joint_vel"], sign)
    np.testing.assert_allclose(wired.sent[-1].position, sign * plain.sent[-1].position + offset)


def test_a_profile_tightens_a_limit_but_cannot_loosen_it(policy):
    for stated, reached in ((5.0, 7.0), (100.0, 40.0)):
        joints = dict.fromkeys(JOINTS, Joint(max_speed=stated))
        rig = Rig(policy, dataclasses.replace(Rig(policy).profile, joints=joints))
        rig.tamper = lambda reading, reached=reached: reading.signals["joint_vel"].fill(reached)
        assert rig.tick()[0].fault.name == "joint_speed"
