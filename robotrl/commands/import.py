"""`robotrl import`"""

import dataclasses
import shlex
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import tyro
from tyro.conf import FlagCreatePairsOff, Positional

from robotrl.assess.drop import drop
from robotrl.assess.portrait import portrait
from robotrl.commands import Outcome
from robotrl.errors import InputError
from robotrl.robots.description import GYM, Robot, builtin_robots
from robotrl.robots.guessing.choices import Choices
from robotrl.robots.guessing.draft import draft_robot
from robotrl.robots.guessing.folder import folder_files
from robotrl.robots.reading import read_model
from robotrl.robots.scene import full_scene
from robotrl.robots.symmetry import find_symmetry
from robotrl.settings import Positive

PICTURE = "robot.png"
FIRST_TASKS = {"legged": "walk", "arm": "reach", "multirotor": "hover", "wheeled": "navigate"}


@dataclass(frozen=True, kw_only=True)
class ImportSettings(Choices):
    file: Annotated[Positional[str], tyro.conf.arg(metavar="FILE")]
    """A URDF, xacro or MJCF file, or menagerie:NAME."""
    kind: Literal["legged", "arm", "wheeled", "multirotor"]
    """A robot with wheels for feet is legged."""
    out: Annotated[Path, tyro.conf.arg(metavar="DIR")]
    """The robot's folder, which must be new or empty."""
    overwrite: FlagCreatePairsOff[bool] = False
    """Replace the files of an earlier import in that folder, with any edits. Other files stay."""
    package_path: tuple[Path, ...] = ()
    """Folders that are, or hold, the ROS packages that the file names."""
    xacro_args: tuple[str, ...] = ()
    """NAME:=VALUE"""
    length_scale: Positive | None = None
    """Metres in one unit of a URDF. By default 1, or 0.001 if it seems to be in millimetres."""
    meshes: bool = True
    """Keep simplified visual meshes."""
    picture: bool = True
    """Draw robot.png."""


def import_robot(settings: ImportSettings) -> Outcome:
    out = settings.out.expanduser()
    _require_room(out, settings.overwrite)
    if malformed := [entry for entry in settings.xacro_args if ":=" not in entry]:
        raise InputError(f"--xacro-args takes NAME:=VALUE, not {malformed[0]!r}")
    source = read_model(
        settings.file,
        floating=settings.kind != "arm",
        package_paths=settings.package_path,
        xacro_args=dict(entry.split(":=", 1) for entry in settings.xacro_args),
        length_scale=settings.length_scale,
    )
    draft = draft_robot(source, settings.kind, settings)
    files, notices = folder_files(draft, settings.meshes), draft.findings.notices

    # It is made and tried beside its place, so that a failure leaves nothing and moving in cannot fill the disk.
    beside = next(folder for folder in (out, *out.absolute().parents) if folder.is_dir())
    with tempfile.TemporaryDirectory(prefix=".robotrl-import-", dir=beside) as scratch:
        staged = Path(scratch, "robot")
        for name, content in files.items():
            (staged / name).parent.mkdir(parents=True, exist_ok=True)
            (staged / name).write_bytes(content)
        try:
            robot = Robot(staged)
            scene = full_scene(robot)
        except InputError as error:
            raise InputError(
                f"{settings.file} gives no usable robot: {str(error).replace(f'{staged}/', '')}"
            ) from error
        result = drop(scene)
        if settings.picture:
            (staged / PICTURE).write_bytes(portrait(scene))
        _require_room(out, settings.overwrite, but=Path(scratch))
        _move_in(staged, out)

    if str(settings.out) in (*builtin_robots(), GYM):
        notices.append(f"{settings.out} is also a built-in robot: name yours as ./{settings.out}")
    figures = {
        "robot": robot.name,
        "kind": robot.kind,
        "out": str(out),
        "files": sorted([*files, *[PICTURE] * settings.picture]),
        "mass": float(robot.model.body_mass.sum()),
        "joints": list(robot.joints),
        "feet": list(robot.feet),
        "wheels": list(robot.wheels),
        "signals": list(robot.signals),
        "symmetric": _symmetric(robot),
        "guesses": draft.findings.guesses,
        "notices": notices,
        "drop": dataclasses.asdict(result),
    }
    return Outcome(figures, _report(figures), status=0 if result.passed else 1)


def _require_room(out: Path, overwrite: bool, but: Path | None = None) -> None:
    if (out.exists() or out.is_symlink()) and not out.is_dir():
        raise InputError(f"{out} is not a folder")
    if out.is_dir() and not overwrite and any(but is None or path.name != but.name for path in out.iterdir()):
        raise InputError(f"{out} is not empty: give another --out, or --overwrite to replace an earlier import")


def _move_in(staged: Path, out: Path) -> None:
    if not out.exists():
        out.parent.mkdir(parents=True, exist_ok=True)
        staged.rename(out)
        return
    moves = {path: out / path.relative_to(staged) for path in sorted(staged.rglob("*"))}
    for path, target in moves.items():
        if target.exists() and target.is_dir() != path.is_dir():
            raise InputError(f"{target} is in the way")
    for path, target in moves.items():
        if path.is_dir():
            target.mkdir(exist_ok=True)
        else:
            path.replace(target)
    if out / PICTURE not in moves.values():  # the old one would show another robot
        (out / PICTURE).unlink(missing_ok=True)


def _symmetric(robot: Robot) -> bool | None:
    if robot.craft:
        return robot.craft.symmetric
    return find_symmetry(robot).symmetric if robot.floating else None


def _report(figures: dict[str, Any]) -> str:
    out, joints = figures["out"], len(figures["joints"])
    sides = {True: ", left and right alike", False: ", left and right not alike", None: ""}[figures["symmetric"]]
    motors = f", {joints} joints with motors" * bool(joints)
    lines = [f"Wrote {out}: {figures['robot']}, {figures['mass']:.4g} kg{motors}{sides}.", ""]
    lines += ["Guessed. A flag overrides each, and so does an edit in the folder:"]
    lines += [f"  --{flag.replace('_', '-'):14}{guess}" for flag, guess in figures["guesses"].items()]
    if figures["notices"]:
        lines += ["", "Notices:", *(f"  {notice}" for notice in figures["notices"])]
    lines += ["", figures["drop"]["verdict"]]
    if PICTURE in figures["files"]:
        lines += [f"Look at {Path(out, PICTURE)}."]
    if figures["drop"]["passed"] and (figures["kind"] != "wheeled" or "scan" in figures["signals"]):
        folder = f"./{out}" if out in (*builtin_robots(), GYM) else out
        lines += [f"Next: robotrl train {shlex.quote(folder)} {FIRST_TASKS[figures['kind']]}"]
    # A name from the file must not be able to move the terminal's cursor.
    return "\n".join("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line) for line in lines)
