"""What a data set's `meta` folder says: the robot, the columns, and which file holds each episode."""

import dataclasses
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any, TypeVar

from robotrl.errors import InputError
from robotrl.learn.datasets import layout
from robotrl.learn.datasets.storage import (
    BadRow,
    batches,
    numbers,
    parquet_file,
    read_json,
    read_json_lines,
    whole_numbers,
)
from robotrl.settings import Checked, Count, Positive, from_mapping, refuse_newer_format

T = TypeVar("T")
MAX_EPISODES = 1_000_000
VERSIONS = ("v2.0", "v2.1", "v3.0")
SO_ARM = re.compile(r"so[-_]?(arm[-_]?)?(10[01])?([-_]follower)?", re.IGNORECASE)


@dataclass(frozen=True)
class Description:
    robot: str | None
    task: str | None  # None unless robotrl recorded it
    fps: float
    details: dict[str, Any]


@dataclass(frozen=True)
class Info(Checked):
    """The part of `info.json` that is needed."""

    codebase_version: str
    fps: Positive
    features: dict[str, dict[str, Any]]
    data_path: str
    robot_type: str | None = None
    total_episodes: int | None = None
    chunks_size: Count = layout.FILES_PER_CHUNK
    video_path: str | None = None


@dataclass(frozen=True)
class Episode:
    episode_index: int
    length: int


@dataclass(frozen=True)
class _Notes:
    task: str | None = None
    details: dict[str, Any] = field(default_factory=dict)


def describe(folder: Path) -> Description:
    """Reads two small files, and no frames."""
    info, notes, path = read_info(folder), _Notes(), folder / layout.NOTES
    if path.exists():
        values = read_json(path)
        refuse_newer_format(values, layout.NOTES_FORMAT, "data set", path)
        notes = known_fields(_Notes, values, path)
    robot = "so101" if SO_ARM.fullmatch(info.robot_type or "") else info.robot_type
    return Description(robot, notes.task, info.fps, notes.details)


def read_info(folder: Path) -> Info:
    path = folder / layout.INFO
    try:
        found = path.exists()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if not found:
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder; a data set is a folder on this machine with {layout.INFO}")
        inner = next((each for depth in ("*", "*/*") for each in folder.glob(f"{depth}/{layout.INFO}")), None)
        hint = f"; did you mean {inner.parent.parent}?" if inner else ""
        raise InputError(f"{folder} is not a LeRobot data set: it has no {layout.INFO}{hint}")
    values = read_json(path)
    if (version := values.get("codebase_version")) not in VERSIONS:
        raise InputError(f"{path}: codebase_version is {str(version)[:20]!r}; robotrl reads {', '.join(VERSIONS)}")
    return known_fields(Info, values, path)


def episodes_by_file(folder: Path, info: Info) -> dict[Path, list[Episode]]:
    files: dict[Path, list[Episode]] = {}
    entries = _entries_v3(folder) if info.codebase_version == "v3.0" else _entries_v2(folder, info)
    paths: dict[tuple[int, ...], Path] = {}
    for count, (episode, place) in enumerate(entries, 1):
        if max(count, info.total_episodes or 0) > MAX_EPISODES:
            raise InputError(f"{folder} holds more than the limit of {MAX_EPISODES:,} episodes")
        if episode.length < 1:
            raise InputError(f"{folder}: episode {episode.episode_index} is empty")
        if (key := tuple(place.values())) not in paths:
            paths[key] = file_named(folder, "data_path", info.data_path, place)
        files.setdefault(paths[key], []).append(episode)
    counts = Counter(episode.episode_index for episodes in files.values() for episode in episodes)
    if not counts:
        raise InputError(f"{folder} holds no episodes")
    if (commonest := counts.most_common(1)[0])[1] > 1:
        raise InputError(f"{folder}: episode {commonest[0]} is listed twice in meta")
    if len(counts) < (info.total_episodes or 0):
        raise InputError(
            f"{folder}: total_episodes in {layout.INFO} is {info.total_episodes}, but meta lists only {len(counts)}; "
            "correct that number if the others were removed on purpose"
        )
    return files


def episode_lengths(files: Mapping[Path, list[Episode]]) -> dict[int, int]:
    """By index, in the order in which episodes follow one another."""
    return dict(sorted((each.episode_index, each.length) for listed in files.values() for each in listed))


def index_files(folder: Path) -> list[Path]:
    """Those that list a v3.0 data set's episodes, without the ._ twins that macOS leaves in archives."""
    return sorted((folder / layout.EPISODES_FOLDER).glob("*/[!.]*.parquet"))


def known_fields(kind: type[T], values: Mapping[str, Any], source: object) -> T:
    """Other programs write these files too, so keys that `kind` lacks are no mistake."""
    names = {each.name for each in dataclasses.fields(kind)}  # type: ignore[arg-type]
    return from_mapping(kind, {name: value for name, value in values.items() if name in names}, source)


def _entries_v2(folder: Path, info: Info) -> Iterator[tuple[Episode, dict[str, int]]]:
    path = folder / layout.EPISODES_V2
    for line, values in read_json_lines(path):
        episode = known_fields(Episode, values, f"{path}, line {line}")
        index = episode.episode_index
        if not 0 <= index < 2**53:
            raise InputError(f"{path}, line {line}: episode_index is {index:g}, not a whole number from 0 up")
        yield episode, {"episode_chunk": index // info.chunks_size, "episode_index": index}


def _entries_v3(folder: Path) -> Iterator[tuple[Episode, dict[str, int]]]:
    columns = ("episode_index", "length", "data/chunk_index", "data/file_index")
    for index, length, chunk, number in index_rows(folder, columns):
        yield Episode(index, length), {"chunk_index": chunk, "file_index": number}


def index_rows(folder: Path, whole: tuple[str, ...], real: tuple[str, ...] = ()) -> Iterator[tuple[Any, ...]]:
    """For each episode of a v3.0 data set, the values of some columns of whole numbers, and then of real ones."""
    if not (paths := index_files(folder)):
        raise InputError(f"{folder} lists no episodes: there are no Parquet files in {layout.EPISODES_FOLDER}")
    for path in paths:
        with parquet_file(path, whole + real) as file:
            for batch in batches(file, whole + real, len(whole + real)):
                try:
                    columns = [whole_numbers(batch, name) for name in whole]
                    columns += [numbers(batch, name)[:, 0] for name in real]
                except BadRow as error:
                    raise InputError(f"{path}: {error}") from error
                yield from zip(*(column.tolist() for column in columns), strict=True)


def file_named(folder: Path, key: str, template: str, place: Mapping[str, int | str]) -> Path:
    """`str.format` would let the template reach attributes, or ask for a gigabyte of padding."""

    def filled(match: re.Match[str]) -> str:
        value = place[match[1]]
        return value if isinstance(value, str) else format(value, match[2] or "")

    name = re.sub(rf"\{{({'|'.join(place)})(?::(\d{{0,2}}d))?\}}", filled, template[:1000])
    problem = f"{folder / layout.INFO}: {key} {template[:200]!r}"
    if "{" in name or not name.isprintable():
        raise InputError(f"{problem} should be a path whose only fields are {' and '.join(place)}")
    # Judged by its spelling: Hugging Face's cache links every file to a place outside the folder.
    relative = PureWindowsPath(name)  # takes either slash
    if relative.anchor or ".." in relative.parts:
        raise InputError(f"{problem} leads out of the data set's folder")
    return folder.joinpath(*relative.parts)
