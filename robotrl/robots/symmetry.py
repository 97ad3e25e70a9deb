"""Left-right symmetry: what a mirror does to vectors, joints and feet."""

from dataclasses import dataclass

import numpy as np

from robotrl.robots.description import Robot
from robotrl.runtime.signals import Array

TOLERANCE = 2e-3  # metres, radians, or parts of a unit axis


@dataclass(frozen=True)
class Mirror:
    """The mirror image of x is `sign * x[source]`. `a + b` mirrors two vectors laid end to end."""

    source: tuple[int, ...] = ()
    sign: tuple[float, ...] = ()

    @staticmethod
    def signs(*sign: float) -> "Mirror":
        return Mirror(tuple(range(len(sign))), sign)

    def __len__(self) -> int:
        return len(self.source)

    def __add__(self, other: "Mirror") -> "Mirror":
        return Mirror(self.source + tuple(len(self) + i for i in other.source), self.sign + other.sign)

    def __mul__(self, times: int) -> "Mirror":
        return sum([self] * times, Mirror())

    def of_each(self, inner: "Mirror") -> "Mirror":
        """For a flattened table whose rows mirror by this and whose columns mirror by `inner`."""
        return Mirror(
            tuple(row * len(inner) + column for row in self.source for column in inner.source),
            tuple(row * column for row in self.sign for column in inner.sign),
        )

    def unsigned(self) -> "Mirror":
        return Mirror(self.source, (1.0,) * len(self))


SCALAR = Mirror.signs(1)
VECTOR = Mirror.signs(1, -1, 1)
ROTATION = Mirror.signs(-1, 1, -1)
TWIST = Mirror.signs(1, -1, -1)  # forward, left, yaw rate


@dataclass(frozen=True)
class Symmetry:
    """For a robot that is not symmetric, the mirrors have the right sizes and no meaning."""

    symmetric: bool
    joints: Mirror
    feet: Mirror


def find_symmetry(robot: Robot) -> Symmetry:
    """Pair each joint and foot with the one at its mirrored place, whatever they are called."""
    anchors, axes = robot.rest.xanchor[robot.joint_ids], robot.rest.xaxis[robot.joint_ids]
    mirrored_axes = axes * np.where(robot.joint_is_hinge[:, None], ROTATION.sign, VECTOR.sign)
    alignment = mirrored_axes @ axes.T
    joint_mismatch = _mirrored_distances(anchors) + 1 - abs(alignment)
    foot_mismatch = _mirrored_distances(robot.foot_rest_pos)
    joints, feet = joint_mismatch.argmin(axis=1), foot_mismatch.argmin(axis=1) if robot.feet else np.zeros(0, int)
    sign = np.sign(alignment[np.arange(len(joints)), joints])
    mirrored_ranges = np.sort(sign * np.stack([robot.joint_pos_min, robot.joint_pos_max])[:, joints], axis=0)
    symmetric = (
        max(joint_mismatch.min(axis=1).max(), foot_mismatch[np.arange(len(feet)), feet].max(initial=0)) < TOLERANCE
        and np.array_equal(joints[joints], np.arange(len(joints)))
        and np.allclose(mirrored_ranges, [robot.joint_pos_min, robot.joint_pos_max], atol=TOLERANCE)
        and all(np.allclose(values, values[joints]) for values in (robot.kp, robot.kd, robot.action_scale))
    )
    if not symmetric:
        return Symmetry(False, SCALAR * len(joints), SCALAR * len(feet))
    return Symmetry(
        True, Mirror(tuple(joints.tolist()), tuple(sign.tolist())), Mirror(tuple(feet.tolist()), (1.0,) * len(feet))
    )


def _mirrored_distances(points: Array) -> Array:
    return np.linalg.norm((points * VECTOR.sign)[:, None] - points[None], axis=-1)
