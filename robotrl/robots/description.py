"""A robot folder: `robot.xml` has the bodies and joints, `robot.yaml` the motors, sensors, feet, tool or rotors."""

from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal

import mujoco
import numpy as np

from robotrl.errors import InputError, unknown
from robotrl.files import read_yaml, shipped
from robotrl.robots.mjcf import compile_spec, read_spec
from robotrl.robots.multirotor import Craft, Propulsion
from robotrl.runtime.manifest import Limits
from robotrl.runtime.signals import INPUTS, Array, is_input
from robotrl.settings import Checked, NonNegative, Positive, Range, from_mapping, refuse_newer_format

FORMAT = 1
GYM = "gym"
MODEL_SUFFIXES = {".xml", ".stl", ".obj", ".msh", ".png"}


@dataclass(frozen=True)
class Motor(Checked):
    default_pos: float
    kp: NonNegative
    kd: NonNegative
    action_scale: Positive  # radians of target for one unit of the network's output
    max_torque: Positive
    max_speed: Positive
    backlash: NonNegative = 0.0  # radians of play to either side, in an arm's servo


@dataclass(frozen=True)
class RobotFile:
    name: str
    kind: Literal["legged", "arm", "multirotor"]
    signals: tuple[str, ...]
    joints: dict[str, dict[str, Any]] = field(default_factory=dict)
    feet: tuple[str, ...] = ()
    tool: str | None = None  # a site
    gripper: str | None = None  # a joint, which opens as it rises
    workspace: tuple[Range, ...] = ()
    format: int = FORMAT
    multirotor: Propulsion | None = None


