"""Our own logs and ROS 2 bags, as samples."""

import contextlib
import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mcap.records import Metadata
from mcap.stream_reader import StreamReader
from rosbags.rosbag2 import Reader
from rosbags.typesys import Stores, get_typestore

from robotrl.assess.identify.windows import Sample
from robotrl.errors import InputError, unknown
from robotrl.robots.description import Robot
from robotrl.runtime.recorder_messages import FORMAT
from robotrl.runtime.rotations import rotation_matrix
from robotrl.runtime.signals import Array, rotor_names
from robotrl.settings import refuse_newer_format

SUFFIXES = (".mcap", ".db3")
JOINT_STATE, ARRAY = "sensor_msgs/msg/JointState", "std_msgs/msg/Float64MultiArray"
# How each topic's name ends, in any namespace, and its type.
JOINT_TOPICS = dict.fromkeys(("joint_states", "joint_commands", "joint_gains"), JOINT_STATE)
FLIGHT_TOPICS = {
    "rotor_commands": JOINT_STATE,
    "rate_commands": "geometry_msgs/msg/TwistStamped",
    "odom": "nav_msgs/msg/Odometry",
    "base_pos": ARRAY,
    "base_vel": ARRAY,
}
IMU_TOPIC = {"imu": "sensor_msgs/msg/Imu"}
# The signal in each field of a JointState.
FIELDS = {
    "joint_states": {"position": "joint_pos", "velocity": "joint_vel"},
    "joint_commands": {"position": "joint_pos_target", "velocity": "joint_vel_target"},
    "joint_gains": {"position": "kp", "velocity": "kd"},
    "rotor_commands": {"effort": "rotor_thrust"},
}


def read_bags(path: Path, robot: Robot, named: Mapping[str, str]) -> Iterator[Sample]:
    """A file, a bag's folder, or a folder of our logs. `named` gives topics whose names are not the usual ones.

    Times are those at which messages were recorded, since stamps may come from several machines' clocks.
    """
    kinds = (FLIGHT_TOPICS if robot.craft else JOINT_TOPICS) | IMU_TOPIC
    if strangers := [name for name in named if name not in kinds]:
        raise unknown("kind of topic", strangers[0], kinds)
    parts = [path]
    if path.is_dir() and not (path / "metadata.yaml").exists():
        parts = sorted(part for part in path.iterdir() if part.suffix in SUFFIXES)
    if not parts:
        raise InputError(f"{path} holds no log: no .mcap or .db3 file, and no metadata.yaml")
    store, origin = get_typestore(Stores.LATEST), None
    decoder = _Decoder(rotor_names(robot.craft.rotors) if robot.craft else robot.joints)
    for part in parts:
        with _refusing_damage(part), Reader(part) as bag:
            _require_usable(part)
            roles = _roles(bag.connections, kinds, named, part)
            wanted = [connection for connection in bag.connections if connection.topic in roles]
            for connection, nanoseconds, content in bag.messages(wanted) if wanted else ():
                origin = nanoseconds if origin is None else origin
                message = store.deserialize_cdr(content, connection.msgtype)
                for name, values in decoder.signals(roles[connection.topic], message):
                    yield Sample(name, (nanoseconds - origin) / 1e9, values)
    if absent := decoder.never_named():
        raise InputError(f"{path} is not a log of {robot.name}: {absent}")


@contextlib.contextmanager
def _refusing_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # the readers, SQLite and the decompressors share no narrower base
        raise InputError(f"{path} is not a whole, valid ROS 2 bag: {' '.join(str(error).split())[:200]}") from error


def _require_usable(path: Path) -> None:
    """By what our own logs say of themselves."""
    if path.suffix == ".mcap":
        with path.open("rb") as file:
            for record in itertools.islice(StreamReader(file, emit_chunks=True).records, 2):
                facts = record.metadata if isinstance(record, Metadata) and record.name == "robotrl" else {}
                refuse_newer_format(facts, FORMAT, "log", path)
                if facts.get("dry_run") == "true":
                    raise InputError(f"{path} is of a dry run, whose commands were never sent")


def _roles(connections: Sequence[Any], kinds: dict[str, str], named: Mapping[str, str], path: Path) -> dict[str, str]:
    """The kind of each topic that is read."""
    roles: dict[str, str] = {}
    for role, kind in kinds.items():
        topics = sorted({connection.topic for connection in connections if connection.msgtype == kind})
        if role in named and named[role] not in topics:
            raise InputError(f"{path}: {unknown(f'{kind} topic', named[role], topics)}")
        found = [named[role]] if role in named else [topic for topic in topics if topic.rpartition("/")[2] == role]
        if len(found) > 1:
            raise InputError(f"{path} has both {found[0]} and {found[1]}: choose with --topics {role}=TOPIC")
        roles |= dict.fromkeys(found, role)
    return roles


class _Decoder:
    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._gathered: dict[str, dict[str, float]] = {}  # several publishers may each give some of the joints
        self._whole: set[str] = set()

    def signals(self, role: str, message: Any) -> Iterator[tuple[str, Array]]:
        if role in FIELDS:
            yield from self._by_name(role, message)
        elif role == "imu":
            if message.orientation_covariance[0] != -1:
                yield "imu_quat", _vector(message.orientation, "wxyz")
            if message.angular_velocity_covariance[0] != -1:
                yield "imu_gyro", _vector(message.angular_velocity)
        elif role == "odom":
            pose = message.pose.pose
            yield "base_pos", _vector(pose.position)
            yield "base_vel", rotation_matrix(_vector(pose.orientation, "wxyz")) @ _vector(message.twist.twist.linear)
        elif role == "rate_commands":
            yield "body_rate_target", _vector(message.twist.angular)
            yield "collective_thrust", _vector(message.twist.linear, "z")
        elif len(message.data) == 3:
            yield role, np.array(message.data)

    def never_named(self) -> str:
        for role, fields in FIELDS.items():
            signal = next(iter(fields.values()))
            if signal in self._gathered and signal not in self._whole:
                return f"its {role} never name {next(n for n in self._names if n not in self._gathered[signal])!r}"
        return ""

    def _by_name(self, role: str, message: Any) -> Iterator[tuple[str, Array]]:
        for field, signal in FIELDS[role].items():
            values = getattr(message, field).tolist()
            if values and len(values) == len(message.name):
                given, gathered = dict(zip(message.name, values, strict=True)), self._gathered.setdefault(signal, {})
                gathered |= {name: given[name] for name in self._names if name in given}
                if len(gathered) == len(self._names):
                    self._whole.add(signal)
                    yield signal, np.array([gathered.pop(name) for name in self._names])


def _vector(message: Any, axes: str = "xyz") -> Array:
    return np.array([getattr(message, axis) for axis in axes])
