"""A base that steers by the speeds of its left and right wheels."""

from dataclasses import dataclass

import numpy as np

from robotrl.errors import InputError
from robotrl.robots.description import Robot
from robotrl.robots.shapes import outline
from robotrl.runtime.signals import Array

SQUARE = 0.99  # the least share of an axle that points sideways


@dataclass(frozen=True, eq=False)
class Drive:
    """A twist is the forward speed and the yaw rate of the axle's middle."""

    speeds: Array  # [2, joints]: from a twist to each wheel's radians per second
    twists: Array  # [joints, 2]: the reverse
    axle: Array  # its middle's x and y in the base's frame
    half_track: float
    radius: float  # of the disc about the axle's middle that holds the whole robot
    lidar_height: float  # above the floor
    max_speed: float  # of a wheel's rim
    lag: Array  # [joints]: seconds in which a wheel that moves its share of the robot follows a new speed

    @property
    def max_turn_rate(self) -> float:
        return self.max_speed / self.half_track


def drive_of(robot: Robot) -> Drive:
    if robot.kind != "wheeled":
        raise InputError(f"{robot.name} is not a wheeled robot")
    model, rest, wheels = robot.model, robot.rest, robot.is_wheel
    ids, radius = robot.joint_ids[wheels], robot.wheel_radius[wheels]
    places = rest.xipos[model.jnt_bodyid[ids], :2]
    axle, sideways = places.mean(axis=0), rest.xaxis[ids, 1]
    across = places[:, 1] - axle[1]
    steered = any(np.isin(robot.chain(model.jnt_bodyid[joint])[:-1], robot.joint_ids).any() for joint in ids)
    if steered or (abs(sideways) < SQUARE).any() or np.ptp(across) < radius.max() / 2:
        raise InputError(f"{robot.name} cannot turn on the spot: it needs unsteered wheels on its left and its right")
    speeds, lag = np.zeros((2, len(wheels))), np.ones(len(wheels))
    speeds[:, wheels] = np.array([np.ones_like(across), -across]) * np.sign(sideways) / radius
    inertia = model.body_mass.sum() * radius**2 / len(ids) + model.dof_M0[model.jnt_dofadr[ids]]
    lag[wheels] = inertia / (robot.kd * robot.strength)[wheels]
    corners = outline(model, rest)
    return Drive(
        speeds=speeds,
        twists=np.linalg.pinv(speeds),
        axle=axle,
        half_track=float(abs(across).max()),
        radius=round(float(np.linalg.norm(corners[:, :2] - axle, axis=1).max()), 3),
        lidar_height=float(corners[:, 2].max() + robot.standing_height),
        max_speed=round(float((robot.max_speed[wheels] * radius).min()), 3),
        lag=lag,
    )
