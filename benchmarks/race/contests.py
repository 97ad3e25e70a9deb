"""What is raced for. Every learner's ONNX file meets the same judge, in MuJoCo, on starts that none has trained on."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from robotrl.assess.flights import score_flights
from robotrl.assess.stage import Player, robot_for, task_for
from robotrl.commands.eval import EvalSettings, evaluate
from robotrl.robots.scene import full_scene
from robotrl.runtime.policy import Policy

Verdict = dict[str, Any]  # figures, with `passed` and `success_rate` among them

WALK_FIGURES = (
    "success_rate",
    "falls",
    "worst_velocity_error",
    "worst_yaw_rate_error",
    "mean_velocity_error",
    "worst_velocity_error_across_shove",
    "peak_torque_share",
    "peak_speed_share",
    "lowest_foot_lift",
)


def judge_walk(file: Path, model: Path | None) -> Verdict:
    figures = evaluate(EvalSettings(str(file), model=model)).figures
    return {"passed": figures["success_rate"] == 1} | {name: figures[name] for name in WALK_FIGURES}


def judge_hover(file: Path, model: Path | None) -> Verdict:
    policy, seeds = Policy(file), itertools.count(1000)
    robot, task = robot_for(policy, None), task_for(policy)

    def simulate(trial, randomization, worlds):
        return trial.simulate(robot, worlds, next(seeds), randomization, "mujoco", scene=full_scene(robot))

    figures = score_flights(task, simulate, Player(policy, robot, task), 100, ["tilted"])
    tilted = figures["trials"]["tilted"]
    passed = not tilted["lost"] and tilted["settled_rms"] <= tilted["mark"]
    return {"passed": passed, "success_rate": figures["success_rate"]} | {k: tilted[k] for k in ("lost", "settled_rms")}


def judge_reach(file: Path, model: Path | None) -> Verdict:
    share = evaluate(EvalSettings(str(file), episodes=200)).figures["success_rate"]
    return {"passed": share >= 0.95, "success_rate": share}


@dataclass(frozen=True)
class Contest:
    robot: str
    task: str
    judge: Callable[[Path, Path | None], Verdict]  # the second is a maker's model of the Go2
    peer: str
    multiple: float  # of our time, at which the peer is stopped
    looks: int  # at the peer's policy, evenly over that time


CONTESTS = {
    "walk": Contest("go2", "walk", judge_walk, "rsl_rl", multiple=5, looks=5),
    "hover": Contest("crazyflie", "hover", judge_hover, "sb3", multiple=10, looks=10),
    "reach": Contest("so101", "reach", judge_reach, "sb3", multiple=10, looks=10),
}
