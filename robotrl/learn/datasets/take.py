"""An episode on its way into a data set: checked, its signals in memory and its pictures with the encoders."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from robotrl.errors import InputError, unknown
from robotrl.learn.datasets.encoding import Encoder
from robotrl.learn.datasets.layout import MAX_PICTURE_SIDE
from robotrl.runtime.signals import FIXED_SIZES, INPUTS, OUTPUTS, PER_JOINT

Columns = dict[str, np.ndarray]  # [frames, size] each
Sizes = dict[str, Any]  # a signal's size, or a camera's height and width
CAMERA = re.compile(r"image(_\w{1,64})?", re.ASCII)
SCALARS = ("reward", "takeover")


class Take:
    def __init__(self, folder: Path, fps: float) -> None:
        self._folder, self._fps = folder, fps
        self._parts: list[Columns] = []
        self.videos: dict[str, Encoder] = {}
        self.length = 0
        self.success: bool | None = None

    def extend(self, signals: Columns, pictures: Mapping[str, np.ndarray]) -> None:
        frames = len(next(iter(signals.values())))
        for name, values in pictures.items():
            if name not in self.videos:
                self.videos[name] = Encoder(self._folder, self._fps, *values.shape[1:3])
            for picture in values:
                self.videos[name].put(_as_bytes(picture))
        self._parts.append(signals)
        self.length += frames

    def signals(self) -> Columns:
        """Without a frame that Ctrl-C cut off before it was counted."""
        return {name: np.vstack([part[name] for part in self._parts])[: self.length] for name in self._parts[0]}

    def close(self) -> None:
        for video in self.videos.values():
            video.close()


def checked(frames: Mapping[str, Any], joints: int, first: int) -> tuple[Columns, dict[str, np.ndarray], Sizes]:
    """Copies of the signals, the pictures as [frames, height, width, 3], and the sizes of both.

    `first` is the number of the first frame.
    """
    known, cameras = (*INPUTS, *OUTPUTS, *SCALARS), sorted(filter(CAMERA.fullmatch, frames))
    for name in frames:
        if name not in known and name not in cameras:
            raise unknown("signal", name, known)
    signals = {name: np.array(frames[name], np.float32) for name in known if name in frames and name not in cameras}
    if signals.keys().isdisjoint(INPUTS) or signals.keys().isdisjoint(OUTPUTS):
        raise InputError(f"a policy's inputs and outputs are both needed, not just {', '.join(frames) or 'none'}")
    signals |= {name: signals[name].reshape(-1, 1) for name in SCALARS if name in signals}
    count = len(np.atleast_1d(next(iter(signals.values()))))
    if count == 0:
        raise InputError("it is empty")
    for name, values in signals.items():
        size = joints if name in PER_JOINT else FIXED_SIZES.get(name)
        if values.ndim != 2 or len(values) != count or not values.size or size not in (None, values.shape[1]):
            wanted = f"[{count}, {'size' if size is None else size}]"
            raise InputError(f"{name} has the shape {list(values.shape)}, not {wanted}")
        if not (finite := np.isfinite(values).all(1)).all():
            raise InputError(f"{name} is not finite in frame {first + finite.argmin()}")
    if "takeover" in signals:
        signals["takeover"] = signals["takeover"] != 0
    pictures = {name: _pictures(name, np.asarray(frames[name]), count) for name in cameras}
    sizes: Sizes = {name: values.shape[1] for name, values in signals.items()}
    return signals, pictures, sizes | {name: values.shape[1:3] for name, values in pictures.items()}


def _pictures(name: str, values: np.ndarray, count: int) -> np.ndarray:
    is_float = values.dtype.kind == "f"
    pictures = np.moveaxis(values, 1, 3) if is_float and values.ndim == 4 else values
    fits = pictures.ndim == 4 and pictures.shape[::3] == (count, 3) and (is_float or values.dtype == np.uint8)
    if not fits or not 1 <= min(pictures.shape[1:3]) <= max(pictures.shape[1:3]) <= MAX_PICTURE_SIDE:
        raise InputError(
            f"{name} is {values.dtype} {list(values.shape)}, not uint8 [{count}, height, width, 3] or "
            f"float [{count}, 3, height, width] with sides of 1 to {MAX_PICTURE_SIDE} pixels"
        )
    if is_float and not np.isfinite(values).all():
        raise InputError(f"{name} is not finite")
    return pictures


def _as_bytes(picture: np.ndarray) -> np.ndarray:
    """Always a copy, since a camera may fill its buffer again."""
    return (picture if picture.dtype == np.uint8 else (picture.clip(0, 1) * 255).round()).astype(np.uint8, order="C")
