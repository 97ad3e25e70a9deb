"""Whether the file, the robot's description and the profile agree. Nothing moves here."""

import dataclasses
import math

import numpy as np

from robotrl.assess.check.rig import Finding, Rig, Subject
from robotrl.drivers import driver_for, find_driver, require_known
from robotrl.errors import InputError
from robotrl.robots.description import Robot, builtin_robots, load_robot
from robotrl.robots.drive import drive_of
from robotrl.runtime.driver import Setup
from robotrl.runtime.joints import Joints
from robotrl.runtime.manifest import Chassis, Manifest, Multirotor
from robotrl.runtime.policy import Policy
from robotrl.runtime.signals import SURROUNDINGS, USER_INPUTS, is_picture
from robotrl.runtime.wheeled.supervisor import limited

ROUNDING = 0.01  # by which a limit in the file may pass the description's: radians, or a share of a speed or torque
TRAITS = ("sends_gains", "accepts", "takes_throttle", "takes_pose")


def judge_robot(policy: Policy, robot: Robot | None) -> Finding:
    manifest = policy.manifest
    if robot is None:
        problem = f"the policy is for the robot {manifest.robot!r}, which is not built in: give its folder with --robot"
    elif robot.name != manifest.robot:
        problem = f"the policy is for the robot {manifest.robot!r}, not {robot.name!r}"
    elif strangers := [name for name in manifest.joints if name not in robot.joints]:
        problem = f"the policy is for the robot {robot.name!r}, which has no joint {strangers[0]!r}"
    elif idle := [name for name in robot.joints if name not in manifest.joints and "base_twist" not in policy.outputs]:
        problem = f"the policy does not command the joint {idle[0]!r} of {robot.name}"
    elif lacking := [name for name in policy.inputs if not _is_supplied(name, policy, robot)]:
        lack = f"{robot.name} has no such signal"
        if is_picture(lacking[0]) and robot.cameras:
            lack = f"the simulated {robot.name} has only the cameras {', '.join(robot.cameras)}: add it to robot.yaml"
        return Finding("robot", False, f"the policy reads {lacking[0]}, and {lack}")
    elif mismatch := _other_kind(manifest, robot):
        return Finding("robot", False, mismatch)
    else:
        motors = f"{robot.craft.rotors} rotors" if robot.craft else f"{len(robot.joints)} joints"
        return Finding("robot", True, f"{robot.name} has the policy's {motors} and all its signals")
    for other in [*([robot] if robot else []), *map(load_robot, builtin_robots())]:
        if other.name != manifest.robot and other.joints and set(other.joints) == set(manifest.joints):
            return Finding("robot", False, f"{problem}; its joints are those of {other.name}, so the name may be wrong")
    return Finding("robot", False, problem)


def _is_supplied(name: str, policy: Policy, robot: Robot) -> bool:
    if is_picture(name) and robot.kind == "arm":
        is_described = bool(robot.cameras) and name.partition("_")[2] in ("", *robot.cameras)
        return is_described or name in policy.manifest.cameras
    return name in _supplied(robot)


def _supplied(robot: Robot) -> set[str]:
    return {*USER_INPUTS, *SURROUNDINGS, *robot.signals, *["object_pos"] * (robot.kind == "arm")}


def _other_kind(manifest: Manifest, robot: Robot) -> str:
    """The supervisor learns from the manifest alone how to guard and to stop a robot."""
    if (kind := "multirotor" if manifest.multirotor else manifest.kind or "legged") != robot.kind:
        return f"the policy would be supervised as the kind {kind!r}, and {robot.name} is of the kind {robot.kind!r}"
    if (
        robot.craft
        and (rotors := len(manifest.multirotor.rotor_pos) if manifest.multirotor else 0) != robot.craft.rotors
    ):
        return f"the policy describes {rotors} rotors, and {robot.name} has {robot.craft.rotors}"
    if robot.gripper and robot.gripper not in manifest.grippers:
        return f"the policy does not name {robot.gripper!r} among its grippers, so a stop would loosen the grip"
    return ""


