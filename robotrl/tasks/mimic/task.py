"""The task: its settings, what the policy sees, what it is paid for, and when it has failed."""

import base64
import dataclasses
import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar

import torch
from torch import Tensor
from typing_extensions import Self
from tyro.conf import Suppress

from robotrl.engines.protocol import Engine, Pose
from robotrl.errors import InputError
from robotrl.files import read_bytes
from robotrl.networks.motion import Ankles, Frame, HeadingError, LastEstimate, Playback, Playhead, Wanted
from robotrl.networks.observe import Gravity, Gyro, Joints, LastAction, Observer, Term
from robotrl.robots.description import Robot
from robotrl.robots.size import is_biped
from robotrl.robots.symmetry import SCALAR, Mirror
from robotrl.runtime.signals import Array
from robotrl.settings import Bounds, Checked, Fraction, NonNegative, Positive
from robotrl.tasks.dice import Dice
from robotrl.tasks.mimic.channels import MAX_BYTES, MAX_ROWS
from robotrl.tasks.mimic.environment import MimicEnvironment
from robotrl.tasks.mimic.keyframes import read_keyframes, shipped_motions
from robotrl.tasks.mimic.motion import Motion, prepare
from robotrl.tasks.mimic.reference import reference_of
from robotrl.tasks.mimic.world import MimicWorld
from robotrl.tasks.randomization import Randomization, Variation
from robotrl.tasks.scaling import RATE, SPEED
from robotrl.tasks.skill import Skill

KEPT_FILE = "motion.npz"
AFTERWARDS_SECONDS = 1.0  # for which an episode goes on past the motion's end
LIFTED = 0.2  # of the hips' height: a foot that should be so high fails if it is not at a quarter of that


@dataclass(frozen=True)
class MimicWeights(Checked):
    """`alive` is paid at every step, and the rest are costs. Lengths are in hips' heights."""

    alive: NonNegative = 8.0
    pose: NonNegative = 3.0
    joint_speed: Annotated[NonNegative, RATE.per()] = 0.03
    height: NonNegative = 8.0
    feet: NonNegative = 6.0
    velocity: Annotated[NonNegative, SPEED.per()] = 1.0
    lag: NonNegative = 2.0
    lean: NonNegative = 4.0
    heading: NonNegative = 1.5
    spin: Annotated[NonNegative, RATE.per()] = 0.2
    slip: Annotated[NonNegative, SPEED.per()] = 0.3
    smoothness: NonNegative = 0.5
    limits: NonNegative = 2.0


