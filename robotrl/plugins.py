"""Other people's code: a file that is named on the command line, or an installed package's entry point."""

import contextlib
import hashlib
import importlib
import inspect
import sys
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import EntryPoint, distributions
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from robotrl.errors import InputError, unknown
from robotrl.files import read_bytes

T = TypeVar("T")

MAX_SOURCE_BYTES = 1024**2


@dataclass
class Script:
    """A user's Python file, once it has run."""

    path: Path
    module: ModuleType
    sources: dict[str, bytes]  # its own, and then those that it imported from its folder, by their relative paths

    @property
    def digest(self) -> str:
        return hashlib.sha256(b"".join(self.sources.values())).hexdigest()

    def is_current(self) -> bool:
        paths = {self.path.parent / name: content for name, content in self.sources.items()}
        return all(path.is_file() and read_bytes(path, MAX_SOURCE_BYTES) == content for path, content in paths.items())


_scripts: dict[Path, Script] = {}
_foreign: set[str] = set()  # the top-level modules that are other people's, besides those in the scripts' folders
_folders: set[Path] = set()
# What the latest script left in `sys.modules` and `sys.path`. The next one's siblings may have the same names.
_siblings: list[str] = []
_added_paths: list[str] = []


def is_script(name: str) -> bool:
    return name.lower().endswith(".py")


def split(reference: str) -> tuple[str, str]:
    """`FILE.py`, `FILE.py:Name` or `module:Name` as its two parts. A plain name has only the second."""
    source, _, name = (reference, "", "") if is_script(reference) else reference.rpartition(":")
    return source, name


def load(source: str) -> ModuleType:
    """Run a file or import a module. Only for what the user has named: never for a name read from a file."""
    if is_script(source):
        return _script(Path(source).expanduser().absolute()).module
    with _loading(f"cannot import {source!r}"):
        _adopt(source)
        return importlib.import_module(source)


def script_of(module: str) -> Script | None:
    return next((script for script in _scripts.values() if script.module.__name__ == module), None)


def classes_in(module: ModuleType, base: type[T], name: str = "") -> dict[str, type[T]]:
    """The subclasses of `base` that the module itself defines; or the one of that name, from wherever."""
    found = {key: item for key, item in vars(module).items() if isinstance(item, type) and issubclass(item, base)}
    own = {item.__name__: item for item in found.values() if item.__module__ == module.__name__}
    if name and name not in found:
        raise InputError(f"{shown(module.__file__ or module.__name__)}: {unknown('class', name, own)}")
    return {name: found[name]} if name else own


def installed(group: str) -> dict[str, list[EntryPoint]]:
    """Nothing is imported. A name that robotrl itself has is its alone."""
    found: dict[str, dict[str, EntryPoint]] = {}
    for package in distributions():
        with contextlib.suppress(Exception):  # one package's damaged list must not hide the others
            for entry in package.entry_points.select(group=group):
                found.setdefault(entry.name, {}).setdefault(package.name, entry)
    return {
        name: [by_package["robotrl"]] if "robotrl" in by_package else list(by_package.values())
        for name, by_package in sorted(found.items())
    }


def load_entry(entries: list[EntryPoint], what: str, base: type[T]) -> type[T]:
    entry, packages = entries[0], [entry.dist.name if entry.dist else entry.value for entry in entries]
    if len(entries) > 1:
        raise InputError(f"the packages {' and '.join(packages)} each have a {what} {entry.name!r}: uninstall one")
    with _loading(f"the {what} {entry.name!r} of the package {packages[0]} cannot be loaded"):
        _adopt(entry.module)
        try:
            found = entry.load()
        except ModuleNotFoundError as error:
            needs = f"needs the package {error.name}, which is not installed here"
            raise InputError(f"the {what} {entry.name!r} {needs}") from error
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"the {what} {entry.name!r} of the package {packages[0]} is no subclass of {base.__name__}")
    return found


