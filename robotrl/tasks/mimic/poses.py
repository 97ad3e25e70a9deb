"""A legged robot in one pose after another: how it is turned, and where its feet are. Quaternions are w, x, y, z."""

import math

import mujoco
import numpy as np
import scipy  # which loads its parts on first use: every training imports this module

from robotrl.robots.description import Robot
from robotrl.robots.shapes import lowest_point
from robotrl.runtime.signals import Array


def feet_of(robot: Robot, joint_pos: Array, quat: Array) -> tuple[Array, Array]:
    """With the root at the origin: each foot's centre, [frames, feet, 3], and the height of each sole."""
    centres, soles, data = [], [], None
    for angles, turn in zip(joint_pos, quat, strict=True):
        data = pose_at(robot, angles, turn, data)
        centres.append([data.geom_xpos[geoms].mean(axis=0) for geoms in robot.foot_geoms])
        soles.append([lowest_point(robot.model, data, geoms) for geoms in robot.foot_geoms])
    return np.array(centres), np.array(soles)


def pose_at(robot: Robot, joint_pos: Array, quat: Array, data: mujoco.MjData | None) -> mujoco.MjData:
    data = data or mujoco.MjData(robot.model)
    data.qpos[:7] = 0, 0, 0, *quat
    robot.linkage.place(data.qpos, joint_pos)
    mujoco.mj_kinematics(robot.model, data)
    return data


def rotations(quat: Array) -> "scipy.spatial.transform.Rotation":
    return scipy.spatial.transform.Rotation.from_quat(np.roll(quat, -1, axis=-1))


def quaternions(turns: "scipy.spatial.transform.Rotation") -> Array:
    return np.roll(turns.as_quat(), 1, axis=-1)


def heading_between(first: Array, second: Array) -> float:
    """The turn about the vertical that brings one orientation nearest to another."""
    w, _, _, z = quaternions(rotations(second) * rotations(first).inv())
    return 2 * math.atan2(z, w)
