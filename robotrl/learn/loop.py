"""Iterating a learner to its end or to a request to stop, with its log and checkpoints."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Protocol

from robotrl.learn.metrics import MetricsLog, Row
from robotrl.learn.progress import show_progress
from robotrl.learn.ranks import Ranks
from robotrl.learn.runs import RunFolder
from robotrl.robots.description import Robot
from robotrl.tasks.task import Task
from robotrl.tasks.vetting import require_finite


class Learner(Protocol):
    robot: Robot
    steps: int
    seconds: float

    @property
    def task(self) -> Task: ...
    @property
    def total_steps(self) -> int: ...
    def iterate(self) -> Row: ...
    def checkpoint(self) -> dict[str, Any]: ...
    def resume(self, checkpoint: dict[str, Any]) -> None: ...
    def deployed(self) -> Any:
        """The module to export."""


def learn(learner: Learner, run: RunFolder, checkpoint_seconds: float, stop: threading.Event, ranks: Ranks) -> Row:
    """Any rank's `stop` stops all. Returns the writer's last row of figures."""
    log, saved_at = MetricsLog(run.path, learner.steps) if ranks.writes else None, time.monotonic()
    (stopping,) = ranks.any(stop.is_set())
    with ExitStack() as shown:
        show = shown.enter_context(show_progress(learner.total_steps)) if ranks.writes else None
        while learner.steps < learner.total_steps and not stopping:
            row = learner.iterate()
            require_finite(learner.task, row)
            if log and show:
                log.add(row)
                show(row)
            stopping, due = ranks.any(stop.is_set(), ranks.writes and time.monotonic() - saved_at >= checkpoint_seconds)
            if stopping or due or learner.steps >= learner.total_steps:
                checkpoint = learner.checkpoint()
                if ranks.writes:
                    run.save(checkpoint)
                (stopping,), saved_at = ranks.any(stop.is_set()), time.monotonic()
    if stopping:
        stop.set()
    return log.rows[-1] if log and log.rows else {}


@contextmanager
def stop_requests(patient: bool) -> Iterator[threading.Event]:
    """The first Ctrl-C or SIGTERM asks for a stop at the end of the iteration. A second acts as usual.

    Unless `patient`: a scheduler signals both a worker and its torchrun, which passes the signal on.
    """
    stop = threading.Event()
    in_main_thread = threading.current_thread() is threading.main_thread()
    usual = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM) if in_main_thread}

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def ask(*_: object) -> None:
        stop.set()
        if not patient:
            restore()

    for number in usual:
        signal.signal(number, ask)
    try:
        yield stop
    finally:
        restore()
