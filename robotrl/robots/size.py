"""How large a robot is, beside the built-in one of its kind on which the tasks were tuned."""

import math
from dataclasses import dataclass

import numpy as np

from robotrl.robots.description import Robot
from robotrl.runtime.signals import Array

GO2_LEG, GO2_MASS = 0.5435, 15.2
SO101_REACH, SO101_MASS = 0.477, 0.632
BURGER_RADIUS = 0.124
# Sizes come in steps of a fifth, so that two files of one robot, or a robot and its fit to a log, get equal settings.
STEPS_PER_DOUBLING = 4
# The joint speeds, in rad/s at the built-in robots' lengths, below which the tuned motions come near a motor's limit.
LEG_SPEED, ARM_SPEED = 14.0, 2.5
RIM_SPEED = 2.0  # m/s, likewise for wheels


@dataclass(frozen=True)
class Size:
    length: float = 1.0
    mass: float = 1.0
    pace: float = 1.0  # below 1 for a robot that cannot move as briskly as its length suggests


def size_of(robot: Robot) -> Size:
    if robot.kind == "legged":
        legs, rest = leg_joints(robot), robot.rest
        chains = [_span(rest.xanchor[leg], foot) for leg, foot in zip(legs, robot.foot_rest_pos, strict=True)]
        length, moving = np.mean(chains + robot.foot_radius) / GO2_LEG, [joint for leg in legs for joint in leg]
        mass, needed_speed = GO2_MASS, LEG_SPEED
    elif robot.kind == "arm":
        moving = robot.chain(robot.model.site(robot.tool).bodyid[0])
        length = _span(robot.rest.xanchor[moving], robot.rest.site(robot.tool).xpos) / SO101_REACH
        mass, needed_speed = SO101_MASS, ARM_SPEED
    else:
        return Size()
    length = _stepped(length)
    swings = np.isin(robot.joint_ids, moving) & robot.joint_is_hinge & ~robot.is_wheel
    pace = robot.max_speed[swings].min(initial=np.inf) * math.sqrt(length) / needed_speed
    rim_speed = (robot.max_speed * robot.wheel_radius)[robot.is_wheel].min(initial=np.inf)
    pace = min(1.0, pace, rim_speed / (RIM_SPEED * math.sqrt(length)))
    return Size(length, _stepped(robot.model.body_mass.sum() / mass), _stepped(pace))


def size_of_disc(radius: float) -> Size:
    """Of a wheeled robot that a disc of this radius holds."""
    return Size(_stepped(radius / BURGER_RADIUS))


def leg_joints(robot: Robot) -> list[list[int]]:
    """For each foot, the model's joints that move it and no other foot, from the hip outwards."""
    chains = [robot.chain(robot.model.geom_bodyid[geoms[0]]) for geoms in robot.foot_geoms]
    return [[joint for joint in own if sum(joint in chain for chain in chains) == 1] or own for own in chains]


def wheeled_feet(robot: Robot) -> np.ndarray:
    wheels = set(robot.joint_ids[robot.is_wheel].tolist())
    return np.array([not wheels.isdisjoint(leg[-1:]) for leg in leg_joints(robot)], bool)


def is_biped(robot: Robot) -> bool:
    """On two feet that are not wheels."""
    return len(robot.feet) == 2 and not wheeled_feet(robot).any()


def hip_height(robot: Robot) -> float:
    """Above the floor in the default pose. The base's own origin may be anywhere."""
    hips = [robot.rest.xanchor[leg[0], 2] for leg in leg_joints(robot) if leg]
    return robot.standing_height + float(np.mean(hips or 0))


def _span(anchors: Array, end: Array) -> float:
    """Stretched out, so that it is the same in any pose."""
    return float(np.linalg.norm(np.diff([*anchors, end], axis=0), axis=1).sum())


def _stepped(ratio: float) -> float:
    return 2 ** (round(math.log2(max(ratio, 1e-6)) * STEPS_PER_DOUBLING) / STEPS_PER_DOUBLING)
