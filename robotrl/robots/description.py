"""A robot folder: `robot.xml` has the bodies and joints, `robot.yaml` the motors, sensors, feet, tool or rotors."""

from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from robotrl.errors import InputError, unknown
from robotrl.files import read_yaml, shipped
from robotrl.robots.cameras import check_cameras
from robotrl.robots.linkage import Linkage
from robotrl.robots.mjcf import compile_spec, read_spec
from robotrl.robots.multirotor import Craft
from robotrl.robots.schema import FORMAT, RobotFile
from robotrl.robots.shapes import lowest_point, named_geoms, rolling_radius, solid_geoms
from robotrl.robots.validation import check_kind, check_motors, check_names
from robotrl.runtime.manifest import Limits
from robotrl.runtime.signals import Array
from robotrl.settings import from_mapping, refuse_newer_format

GYM = "gym"
MODEL_SUFFIXES = {".xml", ".stl", ".obj", ".msh", ".png"}
UNLIMITED, ENDLESS = 1e6, 1e9  # the range of a joint that has none, and of a wheel, which turns for days


class Robot:
    """One description for every engine. Per-joint arrays are in the order of `joints`, which have motors."""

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
        self.wheels, self.randomize, self.tasks = file.wheels, file.randomize, file.tasks
        self.training, self.marks, self.cameras = file.training, file.marks, file.cameras
        self.floating = self.kind != "arm"
        self.needs_hoist = self.kind == "legged" and len(self.feet) < 3  # only a policy keeps it upright
        self.xml = folder / "robot.xml"
        self.model = model = compile_spec(read_spec(self.xml), self.xml)

        joints = [model.joint(i) for i in range(model.njnt) if model.jnt_type[i] != mujoco.mjtJoint.mjJNT_FREE]
        unusable = any(joint.type == mujoco.mjtJoint.mjJNT_BALL or not joint.name for joint in joints)
        if model.njnt - len(joints) != self.floating or unusable:
            base = f"a {self.kind} robot needs one" if self.floating else "an arm needs no"
            raise InputError(f"{self.xml}: {base} free joint, and named hinges or slides")
        check_cameras(self.cameras, self.kind, source)
        self.passive: tuple[str, ...] = tuple(joint.name for joint in joints if file.is_passive(joint.name))
        joints = [joint for joint in joints if joint.name not in self.passive]
        self.joints: tuple[str, ...] = tuple(joint.name for joint in joints)
        self.joint_ids = np.array([joint.id for joint in joints], np.intp)
        self.joint_is_hinge = model.jnt_type[self.joint_ids] == mujoco.mjtJoint.mjJNT_HINGE
        self.is_wheel = np.array([name in self.wheels for name in self.joints], bool)
        unbounded = np.where(self.is_wheel, ENDLESS, UNLIMITED)[:, None] * (-1, 1)
        ranges = np.where(model.jnt_limited[self.joint_ids, None], model.jnt_range[self.joint_ids], unbounded)
        self.joint_pos_min, self.joint_pos_max = ranges.T
        # What the tasks' radians are worth: for a slide, half of its range in metres, up to one.
        self.joint_unit = np.where(self.joint_is_hinge, 1, np.minimum(np.ptp(ranges, axis=1) / 2, 1))
        check_names(self, file, source)
        check_kind(self, file, source)

        self.motors = motors = [file.motor(name, source) for name in self.joints]
        self.default_joint_pos = np.array([motor.default_pos for motor in motors])
        self.kp = np.array([motor.kp for motor in motors])
        self.kd = np.array([motor.kd for motor in motors])
        self.action_scale = np.array([motor.action_scale for motor in motors])
        self.max_torque = np.array([motor.max_torque for motor in motors])
        self.max_speed = np.array([motor.max_speed for motor in motors])
        self.backlash = np.array([motor.backlash for motor in motors])
        self.strength = np.array([motor.strength for motor in motors])
        self.wheel_radius = np.array([rolling_radius(model, name) for name in self.joints]) * self.is_wheel
        check_motors(self, source)
        if any(value is not None for motor in motors for value in (motor.damping, motor.friction, motor.armature)):
            self.model = model = compile_spec(self.spec(), self.xml)

        self.linkage = Linkage(model, self.joints, self.passive, self.default_joint_pos)
        self.rest = rest = self.posed(self.default_joint_pos)
        # Each foot's shapes; their centre, seen from the base in the default pose; and its height above the sole.
        self.foot_geoms = tuple(named_geoms(model, name) for name in self.feet)
        centres = [rest.geom_xpos[geoms].mean(axis=0) for geoms in self.foot_geoms]
        soles = [lowest_point(model, rest, geoms) for geoms in self.foot_geoms]
        self.foot_rest_pos: Array = np.array(centres).reshape(-1, 3)
        self.foot_radius: Array = self.foot_rest_pos[:, 2] - soles
        if self.kind == "wheeled":
            soles = [lowest_point(model, rest, solid_geoms(model))]
        self.standing_height = -min(soles, default=0.0)
        if file.multirotor is not None:
            self.craft = Craft(file.multirotor, self.rest, model, source)
            self.standing_height = self.craft.standing_height

    def spec(self) -> mujoco.MjSpec:
        """robot.xml, with the damping, friction and armature that robot.yaml gives."""
        spec = read_spec(self.xml)
        for name, motor in zip(self.joints, self.motors, strict=True):
            joint = spec.joint(name)
            if motor.damping is not None:
                joint.damping[0] = motor.damping
            if motor.friction is not None:
                joint.frictionloss = motor.friction
            if motor.armature is not None:
                joint.armature = motor.armature
        return spec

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
            "needs_hoist": self.needs_hoist,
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
        if self.floating:
            data.qpos[:7] = 0, 0, 0, 1, 0, 0, 0
        self.linkage.place(data.qpos, np.asarray(joint_pos))
        mujoco.mj_kinematics(self.model, data)
        mujoco.mj_comPos(self.model, data)
        return data

    def chain(self, body: int) -> list[int]:
        """The model's hinges and slides that move a body, from the base outwards."""
        model, carriers = self.model, []
        while body:
            carriers.append(body)
            body = model.body_parentid[body]
        return np.flatnonzero(
            np.isin(model.jnt_bodyid, carriers) & (model.jnt_type != mujoco.mjtJoint.mjJNT_FREE)
        ).tolist()

    def tool_joints(self) -> list[int]:
        """Which of `joints` lie between the base and the tool, from the base outwards."""
        return np.flatnonzero(np.isin(self.joint_ids, self.chain(self.model.site(self.tool).bodyid[0]))).tolist()


class Gym(Robot):
    """Stands in for a robot where a Gymnasium environment brings its own."""

    def __init__(self) -> None:
        self.name = self.kind = GYM
        self.signals, self.joints = ("observation",), ()
        self.cameras = {}
        self.randomize, self.tasks, self.training, self.marks = {}, {}, {}, {}

    def files(self) -> list[Path]:
        return []

    def manifest_entries(self) -> dict[str, Any]:
        return {}


def craft_of(robot: Robot) -> Craft:
    if robot.craft is None:
        raise InputError(f"{robot.name} is not a multirotor")
    return robot.craft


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
