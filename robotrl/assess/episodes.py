"""Whole episodes, one in each world, for scoring or for recording."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor

from robotrl.tasks.arm.task import ArmTask
from robotrl.tasks.episodes import Episodes, Step

Controller = Callable[[Step], Mapping[str, Tensor]]


class Moment(NamedTuple):
    before: Step
    commands: Mapping[str, Tensor]
    after: Step
    running: Tensor  # the worlds whose episode this step belongs to


def play_episodes(environment: Episodes, controller: Controller) -> Iterator[Moment]:
    step, never = environment.reset(), torch.zeros_like(environment.ended)
    while (running := ~environment.ended).any():
        commands = controller(step)
        before, step = step, environment.step(commands, restart=never)
        yield Moment(before, commands, step, running)
    environment.check()


def score_episodes(environment: Episodes, controller: Controller) -> dict[str, Any]:
    returns, steps, succeeded, failed, held, held_to_the_end = torch.zeros(
        6, environment.worlds, device=environment.device
    )
    task, tested = environment.task, False
    errors, causes = defaultdict[str, float](float), defaultdict[str, int](int)
    for _, _, step, running in play_episodes(environment, controller):
        for name, error in task.errors(environment.world).items():
            errors[name] += float(error[running].sum())
        for cause, met in step.failures.items():
            causes[cause] += int(met.sum())
        returns += step.reward
        steps += running
        failed += step.failed
        if step.succeeded is not None:
            succeeded += step.succeeded
            tested = True
        if isinstance(task, ArmTask):
            held = (held + 1) * (task.distance(environment.world) < ArmTask.tolerance)
            held_to_the_end += step.timed_out & (held >= task.hold_seconds * task.control_hz)
    marks: dict[str, Any] = {}
    if errors:
        marks = {
            "errors": {name: round(total / max(float(steps.sum()), 1), 4) for name, total in errors.items()},
            "failure_causes": {cause: count for cause, count in causes.items() if count},
        }
    if isinstance(task, ArmTask) and task.tolerance != ArmTask.tolerance:
        unscaled = int(held_to_the_end.sum()) / environment.worlds
        marks = {"marks": {"tolerance": task.tolerance}, "success_rate_at_unscaled_marks": unscaled}
    return marks | {
        "episodes": environment.worlds,
        "success_rate": int(succeeded.sum()) / environment.worlds if tested else None,
        "failures": int(failed.sum()),
        "mean_return": round(returns.mean().item(), 3),
        "return_deviation": round(returns.std(correction=0).item(), 3),
        "mean_steps": round(steps.mean().item(), 1),
    }


def describe_episodes(figures: dict[str, Any]) -> list[str]:
    rate, scaling = figures["success_rate"], []
    if "marks" in figures:
        scaling = [
            f"That is within {figures['marks']['tolerance']:g} m of the goal. "
            f"Within the SO-101's {ArmTask.tolerance:g} m, {figures['success_rate_at_unscaled_marks']:.1%} did."
        ]
    details = [f"{name.replace('_', ' ')} {value:.3f}" for name, value in figures.get("errors", {}).items()]
    causes = [f"{cause} {count}" for cause, count in figures.get("failure_causes", {}).items()]
    return [
        f"{figures['episodes']} episodes" + ("" if rate is None else f", {rate:.1%} succeeded") + ".",
        *scaling,
        f"Mean return {figures['mean_return']:.1f}, deviation {figures['return_deviation']:.1f}; "
        f"{figures['mean_steps']:.0f} steps on average, and {figures['failures']} ended early.",
        *[f"Causes: {', '.join(causes)}."] * bool(causes),
        *[f"Means over all steps, in radians and metres: {', '.join(details)}."] * bool(details),
    ]
