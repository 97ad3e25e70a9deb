"""Fixed obstacles along x, built otherwise than the ground of training, for a policy to cross."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from robotrl.errors import InputError, unknown
from robotrl.robots.description import Robot
from robotrl.robots.ground import Box, Boxes, HeightField
from robotrl.robots.size import size_of
from robotrl.tasks.terrain.rough import BIPED_SHARES

EVERY_KIND = "rough"
USUAL_SIZES = {"stairs": 0.1, "slopes": 20.0, "bumps": 0.06, "blocks": 0.06, "soft": 0.015}  # for a Go2
HILLS, WAYS = ("stairs", "slopes"), ("up", "down")
STEEPEST, HIGHEST = 60.0, 1.0  # degrees; metres for a Go2
STEPS = 8
# Metres, for a Go2.
TREAD, RAMP, LANDING, PATCH, WIDTH = 0.28, 2.5, 2.4, 3.5, 6.0
BUMP_SPACING, BLOCK, MARGIN = 0.15, 0.35, 3.0
CLEAR = 0.5  # from the base to an obstacle that all feet are off


@dataclass(frozen=True)
class Course:
    kind: str
    size: float  # degrees for slopes, and otherwise metres
    length: float  # the robot's, in Go2s
    way: str | None = None  # on a hill; without one, up it and down its other side

    @property
    def name(self) -> str:
        amount = f"{self.size:g} degrees" if self.kind == "slopes" else f"{100 * self.size:g} cm"
        return f"{self.kind}{f' {self.way}' * bool(self.way)}, {amount}"

    @property
    def sink(self) -> float:
        return self.size if self.kind == "soft" else 0.0

    @property
    def half_width(self) -> float:
        return self.length * WIDTH / 2

    @property
    def span(self) -> tuple[float, float]:
        """From where on x the robot is clear of the near side, to where it is clear of the far side."""
        near, far = -PATCH / 2, PATCH / 2
        if self.kind in HILLS:
            top, foot = LANDING / 2, LANDING / 2 + ((STEPS - 1) * TREAD if self.kind == "stairs" else RAMP)
            near, far = top if self.way == "down" else -foot, -top if self.way == "up" else foot
        return self.length * (near - CLEAR), self.length * (far + CLEAR)

    def ground(self, seed: int) -> HeightField | Boxes:
        dice, unit, size, width = np.random.default_rng(seed), self.length, self.size, 2 * self.half_width
        if self.kind == "stairs":
            lengths = unit * (LANDING + 2 * TREAD * np.arange(STEPS)[::-1])
            return Boxes(tuple(Box((0, 0, n * size), x, width, n * size + unit) for n, x in enumerate(lengths, 1)))
        if self.kind == "slopes":
            grade, run, middle = math.tan(math.radians(size)), unit * RAMP, unit * (LANDING + RAMP) / 2
            sides = (Box((way * middle, 0, grade * run / 2), run, width, unit, -way * grade) for way in (-1, 1))
            return Boxes((*sides, Box((0, 0, grade * run), unit * LANDING, width, grade * run + unit)))
        if self.kind == "blocks":
            xs, ys = (unit * np.arange((BLOCK - reach) / 2, reach / 2, BLOCK) for reach in (PATCH, WIDTH))
            tops = ((x, y, dice.uniform(0, size)) for x in xs for y in ys)
            return Boxes(tuple(Box(top, unit * BLOCK, unit * BLOCK, size + unit * BLOCK) for top in tops))
        if self.kind == "bumps":
            points = [round(reach / BUMP_SPACING) + 1 for reach in (PATCH, WIDTH)]
            return HeightField(np.pad(dice.uniform(0, size, points), round(MARGIN / BUMP_SPACING)), unit * BUMP_SPACING)
        return Boxes(soft=True)


def read_courses(words: Sequence[str], robot: Robot, apart: bool = True) -> list[Course]:
    """Each word is a kind, with a way and a size if it likes: `stairs-up=0.17`. A hill's ways are `apart`, or one."""
    length, biped = size_of(robot).length, len(robot.feet) == 2
    every = [kind for kind in USUAL_SIZES if not (biped and kind in HILLS)]
    names = [*USUAL_SIZES, *(f"{kind}-{way}" for kind in HILLS for way in WAYS)]
    courses = []
    for word in (each for given in words for each in (every if given == EVERY_KIND else [given])):
        name, has_size, text = word.partition("=")
        if name not in names:
            raise unknown("terrain", word if name == EVERY_KIND else name, [*names, EVERY_KIND])
        kind, _, way = name.partition("-")
        share = BIPED_SHARES.get("bumps" if kind == "blocks" else kind, 1) if biped else 1
        usual = USUAL_SIZES[kind] if kind == "slopes" else float(f"{USUAL_SIZES[kind] * length * share:.2g}")
        size = _size(kind, text, length) if has_size else usual
        ways = WAYS if apart and kind in HILLS and not way else [way or None]
        courses += [Course(kind, size, length, way) for way in ways]
    return list(dict.fromkeys(courses))


def _size(kind: str, text: str, length: float) -> float:
    unit, most = ("degrees", STEEPEST) if kind == "slopes" else ("metres", round(HIGHEST * length, 2))
    try:
        size = float(text)
    except ValueError:
        size = math.nan
    if not 0 < size <= most:
        raise InputError(f"--terrain {kind} takes a size in {unit}, above 0 and up to {most:g}, not {text[:20]!r}")
    return size
