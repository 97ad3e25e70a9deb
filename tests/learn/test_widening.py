"""`--init` from networks of other shapes."""

import copy
import dataclasses

import pytest
import torch

from robotrl.errors import InputError
from robotrl.learn.widening import widen
from robotrl.robots.symmetry import SCALAR
from robotrl.tasks.walk import Walk
from tests.support.training import scramble, tiny_trainer


@dataclasses.dataclass(frozen=True)
class Scanning(Walk):
    def privileged(self, world):
        return [*super().privileged(world), (100 + 0.01 * world.hidden[:, :1], SCALAR)]


def trained(robot, **settings):
    trainer = tiny_trainer(robot, precision="float32", **settings)
    trainer.iterate()
    scramble(trainer.agent)
    return trainer


@pytest.fixture(scope="module")
def flat(go2):
    return trained(go2)


def behaviour(agent, source):
    """Commands and values over a few steps, with anything in the columns that `source` lacks."""
    privileged, extra = source.collector.privileged, len(agent.critic_normalizer.mean)
    privileged = torch.nn.functional.pad(privileged, (0, extra - privileged.shape[1]), value=3)
    state, seen = torch.zeros(len(privileged), agent.policy.state_size), []
    for step in range(5):
        signals = {name: x * (1 + 0.1 * step) for name, x in source.collector.signals.items()}
        commands, state = agent.policy(signals | {"privileged": privileged}, state)
        seen.append(commands["joint_pos_target"])
    return torch.stack(seen), agent.critic(agent.critic_normalizer(privileged))


WIDER = {
    "critic": {"task": Scanning()},
    "history": {"task": Walk(history=4)},
    "action": {"task": Walk(clock_shift=0.2)},
    "memory": {"memory": "lstm"},
    "all": {"task": Scanning(history=3, clock_shift=0.2), "memory": "encoder", "teacher": True},
}


@pytest.mark.parametrize("name", WIDER)
def test_a_widened_agent_acts_and_judges_as_before(go2, flat, name):
    agent = tiny_trainer(go2, seed=1, **WIDER[name]).agent
    assert not agent.fits(flat.agent.state_dict())
    widen(agent, flat.checkpoint())
    torch.testing.assert_close(behaviour(agent, flat), behaviour(flat.agent, flat))
    assert torch.equal(agent.actor.log_deviation[:12], flat.agent.actor.log_deviation)


def test_a_teacher_with_a_memory_widens_in_the_middle_of_its_input(go2):
    narrow, agent = trained(go2, memory="encoder", teacher=True), tiny_trainer(go2, seed=1, **WIDER["all"]).agent
    widen(agent, narrow.checkpoint())
    torch.testing.assert_close(behaviour(agent, narrow), behaviour(narrow.agent, narrow))


def test_new_columns_learn_their_statistics_at_once_and_old_ones_keep_theirs(go2, flat):
    older = copy.deepcopy(flat.checkpoint())  # as runs were saved before they listed their columns
    del older["columns"]
    older["agent"] |= {name: torch.tensor(1e8) for name in older["agent"] if name.endswith(".count")}
    assert flat.agent.fits(older["agent"])
    tiny_trainer(go2).start_from(older)
    trainer = tiny_trainer(go2, task=Scanning(history=3), learning_rate=1e-9)
    widen(trainer.agent, older, history=2)
    trainer.iterate()
    ours, theirs = trainer.agent.critic_normalizer, flat.agent.critic_normalizer
    assert ours.mean[-1] == pytest.approx(100, abs=0.02) and ours.variance[-1] < 1e-4
    torch.testing.assert_close(ours.mean[:-1], theirs.mean, atol=1e-3, rtol=0)
    torch.testing.assert_close(behaviour(trainer.agent, flat), behaviour(flat.agent, flat), atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ({}, {"task": Walk(history=1)}),
        ({}, {"hidden": (16, 18)}),
        ({}, {"critic_hidden": (16,)}),
        ({"task": Scanning()}, {}),
        ({"teacher": True}, {"task": Walk(history=9)}),
        ({"memory": "gru"}, {"memory": "lstm"}),
    ],
)
def test_nothing_is_quietly_dropped(go2, theirs, ours):
    with pytest.raises(InputError, match="other sizes"):
        widen(tiny_trainer(go2, **ours).agent, tiny_trainer(go2, **theirs).checkpoint())
