import math

import numpy as np
import pytest

from robotrl.errors import InputError
from robotrl.runtime.manifest import Limits
from robotrl.runtime.policy import Policy
from robotrl.runtime.profile import Joint, Profile
from robotrl.runtime.step import State
from tests.support.policies import JOINTS, MANIFEST, write_policy
from tests.support.rigs import LYING, QUICK, Puppet, Rig

WALK = (0.8, 0.3, -0.5)


@pytest.fixture(scope="module")
def policy(tmp_path_factory):
    return write_policy(tmp_path_factory.mktemp("policy") / "policy.onnx")


class FixedGains(Puppet):
    sends_gains = False


def test_nothing_is_sent_before_start(policy):
    rig = Rig(policy)
    for request in (rig.loop.stop, rig.loop.estop, rig.loop.start, rig.loop.reset):
        rig.tick(3, WALK)
        request()
    rig.tick(3, WALK)
    rig.loop.close()
    assert not rig.sent and not rig.driver.controls_taken and rig.driver.closed


def test_start_ramps_from_where_the_robot_is(policy):
    rig = Rig(policy, Profile("puppet")).running()
    targets = np.array([command.position for command in rig.sent])
    np.testing.assert_array_equal(targets[0], LYING)
    np.testing.assert_allclose(targets[-1], MANIFEST.default_joint_pos, atol=1e-6)
    assert len(targets) > 100 and np.abs(np.diff(targets, axis=0)).max() < 0.02


def test_stop_ramps_the_targets_down_and_then_fades_the_gains(policy):
    rig = Rig(policy, Profile("puppet")).running()
    rig.tick(20, WALK)
    rig.loop.stop()
    steps = rig.until(State.IDLE, WALK)
    assert not any(step.signals["velocity_command"].any() for step in steps if step.inference)
    assert sum(bool(step.inference) for step in steps) == 50
    targets, kp = np.array([(command.position, command.kp) for command in rig.sent[-126:]]).transpose(1, 0, 2)
    assert np.abs(np.diff(targets, axis=0)).max() < 0.02 and np.abs(np.diff(kp, axis=0)).max() < 2
    np.testing.assert_allclose(targets[kp < 30], np.broadcast_to(LYING, kp.shape)[kp < 30])
    assert rig.is_damping() and rig.tick()[0].command is None


def test_stop_while_rising_turns_back_to_the_profiles_rest_pose(policy):
    joints = {name: Joint(rest=0.1 if "hip" in name else None) for name in JOINTS}
    rig = Rig(policy, Profile("puppet", joints=joints))
    rig.loop.start()
    rig.tick(40)
    rig.loop.stop()
    assert not any(step.inference for step in rig.until(State.IDLE))
    np.testing.assert_allclose(rig.sent[-1].position, [0.1, 1.3, -2.6] * 4)


@pytest.mark.parametrize("ending", ["stop", "estop"])
def test_a_second_run_equals_a_fresh_process(policy, ending):
    used, fresh = Rig(policy).running(), Rig(policy)
    used.tick(37, WALK)
    getattr(used.loop, ending)()
    used.tick(50)
    assert used.loop.reset().success
    used.driver.position, used.sent = LYING, []
    for rig in (used, fresh):
        rig.running().tick(30, WALK)
    np.testing.assert_array_equal(used.sent, fresh.sent)
    assert np.ptp([command.position for command in fresh.sent[-30:]], axis=0).min() > 0.03
    assert used.driver.controls_taken == 1


def test_the_commands_are_those_of_the_plain_policy(tmp_path):
    path = write_policy(tmp_path / "policy.onnx", gyro_gain=0.1)
    rig, plain, random = Rig(path), Policy(path), np.random.default_rng(0)
    rig.tamper = lambda reading: reading.signals.update(imu_gyro=random.normal(size=3))
    rig.loop.start()
    steps = [step for step in rig.tick(50, WALK) if step.inference]
    targets = [plain.step({name: values[None] for name, values in step.signals.items()}) for step in steps]
    assert len(steps) > 30
    np.testing.assert_array_equal(
        [step.command.position for step in steps], [t["joint_pos_target"][0] for t in targets]
    )


