"""Starting from networks that had fewer inputs or actions. New weights are zeros, so they first act as before."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor

from robotrl.errors import InputError
from robotrl.learn.agent import Agent
from robotrl.networks.gaussian import Gaussian
from robotrl.networks.memory import HistoryEncoder
from robotrl.runtime.signals import PRIVILEGED

Parts = Mapping[str, int]  # the names and widths of what lies end to end along one axis
ATTENTION, ROWS = "attention", "rows"
OTHER_SIZES = (
    "that run's networks have other sizes: keep its robot, task and layer sizes. "
    "History, memory, inputs and actions may be added, but not taken away"
)


class Axis(NamedTuple):
    """Each part may have grown at its end."""

    ours: Parts
    theirs: Parts

    @property
    def loses(self) -> bool:
        return any(width > self.ours.get(name, 0) for name, width in self.theirs.items())

    def places(self) -> tuple[Tensor, Tensor]:
        """Where what both have is in ours, and in theirs."""
        ours, theirs = (
            dict(zip(parts, torch.arange(sum(parts.values())).split(list(parts.values())), strict=True))
            for parts in self
        )
        shared = {name: min(width, self.theirs[name]) for name, width in self.ours.items() if name in theirs}
        here, there = (torch.cat([side[name][:width] for name, width in shared.items()]) for side in (ours, theirs))
        return here, there


def columns_of(agent: Agent) -> dict[str, int]:
    """The parts of the actor's input. A checkpoint keeps them."""
    policy = agent.policy
    rows = len(agent.attention.columns) if agent.attention else 0
    columns = _observed(policy.observer.frame_size, policy.observer.history, len(policy.observer.mirror) - rows)
    columns[PRIVILEGED] = len(policy.features) - len(policy.observer.mirror)
    if agent.attention:
        columns[ATTENTION] = len(agent.attention.mirror) - sum(columns.values())
    return columns | ({agent.memory.name: len(agent.memory.code)} if agent.memory else {})


def widen(agent: Agent, checkpoint: Mapping[str, Any], history: int | None = None, drops: bool = False) -> None:
    """Take a checkpoint's networks and statistics. `history` is its task's, in case it does not list its columns.

    If it `drops`, inputs that `agent` lacks are held at their means, and a network of other sizes is left as it is.
    """
    theirs = dict(checkpoint.get("agent", {}))
    if not isinstance(agent.actor, Gaussian) or "actor.log_deviation" not in theirs:
        raise InputError(OTHER_SIZES)
    for name in ("actor_normalizer", "critic_normalizer"):
        theirs[f"{name}.count"] = theirs[f"{name}.count"].expand_as(theirs[f"{name}.mean"])
    observer, width = agent.policy.observer, len(theirs["actor_normalizer.mean"])
    columns = checkpoint.get("columns") or _observed(observer.frame_size, history or observer.history, width)
    if columns["frame 0"] != observer.frame_size or columns["current"] < 0:
        raise InputError(OTHER_SIZES)
    ours, axes = agent.state_dict(keep_vars=True), _axes(agent, theirs, columns)
    actor: tuple[str, ...] = ("actor", "memory") if agent.memory and agent.memory.name in columns else ("actor",)
    actor += (ATTENTION,) * (ATTENTION in columns)
    for network in (actor, ("critic",)):
        pairs = [(own, theirs.get(name), axes.get(own, {})) for name, own in ours.items() if name.startswith(network)]
        if all(_fits(*pair, drops) for pair in pairs):
            for own, other, along in pairs:
                _take(own, other, along)
        elif not drops:
            raise InputError(OTHER_SIZES)


def renew_noise(agent: Agent, first_deviation: float) -> None:
    """Halfway back up: a finished run has little left, and wider networks have something new to explore."""
    noise = agent.actor.get_parameter("log_deviation").data
    noise.copy_(noise.maximum((noise + math.log(first_deviation)) / 2))


def _observed(frame: int, history: int, width: int) -> dict[str, int]:
    return {f"frame {age}": frame for age in range(history)} | {"current": width - frame * history}


def _with_rows(inputs: Parts, width: int) -> dict[str, int]:
    """The features before attention: in place of its code they have the sets' rows, ahead of a teacher's columns."""
    own = {name: size for name, size in inputs.items() if name not in (PRIVILEGED, ATTENTION)}
    revealed = inputs.get(PRIVILEGED, 0)
    return own | {ROWS: width - sum(own.values()) - revealed, PRIVILEGED: revealed}


def _axes(agent: Agent, theirs: Mapping[str, Tensor], columns: Parts) -> dict[Tensor, dict[int, Axis]]:
    """The axes of each tensor that may have grown."""
    assert isinstance(agent.actor, Gaussian)
    inputs, estimates = Axis(columns_of(agent), columns), len(agent.policy.observer.estimate)
    plain = ("frame", "current", PRIVILEGED, ATTENTION)
    remembered = Axis(*({k: x for k, x in parts.items() if k.startswith(plain)} for parts in inputs))
    widths = len(agent.actor_normalizer.mean), len(theirs["actor_normalizer.mean"])
    features = Axis(*map(_with_rows, remembered, widths))
    critic = Axis({"all": len(agent.critic_normalizer.mean)}, {"all": len(theirs["critic_normalizer.mean"])})
    actions = Axis({"actions": agent.actor.sample_size}, {"actions": len(theirs["actor.log_deviation"])})
    outputs = Axis(*({**parts, "estimates": estimates} for parts in actions))
    first, last = agent.actor.mlp.layers[0], agent.actor.mlp.layers[-1]
    found = [(first.weight, 1, inputs), (last.weight, 0, outputs), (last.bias, 0, outputs)]
    found += [(agent.actor.log_deviation, 0, actions), (agent.critic.layers[0].weight, 1, critic)]
    for normalizer, axis in ((agent.actor_normalizer, features), (agent.critic_normalizer, critic)):
        found += [(values, 0, axis) for values in (normalizer.mean, normalizer.variance, normalizer.count)]
    if agent.memory:
        found += [(agent.memory.drive.layers[0].weight, 1, remembered)]
    if isinstance(agent.memory, HistoryEncoder):
        decoder = agent.memory.decoder.layers[0]
        found += [(decoder.weight, 0, critic), (decoder.weight, 1, inputs), (decoder.bias, 0, critic)]
    axes: dict[Tensor, dict[int, Axis]] = {}
    for tensor, dimension, axis in found:
        axes.setdefault(tensor, {})[dimension] = axis
    return axes


def _fits(own: Tensor, other: Tensor | None, axes: Mapping[int, Axis], drops: bool) -> bool:
    wanted = tuple(sum(axes[at].theirs.values()) if at in axes else size for at, size in enumerate(own.shape))
    return other is not None and other.shape == wanted and (drops or not any(axis.loses for axis in axes.values()))


def _take(own: Tensor, other: Any, axes: Mapping[int, Axis]) -> None:
    """New entries of a matrix are zeros. Those of a vector stay: the first noise, and statistics yet to be learned."""
    places = [axes[at].places() if at in axes else (torch.arange(size),) * 2 for at, size in enumerate(own.shape)]
    here, there = (torch.meshgrid(*side, indexing="ij") for side in zip(*places, strict=True))
    values = own.data.zero_() if own.dim() > 1 else own.data
    values[here] = other[there].to(own.device)
