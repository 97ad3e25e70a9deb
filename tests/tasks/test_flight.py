import copy
import dataclasses
import math

import pytest
import torch

from robotrl.assess.flights import AT_REST, TRIALS
from robotrl.export.proof import describe_policy, export_policy
from robotrl.learn.trainer import Recipe, Trainer
from robotrl.networks.mlp import Reflection
from robotrl.networks.rotations import Rotations
from robotrl.runtime.policy import Policy
from robotrl.tasks.flight.hover import Hover
from robotrl.tasks.flight.randomization import FlightRandomization
from robotrl.tasks.flight.track import Track
from tests.support.flight import CRAZYFLIE, hexacopter
from tests.support.training import needs_gpu, scramble

TASKS = pytest.mark.parametrize("task", [Hover(), Track(), Track(action="rates")], ids=["hover", "track", "rates"])
VECTORS = ("base_pos", "base_vel", "goal_pos", "goal_vel")
EXACT = FlightRandomization(
    **dict.fromkeys(("mass_scale", "lag_scale", "rotor_strength", "drag_scale", "rate_gain_scale"), (1, 1)),
    **dict.fromkeys(("command_delay", "link_delay"), (0, 0)),
    **dict.fromkeys(("com_offset", "wind", "position_noise", "velocity_noise", "tilt_noise", "gyro_noise"), 0),
)


def small_trainer(task, robot=CRAZYFLIE, seed=0, device="cpu"):
    return Trainer(robot, Recipe.of(task, envs=16, steps=16 * 8 * 4, seed=seed, device=device))


def random_signals(steps=4, worlds=5):
    generator = torch.Generator().manual_seed(0)
    sizes = dict.fromkeys((*VECTORS, "imu_gyro"), 3) | {"imu_quat": 4}
    made = [
        {name: torch.randn(worlds, size, generator=generator) for name, size in sizes.items()} for _ in range(steps)
    ]
    return [signals | {"imu_quat": torch.nn.functional.normalize(signals["imu_quat"])} for signals in made]


@torch.no_grad()
def last_commands(policy, flight):
    state = torch.zeros(len(flight[0]["base_pos"]), policy.state_size)
    for signals in flight:
        commands, state = policy(signals, state)
    return torch.cat(list(commands.values()), dim=1)


def scrambled_policy(task):
    agent = small_trainer(task).agent
    scramble(agent)
    return agent.policy


def fly(environment, steps, action=(0, 0, 0, 0)):
    commands = environment.actuator(torch.tensor([action] * environment.worlds).float(), 0.0)[0]
    return [environment.step(commands) for _ in range(steps)][-1]


@TASKS
def test_neither_origin_nor_heading_nor_the_quaternions_sign_matters(task):
    policy, flight, rotations = scrambled_policy(task), random_signals(), Rotations()
    expected = last_commands(policy, flight)
    assert expected.std(dim=0).min() > 1e-4
    for degrees in (0, 90, 180):
        half = math.radians(degrees) / 2
        turn, shift = torch.tensor([[math.cos(half), 0, 0, math.sin(half)]]), torch.tensor([30.0, -20, 4])
        moved = [
            signals
            | {name: signals[name] @ rotations.matrix(turn)[0].T + shift * name.endswith("pos") for name in VECTORS}
            | {"imu_quat": rotations.multiply(turn.expand(5, 4), signals["imu_quat"]) * (-1) ** step}
            for step, signals in enumerate(flight)
        ]
        torch.testing.assert_close(last_commands(policy, moved), expected, atol=1e-4, rtol=0)


@TASKS
def test_a_mirrored_flight_gets_the_mirrored_commands(task):
    policy, flight = scrambled_policy(task), random_signals()
    signs = dict.fromkeys(VECTORS, (1, -1, 1)) | {"imu_gyro": (-1, 1, -1), "imu_quat": (1, -1, 1, -1)}
    mirrored = [{name: values * torch.tensor(signs[name]) for name, values in signals.items()} for signals in flight]
    commands = last_commands(policy, flight)
    expected = commands * torch.tensor([-1, 1, -1, 1]) if task.action == "rates" else commands.flip(1)
    torch.testing.assert_close(last_commands(policy, mirrored), expected, atol=1e-5, rtol=0)


