"""Ranks as threads of this process, joined by gloo."""

import copy
import dataclasses
import os

import psutil
import pytest
import torch
import torch.distributed as dist

from robotrl.engines.graphs import Graphs
from robotrl.errors import InputError
from robotrl.learn.launch import name_attempt, share_cores
from robotrl.learn.machine import take_device
from robotrl.learn.ranks import Ranks
from robotrl.learn.trainer import Trainer
from robotrl.networks.normalizer import Moments
from tests.support.devices import OperationRecorder
from tests.support.learners import tiny_learner
from tests.support.ranks import assert_like_one_process, evidence_of, learned, threaded_ranks, together, uneven_learner


def team(name, size=2, **recipe):
    return [uneven_learner(name, ranks, **recipe) for ranks in threaded_ranks(size)]


def train(trainers, iterations):
    return together(lambda trainer: [trainer.iterate() for _ in range(iterations)][-1], trainers)


def hand_over(old, new):
    checkpoint = copy.deepcopy(together(Trainer.checkpoint, old)[0])
    for trainer in new:
        trainer.resume(checkpoint)


@pytest.mark.parametrize("name", ["walk", "reinflow", "flow-sde", "grpo", "gru", "encoder"])
def test_two_ranks_have_the_gradient_and_statistics_of_one_process_with_their_joint_batch(name):
    trainers = team(name)
    trainers[1].agent.weights += 1e-3  # as another kind of processor might begin
    assert_like_one_process(name, *together(evidence_of, trainers))


def test_pooling_keeps_a_small_variance_beside_a_large_mean_and_allows_a_rank_with_no_rows():
    x = 100 + 0.01 * torch.randn(30, 2, generator=torch.Generator().manual_seed(0))
    weights = torch.stack([torch.arange(30) < 8, torch.arange(30) >= 8, torch.zeros(30)])
    for (pooled,) in together(lambda ranks: ranks.pool(Moments.of(x, weights[ranks.rank])), threaded_ranks(3)):
        torch.testing.assert_close(pooled, (torch.tensor(30.0), x.mean(0), x.var(0, correction=0)), atol=0, rtol=0.01)


def test_steps_figures_and_the_curriculum_are_of_all_worlds():
    trainers = team("hover")
    row = train(trainers, 2)[0]
    rollouts = [trainer.collector.rollout for trainer in trainers]
    assert row["steps"] == 2 * 9 * 4
    assert row["reward"] == pytest.approx(torch.cat([rollout.reward for rollout in rollouts], dim=1).mean().item())
    assert [trainer.environment.world.progress for trainer in trainers] == [9 * 4 / trainers[0].total_steps] * 2
    counted = together(lambda trainer: trainer.ranks.pool_figures({"ended/fell": 1 + trainer.ranks.rank}), trainers)
    assert counted == [{"ended/fell": 3}] * 2


@pytest.mark.parametrize(("name", "overlap"), [("walk", False), ("walk", True), ("reinflow", True)])
def test_as_many_ranks_resume_exactly(name, overlap):
    whole, resumed = team(name, overlap=overlap), team(name, overlap=overlap, seed=9)
    train(whole, 2)
    hand_over(whole, resumed)
    train(whole, 2), train(resumed, 2)
    assert all(torch.equal(learned(trainer), learned(whole[0])) for trainer in whole + resumed)


def test_another_number_of_ranks_goes_on_with_all_that_was_learned_and_with_new_seeds():
    old = team("walk", 1)
    for size, overlap in ((3, False), (2, True), (1, False)):
        steps, new = train(old, 1)[0]["steps"], team("walk", size, overlap=overlap)
        seeds = {trainer.environment.dice.generator.initial_seed() for trainer in old + new}
        hand_over(old, new)
        assert all(torch.equal(learned(trainer), learned(old[0])) and trainer.steps == steps for trainer in new)
        assert len({trainer.environment.dice.generator.initial_seed() for trainer in new} - seeds) == size
        old = new


def test_a_checkpoint_from_before_there_were_ranks_resumes_exactly():
    whole, resumed = tiny_learner("walk"), tiny_learner("walk", seed=9)
    whole.iterate()
    known = ("steps", "seconds", "agent", "optimizer", "dice", "exploration", "live")
    resumed.resume(copy.deepcopy({name: whole.checkpoint()[name] for name in known}))
    whole.iterate(), resumed.iterate()
    assert torch.equal(learned(resumed), learned(whole))


def test_replayed_updates_still_average_every_gradient():
    run, replayed = team("walk"), team("walk")
    for trainer in replayed:
        trainer.ppo.graphs = Graphs(OperationRecorder())
    train(run, 1), train(replayed, 1)
    torch.testing.assert_close(learned(replayed[1]), learned(run[0]), atol=1e-6, rtol=1e-5)


def test_worlds_are_divided_as_evenly_as_groups_allow():
    assert Ranks(size=3).divide(1024) == [342, 341, 341]
    assert Ranks(size=2).divide(24, together=8) == [16, 8]
    with pytest.raises(InputError, match="2 need at least 8 worlds"):
        tiny_learner("grpo", envs=4, ranks=Ranks(size=2))
    with pytest.raises(InputError, match="too few to share unevenly"):
        tiny_learner("walk", envs=3, ranks=Ranks(size=2))


def test_no_rank_repeats_the_worlds_of_another_rank_or_seed():
    assert len({Ranks(rank, 8).seed(seed) for rank in range(8) for seed in range(8)}) == 64
    assert Ranks(0, 8).seed(5) == 5
    one, other = (tiny_learner("walk", ranks=Ranks(rank, 2)) for rank in range(2))
    assert not torch.allclose(one.collector.privileged, other.collector.privileged, atol=1e-3)
    assert one.generator.initial_seed() != other.generator.initial_seed()


def test_each_rank_of_a_machine_takes_its_own_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr(torch.cuda, "set_device", (current := []).append)
    ranks = Ranks(rank=5, size=6, local_rank=1, local_size=2)
    assert [take_device(torch.device("cuda", first), ranks).index for first in (0, 1)] == [1, 2]
    assert [device.index for device in current] == [1, 2]
    with pytest.raises(InputError, match="need a GPU each from cuda:0 on, and torch finds 3"):
        take_device(torch.device("cuda", 0), dataclasses.replace(ranks, local_rank=3, local_size=4))
    assert take_device(torch.device("cuda", 0), Ranks(rank=3, size=4, local_size=4)).index == 0  # a virtual local rank


@pytest.mark.parametrize(("variables", "threads"), [({}, [3]), ({"OMP_NUM_THREADS": "1"}, [])])
def test_ranks_share_the_cores_unless_told_how_many_threads_to_use(monkeypatch, variables, threads):
    monkeypatch.setattr(psutil, "cpu_count", lambda logical: 16)
    monkeypatch.setattr(psutil.Process, "cpu_affinity", lambda _: range(12), raising=False)
    monkeypatch.setattr(psutil.Process, "environ", lambda process: {os.getppid(): variables}[process.pid])
    monkeypatch.setattr(torch, "set_num_threads", (chosen := []).append)
    share_cores(Ranks(size=8, local_size=4))
    assert chosen == threads


def test_each_attempt_gets_a_new_name_whatever_the_dead_left_in_the_store():
    store, names = dist.HashStore(), set()
    for size in (3, 2, 3):
        store.set("asks/1", "of a worker that died while it waited")
        (name,) = set(together(lambda ranks: name_attempt(store, ranks), [Ranks(rank, size) for rank in range(size)]))
        names.add(name)
    assert len(names) == 3
