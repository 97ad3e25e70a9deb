"""What every engine must do, and how closely they must agree.

Whatever starts Genesis belongs in this file, so that only one process compiles its kernels.
"""

import dataclasses
import functools
import math

import mujoco
import numpy as np
import pytest
import torch

from robotrl.engines.graphs import Graphs
from robotrl.engines.protocol import Parameters
from robotrl.errors import InputError
from robotrl.networks.observe import Gravity
from robotrl.networks.vision import Vision
from robotrl.robots.ground import HeightField
from robotrl.robots.scene import full_scene, training_scene
from robotrl.tasks.arm.push import Push
from robotrl.tasks.arm.randomization import ArmRandomization
from tests.support.bench import WORLDS, Bench, pendulum, present
from tests.support.bodies import cart, legged
from tests.support.devices import OperationRecorder
from tests.support.flight import CHANGES as MULTIROTOR_CHANGES
from tests.support.flight import CRAZYFLIE, Flyer
from tests.support.learners import tiny_learner
from tests.support.training import needs_genesis, needs_gpu, needs_warp

TIMESTEP, GRAVITY = 0.01, 9.81
WARP = [pytest.param(("warp", "cpu"), marks=needs_warp), pytest.param(("warp", "cuda"), marks=[needs_warp, needs_gpu])]
# Genesis has one device in a process.
GENESIS_DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
GENESIS = pytest.param(("genesis", GENESIS_DEVICE), marks=[needs_genesis, pytest.mark.slow])
ENGINES = [("mujoco", "cpu"), *WARP, GENESIS]
QUICK_ENGINES = [("mujoco", "cpu"), WARP[1], GENESIS]  # where Warp would have kernels to compile on a CPU
on_genesis = pytest.mark.parametrize("engine", [GENESIS], ids="-".join)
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


@pytest.fixture(scope="module")
def reference(go2):
    return Bench(training_scene(go2, TIMESTEP), "mujoco", "cpu")


@pytest.fixture(scope="module", params=ENGINES, ids="-".join)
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


@pytest.mark.parametrize("engine", ENGINES, ids="-".join)
def test_a_pendulum_has_its_analytic_period_and_a_pd_step_its_overshoot(engine, go2):
    """A calf with its mass at one point swings, while all else is too sluggish to move."""
    length, mass, kp, kd, swing = 0.5, 1.0, 20.0, 1.0, 0.1
    scene = training_scene(go2, 0.002)
    model, knee, hanging = scene.model, scene.joint_dofs[2], go2.default_joint_pos[2] + swing
    lean = go2.default_joint_pos[1] + hanging
    calf = model.body("FL_calf")
    calf.mass, calf.inertia, calf.ipos = mass, 1e-6, length * np.array([math.sin(lean), 0, -math.cos(lean)])
    model.dof_armature[:] = 1e6
    model.dof_armature[knee] = model.dof_damping[knee] = 0
    bench = Bench(scene, *engine)

    bench.start(height=5, kp_scale=0, kd_scale=0, joint_friction_scale=0)
    angles = np.array([bench.run(1).joint_pos[0, 2] for _ in range(100)]) - hanging
    before = np.flatnonzero(angles[:-1] * angles[1:] < 0)
    crossings = 0.02 * (before + angles[before] / (angles[before] - angles[before + 1]))
    period = 2 * math.pi * math.sqrt(length / GRAVITY) * (1 + swing**2 / 16)
    assert crossings[2] - crossings[0] == pytest.approx(period, rel=1e-3)
    assert angles.max() == pytest.approx(swing, rel=5e-3)

    bench.start(height=5, kp_scale=kp / go2.kp[2], kd_scale=kd / go2.kd[2], joint_friction_scale=0)
    damping = kd / (2 * length * math.sqrt(mass * (kp + mass * GRAVITY * length)))  # as a share of critical
    overshoot = max(bench.run(1, swing).joint_pos[0, 2] for _ in range(25)) - hanging
    assert overshoot / swing == pytest.approx(math.exp(-math.pi * damping / (1 - damping**2) ** 0.5), rel=0.04)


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


