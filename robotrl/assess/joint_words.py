"""Words that tell a person which joint to move, and which way."""

import mujoco
import numpy as np

from robotrl.robots.description import Robot
from robotrl.runtime.signals import Array

_DIRECTIONS = (("forward", "backward"), ("to the robot's left", "to the robot's right"), ("up", "down"))
_VIEWPOINTS = (("the front", "behind"), ("the robot's left", "the robot's right"), ("above", "below"))


def place_words(robot: Robot, joint: str) -> str:
    if not robot.feet:
        return ""
    x, y, _ = _tip(robot, joint)[1] * (len(robot.feet) > 2, 1, 1)  # a biped has no front limbs and rear ones
    words = [("front", "rear")[int(x < 0)]] * int(abs(x) > 0.05) + [("left", "right")[int(y < 0)]] * int(abs(y) > 0.02)
    return f" ({' '.join(words)})" if words else ""


def motion_words(robot: Robot, joint: str, way: int) -> str:
    """Words for moving a joint up (1) or down (-1) its range, from the default pose."""
    model, pose = robot.model, robot.rest.joint(joint)
    axis = way * pose.xaxis
    if joint == robot.gripper:
        return "Open it" if way > 0 else "Close it"
    if model.joint(joint).type == mujoco.mjtJoint.mjJNT_SLIDE:
        return f"Slide it {_word(_DIRECTIONS, axis)}"
    # Turning one way is anticlockwise from one side; name the same side both times.
    side = axis * np.sign(axis[np.argmax(abs(axis))])
    words = f"Turn it {'anticlockwise' if axis @ side > 0 else 'clockwise'} as seen from {_word(_VIEWPOINTS, side)}"
    tip, place = _tip(robot, joint)
    lever = place - pose.xanchor
    # A limb that twists about its length swings a little too, but the eye follows its toes.
    if np.linalg.norm(swing := np.cross(axis, lever)) > max(0.05, 0.5 * np.linalg.norm(lever)):
        words += f", which swings {tip} {_word(_DIRECTIONS, swing)}"
    return words


def _word(words: tuple[tuple[str, str], ...], vector: Array) -> str:
    axis = int(np.argmax(abs(vector)))
    return words[axis][int(vector[axis] < 0)]


def _tip(robot: Robot, name: str) -> tuple[str, Array]:
    """What to watch while a joint turns, and where that is in the default pose."""
    model, joint = robot.model, robot.model.joint(name)
    if robot.tool is not None and robot.joints.index(name) in robot.tool_joints():
        return "the hand", robot.rest.site(robot.tool).xpos
    chains = [robot.chain(model.geom_bodyid[geoms[0]]) for geoms in robot.foot_geoms]
    feet = [place for place, chain in zip(robot.foot_rest_pos, chains, strict=True) if joint.id in chain]
    if len(feet) == 1:
        return "a standing foot", feet[0]
    return "what it carries", robot.rest.subtree_com[joint.bodyid[0]]
