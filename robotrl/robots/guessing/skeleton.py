"""Links that can be posed, with what ties their joints together."""

from collections.abc import Callable, Sequence
from itertools import combinations
from xml.etree.ElementTree import Element

import mujoco
import numpy as np
from scipy.optimize import least_squares

from robotrl.errors import InputError, unknown
from robotrl.robots.guessing.links import Frame, Link, links_of
from robotrl.robots.guessing.model_file import element, model_xml
from robotrl.robots.guessing.shapes import Shape
from robotrl.robots.reading import Model
from robotrl.runtime.signals import Array

HOME_POSES = ("home", "stand", "standing", "default")  # keyframes to start from
RIGID = (0.999, 0.999, 0.001)  # with MuJoCo's usual softness, a gripped object pushes a light finger open
OVERLAP = 0.01  # of the robot's size; fitted shapes are a little larger than what they stand for


class Skeleton:
    """A pose has a position for every joint, in the order of `names`. A floating base is level at the origin."""

    def __init__(self, source: Model, floating: bool, rigid: bool) -> None:
        self.floating, self.drives = floating, source.drives
        self.root = links_of(source.spec, rigid)
        self.links = self.root.tree()
        self.joints = [joint for link in self.links for joint in link.joints]
        self.names = [joint.name for joint in self.joints]
        self.mass = sum(link.mass for link in self.links)
        self.low, self.high = np.reshape([joint.range or (-np.pi, np.pi) for joint in self.joints], (-1, 2)).T
        # What is to a slide as a radian is to a hinge.
        self.unit = np.where([joint.hinge for joint in self.joints], 1, np.minimum((self.high - self.low) / 2, 1))
        self.zero = np.array([joint.ref for joint in self.joints])
        keyframe = next((pose for name, pose in source.poses.items() if name.lower() in HOME_POSES), {})
        self.neutral = np.clip([keyframe.get(joint.name, joint.ref) for joint in self.joints], self.low, self.high)
        self.followers: dict[int, tuple[int, Array]] = {}  # each one's leader, and the polynomial in its travel
        self.loops: list[Element] = []
        self.passive: set[int] = set()
        for equality in () if rigid else source.spec.equalities:
            self._keep(equality)
        self.compile()

    def compile(self) -> None:
        """Again after shapes have changed."""
        try:
            self.model = mujoco.MjModel.from_xml_string(model_xml("draft", self.root, False, [], None))
        except ValueError as error:
            raise InputError(f"MuJoCo cannot simulate this robot: {' '.join(str(error).split())[:300]}") from error
        self.data = mujoco.MjData(self.model)
        self._ids = {link: index for index, link in enumerate(self.links, 1)}

    def equalities(self) -> list[Element]:
        return self.loops + [
            element("joint", joint1=self.names[follower], joint2=self.names[leader], polycoef=polynomial, solimp=RIGID)
            for follower, (leader, polynomial) in self.followers.items()
        ]

    def motors(self, links: Sequence[Link] | None = None) -> list[int]:
        joints = (
            self.names.index(joint.name) for link in (self.links if links is None else links) for joint in link.joints
        )
        return [joint for joint in joints if joint not in self.passive and joint not in self.followers]

    def link_of(self, joint: int) -> Link:
        return self.links[self.model.jnt_bodyid[joint] - 1]

    def link_named(self, name: str) -> Link:
        for link in sorted(self.links, key=lambda link: link.name != name):
            if name in link.names():
                return link
        raise unknown("link", name, {name for link in self.links for name in link.names()})

    def pose(self, positions: Array) -> None:
        qpos = self.data.qpos
        qpos[:] = positions
        for _ in range(min(len(self.followers), 3)):  # a follower may follow another
            for follower, (leader, polynomial) in self.followers.items():
                qpos[follower] = self.zero[follower] + np.polyval(polynomial[::-1], qpos[leader] - self.zero[leader])
        mujoco.mj_kinematics(self.model, self.data)

    def axes(self, link: Link) -> Array:
        return self.data.xmat[self._ids[link]].reshape(3, 3).copy()

    def to_world(self, link: Link, points: Array) -> Array:
        return self.data.xpos[self._ids[link]] + points @ self.axes(link).T

    def to_link(self, link: Link, points: Array) -> Array:
        return (points - self.data.xpos[self._ids[link]]) @ self.axes(link)

    def lowest(self, link: Link, shape: Shape) -> float:
        return float(self.to_world(link, shape.surface().vertices)[:, 2].min())

    def centre_of_mass(self) -> Array:
        return self.model.body_mass @ self.data.xipos / self.mass

    def jacobian(self, link: Link, point: Array) -> Array:
        mujoco.mj_comPos(self.model, self.data)
        slopes = np.zeros((3, self.model.nv))
        mujoco.mj_jac(self.model, self.data, slopes, None, self.to_world(link, point), self._ids[link])
        return slopes

    def random_poses(self, count: int) -> Array:
        poses = np.random.default_rng(0).uniform(self.low, self.high, (count, len(self.joints)))
        return np.where(np.isin(np.arange(len(self.joints)), self.motors()), poses, self.neutral)

    def solve(self, start: Array, free: list[int], errors: Callable[[], Array], margin: float) -> tuple[Array, float]:
        """Move the `free` joints, `margin` radians short of their limits, for the least squares of `errors`."""
        pose = start.copy()
        keep_off = np.minimum(margin * self.unit, 0.2 * (self.high - self.low))
        low, high = (self.low + keep_off)[free], (self.high - keep_off + 1e-9)[free]

        def errors_at(positions: Array) -> Array:
            pose[free] = positions
            self.pose(pose)
            return errors()

        found = least_squares(errors_at, start[free].clip(low, high), bounds=(low, high), ftol=1e-5, max_nfev=60)
        errors_at(found.x)
        return pose, float(found.cost)

    def overlaps(self) -> list[tuple[str, str]]:
        """Links whose shapes pass through each other in this pose. Near neighbours are built to."""
        tolerance, found = OVERLAP * self.model.stat.extent, []
        shapes = {link: np.flatnonzero(self.model.geom_bodyid == index) for link, index in self._ids.items()}
        for one, other in combinations(self.links, 2):
            pairs = ((first, second) for first in shapes[one] for second in shapes[other])
            distances = (mujoco.mj_geomDistance(self.model, self.data, *pair, tolerance, None) for pair in pairs)
            if len(set(one.chain()) ^ set(other.chain())) > 2 and min(distances, default=0) < -tolerance:
                found.append((one.name, other.name))
        return found

    def _keep(self, equality: mujoco.MjsEquality) -> None:
        """A model that was read has each follower before its leader, and closes its loops between sites."""
        one, other = equality.name1, equality.name2
        if equality.type == mujoco.mjtEq.mjEQ_JOINT:
            self.followers[self.names.index(one)] = self.names.index(other), np.array(equality.data[:5])
        elif equality.type == mujoco.mjtEq.mjEQ_CONNECT:
            sites = [f"loop_{len(self.loops) + 1}{end}" for end in "ab"]
            for site, name in zip(sites, (one, other), strict=True):
                link = self.link_named(name)
                link.sites[site] = Frame(link.frame_named(name).pos, np.eye(3))
            softness = {"solref": np.array(equality.solref), "solimp": np.array(equality.solimp)}
            self.loops.append(element("connect", None, site1=sites[0], site2=sites[1], **softness))
        else:
            raise InputError(f"{one!r} is welded or held to something by an equality, which import cannot keep")
