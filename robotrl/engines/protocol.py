"""What an environment needs from a simulator. Tensors are float32, with one row a world."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

import torch
from torch import Tensor

from robotrl.robots.scene import Scene

# From origins and unit directions, each [worlds, rays, 3] in the world frame, to metres, [worlds, rays]; a miss is inf.
RayCaster = Callable[[Tensor, Tensor], Tensor]


@dataclass
class Pose:
    base_pos: Tensor  # world frame
    base_quat: Tensor  # w, x, y, z; body to world
    base_vel: Tensor  # world frame
    base_gyro: Tensor  # body frame
    joint_pos: Tensor
    joint_vel: Tensor
    cube_pos: Tensor | None = field(default=None, kw_only=True)  # where the scene has a cube
    cube_quat: Tensor | None = field(default=None, kw_only=True)
    rotor_speed: Tensor | None = field(default=None, kw_only=True)  # a multirotor's, as shares of full speed

    @staticmethod
    def of_arm(joint_pos: Tensor, cube_pos: Tensor, cube_quat: Tensor) -> "Pose":
        """At rest. A fixed base ignores its part of a pose."""
        zeros, still = joint_pos.new_zeros(len(joint_pos), 3), torch.zeros_like(joint_pos)
        level = torch.nn.functional.pad(zeros, (1, 0), value=1)
        return Pose(zeros, level, zeros, zeros, joint_pos, still, cube_pos=cube_pos, cube_quat=cube_quat)


@dataclass
class State(Pose):
    """Valid until the engine next changes: it may share the engine's memory."""

    joint_torque: Tensor  # during the last substep
    foot_pos: Tensor  # [worlds, feet, 3], world frame, at the start of the last substep
    diverged: Tensor  # the physics blew up, and the other values mean nothing


@dataclass
class Parameters:
    """How a world differs from the description. Each call starts again from the description's values."""

    friction: Tensor  # [rows]: the sliding coefficient of every contact
    payload: Tensor  # [rows]: kilograms at the base's centre of mass
    mass_scale: Tensor  # [rows]: every link's mass and inertia
    com_offset: Tensor  # [rows, 3]: the base's centre of mass, in metres
    kp_scale: Tensor  # [rows, joints], as are the rest
    kd_scale: Tensor
    motor_strength: Tensor  # scales the torque and its limit
    joint_friction_scale: Tensor
    armature_scale: Tensor
    cube_size: Tensor | None = None  # [rows]: metres along an edge, where the scene has a cube
    cube_mass: Tensor | None = None
    sink: Tensor | None = None  # [rows]: metres that the standing robot sinks in, where the scene's ground is soft
    lag_scale: Tensor | None = None  # [rows]: of the rotors, for a multirotor, as are the rest
    drag_scale: Tensor | None = None
    wind: Tensor | None = None  # [rows, 3]: metres per second

    @staticmethod
    def of_multirotor(rotor_strength: Tensor, **changes: Tensor) -> "Parameters":
        """`rotor_strength` is [rows, rotors]. What `changes` leaves out is as in the description."""
        ones, zeros = torch.ones_like(rotor_strength[:, 0]), rotor_strength.new_zeros(len(rotor_strength), 3)
        values = dict.fromkeys(("kp_scale", "kd_scale", "joint_friction_scale", "armature_scale"), zeros[:, :0])
        values |= dict.fromkeys(("friction", "mass_scale", "lag_scale", "drag_scale"), ones)
        values |= {"payload": zeros[:, 0], "com_offset": zeros, "wind": zeros, "motor_strength": rotor_strength}
        return Parameters(**values | changes)


class Rows:
    """The worlds that a mask chooses. Make `count` rows of values, and `put` them.

    Sparse rows are only the chosen worlds, which is cheap on a CPU. Otherwise there is a row for every world and
    the mask picks among them, so that no shape depends on data and a GPU never waits for the host.
    """

    def __init__(self, mask: Tensor, sparse: bool) -> None:
        self.mask = mask
        self.index = mask.nonzero()[:, 0] if sparse else None
        self.count = len(mask if self.index is None else self.index)

    def take(self, source: Tensor) -> Tensor:
        return source if self.index is None else source[self.index]

    def put(self, target: Tensor, values: Tensor | float) -> None:
        if isinstance(values, Tensor):
            values = values.to(target.dtype)
        if self.index is not None:
            target[self.index] = values
        else:
            target.copy_(torch.where(self.mask.view(-1, *[1] * (target.dim() - 1)), values, target))


class Engine(Protocol):
    name: str
    scene: Scene
    worlds: int
    device: torch.device
    substeps: int
    sparse_rows: bool  # the engine would rather be given sparse `Rows`
    dropped: Tensor  # one boolean, on the device: whether `check` would raise

    def step(self, joint_targets: Tensor, /) -> State:
        """Advance one control step. `joint_targets` is [worlds, substeps, joints]: angles, or a wheel's speed.

        A multirotor takes the newtons asked of each rotor instead, and for any number of substeps, so that a rate loop
        can be closed between them.
        """

    def reset(self, rows: Rows, pose: Pose) -> None:
        """Put worlds in `pose`, with no trace of their past."""

    def set_parameters(self, rows: Rows, parameters: Parameters) -> None: ...

    def shove(self, velocity_change: Tensor) -> None:
        """Add [worlds, 3] to the base's velocity, in the world frame."""

    def ray_caster(self) -> RayCaster:
        """Ask once, at set-up. Rays hit the ground and whatever else is fixed to the world, but not the robot."""

    def contact_friction(self) -> Tensor:
        """The sliding coefficient of each present contact, as the solver has it. Slow."""

    def check(self) -> None:
        """Raise if contacts have been dropped. It waits for the device, so call it seldom."""

    def tensors(self) -> dict[str, Tensor]:
        """The live tensors that hold everything needed to carry on later."""
