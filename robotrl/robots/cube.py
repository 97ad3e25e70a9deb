"""The cube that an arm pushes or picks."""

from dataclasses import dataclass

import mujoco
import numpy as np

from robotrl.robots.description import Robot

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


def add_cube(robot: Robot, spec: mujoco.MjSpec) -> None:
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


def settle_cube(model: mujoco.MjModel) -> Cube:
    """Shrink the compiled cube to its usual size, and say where it is kept."""
    model.geom(CUBE).size[:] = CUBE_SIZE / 2
    joint = model.joint(CUBE)
    return Cube(model.body(CUBE).id, model.geom(CUBE).id, int(joint.qposadr[0]), int(joint.dofadr[0]))