def test_reset_waits_for_the_safe_stop_and_restarts_nothing(policy):
    rig = Rig(policy).running()
    assert not rig.loop.reset().success
    rig.loop.estop()
    assert not rig.loop.reset().success
    rig.tick()
    assert rig.is_damping() and rig.loop.reset().success
    assert {step.command for step in rig.tick(5, WALK)} == {None}


def test_the_safe_stop_damps_legs_holds_arms_and_brakes_wheels(tmp_path):
    joints = {name: Joint(safe_stop=stop) for name, stop in zip(JOINTS, [None, "hold", "zero"] * 4, strict=True)}
    policy = write_policy(tmp_path / "wheeled.onnx", wheels=True, kp=(30.0, 30.0, 0.0) * 4)
    rig = Rig(policy, Profile("puppet", joints=joints, damping=5, ramps=QUICK)).running()
    (moving,) = rig.tick(steer=(0, 0.01, 1))
    np.testing.assert_allclose(moving.command.velocity, [0, 1, 20.07] * 4, rtol=1e-6)
    rig.tamper = lambda reading: reading.signals["joint_pos"].fill(math.nan)
    stop = rig.tick()[0].command
    np.testing.assert_array_equal([stop.velocity, stop.kp, stop.kd], [[0] * 12, [0, 30, 0] * 4, [5, 0.7, 0.7] * 4])
    np.testing.assert_array_equal(stop.position, moving.signals["joint_pos"])


def test_commands_are_clipped_to_what_was_trained_and_fall_to_zero(policy):
    rig = Rig(policy).running()
    assert rig.tick(steer=(9, -9, 0.25))[0].signals["velocity_command"].tolist() == [1, -0.5, 0.25]
    steps = rig.tick(30)
    assert steps[22].signals["velocity_command"].any() and not steps[26].signals["velocity_command"].any()
    for nonsense in ((math.nan, 0, 0), (1, 1)):
        rig.loop.steer(WALK)
        assert not rig.loop.steer(nonsense).success
        assert not rig.tick()[0].signals["velocity_command"].any()
    assert rig.loop.state is State.RUNNING


def test_a_dry_run_infers_beside_another_controller_and_never_commands(policy):
    rig = Rig(policy, dry_run=True)
    rig.tamper = lambda reading: setattr(reading, "second_publisher", "the built-in controller")
    assert all(step.inference and step.command is not None for step in rig.running().tick(5, WALK))
    rig.loop.estop()
    rig.tick()
    rig.loop.close()
    assert not rig.sent and not rig.driver.controls_taken


@pytest.mark.parametrize(
    ("joint", "safe_stop", "complaint"),
    [
        (Joint(), "hold", "must state the kp of FL_hip_joint"),
        (Joint(kp=30, kd=2), "hold", "kd of FL_hip_joint is 2, and the policy's is 0.7"),
        (Joint(kp=30, kd=0.7), "damp", "can only be hold"),
        (Joint(kp=30, kd=0.7, range=(0.5, 0.6)), "hold", "default position of FL_hip_joint is 0, outside"),
        (Joint(kp=30, kd=0.7, rest=3), "hold", "rest position of FL_hip_joint is 3, outside"),
    ],
)
def test_a_profile_that_contradicts_the_policy_is_refused(policy, joint, safe_stop, complaint):
    with pytest.raises(InputError, match=complaint):
        Rig(policy, Profile("puppet", joints=dict.fromkeys(JOINTS, joint), safe_stop=safe_stop), FixedGains)


def test_fixed_gains_that_match_never_change(policy):
    profile = Profile("puppet", joints=dict.fromkeys(JOINTS, Joint(kp=30, kd=0.7)), safe_stop="hold", ramps=QUICK)
    rig = Rig(policy, profile, FixedGains).running()
    rig.loop.stop()
    rig.until(State.IDLE)
    assert {(*command.kp, *command.kd) for command in rig.sent} == {MANIFEST.kp + MANIFEST.kd}


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [({"limits": Limits()}, "gives no range for the joint"), ({"command_ranges": {}}, "ranges of velocity_command")],
)
def test_a_policy_that_states_no_limits_is_refused_rather_than_left_unguarded(tmp_path, changes, complaint):
    with pytest.raises(InputError, match=complaint):
        Rig(write_policy(tmp_path / "policy.onnx", **changes))
