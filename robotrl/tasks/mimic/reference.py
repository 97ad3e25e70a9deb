"""All that a policy and its rewards look up for a frame, with the targets that would follow it if all went well."""

import mujoco
import numpy as np
import scipy

from robotrl.networks.motion import Frame
from robotrl.robots.description import Robot
from robotrl.robots.shapes import most_contacts
from robotrl.robots.size import hip_height
from robotrl.runtime.signals import Array
from robotrl.tasks.mimic.motion import TOUCHING, Motion
from robotrl.tasks.mimic.poses import feet_of, heading_between, pose_at, quaternions, rotations

SMOOTHING_SECONDS = 0.02  # of the torques, which come from second differences
MOST_TORQUE = 0.7  # of a motor's: a motion that asks for more is not quite physical
SOLE_REACH = 0.15  # of the hips' height: the lever by which a flat sole's moments are weighed against its forces
AHEAD_SECONDS = 0.15
CLOCK_SECONDS = (1.0, 4.0)  # periods; with the frame's number, they tell frames of one pose apart
# Of the starting heading: while the last pose is held, a drifting IMU must not twist the robot.
FORGET_SECONDS, FORGET_SECONDS_AT_REST = 60.0, 2.0


def reference_of(motion: Motion, robot: Robot, control_hz: float) -> Frame[Array]:
    """A row for each frame."""
    loops, turns, joint_pos = motion.loop_start is not None, rotations(motion.root_quat), motion.joint_pos

    def rate(changes: Array) -> Array:
        """At each frame, from the changes between them. A motion begins at rest, and ends so unless it loops."""
        before, last = np.zeros_like(changes[:1]), changes[-1:] * loops
        return np.concatenate([before, (changes[1:] + changes[:-1]) / 2, last]) * control_hz

    gyro = rate((turns[:-1].inv() * turns[1:]).as_rotvec())
    root_vel, joint_vel = (rate(np.diff(values, axis=0)) for values in (motion.root_pos, joint_pos))
    feet, soles = feet_of(robot, joint_pos, motion.root_quat)
    velocity = np.column_stack([root_vel, gyro, joint_vel])
    planted = soles + motion.root_pos[:, 2:] < TOUCHING * hip_height(robot)
    torque = _torques(motion, robot, velocity, rate(np.diff(velocity, axis=0)), planted)
    torque = scipy.ndimage.gaussian_filter1d(torque, SMOOTHING_SECONDS * control_hz, axis=0, mode="nearest")
    torque = torque.clip(-MOST_TORQUE * robot.max_torque, MOST_TORQUE * robot.max_torque)
    target = joint_pos + (torque + robot.kd * joint_vel) / np.where(robot.kp > 0, robot.kp, np.inf)
    target = np.where(robot.is_wheel, 0, target.clip(robot.joint_pos_min, robot.joint_pos_max))

    frames = len(joint_pos) - loops
    following, turn = np.arange(1, frames + 1), np.zeros(frames)
    following[-1] = frames - 1 if motion.loop_start is None else motion.loop_start
    turn[-1] = heading_between(motion.root_quat[following[-1]], motion.root_quat[-1])
    ahead = np.arange(frames)
    for _ in range(round(AHEAD_SECONDS * control_hz)):
        ahead = following[ahead]
    hands = 2 * np.pi * np.arange(frames)[:, None] / control_hz / CLOCK_SECONDS
    foot_height = feet[..., 2] + motion.root_pos[:, 2:] - robot.foot_radius
    body_vel, still = turns.inv().apply(root_vel), following == np.arange(frames)
    columns = Frame(
        joint_pos=joint_pos * ~robot.is_wheel,
        joint_vel=joint_vel,
        up=turns.inv().apply([0, 0, 1]),
        height=motion.root_pos[:, 2:],
        body_vel=body_vel,
        gyro=gyro,
        foot_height=foot_height,
        planted=planted,
        outlook=np.column_stack([np.sin(hands), np.cos(hands), body_vel[ahead], foot_height[ahead]]),
        target_change=np.diff(target, axis=0, prepend=target[:1]),
        target=target,
        next_offset=target[following] - robot.default_joint_pos,
        root_vel=root_vel,
        inverse_quat=quaternions(turns.inv()),
        turn=np.column_stack([np.cos(turn), np.sin(turn)]),
        forget=1 / (control_hz * np.where(still, FORGET_SECONDS_AT_REST, FORGET_SECONDS))[:, None],
        following=following[:, None],
    )
    return Frame(**{name: column[:frames] for name, column in vars(columns).items()})


def _torques(motion: Motion, robot: Robot, velocity: Array, acceleration: Array, planted: np.ndarray) -> Array:
    """Inverse dynamics, with the least forces on the `planted` feet that come nearest to moving the root so."""
    model, linkage, data = robot.model, robot.linkage, None
    spread = np.zeros((6 + len(robot.joints), model.nv))  # from the root and the motors to every degree of freedom
    spread[:6, :6], spread[6:] = np.eye(6), linkage.by_motor(np.eye(model.nv)).T
    levers = [SOLE_REACH * hip_height(robot) * (most_contacts(model, geoms) > 2) for geoms in robot.foot_geoms]
    torques, needed, jacobian = [], np.zeros(model.nv), np.zeros((len(levers), 6, model.nv))
    for frame, touching in enumerate(planted):
        data = pose_at(robot, motion.joint_pos[frame], motion.root_quat[frame], data)
        data.qvel, data.qacc = velocity[frame] @ spread, acceleration[frame] @ spread
        mujoco.mj_comPos(model, data)
        mujoco.mj_comVel(model, data)
        mujoco.mj_rne(model, data, 1, needed)
        for rows, geoms, lever in zip(jacobian, robot.foot_geoms, levers, strict=True):
            centre = data.geom_xpos[geoms].mean(axis=0)
            mujoco.mj_jac(model, data, rows[:3], rows[3:], centre, model.geom_bodyid[geoms[0]])
            rows[3:] *= lever
        pushes = (jacobian * touching[:, None, None]).reshape(-1, model.nv).T
        forces = np.linalg.lstsq(pushes[:6], needed[:6], rcond=1e-3)[0]
        torques.append(linkage.by_motor(needed + model.dof_armature * data.qacc - pushes @ forces))
    return np.array(torques)
