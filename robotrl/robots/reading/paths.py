"""Finding the files that a robot file names, without ROS and wherever it was written."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

from robotrl.errors import InputError
from robotrl.robots.reading.documents import Documents

IN_PACKAGE = re.compile(r"(?:(?:package|model)://+|\$\(find\s+)([^/)]+)\)?/*(.*)", re.IGNORECASE)
NEARBY_LEVELS = 4  # the robot file's folder, and those above it
WORKSPACE_DEPTH = 3
MAX_PATH_LENGTH = 1024


class Finder:
    def __init__(self, robot_file: Path, package_paths: Sequence[Path] = ()) -> None:
        self.folder = robot_file.absolute().parent
        self.package_paths = [Path(path).expanduser().absolute() for path in package_paths]
        self.notices: list[str] = []
        self._packages: dict[str, Path | None] = {}
        for path in self.package_paths:
            if not os.path.isdir(path):  # noqa: PTH112  (Path.is_dir raises on a long name)
                raise InputError(f"the package path {path} is not a folder")

    def file(self, reference: str, *folders: Path) -> Path | None:
        """A relative `reference` is looked for in `folders`, or else beside the robot file."""
        written = re.sub(r"^file://", "", reference.strip().replace("\\", "/"), flags=re.IGNORECASE)
        if len(written) > MAX_PATH_LENGTH:
            return None
        for spelling in dict.fromkeys([written, unquote(written)]):
            homes, relative = folders or (self.folder,), spelling
            if named := IN_PACKAGE.fullmatch(spelling):
                package, relative = self.package(named[1]), named[2]
                homes, spelling = (package,) if package else (), f"{named[1]}/{relative}"
            for home in homes:
                if found := _in_any_case(home / relative):
                    return found
            if found := self._nearby(Path(spelling).parts):
                return found
        return None

    def package(self, name: str) -> Path | None:
        if name not in self._packages:
            self._packages[name] = next((path for path in self._places(name) if _is_package(path, name)), None)
        return self._packages[name]

    def _places(self, name: str) -> Iterator[Path]:
        above = [self.folder, *self.folder.parents]
        for path in self.package_paths:
            yield from _workspace(path, name)
        yield from above
        for path in _listed("ROS_PACKAGE_PATH"):
            yield from _workspace(path, name)
        yield from (path / "share" / name for path in _listed("AMENT_PREFIX_PATH"))
        yield from (path / name for path in above[:NEARBY_LEVELS])

    def _nearby(self, parts: tuple[str, ...]) -> Path | None:
        """The longest end of the path that exists near the robot file: packages get renamed, and folders moved."""
        parts = tuple(part for part in parts if part.strip("/") not in ("", ".."))
        near = [*self.package_paths, *[self.folder, *self.folder.parents][:NEARBY_LEVELS]]
        for start in range(len(parts)):
            only_the_name = start == len(parts) - 1
            for home in [*self.package_paths, self.folder] if only_the_name else near:
                if found := _in_any_case(home.joinpath(*parts[start:])):
                    notice = f"files that are not where the robot file says were taken from {home}"
                    if notice not in self.notices:
                        self.notices.append(notice)
                    return found
        return None


def _listed(variable: str) -> list[Path]:
    return [Path(entry) for entry in os.environ.get(variable, "").split(os.pathsep) if entry]


def _workspace(path: Path, name: str) -> Iterator[Path]:
    yield from (path, path / name, path / "share" / name)
    for depth in range(1, WORKSPACE_DEPTH + 1):
        yield from (manifest.parent for manifest in sorted(path.glob("*/" * depth + "package.xml")))


def _is_package(folder: Path, name: str) -> bool:
    try:
        if folder.name == name:
            return folder.is_dir()
        manifest = folder / "package.xml"
        return manifest.is_file() and Documents().read(manifest).findtext("name", "").strip() == name
    except (InputError, OSError):
        return False


def _in_any_case(path: Path) -> Path | None:
    """The file as Windows would find it."""
    try:
        found = Path(path.anchor)
        for part in path.parts[bool(path.anchor) :]:
            if not (found / part).exists():
                part = min(entry.name for entry in found.iterdir() if entry.name.casefold() == part.casefold())
            found /= part
        return found if found.is_file() else None
    except (OSError, ValueError):
        return None
