import dataclasses
import math

import pytest
import torch
from torch import nn

from robotrl.engines.lidar import gaps_to
from robotrl.errors import InputError
from robotrl.learn.widening import widen
from robotrl.networks.mlp import Reflection
from robotrl.networks.navigation import scan_mirror, seen_from
from robotrl.networks.policy import PolicyModule
from robotrl.robots.description import load_robot
from robotrl.tasks.navigation.crowd import Crowd
from robotrl.tasks.navigation.navigate import Navigate
from robotrl.tasks.navigation.people import PeopleSettings
from robotrl.tasks.navigation.randomization import DriveRandomization
from tests.support.bodies import cart
from tests.support.learners import tiny_learner
from tests.support.training import scramble

BURGER = load_robot("turtlebot3")
EXACT = DriveRandomization(
    **dict.fromkeys(("distance_error", "heading_drift", "range_noise", "dropped_beams", "neighbor_noise"), 0)
)


def bare_policy(task):
    return PolicyModule(task.observe(BURGER), nn.Identity(), nn.Identity(), task.act(BURGER))


def under_way(task, worlds=8, randomization=None, steps=3, twist=(0.1, 0.5)):
    environment = task.simulate(BURGER, worlds, 0, randomization, "light")
    step = environment.reset()
    for _ in range(steps):
        step = environment.step({"base_twist": torch.tensor(twist).expand(worlds, -1)})
    return environment, step


def features(policy, signals):
    return policy.observe(signals, torch.zeros(len(signals["scan"]), policy.state_size)).features


def test_the_features_know_neither_the_origin_nor_the_heading_of_odometry():
    signals, policy, angle = under_way(Crowd())[1].signals, bare_policy(Crowd()), 2.0
    axis, shift = torch.tensor([math.cos(angle), -math.sin(angle)]), torch.tensor([-80.0, 55])
    moved = {name: values.clone() for name, values in signals.items()}
    people = moved["neighbors"]
    for place in (moved["base_pos"][:, :2], moved["goal_pos"][:, :2], people[..., :2]):
        place[:] = seen_from(axis, place) + shift
    for velocity in (moved["base_vel"][:, :2], people[..., 3:5]):
        velocity[:] = seen_from(axis, velocity)
    people *= people[..., 6:].clone()
    half = signals["imu_quat"][:, 3].atan2(signals["imu_quat"][:, 0]) + angle / 2
    moved["imu_quat"][:, 0], moved["imu_quat"][:, 3] = -half.cos(), -half.sin()
    torch.testing.assert_close(features(policy, moved), features(policy, signals), atol=2e-3, rtol=0)


def test_the_mirror_of_the_features_is_that_of_the_world():
    signals, policy = under_way(Crowd())[1].signals, bare_policy(Crowd())
    signs = {"imu_quat": [1, -1, 1, -1], "imu_gyro": [-1, 1, -1], "neighbors": [1, -1, 1, 1, -1, 1, 1]}
    names = set(policy.inputs) - {"scan"}
    mirrored = {name: signals[name] * torch.tensor(signs.get(name, [1, -1, 1])) for name in names}
    mirrored["scan"] = Reflection(scan_mirror(48))(signals["scan"])
    wanted = Reflection(policy.features)(features(policy, signals))
    torch.testing.assert_close(features(policy, mirrored), wanted, atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("goal", "twist"), [((2, 0), (0.22, 0)), ((0, 2), (0, 2)), ((-2, 0), (-0.11, 0)), ((0, 0), (0, 0))]
)
def test_in_the_open_an_action_of_zero_heads_for_the_goal_and_stands_there(goal, twist):
    policy, zeros = bare_policy(Navigate()), torch.zeros(1, 3)
    signals = dict.fromkeys(("base_pos", "base_vel", "imu_gyro"), zeros) | {"scan": torch.full((1, 48), math.inf)}
    signals |= {"imu_quat": torch.eye(4)[:1], "goal_pos": torch.tensor([[*goal, 0.0]])}
    seen = policy.observe(signals, torch.zeros(1, policy.state_size))
    assert seen.features.isfinite().all()
    assert policy.act(seen, zeros[:, :2])[0]["base_twist"][0].tolist() == pytest.approx(twist, abs=0.01)


