"""How many drones of a swarm arrive untouched, and what the others touch."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

from robotrl.assess.episodes import Controller, play_episodes
from robotrl.assess.flights import AT_REST, LINK_DELAY, LOST_TILT
from robotrl.assess.tally import in_columns, pooled
from robotrl.settings import from_mapping
from robotrl.tasks.episodes import Episodes
from robotrl.tasks.swarm.environment import SwarmRandomization
from robotrl.tasks.swarm.task import Swarm

CROSSINGS = 2.4  # a trial lasts as long as it takes to cross the room so many times at the cruising speed
LONGEST_TRIAL = 120.0  # seconds
PILLAR_RADIUS = 0.3  # cells
SWAP_SHARES = {"swap": 1.0, "random": 0.0}
COUNTS = ("touched_drone", "touched_pillar", "lost", "late")
HEADER = ("trial", "drones", "untouched", "hit a drone", "hit a pillar", "lost", "late", "pace")


def trial_of(task: Swarm, name: str, **changes: Any) -> Swarm:
    """From rest and all at one height, among the mean number of pillars of its training. `changes` are the room's."""
    room, radius = task.room, PILLAR_RADIUS * task.room.cell
    plain: dict[str, Any] = {"density": (sum(room.density) / 2,) * 2, "pillar_radius": (radius, radius)}
    plain |= {"pillar_shift": 0.0, "swap_share": SWAP_SHARES[name], "huddle_share": 0.0, "height_spread": 0.0}
    room = dataclasses.replace(room, **plain | changes)
    starts = dataclasses.replace(AT_REST, height=task.starts.height)
    seconds = math.ceil(min(CROSSINGS * 2 * room.half_width / task.cruise, LONGEST_TRIAL))
    return dataclasses.replace(task, room=room, starts=starts, episode_seconds=seconds, max_tilt=LOST_TILT)


def conditions(described: dict[str, Any] | None = None) -> SwarmRandomization:
    """`described` is the robot's own `randomize`."""
    return from_mapping(SwarmRandomization, described, "randomize", SwarmRandomization(link_delay=LINK_DELAY))


def fly_swarm(environment: Episodes, controller: Controller) -> dict[str, Tensor]:
    """For each drone, how its flight went. `pace` is the straight way over the time until it first arrived, or NaN."""
    task, world = environment.task, environment.world
    assert isinstance(task, Swarm)
    succeeded, lost = torch.zeros(2, environment.worlds, dtype=torch.bool, device=environment.device)
    touched, pace, way = torch.zeros_like(world.touched), torch.full_like(world.age, torch.nan), None
    for _, _, step, running in play_episodes(environment, controller):
        assert step.succeeded is not None
        way = (world.distance - task.arrival).clamp(min=0) if way is None else way
        arriving = running & pace.isnan() & (world.distance < task.arrival) & (way > 0)
        pace = torch.where(arriving, way * task.control_hz / world.age, pace)
        touched |= world.touching & running[:, None]
        succeeded |= step.succeeded
        lost |= step.failed
    late = ~(succeeded | lost | touched.any(dim=1))
    return dict(zip(COUNTS, (*touched.T, lost, late), strict=True)) | {"succeeded": succeeded, "pace": pace}


def summary(flights: Mapping[str, Tensor]) -> dict[str, Any]:
    count, pace = len(flights["succeeded"]), flights["pace"].nanmedian()
    return {
        "episodes": count,
        "success_rate": int(flights["succeeded"].sum()) / count,
        **{name: int(flights[name].sum()) for name in COUNTS},
        "pace": None if pace.isnan() else round(pace.item(), 3),
    }


def score_swarm(
    task: Swarm,
    simulate: Callable[[Swarm, SwarmRandomization, int], Episodes],
    controller: Controller,
    episodes: int,
    described: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """An episode is one drone's flight. They fill whole rooms as far as they can, and the trials take rooms in turn."""
    drones, flights = task.room.drones, {}
    rooms = [min(drones, episodes - first) for first in range(0, episodes, drones)]
    for index, name in enumerate(list(SWAP_SHARES)[: len(rooms)]):
        count = sum(rooms[index :: len(SWAP_SHARES)])
        flights[name] = fly_swarm(simulate(trial_of(task, name), conditions(described), count), controller)
    return summary(pooled(flights)) | {"trials": {name: summary(each) for name, each in flights.items()}}


def table_row(name: str, figures: Mapping[str, Any]) -> tuple[str, ...]:
    pace = "-" if figures["pace"] is None else f"{figures['pace']:.2f} m/s"
    counts = (str(figures[key]) for key in COUNTS)
    return name, str(figures["episodes"]), f"{figures['success_rate']:.1%}", *counts, pace


def describe_swarm(figures: dict[str, Any]) -> list[str]:
    rows = [HEADER, *(table_row(name, each) for name, each in (figures["trials"] | {"all": figures}).items())]
    verdict = "{success_rate:.1%} of {episodes} drones arrived untouched."
    return [*in_columns(rows, 14), "", verdict.format(**figures)]
