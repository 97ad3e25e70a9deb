"""Things that a show draws beside its scene's model, since they differ from one episode to the next."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np
from PIL import ImageDraw

from robotrl.runtime.signals import Array

Colour = tuple[int, int, int]
Projection = Callable[[Array], Array | None]  # from points in the world to pixels, unless one is behind the camera
Trail = tuple[Array, Colour]
ROUND = np.linspace(0, 2 * np.pi, 16, endpoint=False)
OUTLINES = {"box": np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]]), "cylinder": np.c_[np.cos(ROUND), np.sin(ROUND)]}
SIDE_SHADE = 0.7


class Prop(NamedTuple):
    """An upright solid."""

    shape: Literal["box", "cylinder"]
    middle: Sequence[float]
    half_size: Sequence[float]
    yaw: float = 0.0
    colour: Colour = (184, 168, 143)

    def rim(self, side: int) -> Array:
        """The corners of its top, or with -1 of its bottom."""
        cos, sin = np.cos(self.yaw), np.sin(self.yaw)
        flat = OUTLINES[self.shape] * self.half_size[:2] @ np.array([[cos, sin], [-sin, cos]])
        return np.c_[flat, np.full(len(flat), side * self.half_size[2])] + self.middle


def paint(pen: ImageDraw.ImageDraw, project: Projection, props: Sequence[Prop], trails: Sequence[Trail]) -> None:
    """Over a picture taken from above: the trails, then the props' sides from the back, and their tops from below."""
    for points, colour in trails:
        if len(points) > 1 and (pixels := project(points)) is not None:
            pen.line(pixels.ravel().tolist(), colour, width=2)
    rims = [(prop, project(prop.rim(1)), project(prop.rim(-1))) for prop in props]
    seen = [(prop, top, bottom) for prop, top, bottom in rims if top is not None and bottom is not None]
    for prop, top, bottom in sorted(seen, key=lambda found: found[2][:, 1].mean()):
        for side in np.stack([top, np.roll(top, 1, 0), np.roll(bottom, 1, 0), bottom], axis=1):
            pen.polygon(side.ravel().tolist(), tuple(int(SIDE_SHADE * value) for value in prop.colour))
    for prop, top, _ in sorted(seen, key=lambda found: found[0].middle[2] + found[0].half_size[2]):
        pen.polygon(top.ravel().tolist(), prop.colour)
