"""Where an object is, from a picture of the square markers on it."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robotrl.drivers.cameras.edges import Pattern, Pose
from robotrl.drivers.cameras.feed import Unusable
from robotrl.drivers.cameras.lens import Lens
from robotrl.drivers.cameras.opencv import opencv
from robotrl.errors import InputError, unknown
from robotrl.runtime.cameras import Marker, Mount
from robotrl.runtime.rotations import rotation_matrix
from robotrl.runtime.signals import Array

DARKER = (255 * np.linspace(0, 1, 256) ** 2).astype(np.uint8)  # takes back the white that blur spreads into black
WORST_MISFIT, WORST_SHARE = 0.3, 0.01  # pixels, or of its size, by which a marker's edges may differ from a flat one's
ALIKE = 1.1  # times the misfit of the better pose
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
        # Only the middle of a small marker's cell has the cell's own colour.
        settings.perspectiveRemovePixelPerCell, settings.perspectiveRemoveIgnoredMarginPerCell = 8, 0.25
        self._detector = cv2.aruco.ArucoDetector(dictionary, settings)
        self._patterns = {number: Pattern(cv2, dictionary, number) for number in marker.ids}

    def __call__(self, pixels: NDArray) -> Array:
        cv2, marker = self._cv2, self._marker
        lens, grey = self._lens.at((pixels.shape[0], pixels.shape[1])), cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        seen = self._detected(grey)
        if not any(number in marker.ids for _, number in seen):
            seen += self._detected(cv2.LUT(grey, DARKER))
        if not (ours := [(outline, number) for outline, number in seen if number in marker.ids]):
            others = ", ".join(map(str, sorted({number for _, number in seen})[:5]))
            raise Unusable("does not see the object's marker" + f", only the marker {others}" * bool(others))
        found = [
            centre
            for outline, number in ours
            if (centre := self._centre(self._patterns[number].poses(grey, outline, lens), cv2.contourArea(outline)))
        ]
        if not found:
            raise Unusable("sees the marker partly covered, bent or blurred")
        centres, weights = zip(*found, strict=True)
        if (gap := max(np.linalg.norm(a - b) for a, b in itertools.product(centres, repeat=2))) > APART:
            raise Unusable(f"sees the object's markers in two places, {gap:.2f} m apart")
        return np.average(centres, axis=0, weights=weights)

    def _detected(self, grey: NDArray) -> list[tuple[NDArray, int]]:
        outlines, ids, _ = self._detector.detectMarkers(grey)
        return [] if ids is None else list(zip(outlines, ids.ravel().tolist(), strict=True))

    def _centre(self, poses: list[Pose], area: float) -> tuple[Array, float] | None:
        """The object's, in the world's frame, and its weight. Of two poses that fit alike, one faces up more."""
        least = min((pose.misfit for pose in poses), default=np.inf)
        if not least <= max(WORST_MISFIT, WORST_SHARE * area**0.5):
            return None
        alike = [pose for pose in poses if pose.misfit <= ALIKE * least]
        axes, place, _ = max(alike, key=lambda pose: self._turn[2] @ pose.axes[:, 2])
        centre = self._pos + self._turn @ (self._marker.size * place - self._marker.depth * axes[:, 2])
        return centre, (area / (least + 0.05)) ** 2
