"""A standing pose: knees bent, and the feet level, under the hips and round the centre of mass."""

from collections.abc import Sequence

import numpy as np

from robotrl.robots.guessing.feet import Foot, sole_of
from robotrl.robots.guessing.shapes import unit
from robotrl.robots.guessing.skeleton import Skeleton
from robotrl.runtime.manifest import GRAVITY
from robotrl.runtime.signals import Array

# Shares of its length to which a leg is stretched. It is straightened while standing takes too much torque.
CROUCHED, UPRIGHT, STRAIGHTEST = 0.73, 0.88, 0.93
TORQUE_SHARE = 0.5  # of each motor's limit, with half of the feet on the floor
MARGIN = 0.15  # radians from a joint's limits
PARALLEL = 0.9
STIFFNESS = 0.88  # kp for each N m of weight times height, with four feet
ON_SOLES = 1.6  # times that, for legs whose ankles must also keep the robot from toppling
USUAL_LOAD = 0.75  # of that with half of the feet down: between standing and trotting


class Leg:
    """It folds in one plane, by its knee and the joints parallel to that; an ankle also keeps its sole level."""

    def __init__(self, skeleton: Skeleton, foot: Foot, joints: list[int]) -> None:
        self.skeleton, self.foot = skeleton, foot
        self.knee = max(joints[1:] or joints, key=lambda joint: self._lengthening(joints[0], joint))
        skeleton.pose(skeleton.neutral)
        axes, hinged = skeleton.data.xaxis, skeleton.joints[self.knee].hinge
        parallel = [
            joint for joint in joints if skeleton.joints[joint].hinge and abs(axes[joint] @ axes[self.knee]) > PARALLEL
        ]
        self.bending = parallel if hinged else [self.knee]
        self.free = sorted({*self.bending, *(joint for joint in joints if foot.flat and joint > self.knee)})
        self.along = unit(np.cross(axes[self.knee], (0, 0, 1))) * hinged  # the level direction in its plane
        self.hip = skeleton.data.xanchor[self.bending[0]].copy()
        bones = np.diff([*skeleton.data.xanchor[self.bending], skeleton.to_world(foot.link, foot.shape.pos)], axis=0)
        bones = np.cross(bones, axes[self.knee]) if hinged else bones
        self.length = max(float(np.linalg.norm(bones, axis=1).sum()), 1e-3)
        depths = [self._stretch_down(self._bent(skeleton.neutral, angle)) for angle in (0.3, -0.3)]
        self.deepest, self.straight = max(depths, key=lambda found: found[0])

    def floor(self, stretch: float) -> float:
        return float(self.hip[2] - min(stretch * self.length, STRAIGHTEST * self.deepest) - self.foot.clearance)

    def reach(self, start: Array, floor: float, forward: float) -> tuple[Array, float]:
        return self.skeleton.solve(start, self.free, lambda: self._errors(floor, forward, 10), MARGIN)

    def fold(self, floor: float, knee_way: float) -> Array:
        """Whichever way the limits allow, and lies nearer the drawn pose; if that is even, outwards and `knee_way`."""
        folds = []
        for angle in (1.0, -1.0):
            pose, cost = self.reach(self._bent(self.straight, angle), floor, 0)
            x, y, _ = self.skeleton.data.xanchor[self.knee] / self.length
            folds.append((cost - 6e-5 * (knee_way * x + abs(y)), angle, pose))
        return min(folds)[2]

    def give(self, kp: float) -> float:
        """Metres by which the foot moves forward for each newton that it bears."""
        hinges = [joint for joint in self.bending if self.skeleton.joints[joint].hinge]
        forward, _, up = self.skeleton.jacobian(self.foot.link, self.foot.shape.pos)[:, hinges]
        return float(forward @ up / kp)

    def _bent(self, pose: Array, angle: float) -> Array:
        return pose + angle * self.skeleton.unit * (np.arange(len(pose)) == self.knee)

    def _stretch_down(self, start: Array) -> tuple[float, Array]:
        """How far below the hip the foot's centre can be, and in which pose."""
        skeleton, floor = self.skeleton, self.hip[2] - 2 * self.length
        pose, _ = skeleton.solve(start, self.bending, lambda: self._errors(floor, 0, 0.7), MARGIN)
        return float(self.hip[2] - sole_of(skeleton, self.foot)[2] - self.foot.clearance), pose

    def _errors(self, floor: float, forward: float, floor_weight: float) -> Array:
        skeleton, foot = self.skeleton, self.foot
        off = (sole_of(skeleton, foot) - (self.hip[0] + forward, self.hip[1], floor)) / self.length
        tilt = (skeleton.axes(foot.link) @ foot.shape.axes[:, 2] - (0, 0, 1)) * foot.flat
        moved = ((skeleton.data.qpos - skeleton.neutral) / skeleton.unit)[self.free]
        return np.array([floor_weight * off[2], off @ self.along, *3 * tilt, *0.01 * moved])

    def _lengthening(self, hip: int, joint: int) -> float:
        """By how much this joint can change the leg's length."""
        skeleton, lengths = self.skeleton, []
        pose = skeleton.neutral.copy()
        for position in np.linspace(skeleton.low[joint], skeleton.high[joint], 9):
            pose[joint] = position
            skeleton.pose(pose)
            lengths.append(np.linalg.norm(sole_of(skeleton, self.foot) - skeleton.data.xanchor[hip]))
        return float(np.ptp(lengths))


