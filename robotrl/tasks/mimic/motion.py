"""From keyframes to a frame for each control step, beginning in the default pose and standing on the floor."""

import io
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from robotrl.errors import InputError
from robotrl.robots.description import Robot
from robotrl.robots.size import hip_height
from robotrl.runtime.signals import Array
from robotrl.tables import FORMAT, parse_npz
from robotrl.tasks.mimic.channels import MAX_BYTES, MAX_ROWS, channels_of_npz
from robotrl.tasks.mimic.keyframes import Keyframes, checked, refuse
from robotrl.tasks.mimic.poses import feet_of, heading_between, quaternions, rotations

TOUCHING = 0.03  # of the hips' height: a sole this near to the floor stands on it
OFF_THE_FLOOR = 0.25  # likewise: a root_z that sinks the feet deeper, or never brings them nearer, is a mistake
SAME_POSE = 0.05  # radians
BRIDGE_SPEED, SHORTEST_BRIDGE = 1.0, 0.5  # rad/s and seconds, of a move to where the motion begins


@dataclass(frozen=True)
class Motion:
    """It starts at the origin, facing along x. In a loop, the last frame is `loop_start` again, moved and turned."""

    root_pos: Array
    root_quat: Array
    joint_pos: Array
    loop_start: int | None

    def to_npz(self, robot: Robot, control_hz: float) -> bytes:
        """A motion file."""
        content, poses = io.BytesIO(), ("root_pos", "root_quat", "joint_pos")
        arrays = {name: getattr(self, name).astype(np.float32) for name in poses}
        arrays |= {} if self.loop_start is None else {"loop_start": self.loop_start}
        np.savez_compressed(content, format=FORMAT, fps=control_hz, joint_names=robot.joints, **arrays)
        return content.getvalue()

    @staticmethod
    def from_npz(content: bytes, source: object, robot: Robot) -> "Motion":
        keys = checked(channels_of_npz(content, source, robot), robot)
        start = parse_npz(content, source, MAX_BYTES, ["loop_start"], []).get("loop_start")
        sound_loop = start is None or (start.size == 1 and 0 <= start.item() < len(keys.time) - 1)
        if np.isnan(keys.root_pos).any() or len(keys.time) < 2 or not sound_loop:
            raise InputError(f"{source} is damaged")
        return Motion(keys.root_pos, keys.root_quat, keys.joint_pos, None if start is None else int(start.item()))


class _Frames(NamedTuple):
    joint_pos: Array
    quat: Array
    clearance: Array  # [frames, 1]: of the lowest sole
    travel: Array  # [frames, 2]: of the root since the frame before; NaN where the feet decide

    def at(self, index: int) -> "_Frames":
        return _Frames(*(column[[index]] for column in self))

    def then(self, later: "_Frames") -> "_Frames":
        """`later` begins with the last frame of these."""
        return _Frames(*(np.concatenate([ours, theirs[1:]]) for ours, theirs in zip(self, later, strict=True)))


def prepare(keys: Keyframes, robot: Robot, control_hz: float, loop: bool) -> Motion:
    """With a bridge from the default pose to the first keyframe, and in a loop from the last one back to it."""
    steps = max(math.ceil(keys.time[-1] * control_hz - 1e-6), 1)
    if steps > MAX_ROWS // 2:
        raise InputError(f"at {control_hz:g} Hz the motion has more than the limit of {MAX_ROWS // 2:,} steps")
    frames = _resampled(keys, robot, np.arange(steps + 1) / control_hz)
    standing = _Frames(robot.default_joint_pos[None], np.eye(4)[:1], np.zeros((1, 1)), np.zeros((1, 2)))
    lead_in = _bridge(standing, frames.at(0), robot, control_hz)
    if loop:
        turn = scipy.spatial.transform.Rotation.from_euler("z", heading_between(frames.quat[0], frames.quat[-1]))
        again = frames.at(0)._replace(quat=quaternions(turn * rotations(frames.quat[:1])))
        frames = frames.then(_bridge(frames.at(-1), again, robot, control_hz))
    frames = lead_in.then(frames)
    feet, soles = feet_of(robot, frames.joint_pos, frames.quat)
    lowest = soles.min(axis=1, keepdims=True)
    planted = (soles - lowest < TOUCHING * hip_height(robot))[1:, :, None]
    pushed = -(np.diff(feet[..., :2], axis=0) * planted).sum(axis=1) / planted.sum(axis=1)
    travel = np.where(np.isnan(frames.travel[1:]), pushed, frames.travel[1:])
    root_pos = np.column_stack([np.cumsum([(0, 0), *travel], axis=0), frames.clearance - lowest])
    return Motion(root_pos, frames.quat, frames.joint_pos, len(lead_in.quat) - 1 if loop else None)


