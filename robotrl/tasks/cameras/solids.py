"""An arm and its cube as convex solids, each the space common to a few slabs."""

import itertools

import mujoco
import numpy as np
import torch
from torch import Tensor

from robotrl.networks.kinematics import screw_of, tool_frame
from robotrl.networks.observe import Part
from robotrl.networks.rotations import Rotations
from robotrl.robots.description import Robot
from robotrl.runtime.signals import Array

CUBE_COLOUR = (0.85, 0.2, 0.15)
HIDDEN_GROUP = 3  # MuJoCo draws the groups below this
SHAPE = mujoco.mjtGeom
DIAGONALS = np.array([way for way in itertools.product((-1, 0, 1), repeat=3) if way > (0, 0, 0) and way.count(0) < 2])
CORNERS = np.array(list(itertools.product((-1, 1), repeat=3)))


class Solids(Part):
    """A box is exact. Any other shape is the 26-sided solid round it. The cube, of edge 1, is the last solid.

    The constants are in the default pose, from which a solid moves with the joint that carries it.
    """

    normals: Tensor  # [solids, slabs, 3]
    bounds: Tensor  # [solids, slabs, 2]: the least and greatest distance along each normal
    corners: Tensor  # [solids, 8, 3] of a box round it
    colours: Tensor  # [solids, 3]
    carriers: Tensor  # [solids]: the frame that moves each
    tool: Tensor
    default_pos: Tensor
    travels: Tensor  # from the motors' travel to that of each of the model's joints
    motions: Tensor  # [joints, 3, 16]: times each joint's sine, versine and travel
    identity: Tensor

    def __init__(self, robot: Robot) -> None:
        super().__init__()
        model, rest, self.rotations = robot.model, robot.rest, Rotations()
        colours = np.where(model.geom_matid[:, None] < 0, model.geom_rgba, _material_colours(model))
        solid = (model.geom_type != SHAPE.mjGEOM_PLANE) & (model.geom_type != SHAPE.mjGEOM_HFIELD)
        shown = solid & (model.geom_group < HIDDEN_GROUP) & (colours[:, 3] > 0)
        geoms = np.flatnonzero(shown if shown.any() else solid)
        diagonals = DIAGONALS[: 0 if (model.geom_type[geoms] == SHAPE.mjGEOM_BOX).all() else None]
        parts = [_slabs(model, rest, geom, diagonals) for geom in geoms.tolist()]
        ways = np.concatenate([np.eye(3), diagonals / np.linalg.norm(diagonals, axis=1, keepdims=True)])
        parts.append((ways, _reach(SHAPE.mjGEOM_BOX, np.full(3, 0.5), ways)[:, None] * (-1, 1), CORNERS / 2))
        for name, values in zip(("normals", "bounds", "corners"), zip(*parts, strict=True), strict=True):
            self.constant(name, np.array(values))
        self.constant("colours", np.array([*colours[geoms, :3], CUBE_COLOUR]))

        def carrier(body: int) -> int:
            return max(robot.chain(body), default=-1) + 1

        carriers = [*map(carrier, model.geom_bodyid[geoms]), model.njnt + 1]
        self.tool_carrier = carrier(model.site(robot.tool).bodyid[0])
        self.register_buffer("carriers", torch.tensor(carriers), persistent=False)
        chains = (robot.chain(body) for body in model.jnt_bodyid)
        self.parents = [max((i for i in chain if i < joint), default=-1) + 1 for joint, chain in enumerate(chains)]
        travels = np.zeros((len(robot.joints), model.njnt))
        travels[:, robot.joint_ids] = np.eye(len(robot.joints))
        travels[:, [model.joint(name).id for name in robot.passive]] = robot.linkage.slopes
        self.constant("travels", travels)
        self.constant("motions", np.array([_motion(robot, joint) for joint in range(model.njnt)]))
        self.constant("default_pos", robot.default_joint_pos)
        self.constant("identity", np.eye(4))
        self.constant("tool", tool_frame(robot))

    def forward(self, joint_pos: Tensor, cube_pos: Tensor, cube_quat: Tensor) -> tuple[Tensor, Tensor]:
        """How the base, each joint's body and the cube have moved, [N, frames, 4, 4]; and the tool's frame."""
        travel = ((joint_pos - self.default_pos) @ self.travels).T
        weights = torch.stack([travel.sin(), 1 - travel.cos(), travel], dim=2)
        links = (weights @ self.motions).unflatten(2, (4, 4)) + self.identity
        frames = [self.identity.expand_as(links[0])]
        for parent, link in zip(self.parents, links, strict=True):
            frames.append(frames[parent] @ link)
        cube = torch.cat([self.rotations.matrix(cube_quat), cube_pos[..., None]], dim=2)
        frames.append(torch.cat([cube, frames[0][:, 3:]], dim=1))
        return torch.stack(frames, dim=1), frames[self.tool_carrier] @ self.tool


def _material_colours(model: mujoco.MjModel) -> Array:
    return model.mat_rgba[model.geom_matid] if model.nmat else model.geom_rgba


def _motion(robot: Robot, joint: int) -> Array:
    screw, terms = screw_of(robot, joint), np.zeros((3, 4, 4))
    if robot.model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_HINGE:
        terms[:2] = screw, screw @ screw
    else:
        terms[2] = screw
    return terms.reshape(3, 16)


def _slabs(model: mujoco.MjModel, rest: mujoco.MjData, geom: int, diagonals: Array) -> tuple[Array, Array, Array]:
    """Its normals, bounds and corners."""
    centre, half = model.geom_aabb[geom].reshape(2, 3)
    ways = np.concatenate([np.eye(3), diagonals / half.clip(1e-6)])
    ways /= np.linalg.norm(ways, axis=1, keepdims=True)
    if (kind := SHAPE(model.geom_type[geom])) in (SHAPE.mjGEOM_MESH, SHAPE.mjGEOM_SDF):
        mesh = model.geom_dataid[geom]
        along = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]] @ ways.T
        bounds = np.column_stack([along.min(axis=0), along.max(axis=0)])
    else:
        bounds = _reach(kind, model.geom_size[geom], ways)[:, None] * (-1, 1)
    turn, place = rest.geom_xmat[geom].reshape(3, 3), rest.geom_xpos[geom]
    normals = ways @ turn.T
    return normals, bounds + (normals @ place)[:, None], (centre + CORNERS * half) @ turn.T + place


def _reach(kind: mujoco.mjtGeom, size: Array, ways: Array) -> Array:
    """Of a shape from its centre, along each of the unit `ways`."""
    lengthwise = size[1] * abs(ways[:, 2])
    return {
        SHAPE.mjGEOM_BOX: abs(ways) @ size,
        SHAPE.mjGEOM_SPHERE: np.full(len(ways), size[0]),
        SHAPE.mjGEOM_ELLIPSOID: np.linalg.norm(ways * size, axis=1),
        SHAPE.mjGEOM_CAPSULE: size[0] + lengthwise,
        SHAPE.mjGEOM_CYLINDER: size[0] * np.linalg.norm(ways[:, :2], axis=1) + lengthwise,
    }[kind]
