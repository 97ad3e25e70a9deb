"""A box on the table that an arm can reach all of, pointing down, and a start pose above it."""

from itertools import product

import numpy as np

from robotrl.errors import InputError
from robotrl.robots.guessing.hand import Hand
from robotrl.robots.guessing.skeleton import Skeleton
from robotrl.runtime.signals import Array

# Shares of the arm's reach, in the order in which they are tried: half the box's width, and how far out its middle is.
HALF_WIDTHS = (0.27, 0.21, 0.15, 0.09)
DISTANCES = (0.45, 0.53, 0.62, 0.37, 0.72)
DEPTH, HEIGHT = 0.5, 0.65  # of the box, for a width of 1
LEAST_REACH = 0.02  # metres
MISS = 0.004  # of the reach
MOST_TILT = (0.3, 0.9)  # radians from straight down, on the table and at the top of the box
START_MARGIN, MARGIN = 0.35, 0.1  # radians from a joint's limits


class Reacher:
    def __init__(self, skeleton: Skeleton, hand: Hand) -> None:
        self.skeleton, self.hand, self.joints = skeleton, hand, skeleton.motors(hand.link.chain())
        skeleton.pose(skeleton.neutral)
        self.shoulder = skeleton.data.xanchor[self.joints[0]] * (1, 1, 0)
        drawn = (self.tool() - self.shoulder)[:2]
        self.poses = np.tile(skeleton.neutral, (400, 1))
        self.poses[:, self.joints] = skeleton.random_poses(400)[:, self.joints]
        self.places = np.array([self.tool_at(pose) for pose in self.poses])
        self.reach = float(np.linalg.norm((self.places - self.shoulder)[:, :2], axis=1).max())
        if self.reach < LEAST_REACH:
            raise InputError(f"the tool on {hand.link.name!r} hardly moves sideways: name another with --tool")
        # It works in front, unless it is drawn stretched out another way.
        axis = int(abs(drawn).argmax())
        self.front = np.eye(3)[axis] * np.sign(drawn[axis]) if abs(drawn[axis]) > 0.3 * self.reach else np.eye(3)[0]

    def tool(self) -> Array:
        return self.skeleton.to_world(self.hand.link, self.hand.tool.pos)

    def tool_at(self, pose: Array) -> Array:
        self.skeleton.pose(pose)
        return self.tool()

    def box(self, half_width: float, distance: float) -> Array:
        """[3, 2]: the lowest and highest x, y and z."""
        middle = self.shoulder + distance * self.reach * self.front
        half = half_width * self.reach * np.where(self.front[:2], DEPTH, 1)
        flat = np.column_stack([middle[:2] - half, middle[:2] + half])
        return np.vstack([flat, (0, 2 * half_width * self.reach * HEIGHT)]).round(2 if self.reach > 0.3 else 3) + 0.0

    def start_pose(self, box: Array) -> Array:
        """Near the top of the box, with the elbow up, and nothing in the table or in another link."""
        skeleton, found = self.skeleton, []
        nearest = np.linalg.norm(self.places - _start(box), axis=1).argsort()[:5]
        for number, seed in enumerate((skeleton.neutral + 0.1, *self.poses[nearest])):
            pose, cost = self._solve(np.where(self.poses.std(axis=0) > 1e-9, seed, skeleton.neutral), _start(box), True)
            heights = skeleton.data.xanchor[self.joints[1:] or self.joints, 2] / self.reach
            found.append((cost - 2e-3 * heights.mean() + (heights.min() < 0) + len(skeleton.overlaps()), number, pose))
        return min(found)[2]

    def settled(self, pose: Array, box: Array) -> Array:
        return self._solve(pose, _start(box), True)[0]

    def covers(self, pose: Array, box: Array, pointing: bool) -> bool:
        """It reaches each corner, and the middle of the sides nearest to and furthest from its base."""
        across = [
            (*ends, ends.mean()) if ahead == 0 else ends for ends, ahead in zip(box[:2], self.front, strict=False)
        ]
        for x, y, top in product(*across, (True, False)):
            goal = np.array([x, y, box[2, int(top)]])
            self._solve(pose, goal, False)
            tilt = np.arccos(np.clip(-self._pointing()[2], -1, 1))
            if np.linalg.norm(self.tool() - goal) > MISS * self.reach or (pointing and tilt > MOST_TILT[top]):
                return False
        return True

    def _pointing(self) -> Array:
        return self.skeleton.axes(self.hand.link) @ self.hand.tool.axes[:, 0]

    def _solve(self, seed: Array, goal: Array, start: bool) -> tuple[Array, float]:
        skeleton = self.skeleton
        posture, weight, margin = (skeleton.neutral, 0.05, START_MARGIN) if start else (seed, 0.015, MARGIN)

        def errors() -> Array:
            moved = ((skeleton.data.qpos - posture) / skeleton.unit)[self.joints]
            tilt = self._pointing() - (0, 0, -1)
            return np.concatenate([(self.tool() - goal) / self.reach, weight * tilt, 0.15 * weight * moved])

        return skeleton.solve(seed, self.joints, errors, margin)


def find_workspace(arm: Reacher) -> tuple[Array, Array, str]:
    """The box, the start pose, and how well the arm covers it."""
    pose = arm.start_pose(arm.box(HALF_WIDTHS[0], DISTANCES[1]))
    for pointing, half_width, distance in product((True, False), HALF_WIDTHS, DISTANCES):
        if arm.covers(pose, box := arm.box(half_width, distance), pointing):
            return box, arm.settled(pose, box), "pointing down" if pointing else "but not pointing down"
    half = HALF_WIDTHS[-1] * arm.reach
    return (arm.tool_at(pose)[:, None] + (-half, half)).round(3), pose, ""


def _start(box: Array) -> Array:
    return np.array([*box[:2].mean(axis=1), box[2] @ (0.1, 0.9)])
