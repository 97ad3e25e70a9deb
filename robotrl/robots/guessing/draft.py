"""All the guesses for one kind of robot, in the order in which they depend on each other."""

import glob
import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from robotrl.errors import InputError
from robotrl.robots.description import builtin_robots
from robotrl.robots.guessing.choices import Choices, Findings, matching, span
from robotrl.robots.guessing.feet import find_feet, sole_of
from robotrl.robots.guessing.hand import TOOL, find_hand
from robotrl.robots.guessing.motors import Tuner, known_limits
from robotrl.robots.guessing.outlines import fit_solids
from robotrl.robots.guessing.rotors import fit_rotors
from robotrl.robots.guessing.skeleton import Skeleton
from robotrl.robots.guessing.stance import Leg, find_legs, stand
from robotrl.robots.guessing.wheels import find_wheels, mark_skids
from robotrl.robots.guessing.workspace import Reacher, find_workspace
from robotrl.robots.reading import Model
from robotrl.runtime.signals import Array

JOINTS, IMU, ODOMETRY = ["joint_pos", "joint_vel"], ["imu_quat", "imu_gyro"], ["base_pos", "base_vel"]
GRIP_SUBSTEPS = 8
LIDAR = re.compile("scan|lidar|laser|hokuyo|velodyne", re.IGNORECASE)
SIGNALS = {"legged": JOINTS + IMU, "arm": JOINTS, "wheeled": JOINTS + IMU + ODOMETRY, "multirotor": IMU + ODOMETRY}
MOTOR_KEYS = ("kp", "kd", "action_scale", "max_torque", "max_speed")
JOINT_CHOICES = ("passive", "pose", "armature", "damping", "friction", *MOTOR_KEYS)
CHOICES = {
    "legged": ("feet", "wheels", *JOINT_CHOICES),
    "arm": ("tool", "gripper", "workspace", *JOINT_CHOICES),
    "wheeled": ("wheels", *JOINT_CHOICES),
    "multirotor": ("rotors", "max_thrust"),
}


@dataclass
class Draft:
    skeleton: Skeleton
    choices: Choices
    findings: Findings
    entries: dict[str, Any]  # of robot.yaml, but for `joints`
    joints: dict[str, dict[str, float]] = field(default_factory=dict)


def draft_robot(source: Model, kind: str, choices: Choices) -> Draft:
    for flag in {flag for flags in CHOICES.values() for flag in flags} - set(CHOICES[kind]):
        if getattr(choices, flag) != getattr(Choices, flag):
            raise InputError(f"--{flag.replace('_', '-')} does not go with --kind {kind}")
    skeleton = Skeleton(source, floating=kind != "arm", rigid=kind == "multirotor")
    name = choices.name or re.sub(r"[^\w.-]+", "_", source.name).strip("_.-")[:60] or "robot"
    entries = {"format": 1, "name": name, "kind": kind, "signals": SIGNALS[kind]}
    draft = Draft(skeleton, choices, Findings(notices=list(source.notices)), entries)
    if name in builtin_robots():
        draft.findings.notices.append(f"a built-in robot is also called {name}, and shares its profiles: see --name")
    if fitted := fit_solids(skeleton.links):
        draft.findings.notices.append(f"boxes and capsules were fitted as the solid shapes of {fitted} links")
    if kind == "wheeled":
        _lidar(draft, source)
    if kind == "multirotor":
        if source.drives:
            draft.findings.notices.append(f"its {len(source.drives)} joints are made rigid, since it flies as one body")
        entries["multirotor"] = fit_rotors(skeleton.root, choices, draft.findings)
        return draft
    if choices.passive is None:
        skeleton.passive = {index for index, name in enumerate(skeleton.names) if source.drives[name].actuated is False}
    for pattern in choices.passive or ():
        skeleton.passive |= set(map(skeleton.names.index, matching(pattern, skeleton.names)))
    if not skeleton.motors():
        raise InputError(f"{name} has no joint with a motor, so it cannot be of the kind {kind}")
    skeleton.neutral = _with_flag(draft, skeleton.neutral)
    {"legged": _legged, "arm": _arm, "wheeled": _wheeled}[kind](draft)
    return draft


def _legged(draft: Draft) -> None:
    skeleton, choices, findings = draft.skeleton, draft.choices, draft.findings
    wheels = _wheels(draft)
    feet = find_feet(skeleton, choices.feet, wheels)
    draft.entries["feet"] = [foot.shape.name for foot in feet]
    if not choices.feet:
        findings.guesses["feet"] = ", ".join(draft.entries["feet"])
    legs = find_legs(skeleton, feet, wheels)
    pose = _posed(draft, stand(skeleton, legs, known_limits(skeleton, choices, "max_torque")))
    floors = np.array([sole_of(skeleton, foot)[2] for foot in feet])
    floor = float(floors.min())
    height = float(np.mean([leg.hip[2] for leg in legs] or 0)) - floor
    if height <= max(foot.clearance for foot in feet):
        raise InputError("the feet are not below the hips: the model must be drawn with z up; or give --feet or --pose")
    if np.ptp(floors) > 0.02 * height:
        findings.notices.append(f"the feet are {100 * np.ptp(floors):.1f} cm from level in the start pose: give --pose")
    findings.guesses["pose"] = f"the hips {height:.3f} m above the floor, with the feet under them"
    # A shape round an ankle is larger than the ankle, and would scrape the floor where the real one does not.
    shapes, clear = [foot.shape for foot in feet], floor + max(0.02 * height, 0.3 * feet[0].clearance)
    for link in skeleton.links[1:]:
        link.solids = [shape for shape in link.solids if shape in shapes or skeleton.lowest(link, shape) > clear]
    _tune(draft, pose, legs, wheels, height)


