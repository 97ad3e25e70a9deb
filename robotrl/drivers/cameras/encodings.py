"""The pixels of a `sensor_msgs/Image`, with numpy alone."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from robotrl.drivers.cameras.feed import Unusable
from robotrl.runtime.cameras import LONGEST_SIDE

# The channels of a pixel, and which of them are red, green and blue.
COLOUR = {
    "rgb8": (3, [0, 1, 2]),
    "bgr8": (3, [2, 1, 0]),
    "rgba8": (4, [0, 1, 2]),
    "bgra8": (4, [2, 1, 0]),
    "mono8": (1, [0, 0, 0]),
}
DEPTH = {"16UC1": ("u2", 1000.0), "32FC1": ("f4", 1.0)}  # the number type, and its units in a metre


def pixels_of(message: Any, depth: bool) -> NDArray:
    """As a `Frame` has them."""
    encoding, height, width, step = message.encoding, message.height, message.width, message.step
    if encoding not in (known := DEPTH if depth else COLOUR):
        wanted = f"{'depth' if depth else 'colour'} must be one of {', '.join(known)}"
        raise Unusable(f"sends the encoding {encoding[:40]!r}, and {wanted}")
    if not (0 < height <= LONGEST_SIDE and 0 < width <= LONGEST_SIDE):
        raise Unusable(f"sends {width}x{height} pixels, and each side must be from 1 to {LONGEST_SIDE}")
    kind = np.dtype("<>"[bool(message.is_bigendian)] + DEPTH[encoding][0] if depth else np.uint8)
    channels = 1 if depth else COLOUR[encoding][0]
    pixel, length = channels * kind.itemsize, len(message.data)
    # Rows may be padded, and some publishers leave out the last one's padding.
    if step < width * pixel or not (height - 1) * step + width * pixel <= length <= height * step:
        raise Unusable(f"sends {length} bytes in rows of {step}, which is not {width}x{height} pixels of {encoding}")
    values: NDArray = np.ndarray((height, width, channels), kind, message.data, strides=(step, pixel, kind.itemsize))
    if depth:
        return values[..., 0].astype(np.float32) / np.float32(DEPTH[encoding][1])
    return np.stack([values[..., channel] for channel in COLOUR[encoding][1]], axis=-1)
