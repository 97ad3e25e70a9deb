"""The description that a policy file carries of itself."""

import dataclasses
import json
from dataclasses import dataclass, field
from typing import Annotated, Any

from robotrl.errors import InputError
from robotrl.settings import Bounds, Checked, NonNegative, Positive, from_mapping, to_mapping

FORMAT = 1
METADATA_KEY = "robotrl"
GRAVITY = 9.81
LONGEST_ARM = 100.0  # metres

PerJoint = tuple[float, ...]
NonNegativePerJoint = Annotated[PerJoint, Bounds(0)]


@dataclass(frozen=True)
class Limits(Checked):
    """The robot's limits in the order of `joints`. Each is empty where the file does not say."""

    joint_pos_min: PerJoint = ()
    joint_pos_max: PerJoint = ()
    joint_vel: NonNegativePerJoint = ()
    torque: NonNegativePerJoint = ()


@dataclass(frozen=True)
class Multirotor(Checked):
    """The nominal vehicle, in the body's axes about its centre of mass. Rotors are in the order of `rotor_thrust`."""

    mass: Positive
    inertia: Annotated[tuple[float, float, float], Bounds(0, low_excluded=True)]
    rotor_pos: tuple[tuple[float, float, float], ...]
    rotor_yaw: tuple[float, ...]  # newton metres about the body's z, for each newton of thrust
    max_rotor_thrust: Annotated[tuple[float, ...], Bounds(0, low_excluded=True)]
    rotor_lag: NonNegative = 0.0  # seconds
    max_body_rate: Annotated[tuple[float, float, float], Bounds(0, low_excluded=True)] = (6.0, 6.0, 3.0)  # commanded

    def __post_init__(self) -> None:
        super().__post_init__()
        if not len(self.rotor_pos) == len(self.rotor_yaw) == len(self.max_rotor_thrust) > 0:
            raise InputError("multirotor needs a rotor_pos, a rotor_yaw and a max_rotor_thrust for each rotor")
        if not all(abs(value) <= LONGEST_ARM for position in self.rotor_pos for value in position):
            raise InputError(f"multirotor.rotor_pos must be finite, and within {LONGEST_ARM:g} m of the centre")

    @property
    def weight(self) -> float:
        return self.mass * GRAVITY


@dataclass(frozen=True)
class View(Checked):
    """The nominal camera of a simulated training. As MuJoCo has it, a camera looks along its -z, with y up."""

    fovy_deg: Annotated[float, Bounds(1, 179)]  # from the top of the picture to its bottom
    pos: tuple[float, float, float]
    quat: tuple[float, float, float, float]  # w, x, y, z
    body: str = ""  # that it is fixed to; by default the robot's base


@dataclass(frozen=True)
class Chassis(Checked):
    """A robot that takes `base_twist`."""

    radius: Positive  # metres, of the disc about `base_pos` that holds all of it
    max_speed: Positive
    max_turn_rate: Positive
    braking: Positive = 1.0  # m/s² that it surely slows by


@dataclass(frozen=True)
class Manifest(Checked):
    robot: str
    task: str
    control_hz: Annotated[float, Bounds(1, 10_000)]
    format: int = FORMAT
    joints: tuple[str, ...] = ()
    kp: NonNegativePerJoint = ()
    kd: NonNegativePerJoint = ()
    default_joint_pos: PerJoint = ()
    limits: Limits = field(default_factory=Limits)
    # For each user input, the (lowest, highest) that each of its components was trained on.
    command_ranges: dict[str, tuple[tuple[float, float], ...]] = field(default_factory=dict)
    task_settings: dict[str, Any] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    seed: int | None = None
    kind: str = ""  # the robot's: legged, arm, multirotor
    grippers: tuple[str, ...] = ()  # the joints that squeeze, and go on doing so in a stop
    multirotor: Multirotor | None = None
    task_origin: dict[str, str] = field(default_factory=dict)  # of a task that is not built in: its file or package
    needs_hoist: bool = False  # only its policy keeps the robot upright, so it starts and stops in a hoist
    chassis: Chassis | None = None
    scan_range: Positive | None = None  # metres; what `scan` holds for a beam with no return
    cameras: dict[str, View] = field(default_factory=dict)  # by the inputs' names

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(set(self.joints)) != len(self.joints):
            raise InputError("joints names one joint twice")
        if strangers := [name for name in self.grippers if name not in self.joints]:
            raise InputError(f"grippers names {strangers[0]!r}, which is not among the joints")
        required = {"kp": self.kp, "kd": self.kd, "default_joint_pos": self.default_joint_pos}
        stated = {f"limits.{name}": values for name, values in vars(self.limits).items() if values}
        for name, values in (required | stated).items():
            if len(values) != len(self.joints):
                raise InputError(f"{name} has {len(values)} values for {len(self.joints)} joints")
        for name, ranges in self.command_ranges.items():
            if not all(low <= high for low, high in ranges):
                raise InputError(f"command_ranges.{name} must give each lower end first")

    def to_json(self) -> str:
        return json.dumps(to_mapping(self))

    @staticmethod
    def from_json(text: str, source: object) -> "Manifest":
        try:
            values = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{source}: its manifest is not valid JSON") from error
        version = values.get("format") if isinstance(values, dict) else None
        if not isinstance(version, int) or version < 1:
            raise InputError(f"{source}: its manifest names no format")
        if version > FORMAT:
            raise InputError(
                f"{source} is in policy format {version}, and this robotrl reads {FORMAT}: upgrade robotrl"
            )
        for name, kind in (("limits", Limits), ("multirotor", Multirotor), ("chassis", Chassis)):
            if isinstance(values.get(name), dict):
                values[name] = _known(kind, values[name])
        if isinstance(views := values.get("cameras"), dict):
            values["cameras"] = {n: _known(View, v) if isinstance(v, dict) else v for n, v in views.items()}
        return from_mapping(Manifest, _known(Manifest, values), f"{source}, manifest")


def _known(kind: type, values: dict[str, Any]) -> dict[str, Any]:
    """The format may gain keys without changing its number, so a reader passes over those it does not know."""
    return {known.name: values[known.name] for known in dataclasses.fields(kind) if known.name in values}
