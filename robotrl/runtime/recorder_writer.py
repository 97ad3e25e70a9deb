"""The process that writes a log. It reads a `Job` and then entries, and ends when its input does."""

import contextlib
import io
import os
import pickle
import sys
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mcap.data_stream import RecordBuilder
from mcap.records import DataEnd, Footer, Schema
from mcap.writer import MCAP0_MAGIC
from mcap_ros2.writer import Writer

from robotrl import __version__
from robotrl.runtime.processes import ignore_stop_signals
from robotrl.runtime.recorder_messages import (
    FORMAT,
    NAMESPACE,
    Entry,
    Job,
    Message,
    definition,
    state_message,
    step_messages,
)

CHUNK_BYTES = 48 * 1024  # before compression: what is lost if this process is killed
SYNC_SECONDS = 1.0
RETRY_SECONDS = 5.0


def _ending() -> bytes:
    records = RecordBuilder()
    DataEnd(data_section_crc=0).write(records)
    Footer(summary_start=0, summary_offset_start=0, summary_crc=0).write(records)
    return records.end() + MCAP0_MAGIC


ENDING = _ending()  # that of a file without an index


class _Pending(io.BytesIO):
    """The part of a file that is not on disk yet."""

    saved = 0

    def tell(self) -> int:
        return self.saved + super().tell()


class LogFile:
    """An MCAP file that is whole between any two writes: each chunk goes over the last ending, and brings its own."""

    def __init__(self, path: Path, job: Job) -> None:
        self.path, self._file = path, path.open("xb", buffering=0)
        self._pending, self._synced = _Pending(), time.monotonic()
        self._writer = Writer(self._pending, chunk_size=CHUNK_BYTES)
        self._schemas: dict[str, Schema] = {}
        facts = {"format": str(FORMAT), "version": __version__, "manifest": job.manifest}
        self._writer.add_metadata("robotrl", facts | {"dry_run": str(job.dry_run).lower()})
        self._preamble = self._pending.tell()

    @property
    def size(self) -> int:
        return self._pending.saved

    def write(self, messages: list[Message], nanoseconds: int, number: int) -> None:
        for topic, kind, fields in messages:
            if kind not in self._schemas:
                self._schemas[kind] = self._writer.register_msgdef(kind.replace("/", "/msg/"), definition(kind))
            schema = self._schemas[kind]
            self._writer.write_message(f"{NAMESPACE}/{topic}", schema, fields, nanoseconds, sequence=number % 2**32)
        if self._pending.tell() > self.size:
            self._save(ENDING)

    def finish(self) -> None:
        self._writer.finish()
        self._save(b"")
        os.fsync(self._file.fileno())
        self._file.close()

    def abandon(self) -> None:
        """After a failed write, go back to the last whole file. Its ending needs no space that it did not have."""
        with contextlib.suppress(OSError), self._file:
            if self.size <= self._preamble:
                self.path.unlink()
                return
            self._file.truncate(self.size + len(ENDING))
            os.pwrite(self._file.fileno(), ENDING, self.size)

    def _save(self, ending: bytes) -> None:
        records = self._pending.getvalue()
        content, done = records + ending, 0
        while done < len(content):
            done += os.pwrite(self._file.fileno(), content[done:], self.size + done)
        if time.monotonic() > self._synced + SYNC_SECONDS:
            os.fsync(self._file.fileno())
            self._synced = time.monotonic()
        self._pending.saved += len(records)
        self._pending.seek(0)
        self._pending.truncate()


class Log:
    """One run's files."""

    def __init__(self, job: Job) -> None:
        self._job, self._name = job, f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{os.getpid()}"
        self._file: LogFile | None = None
        self._kept: deque[tuple[Path, int]] = deque()
        self._files = self._retry_at = 0
        self._nanoseconds = time.time_ns()
        self._clock: float | None = None
        self._told: object = None
        self._complained = False

    def add(self, entry: Entry) -> None:
        # Calendar time at the start, and the loop's clock from there on, except where that goes back.
        if self._clock is not None and entry.clock > self._clock:
            self._nanoseconds += round((entry.clock - self._clock) * 1e9)
        self._clock = entry.clock
        if self._nanoseconds < self._retry_at:
            return
        with self._surviving_the_disk():
            file = self._file or self._begin()
            messages = list(step_messages(entry, self._job, self._nanoseconds))
            if self._told != (news := (entry.state, entry.fault)):
                self._told = news
                messages.append(state_message(entry, self._job, self._nanoseconds))
            file.write(messages, self._nanoseconds, entry.number)
        if self._file and self._file.size >= self._job.file_bytes:
            self.finish_file()

    def finish_file(self) -> None:
        with self._surviving_the_disk():
            if self._file:
                self._file.finish()
                self._keep(self._file)

    def _begin(self) -> LogFile:
        while self._kept and sum(size for _, size in self._kept) + self._job.file_bytes > self._job.total_bytes:
            self._kept.popleft()[0].unlink(missing_ok=True)
        self._job.folder.mkdir(parents=True, exist_ok=True)
        self._files, self._told = self._files + 1, None
        self._file = LogFile(self._job.folder / f"{self._name}-{self._files:06}.mcap", self._job)
        return self._file

    def _keep(self, file: LogFile) -> None:
        if os.access(file.path, os.F_OK):
            self._kept.append((file.path, file.size))
        self._file = None

    @contextlib.contextmanager
    def _surviving_the_disk(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if self._file:
                self._file.abandon()
                self._keep(self._file)
            self._retry_at = self._nanoseconds + round(RETRY_SECONDS * 1e9)
            if not self._complained:
                self._complained = True
                _tell(f"the log in {self._job.folder} has a gap: {error.strerror}")


def _tell(line: str) -> None:
    with contextlib.suppress(BrokenPipeError):  # the controller may be dead
        os.write(sys.stdout.fileno(), os.fsencode(f"{line}\n"))


def _received() -> Iterator[Any]:
    with contextlib.suppress(EOFError, pickle.UnpicklingError):  # a killed controller may stop in mid-entry
        while True:
            yield pickle.load(sys.stdin.buffer)


def main() -> None:
    ignore_stop_signals()  # it stays to record the safe stop
    _tell("ready")
    received = _received()
    if job := next(received, None):
        log = Log(job)
        for entry in received:
            log.add(entry)
        log.finish_file()


if __name__ == "__main__":
    main()
