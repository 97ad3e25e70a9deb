"""`robotrl eval`"""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import torch
from tyro.conf import FlagCreatePairsOff, Positional

from robotrl.assess import side_by_side
from robotrl.assess.blind import blinded
from robotrl.assess.courses import Course, read_courses
from robotrl.assess.crossing import cross_courses, describe_crossings, on_rough_ground
from robotrl.assess.episodes import describe_episodes, score_episodes
from robotrl.assess.evaluation import (
    CONDITIONS,
    EVALUATION_SEED_OFFSET,
    TABLE_HEADER,
    evaluate_policy,
    remarks,
    table_rows,
)
from robotrl.assess.flights import describe_flights, score_flights, trials_for
from robotrl.assess.journeys import describe_journeys, drive, score_journeys
from robotrl.assess.stage import Player, robot_for, task_for
from robotrl.assess.swarms import describe_swarm, score_swarm
from robotrl.assess.tally import in_columns
from robotrl.commands import Outcome
from robotrl.engines import choose, installed, make_engine
from robotrl.engines.protocol import Engine
from robotrl.errors import InputError, unknown
from robotrl.robots.description import GYM, Robot
from robotrl.robots.scene import Scene, full_scene
from robotrl.runtime.policy import Policy
from robotrl.settings import Bounds, Checked, Count, Seed
from robotrl.tasks.episodes import Episodes
from robotrl.tasks.flight.task import FlightTask
from robotrl.tasks.flight.track import Track
from robotrl.tasks.legged import LeggedTask
from robotrl.tasks.navigation.navigate import Navigate
from robotrl.tasks.randomization import Variation
from robotrl.tasks.skill import Skill
from robotrl.tasks.swarm.task import Swarm
from robotrl.tasks.task import Task
from robotrl.tasks.vetting import vet


@dataclass(frozen=True)
class EvalSettings(Checked):
    policy: Positional[str]
    """A policy file, a run folder or a shipped name."""
    sim: str = "mujoco"
    """mujoco, warp, genesis or, for rotors or wheels, light; or all, for those installed, side by side."""
    device: str | None = None
    """cpu, cuda or cuda:N; by default a GPU, if the engine can use one."""
    model: Path | None = None
    """Someone else's MJCF of the robot, in place of ours."""
    episodes: Annotated[int, Bounds(1, 20_000)] = 144
    """For a legged robot, shared evenly among the conditions; for a multirotor, among the trials. In a swarm each drone
    is one."""
    seed: Seed = 0
    conditions: tuple[str, ...] = tuple(CONDITIONS)
    """For a legged robot."""
    robot: str | None = None
    """The robot's folder, if it is neither built in nor kept beside the policy."""
    task: str | None = None
    """The file of your own task; or another task, in place of the one that the policy file names."""
    max_contacts: Count | None = None
    """Room for contacts in each world, on MuJoCo Warp or Genesis."""
    terrain: tuple[str, ...] = ()
    """Courses for a walk to cross, in place of the conditions: stairs, slopes, bumps, blocks, soft, or rough for all.
    Each may have its size in metres or degrees, and a hill its way: stairs-up=0.17 slopes=25."""
    blind: FlagCreatePairsOff[bool] = False
    """Hide the cube from an arm's policy, to measure chance: pictures are black, and object_pos is mid-table."""


def evaluate(settings: EvalSettings, policy: Policy | None = None) -> Outcome:
    """`policy` is that of the settings, if it is loaded already."""
    if not settings.conditions:
        raise InputError(f"--conditions needs some of: {', '.join(CONDITIONS)}")
    for name in settings.conditions:
        if name not in CONDITIONS:
            raise unknown("condition", name, CONDITIONS)
    if settings.sim == side_by_side.EVERY_ENGINE:
        return evaluate_on_engines(settings, policy=policy)
    sim, device = choose(settings.sim, settings.device)
    if settings.model is not None and sim == "light":
        raise InputError("the light engine reads no MJCF but the robot's own: for --model, use --sim mujoco")
    policy = policy or Policy(settings.policy, simulated=True)
    task, robot = task_for(policy, settings.task), robot_for(policy, settings.robot)
    task.require_fit(robot)
    if settings.blind and not (task.kind == "arm" and task.has_cube):
        raise InputError(f"--blind hides an arm's cube, and the task {task.name} has none")
    vet(task, robot)
    judge = _crossing if settings.terrain else _judge_of(task)
    figures, lines = judge(_Test(settings, policy, robot, sim, device), task)
    model = task.name if robot.name == GYM else settings.model or robot.xml
    text = "\n".join([f"{settings.policy} on {model}, in {sim}", "", *lines])
    return Outcome({"policy": str(policy.path), "sim": sim, "model": str(model)} | figures, text)


