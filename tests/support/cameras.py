"""A camera for OpenCV to open, and a policy that reads pictures."""

import contextlib
import os
import threading

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from tests.support.policies import rewrite_manifest, write_arm_policy
from tests.support.waiting import wait_until

cv2 = pytest.importorskip("cv2", reason="OpenCV is not installed: it is the extra `cameras`")


class PipeCamera:
    """A named pipe that streams `picture`, as YUV4MPEG. Unless it is `frozen`, one pixel differs from the last time."""

    def __init__(self, path, picture):
        self.path, self.picture, self.frozen, self.silent, self.sent = path, picture, False, False, 0
        self._thread = None
        self.plug_in()

    def plug_in(self):
        os.mkfifo(self.path)
        self._unplugged, self._thread = threading.Event(), threading.Thread(target=self._stream, daemon=True)
        self._thread.start()

    def show(self, picture):
        """Returns once it has been sent, and then another."""
        self.picture = picture
        sent = self.sent
        wait_until(lambda: self.sent > sent + 2)

    def close(self):
        """As if it were unplugged."""
        if self._thread is not None:
            self._unplugged.set()
            # Whoever waits to open either end is let go.
            either = os.open(self.path, os.O_RDWR)
            self.path.unlink()
            while self._thread.is_alive():
                with contextlib.suppress(BlockingIOError):
                    os.set_blocking(either, False)
                    self._thread.join(0.05)
                    os.read(either, 2**20)
            os.close(either)
            self._thread = None

    def _stream(self):
        with (
            contextlib.suppress(BrokenPipeError, FileNotFoundError),
            os.fdopen(os.open(self.path, os.O_WRONLY), "wb") as pipe,
        ):
            height, width, _ = self.picture.shape
            pipe.write(f"YUV4MPEG2 W{width} H{height} F30:1 Ip A1:1 C420jpeg\n".encode())
            while not self._unplugged.wait(0.01):
                if not self.silent:
                    planes = cv2.cvtColor(self.picture, cv2.COLOR_RGB2YUV_I420)
                    planes[0, 0] -= 0 if self.frozen else self.sent % 16
                    pipe.write(b"FRAME\n" + planes.tobytes())
                    pipe.flush()
                    self.sent += 1


def quarters(height=48, width=64):
    """Red, green, blue and white, so that no swap of channels or axes goes unseen."""
    colours = np.array([[[200, 30, 30], [30, 200, 30]], [[30, 30, 200], [220, 220, 220]]], np.uint8)
    return colours.repeat(height // 2, axis=0).repeat(width // 2, axis=1)


def write_camera_policy(path, pictures, views=None, reads=("goal_pos",)):
    """`write_arm_policy`, with more inputs that it makes no use of. `pictures` gives their shapes."""
    model = onnx.load(str(write_arm_policy(path, reads)))
    for name, shape in pictures.items():
        model.graph.input.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", *shape]))
    onnx.save(model, str(path))
    return rewrite_manifest(path, path, cameras=views or {})


def marked(number=0, size=(120, 160), corner=(30, 50), side=60):
    """A marker seen head on."""
    picture = np.full((*size, 3), 255, np.uint8)
    dictionary = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
    top, left = corner
    picture[top : top + side, left : left + side] = cv2.aruco.generateImageMarker(dictionary, number, side)[..., None]
    return picture