@dataclass(frozen=True)
class Mimic(Skill):
    """Follow a reference motion from the default pose, and then hold its last pose or go round again."""

    name: ClassVar[str] = "mimic"
    recipes: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "train": {
            "steps": 1_200_000,
            "envs": 512,
            "ppo": {
                "hidden": (128, 96, 64),
                "rollout_steps": 16,
                "epochs": 3,
                "minibatches": 4,
                "learning_rate": 1e-3,
                "deviation": 0.2,
                "entropy_weight": 0.003,
                "discount": 0.97,
                "trace": 0.85,
            },
        }
    }

    motion: str = ""
    """A CSV or NPZ file, or a shipped name; by default the robot's shipped motion. `--motion` is short for this."""
    loop: bool = False
    episode_seconds: Positive = 1.0
    """An episode lasts at least so long, and always a second longer than the motion."""
    hold_seconds: Positive = 0.5
    tolerance: Positive = 0.15
    """An episode must end with the joints that move within so many radians of the reference, on average."""
    reference_start_share: Fraction = 0.8
    """Of the episodes in training, which begin somewhere within the motion."""
    failure_focus: Annotated[float, Bounds(0, 0.95)] = 0.6
    """Share of those that may begin shortly before where others have failed."""
    weights: MimicWeights = MimicWeights()
    # Once `loaded`: the motion's NPZ file in base 64, so that a policy's manifest is all that is needed to judge it.
    frames: Suppress[str] = field(default="", repr=False)
    frame_count: Suppress[Annotated[int, Bounds(0, MAX_ROWS)]] = 0

    def loaded(self, robot: Robot, kept: Path | None = None) -> Self:
        self.require_fit(robot)
        name = self.motion or next((name for name in shipped_motions() if name.startswith(f"{robot.name}-")), "")
        if not name:
            raise InputError(f"no motion is shipped for {robot.name}: name a CSV or NPZ file with --motion")
        if kept is None:
            motion = prepare(read_keyframes(name, robot), robot, self.control_hz, self.loop)
            content = motion.to_npz(robot, self.control_hz)
        else:
            content = read_bytes(kept / KEPT_FILE, MAX_BYTES)
            motion = Motion.from_npz(content, kept / KEPT_FILE, robot)
        frames = base64.b64encode(content).decode()
        return dataclasses.replace(self, motion=name, frames=frames, frame_count=len(motion.joint_pos))

    def kept_files(self) -> dict[str, bytes]:
        return {KEPT_FILE: _unpacked(self.frames)} if self.frames else {}

    def listed_settings(self) -> dict[str, Any]:
        settings = super().listed_settings()
        return {name: value for name, value in settings.items() if name not in ("frames", "frame_count")}

    @property
    def usual_steps(self) -> int:
        return max(super().usual_steps, self.frame_count + round(AFTERWARDS_SECONDS * self.control_hz))

    def reference(self, robot: Robot) -> Frame[Array]:
        return _reference(self._whole(robot).frames, robot, self.control_hz)

    def randomization_for(self, robot: Robot) -> Variation:
        """A robot's own shoves are for walking, where it may step as it likes."""
        shoves = self.randomization.scaled_to(robot).shove_speed  # type: ignore[attr-defined]
        return dataclasses.replace(super().randomization_for(robot), shove_speed=shoves)  # type: ignore[call-arg]

    def environment(self, engine: Engine, randomization: Randomization, seed: int) -> MimicEnvironment:
        return MimicEnvironment(self._whole(engine.scene.robot), engine, randomization, seed)

    def world(self, robot: Robot, worlds: int, device: torch.device) -> MimicWorld:
        return MimicWorld(robot, self.reference(robot), worlds, self.control_hz, device)

    def terms(self, robot: Robot) -> list[Term]:
        reference = self.reference(robot)
        terms = [Playhead(reference), HeadingError(reference), Wanted(reference, robot.is_wheel), Playback(reference)]
        return [*terms, Ankles(reference, robot)] if is_biped(robot) else terms

    def observe(self, robot: Robot) -> Observer:
        sensed = [Gyro(), Gravity(), Joints(robot), LastAction(robot)]
        return Observer(sensed, [*self.terms(robot), LastEstimate()], history=2, estimate=LastEstimate.mirror)

    def estimated(self, world: Any) -> Tensor:
        return world.velocity_error

    def start(self, world: Any, dice: Dice, rows: int) -> Pose:
        """Half as far from standing still as a walk's start, since the motion may allow no step."""
        pose = super().start(world, dice, rows)
        pose.joint_pos = torch.lerp(pose.joint_pos, world.default_joint_pos, 0.5)
        pose.base_pos[:, 2] = (pose.base_pos[:, 2] + world.robot.standing_height) / 2
        pose.base_vel, pose.base_gyro, pose.joint_vel = pose.base_vel / 2, pose.base_gyro / 2, pose.joint_vel / 2
        return pose

    def privileged(self, world: Any) -> list[tuple[Tensor, Mirror]]:
        wanted = world.wanted
        errors = [world.joint_error, world.velocity_error, world.height_error[:, None], world.up - wanted.up]
        errors += [world.heading_error[:, 1:], world.lag, world.foot_height - wanted.foot_height]
        more = torch.cat([*errors, world.frame, wanted.outlook, wanted.body_vel], dim=1)
        return [*super().privileged(world), (more, SCALAR * more.shape[1])]

    def rewards(self, world: Any) -> dict[str, Tensor]:
        state, wanted = world.state, world.wanted
        standing = (1 - torch.maximum(world.foot_height, wanted.foot_height) / (0.05 * world.hip_height)).clamp(0, 1)
        shares = [(state.joint_torque / world.max_torque).abs() - 0.8, (state.joint_vel / world.max_speed).abs() - 0.7]
        costs = {
            "pose": world.joint_error.norm(dim=1),
            "joint_speed": ((state.joint_vel - wanted.joint_vel) * (1 - world.is_wheel)).norm(dim=1),
            "height": world.height_error.abs(),
            "feet": (world.foot_height - wanted.foot_height).abs().mean(dim=1) / world.hip_height,
            "velocity": world.velocity_error.norm(dim=1),
            "lag": world.lag.norm(dim=1) / world.hip_height,
            "lean": (world.up - wanted.up).norm(dim=1),
            "heading": world.heading_error[:, 1].abs(),
            "spin": (state.base_gyro - wanted.gyro).norm(dim=1),
            "slip": (standing * world.foot_grips * world.foot_vel[..., :2].norm(dim=2)).sum(dim=1),
            "smoothness": (world.target_change - wanted.target_change).square().sum(dim=1),
            "limits": torch.cat(shares, dim=1).clamp(min=0).sum(dim=1),
        }
        alive = torch.full_like(world.age, self.weights.alive)
        return {"alive": alive} | {name: -getattr(self.weights, name) * cost for name, cost in costs.items()}

    def failures(self, world: Any) -> dict[str, Tensor]:
        wanted, lifted = world.wanted, LIFTED * world.hip_height
        return {
            "joint": world.joint_error.abs().amax(dim=1) > 0.7,
            "height": world.height_error.abs() > 0.2,
            "grounded": ((wanted.foot_height > lifted) & (world.foot_height < lifted / 4)).any(dim=1),
            "lean": (world.up - wanted.up).norm(dim=1) > 0.4,
            "heading": world.heading_error[:, 0] < 0.7,
            "strayed": world.lag.norm(dim=1) > world.hip_height,
        }

    def at_goal(self, world: Any) -> Tensor:
        return self.errors(world)["moving_joint_error"] < self.tolerance

    def errors(self, world: Any) -> dict[str, Tensor]:
        size = world.joint_error.abs()
        return {
            "joint_error": size.sum(dim=1) / (1 - world.is_wheel).sum(),
            "moving_joint_error": size @ world.moving_share,
            "height_error": world.height_error.abs() * world.hip_height,
        }

    def _whole(self, robot: Robot) -> Self:
        return self if self.frames else self.loaded(robot)


def _unpacked(frames: str) -> bytes:
    try:
        return base64.b64decode(frames)
    except ValueError as error:
        raise InputError("the motion in the task's settings is damaged") from error


@functools.lru_cache(maxsize=2)
def _reference(frames: str, robot: Robot, control_hz: float) -> Frame[Array]:
    motion = Motion.from_npz(_unpacked(frames), "the motion in the task's settings", robot)
    return reference_of(motion, robot, control_hz)
