"""A wheeled base in the plane, whose wheels lag and slip, in a few dozen torch operations a step."""

import functools
from typing import Protocol

import torch
from torch import Tensor

from robotrl.engines.fields import LARGEST_SANE_VALUE
from robotrl.engines.lidar import Lidar, Shapes, turned
from robotrl.engines.limits import refusal
from robotrl.engines.protocol import Engine, Parameters, Pose, RayCaster, Rows, State
from robotrl.robots.drive import drive_of
from robotrl.robots.scene import Scene

SUBSTEPS = 2
# The shares of the forward speed and of the yaw rate that are lost at a friction of 1. Less friction loses more.
SLIP = (0.005, 0.02)


class RoomEngine(Engine, Protocol):
    """An engine in which each world has a room of its own."""

    def arrange(self, shapes: Shapes, awake: Tensor) -> None:
        """Before each step: where everything stands. Worlds that are not `awake` may be left as they are."""

    def scan(self, beams: int) -> Tensor:
        """Metres from the axle's middle to the nearest thing in each beam's sector; a miss is inf."""


def planar_pose(state: Pose, axle: tuple[float, float]) -> tuple[Tensor, Tensor, Tensor]:
    """The x and y of the axle's middle, and the yaw."""
    w, x, y, z = state.base_quat.T
    yaw = torch.atan2(w * z + x * y, 0.5 - y * y - z * z)
    cos, sin = yaw.cos(), yaw.sin()
    ahead, left = axle
    return state.base_pos[:, 0] + ahead * cos - left * sin, state.base_pos[:, 1] + ahead * sin + left * cos, yaw


class PlanarEngine:
    """Its controls are the wheels' speeds. Nothing stops it at a wall: a task ends the episode there."""

    name, substeps = "light", SUBSTEPS

    def __init__(self, scene: Scene, worlds: int, period: float, device: torch.device) -> None:
        self.scene, self.worlds, self.device, self.sparse_rows = scene, worlds, device, device.type == "cpu"
        self.dropped = torch.zeros((), dtype=torch.bool, device=device)
        drive, joints, self._seconds = drive_of(scene.robot), len(scene.robot.joints), period / SUBSTEPS
        self._axle = float(drive.axle[0]), float(drive.axle[1])
        self._twists, self._lag, self._fastest, self._slip = (
            torch.tensor(values, dtype=torch.float32, device=device)
            for values in (drive.twists.T, drive.lag, scene.robot.max_speed[:, None], SLIP)
        )
        self._motion = torch.zeros(3 + 2 * joints, worlds, device=device)
        self._pose, self._angles, self._speeds = self._motion.split([3, joints, joints])
        # Per world: the share of a wheel's error that a substep leaves at its end and on average, and the grip.
        self._settings = torch.ones(2 * joints + 2, worlds, device=device)
        self._left, self._mean_left, self._grip = self._settings.split([joints, joints, 2])
        self._settings[: 2 * joints] = self._lagging(self._lag[None]).T
        self._lidar = functools.cache(functools.partial(Lidar, device=device))
        self._shapes = Shapes(*(torch.zeros(worlds, 0, size, device=device) for size in (5, 3)))

    def step(self, wheel_speeds: Tensor) -> State:
        x, y, yaw = self._pose
        for wanted in wheel_speeds.permute(1, 2, 0).clamp(-self._fastest, self._fastest):
            error = self._speeds - wanted
            rolled = (self._mean_left * error).add_(wanted).mul_(self._seconds)
            torch.addcmul(wanted, self._left, error, out=self._speeds)
            self._angles += rolled
            forward, turn = self._twists @ rolled * self._grip
            midway = torch.add(yaw, turn, alpha=0.5)
            x.addcmul_(forward, midway.cos())
            y.addcmul_(forward, midway.sin())
            yaw += turn
        return self._state()

    def _state(self) -> State:
        (x, y, yaw), (ahead, left) = self._pose, self._axle
        speed, rate = self._twists @ self._speeds * self._grip
        cos, sin, zero = yaw.cos(), yaw.sin(), torch.zeros_like(yaw)
        place = x - ahead * cos + left * sin, y - ahead * sin - left * cos, zero + self.scene.robot.standing_height
        quat = (yaw / 2).cos(), zero, zero, (yaw / 2).sin()
        velocity = turned(speed + left * rate, -ahead * rate, cos, sin)
        base = torch.stack([*place, *quat, *velocity, zero, zero, zero, rate]).T
        pos, turn, vel, gyro = base.split([3, 4, 3, 3], dim=1)
        sane = self._pose.abs().sum(dim=0) < LARGEST_SANE_VALUE  # false for NaN too
        return State(
            base_pos=pos,
            base_quat=turn,
            base_vel=vel,
            base_gyro=gyro,
            joint_pos=self._angles.T,
            joint_vel=self._speeds.T,
            joint_torque=torch.zeros_like(self._speeds.T),
            foot_pos=zero.new_zeros(self.worlds, 0, 3),
            diverged=~sane,
        )

    def reset(self, rows: Rows, pose: Pose) -> None:
        rows.put(self._motion.T, torch.column_stack([*planar_pose(pose, self._axle), pose.joint_pos, pose.joint_vel]))

    def set_parameters(self, rows: Rows, parameters: Parameters) -> None:
        """It knows the friction and the motors' gains and strength, and no change of mass."""
        lag = self._lag / (parameters.kd_scale * parameters.motor_strength)
        grip = (1 - self._slip / parameters.friction[:, None]).clamp(min=0)
        rows.put(self._settings.T, torch.cat([self._lagging(lag), grip], dim=1))

    def _lagging(self, lag: Tensor) -> Tensor:
        left = (-self._seconds / lag).exp()
        return torch.cat([left, (1 - left) * lag / self._seconds], dim=1)

    def arrange(self, shapes: Shapes, awake: Tensor) -> None:
        self._shapes = shapes

    def scan(self, beams: int) -> Tensor:
        return self._lidar(beams)(self._shapes, *self._pose)

    def shove(self, velocity_change: Tensor) -> None:
        raise refusal(self.name, "a shove on wheels")

    def ray_caster(self) -> RayCaster:
        raise refusal(self.name, "rays")

    def contact_friction(self) -> Tensor:
        return self._grip[0, :0]

    def check(self) -> None:
        pass

    def tensors(self) -> dict[str, Tensor]:
        return {"motion": self._motion.T, "settings": self._settings.T}
