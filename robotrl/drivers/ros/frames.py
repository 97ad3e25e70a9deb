"""Where one ROS frame is in another, by the newest that `/tf` and `/tf_static` have said."""

import importlib.util
import math
from collections.abc import Iterable

import numpy as np
from geometry_msgs.msg import TransformStamped
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile

from robotrl.drivers.ros.messages import best_effort, take, wxyz, xyz
from robotrl.runtime.guards import LARGEST_SIGNAL, QUATERNION_TOLERANCE
from robotrl.runtime.rotations import rotation_matrix
from robotrl.runtime.signals import Array
from robotrl.runtime.wheeled_driver import Placement

DEPTH = 100  # all who publish transforms share one queue
DEEPEST = 100  # frames from a root


class Frames:
    """For one thread. tf2's own listener would need an executor, and judges by other machines' stamps."""

    def __init__(self) -> None:
        self._links: dict[str, TransformStamped] = {}  # by the child's name
        self._subscriptions: list = []

    def listen(self, node: Node, moving: str, static: str) -> None:
        if importlib.util.find_spec("tf2_msgs"):
            from tf2_msgs.msg import TFMessage

            latched = QoSProfile(depth=DEPTH, durability=DurabilityPolicy.TRANSIENT_LOCAL)
            for topic, quality in ((moving, best_effort(DEPTH)), (static, latched)):
                self._subscriptions.append(node.create_subscription(TFMessage, topic, lambda _: None, quality))

    def poll(self) -> None:
        for subscription in self._subscriptions:
            for message in take(subscription):
                self.note(message.transforms)

    def note(self, transforms: Iterable[TransformStamped]) -> None:
        for transform in transforms:
            self._links[transform.child_frame_id.lstrip("/")] = transform

    def locate(self, frame: str, within: str) -> Placement | str:
        """Or why that is not known. An empty `frame` is taken for the other."""
        frame, within = (frame or within).lstrip("/"), within.lstrip("/")
        down, up = self._ancestors(frame), self._ancestors(within)
        if (shared := next((name for name in down if name in up), None)) is None:
            heard = f"{self._subscriptions[0].topic_name} has none" if self._subscriptions else "tf2_msgs is absent"
            return f"no transform leads from the frame {frame[:100]!r} to {within[:100]!r} ({heard})"
        (turn, shift), (back, origin) = self._compose(down[: down.index(shared)]), self._compose(up[: up.index(shared)])
        placement = Placement(back.T @ turn, back.T @ (shift - origin), is_outer=shared != within)
        if not ((np.abs(placement.shift) <= LARGEST_SIGNAL).all() and np.isfinite(placement.turn).all()):
            return f"the transform from the frame {frame[:100]!r} to {within[:100]!r} is not finite, or no rotation"
        return placement

    def _ancestors(self, frame: str) -> list[str]:
        chain = [frame]
        while chain[-1] in self._links and len(chain) < DEEPEST:
            chain.append(self._links[chain[-1]].header.frame_id.lstrip("/"))
        return chain

    def _compose(self, chain: list[str]) -> tuple[Array, Array]:
        turn, shift = np.eye(3), np.zeros(3)
        for name in chain:
            transform = self._links[name].transform
            step = turn_of(wxyz(transform.rotation))
            turn, shift = step @ turn, step @ shift + xyz(transform.translation)
        return turn, shift


def turn_of(quat: Array) -> Array:
    """NaN, unless it is a rotation."""
    length = math.hypot(*quat)
    return rotation_matrix(quat / length) if abs(length - 1) <= QUATERNION_TOLERANCE else np.full((3, 3), math.nan)
