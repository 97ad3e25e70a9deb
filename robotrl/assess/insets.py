"""What a policy's cameras show, for people to look at."""

import numpy as np
from numpy.typing import NDArray

from robotrl.assess.stage import Stage
from robotrl.runtime.images import pixels_of_signal
from robotrl.runtime.signals import is_picture

INSET_HEIGHT = 144  # pixels, roughly
BLACK_DEPTH = 1.0  # metres


def insets(stage: Stage) -> dict[str, NDArray[np.uint8]]:
    """The first world's pictures, enlarged. Of a depth, what is near is bright."""
    shown = {}
    for name in filter(is_picture, stage.policy.inputs):
        signal = stage.latest.signals[name][0].cpu().numpy()
        if len(signal) == 1:
            signal = np.where(signal > 0, 1 - signal / BLACK_DEPTH, 0).repeat(3, axis=0)
        times = max(INSET_HEIGHT // signal.shape[1], 1)
        shown[name] = pixels_of_signal(signal).repeat(times, axis=0).repeat(times, axis=1)
    return shown
