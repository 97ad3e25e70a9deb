"""How often a wheeled robot reaches its goal, and how soon."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from robotrl.assess.episodes import Controller, play_episodes
from robotrl.tasks.episodes import Episodes


class Journeys(NamedTuple):
    """One in each world."""

    arrived: Tensor
    seconds: Tensor
    failures: dict[str, Tensor]


def drive(environment: Episodes, controller: Controller) -> Journeys:
    arrived, failures = torch.zeros_like(environment.ended), dict[str, Tensor]()
    seconds = torch.zeros(environment.worlds, device=environment.device)
    for _, _, step, running in play_episodes(environment, controller):
        assert step.succeeded is not None
        arrived |= step.succeeded
        seconds += running / environment.task.control_hz
        failures = {cause: met | failures.get(cause, met) for cause, met in step.failures.items()}
    return Journeys(arrived, seconds, failures)


def score_journeys(journeys: Journeys) -> dict[str, Any]:
    arrived, seconds, failures = journeys
    count, failed = len(arrived), torch.stack(list(failures.values())).any(dim=0)
    return {
        "episodes": count,
        "success_rate": int(arrived.sum()) / count,
        "collision_rate": int(failed.sum()) / count,
        "timeout_rate": int((~arrived & ~failed).sum()) / count,
        "mean_seconds": round(seconds[arrived].mean().item(), 1) if arrived.any() else None,
        "failure_causes": {cause: int(met.sum()) for cause, met in failures.items() if met.any()},
    }


def describe_journeys(figures: dict[str, Any]) -> list[str]:
    rates = "{success_rate:.1%} arrived, {collision_rate:.1%} collided and {timeout_rate:.1%} ran out of time."
    causes = [f"{cause.replace('_', ' ')} {count}" for cause, count in figures["failure_causes"].items()]
    return [
        f"{figures['episodes']} rooms: {rates.format(**figures)}",
        *[f"Those that arrived took {figures['mean_seconds']} s on average."] * bool(figures["success_rate"]),
        *[f"Causes: {', '.join(causes)}."] * bool(causes),
    ]
