"""Recording a run. The control thread only puts each step into a pipe; another process encodes and writes it.

A process, unlike a thread, never holds the loop's interpreter lock, and it lives to write the last steps of a crash.
"""

import contextlib
import errno
import importlib.util
import math
import os
import pickle
import subprocess
import time
from pathlib import Path
from typing import IO, cast

from robotrl.errors import InputError
from robotrl.runtime.images import pixels_of_signal
from robotrl.runtime.manifest import Manifest
from robotrl.runtime.processes import start_detached
from robotrl.runtime.recorder_messages import Entry, Job
from robotrl.runtime.signals import Signals, is_picture
from robotrl.runtime.step import Step

MAX_BACKLOG_BYTES = 4 * 2**20
CLOSING_SECONDS = 5.0
PICTURE_SECONDS = 0.2  # between those that are kept: one weighs as much as tens of steps


class Recorder:
    """A hook for the control loop that writes MCAP files into `folder`. Calling it never blocks and never raises.

    A new file is begun at `file_bytes`, and this run's oldest are removed to keep it within `total_bytes`.
    """

    def __init__(
        self,
        folder: Path,
        manifest: Manifest,
        dry_run: bool = False,
        file_bytes: int = 64 * 2**20,
        total_bytes: int = 2**30,
    ) -> None:
        if importlib.util.find_spec("mcap_ros2") is None:
            raise InputError("logs need the package mcap-ros2-support, which is not installed here")
        folder = folder.expanduser().absolute()
        _prepare(folder)
        self.dropped = 0  # steps that the writer was too far behind to take
        self._steps, self._problem = 0, ""
        self._pictured_at, self._pictured_in = -math.inf, ""
        self.writer = start_detached("robotrl.runtime.recorder_writer", stdout=subprocess.PIPE, bufsize=0)
        self._entries, self._news = cast(IO[bytes], self.writer.stdin), cast(IO[bytes], self.writer.stdout)
        if not self._news.readline():  # its imports are done before the loop needs the processor
            raise InputError(f"the log's writer did not start: it exited with {self.writer.wait()}")
        for pipe in (self._entries, self._news):
            os.set_blocking(pipe.fileno(), False)
        job = Job(folder, manifest.to_json(), manifest.robot, manifest.joints, dry_run, file_bytes, total_bytes)
        self._backlog = bytearray(pickle.dumps(job))

    def __call__(self, step: Step) -> None:
        if self._entries.closed:
            return
        if len(self._backlog) < MAX_BACKLOG_BYTES:
            fault, command = step.fault or ("", ""), step.command and step.command._asdict()
            timing = step.time, step.lateness, step.duration, step.inference
            entry = Entry(self._steps, step.state.value, *fault, self._kept(step), command, *timing)
            self._backlog += pickle.dumps(entry, pickle.HIGHEST_PROTOCOL)
        else:
            self.dropped += 1
        self._steps += 1
        self._send()

    @property
    def problem(self) -> str:
        """Why the log is not complete, or "". It is cheap enough for a status line, and can be read after `close`."""
        if not self._problem and not self._news.closed:
            self._problem = (self._news.read(4096) or b"").decode(errors="replace").strip()
        if self._problem:
            return self._problem
        if self.writer.poll():
            return f"the log's writer ended with status {self.writer.returncode}"
        return f"the log lacks {self.dropped} steps that came faster than they were written" if self.dropped else ""

    def close(self) -> None:
        """Waits a few seconds at most. A writer that is held up by its disk is left to finish alone."""
        if self._news.closed:
            return
        deadline = time.monotonic() + CLOSING_SECONDS
        while self._backlog and time.monotonic() < deadline:
            self._send()
            time.sleep(0.001)
        self._entries.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.writer.wait(max(deadline - time.monotonic(), 0))
        if not self.problem and self.writer.returncode is None:
            self._problem = "the log's writer is held up, and its last steps may be lost"
        self._news.close()

    def __enter__(self) -> "Recorder":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _kept(self, step: Step) -> Signals:
        """Its signals, with the pictures only now and then, and whenever the state has changed, as by a fault."""
        kept = {name: values for name, values in step.signals.items() if not is_picture(name)}
        recent = 0 <= step.time - self._pictured_at < PICTURE_SECONDS - 1e-6 and step.state.value == self._pictured_in
        if recent or len(kept) == len(step.signals):
            return kept
        self._pictured_at, self._pictured_in = step.time, step.state.value
        return kept | {name: pixels_of_signal(values) for name, values in step.signals.items() if name not in kept}

    def _send(self) -> None:
        try:
            del self._backlog[: self._entries.write(self._backlog) or 0]
        except OSError:  # the writer is gone
            self._entries.close()
            self._backlog.clear()


def _prepare(folder: Path) -> None:
    """A wrong path is refused. A full disk is not: the writer reports it, and tries again."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except FileExistsError as error:
        raise InputError(f"cannot keep logs in {folder}: it is a file, not a folder") from error
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            return
        raise InputError(f"cannot keep logs in {folder}: {error.strerror}") from error
    if not os.access(folder, os.W_OK | os.X_OK):
        raise InputError(f"cannot keep logs in {folder}: it is not writable")
