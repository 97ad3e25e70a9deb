"""Distances and lidar scans in the plane, in closed form. The worlds are the last axis of whatever is computed."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

TINY = 1e-12


class Shapes(NamedTuple):
    boxes: Tensor  # [worlds, boxes, 5]: x, y, yaw, and half of the size along the box's own x and y
    posts: Tensor  # [worlds, posts, 3]: x, y, radius


class Gaps(NamedTuple):
    """From points to the nearest of each shape's surface, boxes first: [shapes, points, worlds]."""

    length: Tensor
    x: Tensor  # of the unit vector towards it
    y: Tensor


def gaps_to(shapes: Shapes, x: Tensor, y: Tensor) -> Gaps:
    """From points, each [points, worlds]."""
    box_x, box_y, yaw, long, wide = shapes.boxes.permute(2, 1, 0)[:, :, None]
    post_x, post_y, radius = shapes.posts.permute(2, 1, 0)[:, :, None]
    cos, sin = yaw.cos(), yaw.sin()
    along, across = turned(box_x - x, box_y - y, cos, -sin)
    to_x, to_y = turned(along - along.clamp(-long, long), across - across.clamp(-wide, wide), cos, sin)
    to_x, to_y = torch.cat([to_x, post_x - x]), torch.cat([to_y, post_y - y])
    length = (to_x * to_x).addcmul_(to_y, to_y).add_(TINY).sqrt_()
    to_x, to_y = to_x / length, to_y / length
    length[len(yaw) :] -= radius
    return Gaps(length, to_x, to_y)


def turned(x: Tensor, y: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor]:
    return (x * cos).addcmul_(y, sin, value=-1), (y * cos).addcmul_(x, sin)


class Lidar:
    """Each of an even number of beams gives the nearest point in its whole sector, however thin the thing is.

    On a convex shape that point is on an edge of the sector, or else it is the shape's nearest of all. So only edges
    are cast, and each line through the robot serves two of them. Nearness is one over the distance, and 0 for a miss.
    """

    def __init__(self, beams: int, device: torch.device) -> None:
        self.beams = beams
        angles = (torch.arange(beams // 2, device=device) - 0.5) * (math.tau / beams)
        self._cos, self._sin = angles.cos()[:, None], angles.sin()[:, None]

    def __call__(self, shapes: Shapes, x: Tensor, y: Tensor, yaw: Tensor) -> Tensor:
        """Metres, [worlds, beams]; a miss is inf."""
        signed = torch.cat([self._of_boxes(shapes.boxes, x, y, yaw), self._of_posts(shapes.posts, x, y, yaw)])
        edges = torch.cat([signed.amax(dim=0), -signed.amin(dim=0)]).nan_to_num_(0).clamp_(min=0)
        nearness = torch.maximum(edges, edges.roll(-1, 0))
        gaps = gaps_to(shapes, x[None], y[None])
        sectors = ((gaps.y.atan2(gaps.x)[:, 0] - yaw) * (self.beams / math.tau)).nan_to_num_(0, 0, 0).round_().long()
        nearness.scatter_reduce_(0, sectors % self.beams, gaps.length[:, 0].clamp(min=TINY).reciprocal_(), "amax")
        return nearness.abs_().reciprocal_().T

    def _of_boxes(self, boxes: Tensor, x: Tensor, y: Tensor, yaw: Tensor) -> Tensor:
        """The nearness along each line, which is negative behind the robot: [boxes, lines, worlds]."""
        box_x, box_y, box_yaw, long, wide = boxes.permute(2, 1, 0)[:, :, None]
        middle = turned(box_x - x, box_y - y, box_yaw.cos(), -box_yaw.sin())
        line = turned(self._cos, self._sin, (yaw - box_yaw).cos(), (yaw - box_yaw).sin())
        spans = []
        for offset, slope, half in zip(middle, line, (long, wide), strict=True):
            crossing = slope.add_(TINY).reciprocal_() * offset
            slope.abs_().mul_(half)
            spans.append((crossing - slope, crossing.add_(slope)))
        (enters, leaves), (enters_across, leaves_across) = spans
        enters, leaves = enters.clamp_(min=enters_across), leaves.clamp_(max=leaves_across)
        first = enters.clamp(min=0).clamp_(max=leaves)
        return leaves.ge_(enters).div_(first)

    def _of_posts(self, posts: Tensor, x: Tensor, y: Tensor, yaw: Tensor) -> Tensor:
        post_x, post_y, radius = posts.permute(2, 1, 0)[:, :, None]
        ahead, left = turned(post_x - x, post_y - y, yaw.cos(), -yaw.sin())
        product = (ahead.square() + left.square() - radius.square()).clamp_(min=TINY)  # of the line's two crossings
        along = (self._cos * ahead).addcmul_(self._sin, left)
        depth = along.square().sub_(product).clamp_(min=0).sqrt_()
        return along.add_(depth.copysign(along)).mul_(depth.sign_()).div_(product)