def standing(ranges, goal=(3.0, 0, 0), people=()):
    """At the origin, facing along x."""
    signals = dict.fromkeys(("base_pos", "base_vel", "imu_gyro"), torch.zeros(1, 3))
    rows = torch.tensor([[*people, *[[0.0] * 7] * (4 - len(people))]])
    signals |= {"imu_quat": torch.eye(4)[:1], "goal_pos": torch.tensor([goal]), "neighbors": rows}
    return signals | {"scan": torch.tensor([ranges])}


@pytest.mark.parametrize("side", [1, -1])
def test_the_rule_makes_for_a_doorway_and_not_for_a_dropped_beam(side):
    ranges = [1.0] * 48
    ranges[0] = 3.5
    for beam in range(6, 11):
        ranges[side * beam] = 3.5
    ahead, left = features(bare_policy(Navigate()), standing(ranges))[0, 2:4].tolist()
    assert 45 < side * math.degrees(math.atan2(left, ahead)) < 75


def test_the_rule_swerves_for_someone_who_will_cross_its_way_and_not_for_one_who_has():
    def opening(speed):
        crossing = [0.7, 0.6, 0, 0, speed, 0, 1]
        return features(bare_policy(Crowd()), standing([3.5] * 48, people=[crossing]))[0, 2]

    assert opening(-0.2) < 0.9 < 0.99 < opening(0.2)


def test_the_network_cannot_hold_a_lost_robot_still_and_a_new_goal_makes_it_forget():
    policy, speeds = bare_policy(Navigate()), []
    state = torch.zeros(1, policy.state_size)
    for step in range(61):
        seen = policy.observe(standing([3.5] * 48, (3.0 + step / 100 if step < 60 else 5.0, 0, 0)), state)
        commands, state = policy.act(seen, -0.999 * seen.features[:, 2:4])
        speeds.append(commands["base_twist"][0, 0].item())
    assert max(speeds[:10]) < 0.001 and speeds[59] == pytest.approx(0.22, abs=0.005) and speeds[60] < 0.001


def test_no_action_asks_too_much_of_a_wheel():
    twist = Navigate().act(BURGER)(3 * torch.randn(500, 2, generator=torch.Generator().manual_seed(0)), 0.0)[0]
    assert (twist["base_twist"].abs() @ torch.tensor([1, 0.08])).max() == pytest.approx(0.22, abs=1e-5)


def goal_error(environment, step):
    """Between where the robot is told that its goal lies, and where it does."""
    world, signals = environment.world, step.signals
    yaw = 2 * signals["imu_quat"][:, 3].atan2(signals["imu_quat"][:, 0])
    told = seen_from(torch.stack([yaw.cos(), yaw.sin()], 1), (signals["goal_pos"] - signals["base_pos"])[:, :2])
    return (told - seen_from(world.heading, world.goal - world.pos)).norm(dim=1)


def test_odometry_starts_far_away_and_drifts():
    environment, step = under_way(Navigate(), randomization=EXACT, steps=40, twist=(0.02, 0.5))
    assert step.signals["base_pos"].norm(dim=1).median() > 20 and goal_error(environment, step).max() < 0.005
    for drift in ({"heading_drift": 0.02}, {"distance_error": 0.5}):
        drifting = under_way(Navigate(), 8, dataclasses.replace(EXACT, **drift), 40, (0.02, 0.5))
        assert goal_error(*drifting).max() > 0.015


def test_a_beam_with_no_return_reads_the_range():
    environment, step = under_way(Navigate(scan_range=2), 32, dataclasses.replace(EXACT, dropped_beams=0.1), 0)
    near, scan = environment.world.scan < 2, step.signals["scan"]
    assert (scan[~near] == 2).all() and (scan[near] == 2).float().mean() == pytest.approx(0.1, abs=0.04)


def test_driving_straight_ends_in_a_collision_or_at_the_goal():
    task = Navigate(rooms=Crowd.rooms)
    (environment, _), ends = under_way(task, 16, steps=0), torch.zeros(2)
    world = environment.world
    for _ in range(130):
        bearing = nn.functional.normalize(seen_from(world.heading, world.goal - world.pos))
        step = environment.step({"base_twist": bearing * torch.tensor([0.22, 2])})
        assert torch.equal(step.succeeded, world.distance < 0.25) and torch.equal(step.succeeded, step.timed_out)
        assert torch.equal(step.failed, world.scan.amin(dim=1) < 0.124) and not (step.failed & step.fresh).any()
        ends += torch.stack([step.succeeded, step.failed]).sum(dim=1)
    assert ends.min() > 1
    assert 0 < environment.scores()["success_rate"] == environment.scores()["success"] < 1