def find_legs(skeleton: Skeleton, feet: list[Foot], wheels: dict[int, float]) -> list[Leg]:
    """A leg's joints are those that move no other foot."""
    chains = [skeleton.motors(foot.link.chain()) for foot in feet]
    own = [[j for j in chain if j not in wheels and sum(j in other for other in chains) == 1] for chain in chains]
    return [Leg(skeleton, foot, joints) for foot, joints in zip(feet, own, strict=True) if joints]


def stiffness(weight: float, legs: Sequence[Leg], height: float) -> float:
    """The kp of a leg's hinges, with the hips at this height."""
    on_soles = len(legs) <= 2 and any(leg.foot.flat for leg in legs)
    return float(STIFFNESS * weight * height * np.sqrt(4 / max(len(legs), 1)) * (ON_SOLES if on_soles else 1))


def stand(skeleton: Skeleton, legs: list[Leg], max_torque: Array) -> Array:
    """`max_torque` is NaN where it is not known."""
    pose, biped = skeleton.neutral.copy(), len(legs) <= 2
    if not legs:
        return pose
    stretches = np.arange(UPRIGHT if biped else CROUCHED, STRAIGHTEST, 0.04)
    for leg in legs:
        pose[leg.free] = leg.fold(max(leg.floor(stretches[0]) for leg in legs), 1 if biped else -1)[leg.free]
    weight = skeleton.mass * GRAVITY
    forward, load = 0.0, weight / max(len(legs) // 2, 1)
    for stretch in stretches:
        floor = max(leg.floor(stretch) for leg in legs)
        kp = stiffness(weight, legs, max(max(leg.hip[2] for leg in legs) - floor, 1e-3))
        for _ in range(2):  # moving the feet moves the centre of mass
            skeleton.pose(pose)
            soles = [sole_of(skeleton, leg.foot) for leg in legs]
            # Knees that all point one way give under the weight, which carries the feet the other way.
            give = 0 if biped else np.mean([leg.give(kp) for leg in legs]) * USUAL_LOAD * load
            forward += float(skeleton.centre_of_mass()[0] - np.mean(soles, axis=0)[0] - give)
            for leg in legs:
                pose = leg.reach(pose, floor, float(np.clip(forward, -leg.length / 4, leg.length / 4)))[0]
        torques = load * sum(abs(skeleton.jacobian(leg.foot.link, leg.foot.shape.pos)[2]) for leg in legs)
        bending = [joint for leg in legs for joint in leg.bending]
        if not (torques > TORQUE_SHARE * max_torque)[bending].any():
            break
    return pose
