"""A profile: how one robot is reached and wired, what it may do, and how it stops."""

import dataclasses
import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml

from robotrl.errors import InputError, unknown
from robotrl.files import read_yaml, shipped, write_atomically
from robotrl.runtime.cameras import Camera, Marker, check_cameras, with_setting
from robotrl.runtime.manifest import Manifest
from robotrl.runtime.mobility import Driving, Nearby
from robotrl.runtime.signals import is_picture
from robotrl.settings import (
    Bounds,
    Checked,
    Fraction,
    NonNegative,
    Positive,
    Range,
    from_mapping,
    refuse_newer_format,
    to_mapping,
)

FORMAT = 1

# damp: no stiffness, so legs sink. hold: stay where it is, for an arm. zero: brake to no speed, for a wheel.
SafeStop = Literal["damp", "hold", "zero"]


@dataclass(frozen=True)
class Joint(Checked):
    """The policy's angle is `sign * (the motor's angle - offset)`. All else here is in the policy's terms."""

    motor: str = ""  # the driver's name for it; by default the joint's own
    sign: int = 1
    offset: float = 0.0
    # These can only tighten the limits in the policy file.
    range: Range | None = None
    max_speed: Positive | None = None
    max_torque: Positive | None = None
    # The robot's own gains, where they cannot be sent.
    kp: NonNegative | None = None
    kd: NonNegative | None = None
    rest: float | None = None  # where `stop` leaves it; by default, where `start` found it
    safe_stop: SafeStop | None = None  # by default the profile's

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.sign not in (1, -1):
            raise InputError(f"sign must be 1 or -1, not {self.sign}")


@dataclass(frozen=True)
class Thresholds(Checked):
    """Where each guard trips. Times are in seconds, and angles in radians."""

    max_age: Positive = 0.1  # of a signal
    max_lateness: Positive = 0.1  # of a control step
    max_tilt: Annotated[float, Bounds(0, math.pi, low_excluded=True)] = 1.0
    joint_pos_margin: NonNegative = 0.15  # beyond the joint's range
    joint_vel_factor: Positive = 1.2  # times the joint's top speed
    torque_factor: Positive = 2.5  # times the motor's limit, for the torque that a command asks for
    max_jump: Positive = 1.5  # of a position target, in one control step
    max_temperature: float = 80.0  # degrees Celsius
    min_battery: Fraction = 0.1
    command_timeout: Positive = 0.5  # a velocity command older than this is zero, which is no fault
    max_object_age: Positive = 0.5  # of `object_pos`, which a camera gives less often than a robot its joints
    goal_margin: NonNegative = 0.02  # metres by which an arm's goal or object may lie outside what was trained
    max_following_error: Positive = 0.6  # how far an arm's joint may always be from its target, whatever the torque
    max_image_age: Positive = 0.5  # of a camera's picture
    max_scan_age: Positive = 0.7
    max_neighbor_age: Positive = 0.5

    def age_of(self, signal: str) -> float:
        """The greatest that is allowed."""
        if is_picture(signal):
            return self.max_image_age
        slow = {"object_pos": self.max_object_age, "scan": self.max_scan_age, "neighbors": self.max_neighbor_age}
        return slow.get(signal, self.max_age)


@dataclass(frozen=True)
class Ramps(Checked):
    """Seconds. `start` takes `rise`; `stop` takes the next three in turn."""

    rise: Positive = 2.0  # to the policy's default pose
    settle: NonNegative = 1.0  # the policy runs on, asked to stand still
    lower: Positive = 2.0  # to the rest pose
    fade: Positive = 0.5  # the gains go to those of the safe stop
    hoist: Positive | None = None  # each wait for a hoist; by default until the operator asks again


@dataclass(frozen=True)
class Fence(Checked):
    """A box in the world's frame, in metres. Leaving it is a fault."""

    x: Range = (-2.0, 2.0)
    y: Range = (-2.0, 2.0)
    ceiling: Positive = 2.5
    margin: NonNegative = 0.3  # that goals keep from its sides and ceiling


