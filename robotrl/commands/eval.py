"""`robotrl eval`"""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from tyro.conf import Positional

from robotrl.assess.evaluation import CONDITIONS, TABLE_HEADER, evaluate_policy, remarks, table_rows
from robotrl.assess.stage import robot_for, task_for
from robotrl.commands import Outcome
from robotrl.engines import choose, make_engine
from robotrl.engines.protocol import Engine
from robotrl.errors import InputError, unknown
from robotrl.robots.scene import full_scene
from robotrl.runtime.policy import Policy
from robotrl.settings import Bounds, Checked, Count, Seed


@dataclass(frozen=True)
class EvalSettings(Checked):
    policy: Positional[str]
    """A policy file, a run folder or a shipped name."""
    sim: str = "mujoco"
    """mujoco or warp."""
    device: str | None = None
    model: Path | None = None
    """Someone else's MJCF of the robot, in place of ours."""
    episodes: Annotated[int, Bounds(1, 20_000)] = 144
    """Shared evenly among the conditions."""
    seed: Seed = 0
    conditions: tuple[str, ...] = tuple(CONDITIONS)
    robot: str | None = None
    """The robot's folder, if it is neither built in nor kept beside the policy."""
    task: str | None = None
    """In place of the task that the policy file names."""
    max_contacts: Count | None = None
    """Room for contacts in each world, on MuJoCo Warp."""


def evaluate(settings: EvalSettings) -> Outcome:
    if not settings.conditions:
        raise InputError(f"--conditions needs some of: {', '.join(CONDITIONS)}")
    for name in settings.conditions:
        if name not in CONDITIONS:
            raise unknown("condition", name, CONDITIONS)
    sim, device = choose(settings.sim, settings.device)
    policy = Policy(settings.policy)
    task, scene = task_for(policy, settings.task), full_scene(robot_for(policy, settings.robot), settings.model)

    @functools.cache
    def engine_of(worlds: int) -> Engine:
        return make_engine(sim, scene, worlds, task.control_hz, device, settings.max_contacts)

    conditions = list(dict.fromkeys(settings.conditions))
    figures = evaluate_policy(policy, task, engine_of, settings.episodes, settings.seed, conditions)
    model = settings.model or scene.robot.xml
    lines = ["".join(f"{cell:12}" for cell in row).rstrip() for row in (TABLE_HEADER, *table_rows(figures))]
    text = "\n".join([f"{settings.policy} on {model}, in {sim}", "", *lines, "", *remarks(figures)])
    return Outcome({"policy": str(policy.path), "sim": sim, "model": str(model)} | figures, text)
