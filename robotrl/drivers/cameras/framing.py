"""From a camera's picture to a policy's: the field of view that it was trained with, at its size."""

import math

from numpy.typing import NDArray

from robotrl.drivers.cameras.feed import Unusable
from robotrl.drivers.cameras.lens import Lens
from robotrl.drivers.cameras.opencv import opencv
from robotrl.errors import InputError
from robotrl.runtime.cameras import is_depth
from robotrl.runtime.images import Size, Window, depth_signal, image_signal
from robotrl.runtime.manifest import View
from robotrl.runtime.signals import Array

LEAST_COVER = 0.9  # of the trained field of view


class Framing:
    """Only with both a `view` and a `lens` is the field of view known. Otherwise the whole picture is taken for it."""

    def __init__(self, signal: str, shape: tuple[int, ...], view: View | None, lens: Lens | None) -> None:
        self._is_depth = is_depth(signal)
        channels = 1 if self._is_depth else 3
        if len(shape) != 3 or shape[0] != channels:
            raise InputError(f"the policy's {signal} has shape {list(shape)}, and a camera gives [{channels}, H, W]")
        self._size, self._view, self._lens = (shape[1], shape[2]), view, lens
        bent = view is not None and lens is not None and (lens.fisheye or lens.distortion.any())
        self._cv2 = opencv("taking out a lens's distortion") if bent else None
        self._maps: tuple[NDArray, NDArray] | None = None

    def __call__(self, pixels: NDArray) -> Array:
        window = None
        if self._view is not None and self._lens is not None:
            lens = self._lens.at((pixels.shape[0], pixels.shape[1]))
            window = trained_window(self._view, lens, self._size)
            pixels = self._straightened(pixels, lens) if self._cv2 else pixels
        return (depth_signal if self._is_depth else image_signal)(pixels, self._size, window)

    def _straightened(self, pixels: NDArray, lens: Lens) -> NDArray:
        cv2 = self._cv2
        assert cv2 is not None
        if self._maps is None:
            make = (cv2.fisheye if lens.fisheye else cv2).initUndistortRectifyMap
            self._maps = make(lens.matrix, lens.distortion, None, lens.matrix, pixels.shape[1::-1], cv2.CV_32FC1)
        blend = cv2.INTER_NEAREST if self._is_depth else cv2.INTER_LINEAR
        return cv2.remap(pixels, *self._maps, blend, borderMode=cv2.BORDER_REPLICATE)


def trained_window(view: View, lens: Lens, size: Size) -> Window:
    """About the lens's axis. What little of it may lie beyond the picture is filled from the picture's edge."""
    assert lens.size is not None
    (fx, _, cx), (_, fy, cy), _ = lens.matrix.tolist()
    span = 2 * math.tan(math.radians(view.fovy_deg) / 2)
    height, width = span * fy, span * fx * size[1] / size[0]
    if (cover := min(lens.size[0] / height, lens.size[1] / width)) < LEAST_COVER:
        sees = math.degrees(2 * math.atan(cover * span / 2))
        raise Unusable(f"has a field of view of {sees:.0f} degrees, and the policy was trained on {view.fovy_deg:g}")
    return Window(cy + 0.5 - height / 2, cx + 0.5 - width / 2, height, width)