def blame(error: BaseException) -> str:
    """The error in one line, at the last place in other people's code that it passed; "" if it passed none."""
    places = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if _is_foreign(frame.f_globals.get("__name__", ""), Path(frame.f_code.co_filename))
    ]
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        return f"{shown(error.filename)}, line {error.lineno}: {type(error).__name__}: {error.msg}"
    what = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}".removesuffix(": ")
    return f"{shown(places[-1][0])}, line {places[-1][1]}: {what}" if places else ""


def place_of(definition: Any) -> str:
    """The file and line of a class or a function."""
    try:
        return f"{shown(inspect.getfile(definition))}, line {inspect.getsourcelines(definition)[1]}"
    except (OSError, TypeError):
        return str(definition.__qualname__)


def shown(path: str | Path) -> Path:
    with contextlib.suppress(ValueError):
        return Path(path).relative_to(Path.cwd())
    return Path(path)


def portable(kind: type) -> Any:
    """What to pickle for another process to get this class, which it could not import if a file defined it."""
    script = script_of(kind.__module__)
    return kind if script is None else _Recipe(str(script.path), kind.__name__)


@dataclass
class _Recipe:
    source: str
    name: str

    def __reduce__(self) -> tuple[Any, ...]:
        return _class_in, (self.source, self.name)


def _class_in(source: str, name: str) -> Any:
    return getattr(load(source), name)


def _adopt(module: str) -> None:
    _foreign.update({module.partition(".")[0]} - {"robotrl", "__main__"})


def _is_foreign(module: str, file: Path) -> bool:
    return module.partition(".")[0] in _foreign or any(_lies_in(folder, module, file) for folder in _folders)


def _lies_in(folder: Path, module: str, file: Path) -> bool:
    """Imported from that folder itself, and not from a virtual environment below it."""
    top = module.partition(".")[0]
    return top != "robotrl" and (file == folder / f"{top}.py" or folder / top in file.parents)


@contextlib.contextmanager
def _loading(what: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        raise InputError(blame(error) or (error if isinstance(error, InputError) else f"{what}: {error}")) from error


def _script(path: Path) -> Script:
    """It runs again only if it has changed. Its module's name is made up, so that the file may have any."""
    if path in _scripts and _scripts[path].is_current():
        return _scripts[path]
    content = read_bytes(path, MAX_SOURCE_BYTES)
    if b"\0" in content:
        raise InputError(f"{shown(path)} is not text that Python reads: save it as UTF-8")
    module = ModuleType(f"robotrl_script_{hashlib.sha256(bytes(path)).hexdigest()[:16]}")
    module.__file__, sys.modules[module.__name__] = str(path), module  # for dataclasses, and the settings' help
    script = Script(path, module, {path.name: content})
    _adopt(module.__name__)
    with _loading(f"cannot load {shown(path)}"), _importing_beside(script):
        exec(compile(content, path, "exec", dont_inherit=True), vars(module))
    _scripts[path] = script
    return script


@contextlib.contextmanager
def _importing_beside(script: Script) -> Iterator[None]:
    """Its folder comes first only while it loads: afterwards a file there must not stand in for one of our imports."""
    folder, no_bytecode = script.path.parent, sys.dont_write_bytecode
    _folders.add(folder)
    while _siblings:
        sys.modules.pop(_siblings.pop(), None)
    sys.path[:] = [str(folder), *(entry for entry in sys.path if entry not in _added_paths)]
    before, sys.dont_write_bytecode = set(sys.modules), True
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.dont_write_bytecode = no_bytecode
        sys.path.remove(str(folder))
        _added_paths[:] = [] if str(folder) in sys.path else [str(folder)]
        sys.path += _added_paths
        for name in sorted(set(sys.modules) - before):
            if _lies_in(folder, name, file := Path(inspect.getattr_static(sys.modules[name], "__file__", "") or "")):
                _siblings.append(name)
                script.sources[str(file.relative_to(folder))] = read_bytes(file, MAX_SOURCE_BYTES)
