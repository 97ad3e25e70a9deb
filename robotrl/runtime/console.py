"""The keys and the status line of `robotrl run`."""

import contextlib
import math
import os
import re
import select
import shutil
import sys
import termios
import threading
import time
import tty
from collections.abc import Iterator

from robotrl.runtime.loop import ControlLoop
from robotrl.runtime.step import Reply

KEYS = (
    "Enter start | x stop | Space EMERGENCY STOP | r reset | Ctrl-D stop and quit\n"
    "hold w/s forward/back, a/d left/right, q/e turn; with Shift, at full speed"
)
# The component of the velocity command, and which end of its trained range.
STEERING = {"w": (0, 1), "s": (0, 0), "a": (1, 1), "d": (1, 0), "q": (2, 1), "e": (2, 0)}
ESCAPE_SEQUENCE = re.compile(r"\x1b(\[[0-9;]*|O).")  # an arrow key ends in a letter that would steer


class Console:
    """On a terminal, keys and a live line; elsewhere, a line for each change. Not for the loop's thread."""

    def __init__(self, loop: ControlLoop) -> None:
        self._loop = loop
        self.interactive = _has_keyboard()
        self.quitting = False
        self._live = sys.stderr.isatty()
        self._shown: object = None

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        if not self.interactive:
            yield
            return
        saved = termios.tcgetattr(sys.stdin)
        tty.setcbreak(sys.stdin)
        self.say(KEYS)
        try:
            yield
        finally:
            with contextlib.suppress(termios.error):  # the terminal may be gone
                termios.tcsetattr(sys.stdin, termios.TCSANOW, saved)
            self._write("\r\x1b[K" * self._live)

    def listen(self, seconds: float) -> None:
        """Wait this long for keys, and act on them."""
        if not self.interactive:
            time.sleep(seconds)
        elif select.select([sys.stdin], [], [], seconds)[0]:
            try:
                typed = os.read(sys.stdin.fileno(), 4096).decode(errors="ignore")
            except OSError:
                typed = ""
            if not typed:
                self._loop.interrupt("the terminal closing")
            for key in ESCAPE_SEQUENCE.sub("", typed):
                self._press(key)

    def show(self, problem: str = "") -> None:
        state, fault = self._loop.state, self._loop.fault
        if (news := (state, fault and fault.name, bool(problem))) != self._shown:
            self._shown = news
            self.say("; ".join(filter(None, [f"{state.value}: {fault}" if fault else state.value, problem])))
        if self._live:
            self._write(f"\r\x1b[K{status_line(self._loop)[: shutil.get_terminal_size().columns - 1]}")

    def say(self, text: str) -> None:
        self._write("\r\x1b[K" * self._live + text + "\n")

    def _press(self, key: str) -> None:
        loop = self._loop
        if key in "\r\n":  # taking control is slow, and the emergency stop must be heard meanwhile
            threading.Thread(target=lambda: self._tell(loop.start()), daemon=True).start()
        elif key == " ":
            loop.estop()
        elif key in "xX\x04":
            self.quitting |= key == "\x04"
            loop.stop()
        elif key in "rR":
            self._tell(loop.reset())
        elif key.lower() in STEERING and (ranges := loop.policy.manifest.command_ranges.get("velocity_command")):
            # Nothing is latched: when the key or the connection is let go, the command times out.
            axis, end = STEERING[key.lower()]
            speed = ranges[axis][end] * (1 if key.isupper() else 0.5)
            loop.steer([speed if i == axis else 0.0 for i in range(3)])

    def _tell(self, reply: Reply) -> None:
        if not reply.success:
            self.say(f"refused: {reply.message}")

    def _write(self, text: str) -> None:
        with contextlib.suppress(OSError):
            sys.stderr.write(text)
            sys.stderr.flush()


def status_line(loop: ControlLoop) -> str:
    parts, step = [loop.state.value.upper()], loop.last
    if step is not None and step.signals:
        parts.append("command {:+.2f} {:+.2f} {:+.2f}".format(*step.signals["velocity_command"]))
        if "imu_quat" in step.signals:
            _, x, y, _ = step.signals["imu_quat"].tolist()
            parts.append(f"tilt {math.degrees(2 * math.asin(min(math.hypot(x, y), 1))):.0f}°")
        parts.append(f"step {1e3 * step.duration:.2f} ms, late {1e3 * step.lateness:.1f} ms")
    if (fault := loop.fault) is not None:
        parts.append(fault.name)
    return " | ".join(parts)


def _has_keyboard() -> bool:
    if sys.stdin is None or not sys.stdin.isatty():
        return False
    try:
        return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()  # a background job that reads keys is frozen
    except OSError:
        return True
