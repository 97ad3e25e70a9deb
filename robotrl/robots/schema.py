"""What `robot.yaml` may say."""

from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal

from robotrl.robots.cameras import Camera
from robotrl.robots.multirotor import Propulsion
from robotrl.settings import Checked, NonNegative, Positive, Range, from_mapping

FORMAT = 1


@dataclass(frozen=True)
class Motor(Checked):
    default_pos: float
    kp: NonNegative
    kd: NonNegative
    action_scale: Positive  # radians of target, or a wheel's radians per second, for one unit of the network's output
    max_torque: Positive
    max_speed: Positive
    backlash: NonNegative = 0.0  # radians of play to either side, in an arm's servo
    strength: Positive = 1.0  # the torque that the motor really gives, as a share of what it is asked for
    damping: NonNegative | None = None  # these three replace what robot.xml says
    friction: NonNegative | None = None
    armature: NonNegative | None = None


@dataclass(frozen=True)
class RobotFile:
    name: str
    kind: Literal["legged", "arm", "wheeled", "multirotor"]
    signals: tuple[str, ...]
    joints: dict[str, dict[str, Any]] = field(default_factory=dict)
    feet: tuple[str, ...] = ()  # geoms or bodies
    tool: str | None = None  # a site
    gripper: str | None = None  # a joint, which opens as it rises
    workspace: tuple[Range, ...] = ()
    format: int = FORMAT
    multirotor: Propulsion | None = None
    cameras: dict[str, Camera] = field(default_factory=dict)
    wheels: tuple[str, ...] = ()  # joints that follow a speed
    passive: tuple[str, ...] = ()  # names or patterns of the joints that have no motor
    randomize: dict[str, Any] = field(default_factory=dict)
    tasks: dict[str, dict[str, Any]] = field(default_factory=dict)
    training: dict[str, dict[str, Any]] = field(default_factory=dict)  # for each task, settings of `train`
    marks: dict[str, Any] = field(default_factory=dict)  # what `eval` asks of a walk

    def is_passive(self, joint: str) -> bool:
        return any(matches(joint, pattern) for pattern in self.passive)

    def motor(self, joint: str, source: Path) -> Motor:
        values: dict[str, Any] = {}
        for pattern, entry in self.joints.items():
            if matches(joint, pattern):
                values |= entry
        if joint in self.wheels:
            values |= {"kp": 0, "default_pos": 0}
        return from_mapping(Motor, values, f"{source}, joint {joint}")


def matches(name: str, pattern: str) -> bool:
    """A name such as `knee[0]` stands for itself too."""
    return name == pattern or fnmatchcase(name, pattern)
