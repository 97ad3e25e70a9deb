"""What reading a robot file gives."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import mujoco


@dataclass(frozen=True)
class Drive:
    """What a file says of one joint's motor; None where it says nothing."""

    max_torque: float | None = None
    max_speed: float | None = None
    kp: float | None = None
    kd: float | None = None
    actuated: bool | None = None  # only an MJCF file with actuators tells


@dataclass
class Model:
    """The robot alone: one root body, explicit inertials, named hinges and slides, and meshes without files."""

    name: str
    spec: "mujoco.MjSpec"
    drives: dict[str, Drive]  # for every hinge and slide, in the model's order
    mimics: dict[str, str]  # the joint that each follower follows
    poses: dict[str, dict[str, float]]  # joint positions, by keyframe
    frames: tuple[str, ...]  # sites, among them the massless links
    notices: list[str]
