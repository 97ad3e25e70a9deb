"""`robotrl run`: the control loop on a robot or a simulator, without ROS."""

import dataclasses
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from robotrl.commands import Outcome
from robotrl.drivers import find_driver, with_driver
from robotrl.drivers.controller import open_controller
from robotrl.errors import InputError
from robotrl.runtime.console import Console
from robotrl.runtime.driver import Setup
from robotrl.runtime.loop import ControlLoop
from robotrl.runtime.places import Numbers
from robotrl.runtime.policy import Policy
from robotrl.runtime.profile import Profile, load_profile
from robotrl.runtime.step import Fault, State, Step
from robotrl.runtime.sweep import USUAL_SECONDS, Sweep, excited
from robotrl.settings import Bounds, Checked, Positive

POLL_SECONDS = 0.05
FAULT_SECONDS = 0.5  # for how long the safe stop is repeated before a run that nobody attends exits


@dataclass(frozen=True)
class RunSettings(Checked):
    policy: tyro.conf.Positional[str]
    """A policy file, a run folder or a shipped name."""
    profile: str
    """A profile file, or a shipped name such as sim."""
    connect: tuple[str, ...] = ()
    """NAME=VALUE for the profile's connection, such as interface=eth0."""
    dry_run: bool = False
    """Read and infer, but never command. It starts by itself."""
    remote: bool = False
    """Allow running away from the robot, although nothing can stop it once the link is lost."""
    hold_to_run: bool = False
    """Move only while the remote's hold-to-run button is held."""
    log: Path | None = None
    """A folder to record the run in, as MCAP."""
    start: bool = False
    """Start as soon as the robot is ready, with no key press. The wait for a hoist is not skipped."""
    wait: Positive = 10.0
    """Seconds for which --start waits for the robot to be ready."""
    command: tuple[float, float, float] | None = None
    """A fixed velocity command: forward and left in m/s, yaw rate in rad/s."""
    seconds: Positive | None = None
    """Stop and exit after this many seconds of running."""
    model: Path | None = None
    """For the sim driver: an MJCF to simulate in place of the robot's own."""
    robot: str | None = None
    """For the sim driver: the robot's folder, if it is not built in."""
    goal: tuple[float, float, float] | None = None
    """Where an arm's hand or object, a drone or a wheeled robot is to go: x, y and z in metres."""
    object: tuple[float, float, float] | None = None
    """Where the object is, for an arm whose driver does not say. It stays there, as far as the policy can tell."""
    driver: str | None = None
    """The file of your own driver, in place of the profile's."""
    excite: bool = False
    """Play a bounded sweep for `robotrl identify`: in the policy's place, or for a drone on top of it. Needs --log."""
    excite_size: Annotated[float, Bounds(0, 1, low_excluded=True)] = 1.0
    """The sweep's amplitude, as a share of the usual."""
    duration: tyro.conf.Suppress[Positive | None] = None  # another name for `seconds`

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.duration is not None:
            object.__setattr__(self, "seconds", self.duration)
            object.__setattr__(self, "duration", None)  # or it would undo a later `replace(seconds=...)`


def run(settings: RunSettings) -> Outcome:
    """Call it on the main thread, which receives the signals."""
    policy = Policy(settings.policy)
    profile = _profile(settings, policy)
    if settings.excite:
        settings = _for_sweep(settings)
        policy, profile = excited(policy, profile, settings.seconds or USUAL_SECONDS, settings.excite_size)
    setup = Setup.for_policy(policy, profile)
    with open_controller(
        policy, setup, settings.log, dry_run=settings.dry_run, remote=settings.remote, hold_to_run=settings.hold_to_run
    ) as (loop, log_problem):
        if isinstance(policy, Sweep):
            loop.hooks.append(policy.watch)
        place(loop, settings.goal, settings.object)
        attendant = _Attendant(loop, settings, log_problem)
        with loop.stopping_on_signals():
            attendant.run()
    return _outcome(loop, attendant, log_problem())


def _for_sweep(settings: RunSettings) -> RunSettings:
    if settings.log is None:
        raise InputError("--excite is for making a log: add --log FOLDER")
    if settings.dry_run or settings.command is not None:
        raise InputError("--excite moves the robot its own way, so it takes neither --dry-run nor --command")
    return dataclasses.replace(settings, seconds=settings.seconds or USUAL_SECONDS)