def evaluate_on_engines(settings: EvalSettings, engines: Sequence[str] = (), policy: Policy | None = None) -> Outcome:
    """On MuJoCo, whose figures these are, and on `engines`, by default all. One that cannot run it says why."""
    policy = policy or Policy(settings.policy, simulated=True)
    reference = evaluate(dataclasses.replace(settings, sim=side_by_side.REFERENCE), policy).figures
    robot = robot_for(policy, settings.robot)
    by_engine, refusals = {side_by_side.REFERENCE: reference}, {}
    for sim in () if robot.name == GYM else engines or installed(robot.kind):
        try:
            by_engine[sim] = by_engine.get(sim) or evaluate(dataclasses.replace(settings, sim=sim), policy).figures
        except InputError as error:
            refusals[sim] = str(error)
    lines = [f"{settings.policy} on {reference['model']}", "", *side_by_side.describe(by_engine, refusals)]
    return Outcome(reference | {"engines": by_engine, "refusals": refusals}, "\n".join(lines))


@dataclass(frozen=True)
class _Test:
    """What every judge is given, with the engine and the device chosen."""

    settings: EvalSettings
    policy: Policy
    robot: Robot
    sim: str
    device: torch.device

    def scene(self, **options: Any) -> Scene:
        return full_scene(self.robot, self.settings.model, **options)

    def engine(self, task: Task, scene: Scene, worlds: int) -> Engine:
        return make_engine(self.sim, scene, worlds, task.control_hz, self.device, self.settings.max_contacts)

    def simulate(
        self, task: Task, scene: Scene | None, worlds: int, randomization: Variation | None = None, trial: int = 0
    ) -> Episodes:
        seed, contacts = self.settings.seed + EVALUATION_SEED_OFFSET + trial, self.settings.max_contacts
        return task.simulate(
            self.robot, worlds, seed, randomization, self.sim, self.device, max_contacts=contacts, scene=scene
        )

    def player(self, task: Task) -> Player:
        return Player(self.policy, self.robot, task)


_Scores = tuple[dict[str, Any], list[str]]  # the figures, and the lines that describe them


def _judge_of(task: Task) -> Callable[[_Test, Any], _Scores]:
    """A task that has its own test, or moves a drone's goal in its own way, is played as it was trained."""
    if isinstance(task, Navigate):
        return _driving
    own_motion = isinstance(task, FlightTask) and task.motion is not None and not isinstance(task, Track)
    if own_motion or isinstance(task, Skill):
        return _whole_episodes
    return _walking if task.kind == "legged" else _flying if task.kind == "multirotor" else _whole_episodes


def _walking(test: _Test, task: LeggedTask) -> _Scores:
    settings, scene = test.settings, test.scene(control_hz=task.control_hz)
    engine_of = functools.cache(lambda worlds: test.engine(task, scene, worlds))
    conditions = list(dict.fromkeys(settings.conditions))
    figures = evaluate_policy(test.policy, task, engine_of, settings.episodes, settings.seed, conditions)
    lines = in_columns([TABLE_HEADER, *table_rows(figures)], 12)
    return figures, [*lines, "", *remarks(figures)]


def _crossing(test: _Test, task: Task) -> _Scores:
    settings = test.settings

    def engine_of(course: Course, worlds: int) -> Engine:
        return test.engine(task, test.scene(ground=course.ground(settings.seed), control_hz=task.control_hz), worlds)

    task, courses = on_rough_ground(task), read_courses(settings.terrain, test.robot)
    figures = cross_courses(test.policy, task, engine_of, courses, settings.episodes, settings.seed)
    return figures, describe_crossings(figures)


def _flying(test: _Test, task: FlightTask) -> _Scores:
    scene, trials = test.scene(), itertools.count()

    def simulate(trial: Task, randomization: Variation, worlds: int) -> Episodes:
        return test.simulate(trial, scene, worlds, randomization, next(trials))

    player, episodes = test.player(task), test.settings.episodes
    if isinstance(task, Swarm):
        figures = score_swarm(task, simulate, player, episodes, test.robot.randomize)
        return figures, describe_swarm(figures)
    figures = score_flights(task, simulate, player, episodes, trials_for(task), test.robot.randomize)
    return figures, describe_flights(figures)


def _driving(test: _Test, task: Task) -> _Scores:
    scene = test.scene(ground=task.furniture(test.robot), control_hz=task.control_hz)
    figures = score_journeys(drive(test.simulate(task, scene, test.settings.episodes), test.player(task)))
    return figures, describe_journeys(figures)


def _whole_episodes(test: _Test, task: Task) -> _Scores:
    """With all of the task's randomisation, in the full scene."""
    scene = None if test.robot.name == GYM else test.scene(cube=task.has_cube)
    environment, player = test.simulate(task, scene, test.settings.episodes), test.player(task)
    figures = score_episodes(environment, blinded(player, test.robot) if test.settings.blind else player)
    return figures, describe_episodes(figures)
