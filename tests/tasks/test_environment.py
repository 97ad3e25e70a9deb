import dataclasses
import math

import pytest
import torch

from robotrl.engines.fields import MODEL_FIELDS
from robotrl.engines.protocol import Rows
from robotrl.networks.rotations import Rotations, from_rotation_vector
from robotrl.tasks.delay import DelayLine
from robotrl.tasks.randomization import NO_RANDOMIZATION, Randomization
from robotrl.tasks.walk import Walk
from tests.support.training import environment_of, hold, scramble, tiny_trainer

SETTINGS = [field.name for field in dataclasses.fields(Randomization) if field.name != "shove_seconds"]


def signals_after(environment, steps):
    environment.reset()
    for count in range(steps):
        step = environment.step(hold(environment, 0.2 * math.sin(count)))
    return torch.cat([step.signals[name] for name in ("joint_pos", "joint_vel", "imu_gyro", "imu_quat")], dim=1)


@pytest.mark.parametrize("name", SETTINGS)
def test_each_randomisation_is_on_by_default_and_reaches_the_signals(go2, name):
    plain = signals_after(environment_of(go2, shove_seconds=0.1), 10)
    changed = signals_after(environment_of(go2, shove_seconds=0.1, **{name: getattr(Randomization(), name)}), 10)
    assert (changed - plain).abs().max() > 1e-3


def test_empty_ranges_leave_the_description_as_it_is(go2):
    environment = environment_of(go2)
    step = environment.reset()
    for name in set(MODEL_FIELDS) - {"geom_friction"}:
        described = torch.tensor(getattr(environment.engine.scene.model, name))
        torch.testing.assert_close(environment.engine.fields[name][2], described)
    torch.testing.assert_close(step.signals["joint_pos"], environment.world.state.joint_pos)
    torch.testing.assert_close(step.signals["imu_quat"], environment.world.state.base_quat)


def test_a_thousand_resets_fill_the_ranges_and_stay_inside_them(go2):
    wanted = Randomization()
    environment = environment_of(go2, 1, randomization=wanted)
    fields, model, drawn = environment.engine.fields, environment.engine.scene.model, []
    for _ in range(1000):
        environment.reset()
        scale = fields["body_mass"][0, 2] / model.body_mass[2]
        payload = fields["body_mass"][0, 1] - scale * model.body_mass[1]
        strength = fields["actuator_forcerange"][0, 0, 1] / go2.max_torque[0]
        kp_scale = fields["actuator_gainprm"][0, 0, 0] / go2.kp[0] / strength
        drawn.append([float(x) for x in (fields["geom_friction"][0, 1, 0], scale, payload, strength, kp_scale)])
    ranges = (wanted.friction, wanted.mass_scale, wanted.payload, wanted.motor_strength, wanted.kp_scale)
    for values, (low, high) in zip(torch.tensor(drawn).T, ranges, strict=True):
        assert low - 1e-5 <= values.min() < low + 0.02 * (high - low)
        assert high + 1e-5 >= values.max() > high - 0.02 * (high - low)


@pytest.mark.parametrize(
    ("delay", "expected"),
    [(0, [3, 3]), (0.25, [2.5, 3]), (0.5, [2, 3]), (1, [2, 2]), (1.75, [1, 1.5]), (2, [1, 1])],
)
def test_a_delay_may_be_any_part_of_a_step(delay, expected):
    line, old = DelayLine(1, 1, 2, 2, torch.device("cpu")), torch.tensor([False])
    line.set_delay(Rows(~old, sparse=True), torch.tensor([float(delay)]))
    for value in (1.0, 2.0, 3.0):
        late = line(torch.tensor([[value]]), old)
    assert late.flatten().tolist() == pytest.approx(expected)
    assert line(torch.tensor([[9.0]]), ~old).flatten().tolist() == pytest.approx([9, 9])


def test_the_command_delay_is_in_seconds(go2):
    late, untouched = (environment_of(go2, command_delay=(0.04, 0.04)) for _ in range(2))
    late.reset(), untouched.reset()
    moved = [
        not torch.allclose(
            late.step(hold(late, 0.3)).signals["joint_pos"], untouched.step(hold(late)).signals["joint_pos"], atol=1e-5
        )
        for _ in range(3)
    ]
    assert moved == [False, False, True]


