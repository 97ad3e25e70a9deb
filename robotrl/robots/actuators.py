"""A scene's actuators: a PD motor at each joint, or a multirotor's rotors and its drag."""

import mujoco
import numpy as np

from robotrl.robots.description import Robot
from robotrl.robots.multirotor import Craft


def replace_motors(robot: Robot, spec: mujoco.MjSpec, original: mujoco.MjModel) -> None:
    """Under the Euler integrator this is the PD law that a motor board runs, once every time step."""
    for element in [*spec.keys, *spec.sensors, *spec.actuators]:
        spec.delete(element)
    for i, name in enumerate(robot.joints):
        strength = robot.strength[i]
        limit = strength * min(robot.max_torque[i], _torque_limit(original, original.joint(name).id))
        motor = spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        if robot.is_wheel[i]:
            motor.set_to_velocity(kv=strength * robot.kd[i])
        else:
            motor.set_to_position(kp=strength * robot.kp[i], kv=strength * robot.kd[i])
        motor.gear[0], motor.ctrllimited, motor.forcelimited, motor.forcerange = 1, False, True, (-limit, limit)


def _torque_limit(model: mujoco.MjModel, joint: int) -> float:
    """What the file's own actuator allows at this joint."""
    limits = [np.inf]
    for i in np.flatnonzero(
        (model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT) & (model.actuator_trnid[:, 0] == joint)
    ):
        gear = abs(model.actuator_gear[i, 0])
        if model.actuator_forcelimited[i]:
            limits.append(gear * model.actuator_forcerange[i, 1])
        if model.actuator_ctrllimited[i] and model.actuator_biastype[i] == mujoco.mjtBias.mjBIAS_NONE:
            limits.append(gear * model.actuator_gainprm[i, 0] * model.actuator_ctrlrange[i, 1])
    return float(min(limits))


def add_rotors(craft: Craft, spec: mujoco.MjSpec, base: mujoco.MjsBody) -> None:
    for number, (place, yaw) in enumerate(zip(craft.body.rotor_pos, craft.body.rotor_yaw, strict=True), 1):
        site = base.add_site(name=f"robotrl_rotor_{number}", pos=place, group=5)
        rotor = spec.add_actuator(target=site.name, trntype=mujoco.mjtTrn.mjTRN_SITE)
        rotor.set_to_motor()
        rotor.gear, rotor.ctrllimited, rotor.forcelimited = [0, 0, 1, 0, 0, yaw], False, False
    base.simple = False  # or MuJoCo would keep the compiled inertia, whatever mass a world is given
    free = base.joints[0]
    free.name = free.name or "robotrl_base"
    for axis in np.eye(6)[:3]:  # drag is a velocity servo whose target is the wind
        air = spec.add_actuator(target=free.name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        air.set_to_velocity(kv=craft.propulsion.drag)
        air.gear, air.ctrllimited, air.forcelimited = axis, False, False
