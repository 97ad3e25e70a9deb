import dataclasses
import math

import pytest
import torch

from robotrl.engines import CPU
from robotrl.errors import InputError
from robotrl.learn.agent import new_agent
from robotrl.learn.machine import seeded
from robotrl.learn.ppo import PpoSettings
from robotrl.networks.mlp import Reflection
from robotrl.networks.rotations import Rotations
from robotrl.robots.description import load_robot
from robotrl.robots.extent import body_radius
from robotrl.robots.symmetry import SCALAR
from robotrl.tasks.dice import Dice
from robotrl.tasks.flight.starts import Starts
from robotrl.tasks.swarm.randomization import SwarmRandomization
from robotrl.tasks.swarm.rooms import Room
from robotrl.tasks.swarm.task import Swarm
from tests.support.flight import CRAZYFLIE
from tests.support.learners import tiny_learner
from tests.support.training import scramble

AT_REST = Starts(height=1.0, distance=(0, 0), far_share=0, tilt=(0, 0), speed=0, spin=0, ground_share=0)
PROMPT = SwarmRandomization(neighbor_delay=(0, 0), neighbor_noise=0, neighbor_velocity_noise=0)


def rooms_of(worlds, conditions=PROMPT, **room):
    environment = Swarm(starts=AT_REST, room=Room(**room)).simulate(CRAZYFLIE, worlds, 0, conditions, "light")
    return environment, environment.reset()


def hover(environment, steps=1):
    return [environment.step(environment._idle_commands()) for _ in range(steps)][-1]


def motion_of(environment):
    """Each world's position, attitude, velocity and so on, to write to."""
    return environment.engine.tensors()["motion"]


@pytest.mark.parametrize("changes", [{}, {"drones": 32}, {"drones": 5, "cells": 5}, {"density": (0.8, 0.8)}])
def test_starts_and_goals_are_clear_of_pillars_and_of_each_other(changes):
    room = Room(**changes)
    starts, goals, pillars = room.draw(Dice(0, CPU), 200, ripeness=1)
    counts = pillars[..., 3].sum(dim=1)
    assert round(room.density[0] * room.cells**2) <= counts.min() <= counts.max() <= room.most_pillars
    for places in (starts, goals[..., :2]):
        gaps = torch.cdist(places, pillars[..., :2]) - pillars[:, None, :, 2] + 9 * (1 - pillars[:, None, :, 3])
        apart = torch.cdist(places, places) + 9 * torch.eye(room.drones)
        assert min(gaps.min(), apart.min() / 2) > room.least_clearance - 1e-3
        assert places.abs().max() < room.half_width


def test_in_a_swap_each_drones_goal_is_anothers_start_across_the_middle():
    starts, goals, _ = Room(swap_share=1, huddle_share=0).draw(Dice(0, CPU), 50, ripeness=1)
    assert torch.equal(goals[:, ::2, :2], starts[:, 1::2]) and torch.equal(goals[..., :2], -starts)
    assert starts.norm(dim=2).min() > 2


def test_a_huddle_keeps_to_the_middle():
    starts, goals, _ = Room(huddle_share=1, density=(0, 0)).draw(Dice(0, CPU), 50, ripeness=1)
    assert max(starts.abs().max(), goals[..., :2].abs().max()) < 2


def test_the_curriculum_adds_pillars():
    environment, counts = rooms_of(8, density=(0.25, 0.25))[0], []
    for progress in (0, 1):
        environment.set_progress(progress)
        environment.reset()
        counts.append(environment.world.pillars[0, :, 3].sum())
    assert counts == [5, 16]


def test_what_does_not_fit_is_refused():
    with pytest.raises(InputError, match="60 drones and 19 pillars need 79 cells"):
        Room(drones=60)
    with pytest.raises(InputError, match=r"x500 has a radius of .* raise --task.room.cell"):
        Swarm(room=Room(cell=1.2)).simulate(load_robot("x500"), 2, 0, sim="light")
    assert [Swarm().loaded(load_robot(name)).room.cell for name in ("crazyflie", "x500")] == [1, 2]


