import json

import mujoco
import numpy as np
import pytest

from robotrl.cli import main
from robotrl.robots.scene import full_scene
from robotrl.runtime.policy import Policy
from robotrl.runtime.profile import Joint, Profile
from robotrl.runtime.step import State
from robotrl.runtime.sweep import excited
from tests.support.policies import JOINTS, write_policy
from tests.support.sweeps import record_sweep


def running(steps):
    return [step for step in steps if step.state is State.RUNNING]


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


def test_an_arm_needs_no_goal_and_stays_clear_of_its_table_and_its_torque_limit(so101):
    steps = record_sweep("so101-pick", 10, delay=0.02)
    assert (steps[-1].state, steps[-1].fault) == (State.IDLE, None)
    scene = full_scene(so101)
    scene.model.geom_margin[:] = 0.01
    data = mujoco.MjData(scene.model)
    for step in running(steps):
        data.qpos[:] = step.signals["joint_pos"]
        mujoco.mj_fwdPosition(scene.model, data)
        assert not data.ncon
        assert (np.abs(step.signals["joint_vel"]) < 0.5 * so101.max_speed).all()


def test_a_legged_robot_that_was_left_on_the_floor_is_stopped():
    steps = record_sweep("go2-walk", 6, held=False, start="standing")
    assert steps[-1].fault.name == "tilt" and not steps[-1].command.kp.any()


def test_a_drone_takes_off_undisturbed_wobbles_in_place_and_lands():
    steps, calm = record_sweep("crazyflie-hover", 5), record_sweep("crazyflie-hover", 0.1, size=1e-9)
    for step, same in zip(steps, calm, strict=False):
        if step.state is State.STARTING:
            np.testing.assert_array_equal(step.signals["base_pos"], same.signals["base_pos"])
    flown = running(steps)[75:]
    assert np.ptp([step.signals["base_pos"] for step in flown], axis=0).max() < 0.2
    assert (np.std([step.signals["imu_gyro"] for step in flown], axis=0) > (0.05, 0.05, 0.01)).all()
    assert (steps[-1].state, steps[-1].fault) == (State.IDLE, None)


def test_run_plays_it_and_records(tmp_path, capfd):
    profile = "driver: sim\nlimits: {max_age: 5, max_lateness: 5}\nramps: {rise: 0.1, lower: 0.1, fade: 0.1}"
    (tmp_path / "profile.yaml").write_text(profile)
    flags = ["--profile", str(tmp_path), "--excite", "--start", "--duration", "0.2", "--json"]
    assert main(["run", "so101-reach", *flags, "--log", str(tmp_path / "log")]) == 0  # the policy would want a goal
    assert json.loads(capfd.readouterr().out)["running_seconds"] >= 0.2 and any((tmp_path / "log").iterdir())


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ([], "add --log"),
        (["--log", "logs", "--dry-run"], "neither --dry-run nor --command"),
        (["--log", "logs", "--excite-size", "1.5"], "excite_size must be at most 1"),
    ],
)
def test_bad_flags_are_refused_before_anything_moves(flags, complaint, capfd):
    assert main(["run", "go2-walk", "--profile", "sim", "--excite", *flags]) == 2
    assert complaint in capfd.readouterr().err