def test_worlds_can_share_a_start_among_people():
    environment, _ = under_way(Crowd(), steps=0)
    with environment.dice.shared(4):
        environment.reset()  # it chooses the next one's rooms
        environment.reset()
    people = environment.world.people.state
    torch.testing.assert_close(people[[0, 4]], people[[3, 7]])
    assert not torch.allclose(people[3], people[4])


def test_people_walk_and_keep_clear_of_one_another_and_the_furniture():
    environment, _ = under_way(Crowd(people=PeopleSettings(count=12)), steps=0)
    world, people, seen = environment.world, environment.world.people, []
    assert world.people_gaps.min() > 0.5
    for _ in range(150):
        people.step(world.furniture, world.spots, environment.dice, 0.2)
        apart = (torch.cdist(people.pos, people.pos) + 9 * torch.eye(12)).amin(dim=2)
        walls = gaps_to(world.furniture, *people.pos.permute(2, 1, 0)).length.amin(dim=0).T
        seen.append(torch.stack([apart, walls, people.vel.norm(dim=2)]).flatten(1))
    apart, walls, speed = torch.cat(seen, dim=1)
    assert (apart < 0.4).float().mean() < 0.003 and (walls < 0.2).float().mean() < 0.01
    assert speed.median() > 0.14 and speed.max() < 0.301


@pytest.mark.parametrize(("people", "rows"), [(2, 4), (12, 4)])
def test_neighbors_are_the_nearest_people_and_then_zeros(people, rows):
    environment, step = under_way(Crowd(people=PeopleSettings(count=people), neighbors=rows), randomization=EXACT)
    world, told = environment.world, step.signals["neighbors"]
    true = nn.functional.pad((world.people.pos - world.pos[:, None]).norm(dim=2), (0, rows), value=9)
    true = true.sort().values[:, :rows]
    assert torch.equal(told[..., 6] == 1, true < 3.5) and not told[true >= 3.5].any()
    distance = (told[..., :3] - step.signals["base_pos"][:, None]).norm(dim=2)
    torch.testing.assert_close(distance[true < 3.5], true[true < 3.5], atol=1e-4, rtol=0)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_through_attention_and_memory_a_sample_scores_as_it_was_drawn(precision):
    learner = tiny_learner("crowd", precision=precision)
    scramble(learner.agent)
    batch = learner.ppo.prepare(learner.collector.collect()[0])
    scored = learner.agent.actor.score(learner.ppo.actor_inputs(batch), batch.action)
    assert (scored.log_likelihood - batch.log_likelihood).abs().median() < 1e-3


def test_crowd_can_start_from_navigate_and_grow_from_itself():
    def twist(agent, signals):
        return agent.policy(signals, torch.zeros(8, agent.policy.state_size))[0]["base_twist"]

    signals, source = under_way(Crowd(neighbors=8))[1].signals, tiny_learner("navigate")
    source.iterate()
    scramble(source.agent)
    crowd, wider = tiny_learner("crowd"), tiny_learner("crowd", Crowd(neighbors=8), seed=1)
    nearest = signals | {"neighbors": signals["neighbors"][:, :4]}
    widen(crowd.agent, source.checkpoint())
    alone = signals | {"neighbors": torch.zeros(8, 4, 7)}  # or the rule would swerve for them
    torch.testing.assert_close(twist(crowd.agent, alone), twist(source.agent, signals))
    scramble(crowd.agent)
    widen(wider.agent, crowd.checkpoint())
    signals["neighbors"][:, 4:] = 0
    torch.testing.assert_close(twist(wider.agent, signals), twist(crowd.agent, nearest))


def test_the_rooms_grow_with_the_robot_and_one_without_odometry_is_refused(tmp_path):
    robot = cart(tmp_path / "cart")
    task = Crowd().for_robot(robot)
    assert task.rooms.side == (6.36, 8.49) and task.people.radius == 0.283
    assert (task.rooms.crates, task.rooms.divided, task.people.count) == (2, False, 6)
    learner = tiny_learner("navigate")
    with pytest.raises(InputError, match="the signal 'base_pos', which cart does not have"):
        type(learner)(robot, learner.recipe)
