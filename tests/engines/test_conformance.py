"""What every engine must do, and how closely they must agree."""

import dataclasses
import math

import pytest
import torch

from robotrl.engines import make_engine
from robotrl.engines.protocol import Parameters, Pose, Rows
from robotrl.errors import InputError
from robotrl.networks.observe import Gravity
from robotrl.robots.scene import full_scene, training_scene
from robotrl.tasks.dice import Dice
from robotrl.tasks.randomization import NO_RANDOMIZATION
from tests.support.flight import CHANGES as MULTIROTOR_CHANGES
from tests.support.training import needs_gpu, needs_warp

WORLDS, CONTROL_HZ, TIMESTEP, GRAVITY = 3, 50, 0.01, 9.81
WARP = [pytest.param(("warp", "cpu"), marks=needs_warp), pytest.param(("warp", "cuda"), marks=[needs_warp, needs_gpu])]
CHANGES = {
    "friction": 0.05,
    "payload": 5.0,
    "mass_scale": 2.0,
    "com_offset": 0.05,
    "kp_scale": 2.0,
    "kd_scale": 2.0,
    "motor_strength": 0.5,
    "joint_friction_scale": 10.0,
    "armature_scale": 10.0,
}


def present(state):
    return {name: values for name, values in vars(state).items() if values is not None}


class Bench:
    """An engine with Go2s that start alike."""

    def __init__(self, scene, name, device, **options):
        self.engine = make_engine(name, scene, WORLDS, CONTROL_HZ, torch.device(device), **options)
        self.device, self.robot = self.engine.device, scene.robot
        self.default = self.rows_of(self.robot.default_joint_pos.tolist())

    def rows_of(self, values, count=WORLDS):
        return torch.tensor([values] * count, dtype=torch.float32, device=self.device)

    def choose(self, *worlds):
        mask = torch.tensor([world in worlds for world in range(WORLDS)], device=self.device)
        return Rows(mask, self.engine.sparse_rows)

    def start(self, height=None, quat=(1, 0, 0, 0), vel=(0, 0, 0), gyro=(0, 0, 0), worlds=range(WORLDS), **changes):
        rows = self.choose(*worlds)
        position, still = (0, 0, height or self.robot.standing_height), [0] * 12
        values = (position, quat, vel, gyro, self.robot.default_joint_pos.tolist(), still)
        self.engine.reset(rows, Pose(*(self.rows_of(value, rows.count) for value in values)))
        parameters = NO_RANDOMIZATION.draw(Dice(0, self.device), rows.count, 12)
        for name, value in changes.items():
            getattr(parameters, name).fill_(value)
        self.engine.set_parameters(rows, parameters)

    def run(self, steps, offset=0.0):
        for _ in range(steps):
            state = self.engine.step((self.default + offset)[:, None].expand(-1, self.engine.substeps, -1))
        return dataclasses.replace(state, **{name: value.cpu().clone() for name, value in present(state).items()})

    def lunge(self, **changes):
        """Where a shove and a step in every target leave the robot: every parameter has a say in that."""
        self.start(vel=(0.3, 0.2, 0), **changes)
        state = self.run(8, offset=0.15)
        return torch.cat([state.base_pos, state.base_quat, state.joint_pos], dim=1)[0]


@pytest.fixture(scope="module")
def reference(go2):
    return Bench(training_scene(go2, TIMESTEP), "mujoco", "cpu")


@pytest.fixture(scope="module", params=[("mujoco", "cpu"), *WARP], ids="-".join)
def bench(request, go2):
    return Bench(training_scene(go2, TIMESTEP), *request.param)


@pytest.fixture(scope="module", params=WARP, ids="-".join)
def warp(request, go2):
    return Bench(training_scene(go2, TIMESTEP), *request.param)


def test_free_fall(bench):
    bench.start(height=5, vel=(1, 0, 0))
    state, seconds = bench.run(25), 0.5
    assert state.base_vel[0].tolist() == pytest.approx([1, 0, -GRAVITY * seconds], abs=1e-3)
    # Semi-implicit Euler falls half a step further than the exact parabola.
    assert state.base_pos[0].tolist() == pytest.approx(
        [0.5, 0, 5 - GRAVITY * seconds * (seconds + TIMESTEP) / 2], abs=1e-3
    )
    assert not state.diverged.any()


@pytest.mark.parametrize("roll", [0, math.radians(30)])
def test_the_quaternion_is_wxyz_from_body_to_world(bench, roll):
    bench.start(height=5, quat=(math.cos(roll / 2), math.sin(roll / 2), 0, 0))
    state = bench.run(1)
    down = Gravity()({"imu_quat": state.base_quat}, None)
    assert down[0].tolist() == pytest.approx([0, -math.sin(roll), -math.cos(roll)], abs=1e-5)
    _, left, up = bench.robot.foot_rest_pos[0]
    assert state.foot_pos[0, 0, 1] == pytest.approx(left * math.cos(roll) - up * math.sin(roll), abs=1e-4)