def judge_profile(subject: Subject) -> Finding:
    """By opening the control loop, so that whatever `robotrl run` would refuse of these two is refused here."""
    subject.simulator(start="standing")  # an unusable model is bad input, not a verdict
    try:
        require_known(subject.profile.driver)
        if len(subject.policy.manifest.command_ranges.get("velocity_command", range(3))) != 3:
            raise InputError("the policy's command_ranges.velocity_command must have three ranges")
        if subject.robot.needs_hoist and not subject.profile.hoists(subject.policy.manifest):
            raise InputError(f"{subject.robot.name} cannot stand without its policy, so the profile needs hoist: true")
        Rig(subject, start="standing", traits=_traits(subject)).loop.close()
    except InputError as error:
        return Finding("profile", False, str(error))
    return Finding("profile", True, "the control loop accepts the policy with this profile")


def _traits(subject: Subject) -> dict[str, object]:
    """What the profile's driver can carry, as far as its class tells. It need not be usable on this computer."""
    try:
        find_driver(subject.profile.driver)
    except InputError:
        return {}
    setup, name = Setup.for_policy(subject.policy, subject.profile), subject.profile.driver
    try:
        kind = driver_for(setup)
    except InputError as error:
        raise InputError(f"the driver {name!r} is not for a robot of the kind {subject.robot.kind!r}") from error
    return {name: getattr(kind, name) for name in TRAITS if hasattr(kind, name)}


def judge_limits(subject: Subject) -> Finding:
    """The supervisor enforces the limits of the file and the profile, so they must be within the robot's."""
    if subject.robot.craft and (body := subject.policy.manifest.multirotor):
        return _judge_body(body, subject.robot.craft.body, subject.robot.name)
    if subject.drives and (chassis := subject.policy.manifest.chassis):
        return _judge_chassis(limited(chassis, subject.profile.driving), subject.robot)
    robot, joints = subject.robot, Joints(subject.policy.manifest, subject.profile)
    order = [robot.joints.index(name) for name in joints.names]
    for label, enforced, real, outward, slack in (
        ("lowest position", joints.low, robot.joint_pos_min[order], -1, ROUNDING),
        ("highest position", joints.high, robot.joint_pos_max[order], 1, ROUNDING),
        ("top speed", joints.max_speed, robot.max_speed[order], 1, ROUNDING * joints.max_speed),
        ("torque limit", joints.max_torque, robot.max_torque[order], 1, ROUNDING * joints.max_torque),
    ):
        for i in np.flatnonzero(outward * (enforced - real) > slack):
            stated = f"the {label} of {joints.names[i]} is {enforced[i]:g} for the policy"
            return Finding("limits", False, f"{stated}, and {real[i]:g} on {robot.name}")
    return Finding("limits", True, "positions, speeds and torques are limited to the robot's")


def _judge_body(stated: Multirotor, real: Multirotor, name: str) -> Finding:
    """The supervisor limits commands, and lands, by the file's account of the vehicle."""
    for label, value in dataclasses.asdict(real).items():
        mine, its = np.ravel(getattr(stated, label)), np.ravel(value)
        excess = mine - its if label == "max_body_rate" else np.abs(mine - its)
        for i in np.flatnonzero(excess > ROUNDING * np.abs(its).max()):
            return Finding("limits", False, f"{label} has {mine[i]:g} for the policy, and {its[i]:g} on {name}")
    return Finding("limits", True, "the mass, inertia, rotors and body rates are the robot's")


def _judge_chassis(stated: Chassis, robot: Robot) -> Finding:
    """The supervisor keeps this disc clear."""
    drive = drive_of(robot)
    for label, outward in (("radius", -1), ("max_speed", 1), ("max_turn_rate", 1)):
        mine, its = getattr(stated, label), getattr(drive, label)
        if outward * (mine - its) > ROUNDING * its:
            return Finding("limits", False, f"{label} is {mine:g} for the policy, and {its:.3g} on {robot.name}")
    return Finding("limits", True, "the disc that is kept clear holds the robot, and speeds are limited to its wheels'")


def trained_rate(manifest: Manifest) -> float | None:
    rate = manifest.task_settings.get("control_hz")
    return float(rate) if isinstance(rate, int | float) and 1 <= rate <= 10_000 else None


def judge_rate(manifest: Manifest) -> Finding:
    trained, stated = trained_rate(manifest), f"the control rate is {manifest.control_hz:g} Hz"
    if trained is None:
        return Finding("rate", True, f"{stated}; the file does not say at which it was trained")
    if math.isclose(trained, manifest.control_hz, rel_tol=1e-6):
        return Finding("rate", True, f"{stated}, as in training")
    return Finding("rate", False, f"{stated}, and the policy was trained at {trained:g} Hz")
