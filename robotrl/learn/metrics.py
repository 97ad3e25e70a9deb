"""One row of figures an iteration, as JSON lines and as TensorBoard events."""

import io
import json
import time
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter

from robotrl.errors import InputError
from robotrl.files import write_atomically

Row = dict[str, float]


def read_metrics(folder: Path) -> list[Row]:
    """The rows up to any that a crash cut short."""
    path, rows = folder / "metrics.jsonl", []
    for line in path.read_bytes().splitlines() if path.exists() else []:
        try:
            rows.append(json.loads(line))
        except ValueError:
            break
    return rows


class MetricsLog:
    """Written from the caller's thread, so that a full disk is an error here and not a dead writer elsewhere."""

    def __init__(self, folder: Path, up_to_steps: int) -> None:
        """Rows past `up_to_steps` are of work that was lost and will be done again, so they are dropped."""
        self._lines, self._events = folder / "metrics.jsonl", folder / "events.out.tfevents.robotrl"
        self.rows = [row for row in read_metrics(folder) if row["steps"] <= up_to_steps]
        self._began = time.time() - (self.rows[-1]["seconds"] if self.rows else 0)
        header = _record(Event(wall_time=self._began, file_version="brain.Event:2"))
        write_atomically(self._lines, b"".join(map(_line, self.rows)))
        write_atomically(self._events, header + b"".join(map(self._event, self.rows)))

    def add(self, row: Row) -> None:
        self.rows.append(row)
        for path, content in ((self._lines, _line(row)), (self._events, self._event(row))):
            try:
                with path.open("ab") as file:
                    file.write(content)
            except OSError as error:
                raise InputError(f"cannot write {path}: {error.strerror}") from error

    def _event(self, row: Row) -> bytes:
        event = Event(wall_time=self._began + row["seconds"], step=int(row["steps"]))
        for name, value in row.items():
            event.summary.value.add(tag=name, simple_value=value)
        return _record(event)


def _line(row: Row) -> bytes:
    return json.dumps(row).encode() + b"\n"


def _record(event: Event) -> bytes:
    content = io.BytesIO()
    RecordWriter(content).write(event.SerializeToString())
    return content.getvalue()
