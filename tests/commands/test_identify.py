import json
import shutil

import numpy as np
import pytest

from robotrl.assess.identify import fitting
from robotrl.cli import main
from robotrl.commands.identify import IdentifySettings, identify
from robotrl.errors import InputError
from robotrl.robots.description import load_robot
from robotrl.runtime.step import State
from robotrl.tasks.flight.track import Track
from robotrl.tasks.walk import Walk
from tests.support.sweeps import hidden_model, record_sweep


def values(figures, name):
    return [entry["value"] for entry in figures["parameters"] if entry["name"] == name]


def require_found(figures, delay, **true):
    assert values(figures, "delay")[0] == pytest.approx(delay, abs=0.002)
    for name, value in true.items():
        assert values(figures, name) and np.allclose(values(figures, name), value, rtol=0.15, atol=0), name
    assert all(signal["after"] < signal["before"] / 2 for signal in figures["held_out"])


def write_csv(path, robot, times, positions, targets):
    header = ",".join(["time", *(f"{joint}_{word}" for word in ("pos", "target") for joint in robot.joints)])
    np.savetxt(path, np.column_stack([times, positions, targets]), "%.5f", ",", header=header)
    return path


@pytest.mark.slow
def test_a_go2_on_a_stand_and_what_training_makes_of_its_folder(tmp_path, capfd, go2):
    model = hidden_model(tmp_path / "true.xml", "go2", 0.001, damping=3, friction=3, armature=1.5)
    record_sweep("go2-walk", 8, tmp_path / "log", model=str(model), delay=0.027, motor_strength=0.7, noise=0.5)
    assert main(["identify", str(tmp_path / "log"), "--robot", "go2", "--out", str(tmp_path / "out"), "--json"]) == 0
    require_found(json.loads(capfd.readouterr().out), 0.027, strength=0.7, damping=0.3, friction=0.6, armature=0.015)

    fitted = load_robot(tmp_path / "out")
    assert fitted.manifest_entries() == go2.manifest_entries()  # so profiles and policies still fit it
    np.testing.assert_allclose(fitted.strength, 0.7, rtol=0.15)
    np.testing.assert_allclose(fitted.model.dof_frictionloss[6:], 0.6, rtol=0.15)
    ranges = Walk().randomization_for(fitted)
    assert np.mean(ranges.command_delay) == pytest.approx(0.027, abs=0.002)
    assert (
        np.mean([ranges.motor_strength, ranges.joint_friction_scale, ranges.armature_scale], axis=1).tolist() == [1] * 3
    )
    assert "data:image/png" in (tmp_path / "out" / "identify.html").read_text()


@pytest.mark.slow
def test_an_arm_from_a_csv_with_uneven_times_and_a_motor_that_never_moves(tmp_path, so101):
    robot = shutil.copytree(so101.folder, tmp_path / "arm")
    text = (robot / "robot.yaml").read_text().replace("max_torque: 1.47", "max_torque: 1.47, max_speed: 4")
    (robot / "robot.yaml").write_text(text)  # which gives the gripper values of its own
    model = hidden_model(tmp_path / "true.xml", "so101", 0.001, damping=1.4, friction=3)
    steps = record_sweep("so101-reach", 12, model=str(model), delay=0.033, motor_strength=0.75, noise=0.3)
    steps = [step for step in steps if step.state is State.RUNNING]
    positions = np.array([step.signals["joint_pos"] for step in steps])
    targets = np.array([step.command.position for step in steps])
    positions[:, -1] = targets[:, -1] = 0
    positions[np.random.default_rng(0).random(len(steps)) < 0.2] = np.nan
    log = write_csv(tmp_path / "log.csv", so101, [step.time for step in steps], positions, targets)

    outcome = identify(IdentifySettings(log, str(robot), tmp_path / "out"))
    grippers = [entry for entry in outcome.figures["parameters"] if entry["joints"] == ["gripper"]]
    assert len(grippers) == 6 and not any(entry["determined"] for entry in grippers)
    others = [entry for entry in outcome.figures["parameters"] if entry not in grippers]
    require_found(outcome.figures | {"parameters": others}, 0.033, strength=0.75, damping=0.84, friction=0.156)
    fitted = load_robot(tmp_path / "out")
    assert (fitted.strength[-1], fitted.model.dof_damping[-1], fitted.max_speed[-1]) == (1, 0.6, 4)
    assert fitted.model.dof_damping[0] == pytest.approx(0.84, rel=0.15) and "cannot determine" in outcome.text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "policy", "delay", "setting"),
    [("crazyflie", "crazyflie-hover", 0.014, "command_delay"), ("x500", "x500-track", 0.044, "link_delay")],
)
def test_a_drone_given_rotor_thrusts_or_body_rates(tmp_path, name, policy, delay, setting):
    record_sweep(policy, 5, tmp_path / "log", delay=delay, motor_strength=0.85, rotor_lag=1.4, noise=0.3)
    figures = identify(IdentifySettings(tmp_path / "log", name, tmp_path / "out")).figures
    lag = 1.4 * load_robot(name).craft.propulsion.lag
    require_found(figures, delay, thrust=0.85, lag=lag)
    fitted = load_robot(tmp_path / "out")
    ranges = Track().randomization_for(fitted)
    assert fitted.craft.propulsion.lag * np.mean(ranges.lag_scale) == pytest.approx(lag, rel=0.15)
    assert np.mean(ranges.rotor_strength) == pytest.approx(0.85, rel=0.02)
    assert np.mean(getattr(ranges, setting)) == pytest.approx(delay, abs=0.002)