def test_the_critics_mirror_is_that_of_the_physics():
    environment = Hover().simulate(CRAZYFLIE, 2, 0, EXACT, "light")
    environment.reset()
    motion, world = environment.engine.tensors()["motion"], environment.world
    motion[1, :13] = motion[0, :13] * torch.tensor([1, -1, 1, 1, -1, 1, -1, 1, -1, 1, -1, 1, -1])
    motion[1, 13:], world.centre[1] = motion[0, 13:].flip(0), world.centre[0]
    environment.step({"rotor_thrust": torch.tensor([[0.05, 0.06, 0.09, 0.07], [0.07, 0.09, 0.06, 0.05]])})
    first, second = environment.privileged()
    torch.testing.assert_close(Reflection(environment.privileged_mirror())(first), second, atol=1e-4, rtol=0)


def test_a_far_goal_looks_like_one_at_reach():
    policy, (signals,) = scrambled_policy(Hover()), random_signals(steps=1)
    near, at_reach, far = (
        last_commands(policy, [signals | {"goal_pos": signals["base_pos"] + torch.tensor([0.6, 0, 0.8]) * metres}])
        for metres in (0.25, Hover().reach, 300)
    )
    torch.testing.assert_close(far, at_reach)
    assert not torch.allclose(near, at_reach)


def test_the_observer_finds_a_payload():
    task = Hover(starts=dataclasses.replace(AT_REST, height=50), episode_seconds=10)
    varied = dataclasses.replace(EXACT, mass_scale=(1.1, 1.1))
    environment, observer = task.simulate(CRAZYFLIE, 1, 0, varied, "light"), task.observe(CRAZYFLIE)
    environment.reset()
    environment.world.leash.fill_(100)
    memory = torch.zeros(1, observer.memory_size)
    for _ in range(80):
        features, memory, _ = observer(fly(environment, 1).signals | {"last_action": torch.zeros(1, 4)}, memory)
    up, _, _, push = features[0, :12].split(3)
    assert up.tolist() == pytest.approx([0, 0, 1], abs=1e-3)
    assert push.tolist() == pytest.approx([0, 0, -9.81 * (1 - 1 / 1.1)], abs=0.07)


@pytest.mark.parametrize("task", [Hover(), Track(action="rates")], ids=["hover", "rates"])
def test_the_file_replays_a_flight_and_describes_its_vehicle(task, tmp_path):
    path, manifest = tmp_path / "policy.onnx", describe_policy(CRAZYFLIE, task, {}, 0)
    assert export_policy(scrambled_policy(task), CRAZYFLIE, task, manifest, path) < 1e-4
    policy = Policy(path)
    assert (policy.manifest.kind, policy.manifest.multirotor) == ("multirotor", CRAZYFLIE.craft.body)
    assert ("goal_vel" in policy.inputs, "rotor_thrust" in policy.outputs) == (task.name == "track", not task.action)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_two_and_two_iterations_equal_four_with_the_curriculum(device):
    task = Track(action="rates", episode_seconds=0.3, curriculum=1)
    whole, first, second = (small_trainer(task, seed=seed, device=device) for seed in (0, 0, 9))
    rows = [whole.iterate() for _ in range(4)]
    assert rows[0]["reward/precision"] == 0 < rows[-1]["reward/precision"]
    for _ in range(2):
        first.iterate()
    second.resume(copy.deepcopy(first.checkpoint()))
    assert [second.iterate() for _ in range(2)][-1]["reward"] == pytest.approx(rows[-1]["reward"], abs=1e-6)
    torch.testing.assert_close(second.agent.weights, whole.agent.weights)


def test_six_rotors_train(tmp_path):
    trainer = small_trainer(Hover(), hexacopter(tmp_path))
    assert math.isfinite(trainer.iterate()["reward"])
    assert last_commands(trainer.agent.policy, random_signals()).shape == (5, 6)


@pytest.mark.parametrize("value", [math.nan, 1e30])
def test_a_world_that_blows_up_is_counted_and_harms_nothing(value):
    trainer = small_trainer(Hover(action="rates"))
    trainer.iterate()
    trainer.environment.ended[0] = False
    trainer.environment.engine.tensors()["motion"][0, 7:13] = value
    assert trainer.iterate()["ended/diverged"] == 1
    assert trainer.iterate()["ended/diverged"] == 0
    assert all(values.isfinite().all() for values in trainer.agent.state_dict().values())


