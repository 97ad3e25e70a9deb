"""Image messages, calibration files, and the field of view."""

import math
from types import SimpleNamespace

import numpy as np
import pytest

from robotrl.drivers.cameras.encodings import pixels_of
from robotrl.drivers.cameras.feed import Unusable
from robotrl.drivers.cameras.framing import Framing
from robotrl.drivers.cameras.lens import Lens, read_lens
from robotrl.drivers.cameras.marker import Tracker
from robotrl.errors import InputError
from robotrl.runtime.cameras import Marker, Mount
from robotrl.runtime.manifest import View
from tests.support.cameras import cv2, marked

RGB = np.arange(18, dtype=np.uint8).reshape(2, 3, 3)
METRES = np.array([[0, 0.25, 0.5], [1, 2, 40]])
MATRIX, BENT = np.array([[500.0, 0, 322], [0, 505, 238], [0, 0, 1]]), np.array([-0.2, 0.05, 1e-3, -1e-5, 0])
ROS_FILE = """image_width: 640
image_height: 480
camera_name: narrow_stereo
camera_matrix:
  rows: 3
  cols: 3
  data: [500.     ,   0.     , 322.     ,
           0.     , 505.     , 238.     ,
           0.     ,   0.     ,   1.     ]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [-0.200000, 0.050000, 0.001000, -1e-05, 0.000000]
"""
ECHO = f"height: 480\nwidth: 640\ndistortion_model: plumb_bob\nd: {BENT.tolist()}\nk: {MATRIX.ravel().tolist()}\n---\n"


def message(values, encoding, padding=0, **changes):
    rows = [row.tobytes() + b"\xff" * padding for row in values]
    fields = {"height": len(rows), "width": values.shape[1], "step": len(rows[0]), "data": b"".join(rows)}
    return SimpleNamespace(**fields | changes, encoding=encoding, is_bigendian=values.dtype.byteorder == ">")


@pytest.mark.parametrize("padding", [0, 3])
@pytest.mark.parametrize(
    ("encoding", "sent", "meant"),
    [
        ("rgb8", RGB, RGB),
        ("bgr8", RGB[..., ::-1], RGB),
        ("rgba8", RGB[..., [0, 1, 2, 0]], RGB),
        ("bgra8", RGB[..., [2, 1, 0, 0]], RGB),
        ("mono8", RGB[..., 0], RGB[..., [0, 0, 0]]),
        *(("16UC1", (1000 * METRES).astype(kind), METRES) for kind in ("<u2", ">u2")),
        *(("32FC1", METRES.astype(kind), METRES) for kind in ("<f4", ">f4")),
    ],
)
def test_every_encoding_gives_the_same_picture(encoding, sent, meant, padding):
    pixels = pixels_of(message(sent, encoding, padding), depth=meant is METRES)
    assert pixels.tolist() == meant.tolist() and pixels.dtype == (np.float32 if meant is METRES else np.uint8)


@pytest.mark.parametrize(
    ("sent", "depth", "words"),
    [
        (message(RGB, "yuv422"), False, "the encoding 'yuv422', and colour must be one of rgb8"),
        (message(RGB, "rgb8"), True, "depth must be one of 16UC1, 32FC1"),
        (message(RGB, "rgb8", data=bytes(17)), False, "17 bytes in rows of 9, which is not 3x2 pixels of rgb8"),
        (message(RGB, "rgb8", step=3), False, "rows of 3"),
        (message(RGB, "rgb8", height=0), False, "3x0 pixels"),
    ],
)
def test_a_malformed_image_is_named(sent, depth, words):
    with pytest.raises(Unusable, match=words):
        pixels_of(sent, depth)


def write_with_opencv(path):
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    for key, value in {
        "image_width": 640,
        "image_height": 480,
        "cameraMatrix": MATRIX,
        "dist_coeffs": BENT[:, None],
    }.items():
        storage.write(key, value)
    storage.release()


