"""A robot on a floor with a PD motor at each joint, or with its rotors, as a MuJoCo model."""

from dataclasses import dataclass
from pathlib import Path

import mujoco
import numpy as np

from robotrl.errors import InputError
from robotrl.robots.actuators import add_rotors, replace_motors
from robotrl.robots.cube import CUBE, CUBE_MASS, CUBE_SIZE, LARGEST_CUBE, Cube, add_cube, settle_cube
from robotrl.robots.description import Robot
from robotrl.robots.ground import Ground
from robotrl.robots.linkage import Linkage
from robotrl.robots.mjcf import compile_spec, read_spec
from robotrl.robots.scenery import FLOOR, FLOOR_COLOURS, SKY_COLOUR, TILE_METRES, add_scenery, floor_of
from robotrl.robots.shapes import Indices, is_ball, is_solid, most_contacts
from robotrl.runtime.signals import Array

__all__ = [
    "CUBE",
    "CUBE_MASS",
    "CUBE_SIZE",
    "FLOOR",
    "FLOOR_COLOURS",
    "LARGEST_CUBE",
    "SKY_COLOUR",
    "TILE_METRES",
    "Cube",
    "Scene",
    "full_scene",
    "training_scene",
]


@dataclass(frozen=True)
class Scene:
    """Actuator i drives `robot.joints[i]`, and its control is a position target, or a wheel's speed target.

    A multirotor's controls are the thrust that each rotor gives at that moment, and then the wind's x, y and z.
    """

    robot: Robot
    model: mujoco.MjModel
    base_body: int
    base_qpos: int  # meaningless for a fixed base, as is `base_dof`
    base_dof: int
    joint_qpos: Indices
    joint_dofs: Indices
    foot_geoms: Indices  # the shape at each foot's centre: the foot itself if it is a ball, or else a marker
    linkage: Linkage
    lean: bool  # built for speed, so an engine may choose its own solver
    cube: Cube | None = None
    ground: Ground | None = None  # on the flat floor, or in its place

    @property
    def foot_contacts(self) -> int:
        """The most that the feet can make with a flat floor."""
        return sum(most_contacts(self.robot.model, geoms) for geoms in self.robot.foot_geoms)

    def place(self, qpos: Array, joint_pos: Array) -> None:
        """Write the joints, and those that follow them, into the model's `qpos`."""
        self.linkage.place(qpos, joint_pos)


def training_scene(robot: Robot, timestep: float, cube: bool = False, ground: Ground | None = None) -> Scene:
    """The fastest model of the robot: it has no shapes but its feet, or, without feet, those that can collide."""
    spec = robot.spec()
    compiled = compile_spec(spec, robot.xml)
    spec.compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_FALSE
    for body in spec.bodies[1:]:  # inertia that came from shapes must outlive them
        known = compiled.body(body.id)
        body.fullinertia = [np.nan, 0, 0, 0, 0, 0]
        body.mass, body.inertia, body.ipos, body.iquat = known.mass[0], known.inertia, known.ipos, known.iquat
        body.explicitinertial = True
    feet = {int(geom) for geoms in robot.foot_geoms for geom in geoms}
    for geom in [geom for geom in spec.geoms if not (geom.id in feet if feet else geom.contype or geom.conaffinity)]:
        spec.delete(geom)
    spec.option.timestep = timestep
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    return _finish(robot, spec, robot.xml, lean=bool(robot.feet), cube=cube, ground=ground)


def full_scene(
    robot: Robot,
    model: Path | None = None,
    scenery: bool = False,
    cube: bool = False,
    ground: Ground | None = None,
    control_hz: float | None = None,
) -> Scene:
    """The robot with all its shapes, or someone else's MJCF of it, with that file's own time step and solver.

    With `control_hz`, a time step that does not divide the control period is shortened until it does.
    """
    path = model or robot.xml
    spec = read_spec(model) if model else robot.spec()
    if control_hz is not None and spec.option.timestep > 0:
        spec.option.timestep = 1 / (control_hz * np.ceil(1 / (control_hz * spec.option.timestep) - 1e-6))
    if scenery:
        add_scenery(spec)
    return _finish(robot, spec, path, lean=False, cube=cube, ground=ground)