def test_a_robot_that_stands_on_its_feet_or_swings_is_refused(tmp_path, go2):
    times = np.arange(0, 12, 0.05)
    targets = go2.default_joint_pos + 0.05 * np.sin(6 * times)[:, None]
    sagging = targets + np.tile([0, 0, -0.14], 4)  # each knee bears 5.6 N m
    log = write_csv(tmp_path / "log.csv", go2, times, sagging, targets)
    with pytest.raises(InputError, match="the legs bear the robot's weight: hold the trunk still"):
        identify(IdentifySettings(log, "go2", tmp_path / "out"))
    header, *rows = write_csv(log, go2, times, targets, targets).read_text().splitlines()
    rows = [f"{row},0,{0.5 * np.sin(5 * time):.3f},0" for row, time in zip(rows, times, strict=True)]
    log.write_text("\n".join([f"{header},imu_gyro_x,imu_gyro_y,imu_gyro_z", *rows]))
    with pytest.raises(InputError, match="the trunk moves"):
        identify(IdentifySettings(log, "go2", tmp_path / "out"))
    assert not (tmp_path / "out").exists()


def test_a_log_that_no_values_explain_gives_a_report_and_no_robot(tmp_path, so101, monkeypatch):
    monkeypatch.setitem(fitting.SEARCH, "max_iter", 1)
    times = np.arange(0, 10.5, 0.05)
    swing = 0.1 * np.sin(3 * times)[:, None]
    log = write_csv(
        tmp_path / "<b>.csv", so101, times, so101.default_joint_pos - swing, so101.default_joint_pos + swing
    )
    outcome = identify(IdentifySettings(log, "so101", tmp_path / "out"))
    assert outcome.status == 1 and outcome.figures["robot"] is None
    (report,) = (tmp_path / "out").iterdir()
    assert "No robot is written" in report.read_text() and "<b>" not in report.read_text()


def test_bad_input_is_one_line_and_nothing_is_overwritten(tmp_path, capfd, so101):
    times = np.arange(0, 12, 0.1)
    still = write_csv(tmp_path / "still.csv", so101, times, *[np.zeros((len(times), 6))] * 2)
    for log, flags, complaint in [
        (still, [], "the targets do not change"),
        (still, ["--out", str(tmp_path)], "already exists"),
        (still, ["--topics", "imu"], "KIND=TOPIC"),
        (tmp_path / "absent.mcap", [], "cannot read"),
        (tmp_path, [], "holds no log"),
    ]:
        assert main(["identify", str(log), "--robot", "so101", "--out", str(tmp_path / "out"), *flags]) == 2
        (line,) = capfd.readouterr().err.splitlines()
        assert complaint in line
    assert list(tmp_path.iterdir()) == [still]
