"""Whether `robot.yaml` and `robot.xml` agree, and say all that their kind of robot needs."""

from pathlib import Path
from typing import TYPE_CHECKING

from robotrl.errors import InputError, unknown
from robotrl.robots.schema import RobotFile, matches
from robotrl.robots.shapes import named_geoms
from robotrl.runtime.signals import INPUTS, is_input

if TYPE_CHECKING:
    from robotrl.robots.description import Robot


def check_names(robot: "Robot", file: RobotFile, source: Path) -> None:
    geoms = {robot.model.geom(i).name for i in range(robot.model.ngeom)} - {""}
    problems = [unknown("signal", name, INPUTS) for name in file.signals if not is_input(name)]
    problems += [
        unknown("foot geom", name, geoms) for name in file.feet if not (name and len(named_geoms(robot.model, name)))
    ]
    problems += [unknown("wheel joint", name, robot.joints) for name in file.wheels if name not in robot.joints]
    every_joint = (*robot.joints, *robot.passive)
    problems += [
        unknown("joint", pattern, every_joint)
        for pattern in (*file.joints, *file.passive)
        if not any(matches(name, pattern) for name in every_joint)
    ]
    sites = {robot.model.site(i).name for i in range(robot.model.nsite)} - {""}
    problems += [unknown("tool site", file.tool, sites)] * (file.tool not in (None, *sites))
    problems += [unknown("gripper joint", file.gripper, robot.joints)] * (file.gripper not in (None, *robot.joints))
    if problems:
        raise InputError(f"{source}: {problems[0]}")


def check_kind(robot: "Robot", file: RobotFile, source: Path) -> None:
    if (robot.kind == "multirotor") != (file.multirotor is not None):
        raise InputError(f"{source}: a multirotor, and no other kind of robot, needs the entry 'multirotor'")
    if robot.kind == "legged" and not (file.feet and robot.joints):
        raise InputError(f"{source}: a legged robot needs feet and joints")
    if robot.kind == "wheeled" and (file.feet or not file.wheels):
        raise InputError(f"{source}: a wheeled robot needs wheels and no feet; one with wheels for feet is legged")
    if robot.kind == "arm" and file.wheels:
        raise InputError(f"{source}: an arm can have no wheels")
    if robot.kind == "arm" and not (file.tool and robot.tool_joints()):
        raise InputError(f"{source}: an arm needs a tool: a site that its joints move")
    if robot.kind == "arm" and (len(file.workspace) != 3 or any(low >= high for low, high in file.workspace)):
        raise InputError(f"{source}: an arm needs a workspace: the lowest and highest x, y and z")


def check_motors(robot: "Robot", source: Path) -> None:
    for i, name in enumerate(robot.joints):
        position, low, high = robot.default_joint_pos[i], robot.joint_pos_min[i], robot.joint_pos_max[i]
        endless = robot.joint_is_hinge[i] and not robot.model.jnt_limited[robot.joint_ids[i]]
        if robot.is_wheel[i] and not (endless and robot.wheel_radius[i]):
            raise InputError(f"{source}: the wheel {name} must be a hinge without a range, on a cylinder or sphere")
        if robot.is_wheel[i] and not robot.kd[i]:
            raise InputError(f"{source}: the wheel {name} needs a kd above 0, with which it follows its speed")
        if not low <= position <= high:
            raise InputError(f"{source}: default_pos of {name} is {position}, outside its range {low} to {high}")
