"""A run folder: all that a training made, and all that is needed to carry it on or to repeat it."""

import io
import json
import os
import platform
import shutil
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

import torch
import yaml

from robotrl import __version__
from robotrl.errors import InputError
from robotrl.files import is_unused, parse_json_object, read_bytes, read_json_text, write_atomically
from robotrl.learn.locks import claim
from robotrl.robots.description import GYM, Robot, load_robot
from robotrl.settings import refuse_newer_format
from robotrl.tasks import recall_task
from robotrl.tasks.own import COPY_FOLDER, Origin, origin_in
from robotrl.tasks.task import Task

FORMAT = 1
CHECKPOINT_FORMAT = 1
MAX_CHECKPOINT_BYTES = 4 * 1024**3


def versions(engine: str | None) -> dict[str, str]:
    packages = ["torch", "mujoco", "numpy", "onnx", "onnxruntime"]
    packages += {"warp": ["mujoco-warp"], "genesis": ["genesis-world", "quadrants"]}.get(engine or "", [])
    found = {name: metadata.version(name) for name in packages}
    return {"robotrl": __version__, "python": platform.python_version()} | found


def default_folder(robot: str, task: str, resume: bool) -> Path:
    """The next unused one of runs/go2-walk, runs/go2-walk-2 and so on; or, to resume, the last used."""
    stem = f"{Path(robot).resolve().name}-{task.replace('/', '-')}"
    numbered = (path.name.removeprefix(f"{stem}-") for path in Path("runs").glob("*-*"))
    taken = [int(number) for number in numbered if number.isdecimal()] + [int(Path("runs", stem).exists())]
    number = max(taken) + (not resume)
    return Path("runs", stem if number <= 1 else f"{stem}-{number}")


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.summary = path / "run.json"
        self.settings = path / "settings.yaml"
        self.robot = path / "robot"
        self.task = path / COPY_FOLDER
        self.start = path / "start"  # a copy of the run, or just the policy.onnx, that it began from
        self.teacher = path / "teacher.onnx"  # of its snapshots
        self.checkpoint = path / "checkpoint.pt"
        self.previous_checkpoint = path / "checkpoint-previous.pt"
        self.policy = path / "policy.onnx"
        self.report = path / "report.html"

    def read_summary(self) -> dict[str, Any]:
        if not self.summary.is_file():
            raise InputError(f"{self.path} is not a run folder: it has no {self.summary.name}")
        summary = parse_json_object(read_json_text(self.summary, 1024 * 1024), self.summary)
        refuse_newer_format(summary, FORMAT, "run", self.path)
        if not all(isinstance(summary.get(key), str) for key in ("robot", "task")):
            raise InputError(f"{self.summary} is damaged: it names no robot or no task")
        return summary

    def task_origin(self) -> Origin:
        return origin_in(self.read_summary())

    def task_kind(self, named: str | None = None) -> type[Task]:
        """The class of its task. `named` is the user's `--task`, which must be that same task."""
        summary = self.read_summary()
        kind = recall_task(summary["task"], summary["robot"], origin_in(summary), self.path, named)
        if kind.name != summary["task"]:
            raise InputError(f"{self.path} is a run of {summary['task']}, not {kind.name}")
        return kind

    def load_robot(self) -> Robot:
        return load_robot(GYM if self.read_summary().get("robot") == GYM else self.robot)

    def require_unused(self) -> None:
        if not is_unused(self.path):
            raise InputError(f"{self.path} already exists: add --resume to carry it on, or choose another --out")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """One trainer at a time. The lock dies with its process, so a crash leaves nothing to clear."""
        folder = claim(self.path, "another process is training in")
        try:
            yield
        finally:
            os.close(folder)

    def create(
        self,
        robot: Robot,
        summary: dict[str, Any],
        settings: dict[str, Any],
        checkpoint: dict[str, Any],
        task_files: Mapping[str, bytes] | None = None,
        copies: Mapping[Path, bytes] | None = None,
    ) -> None:
        """All or nothing, so that a full disk leaves no half of a run in the way of the next try."""
        self.require_unused()
        try:
            files = {self.robot / source.relative_to(robot.folder): source.read_bytes() for source in robot.files()}
            files |= {self.task / name: content for name, content in (task_files or {}).items()}
            for target, content in (files | dict(copies or {})).items():
                target.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(target, content)
            self.write_settings(settings)
            self.save(checkpoint)
            write_atomically(self.summary, json.dumps({"format": FORMAT} | summary, indent=2).encode())
        except BaseException:
            for folder in (self.robot, self.task, self.start):
                shutil.rmtree(folder, ignore_errors=True)
            for path in (self.settings, self.teacher, self.checkpoint):
                path.unlink(missing_ok=True)
            raise

    def write_settings(self, settings: dict[str, Any]) -> None:
        write_atomically(self.settings, yaml.safe_dump(settings, sort_keys=False, default_flow_style=None).encode())

    def save(self, checkpoint: dict[str, Any]) -> None:
        content = io.BytesIO()
        torch.save({"format": CHECKPOINT_FORMAT} | checkpoint, content)
        write_atomically(self.checkpoint, content.getvalue(), keep_previous_as=self.previous_checkpoint)

    def load(self) -> tuple[dict[str, Any], Path]:
        """The newest checkpoint that is whole, and its file. Loading runs no code from it."""
        self.read_summary()
        for path in (self.checkpoint, self.previous_checkpoint):
            try:
                content = read_bytes(path, MAX_CHECKPOINT_BYTES)
                if zipfile.ZipFile(io.BytesIO(content)).testzip() is not None:  # torch skips the checksums
                    continue
                checkpoint = dict(torch.load(io.BytesIO(content), map_location="cpu", weights_only=True))
            except Exception:  # damage takes many forms
                continue
            refuse_newer_format(checkpoint, CHECKPOINT_FORMAT, "checkpoint", path)
            checkpoint.pop("format", None)
            return checkpoint, path
        raise InputError(f"{self.path} has no readable checkpoint")