def test_starts_cover_their_ranges_and_the_ground():
    environment = Hover().simulate(CRAZYFLIE, 2000, 0, sim="light")
    environment.reset()
    environment.reset()
    world, (lag, delay, _) = environment.world, environment.world.hidden.T
    assert [0.13 * lag.min(), 0.13 * lag.max(), delay.max()] == pytest.approx([0.09, 0.16, 0.01], abs=5e-4)
    assert [world.strength.min(), world.strength.max()] == pytest.approx([0.97 / 1.06, 1.03 / 0.94], abs=0.005)
    grounded = world.height < 1e-6
    assert grounded.float().mean() == pytest.approx(0.15, abs=0.03)
    assert not world.state.rotor_speed[grounded].any()


@pytest.mark.parametrize(
    "change",
    [
        *(
            {name: (0.9, 0.9)}
            for name in ("mass_scale", "lag_scale", "rotor_strength", "drag_scale", "rate_gain_scale")
        ),
        *({name: (0.01, 0.01)} for name in ("command_delay", "link_delay")),
        *({name: 0.05} for name in ("com_offset", "wind")),
    ],
    ids=lambda change: next(iter(change)),
)
def test_each_setting_changes_the_flight(change):
    def flight(randomization):
        environment = Hover(action="rates", starts=AT_REST).simulate(CRAZYFLIE, 1, 0, randomization, "light")
        environment.reset()
        return fly(environment, 4, (0.5, 0.1, 0, 0)).signals["base_vel"]

    assert (flight(dataclasses.replace(EXACT, **change)) - flight(EXACT)).norm() > 1e-5


def test_optical_flow_drifts_sideways_as_its_velocity_is_wrong():
    environment = Hover(starts=AT_REST).simulate(CRAZYFLIE, 50, 0, dataclasses.replace(EXACT, flow_drift=0.1), "light")
    environment.reset()
    signals, state = fly(environment, 24).signals, environment.world.state
    wrong = signals["base_vel"] - state.base_vel
    assert wrong.abs().amax(dim=0).tolist() == pytest.approx([0.1, 0.1, 0], abs=0.01)
    torch.testing.assert_close(signals["base_pos"] - state.base_pos, 0.5 * wrong)


def test_the_tilted_trial_starts_at_thirty_degrees_and_any_heading():
    environment = TRIALS["tilted"].task(Hover()).simulate(CRAZYFLIE, 200, 0, EXACT, "light")
    environment.reset()
    assert environment.world.up[:, 2].acos().tolist() == pytest.approx([math.pi / 6] * 200, abs=1e-3)
    forward = Rotations().matrix(environment.world.state.base_quat)[:, :2, 0]
    for directions in (forward, environment.world.up[:, :2]):
        assert directions.sign().unique(dim=0).shape == (4, 2)


@pytest.mark.parametrize("name", ["eight", "eight-ramped"])
def test_the_figure_eight_is_two_metres_by_one_and_starts_at_a_standing_vehicle(name):
    task = TRIALS[name].task(Track())
    environment = task.simulate(CRAZYFLIE, 1, 0, EXACT, "light")
    first, world, goals = environment.reset().signals, environment.world, []
    assert (first["goal_pos"] - first["base_pos"]).norm() + first["base_vel"].norm() < 1e-5
    for _ in range(400):
        world.age += 1
        world.move_goal(task.goal.ramp_seconds)
        goals.append(torch.cat([world.goal[0], world.goal_vel[0]]))
    position, velocity = torch.stack(goals).split(3, dim=1)
    assert (position.amax(dim=0) - position.amin(dim=0)).tolist() == pytest.approx([2, 1, 0], abs=1e-3)
    torch.testing.assert_close(position[110], position[110 + 275], atol=1e-3, rtol=0)
    torch.testing.assert_close((position[2:] - position[:-2]) * 25, velocity[1:-1], atol=5e-3, rtol=0)


def test_worlds_under_shared_dice_sense_alike():
    environment = Hover().simulate(CRAZYFLIE, 6, seed=0)
    with environment.dice.shared(3):
        signals = environment.reset().signals
    values = torch.cat(list(signals.values()), dim=1)
    torch.testing.assert_close(values[[0, 3]], values[[2, 4]], atol=1e-5, rtol=0)
    assert (values[2] - values[3]).abs().max() > 1e-4
