"""A marker's pose, fitted to every edge of its pattern.

Its distance comes from its size: at 30 pixels across, a third of a pixel is 1%. Four corners cannot give that, since
blur rounds them and white bleeds into black. Inner edges bleed the other way, so the fit can tell bleed from size.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from robotrl.drivers.cameras.lens import Lens
from robotrl.runtime.signals import Array

SQUARE = np.array([[-1, 1, 0], [1, 1, 0], [1, -1, 0], [-1, -1, 0]]) / 2  # in the order of OpenCV's corners
ALONG = (-0.2, 0.0, 0.2)  # the places at which a cell's edge is measured, in cells from its middle
ACROSS = np.linspace(-0.6, 0.6, 13)
PASSES, ITERATIONS = 3, 4
OUTLIER = 0.3  # pixels, beyond which a place counts for less
UNIT = np.eye(3), None  # a lens with no distortion and a focal length of 1


class Pose(NamedTuple):
    """Of a marker with edges of length 1, in the camera's frame. Its z points out of its face."""

    axes: Array
    place: Array
    misfit: float  # pixels, root mean square


class Pattern:
    def __init__(self, cv2: Any, dictionary: Any, number: int) -> None:
        self._cv2, cells = cv2, dictionary.markerSize + 2
        white = np.pad(cv2.aruco.generateImageMarker(dictionary, number, cells) > 0, 1, constant_values=True)
        places, whitewards = [], []
        for axis, step in ((0, np.array([0, -1, 0])), (1, np.array([1, 0, 0]))):
            rises = np.diff(white.astype(int), axis=axis)
            for row, column in np.argwhere(rises):
                middle = np.array([column - 0.5 - cells / 2, cells / 2 + 0.5 - row, 0]) + step / 2
                places += [middle + along * np.cross(step, (0, 0, 1)) for along in ALONG]
                whitewards += [rises[row, column] * step] * len(ALONG)
        self._places, self._whitewards = np.array(places) / cells, np.array(whitewards) / cells

    def poses(self, grey: NDArray, outline: NDArray, lens: Lens) -> list[Pose]:
        """The two that a small square may have, tilted one way from the line of sight or the other."""
        cv2 = self._cv2
        found, turn, shift = cv2.solvePnP(SQUARE, lens.directions(cv2, outline), *UNIT, flags=cv2.SOLVEPNP_SQPNP)
        if not found:
            return []
        pose = Pose(cv2.Rodrigues(turn)[0], shift.ravel(), 0.0)
        for _ in range(PASSES):
            edges = self._measured(grey, pose, lens)
            pose = self._fitted(pose, *edges, lens)
        sight = pose.place / np.linalg.norm(pose.place)
        mirrored = (np.eye(3) - 2 * np.outer(sight, sight)) @ pose.axes * (1, 1, -1)
        return [pose, self._fitted(pose._replace(axes=mirrored), *edges, lens)]

    def _measured(self, grey: NDArray, pose: Pose, lens: Lens) -> tuple[Array, Array]:
        """Where each edge is seen, at a distance of 1 ahead, and the direction there from its black to its white."""
        cv2, places, whitewards = self._cv2, self._places @ pose.axes.T + pose.place, self._whitewards @ pose.axes.T
        middle, beyond = lens.pixels(cv2, places), lens.pixels(cv2, places + whitewards)
        probes = (middle[:, None] + ACROSS[:, None] * (beyond - middle)[:, None]).astype(np.float32)
        seen = cv2.remap(grey, probes, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE).astype(float)
        rises = np.diff(seen, axis=1).clip(0) ** 2 + 1e-9
        offsets = rises @ (ACROSS[1:] + ACROSS[:-1]) / 2 / rises.sum(axis=1)
        across = np.cross(places, np.cross(pose.axes[:, 2], whitewards))[:, :2]
        across *= np.sign((across * (_ahead(places + whitewards) - _ahead(places))).sum(axis=1))[:, None]
        return _ahead(places + offsets[:, None] * whitewards), across / np.linalg.norm(across, axis=1)[:, None]

    def _fitted(self, pose: Pose, seen: Array, across: Array, lens: Lens) -> Pose:
        """Gauss-Newton, on the pose and on how far white bleeds."""
        axes, place, bleed, focal = pose.axes, pose.place, 0.0, lens.matrix[0, 0]
        for _ in range(ITERATIONS):
            levers = self._places @ axes.T
            ahead = _ahead(places := levers + place)
            errors = focal * (across * (seen - ahead)).sum(axis=1) + bleed
            by_place = focal * np.column_stack([across, -(across * ahead).sum(axis=1)]) / places[:, 2:]
            slopes = np.column_stack([np.cross(levers, by_place), by_place, -np.ones(len(places))])
            weighted = slopes.T * (OUTLIER / np.maximum(abs(errors), OUTLIER))
            # Seen head on, a square's tilt changes nothing at first, so the step is damped.
            step = np.linalg.solve(weighted @ slopes + np.diag([10.0] * 3 + [1e-9] * 4), weighted @ errors)
            axes, place, bleed = self._cv2.Rodrigues(step[:3])[0] @ axes, place + step[3:6], bleed + step[6]
        return Pose(axes, place, float(np.sqrt(np.mean((errors - slopes @ step) ** 2))))


def _ahead(places: Array) -> Array:
    return places[:, :2] / places[:, 2:]
