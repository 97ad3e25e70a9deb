"""The keys and the status line of `robotrl run` and `robotrl record --profile`."""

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

import numpy as np

from robotrl.runtime.loop import ControlLoop
from robotrl.runtime.step import ADVICE, Reply
from robotrl.runtime.supervision import WAITING

KEYS = "Enter start | x stop | Space EMERGENCY STOP | r reset | Ctrl-D stop and quit"
VELOCITY_KEYS = "hold w/s forward/back, a/d left/right, q/e turn; with Shift, at full speed"
GOAL_KEYS = "w/s, a/d, q/e move the goal along x, y, z; with Shift, further | g type a goal as X,Y,Z"
OBJECT_KEYS = "o type the object's position as X,Y,Z"
FLIGHT_KEYS = "a stop of any kind is a landing | K cuts the rotors at once"
REPEAT_SECONDS = 0.7  # a key that is held down comes again within this
NUDGE, LONG_NUDGE = 0.02, 0.1  # of the width of the range in which a goal may lie
WIDEST_NUDGED = 5.0  # metres; a wider range is nudged as if it were this wide
# The component of the velocity command or the goal, and towards which end of its range.
STEERING = {"w": (0, 1), "s": (0, 0), "a": (1, 1), "d": (1, 0), "q": (2, 1), "e": (2, 0)}
SHOWN = {"velocity_command": "command", "goal_pos": "goal", "object_pos": "object", "base_pos": "at"}
ESCAPE_SEQUENCE = re.compile(r"\x1b(\[[0-9;]*|O).")  # an arrow key ends in a letter that would steer


class Console:
    """On a terminal, keys and a live line; elsewhere, a line for each change. Not for the loop's thread."""

    def __init__(self, loop: ControlLoop) -> None:
        self._loop = loop
        self.interactive = has_keyboard()
        self.quitting = False
        self._live = sys.stderr.isatty()
        self._shown: object = None
        self._last_key = ("", -math.inf)
        self._typing: tuple[str, str] | None = None  # what is being typed, and the text so far
        self._takes_goal, self._takes_object = loop.goal.box is not None, "object_pos" in loop.policy.inputs
        self._flies = loop.policy.manifest.multirotor is not None

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        if not self.interactive:
            yield
            return
        saved = termios.tcgetattr(sys.stdin)
        tty.setcbreak(sys.stdin)
        self.say("\n".join(line for line, applies in self._legend().items() if applies))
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
            if state in ADVICE and self._loop.driver.setup.profile.ramps.hoist is None:
                self.say(f"now {ADVICE[state]}")
        if self._live:
            line = "{} X,Y,Z: {}".format(*self._typing) if self._typing else self._status()
            self._write(f"\r\x1b[K{line[: shutil.get_terminal_size().columns - 1]}")

    def say(self, text: str) -> None:
        self._write("\r\x1b[K" * self._live + text + "\n")

    def _legend(self) -> dict[str, bool]:
        return {
            KEYS: True,
            VELOCITY_KEYS: "velocity_command" in self._loop.policy.inputs,
            GOAL_KEYS: self._takes_goal,
            OBJECT_KEYS: self._takes_object,
            FLIGHT_KEYS: self._flies,
        }

    def _status(self) -> str:
        return status_line(self._loop)

    def _press(self, key: str) -> None:
        loop, now = self._loop, time.monotonic()
        (before, at), self._last_key = self._last_key, (key, now)
        if loop.state in WAITING and key in "\r\nxX\x04" and key == before and now - at < REPEAT_SECONDS:
            return  # a key that is still down says nothing about the hoist
        if self._typing is not None and self._type(key, *self._typing):
            return
        self._obey(key)

    def _obey(self, key: str) -> None:
        loop = self._loop
        if key in "\r\n":  # taking control is slow, and the emergency stop must be heard meanwhile
            threading.Thread(target=lambda: self._tell(loop.start()), daemon=True).start()
        elif key == " ":
            loop.estop()
        elif key == "K" and self._flies:
            loop.kill()
        elif (key == "g" and self._takes_goal) or (key == "o" and self._takes_object):
            self._typing = ("goal" if key == "g" else "object", "")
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
        elif key.lower() in STEERING:
            self._nudge(*STEERING[key.lower()], LONG_NUDGE if key.isupper() else NUDGE)

    def _nudge(self, axis: int, end: int, share: float) -> None:
        loop, box = self._loop, self._loop.goal.box
        if box is None:
            return
        goal, signals = loop.goal.position, loop.last.signals if loop.last else {}
        if goal is None:  # a drone sets out from where it hovers or stands, and an arm from the middle of its range
            goal = signals.get("goal_pos", signals.get("base_pos", (box.low + box.high) / 2))
        move = np.eye(3)[axis] * min((box.high - box.low)[axis], WIDEST_NUDGED) * (share if end else -share)
        self._tell(loop.set_goal(box.clip(goal + move)))

    def _type(self, key: str, subject: str, text: str) -> bool:
        """False for a key that is no part of three numbers: it ends the typing, and does what it always does."""
        self._typing = None
        if key in "0123456789+-.,\x7f\b":
            self._typing = subject, text[:-1] if key in "\x7f\b" else text[:60] + key
        elif key in "\r\n":
            try:
                x, y, z = map(float, text.split(","))
            except ValueError:
                self.say(f"refused: the {subject} is three numbers with commas between, not {text!r}")
            else:
                loop = self._loop
                self._tell(loop.set_goal((x, y, z)) if subject == "goal" else loop.see_object((x, y, z), lasting=True))
        else:
            return False
        return True

    def _tell(self, reply: Reply) -> None:
        if not reply.success:
            self.say(f"refused: {reply.message}")

    def _write(self, text: str) -> None:
        with contextlib.suppress(OSError):
            sys.stderr.write(text)
            sys.stderr.flush()


def status_line(loop: ControlLoop) -> str:
    parts, step = list(filter(None, [loop.state.value.upper(), loop.activity])), loop.last
    if step is not None and step.signals:
        for name, label in SHOWN.items():
            if name in step.signals:
                parts.append("{} {:+.2f} {:+.2f} {:+.2f}".format(label, *step.signals[name]))
        if "imu_quat" in step.signals:
            _, x, y, _ = step.signals["imu_quat"].tolist()
            parts.append(f"tilt {math.degrees(2 * math.asin(min(math.hypot(x, y), 1))):.0f}°")
        parts.append(f"step {1e3 * step.duration:.2f} ms, late {1e3 * step.lateness:.1f} ms")
    if (fault := loop.fault) is not None:
        parts.append(fault.name)
    return " | ".join(parts)


def has_keyboard() -> bool:
    if sys.stdin is None or not sys.stdin.isatty():
        return False
    try:
        return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()  # a background job that reads keys is frozen
    except OSError:
        return True