def test_the_gyro_is_in_the_body_frame_and_velocity_in_the_worlds(bench):
    bench.start(height=5, quat=(0.5**0.5, 0, 0, 0.5**0.5), vel=(1, 0, 0), gyro=(1, 0, 0))  # facing +y, rolling
    state = bench.run(5)
    assert state.base_gyro[0].tolist() == pytest.approx([1, 0, 0], abs=0.05)
    assert Gravity()({"imu_quat": state.base_quat}, None)[0].tolist() == pytest.approx([0, -0.1, -1], abs=0.01)
    assert state.base_pos[0, :2].tolist() == pytest.approx([0.1, 0], abs=0.005)


def test_the_motors_follow_the_pd_law_up_to_their_limit(bench):
    bench.start(height=50, joint_friction_scale=0)
    offset = torch.linspace(-0.2, 0.2, 12, device=bench.device)
    assert bench.run(40, offset).joint_pos[0].tolist() == pytest.approx((bench.default[0] + offset).tolist(), abs=2e-3)
    bench.start(height=50, motor_strength=0.5)
    assert bench.run(1, 5.0).joint_torque[0].tolist() == pytest.approx(0.5 * bench.robot.max_torque)


def test_each_substep_has_its_own_target(bench):
    bench.start(height=5)
    targets = torch.stack([bench.default, bench.default + 0.1], dim=1)
    assert bench.engine.step(targets).joint_torque[0].tolist() == pytest.approx(0.1 * bench.robot.kp, abs=0.01)


def test_sliding_friction(bench):
    bench.start(friction=0.1, kp_scale=3, kd_scale=3)
    bench.run(25)
    assert bench.engine.contact_friction().unique().tolist() == pytest.approx([0.1])
    bench.engine.shove(bench.rows_of((2, 0, 0)))
    before, after = bench.run(10), bench.run(25)
    assert (before.base_vel - after.base_vel)[0, 0] / 0.5 == pytest.approx(0.1 * GRAVITY, rel=0.15)


def test_every_parameter_is_listed():
    of_cubes = {"cube_size", "cube_mass"}
    assert {*CHANGES, *MULTIROTOR_CHANGES, *of_cubes} == {field.name for field in dataclasses.fields(Parameters)}


@pytest.mark.parametrize("name", CHANGES)
def test_each_parameter_changes_the_motion_and_does_not_stick(bench, name):
    before, changed, after = bench.lunge(), bench.lunge(**{name: CHANGES[name]}), bench.lunge()
    assert (changed - before).abs().max() > 0.005
    assert after.tolist() == pytest.approx(before.tolist(), abs=1e-5)


@pytest.mark.parametrize("name", CHANGES)
def test_engines_agree_on_what_a_parameter_means(reference, warp, name):
    expected, found = (each.lunge(**{name: CHANGES[name]}) - each.lunge() for each in (reference, warp))
    assert (found - expected).norm() < 0.2 * expected.norm()


def test_a_partial_reset_is_a_fresh_world_and_leaves_the_others_alone(bench):
    bench.start(payload=3)
    fresh = bench.run(5, 0.1)
    bench.start()
    undisturbed = bench.run(12, 0.1)
    bench.start()
    bench.run(7, 0.1)
    bench.start(worlds=[1], payload=3)
    state = bench.run(5, 0.1)
    for name, values in present(state).items():
        torch.testing.assert_close(values[1], getattr(fresh, name)[1], atol=1e-3, rtol=0)
        torch.testing.assert_close(values[::2], getattr(undisturbed, name)[::2], atol=1e-3, rtol=0)


@pytest.mark.parametrize("poison", [math.nan, 1e30])
def test_a_world_that_blows_up_is_flagged_and_recovers(bench, poison, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo writes a log where it is
    bench.start()
    clean = bench.run(1)
    bench.start()
    bench.start(worlds=[1], vel=(poison, 0, 0))
    state = bench.run(1)
    assert state.diverged.tolist() == [False, True, False]
    torch.testing.assert_close(state.joint_pos[::2], clean.joint_pos[::2])
    bench.start()
    torch.testing.assert_close(bench.run(1).joint_pos, clean.joint_pos)
    bench.engine.check()


def test_warp_and_torch_share_memory(warp):
    warp.start()
    state = warp.engine.step(warp.default[:, None].expand(-1, 2, -1))
    assert state.base_pos.data_ptr() == warp.engine.data.qpos.ptr
    assert state.joint_vel.untyped_storage().data_ptr() == warp.engine.data.qvel.ptr
    assert warp.engine.fields["body_mass"].data_ptr() == warp.engine.model.body_mass.ptr


@needs_warp
def test_warp_names_the_setting_when_it_drops_contacts(go2):
    bench = Bench(training_scene(go2, TIMESTEP), "warp", "cpu", max_contacts=1)
    bench.start()
    bench.run(5)
    with pytest.raises(InputError, match="--max-contacts"):
        bench.engine.check()


def test_friction_reaches_feet_that_have_priority(go2, makers_go2):
    bench = Bench(full_scene(go2, makers_go2), "mujoco", "cpu")
    assert bench.engine.scene.model.geom("FL").priority == 1
    bench.start(friction=0.9)
    bench.run(10)
    assert bench.engine.contact_friction().tolist() == pytest.approx([0.9] * 4 * WORLDS)


def test_a_control_period_must_be_whole_time_steps(go2):
    scene = training_scene(go2, 0.003)
    with pytest.raises(InputError, match="whole number"):
        Bench(scene, "mujoco", "cpu")
