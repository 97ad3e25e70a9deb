"""Does a robot stand when it is dropped on the floor, with its motors holding the start pose? Does an arm hold it?"""

import copy
from dataclasses import dataclass

import mujoco
import numpy as np

from robotrl.robots.scene import Scene
from robotrl.robots.size import hip_height
from robotrl.runtime.signals import Array

SECONDS = 3.0
HEIGHT = 0.05  # of the standing height
MOST_TILT, MOST_SAG = 0.25, 0.1  # radians; of the base, and of an arm's joint
MOST_SINKING = 0.25  # of the hips' height
IMMOVABLE = 1e7  # kg, or kg m²
RESTLESS = 0.5  # rad/s or m/s, of anything at the end


@dataclass(frozen=True)
class Drop:
    passed: bool
    verdict: str
    held_upright: bool  # since only a policy can balance it, as on two wheels
    height: float
    tilt: float
    sag: float  # of the joint that is furthest from its target


def drop(scene: Scene) -> Drop:
    if scene.robot.floating and _must_balance(scene):
        return _drop(scene, held=True)
    free = _drop(scene, held=False)
    # Ankles may be too weak to balance a biped by their stiffness alone, and it can still learn to walk.
    return _drop(scene, held=True) if free.tilt > MOST_TILT and len(scene.robot.feet) == 2 else free


def _drop(scene: Scene, held: bool) -> Drop:
    robot, model, data = scene.robot, scene.model, _start(scene)
    if held:  # as if on a vertical rail
        model = copy.copy(model)
        model.dof_armature[[0, 1, 3, 4, 5]] = IMMOVABLE
    mujoco.mj_step(model, data, round(SECONDS / model.opt.timestep))
    mujoco.mj_forward(model, data)
    errors = abs(data.qpos[scene.joint_qpos] - robot.default_joint_pos) * ~robot.is_wheel
    height, sag = float(data.xpos[scene.base_body, 2]), float(errors.max(initial=0))
    tilt = float(np.arccos(data.xmat[scene.base_body, 8].clip(-1, 1))) * robot.floating
    feet = set(model.geom_bodyid[scene.foot_geoms].tolist())
    grounded = sorted(set(model.geom_bodyid[data.contact.geom.ravel()].tolist()) - {0, *feet}) if feet else []

    if data.warning[mujoco.mjtWarning.mjWARN_BADQACC].number:
        fault = "its simulation blows up: check the inertias, or raise --armature"
    elif not robot.floating and sag > MOST_SAG:
        fault = f"{robot.joints[errors.argmax()]!r} sags by {sag:.2f}: check its max_torque and kp"
    elif tilt > MOST_TILT:
        fault = f"it tips over by {np.degrees(tilt):.0f} degrees: check the feet and the start pose"
    elif feet and robot.standing_height - height > MOST_SINKING * hip_height(robot):
        fault = f"it sinks to {height:.3f} m from {robot.standing_height:.3f}: check max_torque and kp"
    elif grounded:
        fault = f"{model.body(grounded[0]).name!r} lies on the floor: check the feet and the start pose"
    elif not held and abs(data.qvel[[*range(6 * robot.floating), *scene.joint_dofs]]).max() > RESTLESS:
        fault = "it does not come to rest: check its solid shapes, kp and kd"
    else:
        fault = ""
    failure = f"It does not {'stand' if robot.floating else 'hold its pose'}: {fault}."
    verdict = failure if fault else _success(robot.floating, held, height, tilt, sag)
    return Drop(passed=not fault, verdict=verdict, held_upright=held, height=height, tilt=tilt, sag=sag)


def start_qpos(scene: Scene) -> Array:
    """In the start pose, just touching the floor."""
    qpos = scene.model.qpos0.copy()
    scene.place(qpos, scene.robot.default_joint_pos)
    if scene.robot.floating:
        qpos[:7] = 0, 0, scene.robot.standing_height, 1, 0, 0, 0
    return qpos


def _start(scene: Scene) -> mujoco.MjData:
    data = mujoco.MjData(scene.model)
    data.qpos[:], data.ctrl[: len(scene.robot.joints)] = start_qpos(scene), scene.robot.default_joint_pos
    if scene.robot.floating:
        data.qpos[2] += HEIGHT * abs(scene.robot.standing_height)
    return data


def _must_balance(scene: Scene) -> bool:
    """Pressed a little into the floor, it touches only along a line."""
    data = mujoco.MjData(scene.model)
    data.qpos[:] = start_qpos(scene)
    data.qpos[2] -= 0.005 * scene.model.stat.extent
    mujoco.mj_fwdPosition(scene.model, data)
    touching = data.contact.pos[:, :2]
    if scene.robot.craft or not len(touching):
        return False
    spread = np.linalg.eigvalsh(np.cov(touching.T, bias=True))[0]
    return bool(spread < (0.02 * scene.model.stat.extent) ** 2)


def _success(floating: bool, held: bool, height: float, tilt: float, sag: float) -> str:
    if not floating:
        return f"It holds its pose, within {sag:.3f} rad."
    if held:
        return f"Only a policy can balance it. Held upright, it stands with its base at {height:.3f} m."
    return f"Dropped on the floor, it stands with its base at {height:.3f} m, tilted by {np.degrees(tilt):.1f} degrees."