def _wheeled(draft: Draft) -> None:
    wheels = _wheels(draft)
    if not wheels:
        raise InputError("found no wheel, which is a round link on a joint without limits: name them with --wheels")
    pose = _posed(draft, draft.skeleton.neutral)
    for link in mark_skids(draft.skeleton, wheels):
        draft.findings.notices.append(
            f"a shape of {link!r} reaches the floor, and is taken as a caster without friction"
        )
    _tune(draft, pose, [], wheels, max(wheels.values()))


def _lidar(draft: Draft, source: Model) -> None:
    names = [*(body.name for body in source.spec.bodies), *source.frames]
    if found := [name for name in names if LIDAR.search(name)]:
        draft.entries["signals"] = [*draft.entries["signals"], "scan"]
        draft.findings.notices.append(
            f"{found[0]!r} is taken as a lidar that sees all round, and gives the signal scan"
        )
    else:
        draft.findings.notices.append("no link is named as a lidar: if it has one, add scan to signals in robot.yaml")


def _arm(draft: Draft) -> None:
    skeleton, choices, findings = draft.skeleton, draft.choices, draft.findings
    hand = find_hand(skeleton, choices, findings)
    skeleton.compile()
    arm = Reacher(skeleton, hand)
    if choices.workspace is None:
        box, pose, manner = find_workspace(arm)
        extent = ", ".join(f"{axis} {low:g} to {high:g}" for axis, (low, high) in zip("xyz", box, strict=True))
        findings.guesses["workspace"] = f"{extent} m" + (manner and f", all within reach {manner}")
        covered = bool(manner)
    else:
        box = np.reshape(choices.workspace, (3, 2))
        if (box[:, 0] >= box[:, 1]).any():
            raise InputError("--workspace takes the lowest and then the highest of each of x, y and z")
        pose = arm.start_pose(box)
        covered = arm.covers(pose, box, pointing=False)
    if not covered:
        findings.notices.append("the tool cannot reach all of the workspace, so a task will miss some of its goals")
    pose = _posed(draft, pose)
    findings.guesses["pose"] = "the tool at {:.2f}, {:.2f}, {:.2f} m".format(*arm.tool().round(2) + 0.0)
    for link in skeleton.links[1:]:  # a shoulder may be drawn sunk into the table, where it would stick
        if link not in hand.link.tree():
            link.solids = [shape for shape in link.solids if skeleton.lowest(link, shape) > 1e-3]
    draft.entries |= {"workspace": box.tolist(), "tool": TOOL}
    if hand.gripper is not None:
        draft.entries["gripper"] = skeleton.names[hand.gripper]
        draft.entries["tasks"] = {"pick": {"substeps": GRIP_SUBSTEPS}}
    _tune(draft, pose, [], {}, arm.reach)


def _wheels(draft: Draft) -> dict[int, float]:
    wheels = find_wheels(draft.skeleton, draft.choices.wheels)
    if wheels:
        draft.entries["wheels"] = [draft.skeleton.names[joint] for joint in wheels]
        if draft.choices.wheels is None:
            radius = span(list(wheels.values()))
            draft.findings.guesses["wheels"] = f"{', '.join(draft.entries['wheels'])}, of radius {radius} m"
    return wheels


def _with_flag(draft: Draft, pose: Array) -> Array:
    skeleton, pose = draft.skeleton, pose.copy()
    for name, position in draft.choices.per_joint("pose", skeleton.names).items():
        index = skeleton.names.index(name)
        low, high = skeleton.joints[index].range or (-np.inf, np.inf)
        if not low <= position <= high:
            raise InputError(f"--pose puts {name!r} at {position:g}, outside its range {low:g} to {high:g}")
        pose[index] = position
    return pose


def _posed(draft: Draft, pose: Array) -> Array:
    """The start pose as it is written, in which the skeleton is left."""
    skeleton = draft.skeleton
    pose = np.where(skeleton.unit < 1, pose.round(4), pose.round(2)) + 0.0
    inward = np.ceil(skeleton.low * 1e4) / 1e4, np.floor(skeleton.high * 1e4) / 1e4
    pose = _with_flag(draft, pose.clip(*inward))
    skeleton.compile()
    skeleton.pose(pose)
    for one, other in skeleton.overlaps()[:3]:
        draft.findings.notices.append(f"{one!r} passes through {other!r} in the start pose: give another with --pose")
    return pose


def _tune(draft: Draft, pose: Array, legs: list[Leg], wheels: dict[int, float], height: float) -> None:
    skeleton, findings = draft.skeleton, draft.findings
    tuner, motors = Tuner(skeleton, draft.choices, findings), skeleton.motors()
    tuner.tune(legs, wheels, height)
    settings = {"default_pos": pose} | tuner.values
    keys = ("default_pos", *MOTOR_KEYS)
    draft.joints = {skeleton.names[joint]: {key: float(settings[key][joint]) for key in keys} for joint in motors}
    if passive := [name for index, name in enumerate(skeleton.names) if index not in motors]:
        draft.entries["passive"] = [glob.escape(name) for name in passive]
    if draft.choices.passive is None and (unpowered := sorted(skeleton.passive - set(skeleton.followers))):
        findings.guesses["passive"] = ", ".join(skeleton.names[joint] for joint in unpowered)
    if skeleton.loops:
        findings.notices.append("the start pose and the gains take no account of its closed loops: check them")
    if len({*settings["max_torque"][motors], *settings["max_speed"][motors]}) == 1:
        limit = settings["max_speed"][motors[0]]
        findings.notices.append(
            f"every torque and speed limit is {limit:g}, as exporters leave them: check your motors"
        )
