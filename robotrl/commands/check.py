"""`robotrl check`: a verdict on a policy before it goes on a robot."""

import os
from dataclasses import dataclass
from pathlib import Path

import tyro

from robotrl.assess.check.report import as_page, as_text
from robotrl.assess.check.verdict import Verdict, check_policy
from robotrl.assess.side_by_side import EVERY_ENGINE, REFERENCE
from robotrl.commands import Outcome
from robotrl.drivers import with_driver
from robotrl.errors import InputError
from robotrl.files import write_atomically
from robotrl.robots.description import GYM, Robot, load_robot, robot_of_policy
from robotrl.runtime.policy import Policy
from robotrl.runtime.profile import Profile, load_profile

EPISODES_ON_EACH_ENGINE = 24


@dataclass(frozen=True)
class CheckSettings:
    policy: tyro.conf.Positional[str]
    """A policy file, a run folder or a shipped name."""
    profile: str = "sim"
    """The profile that it will run with: a file or a shipped name. Its driver is not opened."""
    robot: str | None = None
    """A built-in name or a folder. By default the run folder's robot, or else the profile's, or else the policy's."""
    model: Path | None = None
    """An MJCF to simulate in place of the robot's own, such as the maker's."""
    html: Path | None = None
    """Also write the verdict, with plots, to this .html file."""
    quick: bool = False
    """Try only the level that each sweep requires, without looking for the margin."""
    task: str | None = None
    """The file of the policy's task, if that is your own."""
    driver: str | None = None
    """The file of your own driver, in place of the profile's. It is not opened."""
    sim: tuple[str, ...] = ()
    """Engines on which to play episodes beside MuJoCo, or all. By default all that are installed, unless --quick."""


def check(settings: CheckSettings) -> Outcome:
    if settings.html is not None:
        _require_writable(settings.html)
    others = _other_engines(settings)
    policy, profile = Policy(settings.policy), with_driver(load_profile(settings.profile), settings.driver)
    if policy.manifest.robot == GYM:
        raise InputError(f"{settings.policy} is for a Gymnasium environment, not a robot: score it with `robotrl eval`")
    robot = _robot(settings, policy, profile)
    verdict = check_policy(policy, robot, profile, settings.model, settings.quick, settings.task)
    if others and robot is not None and verdict.complete:
        _compare_engines(verdict, settings, policy, robot, others)
    title = f"{settings.policy} with the profile {settings.profile}"
    title += f", on {settings.model}" if settings.model else ""
    if settings.html is not None:
        write_atomically(settings.html, as_page(verdict, title).encode(errors="replace"))
    return Outcome(verdict.figures(), as_text(verdict, title), status=1 if verdict.failures else 0)


def _other_engines(settings: CheckSettings) -> set[str]:
    """Those asked for besides MuJoCo."""
    others = set(settings.sim or [REFERENCE if settings.quick else EVERY_ENGINE]) - {REFERENCE}
    for name in sorted(others - {EVERY_ENGINE}):
        from robotrl.engines import missing  # only now, since it loads torch, which takes seconds

        if problem := missing(name):
            raise InputError(problem)
    return others


def _compare_engines(verdict: Verdict, settings: CheckSettings, policy: Policy, robot: Robot, others: set[str]) -> None:
    from robotrl.assess.stage import task_for
    from robotrl.commands.eval import EvalSettings, evaluate_on_engines
    from robotrl.engines import installed

    engines = installed(robot.kind) if EVERY_ENGINE in others else tuple(sorted(others))
    if engines == (REFERENCE,):
        return
    try:
        playable = task_for(policy, settings.task).simulated
    except InputError:  # the course has needed no task, or it would have refused
        playable = False
    if playable:
        episodes = EvalSettings(
            settings.policy,
            model=settings.model,
            episodes=EPISODES_ON_EACH_ENGINE,
            conditions=("combined",),
            robot=str(robot.folder),
            task=settings.task,
        )
        figures = evaluate_on_engines(episodes, engines, policy).figures
        verdict.compare_engines(figures["engines"], figures["refusals"])
    elif settings.sim:
        raise InputError(f"{settings.policy} has no simulated task here, to play on other engines: leave out --sim")


def _robot(settings: CheckSettings, policy: Policy, profile: Profile) -> Robot | None:
    if settings.robot is not None:
        return load_robot(settings.robot)
    return robot_of_policy(policy.path, profile.robot or policy.manifest.robot)


def _require_writable(page: Path) -> None:
    """Before the minute of simulation, and so that a slip cannot put the page over a policy or a profile."""
    if page.suffix.lower() not in (".html", ".htm") or page.is_dir():
        raise InputError(f"--html must name a file that ends in .html, not {page}")
    if not (page.parent.is_dir() and os.access(page.parent, os.W_OK)):
        raise InputError(f"cannot write {page}: {page.parent} is not a writable folder")
