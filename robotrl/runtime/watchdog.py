"""A second process that sends the safe stop when the control loop is killed, frozen or stuck."""

import contextlib
import dataclasses
import mmap
import pickle
import select
import subprocess
import sys
import tempfile
import threading
import time

import numpy as np

from robotrl.errors import InputError
from robotrl.plugins import portable
from robotrl.runtime.driver import Link, Reading
from robotrl.runtime.processes import ignore_stop_signals, start_detached
from robotrl.runtime.signals import Array
from robotrl.runtime.step import Fault
from robotrl.runtime.supervision import Rescue

STARTUP_SECONDS = 60.0
DISCOVERY_SECONDS = 20.0  # for the watchdog to find a robot that the loop has found
REPEAT_SECONDS = 1.0  # for how long, at least, the stop goes on once the loop's process is gone

# The two processes share an array of numbers, so that a heartbeat costs no system call.
BEAT = 0  # the monotonic time of the last command; 0 while the robot is not being commanded
READY = 1
TRIPS = 2
RESCUING = 3  # the robot cannot be left alone yet
LINKED = 4  # it has found the robot
MEMO = 5  # from here on, what the supervisor leaves for the rescue


class Watchdog:
    """The control loop's end."""

    def __init__(self, driver: Link, rescue: Rescue, memo_size: int) -> None:
        setup = dataclasses.replace(driver.setup, clock=time.monotonic, watchdog=True)
        with tempfile.TemporaryFile() as file:
            file.truncate(8 * (MEMO + memo_size))
            self._shared, self._memo = _map(file.fileno())
            self._process = start_detached(
                __name__, str(file.fileno()), stdout=subprocess.DEVNULL, pass_fds=[file.fileno()]
            )
        self.pid, self._trips_seen = self._process.pid, 0.0
        threading.Thread(target=self._process.wait, daemon=True).start()  # sets `returncode` the moment it dies
        try:
            self._hand_over(pickle.dumps((portable(type(driver)), setup, rescue)))
        except BaseException:
            self._process.kill()
            self.close()
            raise

    def await_robot(self) -> None:
        """It finds the robot by itself, and perhaps seconds after the loop. A stop sent before then would be lost."""
        if not self._await(LINKED, DISCOVERY_SECONDS):
            raise InputError("the watchdog does not reach the robot, and this robot must not run without it")

    def beat(self, memo: Array) -> None:
        self._memo[...] = memo
        self._shared[BEAT] = time.monotonic()

    def disarm(self) -> None:
        self._shared[BEAT] = 0.0

    def judge(self) -> Fault | None:
        if self._process.returncode is not None:
            return Fault("watchdog", "the watchdog's process has ended: restart the controller")
        if self._shared[TRIPS] != self._trips_seen:
            self._trips_seen = self._shared[TRIPS]
            return Fault("watchdog", "the control loop fell silent, and the watchdog stopped the robot")
        return None

    def close(self) -> None:
        """Unless disarmed, the watchdog sends the stop before it ends."""
        assert self._process.stdin is not None
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.close()
        try:
            self._process.wait(REPEAT_SECONDS + 5)
        except subprocess.TimeoutExpired:
            if not self._shared[RESCUING]:
                self._process.kill()

    def _hand_over(self, orders: bytes) -> None:
        assert self._process.stdin is not None
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.write(orders)
            self._process.stdin.flush()
        if not self._await(READY, STARTUP_SECONDS):
            raise InputError("the watchdog could not connect, and this robot must not run without it")

    def _await(self, flag: int, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not self._shared[flag] and self._process.returncode is None and time.monotonic() < deadline:
            time.sleep(0.01)
        return bool(self._shared[flag])


def _map(descriptor: int) -> tuple["memoryview[float]", Array]:
    memory = mmap.mmap(descriptor, 0)
    return memoryview(memory).cast("d"), np.frombuffer(memory, float)[MEMO:]


def _watch(driver: Link, rescue: Rescue, shared: "memoryview[float]", memo: Array) -> None:
    period = 1 / driver.setup.control_hz
    patience = period + driver.setup.profile.limits.max_lateness
    tripped, leave_at = False, None
    while leave_at is None or time.monotonic() < leave_at or shared[RESCUING]:
        shared[LINKED] = shared[LINKED] or driver.reaches_robot()
        if leave_at is not None:
            time.sleep(period)
        elif select.select([sys.stdin], [], [], period if tripped else period / 2)[0]:  # the pipe has closed
            if not shared[BEAT]:
                return
            leave_at = time.monotonic() + REPEAT_SECONDS
        now, beat = time.monotonic(), shared[BEAT]
        silent = bool(beat) and (leave_at is not None or now - beat > patience)
        first, tripped = silent and not tripped, silent
        shared[TRIPS] += first
        rescuing = False
        if tripped:
            reading = Reading()
            with contextlib.suppress(Exception):  # the stop goes out either way
                reading = driver.read()
            with contextlib.suppress(OSError):  # try again in a period
                rescuing = not rescue.send(driver, reading, memo, first)
        shared[RESCUING] = rescuing


def _main() -> None:
    ignore_stop_signals()
    shared, memo = _map(int(sys.argv[1]))
    kind, setup, rescue = pickle.load(sys.stdin.buffer)
    try:
        with contextlib.closing(kind(setup)) as driver:
            driver.take_control()
            shared[READY] = 1.0
            _watch(driver, rescue, shared, memo)
    except InputError as error:
        sys.exit(f"robotrl watchdog: {error}")


if __name__ == "__main__":
    _main()