def _resampled(keys: Keyframes, robot: Robot, times: Array) -> _Frames:
    def curve(values: Array) -> Array:
        """Smooth, at rest at both ends, and never beyond its keyframes."""
        padded = np.concatenate([values[:1], values, values[-1:]])
        spline = scipy.interpolate.PchipInterpolator([-1, *keys.time, keys.time[-1] + 1], padded)
        return spline(times.clip(max=keys.time[-1]))

    flips = np.where((keys.root_quat[1:] * keys.root_quat[:-1]).sum(axis=1) < 0, -1, 1)
    facing = scipy.spatial.transform.Rotation.from_euler("z", -heading_between(np.eye(4)[0], keys.root_quat[0]))
    quat = quaternions(facing * rotations(curve(keys.root_quat * np.cumprod([1, *flips])[:, None])))
    joint_pos, root_pos = curve(keys.joint_pos), curve(np.nan_to_num(keys.root_pos))
    _require_followable(keys, robot, times, joint_pos)
    travel = facing.apply(np.diff(root_pos, axis=0, prepend=root_pos[:1]))[:, :2]
    if np.isnan(keys.root_pos[0, :2]).all():
        travel[:] = np.nan
    clearance = np.zeros(len(times))
    if channel := keys.channels.get("root_z"):
        clearance = root_pos[:, 2] + feet_of(robot, joint_pos, quat)[1].min(axis=1)
        if abs(gap := clearance.min()) > OFF_THE_FLOOR * hip_height(robot):
            where = f"puts a foot {-gap:.2g} m below" if gap < 0 else f"leaves the feet at least {gap:.2g} m above"
            problem = f"{where} the floor; {robot.name} stands at {robot.standing_height:.2f} m"
            refuse(channel, keys.time == _nearest(keys, times[clearance.argmin()]), lambda z: f"{z:g} {problem}")
        clearance = (clearance - max(gap, 0)).clip(min=0)
    return _Frames(joint_pos, quat, clearance[:, None], travel)


def _require_followable(keys: Keyframes, robot: Robot, times: Array, joint_pos: Array) -> None:
    shares = np.abs(np.diff(joint_pos, axis=0)) / (times[1] * robot.max_speed)
    step, joint = np.unravel_index(shares.argmax(), shares.shape)
    if shares[step, joint] > 2:
        limit = robot.max_speed[joint]
        problem = f"the joint would move at {shares[step, joint] * limit:.3g} rad/s, and its motor reaches {limit:g}"
        refuse(keys.channels[robot.joints[joint]], keys.time == _nearest(keys, times[step + 1]), lambda _: problem)


def _nearest(keys: Keyframes, time: float) -> float:
    return float(keys.time[np.abs(keys.time - time).argmin()])


def _bridge(start: _Frames, end: _Frames, robot: Robot, control_hz: float) -> _Frames:
    """From one frame to another, with the feet planted. Just `end`, if the two are much the same."""
    turn = (rotations(start.quat).inv() * rotations(end.quat)).as_rotvec()
    rise = abs((end.clearance - start.clearance).item()) / hip_height(robot)
    gap = max(np.abs((end.joint_pos - start.joint_pos) / robot.joint_unit).max(), np.linalg.norm(turn), rise)
    if gap <= SAME_POSE:
        return end
    share = np.linspace(0, 1, math.ceil(max(gap / BRIDGE_SPEED, SHORTEST_BRIDGE) * control_hz) + 1)[:, None]
    share = share * share * (3 - 2 * share)
    return _Frames(
        start.joint_pos + share * (end.joint_pos - start.joint_pos),
        quaternions(rotations(start.quat) * scipy.spatial.transform.Rotation.from_rotvec(share * turn)),
        start.clearance + share * (end.clearance - start.clearance),
        np.full((len(share), 2), np.nan),
    )
