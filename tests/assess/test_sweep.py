import json

import mujoco
import numpy as np
import pytest

from robotrl.cli import main
from robotrl.robots.scene import full_scene
from robotrl.runtime.step import State
from tests.support.sweeps import record_sweep


def running(steps):
    return [step for step in steps if step.state is State.RUNNING]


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
