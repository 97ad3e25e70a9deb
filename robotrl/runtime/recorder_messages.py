"""What a log holds: each control step as standard ROS 2 messages."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from robotrl.runtime.images import image_fields
from robotrl.runtime.signals import Array, Signals, is_picture, rotor_names

FORMAT = 1
# Apart from the live topics, so that `ros2 bag play` commands no robot.
NAMESPACE = "/log"


class Job(NamedTuple):
    """What the writer is told first."""

    folder: Path
    manifest: str
    robot: str
    joints: tuple[str, ...]
    dry_run: bool
    file_bytes: int
    total_bytes: int


class Entry(NamedTuple):
    """A `Step` in plain types, so that the writer need not load onnxruntime to read it."""

    number: int
    state: str
    fault: str
    detail: str
    signals: Signals  # pictures are as a `Frame` has them
    command: dict[str, Any] | None  # by the names of its fields
    clock: float
    lateness: float
    duration: float
    inference: float


class Message(NamedTuple):
    topic: str
    kind: str
    fields: dict[str, Any]  # those left out are zero or empty


_FIELDS = {
    "builtin_interfaces/Time": "int32 sec, uint32 nanosec",
    "std_msgs/Header": "builtin_interfaces/Time stamp, string frame_id",
    "std_msgs/Float64": "float64 data",
    "std_msgs/MultiArrayDimension": "string label, uint32 size, uint32 stride",
    "std_msgs/MultiArrayLayout": "std_msgs/MultiArrayDimension[] dim, uint32 data_offset",
    "std_msgs/Float64MultiArray": "std_msgs/MultiArrayLayout layout, float64[] data",
    "geometry_msgs/Vector3": "float64 x, float64 y, float64 z",
    "geometry_msgs/Quaternion": "float64 x 0, float64 y 0, float64 z 0, float64 w 1",
    "geometry_msgs/Twist": "geometry_msgs/Vector3 linear, geometry_msgs/Vector3 angular",
    "geometry_msgs/TwistStamped": "std_msgs/Header header, geometry_msgs/Twist twist",
    "sensor_msgs/JointState": (
        "std_msgs/Header header, string[] name, float64[] position, float64[] velocity, float64[] effort"
    ),
    "sensor_msgs/Imu": (
        "std_msgs/Header header, geometry_msgs/Quaternion orientation, float64[9] orientation_covariance, "
        "geometry_msgs/Vector3 angular_velocity, float64[9] angular_velocity_covariance, "
        "geometry_msgs/Vector3 linear_acceleration, float64[9] linear_acceleration_covariance"
    ),
    "sensor_msgs/Image": (
        "std_msgs/Header header, uint32 height, uint32 width, string encoding, uint8 is_bigendian, uint32 step, "
        "uint8[] data"
    ),
    "diagnostic_msgs/KeyValue": "string key, string value",
    "diagnostic_msgs/DiagnosticStatus": (
        "byte level, string name, string message, string hardware_id, diagnostic_msgs/KeyValue[] values"
    ),
    "diagnostic_msgs/DiagnosticArray": "std_msgs/Header header, diagnostic_msgs/DiagnosticStatus[] status",
}
_OK, _WARN, _ERROR = range(3)
_NOT_MEASURED = [-1.0] + [0.0] * 8  # as a covariance


def definition(kind: str) -> str:
    """The message's fields and then those of each type within it, as a bag stores them."""
    kinds = [kind]
    for outer in kinds:  # grows as it is walked
        inner = [field.split()[0].removesuffix("[]") for field in _FIELDS[outer].split(", ")]
        kinds += [name for name in dict.fromkeys(inner) if name in _FIELDS and name not in kinds]
    text = "".join(f"{'=' * 80}\nMSG: {name}\n" * (name != kind) + _FIELDS[name] + "\n" for name in kinds)
    return text.replace(", ", "\n")