def test_a_foot_that_is_wholly_beneath_the_floor_is_pushed_out(bench):
    bench.start(height=bench.robot.standing_height - 2.5 * bench.robot.foot_radius[0])
    assert (bench.run(5).foot_pos[..., 2] > 0).all()


def test_every_parameter_is_listed():
    of_scenes = {"cube_size", "cube_mass", "sink"}  # test_ground.py has the last
    assert {*CHANGES, *MULTIROTOR_CHANGES, *of_scenes} == {field.name for field in dataclasses.fields(Parameters)}


@pytest.mark.parametrize("name", CHANGES)
def test_each_parameter_changes_the_motion_and_does_not_stick(bench, name):
    before, changed, after = bench.lunge(), bench.lunge(**{name: CHANGES[name]}), bench.lunge()
    assert (changed - before).abs().max() > 0.005
    assert after.tolist() == pytest.approx(before.tolist(), abs=1e-5)


@pytest.mark.parametrize("name", CHANGES)
def test_engines_agree_on_what_a_parameter_means(reference, warp, name):
    expected, found = (each.lunge(**{name: CHANGES[name]}) - each.lunge() for each in (reference, warp))
    assert (found - expected).norm() < 0.2 * expected.norm()


@on_genesis
def test_genesis_moves_as_mujoco_does_with_the_same_friction_cone(engine, go2):
    scene = dataclasses.replace(training_scene(go2, TIMESTEP), lean=False)
    scene.model.opt.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
    genesis, reference = Bench(scene, *engine), Bench(scene, "mujoco", "cpu")
    for name, value in CHANGES.items():
        torch.testing.assert_close(genesis.lunge(**{name: value}), reference.lunge(**{name: value}), atol=1e-3, rtol=0)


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


def test_its_tensors_hold_all_that_is_needed_to_carry_on(bench):
    bench.start(vel=(0.3, 0.2, 0), **CHANGES)
    bench.run(5, 0.1)
    saved = {name: tensor.clone() for name, tensor in bench.engine.tensors().items()}
    expected = bench.run(5)
    bench.start(height=1)
    bench.run(2)
    for name, tensor in bench.engine.tensors().items():
        tensor.copy_(saved[name])
    torch.testing.assert_close(present(bench.run(5)), present(expected))


def on_hills(robot):
    """Six metres by four: a slope along x, a plateau where y is over 1, and one raised point."""
    x, y = np.meshgrid(np.linspace(-3, 3, 13), np.linspace(-2, 2, 9), indexing="ij")
    heights = np.where(y >= 1, 0.5, 0.1 * x) + 0.4 * ((x == -2) & (y == -1))
    return training_scene(robot, TIMESTEP, ground=HeightField(heights, 0.5))


@pytest.mark.parametrize("engine", QUICK_ENGINES, ids="-".join)
def test_a_robot_stands_on_a_height_field(engine, go2):
    hills = Bench(on_hills(go2), *engine)
    for over, slope, level in (((1.1, -0.6), 0.1, 0), ((-1.1, 1.6), 0, 0.5)):
        hills.start(height=level + slope * over[0] + go2.standing_height + 0.03, over=over, kp_scale=2, kd_scale=2)
        state = hills.run(50)
        feet = state.foot_pos[0]
        assert (feet[:, 2] - level - slope * feet[:, 0]).tolist() == pytest.approx(go2.foot_radius, abs=0.004)
        assert state.base_vel.abs().max() < 0.15
    hills.engine.check()


