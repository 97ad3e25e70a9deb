"""One camera's pictures, taken and worked on beside the control loop, which only looks at the newest result."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from robotrl.runtime.cameras import Camera
from robotrl.runtime.driver import Clock
from robotrl.runtime.images import Frame
from robotrl.runtime.signals import Array

CLOSING_SECONDS = 1.0  # a camera that hangs is left to its thread

# Until the event is set: each picture as it comes, or what follows the camera's name to say why there is none.
Source = Callable[[threading.Event], Iterator[NDArray | str]]
Extractor = Callable[[NDArray], Array]  # from a picture to a signal


class Unusable(Exception):
    """This picture gives no signal. The text follows the camera's name."""


class Seen(NamedTuple):
    frame: Frame
    alike_since: float  # when the picture last changed
    signals: dict[str, tuple[Array, float]]  # the newest of each, and when its picture came
    problems: tuple[str, ...]  # why this frame did not give them all


class Feed:
    """One thread empties the camera, so that no picture waits in a queue while the other works on an older one."""

    def __init__(self, camera: Camera, source: Source, extractors: Mapping[str, Extractor], clock: Clock) -> None:
        self.seen: Seen | None = None
        self.problem = "has sent no picture yet"  # why nothing newer has come
        self._camera, self._source, self._extractors, self._clock = camera, source, extractors, clock
        self._waiting: Frame | None = None
        self._come, self._done = threading.Event(), threading.Event()
        self._threads = [threading.Thread(target=job, name="camera", daemon=True) for job in (self._take, self._work)]
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        self._done.set()
        self._come.set()
        deadline = time.monotonic() + CLOSING_SECONDS
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))

    def _take(self) -> None:
        first: tuple[int, ...] | None = None
        try:
            for number, picture in enumerate(self._source(self._done)):
                if isinstance(picture, str):
                    self.problem = picture
                    continue
                self.problem = self._misfit(picture.shape[:2], first)
                if not self.problem:
                    first, turns = picture.shape[:2], -self._camera.rotation // 90
                    self._waiting = Frame(np.ascontiguousarray(np.rot90(picture, turns)), self._clock(), number)
                    self._come.set()
        except Exception as error:  # a thread's traceback would be lost, where the fault that follows is shown
            self.problem = _failure(error)

    def _misfit(self, size: tuple[int, ...], first: tuple[int, ...] | None) -> str:
        height, width = size
        stated = self._camera.height or height, self._camera.width or width
        if size != stated:
            return f"gives {width}x{height} pixels, and the profile says {stated[1]}x{stated[0]}"
        if first not in (None, size):  # it may see another part of the scene now
            return f"has changed from {first[1]}x{first[0]} pixels to {width}x{height}"
        return ""

    def _work(self) -> None:
        while self._come.wait():
            self._come.clear()
            if self._done.is_set():
                return
            if (frame := self._waiting) is not None:
                self.seen = self._after(self.seen, frame)

    def _after(self, before: Seen | None, frame: Frame) -> Seen:
        signals, problems = dict(before.signals if before else {}), []
        for name, extract in self._extractors.items():
            try:
                signals[name] = extract(frame.pixels), frame.arrived
            except Exception as error:
                problems.append(str(error) if isinstance(error, Unusable) else _failure(error))
        if before is not None and before.frame.pixels.tobytes() == frame.pixels.tobytes():
            return Seen(frame, before.alike_since, signals, tuple(problems))
        return Seen(frame, frame.arrived, signals, tuple(problems))


def _failure(error: Exception) -> str:
    return f"has failed with {type(error).__name__}: {' '.join(str(error).split())[:200]}"
