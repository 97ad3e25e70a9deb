"""A LeRobot data set as a policy's signals, in SI units and in the robot's joint order."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from robotrl.errors import InputError
from robotrl.learn.datasets import layout
from robotrl.learn.datasets.columns import POSITIONS, Source, find_sources
from robotrl.learn.datasets.footage import Footage, find_cameras
from robotrl.learn.datasets.frames import Frames
from robotrl.learn.datasets.marks import flag_sources, outcomes
from robotrl.learn.datasets.metadata import Description, describe, episodes_by_file, read_info
from robotrl.learn.datasets.scratch import let_go
from robotrl.learn.datasets.units import METRES, Evidence, Units, joint_units, plausible_range, to_radians
from robotrl.robots.description import Robot

__all__ = ["Dataset", "Description", "Units", "describe", "open_dataset"]

SAMPLE_FRAMES = 4096
MAX_USUAL_GAP = 0.5  # radians between a joint and its target
ARM_REACH = 5.0  # metres; positions beyond it are in another unit


@dataclass
class Dataset:
    description: Description
    signals: dict[str, np.ndarray]  # [frames, size] float32, mapped from temporary files
    episodes: np.ndarray  # [episodes, 2]: the first frame, and one past the last
    joint_units: dict[str, str]  # what each joint was converted from
    cameras: dict[str, Footage]  # by signal
    success: np.ndarray  # [episodes]: 1, 0, or NaN where unmarked
    takeover: np.ndarray  # [frames] bool: the leader drove, in a policy's place

    def __enter__(self) -> "Dataset":
        return self

    def __exit__(self, *_: object) -> None:
        """Frees the disk space, once no array from `signals` is in use."""
        self.signals = {}


def open_dataset(folder: Path, robot: Robot | None = None, units: Units = Units()) -> Dataset:  # noqa: B008
    """Checks every frame, but no video. Without a robot, nothing is reordered or converted but lengths."""
    description, info = describe(folder), read_info(folder)
    if robot is not None and not robot.joints:
        robot = None
    try:
        sources = find_sources(info, None if robot is None else robot.joints, units)
    except InputError as error:
        raise InputError(f"{folder / layout.INFO}: {error}") from error
    files = episodes_by_file(folder, info)
    frames = Frames(folder, files, sources | flag_sources(info))
    frames.check_rate(info.fps)
    angles = {name: source for name, source in sources.items() if name in ("joint_pos", "joint_pos_target")}
    converted_from = {}
    if robot is not None and angles:
        try:
            per_joint = _joint_units(frames, angles, robot, units, description)
            scale, offset = to_radians(robot, units, per_joint)
        except InputError as error:
            raise InputError(f"{folder}: {error}") from error
        converted_from = dict(zip(robot.joints, per_joint, strict=True))
        for signal, source in angles.items():
            _convert_joints(frames, signal, source, robot, per_joint, scale, offset)
        if robot.kind == "arm" and len(angles) == 2 and not angles["joint_pos_target"].is_si:
            _check_targets_are_positions(folder, frames, robot)
    for signal in POSITIONS:
        if signal in sources and not sources[signal].is_si:
            _convert_position(frames, signal, sources[signal], robot, units.lengths)
    signals, flags = {name: frames.signals[name] for name in sources}, frames.signals
    success = outcomes(folder, frames.episodes, flags.get(layout.SUCCESS))
    takeover = flags.get(layout.TAKEOVER, np.broadcast_to(0, (frames.episodes[-1, 1], 1)))[:, 0] != 0
    let_go(signals.values())
    return Dataset(
        description=description,
        signals=signals,
        episodes=frames.episodes,
        joint_units=converted_from,
        cameras=find_cameras(folder, info, files),
        success=success,
        takeover=np.asarray(takeover),
    )


def _joint_units(
    frames: Frames, angles: dict[str, Source], robot: Robot, units: Units, description: Description
) -> tuple[str, ...]:
    if all(source.is_si for source in angles.values()):
        if {units.joints, units.gripper} - {"auto", "radians"}:
            raise InputError("it says that its joints are in radians; leave out --units.joints and --units.gripper")
        units = dataclasses.replace(units, joints="radians", gripper="radians")
    arrays = [frames.signals[signal] for signal in angles]
    evidence = Evidence(
        lowest=np.min([values.min(0) for values in arrays], axis=0),
        highest=np.max([values.max(0) for values in arrays], axis=0),
        sample=_sample(arrays[0]),
        from_so_arm=description.robot == "so101",
    )
    return joint_units(robot, units, evidence)


def _convert_joints(
    frames: Frames,
    signal: str,
    source: Source,
    robot: Robot,
    per_joint: tuple[str, ...],
    scale: np.ndarray,
    offset: np.ndarray,
) -> None:
    values, (low, high) = frames.signals[signal], plausible_range(robot)
    for block in frames.blocks():
        radians = values[block] * scale + offset
        if (outside := (radians < low) | (radians > high)).any():
            row, joint = np.argwhere(outside)[0]
            ends = (np.array([robot.joint_pos_min, robot.joint_pos_max]) - offset) / scale
            raise frames.error_at(
                block.start + row,
                f"{source.column}[{source.names[joint]}] is {values[block][row, joint]:.4g}, far outside the range of "
                f"{robot.joints[joint]}, {ends[:, joint].min():.4g} to {ends[:, joint].max():.4g} {per_joint[joint]}. "
                "If the unit is another, pass --units.joints or --units.gripper; "
                "if the calibration is, --units.zeros and --units.flipped",
            )
        values[block] = radians


def _check_targets_are_positions(folder: Path, frames: Frames, robot: Robot) -> None:
    """Steps, speeds or targets in another unit would all pass for positions within range."""
    gaps = np.median(np.abs(_sample(frames.signals["joint_pos_target"]) - _sample(frames.signals["joint_pos"])), axis=0)
    for joint, gap in zip(robot.joints, gaps, strict=True):
        if gap > MAX_USUAL_GAP and joint != robot.gripper:  # a gripper squeezes by aiming past what it holds
            raise InputError(
                f"{folder}: for {joint}, {layout.ACTION} is usually {gap:.2f} rad from {layout.STATE}; "
                "actions must be joint positions in the state's unit, not steps or speeds"
            )


def _sample(values: np.ndarray) -> np.ndarray:
    return np.array(values[:: len(values) // SAMPLE_FRAMES + 1], np.float64)


def _convert_position(frames: Frames, signal: str, source: Source, robot: Robot | None, unit: str) -> None:
    values = frames.signals[signal]
    for block in frames.blocks():
        values[block] *= METRES[unit]
        distances = np.abs(values[block]).max(1)
        if robot is not None and robot.kind == "arm" and (beyond := distances > ARM_REACH).any():
            raise frames.error_at(
                block.start + int(beyond.argmax()),
                f"{source.column} is {distances[beyond.argmax()]:.4g} m from the arm's base, if it is in {unit}; "
                "pass --units.lengths",
            )