@pytest.mark.parametrize("engine", ENGINES, ids="-".join)
def test_rays_measure_the_ground_and_pass_through_the_robot(engine, go2):
    scene = on_hills(go2)
    scene.model.geom_contype[scene.foot_geoms] = 2  # solid, but not to the ground: Warp has less to compile
    hills = Bench(scene, *engine, max_contacts=4)
    hills.start(height=1, over=(1.1, -0.6))
    down, ahead, (x, y, _) = (0, 0, -1), (1, 0, 0), hills.run(1).foot_pos[0, 0].tolist()
    rays = {
        ((x, y, 2), down): 2 - 0.1 * x,
        ((-1.1, 1.6, 2), down): 1.5,
        ((0.3, 0.1, 0.2), ahead): 1.7,
        ((-1.8, -0.9, 2), down): 2.18 - 0.4 * 0.6,  # a cell is cut along x = y, so these two differ
        ((-1.8, -1.1, 2), down): 2.18 - 0.4 * 0.4,
        ((0.3, 0.1, 1), (0, 0, 1)): math.inf,
        ((3.1, 0.1, 1), down): math.inf,
    }
    origins, directions = (hills.rows_of(part) for part in zip(*rays, strict=True))
    origins[1, :2, 2] += 1
    expected = torch.tensor([list(rays.values())] * WORLDS)
    expected[1, :2] += 1
    torch.testing.assert_close(hills.engine.ray_caster()(origins, directions).cpu(), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("engine", QUICK_ENGINES, ids="-".join)
def test_rays_hit_solid_things_whatever_they_look_like(engine, tmp_path):
    things = """<geom type="plane" size="1 1 1" rgba="0 0 0 0"/>
        <geom pos="0 0 0.2" size="0.1" contype="0" conaffinity="0"/>
        <geom type="box" pos="2 0 0" size="0.5 0.5 1" contype="2" conaffinity="2" group="4"/>"""
    bench = Bench(full_scene(pendulum(tmp_path, ("<worldbody>", "<worldbody>" + things))), *engine)
    origins = bench.rows_of([(0, 0, 2), (30, 7, 2), (-1, 0, 0.5)])
    directions = bench.rows_of([(0, 0, -1), (0.6, 0, -0.8), (1, 0, 0)])
    assert bench.engine.ray_caster()(origins, directions)[0].tolist() == pytest.approx([2, 2.5, 2.5], abs=1e-3)


@on_genesis
def test_genesis_flies_a_multirotor_as_mujoco_does(engine):
    start = {"vel": (0.5, -0.3, 0.2), "gyro": (0.6, -0.4, 2.0)} | MULTIROTOR_CHANGES
    found, expected = (
        Flyer(*name, scene=full_scene(CRAZYFLIE)).start(**start).run(0.2, (1.22, 1.2, 1.18, 1.21))
        for name in (engine, ("mujoco",))
    )
    torch.testing.assert_close(found, expected, atol=5e-3, rtol=0)


@on_genesis
def test_genesis_gives_each_world_its_own_cube_with_the_cubes_own_softness(engine, so101):
    heights = []
    for bench in (Bench(full_scene(so101, cube=True), *name) for name in (engine, ("mujoco", "cpu"))):
        for world, size in enumerate((0.01, 0.026, 0.05)):
            bench.start(worlds=[world], cube_size=size, cube_mass=0.05)
        heights.append(bench.run(40).cube_pos[:, 2].tolist())
    assert heights[0] == pytest.approx([0.005, 0.013, 0.025], abs=1e-4)
    assert heights[0] == pytest.approx(heights[1], abs=1e-5)


@pytest.mark.parametrize("engine", QUICK_ENGINES[1:], ids="-".join)
def test_cameras_show_the_same_on_every_engine(engine, so101):
    task, seen = Push(control_hz=50, vision=Vision(("image", "depth"), size=(24, 24))), []
    for bench in (Bench(full_scene(so101, cube=True), *name) for name in (engine, ("mujoco", "cpu"))):
        environment = task.environment(bench.engine, ArmRandomization(), 0)
        environment.dice.uniform = functools.partial(_middle, bench.device)
        first = environment.reset().signals["depth"]
        for _ in range(10):
            signals = environment.step({"joint_pos_target": environment.world.default_joint_pos + 0.2}).signals
        seen.append(torch.cat([signals["image"], signals["depth"], first], dim=1).cpu())
    assert (seen[0] - seen[1]).abs().mean() < 1e-3 < (seen[1][:, 3] - seen[1][:, 4]).abs().mean()


def _middle(device, bounds, *shape):
    """In place of dice, which differ between devices."""
    return torch.full(shape, sum(bounds) / 2, device=device)


@on_genesis
def test_genesis_follows_the_mjcf_as_mujoco_does(engine, tmp_path):
    """Euler's integrator, a reference angle, a mimic joint, a margin, a mesh, a slippery shape and an excluded pair."""
    follower = """<body name="finger" pos="0.1 0 -0.5"><joint name="mimic" axis="0 1 0"/>
        <geom type="mesh" mesh="wedge" mass="0.2" margin="0.01" priority="1" condim="1"/></body>"""
    rest = """<geom type="box" pos="0.3 0 0.5" size="0.1 0.2 0.2"/>
        <body name="post" pos="0.05 0 0.5"><geom size="0.05"/></body>
        </worldbody><equality><joint joint1="mimic" joint2="swing" polycoef="0 -1 0 0 0"/></equality>
        <contact><exclude body1="rod" body2="post"/><exclude body1="finger" body2="post"/></contact>
        <asset><mesh name="wedge" vertex="0.03 0 0  -0.02 0.02 -0.02  -0.02 -0.02 -0.02  -0.02 0 0.02"/></asset>"""
    edits = ('size="0.01"/>', 'size="0.01"/>' + follower), ("</worldbody>", rest), ('"swing"', '"swing" ref="5"')
    scene = full_scene(pendulum(tmp_path, *edits, kp=20, kd=2, more="passive: [mimic]"))
    motions = []
    for bench in (Bench(scene, *engine), Bench(scene, "mujoco", "cpu")):
        bench.start()
        states = [bench.run(1, -0.5) for _ in range(30)]
        motions.append(torch.stack([state.joint_pos for state in states]))
        assert bench.engine.contact_friction().numel() == 0
        mimic, swing = (bench.engine.fields["qpos"][0, scene.model.joint(n).qposadr[0]] for n in ("mimic", "swing"))
        assert float(mimic + swing) == pytest.approx(math.radians(5), abs=0.02)
    assert motions[1][-1, 0, 0] == pytest.approx(math.radians(5) - math.asin(0.06 / 0.5), abs=0.01)  # at the wall
    torch.testing.assert_close(*motions, atol=3e-3, rtol=0)


@on_genesis
@pytest.mark.parametrize("make", [cart, functools.partial(legged, foot="sole")], ids=["wheels", "soles"])
def test_genesis_rolls_on_wheels_and_stands_on_soles_as_mujoco_does(engine, make, tmp_path):
    scene = dataclasses.replace(training_scene(make(tmp_path / "robot"), TIMESTEP), lean=False)
    scene.model.opt.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
    states = []
    for bench in (Bench(scene, *engine), Bench(scene, "mujoco", "cpu")):
        bench.start(height=scene.robot.standing_height + 0.001, kd_scale=2)
        states.append(bench.run(25, bench.rows_of(np.where(scene.robot.is_wheel, 5, 0.05).tolist())))
    for name in ("base_pos", "joint_pos", "foot_pos"):
        torch.testing.assert_close(*(getattr(state, name) for state in states), atol=0.01, rtol=0.02)


@on_genesis
def test_training_on_genesis_can_be_replayed_as_graphs(engine):
    weights, recorder = [], OperationRecorder()
    for graphs in (Graphs(), Graphs(recorder)):
        learner = tiny_learner("walk", sim=engine[0], device=engine[1])
        learner.environment.engine.sparse_rows, learner.collector.graphs = False, graphs
        learner.iterate()
        weights.append(learner.agent.weights)
    assert recorder.replays > recorder.recordings
    torch.testing.assert_close(*weights, atol=1e-4, rtol=0)


def test_warp_and_torch_share_memory(warp):
    warp.start()
    state = warp.engine.step(warp.default[:, None].expand(-1, 2, -1))
    assert state.base_pos.data_ptr() == warp.engine.data.qpos.ptr
    assert state.joint_vel.untyped_storage().data_ptr() == warp.engine.data.qvel.ptr
    assert warp.engine.fields["body_mass"].data_ptr() == warp.engine.model.body_mass.ptr


@pytest.mark.parametrize("engine", [*WARP, GENESIS], ids="-".join)
def test_an_engine_names_the_setting_when_it_drops_contacts(go2, engine):
    bench = Bench(training_scene(go2, TIMESTEP), *engine, max_contacts=1)
    bench.start()
    assert not bench.engine.dropped
    bench.run(5)
    assert bench.engine.dropped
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