def _finish(robot: Robot, spec: mujoco.MjSpec, path: Path, lean: bool, cube: bool, ground: Ground | None) -> Scene:
    original = compile_spec(spec, path)
    names = {joint.name for joint in spec.joints}
    if missing := [name for name in robot.joints if name not in names]:
        raise InputError(f"{path} is not a model of {robot.name}: it has no joint {missing[0]!r}")
    base = _base(robot, original)
    base_joint = original.body_jntadr[base]
    floating = base_joint >= 0 and original.jnt_type[base_joint] == mujoco.mjtJoint.mjJNT_FREE
    if robot.floating and not floating:
        raise InputError(f"{path}: the robot is fixed to the world; give its base a <freejoint/>")
    if floating and not robot.floating:
        raise InputError(f"{path}: an arm must be fixed to the world; remove its base's free joint")

    passive = [name for name in robot.passive if name in names]
    linkage = Linkage(original, robot.joints, passive, robot.default_joint_pos)
    feet = _name_feet(robot, spec, original, int(base), linkage)
    replace_motors(robot, spec, original)
    if robot.craft:
        add_rotors(robot.craft, spec, spec.bodies[base])
    floor = floor_of(spec)
    if ground:
        ground.replace(floor, spec)
    if cube:
        add_cube(robot, spec)
    model = compile_spec(spec, path)
    model.vis.global_.bvactive = 0  # bookkeeping for a viewer that slows every step
    if robot.craft:  # or MuJoCo would not look where a world has moved the centre of mass to
        model.body_sameframe[base] = mujoco.mjtSameFrame.mjSAMEFRAME_NONE
    return Scene(
        robot=robot,
        model=model,
        base_body=int(base),
        base_qpos=int(model.jnt_qposadr[base_joint]),
        base_dof=int(model.jnt_dofadr[base_joint]),
        joint_qpos=linkage.motor_qpos,
        joint_dofs=linkage.motor_dofs,
        foot_geoms=np.array([model.geom(name).id for name in feet], np.intp),
        linkage=linkage,
        lean=lean,
        cube=settle_cube(model) if cube else None,
        ground=ground,
    )


def _base(robot: Robot, model: mujoco.MjModel) -> int:
    """The body that carries the robot's joints; without joints, the first that is free, or else the world."""
    free = model.jnt_bodyid[model.jnt_type == mujoco.mjtJoint.mjJNT_FREE]
    carried = model.joint(robot.joints[0]).bodyid if robot.joints else [*free, 0]
    return int(model.body_rootid[carried[0]])


def _name_feet(robot: Robot, spec: mujoco.MjSpec, model: mujoco.MjModel, base: int, linkage: Linkage) -> list[str]:
    """Files name feet as they like, so take the colliding shape nearest to where each foot should be."""
    data = mujoco.MjData(model)
    linkage.place(data.qpos, robot.default_joint_pos)
    mujoco.mj_kinematics(model, data)
    turn = data.xmat[base].reshape(3, 3)
    from_base = (data.geom_xpos - data.xpos[base]) @ turn
    solid = (model.body_rootid[model.geom_bodyid] == base) & is_solid(model)
    shapes, names = {geom.id: geom for geom in spec.geoms}, []
    for number, (own, centre) in enumerate(zip(robot.foot_geoms, robot.foot_rest_pos, strict=True), 1):
        distance = np.linalg.norm(from_base - robot.rest.geom_xpos[own[0]], axis=1)
        nearest = int(np.where(solid, distance, np.inf).argmin())
        foot, body = shapes[nearest], data.body(model.geom_bodyid[nearest])
        if not is_ball(robot.model, own):
            place = (data.xpos[base] + turn @ centre - body.xpos) @ body.xmat.reshape(3, 3)
            foot = foot.parent.add_geom(size=[1e-3] * 3, pos=place, contype=0, conaffinity=0, group=5, mass=0)
            spec.compiler.discardvisual = False
        foot.name = foot.name or f"robotrl_foot_{number}"
        names.append(foot.name)
    return names