@pytest.mark.parametrize(
    "write",
    [
        write_with_opencv,
        lambda path: path.write_text(ROS_FILE),
        lambda path: path.write_text(ROS_FILE.replace("\n", "\r\n"), "utf-16"),
        lambda path: path.write_text(ECHO),
        lambda path: path.write_bytes(Lens(MATRIX, BENT, (480, 640)).to_yaml("front")),
    ],
)
def test_a_calibration_is_read_as_ros_and_opencv_write_it(tmp_path, write):
    write(tmp_path / "lens.yaml")
    lens = read_lens(tmp_path / "lens.yaml")
    assert lens.size == (480, 640) and (lens.matrix == MATRIX).all() and (lens.distortion == BENT).all()


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("camera_matrix", "matrix", "has no camera_matrix"),
        ("500. ", "0. ", "is the camera calibrated"),
        ("500. ", ".nan ", "finite numbers"),
        ("plumb_bob", "omni", "must be one of plumb_bob"),
        ("plumb_bob", "equidistant", "5 distortion coefficients fit no fisheye"),
        ("image_height: 480", "", "whole numbers"),
    ],
)
def test_a_wrong_calibration_is_refused(tmp_path, old, new, words):
    (tmp_path / "lens.yaml").write_text(ROS_FILE.replace(old, new))
    with pytest.raises(InputError, match=words):
        read_lens(tmp_path / "lens.yaml")


def test_a_lens_follows_its_camera_to_another_size_but_not_to_other_proportions():
    lens, place = Lens(MATRIX, BENT, (480, 640)), np.array([0.2, -0.1, 1.0])
    assert lens.at((240, 320)).pixels(cv2, place) + 0.5 == pytest.approx((lens.pixels(cv2, place) + 0.5) / 2)
    with pytest.raises(Unusable, match="gives 1280x720 pixels, and its calibration is for 640x480"):
        lens.at((720, 1280))
    with pytest.raises(Unusable, match="for another size"):
        Lens(MATRIX, BENT).at((960, 1280))


@pytest.mark.parametrize("lens", [Lens(MATRIX, BENT, (480, 640)), Lens(MATRIX, BENT[:4], (480, 640), fisheye=True)])
def test_a_wider_lens_is_straightened_and_cropped_to_the_trained_view(lens):
    view, lens = View(40, (0, 0, 0), (1, 0, 0, 0)), lens.at((240, 320))
    half, (row, column) = math.tan(math.radians(20)), (2, 44)
    x, y = lens.pixels(cv2, np.array([half * (column - 23.5) / 24, half * (row - 23.5) / 24, 1]))[0]
    rows, columns = np.mgrid[:240, :320]
    spot = 255 * np.exp(-((rows - y) ** 2 + (columns - x) ** 2) / 18)
    seen = Framing("image", (3, 48, 48), view, lens)(np.repeat(spot[..., None], 3, axis=2).astype(np.uint8))[0]
    assert (np.mgrid[:48, :48] * seen).sum(axis=(1, 2)) / seen.sum() == pytest.approx((row, column), abs=0.15)
    with pytest.raises(Unusable, match="field of view of 51 degrees, and the policy was trained on 70"):
        Framing("image", (3, 48, 48), View(70, view.pos, view.quat), lens)(np.zeros((240, 320, 3), np.uint8))


def test_the_tracker_gives_the_objects_centre_and_says_why_it_cannot():
    lens = Lens(np.array([[300.0, 0, 79.5], [0, 300, 59.5], [0, 0, 1]]), np.zeros(5), (120, 160))
    above = Mount((0.2, 0.0, 0.126), (0, 1, 0, 0))
    tracker = Tracker(Marker(), lens, above)
    assert tracker(marked(corner=(15, 80))) == pytest.approx((0.21, 0.005, 0.013), abs=3e-4)
    with pytest.raises(Unusable, match="does not see the object's marker, only the marker 7"):
        tracker(marked(7))
    with pytest.raises(Unusable, match=r"in two places, 0\.06 m apart"):
        tracker(np.minimum(marked(corner=(40, 10), side=30), marked(corner=(40, 100), side=30)))
    rows, columns = np.mgrid[:120, :160].astype(np.float32)
    with pytest.raises(Unusable, match="bent"):
        tracker(cv2.remap(marked(), columns + 2.5 * np.sin(rows / 9), rows, cv2.INTER_LINEAR, borderValue=(255,) * 3))
    for marker, words in (
        (Marker("4x4_5"), "did you mean '4X4_50'"),
        (Marker(ids=(50,)), "ends at 49"),
    ):
        with pytest.raises(InputError, match=words):
            Tracker(marker, lens, above)
