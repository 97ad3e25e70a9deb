"""How a camera's picture becomes a policy's input. Training and deployment both call these, so they cannot differ.

A picture is cropped about its centre to the wanted proportions, never stretched.
"""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]  # [..., height, width, 3]; RGB
Size = tuple[int, int]  # height, width


class Frame(NamedTuple):
    """A picture as its camera gave it. It is never changed later, so it can be handed to another thread as it is."""

    pixels: NDArray  # `Pixels`; or from a depth camera [height, width] float32, in metres
    arrived: float  # by the loop's clock
    number: int  # counts the camera's pictures: a loop that is faster than its camera sees one several times


class Window(NamedTuple):
    """A part of a picture, in pixels from its top left corner."""

    top: float
    left: float
    height: float
    width: float

    @staticmethod
    def central(source: Size, size: Size) -> "Window":
        """The largest with the proportions of `size`."""
        scale = min(source[0] / size[0], source[1] / size[1])
        height, width = size[0] * scale, size[1] * scale
        return Window((source[0] - height) / 2, (source[1] - width) / 2, height, width)


def resized(pixels: Pixels, size: Size, window: Window | None = None) -> Pixels:
    """Each new pixel is the mean of the area that it covers. A picture that has the size already is not changed."""
    source = pixels.shape[-3], pixels.shape[-2]
    if window is None and source == tuple(size):
        return pixels
    top, left, height, width = window or Window.central(source, size)
    columns, column_shares = _taps(left, width, size[1], source[1])
    first = columns.min()
    # Sums of slices, where a matrix product would wake BLAS's threads beside the control loop.
    rows = _mixed(pixels[..., first : columns.max() + 1, :], *_taps(top, height, size[0], source[0]))
    mixed = _mixed(rows.swapaxes(-3, -2), columns - first, column_shares).swapaxes(-3, -2)
    return np.ascontiguousarray(np.rint(mixed), np.uint8)


def image_signal(pixels: Pixels, size: Size, window: Window | None = None) -> NDArray[np.float32]:
    """[..., 3, height, width], from 0 to 1."""
    return np.ascontiguousarray(np.moveaxis(resized(pixels, size, window), -1, -3), np.float32) / np.float32(255)


def depth_signal(metres: NDArray, size: Size, window: Window | None = None) -> NDArray[np.float32]:
    """[..., 1, height, width], 0 where invalid. Each pixel is the one at its centre: a mean could lie in mid-air."""
    top, left, height, width = window or Window.central((metres.shape[-2], metres.shape[-1]), size)
    rows = (top + (np.arange(size[0]) + 0.5) * height / size[0]).astype(int)
    columns = (left + (np.arange(size[1]) + 0.5) * width / size[1]).astype(int)
    picked = metres.take(rows, -2, mode="clip").take(columns, -1, mode="clip")[..., None, :, :]
    return np.where(np.isfinite(picked) & (picked > 0), picked, 0).astype(np.float32)


def pixels_of_signal(signal: NDArray) -> NDArray:
    """A policy's picture, [channels, height, width], as a `Frame` has it."""
    if len(signal) == 1:
        return signal[0].astype(np.float32)
    return np.rint(255 * np.nan_to_num(np.moveaxis(signal, 0, -1)).clip(0, 1)).astype(np.uint8)


def image_fields(pixels: NDArray) -> dict[str, Any]:
    """Those of a `sensor_msgs/Image`, less its header."""
    encoding, kind = ("32FC1", "<f4") if pixels.ndim == 2 else ("rgb8", "u1")
    height, width, data = *pixels.shape[:2], pixels.astype(kind, copy=False).tobytes()
    return {"height": height, "width": width, "encoding": encoding, "step": len(data) // height, "data": data}


@functools.lru_cache(maxsize=64)
def _taps(start: float, length: float, count: int, available: int) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """Along one axis, the old pixels that each new one covers and the share of each: both [taps, count]."""
    edges = start + np.arange(count + 1) * (length / count)
    old = np.floor(edges[:-1]) + np.arange((np.ceil(edges[1:]) - np.floor(edges[:-1])).max())[:, None]
    overlap = (np.minimum(old + 1, edges[1:]) - np.maximum(old, edges[:-1])).clip(0)
    return old.clip(0, available - 1).astype(np.intp), (overlap / overlap.sum(0)).astype(np.float32)


def _mixed(pixels: NDArray, rows: NDArray[np.intp], shares: NDArray[np.float32]) -> NDArray[np.float32]:
    total = pixels[..., rows[0], :, :] * shares[0, :, None, None]
    for row, share in zip(rows[1:], shares[1:], strict=True):
        total += pixels[..., row, :, :] * share[:, None, None]
    return total
