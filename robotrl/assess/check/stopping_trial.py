"""What the trials of robots on the ground share: the safe stop is one command, which the watchdog can send too."""

import dataclasses
import pickle
import time
from abc import abstractmethod
from pathlib import Path
from typing import Any

from robotrl.assess.check.rig import Subject
from robotrl.assess.check.trial import SILENCE, Saboteur, Trial, unspoilt
from robotrl.files import write_atomically
from robotrl.runtime.driver import Reading, Setup

WATCHDOG_SECONDS = 10.0  # of real time, so with room for a busy computer


class Watched(Saboteur):
    """Its copy in the watchdog's process has no robot, and leaves what it would send in a file."""

    keeps_last_command = True

    def __init__(self, setup: Setup, simulator: Any = None) -> None:
        self.setup = setup
        if not setup.watchdog:
            super().__init__(setup, simulator)  # type: ignore[call-arg]

    def read(self) -> Reading:
        return Reading() if self.setup.watchdog else super().read()

    def write(self, command: Any) -> None:
        if self.setup.watchdog:
            write_atomically(self.setup.profile.connection["outbox"], pickle.dumps(command))
        else:
            super().write(command)


class StoppingTrial(Trial):
    def __init__(self, subject: Subject, guard: str, outbox: Path, driver: Any) -> None:
        profile = dataclasses.replace(subject.profile, connection={"outbox": outbox})
        super().__init__(dataclasses.replace(subject, profile=profile), guard, driver)
        self.outbox = outbox

    def get_going(self) -> bool:
        """On a busy computer this can itself stall for long enough to wake the watchdog."""
        return super().get_going() or self.outbox.exists()

    def aftermath(self) -> str:
        if not self._stopped_safely():
            return "the safe stop is not sent"
        self.driver.spoil = unspoilt
        self.rig.tick()
        return "it does not latch" if self.rig.loop.start().success or not self._stopped_safely() else ""

    def outcome(self, steps: int) -> str:
        return "safe stop from the watchdog's process" if self.guard == "watchdog" else super().outcome(steps)

    @abstractmethod
    def _stopped_safely(self) -> bool: ...

    def stale_signal(self) -> str:
        self._fall_silent()
        return f"{SILENCE:g} s of silence from the sensors"

    def watchdog(self) -> str:
        deadline = time.monotonic() + WATCHDOG_SECONDS
        while not self.outbox.exists() and time.monotonic() < deadline:
            time.sleep(0.01)
        self.driver.written = pickle.loads(self.outbox.read_bytes()) if self.outbox.exists() else None
        # From here on the loop's own commands are lost, so that only the watchdog's can count.
        self.driver.write = lambda command: None  # type: ignore[method-assign]
        return "the control loop freezing"
