import math

import numpy as np
import pytest

from robotrl.assess.simulator import Conditions, SimDriver, Simulator
from robotrl.errors import InputError
from robotrl.runtime.driver import JointCommand, Setup
from robotrl.runtime.profile import Joint, Profile
from robotrl.runtime.rotations import rotation_matrix
from tests.support.policies import JOINTS, write_policy
from tests.support.rigs import Rig

ZEROS = np.zeros(12)
ROLLED = np.array([math.cos(math.radians(15)), math.sin(math.radians(15)), 0, 0])


def test_it_starts_at_rest_on_the_floor_or_standing(go2, makers_go2):
    for model in (None, makers_go2):
        lying, standing = Simulator(go2, model), Simulator(go2, model, start="standing")
        standing.step(0.5)
        assert lying.base_pos[2] < 0.1 and np.abs(lying.signals()["joint_vel"]).max() < 0.05
        assert standing.base_pos[2] > 0.22


@pytest.mark.parametrize("strength", [1.0, 0.5])
def test_the_motors_obey_each_commands_own_gains_up_to_their_limit(go2, strength):
    simulator = Simulator(go2, conditions=Conditions(motor_strength=strength), start="standing")
    simulator.data.qvel[simulator.scene.joint_dofs] = 1.0
    kp = np.linspace(0, 400, 12)
    simulator.command(JointCommand(go2.default_joint_pos + 0.1, ZEROS + 3, kp, ZEROS + 0.5), torque=2.0)
    simulator.step(simulator.model.opt.timestep)
    np.testing.assert_allclose(simulator.torque, strength * np.minimum(0.1 * kp + 0.5 * 2 + 2, go2.max_torque))


def test_a_command_arrives_after_the_delay(go2):
    simulator = Simulator(go2, conditions=Conditions(delay=0.03), start="standing")
    simulator.command(JointCommand(ZEROS, ZEROS, ZEROS, ZEROS))
    simulator.step(0.03)
    assert simulator.torque.any()
    simulator.step(0.002)
    assert not simulator.torque.any()


def test_friction_and_payload_reach_the_contacts(go2, makers_go2):
    for model in (None, makers_go2):
        plain, changed = Simulator(go2, model), Simulator(go2, model, Conditions(friction=0.3, payload=2))
        assert set(changed.data.contact.friction[:, 0]) == {0.3}
        lift = [simulator.data.qfrc_constraint[2] for simulator in (plain, changed)]
        assert lift[1] - lift[0] == pytest.approx(2 * 9.81, rel=0.02)


def test_noise_is_seeded_and_absent_by_default(go2):
    quiet, noisy, again = (Simulator(go2, None, Conditions(noise=noise), "standing").signals() for noise in (0, 1, 1))
    assert not quiet["imu_gyro"].any() and noisy["imu_gyro"].all()
    np.testing.assert_array_equal(noisy["joint_pos"], again["joint_pos"])


def test_periods_that_are_no_multiple_of_the_physics_step_add_up(go2):
    simulator = Simulator(go2, start="standing")
    for _ in range(60):
        simulator.step(1 / 60)
    assert simulator.time == pytest.approx(1.0)


@pytest.mark.parametrize("mounting", [(0, 0, 0), (0, 0, 90), (180, 20, -90)])
def test_gravity_is_the_analytic_value_through_the_driver_however_the_imu_is_mounted(tmp_path, mounting):
    profile = Profile("sim", connection={"start": "standing", "imu_rpy_deg": mounting}, imu_rpy_deg=mounting)
    rig = Rig(write_policy(tmp_path / "policy.onnx"), profile, SimDriver)
    simulator = rig.driver.simulator
    for quat, gravity in (((1, 0, 0, 0), (0, 0, -1)), (ROLLED, (0, -0.5, -math.sqrt(0.75)))):
        simulator.base_quat[:], simulator.base_gyro[:] = quat, (0.1, 0.2, 0.3)
        signals = rig.loop.tick().signals
        np.testing.assert_allclose(-rotation_matrix(signals["imu_quat"])[2], gravity, atol=1e-12)
        np.testing.assert_allclose(signals["imu_gyro"], (0.1, 0.2, 0.3))
    if mounting == (0, 0, 90):
        np.testing.assert_allclose(simulator.signals()["imu_gyro"], (0.2, -0.1, 0.3))


def test_the_driver_matches_joints_by_name(tmp_path):
    order, lying = np.roll(np.arange(12), 4), {}
    for name, joints in (("plain", {}), ("moved", {JOINTS[i]: Joint(JOINTS[j]) for i, j in enumerate(order)})):
        rig = Rig(write_policy(tmp_path / "policy.onnx"), Profile("sim", joints=joints), SimDriver)
        lying[name] = rig.tick()[0].signals["joint_pos"]
    np.testing.assert_array_equal(lying["moved"], lying["plain"][order])
    rig.driver.write(JointCommand(np.arange(12.0), ZEROS, ZEROS, ZEROS))
    rig.tick()
    np.testing.assert_array_equal(rig.driver.simulator.data.ctrl[order], np.arange(12))


@pytest.mark.parametrize(
    ("setup", "complaint"),
    [
        (Setup(Profile("sim", connection={"robot": "go2"}), "g1", JOINTS), "for the robot 'g1'"),
        (Setup(Profile("sim"), "go2", (*JOINTS[1:], "FL_hipp")), "did you mean 'FL_hip_joint'"),
        (Setup(Profile("sim"), "go2", JOINTS[1:]), "nothing commands the joint 'FL_hip_joint'"),
        (Setup(Profile("sim"), "go2", JOINTS, ("base_vel",)), "go2 has no signal 'base_vel'"),
        (Setup(Profile("sim", connection={"payload": -1}), "go2", JOINTS), "payload must be at least 0"),
    ],
)
def test_the_driver_refuses_what_does_not_fit(setup, complaint):
    with pytest.raises(InputError, match=complaint):
        SimDriver(setup)
