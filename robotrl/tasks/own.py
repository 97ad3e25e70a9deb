"""Tasks that are not built in: taking one from a user's file, and saying afterwards where it came from."""

import functools
import shlex
import sys
from collections.abc import Collection, Mapping
from importlib.metadata import EntryPoint
from pathlib import Path
from types import ModuleType
from typing import Any

from robotrl import plugins
from robotrl.errors import InputError
from robotrl.tasks.soundness import require_sound
from robotrl.tasks.task import Task

GROUP = "robotrl.tasks"
COPY_FOLDER = "task"  # in a run folder
ORIGIN_KEY = "task_origin"

# `file` and `sha256`; or `package` and `version`; or, for a class that Python gave, `class`. It is only ever shown.
Origin = Mapping[str, str]

_scripts: dict[type[Task], plugins.Script] = {}
_packages: dict[type[Task], Origin] = {}


def task_in(module: ModuleType, class_name: str, wanted: str, builtin: Collection[str]) -> type[Task]:
    """Among several it takes the one whose name is `wanted`; a class with no name is taken for a base of the others."""
    found, file = plugins.classes_in(module, Task, class_name), plugins.shown(module.__file__ or module.__name__)
    named = {key: kind for key, kind in found.items() if "name" in vars(kind)} or found
    named = {key: kind for key, kind in named.items() if getattr(kind, "name", None) == wanted} or named
    if not named:
        raise InputError(f"{file} defines no task: derive a class from Skill, Walk, ArmTask, Hover or another task")
    if len(named) > 1:
        raise InputError(f"{file} has several tasks: name one, as in {' or '.join(f'{file}:{key}' for key in named)}")
    (kind,) = named.values()
    require_sound(kind, builtin)
    return came_from(kind, module)


def task_of_package(entries: list[EntryPoint], builtin: Collection[str]) -> type[Task]:
    kind, entry = plugins.load_entry(entries, "task", Task), entries[0]
    require_sound(kind, builtin)
    if kind.name != entry.name:
        raise InputError(f"{plugins.place_of(kind)}: its name is {kind.name!r}, and its entry point's {entry.name!r}")
    _packages[kind] = {"package": entry.dist.name, "version": entry.dist.version} if entry.dist else {}
    return kind


def came_from(kind: type[Task], module: ModuleType | None) -> type[Task]:
    if module and (script := plugins.script_of(module.__name__)):
        _scripts[kind] = script
    return kind


def is_own(task: Task) -> bool:
    return not type(task).__module__.startswith("robotrl.")


def origin_of(task: Task) -> dict[str, str]:
    """Empty for a task that passes for a built-in one."""
    kind = type(task)
    if script := _scripts.get(kind):
        return {"file": script.path.name, "sha256": script.digest}
    if kind in _packages:
        return dict(_packages[kind])
    return {"class": f"{kind.__module__}:{kind.__name__}"} if is_own(task) and "name" in vars(kind) else {}


def origin_in(record: Mapping[str, Any]) -> Origin:
    """Of a run's summary or a data set's details."""
    origin = record.get(ORIGIN_KEY)
    return {str(key): str(value) for key, value in origin.items()} if isinstance(origin, dict) else {}


def origin_entry(task: Task) -> dict[str, Origin]:
    """For such a record."""
    return {ORIGIN_KEY: origin} if (origin := origin_of(task)) else {}


def sources_of(task: Task) -> dict[str, bytes]:
    """The files that a run keeps, as they were when they ran."""
    return (_scripts[type(task)].sources if type(task) in _scripts else {}) | task.kept_files()


def reference_to(task: Task) -> str | None:
    """A `--task` that gives this very class in this process, whatever has become of its file; if one is needed."""
    kind = type(task)
    if script := _scripts.get(kind):
        return f"{script.module.__name__}:{kind.__name__ if is_own(task) else kind.name}"
    return origin_of(task).get("class")


def not_given(name: str, origin: Origin, holder: Path) -> InputError:
    """`holder` is the policy file, the run or the data set that is of this task."""
    start = f"{holder} is of the task {name!r}"
    if "package" in origin:
        return InputError(f"{start}, from the package {origin['package']!r}: install that, or add --task FILE.py")
    if "file" not in origin:
        named = origin.get("class", "__main__:")
        advice = "FILE.py, the file that defines it" if named.startswith("__main__:") else shlex.quote(named)
        return InputError(f"{start}, which is not built in: add --task {advice}")
    file = Path(origin["file"]).name
    copy = _copy(origin, holder)
    advice = shlex.quote(str(copy)) if copy.is_file() else f"{shlex.quote(file)}, with the way to that file"
    return InputError(f"{start}, from {file}, which runs only if you name it: add --task {advice}")


def require_unchanged(task: Task, origin: Origin, run: Path) -> None:
    """For `--resume`."""
    if (now := origin_of(task)) == origin or not (origin.keys() | now.keys()) & {"file", "package"}:
        return
    if "sha256" in now and now["sha256"] == origin.get("sha256"):
        return
    if "file" in origin:
        was, advice = "its file has changed", f"name the run's own copy, {shlex.quote(str(_copy(origin, run)))}"
    else:
        was, advice = f"it came from {' '.join(origin.values()) or 'robotrl'}", "go back to that"
    raise InputError(f"the task {task.name} is not as {run} began with it: {was}. To resume, {advice}; or start anew")


def notice_change(kind: type[Task], origin: Origin, holder: Path) -> None:
    if (script := _scripts.get(kind)) and origin.get("sha256", script.digest) != script.digest:
        _say_once(f"{plugins.shown(script.path)} has changed since {holder} was made")


@functools.cache
def _say_once(note: str) -> None:
    print(note, file=sys.stderr)


def _copy(origin: Origin, holder: Path) -> Path:
    return (holder if holder.is_dir() else holder.parent) / COPY_FOLDER / Path(origin["file"]).name
