"""Reading a robot from URDF, xacro, MJCF or the MuJoCo Menagerie."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from robotrl.robots.reading.model import Drive, Model

__all__ = ["Drive", "Model", "read_model"]

MENAGERIE = "menagerie:"


def read_model(
    source: str | Path,
    floating: bool,
    *,
    package_paths: Sequence[Path] = (),
    xacro_args: Mapping[str, str] | None = None,
    length_scale: float | None = None,
) -> Model:
    """The robot in a file, whose content tells its format, or in `menagerie:NAME`.

    `package_paths` are ROS packages or folders that hold them. `length_scale` is the metres in one of the file's
    units; without it, millimetres are detected.
    """
    # Imported late, so that the process that expands xacro starts without MuJoCo.
    from robotrl.robots.reading.menagerie import menagerie_file
    from robotrl.robots.reading.pipeline import read_file

    name = str(source)
    path = menagerie_file(name.removeprefix(MENAGERIE)) if name.startswith(MENAGERIE) else Path(source).expanduser()
    return read_file(path, floating, package_paths, xacro_args or {}, length_scale)