@dataclass(frozen=True)
class Flight(Checked):
    """For a multirotor. Metres, seconds, and shares of the thrust that hovers."""

    # The hover calibration: thrust is proportional to curve * throttle² + (1 - curve) * throttle.
    hover_throttle: Annotated[float, Bounds(0.05, 0.9)] | None = None
    thrust_curve: Fraction = 0.0
    position: Literal["onboard", "mocap"] = "onboard"  # mocap: poses are forwarded to the vehicle's estimator
    fence: Fence = field(default_factory=Fence)
    origin: tuple[float, float] = (0.0, 0.0)  # where the estimate's own x = y = 0 is, in a frame shared with others
    takeoff_height: Positive = 0.5
    lowest_goal: NonNegative = 0.2
    climb_speed: Positive = 0.5
    landing_speed: Positive = 0.4
    descent_thrust: Annotated[float, Bounds(0.5, 0.99)] = 0.9  # with no position
    converge_time: NonNegative = 1.0  # for which the estimate must have been healthy and still, before a start
    max_position_jump: Positive = 0.3  # between two estimates, beyond what the velocity explains
    arming_timeout: Positive = 5.0
    max_pose_age: Positive = 0.3  # of motion capture

    @property
    def uses_mocap(self) -> bool:
        return self.position == "mocap"


@dataclass(frozen=True)
class Profile(Checked):
    driver: str
    format: int = FORMAT
    robot: str | None = None  # None fits any
    connection: dict[str, Any] = field(default_factory=dict)  # the driver's own; a null must be set by the user
    joints: dict[str, Joint] = field(default_factory=dict)  # by the policy's names: all of them, or none
    imu: bool = True  # false for a robot that has none, and so no tilt guard
    imu_rpy_deg: tuple[float, float, float] = (0.0, 0.0, 0.0)  # the IMU's axes in the body's, as a URDF's rpy
    limits: Thresholds = field(default_factory=Thresholds)
    safe_stop: SafeStop | None = None  # by default an arm holds, and any other robot is damped
    damping: Positive = 3.0  # kd of a damped joint
    ramps: Ramps = field(default_factory=Ramps)
    flight: Flight = field(default_factory=Flight)
    world_frame: str = ""  # the frame_id of ROS goals and poses; by default base_link for an arm, and otherwise odom
    hoist: bool | None = None  # `start` and `stop` wait for a hoist; by default, if the policy says that it needs one
    cameras: dict[str, Camera] = field(default_factory=dict)
    marker: Marker | None = None  # from which a camera gives `object_pos`
    driving: Driving = field(default_factory=Driving)
    nearby: Nearby = field(default_factory=Nearby)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_cameras(self.cameras)
        motors = self.motors()
        if twice := [motor for motor in motors if motors.count(motor) > 1]:
            raise InputError(f"two joints are given the motor {twice[0]!r}")

    def motors(self) -> tuple[str, ...]:
        return tuple(joint.motor or name for name, joint in self.joints.items())

    def fit(self, manifest: Manifest) -> tuple[Joint, ...]:
        """An entry for each of the policy's joints, in its order, with `motor` and `safe_stop` filled in."""
        if self.robot not in (None, manifest.robot):
            raise InputError(f"the policy is for the robot {manifest.robot!r}, and the profile for {self.robot!r}")
        for name in self.joints:
            if name not in manifest.joints:
                raise InputError(f"the profile does not fit the policy: {unknown('joint', name, manifest.joints)}")
        if self.joints and (absent := [name for name in manifest.joints if name not in self.joints]):
            raise InputError(f"the profile lacks the policy's joint {absent[0]!r}")
        entries = {name: self.joints.get(name, Joint()) for name in manifest.joints}
        safe_stop = self.safe_stop_for(manifest.kind)
        return tuple(
            dataclasses.replace(joint, motor=joint.motor or name, safe_stop=joint.safe_stop or safe_stop)
            for name, joint in entries.items()
        )

    def frame_for(self, kind: str) -> str:
        return self.world_frame or ("base_link" if kind == "arm" else "odom")

    def hoists(self, manifest: Manifest) -> bool:
        return manifest.needs_hoist if self.hoist is None else self.hoist

    def safe_stop_for(self, kind: str) -> SafeStop:
        return self.safe_stop or ("hold" if kind == "arm" else "damp")

    def connected(self, connect: Sequence[str]) -> "Profile":
        """With connection values set from `NAME=VALUE` texts. A value is a number, true, false, or else text.

        `cameras.front.device=0` sets a camera's.
        """
        connection, cameras = dict(self.connection), self.cameras
        for setting in connect:
            name, _, text = (part.strip() for part in setting.partition("="))
            if not name or not text:
                raise InputError(f"a connection value is given as NAME=VALUE, not {setting!r}")
            if name.startswith("cameras."):
                cameras = with_setting(cameras, name.removeprefix("cameras."), _scalar(text))
            else:
                connection[name.replace("-", "_")] = _scalar(text)
        return dataclasses.replace(self, connection=connection, cameras=cameras)

    def require_connection(self) -> None:
        for name, value in self.connection.items():
            if value is None:
                raise InputError(f"the profile has no connection.{name}: set it there, or with --connect {name}=VALUE")


