"""What a data set's numbers mean: the user's settings, and joint values turned into radians."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from robotrl.errors import InputError, unknown
from robotrl.robots.description import Robot
from robotrl.settings import Checked

METRES = {"metres": 1.0, "centimetres": 0.01, "millimetres": 0.001}
RANGE_MARGIN = 0.5  # radians: real arms travel a little further than their models
# LeRobot's degrees count a Feetech servo's ticks from the middle of its range, which can fall between two.
HALF_TICK_DEGREES = 180 / 4095
TICKS_AS_EVIDENCE = 20


@dataclass(frozen=True)
class Units(Checked):
    """How to read a data set that does not say so itself."""

    joints: Literal["auto", "radians", "degrees", "percent"] = "auto"
    """percent is LeRobot's -100 to 100 over each joint's range."""
    gripper: Literal["auto", "radians", "degrees", "percent", "fraction"] = "auto"
    """percent is 0 to 100 over the gripper's range, and fraction 0 to 1."""
    rename: dict[str, str] = field(default_factory=dict)
    """Pairs of a name in the data set and the robot's joint. Values without names are called 0, 1, 2 and so on."""
    zeros: dict[str, float] = field(default_factory=dict)
    """Pairs of a joint and the data set's value where the robot's model has its zero, if that is not 0."""
    flipped: tuple[str, ...] = ()
    """Joints that turn the other way in the data set."""
    object_pos: str | None = None
    """The column with the object's position in the base's frame; COLUMN:3 starts at its fourth value."""
    goal_pos: str | None = None
    """The column with the goal's position, likewise."""
    lengths: Literal["metres", "centimetres", "millimetres"] = "metres"
    """The unit of those two columns."""


@dataclass(frozen=True)
class Evidence:
    """What the values reveal. Arrays are per joint."""

    lowest: np.ndarray
    highest: np.ndarray
    sample: np.ndarray  # [frames, joints] measured positions
    from_so_arm: bool


def plausible_range(robot: Robot) -> tuple[np.ndarray, np.ndarray]:
    margin = np.minimum(RANGE_MARGIN, (robot.joint_pos_max - robot.joint_pos_min) / 2)
    return robot.joint_pos_min - margin, robot.joint_pos_max + margin


def joint_units(robot: Robot, units: Units, evidence: Evidence) -> tuple[str, ...]:
    """The unit of each joint: the user's, or else the only one that fits."""
    is_gripper = np.array([name == robot.gripper for name in robot.joints])
    low, high = plausible_range(robot)
    could_be_radians = (evidence.lowest >= low) & (evidence.highest <= high)
    arm = units.joints if units.joints != "auto" else _arm_unit(robot, evidence, ~is_gripper)
    gripper: str = units.gripper
    if gripper == "auto" and is_gripper.any():
        index = int(is_gripper.argmax())
        gripper = _gripper_unit(arm, evidence, index, could_be_radians[index])
    return tuple(gripper if each else arm for each in is_gripper)


def to_radians(robot: Robot, units: Units, per_joint: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Each joint's scale and offset."""
    for name in (*units.zeros, *units.flipped):
        if name not in robot.joints:
            raise unknown("joint", name, robot.joints)
    lines = []
    for index, (name, unit) in enumerate(zip(robot.joints, per_joint, strict=True)):
        low, high = robot.joint_pos_min[index], robot.joint_pos_max[index]
        if unit in ("percent", "fraction"):
            first, last = (0, 1) if unit == "fraction" else (0 if name == robot.gripper else -100, 100)
            if name in units.flipped:
                first, last = last, first
            scale = (high - low) / (last - first)
            offset = low - scale * first
        else:
            scale = np.pi / 180 if unit == "degrees" and robot.joint_is_hinge[index] else 1.0
            scale, offset = -scale if name in units.flipped else scale, 0.0
        lines.append((scale, -scale * units.zeros[name] if name in units.zeros else offset))
    scales, offsets = np.array(lines).T
    return scales, offsets


def _arm_unit(robot: Robot, evidence: Evidence, arm: np.ndarray) -> str:
    extremes = np.abs([evidence.lowest, evidence.highest])[:, arm]
    # By the bulk of the values, so that one wild reading is reported as such and does not change the unit.
    if np.quantile(np.abs(evidence.sample[:, arm]).max(1), 0.9) <= 2 * np.pi:
        return "radians"
    ticks = np.unique(evidence.sample[:, arm]) / HALF_TICK_DEGREES
    if len(ticks) >= TICKS_AS_EVIDENCE and np.abs(ticks - ticks.round()).max() < 0.01:
        return "degrees"
    if np.mean(np.abs(evidence.sample[:, arm]).max(1) > 100.01) > 0.01:
        return "degrees"
    # LeRobot clips percentages to exactly 100. So would a simulator, in degrees, for a joint whose range ends there.
    ends_elsewhere = np.abs(np.abs(np.degrees([robot.joint_pos_min, robot.joint_pos_max])[:, arm]) - 100) > 0.01
    if extremes.max() == 100 and (ends_elsewhere & (extremes == 100)).any():
        return "percent"
    raise InputError(
        f"the joints run from {evidence.lowest[arm].min():.4g} to {evidence.highest[arm].max():.4g}, which could be "
        "degrees or percent of their range; pass --units.joints degrees if it was recorded with LeRobot's "
        "use_degrees, and otherwise --units.joints percent"
    )


def _gripper_unit(arm_unit: str, evidence: Evidence, index: int, could_be_radians: bool) -> str:
    lowest, highest = evidence.lowest[index], evidence.highest[index]
    looks_like_fraction = lowest >= 0 and highest == 1
    if arm_unit == "radians" and could_be_radians and not looks_like_fraction:
        return "radians"
    # LeRobot gives its arms' grippers in percent, whatever the unit of their other joints.
    from_lerobot = evidence.from_so_arm or (arm_unit == "percent" and not could_be_radians)
    if arm_unit != "radians" and from_lerobot and lowest >= 0 and highest <= 100 and not looks_like_fraction:
        return "percent"
    raise InputError(
        f"the gripper runs from {lowest:.4g} to {highest:.4g}, which does not settle its unit; "
        "pass --units.gripper with percent (0 to 100), fraction (0 to 1), degrees or radians"
    )
