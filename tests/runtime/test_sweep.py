import numpy as np
import pytest

from robotrl.runtime.policy import Policy
from robotrl.runtime.profile import Joint, Profile
from robotrl.runtime.step import State
from robotrl.runtime.sweep import excited
from tests.support.policies import JOINTS, write_policy


def played(policy, profile, seconds, size=1.0):
    """Every output of a sweep for joints, over time."""
    sweep, _ = excited(policy, profile, seconds, size)
    sweep.watch(type("Step", (), {"state": State.RUNNING}))
    outputs = [sweep.step({}) for _ in range(round(seconds * policy.manifest.control_hz))]
    return {name: np.concatenate([output[name] for output in outputs]) for name in outputs[0]}


@pytest.mark.parametrize("name", ["go2-walk", "so101-pick"])
def test_targets_keep_well_inside_the_limits_and_begin_and_end_at_the_default_pose(name):
    policy = Policy(name)
    manifest, targets = policy.manifest, played(policy, Profile("sim"), 30)["joint_pos_target"]
    assert (targets > manifest.limits.joint_pos_min).all() and (targets < manifest.limits.joint_pos_max).all()
    assert (np.abs(np.diff(targets, axis=0)) * manifest.control_hz < 0.251 * np.array(manifest.limits.joint_vel)).all()
    assert np.abs(targets[[0, -1]] - manifest.default_joint_pos).max() < 1e-3
    assert np.ptp(targets, axis=0).min() > 0.2
    halved = played(policy, Profile("sim"), 30, size=0.5)["joint_pos_target"]
    np.testing.assert_allclose(2 * np.ptp(halved, axis=0), np.ptp(targets, axis=0), rtol=0.1)


def test_a_profiles_tighter_limits_bound_it_too():
    joints = dict.fromkeys(JOINTS, Joint()) | {JOINTS[0]: Joint(range=(0.0, 0.2)), JOINTS[1]: Joint(max_speed=1.0)}
    targets = played(Policy("go2-walk"), Profile("sim", joints=joints), 20)["joint_pos_target"]
    assert targets[:, 0].min() >= 0 and 0.05 < targets[:, 0].max() < 0.2
    assert np.abs(np.diff(targets[:, 1])).max() * 50 < 0.251


def test_a_wheel_is_given_speeds(tmp_path):
    policy = Policy(write_policy(tmp_path / "policy.onnx", wheels=True, kp=(0.0,) + (30.0,) * 11))
    outputs = played(policy, Profile("sim"), 10)
    assert np.ptp(outputs["joint_pos_target"][:, 0]) == 0 and not outputs["joint_vel_target"][:, 1:].any()
    assert 1 < np.abs(outputs["joint_vel_target"][:, 0]).max() < 0.4 * 30.1
