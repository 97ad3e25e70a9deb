"""Tasks that are not built in: taking one from a user's file, and saying afterwards where it came from."""

import dataclasses
import difflib
import functools
import inspect
import re
import shlex
import sys
from collections.abc import Collection, Mapping
from importlib.metadata import EntryPoint
from pathlib import Path
from types import ModuleType
from typing import Any

from robotrl import plugins
from robotrl.errors import InputError
from robotrl.settings import from_mapping, to_mapping
from robotrl.tasks.task import Task

GROUP = "robotrl.tasks"
COPY_FOLDER = "task"  # in a run folder
ORIGIN_KEY = "task_origin"
NAME = re.compile(r"[A-Za-z][\w-]{0,63}", re.ASCII)  # it becomes part of a folder's name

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
    _require_sound(kind, builtin)
    return came_from(kind, module)


def task_of_package(entries: list[EntryPoint], builtin: Collection[str]) -> type[Task]:
    kind, entry = plugins.load_entry(entries, "task", Task), entries[0]
    _require_sound(kind, builtin)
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
    return _scripts[type(task)].sources if type(task) in _scripts else {}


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


def _require_sound(kind: type[Task], builtin: Collection[str]) -> None:
    if problem := _flaw_in_class(kind) or _flaw_in_name(kind, builtin) or _flaw_in_settings(kind) or _misspelt(kind):
        raise InputError(f"{plugins.place_of(kind)}: {kind.__name__} {problem}")


def _flaw_in_class(kind: type[Task]) -> str:
    """Each of these slips would otherwise leave a setting at its inherited value, without a word."""
    if not hasattr(kind, "kind"):
        return "is for no kind of robot: derive it from Skill, Walk, ArmTask or Hover, and not from Task itself"
    fields = {field.name for field in dataclasses.fields(kind)}
    for base in kind.__mro__[: kind.__mro__.index(Task)]:
        typed = inspect.get_annotations(base)
        if "__dataclass_fields__" not in vars(base) and any("ClassVar" not in str(hint) for hint in typed.values()):
            return f"has settings, so {base.__name__} needs the line @dataclass(frozen=True) above it"
        if untyped := sorted(fields & vars(base).keys() - typed.keys()):
            return f"sets {untyped[0]} without its type, so Python ignores it: write `{untyped[0]}: TYPE = ...`"
    if constants := sorted(fields & {"name", "kind", "recipes", "randomization", "symmetric", "has_cube"}):
        return f"has made {constants[0]} a setting: give it no type, or a ClassVar"
    return ""


def _flaw_in_name(kind: type[Task], builtin: Collection[str]) -> str:
    if "name" not in vars(kind):
        return f'needs a name of its own, such as: name = "{kind.__name__.lower()}"'
    if not (isinstance(kind.name, str) and NAME.fullmatch(kind.name)):
        return f"has the name {kind.name!r}; a name is a letter, and then up to 63 letters, digits, - or _"
    return f"has the name {kind.name!r}, which is a built-in task's: choose another" if kind.name in builtin else ""


def _flaw_in_settings(kind: type[Task]) -> str:
    for field in dataclasses.fields(kind):
        if field.default is field.default_factory is dataclasses.MISSING:
            return f"needs a default for {field.name}"
    try:
        from_mapping(kind, to_mapping(kind()), "cannot be stored")
    except (InputError, NameError) as error:
        return f"has a setting that {str(error).replace('cannot be stored: ', 'a run could not store: ')}"
    return ""


def _misspelt(kind: type[Task]) -> str:
    """A method that nothing calls, with nearly the name of one that robotrl would."""
    if (script := plugins.script_of(kind.__module__)) is None:  # a package's may have callers anywhere
        return ""
    inherited = {name for base in kind.__mro__[1:] for name in vars(base) if not name.startswith("_")}
    for name, item in vars(kind).items():
        called = name in inherited or any(f".{name}".encode() in source for source in script.sources.values())
        near = difflib.get_close_matches(name, inherited - vars(kind).keys(), n=1, cutoff=0.7)
        if inspect.isfunction(item) and near and not called:
            return f"has a method {name} that nothing calls; did you mean {near[0]!r}?"
    return ""
