"""A camera or a video file, through OpenCV."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from robotrl.errors import InputError
from robotrl.runtime.cameras import Camera

OLDEST_OPENCV = (4, 8)
RETRY_SECONDS = 0.5
USUAL_FPS = 30.0


def opencv(purpose: str) -> Any:
    """The module. A robot that uses none of it need not have it."""
    # Its complaints about a camera that is unplugged would overwrite the status line, which says so already.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    # Beside numpy 1.x, pip would otherwise take a newer one, and change numpy under ROS.
    advice = "pip install opencv-python-headless, or with numpy 1.x 'opencv-python-headless<4.12'"
    try:
        import cv2
    except ImportError as error:
        raise InputError(f"{purpose} needs OpenCV: {advice}") from error
    if tuple(int(part) for part in cv2.__version__.split(".")[:2]) < OLDEST_OPENCV:
        raise InputError(f"{purpose} needs OpenCV 4.8 or newer, and this is {cv2.__version__}: {advice}")
    cv2.setNumThreads(1)  # its pool would take every core from the control loop
    return cv2


class DeviceSource:
    """A device that fails is opened again, so that it can be plugged back in. A file is played once, at its rate."""

    def __init__(self, name: str, camera: Camera) -> None:
        self._cv2, self._camera = opencv(f"the camera {name!r}"), camera
        device = camera.device
        # Absolute, since OpenCV takes other text for an address or a pipeline.
        self._path = Path(device).expanduser().absolute() if isinstance(device, str) else None
        self._label = str(self._path or f"device {device}")

    def __call__(self, done: threading.Event) -> Iterator[NDArray | str]:
        self._has_worked = False
        while not done.is_set():
            if self._path is not None and not os.access(self._path, os.F_OK):
                yield f"is unplugged: there is no {self._path}"
            elif self._path is not None and not os.access(self._path, os.R_OK):
                yield f"cannot be opened: permission is denied for {self._path}"
            else:
                is_file = self._path is not None and self._path.is_file()
                yield from self._pictures(done, is_file)
                if not self._has_worked:
                    yield f"gives no picture: {self._label} is no camera or video, or another program has it"
                elif is_file:
                    yield f"has come to the end of {self._label}"
                else:
                    yield f"is unplugged: {self._label} has stopped giving pictures"
                if is_file:
                    return
            done.wait(RETRY_SECONDS)

    def _pictures(self, done: threading.Event, is_file: bool) -> Iterator[NDArray]:
        cv2, capture = self._cv2, self._open()
        try:
            rate = self._camera.fps or capture.get(cv2.CAP_PROP_FPS)
            period, due = is_file / (rate if rate >= 1 else USUAL_FPS), time.monotonic()
            while not done.wait(max(due - time.monotonic(), 0)):
                due = max(due + period, time.monotonic())
                came, picture = capture.read()
                if not came:
                    return
                self._has_worked = True
                yield cv2.cvtColor(picture, cv2.COLOR_GRAY2RGB if picture.ndim == 2 else cv2.COLOR_BGR2RGB)
        finally:
            capture.release()

    def _open(self) -> Any:
        cv2, camera = self._cv2, self._camera
        if self._path is not None and not self._path.is_char_device():  # a file or a pipe
            return cv2.VideoCapture(str(self._path), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
        backend = cv2.CAP_V4L2 if sys.platform == "linux" else cv2.CAP_ANY
        capture = cv2.VideoCapture(str(self._path) if self._path else camera.device, backend)
        for setting, value in (
            (cv2.CAP_PROP_FOURCC, camera.fourcc and cv2.VideoWriter.fourcc(*camera.fourcc)),  # it decides the sizes
            (cv2.CAP_PROP_FRAME_WIDTH, camera.width),
            (cv2.CAP_PROP_FRAME_HEIGHT, camera.height),
            (cv2.CAP_PROP_FPS, camera.fps),
        ):
            if value:
                capture.set(setting, value)
        return capture
