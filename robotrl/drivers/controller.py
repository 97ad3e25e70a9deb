"""A control loop on the profile's driver, with its log: what `robotrl run` and the ROS node both open."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from robotrl.drivers import open_driver
from robotrl.drivers.cameras.sense import Cameras
from robotrl.drivers.nearby import open_surroundings
from robotrl.runtime.driver import Setup
from robotrl.runtime.loop import ControlLoop
from robotrl.runtime.policy import Policy
from robotrl.runtime.recorder import Recorder
from robotrl.runtime.senses import Sense


@contextlib.contextmanager
def open_controller(
    policy: Policy,
    setup: Setup,
    log: Path | None = None,
    dry_run: bool = False,
    remote: bool = False,
    hold_to_run: bool = False,
    every_camera: bool = False,
    senses: Sequence[Sense] = (),
) -> Iterator[tuple[ControlLoop, Callable[[], str]]]:
    """The loop, and a function that says why the log is not complete. The log outlasts the loop's safe stop."""
    with (
        contextlib.nullcontext() if log is None else Recorder(log, policy.manifest, dry_run=dry_run) as recorder,
        contextlib.closing(Cameras(policy, setup, every_camera)) as cameras,
        open_surroundings(setup) as nearby,
    ):
        hooks = [sense.after for sense in nearby] + ([recorder] if recorder else [])
        driver = open_driver(cameras.left_to_driver(setup))
        options = {"dry_run": dry_run, "remote": remote, "hold_to_run": hold_to_run}
        with ControlLoop(policy, driver, **options, hooks=hooks, senses=[cameras, *nearby, *senses]) as loop:
            yield loop, lambda: recorder.problem if recorder else ""
