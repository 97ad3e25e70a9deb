"""A robot folder: `robot.xml` has the bodies and joints, `robot.yaml` the motors, sensors and feet."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal

import mujoco
import numpy as np

from robotrl.errors import InputError, unknown
from robotrl.files import read_yaml, shipped
from robotrl.robots.mjcf import compile_spec, read_spec
from robotrl.runtime.signals import INPUTS, Array, is_input
from robotrl.settings import Checked, NonNegative, Positive, from_mapping, refuse_newer_format

FORMAT = 1
MODEL_SUFFIXES = {".xml", ".stl", ".obj", ".msh", ".png"}


@dataclass(frozen=True)
class Motor(Checked):
    default_pos: float
    kp: NonNegative
    kd: NonNegative
    action_scale: Positive  # radians of target for one unit of the network's output
    max_torque: Positive
    max_speed: Positive


@dataclass(frozen=True)
class RobotFile:
    name: str
    kind: Literal["legged"]
    signals: tuple[str, ...]
    feet: tuple[str, ...]
    joints: dict[str, dict[str, Any]]
    format: int = FORMAT


class Robot:
    """One description for every engine. Per-joint arrays are in the order of `joints`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        source = folder / "robot.yaml"
        values = read_yaml(source)
        refuse_newer_format(values, FORMAT, "robot", source)
        file = from_mapping(RobotFile, values, source)
        self.name, self.kind, self.signals, self.feet = file.name, file.kind, file.signals, file.feet
        self.xml = folder / "robot.xml"
        self.model = model = compile_spec(read_spec(self.xml), self.xml)

        joints = [model.joint(i) for i in range(model.njnt) if model.jnt_type[i] != mujoco.mjtJoint.mjJNT_FREE]
        if model.njnt - len(joints) != 1 or any(j.type == mujoco.mjtJoint.mjJNT_BALL or not j.name for j in joints):
            raise InputError(f"{self.xml}: a legged robot needs one free joint, and named hinges or slides")
        self.joints: tuple[str, ...] = tuple(joint.name for joint in joints)
        ranges = np.array([j.range if model.jnt_limited[j.id] else (-1e6, 1e6) for j in joints]).reshape(-1, 2)
        self.joint_pos_min, self.joint_pos_max = ranges.T
        self.joint_is_hinge = model.jnt_type[1:] == mujoco.mjtJoint.mjJNT_HINGE
        self._check_names(file, source)

        motors = [_motor(name, file.joints, source) for name in self.joints]
        self.default_joint_pos = np.array([motor.default_pos for motor in motors])
        self.kp = np.array([motor.kp for motor in motors])
        self.kd = np.array([motor.kd for motor in motors])
        self.action_scale = np.array([motor.action_scale for motor in motors])
        self.max_torque = np.array([motor.max_torque for motor in motors])
        self.max_speed = np.array([motor.max_speed for motor in motors])
        for name, position, (low, high) in zip(self.joints, self.default_joint_pos, ranges, strict=True):
            if not low <= position <= high:
                raise InputError(f"{source}: default_pos of {name} is {position}, outside its range {low} to {high}")

        self.rest = self.posed(self.default_joint_pos)
        # Where the soles are, seen from the base in the default pose; a foot is a sphere or is treated as one.
        self.foot_radius: Array = np.array([model.geom(name).size[0] for name in self.feet])
        self.foot_rest_pos: Array = np.array([self.rest.geom(name).xpos for name in self.feet])
        self.standing_height = float((self.foot_radius - self.foot_rest_pos[:, 2]).max())

    def files(self) -> list[Path]:
        """The description, and the meshes and included files in its folder; but not runs or hidden folders."""
        others = [*self.folder.glob(".*"), *(path.parent for path in self.folder.glob("*/**/run.json"))]
        found = (path for path in sorted(self.folder.rglob("*")) if path.suffix.lower() in MODEL_SUFFIXES)
        return [self.folder / "robot.yaml", *(path for path in found if set(others).isdisjoint(path.parents))]

    def posed(self, joint_pos: Array) -> mujoco.MjData:
        """The kinematics at `joint_pos`, with the base level at the origin."""
        data = mujoco.MjData(self.model)
        data.qpos[:7] = (0, 0, 0, 1, 0, 0, 0)
        data.qpos[7:] = joint_pos
        mujoco.mj_kinematics(self.model, data)
        mujoco.mj_comPos(self.model, data)
        return data

    def _check_names(self, file: RobotFile, source: Path) -> None:
        geoms = {self.model.geom(i).name for i in range(self.model.ngeom)} - {""}
        problems = [unknown("signal", name, INPUTS) for name in file.signals if not is_input(name)]
        problems += [unknown("foot geom", name, geoms) for name in file.feet if name not in geoms]
        problems += [
            unknown("joint", pattern, self.joints)
            for pattern in file.joints
            if not any(fnmatchcase(name, pattern) for name in self.joints)
        ]
        if problems:
            raise InputError(f"{source}: {problems[0]}")
        if not file.feet or not self.joints:
            raise InputError(f"{source}: a legged robot needs feet and joints")


def _motor(joint: str, entries: dict[str, dict[str, Any]], source: Path) -> Motor:
    values: dict[str, Any] = {}
    for pattern, entry in entries.items():
        if fnmatchcase(joint, pattern):
            values |= entry
    return from_mapping(Motor, values, f"{source}, joint {joint}")


def builtin_robots() -> dict[str, Path]:
    return {path.parent.name: path.parent for path in sorted(shipped("sims").glob("*/robot.yaml"))}


def load_robot(robot: str | Path) -> Robot:
    """ROBOT is a built-in name or a folder."""
    known, folder = builtin_robots(), Path(robot).expanduser()
    if isinstance(robot, str) and robot in known:
        return Robot(known[robot])
    if folder.is_dir():
        return Robot(folder)
    raise unknown("robot", robot, known)


def robot_of_policy(policy_file: Path, name: str) -> Robot | None:
    """The copy that the policy's run folder keeps, or else the built-in robot of that name."""
    kept = policy_file.parent / "robot"
    folder = kept if (kept / "robot.yaml").is_file() else builtin_robots().get(name)
    return None if folder is None else Robot(folder)