def step_messages(entry: Entry, job: Job, nanoseconds: int) -> Iterator[Message]:
    header, signals = _header(nanoseconds), dict(entry.signals)

    def joint_state(topic: str, *columns: Array | None) -> Message:
        arrays = dict(zip(("position", "velocity", "effort"), map(_numbers, columns), strict=False))
        return Message(topic, "sensor_msgs/JointState", {"header": header, "name": job.joints, **arrays})

    position, velocity = signals.pop("joint_pos", None), signals.pop("joint_vel", None)
    if position is not None or velocity is not None:
        yield joint_state("joint_states", position, velocity)
    if "imu_quat" in signals or "imu_gyro" in signals:
        yield _imu(header, signals.pop("imu_quat", None), signals.pop("imu_gyro", None))
    if "velocity_command" in signals:
        forward, left, turn = _numbers(signals.pop("velocity_command"))
        yield Message("cmd_vel", "geometry_msgs/Twist", {"linear": {"x": forward, "y": left}, "angular": {"z": turn}})
    for name, values in signals.items():
        if is_picture(name):
            yield Message(name, "sensor_msgs/Image", {"header": header, **image_fields(values)})
        else:
            yield _array(f"signals/{name}", values)
    if entry.command and "turn_rate" in entry.command:
        twist = {"linear": {"x": entry.command["speed"]}, "angular": {"z": entry.command["turn_rate"]}}
        yield Message("base_cmd_vel", "geometry_msgs/TwistStamped", {"header": header, "twist": twist})
    elif entry.command and "position" not in entry.command:
        yield from _flight_command(header, entry.command)
    elif entry.command:
        target, target_velocity, kp, kd = entry.command.values()
        torque = None
        if position is not None and velocity is not None and position.shape == velocity.shape == target.shape:
            with np.errstate(all="ignore"):  # a faulty signal is recorded as it came
                torque = kp * (target - position) + kd * (target_velocity - velocity)
        yield joint_state("joint_commands", target, target_velocity, torque)
        yield joint_state("joint_gains", kp, kd)
    for name in ("clock", "lateness", "duration", "inference"):
        yield Message(f"timing/{name}", "std_msgs/Float64", {"data": getattr(entry, name)})


def state_message(entry: Entry, job: Job, nanoseconds: int) -> Message:
    values = {"state": entry.state, "fault": entry.fault, "detail": entry.detail}
    status = {
        "level": _ERROR if entry.state == "fault" else _WARN if entry.fault else _OK,
        "name": "robotrl",
        "message": f"{entry.fault}: {entry.detail}" if entry.fault else entry.state,
        "hardware_id": job.robot,
        "values": [{"key": key, "value": value} for key, value in values.items()],
    }
    fields = {"header": _header(nanoseconds), "status": [status]}
    return Message("diagnostics", "diagnostic_msgs/DiagnosticArray", fields)


def _header(nanoseconds: int) -> dict[str, Any]:
    return {"stamp": {"sec": nanoseconds // 10**9, "nanosec": nanoseconds % 10**9}, "frame_id": "base_link"}


def _numbers(values: Array | None) -> list[float]:
    return [] if values is None else np.ravel(values).tolist()


def _imu(header: dict[str, Any], quat: Array | None, gyro: Array | None) -> Message:
    fields = {
        "header": header,
        "orientation": dict(zip("wxyz", _numbers(quat), strict=False)),
        "orientation_covariance": _NOT_MEASURED if quat is None else None,
        "angular_velocity": dict(zip("xyz", _numbers(gyro), strict=False)),
        "angular_velocity_covariance": _NOT_MEASURED if gyro is None else None,
        "linear_acceleration_covariance": _NOT_MEASURED,
    }
    return Message("imu", "sensor_msgs/Imu", fields)


def _flight_command(header: dict[str, Any], command: dict[str, Any]) -> Iterator[Message]:
    if (thrusts := command.get("thrusts")) is not None:
        fields = {"header": header, "name": rotor_names(len(thrusts)), "effort": _numbers(thrusts)}
        yield Message("rotor_commands", "sensor_msgs/JointState", fields)
        return
    rates = dict(zip("xyz", _numbers(command["body_rates"]), strict=True))
    twist = {"linear": {"z": float(command["thrust"])}, "angular": rates}
    yield Message("rate_commands", "geometry_msgs/TwistStamped", {"header": header, "twist": twist})
    if not np.isnan(command["throttle"]):
        yield Message("throttle", "std_msgs/Float64", {"data": float(command["throttle"])})


def _array(topic: str, values: Array) -> Message:
    axes = [{"size": size, "stride": int(np.prod(values.shape[i:]))} for i, size in enumerate(values.shape)]
    return Message(topic, "std_msgs/Float64MultiArray", {"layout": {"dim": axes}, "data": _numbers(values)})
