"""`robotrl record --profile`: episodes of a real arm, moved by a leader arm or by a policy."""

import contextlib
import dataclasses
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from tyro.conf import FlagCreatePairsOff, Suppress

from robotrl.commands import Outcome
from robotrl.commands.run import POLL_SECONDS, exit_status, place
from robotrl.drivers import with_driver
from robotrl.drivers.controller import open_controller
from robotrl.errors import InputError
from robotrl.export.proof import describe_policy
from robotrl.learn.datasets.writer import DatasetWriter
from robotrl.robots.description import load_robot, robot_of_policy
from robotrl.runtime.console import has_keyboard
from robotrl.runtime.driver import Clock, Setup
from robotrl.runtime.manifest import Manifest
from robotrl.runtime.pilot import Pilot
from robotrl.runtime.policy import Policy
from robotrl.runtime.profile import Profile, load_profile
from robotrl.runtime.senses import Sense
from robotrl.runtime.signals import FIXED_SIZES, is_input
from robotrl.runtime.step import State
from robotrl.runtime.takes import Takes
from robotrl.runtime.takes_console import TakesConsole
from robotrl.settings import Bounds, Checked, Positive
from robotrl.tasks import find_task
from robotrl.tasks.arm.unsimulated import Unsimulated
from robotrl.tasks.own import ORIGIN_KEY

USUAL_FPS = 30.0  # LeRobot's


@dataclass(frozen=True, kw_only=True)
class RecordingSettings(Checked):
    robot: Suppress[str | None] = None
    task: Suppress[str | None] = None
    profile: str = ""
    """A profile file, or a shipped name such as so101. All its colour cameras are recorded."""
    connect: tuple[str, ...] = ()
    """NAME=VALUE for the profile's connection, such as port=/dev/ttyACM0."""
    leader: tuple[str, ...] = ()
    """NAME=VALUE for a leader arm's bus: its port, and its own calibration."""
    policy: str | None = None
    """A policy file, a run folder or a shipped name. With --leader too, you can take over from it."""
    out: Path | None = None
    """The data set's folder; by default data/ROBOT-TASK."""
    resume: FlagCreatePairsOff[bool] = False
    """Add to the data set in OUT."""
    episodes: Annotated[int, Bounds(1, 1_000_000)] = 30
    """Exit once this many more are kept."""
    seconds: Annotated[Positive, Bounds(high=3600)] = 120.0
    """An episode that lasts this long stops, and waits for its mark."""
    fps: Annotated[float, Bounds(1, 200)] | None = None
    """Of teleoperation: by default 30, or a simulated task's rate. A policy has its own."""
    goal: tuple[float, float, float] | None = None
    """For a task that has one: x, y and z in metres."""
    object: tuple[float, float, float] | None = None
    """Where the object is, if nothing else says."""
    remote: FlagCreatePairsOff[bool] = False
    """Allow running away from the robot, although nothing can stop it once the link is lost."""
    driver: str | None = None
    """The file of your own driver, in place of the profile's."""


def record_robot(settings: RecordingSettings) -> Outcome:
    """Call it on the main thread, which receives the signals."""
    if not settings.profile:
        raise InputError("--leader moves a real arm: name that arm's --profile too")
    if not has_keyboard():
        raise InputError("--profile needs a terminal, whose keys start, stop and mark each episode")
    with open_takes(settings) as (takes, out):
        console = TakesConsole(takes)
        with takes.loop.stopping_on_signals(), console.opened():
            _attend(takes, console, settings.episodes)
    kept, fault = takes.kept, takes.loop.fault if takes.loop.state is State.FAULT else None
    counts = {name: kept[name] for name in ("episodes", "frames", "successes", "failures", "takeovers")}
    summary = f"Recorded in {out}: {', '.join(f'{name} {count:,}' for name, count in counts.items())}."
    if takes.problem:
        raise InputError(f"{takes.problem}. {summary}")
    figures = {"out": str(out), **counts, "fault": fault and fault.name, "fault_detail": fault and fault.detail}
    lines = [summary, *[f"Stopped by {fault}. Add more with --resume."] * bool(fault)]
    return Outcome(figures, "\n".join(lines), exit_status(fault))


