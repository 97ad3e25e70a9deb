"""A robot on a floor with a PD motor at each joint, or with its rotors, as a MuJoCo model."""

from dataclasses import dataclass
from pathlib import Path

import mujoco
import numpy as np

from robotrl.errors import InputError
from robotrl.robots.description import Robot
from robotrl.robots.ground import Ground
from robotrl.robots.linkage import Linkage
from robotrl.robots.mjcf import compile_spec, read_spec
from robotrl.robots.multirotor import Craft
from robotrl.robots.shapes import Indices, is_ball, most_contacts
from robotrl.runtime.signals import Array

FLOOR = "robotrl_floor"
FLOOR_COLOURS = ((0.42, 0.5, 0.6), (0.34, 0.42, 0.52))
SKY_COLOUR = (0.86, 0.9, 0.95)
TILE_METRES = 0.5
CUBE = "robotrl_cube"
CUBE_SIZE, CUBE_MASS = 0.026, 0.03  # where they are not randomised
LARGEST_CUBE = 0.05  # metres along an edge


@dataclass(frozen=True)
class Cube:
    """Where a scene's model keeps its cube."""

    body: int
    geom: int
    qpos: int
    dof: int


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
        _add_scenery(spec)
    return _finish(robot, spec, path, lean=False, cube=cube, ground=ground)


def _add_scenery(spec: mujoco.MjSpec) -> None:
    """A tiled floor, a sky and one sun, for pictures."""
    light_tile, dark_tile = FLOOR_COLOURS
    texture, builtin = mujoco.mjtTexture, mujoco.mjtBuiltin
    spec.add_texture(
        name=FLOOR,
        type=texture.mjTEXTURE_2D,
        builtin=builtin.mjBUILTIN_CHECKER,
        width=128,
        height=128,
        rgb1=light_tile,
        rgb2=dark_tile,
    )
    spec.add_texture(
        name="robotrl_sky",
        type=texture.mjTEXTURE_SKYBOX,
        builtin=builtin.mjBUILTIN_FLAT,
        width=8,
        height=48,
        rgb1=SKY_COLOUR,
        rgb2=SKY_COLOUR,
    )
    tiles = spec.add_material(name=FLOOR, texuniform=True, texrepeat=[1 / TILE_METRES] * 2, specular=0)
    tiles.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = FLOOR
    _floor(spec).material = FLOOR
    for light in list(spec.lights):
        spec.delete(light)
    spec.worldbody.add_light(diffuse=[0.5] * 3, specular=[0.1] * 3, cutoff=60, exponent=0)
    spec.visual.headlight.ambient, spec.visual.headlight.diffuse = [0.4] * 3, [0.25] * 3


def _floor(spec: mujoco.MjSpec) -> mujoco.MjsGeom:
    """The file's own floor, or a new one."""
    plane = mujoco.mjtGeom.mjGEOM_PLANE
    own = [geom for geom in spec.geoms if geom.type == plane]
    return own[0] if own else spec.worldbody.add_geom(name=FLOOR, type=plane, size=[0, 0, 1], contype=1, conaffinity=1)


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
    _replace_motors(robot, spec, original)
    if robot.craft:
        _add_rotors(robot.craft, spec, spec.bodies[base])
    floor = _floor(spec)
    if ground:
        ground.replace(floor, spec)
    if cube:
        _add_cube(robot, spec)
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
        cube=_find_cube(model) if cube else None,
        ground=ground,
    )


def _base(robot: Robot, model: mujoco.MjModel) -> int:
    """The body that carries the robot's joints; without joints, the first that is free, or else the world."""
    free = model.jnt_bodyid[model.jnt_type == mujoco.mjtJoint.mjJNT_FREE]
    carried = model.joint(robot.joints[0]).bodyid if robot.joints else [*free, 0]
    return int(model.body_rootid[carried[0]])


def _add_rotors(craft: Craft, spec: mujoco.MjSpec, base: mujoco.MjsBody) -> None:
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


def _add_cube(robot: Robot, spec: mujoco.MjSpec) -> None:
    x, y, _ = np.mean(robot.workspace, axis=1)
    body = spec.worldbody.add_body(name=CUBE, pos=[x, y, CUBE_SIZE / 2], explicitinertial=True, mass=CUBE_MASS)
    body.ipos, body.inertia = [0, 0, 0], [CUBE_MASS * CUBE_SIZE**2 / 6] * 3
    body.simple = False  # or MuJoCo keeps the compiled inertia, whatever mass a world is given
    body.add_freejoint(name=CUBE)
    # Compiled at its largest, so that the bounds which rule contacts out hold for any size that it is given later.
    geom = body.add_geom(name=CUBE, type=mujoco.mjtGeom.mjGEOM_BOX, size=[LARGEST_CUBE / 2] * 3, group=0)
    geom.contype, geom.conaffinity, geom.condim, geom.rgba = 1, 1, 3, [0.85, 0.2, 0.15, 1]
    # A gripper squeezes with many times the cube's weight, and would sink into contacts of the usual softness.
    geom.priority, geom.solimp[:2], geom.friction[0] = 1, (0.996, 0.996), 0.7
    geom.solref[0] = 0.04  # twice the time step of training, which is as short as that allows
    # With the default cone, a squeezed cube creeps out of fingers that are not quite parallel.
    spec.option.cone, spec.option.impratio = mujoco.mjtCone.mjCONE_ELLIPTIC, 30


def _find_cube(model: mujoco.MjModel) -> Cube:
    model.geom(CUBE).size[:] = CUBE_SIZE / 2
    joint = model.joint(CUBE)
    return Cube(model.body(CUBE).id, model.geom(CUBE).id, int(joint.qposadr[0]), int(joint.dofadr[0]))


def _replace_motors(robot: Robot, spec: mujoco.MjSpec, original: mujoco.MjModel) -> None:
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


def _name_feet(robot: Robot, spec: mujoco.MjSpec, model: mujoco.MjModel, base: int, linkage: Linkage) -> list[str]:
    """Files name feet as they like, so take the colliding shape nearest to where each foot should be."""
    data = mujoco.MjData(model)
    linkage.place(data.qpos, robot.default_joint_pos)
    mujoco.mj_kinematics(model, data)
    turn = data.xmat[base].reshape(3, 3)
    from_base = (data.geom_xpos - data.xpos[base]) @ turn
    solid = (model.body_rootid[model.geom_bodyid] == base) & ((model.geom_contype | model.geom_conaffinity) != 0)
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
