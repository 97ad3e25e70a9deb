"""Slips in a user's task that show in its class alone."""

import dataclasses
import difflib
import inspect
import re
from collections.abc import Collection

from robotrl import plugins
from robotrl.errors import InputError
from robotrl.settings import from_mapping, to_mapping
from robotrl.tasks.task import Task

NAME = re.compile(r"[A-Za-z][\w-]{0,63}", re.ASCII)  # it becomes part of a folder's name


def require_sound(kind: type[Task], builtin: Collection[str]) -> None:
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
        stored = to_mapping(kind())
    except (InputError, NameError) as error:  # the second, of a type in quotes
        return f"has an unusable default: {error}"
    try:
        from_mapping(kind, stored, "has a setting that a run could not store")
    except InputError as error:
        return str(error)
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
