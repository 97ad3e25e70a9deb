"""A camera's calibration, from the YAML that ROS or OpenCV writes."""

import contextlib
import json
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from numpy.typing import NDArray

from robotrl.drivers.cameras.feed import Unusable
from robotrl.errors import InputError
from robotrl.files import MAX_YAML_BYTES, parse_yaml, read_bytes
from robotrl.runtime.cameras import LONGEST_SIDE
from robotrl.runtime.images import Size

# In lower case and without "_": ROS's file and OpenCV's sample, OpenCV's tutorials, and an echo of the topic.
MATRIX_KEYS = ("cameramatrix", "k", "mtx")
DISTORTION_KEYS = ("distortioncoefficients", "distcoeffs", "distcoeff", "d", "dist")
COEFFICIENTS = {"pinhole": (0, 4, 5, 8, 12, 14), "fisheye": (4,)}
MODELS = {"plumb_bob": "pinhole", "rational_polynomial": "pinhole", "equidistant": "fisheye", "fisheye": "fisheye"}
OFF_CENTRE = 0.1  # of a picture's size: a principal point further out shows that the lens is for another


@dataclass(frozen=True, eq=False)
class Lens:
    """As OpenCV has it: the centre of the top left pixel is 0, 0."""

    matrix: NDArray[np.float64]  # 3 x 3
    distortion: NDArray[np.float64]
    size: Size | None = None  # of the pictures that it was calibrated on
    fisheye: bool = False

    def at(self, size: Size) -> "Lens":
        """For pictures of this size. A camera that gives other proportions also crops, by nobody knows how much."""
        (height, width), matrix = size, self.matrix.copy()
        if self.size is None:
            if (abs(matrix[:2, 2] / (width, height) - 0.5) > OFF_CENTRE).any():
                raise Unusable(f"gives {width}x{height} pixels, and its calibration is for another size")
        elif abs(width / self.size[1] * self.size[0] - height) > 1:
            raise Unusable(f"gives {width}x{height} pixels, and its calibration is for {self.size[1]}x{self.size[0]}")
        else:
            scale = width / self.size[1]
            matrix[:2] *= scale
            matrix[:2, 2] += (scale - 1) / 2
        return replace(self, matrix=matrix, size=size)

    def directions(self, cv2: Any, pixels: NDArray) -> NDArray:
        """[N, 2]: where the ray through each of these is at a distance of 1 ahead."""
        points = np.asarray(pixels, float).reshape(-1, 1, 2)
        undistort = cv2.fisheye.undistortPoints if self.fisheye else cv2.undistortPoints
        return undistort(points, self.matrix, self.distortion).reshape(-1, 2)

    def pixels(self, cv2: Any, places: NDArray) -> NDArray:
        """[N, 2]: where these points in the camera's frame are seen."""
        project, still = cv2.fisheye.projectPoints if self.fisheye else cv2.projectPoints, np.zeros(3)
        return project(places.reshape(-1, 1, 3), still, still, self.matrix, self.distortion)[0].reshape(-1, 2)

    def to_yaml(self, name: str) -> bytes:
        """As ROS's camera_calibration writes it, so that a camera's node can load it too."""
        assert self.size is not None and not self.fisheye
        values: dict[str, Any] = {"image_width": self.size[1], "image_height": self.size[0], "camera_name": name}
        values["distortion_model"] = "plumb_bob"
        for key, matrix in (
            ("camera_matrix", self.matrix),
            ("distortion_coefficients", self.distortion[None]),
            ("rectification_matrix", np.eye(3)),
            ("projection_matrix", self.matrix @ np.eye(3, 4)),
        ):
            values[key] = {"rows": matrix.shape[0], "cols": matrix.shape[1], "data": matrix.round(6).ravel().tolist()}
        return yaml.safe_dump(values, sort_keys=False, default_flow_style=None).encode()


def read_lens(path: Path) -> Lens:
    document = parse_yaml(_plain_yaml(read_bytes(path, MAX_YAML_BYTES)), path)
    values = {str(key).lower().replace("_", ""): value for key, value in document.items()}
    matrix = _numbers(values, MATRIX_KEYS, "camera_matrix", path)
    if len(matrix) != 9 or not (min(matrix[0], matrix[4]) >= 1 and matrix[3] == 0 and matrix[6:].tolist() == [0, 0, 1]):
        raise InputError(f"{path}: camera_matrix must be fx, 0, cx, 0, fy, cy, 0, 0, 1; is the camera calibrated?")
    named = values.get("distortionmodel") or ("fisheye" if values.get("fisheyemodel") == 1 else "plumb_bob")
    if (model := MODELS.get(str(named))) is None:
        raise InputError(f"{path}: the distortion model must be one of {', '.join(MODELS)}, not {str(named)[:40]!r}")
    distortion = _numbers(values, DISTORTION_KEYS, "distortion_coefficients", path)
    if len(distortion) not in COEFFICIENTS[model]:
        raise InputError(f"{path}: {len(distortion)} distortion coefficients fit no {model} lens")
    distortion = distortion if len(distortion) else np.zeros(5)
    return Lens(matrix.reshape(3, 3), distortion, _size(values, path), model == "fisheye")


def _plain_yaml(content: bytes) -> bytes:
    """Less what OpenCV adds, and the line that ends an echo of a topic."""
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError:
        return content  # which the parser refuses in its own words
    text = re.sub(r"%YAML[: ][\d.]+|!!opencv-[\w-]+", "", text).rstrip()
    return text.removesuffix("---").encode()


def _numbers(values: dict[str, Any], keys: tuple[str, ...], label: str, path: Path) -> NDArray[np.float64]:
    if (found := next((values[key] for key in keys if key in values), None)) is None:
        raise InputError(f"{path} has no {label}: it must be a calibration as ROS or OpenCV writes it, in YAML")
    try:
        numbers = np.array(found.get("data") if isinstance(found, dict) else found, float).ravel()
    except (TypeError, ValueError, OverflowError):
        numbers = np.array([np.nan])
    if not (abs(numbers) < 1e9).all():
        raise InputError(f"{path}: {label} must be a list of finite numbers")
    return numbers


def _size(values: dict[str, Any], path: Path) -> Size | None:
    sides: list[Any] = [values.get(f"image{side}", values.get(side)) for side in ("height", "width")]
    if sides == [None, None]:
        return None
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        height, width = map(float, sides)
        if all(side.is_integer() and 0 < side <= LONGEST_SIDE for side in (height, width)):
            return int(height), int(width)
    raise InputError(f"{path}: image_width and image_height must be whole numbers from 1 to {LONGEST_SIDE}")