class Robot:
    """One description for every engine. Per-joint arrays are in the order of `joints`."""

    craft: Craft | None = None  # a multirotor's

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        source = folder / "robot.yaml"
        values = read_yaml(source)
        refuse_newer_format(values, FORMAT, "robot", source)
        file = from_mapping(RobotFile, values, source)
        self.name, self.signals, self.feet = file.name, file.signals, file.feet
        self.kind: str = file.kind
        self.tool, self.gripper, self.workspace = file.tool, file.gripper, file.workspace
        self.floating = self.kind != "arm"
        self.xml = folder / "robot.xml"
        self.model = model = compile_spec(read_spec(self.xml), self.xml)

        joints = [model.joint(i) for i in range(model.njnt) if model.jnt_type[i] != mujoco.mjtJoint.mjJNT_FREE]
        unusable = any(joint.type == mujoco.mjtJoint.mjJNT_BALL or not joint.name for joint in joints)
        if model.njnt - len(joints) != self.floating or unusable:
            base = f"a {self.kind} robot needs one" if self.floating else "an arm needs no"
            raise InputError(f"{self.xml}: {base} free joint, and named hinges or slides")
        self.joints: tuple[str, ...] = tuple(joint.name for joint in joints)
        ranges = np.array([j.range if model.jnt_limited[j.id] else (-1e6, 1e6) for j in joints]).reshape(-1, 2)
        self.joint_pos_min, self.joint_pos_max = ranges.T
        self.joint_is_hinge = model.jnt_type[int(self.floating) :] == mujoco.mjtJoint.mjJNT_HINGE
        self._check_names(file, source)

        motors = [_motor(name, file.joints, source) for name in self.joints]
        self.default_joint_pos = np.array([motor.default_pos for motor in motors])
        self.kp = np.array([motor.kp for motor in motors])
        self.kd = np.array([motor.kd for motor in motors])
        self.action_scale = np.array([motor.action_scale for motor in motors])
        self.max_torque = np.array([motor.max_torque for motor in motors])
        self.max_speed = np.array([motor.max_speed for motor in motors])
        self.backlash = np.array([motor.backlash for motor in motors])
        for name, position, (low, high) in zip(self.joints, self.default_joint_pos, ranges, strict=True):
            if not low <= position <= high:
                raise InputError(f"{source}: default_pos of {name} is {position}, outside its range {low} to {high}")

        self.rest = self.posed(self.default_joint_pos)
        # Where the soles are, seen from the base in the default pose; a foot is a sphere or is treated as one.
        self.foot_radius: Array = np.array([model.geom(name).size[0] for name in self.feet])
        self.foot_rest_pos: Array = np.array([self.rest.geom(name).xpos for name in self.feet]).reshape(-1, 3)
        self.standing_height = float(max(self.foot_radius - self.foot_rest_pos[:, 2], default=0))
        if file.multirotor is not None:
            self.craft = Craft(file.multirotor, self.rest, model, source)
            self.standing_height = self.craft.standing_height

    def files(self) -> list[Path]:
        """The description, and the meshes and included files in its folder; but not runs or hidden folders."""
        others = [*self.folder.glob(".*"), *(path.parent for path in self.folder.glob("*/**/run.json"))]
        found = (path for path in sorted(self.folder.rglob("*")) if path.suffix.lower() in MODEL_SUFFIXES)
        return [self.folder / "robot.yaml", *(path for path in found if set(others).isdisjoint(path.parents))]

    def manifest_entries(self) -> dict[str, Any]:
        """What a policy file says of its robot."""

        def listed(values: np.ndarray) -> tuple[float, ...]:
            return tuple(values.tolist())

        return {
            "kind": self.kind,
            "grippers": () if self.gripper is None else (self.gripper,),
            "joints": self.joints,
            "kp": listed(self.kp),
            "kd": listed(self.kd),
            "default_joint_pos": listed(self.default_joint_pos),
            "limits": Limits(*map(listed, (self.joint_pos_min, self.joint_pos_max, self.max_speed, self.max_torque))),
            "multirotor": self.craft and self.craft.body,
        }

    def posed(self, joint_pos: Array) -> mujoco.MjData:
        """The kinematics at `joint_pos`, with the base level at the origin."""
        data = mujoco.MjData(self.model)
        data.qpos[:] = [*((0, 0, 0, 1, 0, 0, 0) if self.floating else ()), *joint_pos]
        mujoco.mj_kinematics(self.model, data)
        mujoco.mj_comPos(self.model, data)
        return data

    def tool_joints(self) -> list[int]:
        """The joints that move the tool, from the base outwards."""
        body, carriers = self.model.site(self.tool).bodyid[0], set()
        while body:
            carriers.add(body)
            body = self.model.body_parentid[body]
        return [index for index, name in enumerate(self.joints) if self.model.joint(name).bodyid[0] in carriers]

    def _check_names(self, file: RobotFile, source: Path) -> None:
        geoms = {self.model.geom(i).name for i in range(self.model.ngeom)} - {""}
        problems = [unknown("signal", name, INPUTS) for name in file.signals if not is_input(name)]
        problems += [unknown("foot geom", name, geoms) for name in file.feet if name not in geoms]
        problems += [
            unknown("joint", pattern, self.joints)
            for pattern in file.joints
            if not any(fnmatchcase(name, pattern) for name in self.joints)
        ]
        sites = {self.model.site(i).name for i in range(self.model.nsite)} - {""}
        problems += [unknown("tool site", file.tool, sites)] * (file.tool not in (None, *sites))
        problems += [unknown("gripper joint", file.gripper, self.joints)] * (file.gripper not in (None, *self.joints))
        if problems:
            raise InputError(f"{source}: {problems[0]}")
        if (self.kind == "multirotor") != (file.multirotor is not None):
            raise InputError(f"{source}: a multirotor, and no other kind of robot, needs the entry 'multirotor'")
        if self.kind == "legged" and not (file.feet and self.joints):
            raise InputError(f"{source}: a legged robot needs feet and joints")
        if self.kind == "arm" and not (file.tool and self.tool_joints()):
            raise InputError(f"{source}: an arm needs a tool: a site that its joints move")
        if self.kind == "arm" and (len(file.workspace) != 3 or any(low >= high for low, high in file.workspace)):
            raise InputError(f"{source}: an arm needs a workspace: the lowest and highest x, y and z")


class Gym(Robot):
    """Stands in for a robot where a Gymnasium environment brings its own."""

    def __init__(self) -> None:
        self.name = self.kind = GYM
        self.signals, self.joints = ("observation",), ()

    def files(self) -> list[Path]:
        return []

    def manifest_entries(self) -> dict[str, Any]:
        return {}


def craft_of(robot: Robot) -> Craft:
    if robot.craft is None:
        raise InputError(f"{robot.name} is not a multirotor")
    return robot.craft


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
    if robot == GYM:
        return Gym()
    if isinstance(robot, str) and robot in known:
        return Robot(known[robot])
    if folder.is_dir():
        return Robot(folder)
    raise unknown("robot", robot, known)


def robot_of_policy(policy_file: Path, name: str) -> Robot | None:
    """The copy that the policy's run folder keeps, or else the built-in robot of that name."""
    if name == GYM:
        return Gym()
    kept = policy_file.parent / "robot"
    folder = kept if (kept / "robot.yaml").is_file() else builtin_robots().get(name)
    return None if folder is None else Robot(folder)
