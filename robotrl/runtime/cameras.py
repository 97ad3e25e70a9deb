"""What a profile says of cameras and of the marker on the object."""

import dataclasses
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from robotrl.errors import InputError
from robotrl.settings import Bounds, Checked, from_mapping

MOST_CAMERAS = 8
USUAL_CAMERA = "front"  # of several, the one that gives `image`
LONGEST_SIDE = 8192  # pixels
Side = Annotated[int, Bounds(1, LONGEST_SIDE)]


@dataclass(frozen=True)
class Mount(Checked):
    """Where a camera is in the world's frame. Its own axes are ROS's optical ones: x right, y down, z ahead."""

    pos: tuple[float, float, float]
    quat: tuple[float, float, float, float]  # w, x, y, z

    def __post_init__(self) -> None:
        super().__post_init__()
        if abs((length := math.hypot(*self.quat)) - 1) > 0.01:
            raise InputError(f"mount.quat has length {length:.3g}, so it is no rotation")


@dataclass(frozen=True)
class Camera(Checked):
    device: Any = None  # for OpenCV: an index, or the path of a device or of a video file
    topic: str = ""  # or a sensor_msgs/Image
    # These are asked of a device. Pictures of another size are refused.
    width: Side | None = None
    height: Side | None = None
    fps: Annotated[float, Bounds(1, 1000)] | None = None
    fourcc: str = ""  # such as MJPG
    rotation: Literal[0, 90, 180, 270] = 0  # degrees clockwise, before anything else is done with a picture
    calibration: Path | None = None  # of the lens
    mount: Mount | None = None
    # Its pictures may be alike for as long as the robot is still, as a simulator's are. By default a topic's may.
    may_repeat: bool | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if type(self.device) not in (type(None), int, str) or (type(self.device) is int and not 0 <= self.device < 100):
            raise InputError(f"a camera's device is a path, or an index below 100, not {str(self.device)[:40]}")
        if self.device is not None and self.topic:
            raise InputError("a camera has either a device or a topic, not both")
        if self.fourcc and not re.fullmatch(r"[ -~]{4}", self.fourcc):
            raise InputError(f"fourcc is four letters, such as MJPG, not {self.fourcc[:40]!r}")

    def with_paths(self, change: Callable[[Path], Path]) -> "Camera":
        device = str(change(Path(self.device))) if isinstance(self.device, str) else self.device
        return dataclasses.replace(self, device=device, calibration=self.calibration and change(self.calibration))


@dataclass(frozen=True)
class Marker(Checked):
    """Square markers, each in the middle of a face of the object. Every camera with a `mount` looks for them."""

    dictionary: str = "4X4_50"  # OpenCV's name, less DICT_
    ids: Annotated[tuple[int, ...], Bounds(0)] = (0, 1, 2, 3, 4, 5)
    size: Annotated[float, Bounds(0.005, 1)] = 0.02  # metres along the black square's edge
    depth: Annotated[float, Bounds(0, 1)] = 0.013  # metres: of the object's centre behind a marker

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.ids:
            raise InputError("marker.ids names no marker")


def is_depth(name: str) -> bool:
    """Of a camera or of an input."""
    return name == "depth"


def check_cameras(cameras: Mapping[str, Camera]) -> None:
    if len(cameras) > MOST_CAMERAS:
        raise InputError(f"there are {len(cameras)} cameras, more than the limit of {MOST_CAMERAS}")
    for name, camera in cameras.items():
        if not re.fullmatch(r"\w{1,64}", name, re.ASCII):
            raise InputError(f"a camera's name is up to 64 letters, digits and _, not {name[:70]!r}")
        if is_depth(name) and camera.device is not None:
            raise InputError("OpenCV reads no depth: give the camera 'depth' a topic")


def colour_cameras(cameras: Mapping[str, Camera]) -> list[str]:
    return [name for name in cameras if not is_depth(name)]


def camera_for(signal: str, cameras: Mapping[str, Camera]) -> str | None:
    """The name of the camera that gives one of a policy's pictures."""
    if (name := signal.removeprefix("image_")) in cameras:
        return name
    if signal != "image":
        return None
    colour = colour_cameras(cameras)
    return colour[0] if len(colour) == 1 else USUAL_CAMERA if USUAL_CAMERA in colour else None


def lacks_camera(signal: str, cameras: Mapping[str, Camera]) -> str:
    """What to tell the user when `camera_for` finds none."""
    name = USUAL_CAMERA if signal == "image" else signal.removeprefix("image_")
    source = "topic=TOPIC" if is_depth(signal) else "device=DEVICE"
    has = f"; it has {', '.join(cameras)}" if cameras else ""
    advice = f"add it under `cameras`, or with --connect cameras.{name}.{source}"
    return f"the policy reads {signal}, and the profile has no camera {name!r}{has}: {advice}"


def with_setting(cameras: Mapping[str, Camera], dotted: str, value: object) -> dict[str, Camera]:
    """With `NAME.KEY` set. The camera may be a new one, and a device or a topic takes the other's place."""
    name, _, key = dotted.partition(".")
    if not key:
        raise InputError(f"a camera's value is given as cameras.NAME.KEY=VALUE, such as cameras.{name}.device=0")
    cleared: dict[str, dict[str, object]] = {"device": {"topic": ""}, "topic": {"device": None}}
    values = {key: value} | cleared.get(key, {})
    return {**cameras, name: from_mapping(Camera, values, f"cameras.{name}", cameras.get(name))}
