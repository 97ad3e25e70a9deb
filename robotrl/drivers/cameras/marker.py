"""Where an object is, from a picture of the square markers on it."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robotrl.drivers.cameras.feed import Unusable
from robotrl.drivers.cameras.lens import Lens
from robotrl.drivers.cameras.opencv import opencv
from robotrl.errors import InputError, unknown
from robotrl.runtime.cameras import Marker, Mount
from robotrl.runtime.rotations import rotation_matrix
from robotrl.runtime.signals import Array

SQUARE = np.array([[-1, 1, 0], [1, 1, 0], [1, -1, 0], [-1, -1, 0]]) / 2  # in the order of OpenCV's corners
ALONG = np.linspace(0.15, 0.85, 24)  # the places on an edge at which it is measured
ACROSS = np.linspace(-1, 1, 17)
WORST_MISFIT = 1.0  # pixels by which corners may differ from any square's, as they do when one is covered
APART = 0.03  # metres: markers that put the object's centre further apart than this are not on one object


def dictionary_of(cv2: Any, marker: Marker) -> Any:
    known = {name[5:].upper(): getattr(cv2.aruco, name) for name in dir(cv2.aruco) if name.startswith("DICT_")}
    if (number := known.get(marker.dictionary.upper().removeprefix("DICT_"))) is None:
        raise unknown("marker dictionary", marker.dictionary, known)
    dictionary = cv2.aruco.getPredefinedDictionary(number)
    if max(marker.ids) >= (count := len(dictionary.bytesList)):
        raise InputError(f"marker.ids has {max(marker.ids)}, and {marker.dictionary} ends at {count - 1}")
    return dictionary


class Tracker:
    """From a picture to `object_pos`."""

    def __init__(self, marker: Marker, lens: Lens, mount: Mount) -> None:
        self._cv2 = cv2 = opencv("the marker tracker")
        self._marker, self._lens = marker, lens
        self._pos, self._turn = np.array(mount.pos), rotation_matrix(np.array(mount.quat) / np.linalg.norm(mount.quat))
        dictionary, settings = dictionary_of(cv2, marker), cv2.aruco.DetectorParameters()
        settings.cornerRefinementMethod = cv2.aruco.CORNER_REFINE_SUBPIX
        self._detector, self._cells = cv2.aruco.ArucoDetector(dictionary, settings), dictionary.markerSize + 2

    def __call__(self, pixels: NDArray) -> Array:
        cv2, marker = self._cv2, self._marker
        lens, grey = self._lens.at((pixels.shape[0], pixels.shape[1])), cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        outlines, ids, _ = self._detector.detectMarkers(grey)
        ids = [] if ids is None else ids.ravel().tolist()
        ours = [outline.reshape(4, 2) for outline, number in zip(outlines, ids, strict=True) if number in marker.ids]
        if not ours:
            others = f"; it sees {', '.join(map(str, sorted(set(ids))[:5]))}" if ids else ""
            raise Unusable(f"does not see the marker {' or '.join(map(str, marker.ids[:6]))}{others}")
        found = [place for outline in ours if (place := self._centre(grey, outline, lens)) is not None]
        if not found:
            raise Unusable("sees the marker partly covered, bent or blurred")
        centres, weights = zip(*found, strict=True)
        if (gap := max(np.linalg.norm(a - b) for a, b in itertools.product(centres, repeat=2))) > APART:
            raise Unusable(f"sees the object's markers in two places, {gap:.2f} m apart")
        return self._pos + self._turn @ np.average(centres, axis=0, weights=weights)

    def _centre(self, grey: NDArray, outline: NDArray, lens: Lens) -> tuple[Array, float] | None:
        """The object's, in the camera's frame; and how much to trust that."""
        cv2, marker = self._cv2, self._marker
        corners = lens.directions(cv2, _sharpened(cv2, grey, _sharpened(cv2, grey, outline, self._cells), self._cells))
        if not np.isfinite(corners).all():
            return None
        square, plain = marker.size * SQUARE, (np.eye(3), None)
        # A small square looks much the same from two sides. OpenCV's own solver for squares fails on one seen head on.
        _, turns, shifts, _ = cv2.solvePnPGeneric(square, corners, *plain, flags=cv2.SOLVEPNP_SQPNP)
        if not turns:
            return None
        turn, shift = cv2.solvePnPRefineLM(square, corners, *plain, turns[0], shifts[0])
        axes, place = cv2.Rodrigues(turn)[0], shift.ravel()
        ahead = square @ axes.T + place
        if not abs(ahead[:, :2] / ahead[:, 2:] - corners).max() * lens.matrix[0, 0] <= WORST_MISFIT:
            return None
        return place - marker.depth * axes[:, 2], cv2.contourArea(outline) ** 2


def _sharpened(cv2: Any, grey: NDArray, corners: NDArray, cells: int) -> NDArray:
    """Where the lines along a marker's edges meet.

    A marker's distance comes from its size: at 30 pixels across, a third of a pixel is 1%. Blur rounds a corner, and
    so draws a corner detector inward by that much, where it leaves the middle of an edge in its place.
    """
    lines, middle = [], corners.mean(axis=0)
    for start, end in zip(corners, np.roll(corners, -1, axis=0), strict=True):
        outward = np.array([end[1] - start[1], start[0] - end[0]]) / np.linalg.norm(end - start)
        reach = np.clip(1.2 * ((start - middle) @ outward) / cells, 1.5, 6)  # most of the way through the black border
        places = start + ALONG[:, None] * (end - start)
        probes = (places[:, None] + reach * ACROSS[:, None] * outward).astype(np.float32)
        levels = cv2.remap(grey, probes, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE).astype(float)
        rises = np.diff(levels, axis=1).clip(0) ** 2 + 1e-9
        edge = places + (rises @ (ACROSS[1:] + ACROSS[:-1]) / 2 / rises.sum(axis=1))[:, None] * reach * outward
        dx, dy, x, y = cv2.fitLine(edge.astype(np.float32), cv2.DIST_HUBER, 0.3, 0.01, 0.01).ravel()
        lines.append([dy, -dx, dx * y - dy * x])
    meetings = np.cross(np.roll(lines, 1, axis=0), lines).astype(float)
    return meetings[:, :2] / meetings[:, 2:]