@contextlib.contextmanager
def open_takes(settings: RecordingSettings, clock: Clock = Setup.clock) -> Iterator[tuple[Takes, Path]]:
    """The arm's control loop, ready to start, with the folder that its episodes go to."""
    if settings.policy is None and not settings.leader:
        raise InputError("say what moves the arm: --leader port=PORT calibration=FILE, or --policy POLICY, or both")
    profile = with_driver(load_profile(settings.profile, settings.connect), settings.driver)
    pilot, folder = _teleoperated(settings, profile) if settings.policy is None else _autonomous(settings, profile)
    if profile.driver == "sim" and folder is not None:
        profile = dataclasses.replace(profile, connection={"robot": str(folder)} | profile.connection)
    manifest, setup = pilot.manifest, Setup.for_policy(pilot, profile, clock)
    out = settings.out or default_data_folder(manifest.robot, manifest.task)
    facts: dict[str, Any] = {"robot": manifest.robot, "task": manifest.task, "joints": manifest.joints}
    with contextlib.ExitStack() as stack:
        senses: list[Sense] = []
        if settings.leader:
            from robotrl.drivers.feetech.leader import Leader  # needs pyserial

            pilot.leader = leader = stack.enter_context(contextlib.closing(Leader(setup, manifest, settings.leader)))
            senses.append(leader)
        writer = stack.enter_context(
            DatasetWriter(out, **facts, fps=manifest.control_hz, details=_details(pilot), append=settings.resume)
        )
        options = {"dry_run": False, "remote": settings.remote, "hold_to_run": False, "every_camera": True}
        loop, _ = stack.enter_context(open_controller(pilot, setup, None, **options, senses=senses))
        place(loop, settings.goal, settings.object)
        longest = max(round(settings.seconds * manifest.control_hz), 1)
        yield stack.enter_context(contextlib.closing(Takes(loop, pilot, writer, longest))), out


def default_data_folder(robot: str, task: str) -> Path:
    return Path("data", f"{robot}-{task.replace('/', '-')}")


def _teleoperated(settings: RecordingSettings, profile: Profile) -> tuple[Pilot, Path | None]:
    if (named := settings.robot or profile.robot) is None:
        raise InputError("this profile fits any robot, so name yours first, as in: robotrl record so101 --profile ...")
    robot = load_robot(named)
    _require_arm(robot.name, robot.kind)
    task = find_task(settings.task or Unsimulated.name, robot.name, named_by_user=True)().for_robot(robot)
    fps = settings.fps or (task.control_hz if task.simulated else USUAL_FPS)
    manifest = dataclasses.replace(describe_policy(robot, task, {}, 0), control_hz=fps)
    signals = {*filter(is_input, task.observe(robot).signals), "joint_pos", *["object_pos"] * bool(profile.marker)}
    inputs = {name: (FIXED_SIZES.get(name, len(robot.joints)),) for name in sorted(signals)}
    return Pilot(manifest, inputs, profile), robot.folder


def _autonomous(settings: RecordingSettings, profile: Profile) -> tuple[Pilot, Path | None]:
    policy = Policy(str(settings.policy))
    manifest = policy.manifest
    robot = load_robot(settings.robot) if settings.robot else robot_of_policy(policy.path, manifest.robot)
    _require_arm(manifest.robot, manifest.kind or (robot.kind if robot else ""))
    _require_as_trained(policy.path, manifest, settings, robot.name if robot else None)
    if "depth" in policy.inputs:
        raise InputError(f"{policy.path} reads depth, which a data set cannot hold")
    return Pilot(manifest, policy.inputs, profile, policy), robot.folder if robot else None


def _require_arm(name: str, kind: str) -> None:
    if kind != "arm":
        raise InputError(f"--profile records only arms, and {name} is none; `robotrl run --log` logs any robot")


def _require_as_trained(path: Path, manifest: Manifest, settings: RecordingSettings, robot: str | None) -> None:
    asked = {"robot": robot, "task": settings.task, "control_hz": settings.fps}
    for name, value in asked.items():
        if value not in (None, trained := getattr(manifest, name)):
            raise InputError(f"{path} has the {name} {trained}, not {value}")


def _details(pilot: Pilot) -> dict[str, Any]:
    """Teleoperation has no settings of a task, so that `imitate` fits them to it."""
    manifest = pilot.manifest
    origin = {ORIGIN_KEY: manifest.task_origin} if manifest.task_origin else {}
    if pilot.policy is None:
        return {"controller": "leader", **origin}
    return {"controller": pilot.path.name, "task_settings": manifest.task_settings, **origin}


def _attend(takes: Takes, console: TakesConsole, episodes: int) -> None:
    """The loop runs on this thread, and the keys on another. If they die, so does the emergency stop: it ends then."""
    loop, done = takes.loop, threading.Event()

    def listen() -> None:
        while not done.is_set():
            console.listen(POLL_SECONDS)
            console.show()
            if (console.quitting or takes.marked >= episodes) and loop.state in (State.IDLE, State.FAULT):
                return

    keys = threading.Thread(target=listen, daemon=True)
    keys.start()
    try:
        loop.run(until=lambda: not keys.is_alive())
    except Exception:
        if loop.state is not State.FAULT:  # otherwise it is reported as the fault
            raise
    finally:
        done.set()
        loop.close()
        keys.join()
        takes.close()  # while a second Ctrl-C cannot cut the writing short
        console.show()
