"""What a run began from and ran on, which its folder keeps so that it can be repeated."""

import hashlib
import platform
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from robotrl.errors import InputError
from robotrl.learn.runs import RunFolder
from robotrl.runtime.policy import find_policy

# The key of run.json that names what a run began from, for each command that begins from a run or a policy.
START_KEYS = {"init": "train", "finetuned": "finetune", "distilled": "distill", "improved": "improve"}
DATA_DIGESTS = "data_sha256"
DATA_FOLDERS = ("meta", "data", "videos")


def command_of(summary: Mapping[str, Any]) -> str:
    usual = "imitate" if "data" in summary else "train"
    return next((command for key, command in START_KEYS.items() if key in summary), usual)


def start_of(summary: Mapping[str, Any]) -> str | None:
    """As the user named it."""
    return next((str(summary[key]) for key in START_KEYS if summary.get(key)), None)


def data_of(record: Mapping[str, Any]) -> list[str]:
    """The data sets that a run's summary or settings name."""
    named = record.get("data") or []
    return [str(folder) for folder in (named if isinstance(named, list) else [named])]


def machine(ranks: int) -> dict[str, Any]:
    """What changes the rounding of a run's sums, and its pace."""
    processor = f"{platform.machine()} {torch.backends.cpu.get_cpu_capability()}"
    return {"processor": processor, "threads": torch.get_num_threads(), "ranks": ranks}


def data_entry(record: Mapping[str, Any]) -> dict[str, list[str]]:
    """For a run's summary. Data sets are too large to copy, so it keeps what tells whether they are the same."""
    return {DATA_DIGESTS: [data_digest(Path(folder)) for folder in named]} if (named := data_of(record)) else {}


def data_digest(folder: Path) -> str:
    return hashlib.sha256("".join(digest_of(folder / name) for name in DATA_FOLDERS).encode()).hexdigest()


def digest_of(path: Path) -> str:
    """The SHA-256 of a file, or of the names and contents of a folder's."""
    digest = hashlib.sha256()
    for file in [path] if path.is_file() else _files_in(path):
        digest.update(f"{file.relative_to(path)}:{file.stat().st_size}:".encode(errors="replace") * (file != path))
        with file.open("rb") as content:
            while block := content.read(2**20):
                digest.update(block)
    return digest.hexdigest()


def copies_for(run: RunFolder, start: str | None, teacher: str | None) -> dict[Path, bytes]:
    """Of the run or the policy that `run` begins from, and of its snapshots' teacher; by where they go."""
    copies = {} if teacher is None else {run.teacher: find_policy(teacher).read_bytes()}
    if start is None:
        return copies
    source, copy = RunFolder(Path(start)), RunFolder(run.start)
    if not source.summary.is_file():
        return copies | {copy.policy: find_policy(start).read_bytes()}
    files = [source.summary, source.settings, source.policy, *_files_in(source.robot), *_files_in(source.task)]
    copies |= {copy.path / file.relative_to(source.path): file.read_bytes() for file in files if file.is_file()}
    with suppress(InputError):  # a run that is taken for its policy alone needs no checkpoint
        _, whole = source.load()  # only loading tells which of its two the learner has taken
        copies[copy.checkpoint] = whole.read_bytes()
    return copies


def _files_in(folder: Path) -> list[Path]:
    """Without what Python and file managers leave behind."""
    found = sorted(path for path in folder.rglob("*") if path.is_file())
    return [path for path in found if not path.name.startswith(".") and path.suffix != ".pyc"]