@pytest.mark.parametrize(("worlds", "drones"), [(1, 8), (7, 3), (27, 12)])
def test_a_drone_is_told_of_the_nearest_in_its_own_room(worlds, drones):
    environment, step = rooms_of(worlds, drones=drones, density=(0, 0.2))
    state = environment.world.state
    for own, here in enumerate(state.base_pos):
        others = [other for other in range(worlds) if other != own and other // drones == own // drones]
        others.sort(key=lambda other: (state.base_pos[other] - here).norm())
        pillars = [row for row in environment.world.pillars[own] if row[3]]
        pillars.sort(key=lambda row: (row[:2] - here[:2]).norm() - row[2])
        rows = [torch.cat([state.base_pos[other], state.base_vel[other], torch.ones(1)]) for other in others]
        for name, nearest in (("neighbors", rows), ("obstacles", pillars)):
            told = step.signals[name][own]
            torch.testing.assert_close(told, torch.stack([*nearest, *torch.zeros_like(told)][:6]))
        assert torch.equal(environment.world.pillars[own], environment.world.pillars[own // drones * drones])


def test_neighbours_are_heard_late():
    environment, _ = rooms_of(2, dataclasses.replace(PROMPT, neighbor_delay=(0.1, 0.1)))
    motion_of(environment)[1, 7] = 1.0
    steps = [(hover(environment), environment.world.state.base_pos[1].clone()) for _ in range(8)]
    torch.testing.assert_close(steps[-1][0].signals["neighbors"][0, 0, :3], steps[-6][1])


@pytest.mark.parametrize(("gap", "touches"), [(-0.005, True), (0.005, False)])
def test_a_touch_is_an_overlap_of_the_propellers_reach_and_is_remembered(gap, touches):
    environment, _ = rooms_of(4, drones=4, density=(0.02, 0.02))
    world, motion, radius = environment.world, motion_of(environment), body_radius(CRAZYFLIE)
    assert radius == pytest.approx(0.071, abs=1e-3)
    places, pillar = motion[:, :3].clone(), world.pillars[0, 0]
    motion[1, :3] = motion[0, :3] + torch.tensor([2 * radius + gap, 0, 0])
    motion[2, :2] = pillar[:2] + torch.tensor([0, pillar[2] + radius + gap])
    first, second = hover(environment), hover(environment)
    assert first.rewards["collision"].bool().tolist() == [touches] * 3 + [False]
    assert not second.rewards["collision"].any() and bool(first.reward[0] < -10) == touches
    motion[:, :3] = world.centre[:] = places
    environment.last_age.zero_()
    assert hover(environment).succeeded.tolist() == [not touches] * 3 + [True]
    assert world.touched.tolist() == [[touches, False], [touches, False], [False, touches], [False, False]]
    assert not hover(environment).rewards["contact"].any() and not world.touched.any()


def test_of_two_close_passes_the_one_that_keeps_right_costs_less():
    environment, _ = rooms_of(4, drones=2, density=(0, 0))
    motion = motion_of(environment)
    motion[:, 0], motion[:, 7] = torch.tensor([0.0, 1, 0, 1]), torch.tensor([1.0, -1, 1, -1])
    motion[:, 1] = torch.tensor([-0.1, 0.1, 0.1, -0.1])
    costs = -hover(environment).rewards["keep_right"]
    assert 0 < 2 * costs[:2].max() < costs[2:].min()


def test_a_drone_that_fails_begins_again_in_its_room_and_rooms_time_out_whole():
    environment, _ = rooms_of(6, drones=3)
    world, motion = environment.world, motion_of(environment)
    pillars, goals, start = world.pillars.clone(), world.goal.clone(), motion[1, :3].clone()
    motion[1, 0] = 5.1
    assert hover(environment).failures["strayed"].tolist() == [False, True, False, False, False, False]
    assert hover(environment).fresh.sum() == 1 and (motion[1, :3] - start).norm() < 0.01
    assert torch.equal(world.pillars, pillars) and torch.equal(world.goal, goals)
    environment.last_age[4] = 0
    assert hover(environment).timed_out.tolist() == [False] * 3 + [True] * 3
    hover(environment)
    assert (world.pillars == pillars).all(dim=(1, 2)).tolist() == [True] * 3 + [False] * 3


@pytest.mark.parametrize("sparse", [True, False])
def test_a_training_replays_a_room_from_before_its_collision_once(sparse):
    task = Swarm(starts=AT_REST, room=Room(drones=2, density=(0, 0)), replay_share=1, episode_seconds=1000)
    environment = task.simulate(CRAZYFLIE, 4, 0, PROMPT, "light")
    environment.engine.sparse_rows = sparse
    environment.reset()
    environment.stagger()
    motion, buffer, seen = motion_of(environment), environment.replay.buffer, []
    for count in range(105):  # three beats, with a collision before the last
        motion[:, :13] = torch.tensor([0, 0, 1, 1, *[0] * 9])
        motion[:, 0], motion[:, 1] = count / 100, torch.tensor([0, 1, 2, 3 if count < 100 else 2])
        hover(environment)
        seen.append(motion[2:, :3].clone())
    assert buffer.weight.sum() == 1
    goals = environment.world.goal[2:].clone()
    environment.reset()
    torch.testing.assert_close(motion[:, :3], seen[34].repeat(2, 1), atol=0.005, rtol=0)
    assert torch.equal(environment.world.goal, goals.repeat(2, 1))
    motion[1, :3] = motion[0, :3]
    environment.tick.fill_(34)
    hover(environment)
    assert environment.world.touched.any() and buffer.weight.sum() == 1


def test_a_resumed_training_goes_on_as_if_never_stopped():
    whole, resumed = (tiny_learner("swarm", rollout_steps=2) for _ in range(2))
    whole.iterate()
    resumed.resume(whole.checkpoint())
    for learner in (whole, resumed):
        learner.iterate()
    assert torch.equal(whole.agent.weights, resumed.agent.weights)


@pytest.fixture(scope="module")
def policy():
    with seeded(0):
        agent = new_agent(CRAZYFLIE, Swarm(), PpoSettings(hidden=(16,), critic_hidden=(2,)), SCALAR, True, CPU)
    scramble(agent)
    return agent.policy


@pytest.fixture(scope="module")
def signals():
    """The first drone is below its goal, which then gives it no direction."""
    seen = Swarm(room=Room(huddle_share=1)).simulate(CRAZYFLIE, 8, 0, sim="light").reset().signals
    seen["goal_pos"][0] = seen["base_pos"][0] + torch.tensor([0, 0, 0.2])
    seen["goal_pos"].lerp_(seen["base_pos"], 0.8)  # or the rates would be at their limit
    return seen


@torch.no_grad()
def commands_for(policy, signals):
    commands, _ = policy(signals, policy(signals, torch.zeros(8, policy.state_size))[1])
    return torch.cat(list(commands.values()), dim=1)


def transformed(signals, matrix, shift):
    def points(rows):
        return rows @ matrix[: rows.shape[-1], : rows.shape[-1]].T + shift[: rows.shape[-1]]

    (pos, vel, used), obstacles = signals["neighbors"].split([3, 3, 1], dim=2), signals["obstacles"]
    return signals | {
        **{name: points(signals[name]) for name in ("base_pos", "goal_pos")},
        "base_vel": signals["base_vel"] @ matrix.T,
        "neighbors": torch.cat([points(pos), vel @ matrix.T, used], dim=2) * used,
        "obstacles": torch.cat([points(obstacles[..., :2]), obstacles[..., 2:]], dim=2) * obstacles[..., 3:],
    }


def test_neither_origin_nor_heading_nor_the_order_of_rows_matters(policy, signals):
    turn, rotations = torch.tensor([[math.cos(1), 0, 0, math.sin(1)]]), Rotations()
    moved = transformed(signals, rotations.matrix(turn)[0], torch.tensor([30.0, -20, 0]))
    moved["imu_quat"] = -rotations.multiply(turn.expand(8, 4), signals["imu_quat"])
    moved |= {name: moved[name].flip(1) for name in ("neighbors", "obstacles")}
    torch.testing.assert_close(commands_for(policy, moved), commands_for(policy, signals), atol=2e-3, rtol=0)


def test_a_mirrored_room_gets_the_mirrored_commands_but_for_the_preferred_side(policy, signals, monkeypatch):
    mirrored = transformed(signals, torch.diag(torch.tensor([1.0, -1, 1])), torch.zeros(3))
    for name, signs in {"imu_gyro": (-1, 1, -1), "imu_quat": (1, -1, 1, -1)}.items():
        mirrored[name] = signals[name] * torch.tensor(signs)
    expected = commands_for(policy, signals) * torch.tensor([-1, 1, -1, 1])
    assert (commands_for(policy, mirrored) - expected).abs().max() > 0.01
    monkeypatch.setattr(policy.observer, "hand", -1.0)
    torch.testing.assert_close(commands_for(policy, mirrored), expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize("name", ["neighbors", "obstacles"])
def test_a_body_counts_only_within_sight(policy, signals, name):
    alone = signals | {each: torch.zeros_like(signals[each]) for each in ("neighbors", "obstacles")}
    far = signals[name].clone()
    far[..., 0] += 20
    torch.testing.assert_close(commands_for(policy, alone | {name: far}), commands_for(policy, alone))
    assert (commands_for(policy, alone | {name: signals[name]}) - commands_for(policy, alone)).abs().max() > 0.01


def test_the_network_is_no_part_of_the_attitude_loop(policy, signals):
    state = policy(signals, torch.zeros(8, policy.state_size))[1]
    tipped = signals | {name: signals[name] + 0.1 for name in ("imu_quat", "imu_gyro")}
    assert torch.equal(policy.observe(tipped, state).features, policy.observe(signals, state).features)


def test_the_critics_mirror_is_that_of_the_room():
    exact = dataclasses.replace(PROMPT, **dict.fromkeys(("lag_scale", "rate_gain_scale"), (1, 1)))
    exact = dataclasses.replace(exact, link_delay=(0, 0), command_delay=(0, 0))
    environment = Swarm(room=Room(drones=4, huddle_share=1)).simulate(CRAZYFLIE, 8, 0, exact, "light")
    environment.reset()
    motion, world = motion_of(environment), environment.world
    motion[4:, :13] = motion[:4, :13] * torch.tensor([1, -1, 1, 1, -1, 1, -1, 1, -1, 1, -1, 1, -1])
    world.goal[4:] = world.goal[:4] * torch.tensor([1, -1, 1])
    world.pillars[4:] = world.pillars[:4] * torch.tensor([1, -1, 1, 1])
    world.update(world.state, world.action, 1.0, 1.3)
    first, second = environment.privileged().split(4)
    differing = (Reflection(environment.privileged_mirror())(first) - second).abs().amax(dim=0) > 1e-4
    assert second[:, differing].tolist() == [[1]] * 4  # the hand
