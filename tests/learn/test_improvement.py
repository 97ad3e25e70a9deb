"""Returns, weights and the gate, on a toy: a point that must end near zero, and sees only where it is."""

import dataclasses
import math

import pytest
import torch

from robotrl.errors import InputError
from robotrl.learn.critics import Dynamics, Value
from robotrl.learn.experience import Episode, Experience, split
from robotrl.learn.gate import Gate, Verdict
from robotrl.learn.improvement import ImprovementRecipe, Improver
from robotrl.learn.machine import seeded
from tests.support.learners import imitated

CPU, STEPS, STRIDE = torch.device("cpu"), 16, 0.15


def episode(length, success, taken_over=(), demonstrated=False, sizes=(1, 1)):
    takeover = torch.zeros(length, dtype=torch.bool)
    takeover[list(taken_over)] = True
    return Episode(*(torch.randn(length, size) for size in sizes), takeover, success, demonstrated)


def test_only_the_step_before_a_takeover_is_penalised_and_nothing_leaks_between_episodes():
    episodes = [episode(6, 1.0, (2, 3, 5)), episode(2, 0.0, (0,)), episode(3, math.nan), episode(3, 1.0)]
    lived = Experience(episodes, 2, CPU)
    assert lived.before_takeover.nonzero().ravel().tolist() == [1, 4]
    assert lived.unaided.tolist() == [True] * 2 + [False] * 6 + [True] * 6
    returns = lived.returns(None, penalty=2.0)
    discount = float(returns[-2])
    rewards = returns[:5] - discount * returns[1:6]
    assert 0 < discount < 1 and rewards.tolist() == pytest.approx([0, -2, 0, 0, -2], abs=1e-6)
    assert returns[5:11].tolist() == [1, 0, 0, 0, 0, 0]
    assert lived.returns(torch.full((14,), 0.3), 2.0)[[5, 7, 10]].tolist() == pytest.approx([1, 0, 0.3])
    assert lived.chunks(torch.tensor([5])).tolist() == [[episodes[0].actions[-1].item()] * 2]


def test_the_policys_own_episodes_are_held_out_and_stay_so_as_more_come():
    numbered = [episode(3, index % 2)._replace(actions=torch.full((3, 1), float(index))) for index in range(200)]
    first, second = numbered[:100], numbered[100:]
    others = [episode(3, 1.0, demonstrated=True), episode(3, math.nan)]
    training, held_out = split([*others, *first], 0.2, seed=0)
    assert len(training) == 82 and sum(each.success for each in held_out) == 10
    assert not set(map(id, held_out)) & set(map(id, training + others))
    assert len(set(map(id, held_out)) & set(map(id, split(second + first, 0.2, seed=0)[1]))) >= 14


@pytest.mark.parametrize(
    ("marks", "words"),
    [([math.nan] * 20, "none of the policy's 20 episodes is marked"), ([1.0] * 20, "and 0 failed"), ([], "only demon")],
)
def test_data_that_cannot_tell_better_from_worse_is_refused(marks, words):
    with pytest.raises(InputError, match=words):
        split([episode(3, 1.0, demonstrated=True), *(episode(3, mark) for mark in marks)], 0.2, 0)


@dataclasses.dataclass
class Homing:
    gain: float

    def plan(self, x, noise):
        return (-self.gain * x + 0.5 * noise).clamp(-1, 1)


def wanderings(count):
    x, inputs, actions = torch.randn(count, 1), [], []
    for _ in range(STEPS):
        inputs.append(x)
        actions.append(Homing(0.1).plan(x, torch.randn(count, 1)))
        x = x + STRIDE * actions[-1]
    rows = zip(torch.stack(inputs, 1), torch.stack(actions, 1), (x[:, 0].abs() < 0.6).tolist(), strict=True)
    return [Episode(seen, done, torch.zeros(STEPS, dtype=torch.bool), float(near), False) for seen, done, near in rows]


def gate_for(episodes):
    training, held_out = episodes[50:], episodes[:50]
    lived, dice, value, dynamics = Experience(training, 1, CPU), torch.Generator(), Value(1), Dynamics(1, 1)
    value.fit(lived, 1.0, 60, dice)
    dynamics.fit(lived, 40, dice)
    return Gate(held_out, 1, value, dynamics)


def test_the_gate_passes_only_a_better_policy_and_none_on_shuffled_outcomes():
    with seeded(0):
        episodes, old = wanderings(150), Homing(0.1)
        gate = gate_for(episodes)
        marks = [episodes[index].success for index in torch.randperm(len(episodes))]
        fooled = gate_for([each._replace(success=mark) for each, mark in zip(episodes, marks, strict=True)])
    better, same, worse = (gate.judge(old, Homing(gain), 1) for gain in (1.0, 0.1, -0.5))
    assert better.accepted and better.explained().startswith("Took the new policy")
    assert worse.trusted and worse.gain < 0 and not worse.accepted and not same.accepted
    assert "not clearly better" in worse.explained()
    blind = fooled.judge(old, Homing(1.0), 1)
    assert blind.ranking < blind.ranking_needed - 0.05 and not blind.accepted
    assert "no estimate can be trusted" in blind.explained()


def test_a_gain_counts_only_beyond_its_error_and_with_a_value_function_that_ranks():
    verdict = Verdict(good=10, bad=10, ranking=0.9, ranking_needed=0.76, gain=0.003, gain_error=0.002)
    assert verdict.accepted
    assert not verdict._replace(gain=0.001).accepted and not verdict._replace(ranking=0.7, gain=1.0).accepted


def test_what_led_to_a_failure_or_a_takeover_is_not_imitated_and_the_rescue_is():
    saved = imitated()
    sizes = len(saved.planner().normalizer.mean), 6
    episodes = [episode(6, index % 2, sizes=sizes) for index in range(16)]
    episodes += [episode(6, 1.0, (3, 4), sizes=sizes) for _ in range(20)]
    learner = Improver(saved, episodes, ImprovementRecipe(critic_steps=2, demonstration_share=0.3, device="cpu"))
    lived, weights = learner.lived, learner.weights
    rescued = torch.isin(lived.episode, lived.episode[lived.by_hand])
    assert not weights[lived.success == 0].any() and not weights[rescued & lived.unaided].any()
    assert weights[lived.by_hand].sum().item() == pytest.approx(0.3)
    assert weights[(lived.success == 1) & ~lived.by_hand & ~(rescued & lived.unaided)].all()