def _profile(settings: RunSettings, policy: Policy) -> Profile:
    profile = with_driver(load_profile(settings.profile, settings.connect), settings.driver)
    if profile.driver == "sim":
        find_driver("sim")  # says so if MuJoCo is absent, as it is on a robot
        from robotrl.robots.description import robot_of_policy

        if "robot" not in profile.connection and (own := robot_of_policy(policy.path, policy.manifest.robot)):
            profile = dataclasses.replace(profile, connection=profile.connection | {"robot": str(own.folder)})
    for name, value in (("model", settings.model), ("robot", settings.robot)):
        if value is not None:
            if profile.driver != "sim":
                raise InputError(f"--{name} is for the sim driver, and this profile's is {profile.driver!r}")
            profile = dataclasses.replace(profile, connection=profile.connection | {name: str(value)})
    return profile


def place(loop: ControlLoop, goal: Numbers | None, thing: Numbers | None) -> None:
    if goal is not None and not (reply := loop.set_goal(goal)).success:
        raise InputError(f"--goal: {reply.message}")
    if thing is not None and not (reply := loop.see_object(thing, lasting=True)).success:
        raise InputError(f"--object: {reply.message}")


class _Attendant:
    """Does what the keys and flags ask for, on threads beside the loop's."""

    def __init__(self, loop: ControlLoop, settings: RunSettings, problem: Callable[[], str]) -> None:
        self._loop, self._settings, self._problem = loop, settings, problem
        self._console, self._done = Console(loop), threading.Event()
        self.running_seconds = 0.0
        self.arrived: bool | None = None  # a wheeled robot, when it last ran
        self.never_ready: Fault | None = None
        loop.hooks.append(self._count)

    def run(self) -> None:
        jobs = [self._attend] + [self._start] * (self._settings.start or self._settings.dry_run)
        threads = [threading.Thread(target=job, daemon=True) for job in jobs]
        with self._console.opened():
            for thread in threads:
                thread.start()
            try:
                # If the keys die, so does the emergency stop: leaving then sends the safe stop.
                self._loop.run(until=lambda: self._done.is_set() or not threads[0].is_alive())
            except Exception:
                if self._loop.state is not State.FAULT:  # otherwise it is reported as the fault
                    raise
            finally:
                try:
                    self._loop.close()  # the keys still work while a drone lands
                finally:
                    self._done.set()
                threads[0].join(1.0)

    def _count(self, step: Step) -> None:
        if step.state is State.RUNNING:
            self.running_seconds += self._loop.period
            self.arrived = self._loop.activity == "arrived" if self._loop.activity else None

    def _start(self) -> None:
        loop, deadline = self._loop, time.monotonic() + self._settings.wait
        halts = loop.halts
        while not self._done.is_set() and loop.state is State.IDLE and loop.halts == halts:
            if (reply := loop.start()).success:
                return
            if time.monotonic() > deadline:
                self.never_ready = loop.fault or Fault("missing_signal", reply.message)
                self._done.set()
            time.sleep(POLL_SECONDS)

    def _attend(self) -> None:
        loop, settings, console = self._loop, self._settings, self._console
        while not self._done.is_set():
            if settings.command is not None:
                loop.steer(settings.command)
            console.listen(POLL_SECONDS)
            console.show(self._problem())
            leaving = console.quitting or (settings.seconds is not None and self.running_seconds >= settings.seconds)
            if leaving:
                loop.stop(confirms=False)
            if loop.state is State.FAULT and not loop.airborne and (leaving or not console.interactive):
                self._done.wait(FAULT_SECONDS)
                self._done.set()
            elif loop.state is State.IDLE and leaving:
                self._done.set()


def _outcome(loop: ControlLoop, attendant: _Attendant, log_problem: str) -> Outcome:
    fault = loop.fault if loop.state is State.FAULT else attendant.never_ready
    timing = loop.timing.summary()
    figures = {
        "state": loop.state.value,
        "fault": fault.name if fault else None,
        "fault_detail": fault.detail if fault else None,
        "arrived": attendant.arrived,
        "running_seconds": attendant.running_seconds,
        "log_problem": log_problem or None,
        **timing,
    }
    lines = [
        f"ran for {attendant.running_seconds:.1f} s; a step took {timing['step_mean_ms']:.2f} ms, "
        f"and 99% began within {timing['lateness_p99_ms']:.2f} ms of their time",
        "" if attendant.arrived is None else f"it {'is' if attendant.arrived else 'is not'} at a goal",
        f"{'stopped by' if loop.state is State.FAULT else 'never started:'} {fault}" if fault else "",
        log_problem,
    ]
    return Outcome(figures, "\n".join(filter(None, lines)), exit_status(fault))


def exit_status(fault: Fault | None) -> int:
    return 0 if fault is None else 130 if fault.name == "interrupted" else 1