def test_an_ending_step_shows_the_last_state_and_the_next_one_a_new_episode(go2):
    environment = environment_of(go2, sensor_delay=(0.02, 0.02), command_delay=(0.02, 0.02))
    environment.reset()
    for _ in range(10):
        environment.step(hold(environment, 0.3))
    environment.engine.fields["qpos"][1, 3:7] = torch.tensor([0.0, 1, 0, 0])
    last = environment.step(hold(environment, 0.3))
    assert last.failures["tilted"].tolist() == last.failed.tolist() == [False, True, False, False]
    assert environment.world.up[1, 2] < -0.9
    first, world = environment.step(hold(environment, 0.3)), environment.world
    assert first.fresh.tolist() == first.disturbed.tolist() == [False, True, False, False]
    assert (last.reward[1], first.reward[1]) == (0, 0)
    assert world.age.tolist() == [12, 0, 12, 12]
    torch.testing.assert_close(first.signals["imu_quat"][1], world.state.base_quat[1])
    torch.testing.assert_close(environment.command_delay.recent[:, 1], world.default_joint_pos.expand(2, -1))
    for carried in (world.drift, world.eased, world.target_change, world.foot_vel):
        assert not carried[1].any()


def test_the_same_motion_at_any_heading_looks_and_pays_the_same(go2):
    agent = tiny_trainer(go2).agent
    scramble(agent)
    environment = environment_of(go2, 3)
    environment.steering = torch.tensor([[0.5, 0.2, 0.3]] * 3)
    environment.reset()
    fields, rotations = environment.engine.fields, Rotations()
    turn = from_rotation_vector(torch.tensor([[0, 0, 0], [0, 0, math.pi / 2], [0, 0, math.pi]]))
    for name in ("qpos", "qvel"):
        fields[name][:] = fields[name][0].clone()
    fields["qacc_warmstart"].zero_()
    fields["qpos"][:, 2] = 5  # in the air, since the friction pyramid is not round
    fields["qpos"][:, 3:7] = rotations.multiply(turn, fields["qpos"][:, 3:7].float())
    fields["qvel"][:, :3] = rotations.matrix(turn) @ torch.tensor([0.4, 0.1, 0])
    for _ in range(2):
        step = environment.step(hold(environment, 0.1))
    features = agent.policy.observe(step.signals, torch.zeros(3, agent.policy.state_size)).features
    for values in (features, environment.privileged(), *step.rewards.values()):
        torch.testing.assert_close(values, values[:1].expand_as(values), atol=2e-3, rtol=1e-4)
    assert environment.world.base_twist[0, :2].norm() > 0.3


def test_the_reward_keeps_time_with_the_policy(go2):
    trainer = tiny_trainer(go2, task=Walk(episode_seconds=0.5, command_seconds=0.2))
    collector, world = trainer.collector, trainer.environment.world
    for _ in range(5):
        collector.collect()
        memory = collector.state[:, trainer.agent.policy.observer.past_size :]
        torch.testing.assert_close(memory[:, :4], world.eased)
        phase = world.age * trainer.recipe.task.gait_hz / world.control_hz
        torch.testing.assert_close(torch.cos(2 * math.pi * (memory[:, 7] - phase)), torch.ones(16))


def test_sparse_and_masked_rows_write_the_same():
    mask, values = torch.tensor([True, False, True]), torch.arange(6.0).view(3, 2)
    sparse, masked = torch.full((2, 3, 2), -1.0)
    Rows(mask, sparse=True).put(sparse, values[mask])
    Rows(mask, sparse=False).put(masked, values)
    assert sparse.tolist() == masked.tolist() == [[0, 1], [-1, -1], [4, 5]]


def test_commands_cover_the_range_and_include_standing(go2):
    commands = Walk().commands(environment_of(go2, randomization=NO_RANDOMIZATION).dice, 5000)
    assert commands.amax(dim=0).tolist() == pytest.approx([1.1, 0.55, 1.1], rel=0.01)
    assert commands.amin(dim=0).tolist() == pytest.approx([-1.1, -0.55, -1.1], rel=0.01)
    assert (commands == 0).all(dim=1).float().mean() == pytest.approx(0.1, abs=0.02)
