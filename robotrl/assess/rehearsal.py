"""A simulated robot as a program of its own, in real time."""

import sys
import time
from collections.abc import Callable

import tyro

from robotrl.errors import InputError

LONGEST_STEP_S = 0.05  # after a stall, the simulation falls behind instead of running blind


def keep_time(step: Callable[[float], object], period: float, status: Callable[[], str]) -> None:
    """Step for ever, and print the status once a second."""
    then = reported = time.monotonic()
    while True:
        time.sleep(max(then + period - time.monotonic(), 0))
        now = time.monotonic()
        step(min(now - then, LONGEST_STEP_S))
        then = now
        if now - reported >= 1:
            reported = now
            print(status(), flush=True)


def main(rehearse: Callable[..., None]) -> None:
    """Its arguments are the flags."""
    try:
        tyro.cli(rehearse)
    except (InputError, ModuleNotFoundError) as error:
        print("robotrl:", error, file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
