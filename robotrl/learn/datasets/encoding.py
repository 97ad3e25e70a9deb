"""One camera's pictures of one episode, encoded beside the loop that takes them."""

import contextlib
import mmap
import queue
import tempfile
import threading
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from robotrl.errors import InputError

QUEUE_BYTES = 256 * 2**20
SMALL_SIDE = 128  # such pictures reach a policy with little or no shrinking, which would have hidden the codec's flaws
COUNTED_SIDE = 32  # pixels along each side that the statistics sample


class Encoder:
    """The video grows in a file without a name, so a crash leaves nothing of it behind."""

    def __init__(self, folder: Path, fps: float, height: int, width: int) -> None:
        self.histogram = np.zeros((3, 256), np.int64)
        self._folder, self._fps, self._size = folder, fps, (height, width)
        self._queue: queue.Queue[np.ndarray | None] = queue.Queue(max(2, QUEUE_BYTES // (3 * height * width)))
        self._error: Exception | None = None
        self._abandoned, self._ended = False, threading.Event()
        try:
            self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        except OSError as error:
            raise InputError(f"cannot write in {folder}: {error.strerror}") from error
        threading.Thread(target=self._work, name="video encoder", daemon=True).start()

    def put(self, picture: np.ndarray) -> None:
        """Takes over a [height, width, 3] uint8 array. It waits only while the queue is full."""
        self._require_sound()
        self._queue.put(picture)

    def end(self) -> None:
        """Waits until all is encoded. Can be interrupted, and repeated."""
        if not self._ended.is_set():
            self._queue.put(None)
            self._ended.wait()
        self._require_sound()

    @contextlib.contextmanager
    def content(self) -> Iterator[Any]:
        """The ended video's bytes, mapped."""
        with mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
            yield mapped

    def close(self) -> None:
        self._abandoned = True
        with contextlib.suppress(InputError):
            self.end()
        with contextlib.suppress(OSError):
            self._file.close()

    def _require_sound(self) -> None:
        if self._error is not None:
            reason = getattr(self._error, "strerror", None) or self._error
            raise InputError(f"cannot write a video in {self._folder}: {reason}") from self._error

    def _work(self) -> None:
        pictures = (picture for picture in _until_none(self._queue) if not self._abandoned)
        try:
            self._encode(pictures)
        except Exception as error:
            self._error = error
            for _ in pictures:  # or `put` would wait for ever
                pass
        finally:
            self._ended.set()

    def _encode(self, pictures: Iterator[np.ndarray]) -> None:
        height, width = self._size
        # Every other frame is a key frame, as in LeRobot's own videos, which it reads at random.
        options = {"preset": "superfast", "g": "2", "bf": "0", "crf": "12" if min(self._size) <= SMALL_SIDE else "23"}
        with av.open(self._file, "w", format="mp4") as container:
            stream = container.add_stream("libx264", Fraction(self._fps).limit_denominator(10_000), options=options)
            stream.height, stream.width, stream.pix_fmt = height, width, pixel_format(height, width)
            stream.codec_context.thread_count = 1 if min(self._size) <= SMALL_SIDE else 2
            colours = VideoReformatter()
            for number, picture in enumerate(pictures):
                frame = av.VideoFrame.from_ndarray(picture, format="rgb24")
                frame = colours.reformat(frame, format=stream.pix_fmt, threads=1)
                frame.pts = number
                container.mux(stream.encode(frame))
                sample = picture[:: height // COUNTED_SIDE + 1, :: width // COUNTED_SIDE + 1]
                self.histogram += [np.bincount(sample[..., colour].ravel(), minlength=256) for colour in range(3)]
            container.mux(stream.encode())
        self._file.flush()


def _until_none(items: "queue.Queue[np.ndarray | None]") -> Iterator[np.ndarray]:
    while (item := items.get()) is not None:
        yield item


def pixel_format(height: int, width: int) -> str:
    """Colour at half the resolution plays in every browser, but needs even sides."""
    return "yuv444p" if height % 2 or width % 2 or min(height, width) <= SMALL_SIDE else "yuv420p"
