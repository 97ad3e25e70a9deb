"""How closely a multirotor follows its goal, and whether it is ever lost."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from robotrl.assess.episodes import Controller, play_episodes
from robotrl.assess.tally import in_columns, shared_out
from robotrl.settings import from_mapping
from robotrl.tasks.episodes import Episodes
from robotrl.tasks.flight.paths import EIGHT_SECONDS, Motion
from robotrl.tasks.flight.randomization import FlightRandomization
from robotrl.tasks.flight.starts import Starts
from robotrl.tasks.flight.task import FlightTask

STILL_MARK, MOVING_MARK = 0.03, 0.05  # metres RMS, once settled
LOST_TILT = 1.0  # radians, at which a profile ends a flight by default
LINK_DELAY = (0.0, 0.05)  # training goes further, since a policy rings at the far end of what it knows
AT_REST = Starts(height=1.0, distance=(0, 0), far_share=0, tilt=(0, 0), speed=0, spin=0, ground_share=0)
STILL = Motion(path="still")
EIGHT = Motion(path="eight", flying_start_share=0, slow_share=0, slow_interval=(0.1, 0.1))
RAMPED = dataclasses.replace(EIGHT, ramp_seconds=2.0)
HEADER = ("trial", "flights", "lost", "RMS, whole", "RMS, settled", "worst settled", "mark")


@dataclass(frozen=True)
class Trial:
    """With all of the usual randomisation, and `changes` to it."""

    starts: Starts = AT_REST
    seconds: float = 6.0
    settling_seconds: float = 2.0
    goal: Motion = STILL
    changes: dict[str, Any] = field(default_factory=dict)

    def task(self, trained: FlightTask) -> FlightTask:
        motion: dict[str, Any] = {} if trained.motion is None else {"goal": self.goal}
        return dataclasses.replace(
            trained, starts=self.starts, episode_seconds=self.seconds, max_tilt=LOST_TILT, **motion
        )

    def randomization(self, described: dict[str, Any] | None = None) -> FlightRandomization:
        """`described` is the robot's own `randomize`."""
        usual = from_mapping(FlightRandomization, described, "randomize", FlightRandomization(link_delay=LINK_DELAY))
        return dataclasses.replace(usual, **self.changes)


TRIALS = {
    "tilted": Trial(dataclasses.replace(AT_REST, tilt=(torch.pi / 6, torch.pi / 6))),
    "takeoff": Trial(dataclasses.replace(AT_REST, ground_share=1)),
    "far": Trial(dataclasses.replace(AT_REST, height=5.0, distance=(4, 4)), seconds=7.0, settling_seconds=5.0),
    "laden": Trial(changes={"mass_scale": (1.15, 1.15), "wind": 1.5}),  # beyond what is trained on
    "eight": Trial(seconds=2 * EIGHT_SECONDS, goal=EIGHT),
    "eight-ramped": Trial(seconds=2 + EIGHT_SECONDS, goal=RAMPED),
    "eight-10hz": Trial(seconds=2 + EIGHT_SECONDS, goal=dataclasses.replace(RAMPED, slow_share=1)),
}


def trials_for(task: FlightTask) -> list[str]:
    return [name for name, trial in TRIALS.items() if task.motion is not None or trial.goal is STILL]


def fly(environment: Episodes, controller: Controller) -> tuple[Tensor, Tensor]:
    """The true distance from the goal, [steps, worlds], which is NaN once a flight is over; and which were lost."""
    distances, lost, world = [], torch.zeros_like(environment.ended), environment.world
    for _, _, step, running in play_episodes(environment, controller):
        distances.append((world.goal - world.state.base_pos).norm(dim=1).masked_fill(~running, torch.nan))
        lost |= step.failed
    return torch.stack(distances), lost


def score_flights(
    task: FlightTask,
    simulate: Callable[[FlightTask, FlightRandomization, int], Episodes],
    controller: Controller,
    episodes: int,
    trials: Sequence[str],
    described: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """The episodes are shared evenly among the trials. `simulate` gives an environment with that many worlds."""
    results, passed = dict[str, Any](), 0
    for name, count in shared_out(episodes, trials):
        trial = TRIALS[name]
        distances, lost = fly(simulate(trial.task(task), trial.randomization(described), count), controller)
        kept = distances[:, ~lost].square()
        settled = kept[round(trial.settling_seconds * task.control_hz) :].mean(dim=0).sqrt()
        mark = STILL_MARK if trial.goal is STILL else MOVING_MARK
        passed += int((settled <= mark).sum())
        errors = {"rms": kept.mean().sqrt(), "settled_rms": settled.square().mean().sqrt()}
        errors["worst_settled_rms"] = settled.max() if len(settled) else errors["rms"]
        figures = {name: None if lost.all() else round(error.item(), 4) for name, error in errors.items()}
        results[name] = {"episodes": count, "lost": int(lost.sum()), **figures, "mark": mark}
    lost_in_all = sum(result["lost"] for result in results.values())
    return {"episodes": episodes, "success_rate": passed / episodes, "lost": lost_in_all, "trials": results}


def describe_flights(figures: dict[str, Any]) -> list[str]:
    rows: list[tuple[str, ...]] = [HEADER]
    for name, result in figures["trials"].items():
        metres = (result[key] for key in ("rms", "settled_rms", "worst_settled_rms", "mark"))
        lengths = ("-" if length is None else f"{100 * length:.1f} cm" for length in metres)
        rows.append((name, str(result["episodes"]), str(result["lost"]), *lengths))
    verdict = "{lost} of {episodes} flights were lost, and {success_rate:.1%} kept to the mark once settled."
    return [*in_columns(rows, 15), "", verdict.format(**figures)]
