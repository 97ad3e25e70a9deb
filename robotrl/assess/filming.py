"""The cameras of the ROS `sim` node's arm, as plain data for its pipe."""

import base64
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from robotrl.assess.simulator import PICTURE_SAMPLES, Simulator
from robotrl.errors import InputError
from robotrl.runtime.cameras import is_depth
from robotrl.runtime.images import Size, image_fields
from robotrl.runtime.policy import Policy
from robotrl.runtime.signals import is_picture

FPS = 30
USUAL_SIZE = (120, 160)  # of a picture that the policy does not read


class Filming:
    """Films what `policy` reads, and the `others`. Like a webcam's, its pictures must be cropped and resized."""

    def __init__(self, simulator: object, policy: Path | None, others: Sequence[str]) -> None:
        read = Policy(policy) if policy else None
        sizes = dict.fromkeys(others, USUAL_SIZE)
        sizes |= {name: _enlarged(shape) for name, shape in (read.inputs if read else {}).items() if is_picture(name)}
        if strangers := [name for name in sizes if not is_picture(name)]:
            raise InputError(f"cameras are image, depth or image_NAME, not {strangers[0]!r}")
        self._shots, self._filmed = {}, -1
        if sizes:
            if not isinstance(simulator, Simulator):
                raise InputError("only an arm's cameras can be simulated")
            import torch

            torch.set_num_threads(1)  # its pool would spin between pictures, beside the controller
            self._simulator, views = simulator, read.manifest.cameras if read else {}
            self._shots = {name: (simulator.camera_of(name, views), size) for name, size in sizes.items()}

    def state(self) -> dict[str, Any]:
        """When they are due: by topic, the fields of each Image, with its data in base 64."""
        if not self._shots or (number := math.floor(self._simulator.time * FPS)) == self._filmed:
            return {}
        self._filmed, pictures = number, {}
        for name, (camera, size) in self._shots.items():
            fields = image_fields(self._simulator.frame(camera, size, is_depth(name)))
            pictures[name] = fields | {"data": base64.b64encode(fields["data"]).decode()}
        return {"pictures": pictures}


def _enlarged(shape: tuple[int, ...]) -> Size:
    """At least 4 wide to 3 high, and wider by the same whole pixels on either side."""
    height, width = shape[-2:]
    return PICTURE_SAMPLES * height, PICTURE_SAMPLES * (width + 2 * max(math.ceil((height * 4 / 3 - width) / 2), 0))
