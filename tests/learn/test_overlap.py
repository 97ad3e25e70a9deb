import copy
import threading

import pytest
import torch

from tests.support.learners import tiny_learner
from tests.support.ranks import learned
from tests.support.training import needs_gpu


@pytest.mark.parametrize("name", ["walk", "reinflow", "flow-sde", "grpo"])
def test_each_batch_is_one_update_behind_with_the_likelihoods_and_statistics_that_it_was_drawn_with(name):
    trainer, seen = tiny_learner(name, overlap=True), []

    def spy(batch, *rest, learn=trainer.ppo.learn):
        actor = copy.deepcopy(trainer.agent.actor)
        figures = learn(batch, *rest)
        seen.append((actor, copy.deepcopy(batch)))
        return figures

    trainer.ppo.learn = spy
    for _ in range(4):
        trainer.iterate()
    (earlier, _), (present, batch) = seen[-2:]
    if hasattr(present, "noise_scale"):
        earlier.noise_scale = present.noise_scale  # it was drawn with the noise of the update that it was meant for

    def gap(actor):
        return (actor.score(batch.features, batch.action).log_likelihood - batch.log_likelihood).abs().max()

    assert gap(earlier) < 1e-3 < gap(present)


def in_order(first, second):
    """Two functions, of which the second waits until another thread has run the first."""
    done = threading.Event()

    def lead(*arguments):
        result = first(*arguments)
        done.set()
        return result

    def follow(*arguments):
        assert done.wait(60)
        return second(*arguments)

    return lead, follow


def test_the_simulation_runs_beside_the_update_and_neither_sees_the_others_work():
    one, other = trainers = [tiny_learner("walk", overlap=True) for _ in range(2)]
    one.iterate(), other.iterate()
    one.ppo.learn, one.collector.collect = in_order(one.ppo.learn, one.collector.collect)
    other.collector.collect, other.ppo.learn = in_order(other.collector.collect, other.ppo.learn)
    one.iterate(), other.iterate()
    assert torch.equal(*map(learned, trainers))
    assert torch.equal(*(trainer.collector.rollout.action for trainer in trainers))


def test_a_fault_in_the_update_reaches_the_caller():
    trainer = tiny_learner("walk", overlap=True)
    trainer.ppo.learn = lambda *_: 1 / 0
    with pytest.raises(ZeroDivisionError):
        trainer.iterate()


@needs_gpu
def test_the_learner_may_be_on_a_gpu():
    trainer = tiny_learner("walk", overlap=True, sim="mujoco", device="cuda")
    before = trainer.agent.weights.clone()
    trainer.iterate(), trainer.iterate()
    assert 0 < (trainer.agent.weights - before).abs().max() < 1
