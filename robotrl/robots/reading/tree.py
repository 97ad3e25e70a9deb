"""A robot as its file gives it, in a form that is the same for every format."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from robotrl.errors import InputError
from robotrl.robots.reading.model import Drive
from robotrl.robots.rigid import axes_of
from robotrl.runtime.signals import Array

MAX_LINKS = 1000
MAX_SHAPES = 5000
MAX_CHAIN = 100
MAX_NAME_LENGTH = 200
MAX_NUMBER = 1e12
WORLD = "world"


def pose(pos: ArrayLike = (0, 0, 0), quat: ArrayLike = (1, 0, 0, 0)) -> Array:
    """A 4 × 4 transform."""
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = axes_of(quat), pos
    return matrix


@dataclass(eq=False)
class Mesh:
    name: str
    vertices: Array
    faces: Array


@dataclass(eq=False)
class Shape:
    type: mujoco.mjtGeom
    size: Array  # MuJoCo's three half-sizes
    pose: Array
    solid: bool
    name: str = ""
    mesh: Mesh | None = None
    options: dict[str, Any] = field(default_factory=dict)  # further attributes of a MuJoCo geom


@dataclass(eq=False)
class Joint:
    name: str
    kind: Literal["hinge", "slide", "free"]
    axis: Array = field(default_factory=lambda: np.array([0.0, 0, 1]))
    pos: Array = field(default_factory=lambda: np.zeros(3))
    range: Array | None = None
    drive: Drive = Drive()
    options: dict[str, Any] = field(default_factory=dict)  # further attributes of a MuJoCo joint


@dataclass(eq=False)
class Link:
    name: str
    pose: Array = field(default_factory=pose)  # in its parent
    joints: list[Joint] = field(default_factory=list)  # to its parent; none where it is fixed
    mass: float = 0.0
    centre: Array = field(default_factory=lambda: np.zeros(3))
    inertia: Array = field(default_factory=lambda: np.zeros((3, 3)))  # about the centre, in the link's axes
    shapes: list[Shape] = field(default_factory=list)
    sites: dict[str, Array] = field(default_factory=dict)
    children: list["Link"] = field(default_factory=list)
    lost_meshes: list[str] = field(default_factory=list)  # why each collision mesh could not be read

    def placed(self, rigid: bool = False, at: Array | None = None) -> Iterator[tuple["Link", Array]]:
        """This link and those below it, each with its pose in this one's frame; if `rigid`, up to the next joints."""
        at = pose() if at is None else at
        yield self, at
        for child in self.children:
            if not (rigid and child.joints):
                yield from child.placed(rigid, at @ child.pose)

    def walk(self) -> Iterator["Link"]:
        yield self
        for child in self.children:
            yield from child.walk()


@dataclass
class Mimic:
    leader: str
    polynomial: Array  # the follower's position from the leader's: five coefficients, the constant first
    options: dict[str, Any] = field(default_factory=dict)


@dataclass
class Tree:
    name: str
    root: Link
    mimics: dict[str, Mimic] = field(default_factory=dict)
    loops: list[dict[str, Any]] = field(default_factory=list)  # MuJoCo equalities between sites
    excludes: list[tuple[str, str]] = field(default_factory=list)
    poses: dict[str, dict[str, float]] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)

    def joints(self) -> list[Joint]:
        return [joint for link in self.root.walk() for joint in link.joints]


def checked_name(name: str, kind: str) -> str:
    if not name or len(name) > MAX_NAME_LENGTH or not name.isprintable():
        raise InputError(f"a {kind}'s name must be 1 to {MAX_NAME_LENGTH} printable characters, not {name[:60]!r}")
    return name


def unused_name(name: str, taken: Container[str]) -> str:
    candidate, number = name, 1
    while candidate in taken:
        number += 1
        candidate = f"{name}_{number}"
    return candidate


def listing(names: list[str], most: int = 4) -> str:
    """A few of the names, for a message of one line."""
    distinct = list(dict.fromkeys(names))
    more = f" and {len(distinct) - most} more" if len(distinct) > most else ""
    return ", ".join(repr(name[:MAX_NAME_LENGTH]) for name in distinct[:most]) + more