def shipped_profiles() -> dict[str, Path]:
    return {path.parent.name: path for path in sorted(shipped("hardware").glob("*/profile.yaml"))}


def find_profile(profile: str | Path) -> Path:
    """The file that `--profile` means: a shipped name, a file, or a folder that holds profile.yaml."""
    known, path = shipped_profiles(), Path(profile).expanduser()
    if isinstance(profile, str) and profile in known:
        return known[profile]
    if path.is_dir():
        return path / "profile.yaml"
    if path.exists() or path.suffix or len(path.parts) > 1:
        return path
    raise unknown("profile", profile, known)


def load_profile(profile: str | Path, connect: Sequence[str] = ()) -> Profile:
    path = find_profile(profile)
    values = read_yaml(path)
    refuse_newer_format(values, FORMAT, "profile", path)
    for part, kind in (("joint", Joint), ("camera", Camera)):
        if isinstance(entries := values.get(f"{part}s"), dict):
            for name, entry in entries.items():  # one by one, so that an error names its joint or camera
                from_mapping(kind, entry, f"{path}, {part} {name}")
    # A heading with nothing under it reads as null.
    values |= {name: {} for name in ("connection", "joints", "cameras") if values.get(name) is None}
    stated, folder = from_mapping(Profile, values, path), path.parent.absolute()
    return _with_paths(stated, lambda named: folder / os.path.expanduser(named)).connected(connect)  # noqa: PTH111


def save_profile(profile: Profile, path: Path, comment: str = "", keep_previous: bool = True) -> None:
    """A file already at `path` is kept beside it, as `.previous`, unless told otherwise."""
    folder = path.parent.absolute()
    values = to_mapping(_with_paths(profile, lambda p: p.relative_to(folder) if folder in p.parents else p))
    for section, usual in (("flight", Flight()), ("driving", Driving()), ("nearby", Nearby())):
        if getattr(profile, section) == usual:
            del values[section]
    for part, plain in (("joints", to_mapping(Joint())), ("cameras", to_mapping(Camera()))):
        values[part] = {
            name: {key: value for key, value in entry.items() if value != plain[key]}
            for name, entry in values[part].items()
        }
    if not profile.cameras:
        del values["cameras"]
    if profile.marker is None:
        del values["marker"]
    text = "".join(f"# {line}\n" for line in comment.splitlines())
    text += yaml.safe_dump(values, sort_keys=False, default_flow_style=None, allow_unicode=True)
    write_atomically(path, text.encode(), path.with_name(f"{path.name}.previous") if keep_previous else None)


def _with_paths(profile: Profile, change: Callable[[Path], Path]) -> Profile:
    """In the file, a camera's paths are from the file's folder, so that the two can be moved together."""
    cameras = {name: camera.with_paths(change) for name, camera in profile.cameras.items()}
    return dataclasses.replace(profile, cameras=cameras)


def _scalar(text: str) -> object:
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return {"true": True, "false": False}.get(text.lower(), text)
