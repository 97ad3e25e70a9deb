"""Where the cube is, from keypoints: a learned filter, which also remembers the cube while the hand hides it."""

import numpy as np
import torch
from torch import Tensor

from robotrl.networks.arm import NEAR
from robotrl.networks.kinematics import Kinematics
from robotrl.networks.mlp import Mlp
from robotrl.networks.observe import Part, Signals, Term
from robotrl.networks.vision import KEYPOINT_SIZE, Vision
from robotrl.robots.cameras import Camera
from robotrl.robots.description import Robot
from robotrl.robots.size import size_of
from robotrl.robots.symmetry import SCALAR

LANDMARKS = 4
PALM = 0.08  # metres back from the tool, for an arm of the SO-101's size
HIDDEN = (128, 128)
AVERAGED_STEPS = 16.0
MARGIN = 0.1  # metres round the workspace
NEAREST = 0.01  # metres ahead of a camera
SMALL_MISS = 0.1  # of half the picture; misses are also seen magnified, up to about this size


def landmarks(cube: Tensor, tool: Tensor, pointing: Tensor, length: float) -> Tensor:
    """[N, 4, 3]: what a locator's keypoints stand for. They are the cube, the tool, the palm and the base."""
    return torch.stack([cube, tool, tool - PALM * length * pointing, tool * 0], dim=1)


def in_picture(projected: Tensor) -> Tensor:
    """From x and y times the depth, and the depth. What is outside the picture counts as at its edge."""
    return (projected[..., :2] / projected[..., 2:].clamp(min=NEAREST)).clamp(-1, 1)


class Pinhole(Part):
    """A camera as it is described."""

    place: Tensor
    lens: Tensor

    def __init__(self, camera: Camera, size: tuple[int, int]) -> None:
        super().__init__()
        self.on_tool = camera.on_tool
        self.constant("place", camera.pos)
        self.constant("lens", camera.frame[:3, :3] / (camera.half_height * size[1] / size[0], camera.half_height, 1))

    def forward(self, points: Tensor, tool: Tensor, axes: Tensor) -> Tensor:
        if self.on_tool:
            points = (points - tool[:, None]) @ axes
        return in_picture((points - self.place) @ self.lens)


class Locator(Term):
    """It corrects its last estimate by how far each keypoint is from where the described camera would show it.

    The joints say where the arm's own landmarks are, so their misses tell how the real camera is placed. The memory is
    the estimate, the tool's position, the mean of those misses, and the number of steps in that mean.
    """

    signals = ("joint_pos",)
    provides = "object_pos"
    mirror = SCALAR * 3
    middle: Tensor
    reach: Tensor

    def __init__(self, robot: Robot, vision: Vision) -> None:
        super().__init__()
        names = vision.cameras(robot).values()
        self.pinholes = torch.nn.ModuleList(Pinhole(robot.cameras[name], vision.size) for name in names)
        self.kinematics, self.length = Kinematics(robot), size_of(robot).length
        self.constant("middle", np.mean(robot.workspace, axis=1) * (1, 1, 0))
        self.constant("reach", np.ptp(robot.workspace, axis=1) * (0.5, 0.5, 1) + MARGIN * self.length)
        misses, lasting = 2 * LANDMARKS * len(names), 2 * (LANDMARKS - 1) * len(names)
        self._memory_parts = [3, 3, lasting, 1]
        self.memory_size = sum(self._memory_parts)
        self.mlp = Mlp(SCALAR * (2 * misses + misses // 2 + lasting + 19), HIDDEN, self.mirror, output_gain=0.1)

    def forward(self, signals: Signals, memory: Tensor) -> Tensor:
        last, clues, _ = self._clues(signals, memory)
        return last + NEAR * self.length * self.mlp(clues)

    def remember(self, signals: Signals, memory: Tensor) -> Tensor:
        """Within bounds, since an estimate far outside what was trained on can run away."""
        offset = torch.minimum(torch.maximum(signals["object_pos"] - self.middle, -self.reach), self.reach)
        return torch.cat([offset, self._clues(signals, memory)[2]], dim=1)

    def _clues(self, signals: Signals, memory: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The last estimate, the network's input, and the rest of the next memory."""
        offset, last_tool, lasting, steps = memory.split(self._memory_parts, dim=1)
        hand, last, near = self.kinematics(signals["joint_pos"]), self.middle + offset, NEAR * self.length
        points = landmarks(last, hand.pos, hand.axes[:, :, 0], self.length)
        expected = torch.stack([pinhole(points, hand.pos, hand.axes) for pinhole in self.pinholes], dim=1)
        keypoints = signals["keypoints"].reshape(-1, len(self.pinholes), LANDMARKS, KEYPOINT_SIZE)
        misses, spread = (keypoints[..., :2] - expected) / SMALL_MISS, (keypoints[..., 2] / SMALL_MISS).tanh()
        moved, steps = (hand.pos - last_tool) * steps.clamp(max=1), (steps + 1).clamp(max=AVERAGED_STEPS)
        lasting = lasting + (misses[:, :, 1:].tanh().flatten(1) - lasting) / steps
        clues = [
            *(misses.flatten(1) / 4, misses.tanh().flatten(1), 4 * spread.flatten(1) - 2, 2 * lasting),
            *(offset / (3 * near), (last - hand.pos) / (3 * near), ((last - hand.pos) / near).tanh()),
            *(4 * moved / near, hand.axes[:, :, 0], hand.axes[:, :, 2], 2 / steps),
        ]
        return last, torch.cat(clues, dim=1), torch.cat([hand.pos, lasting, steps], dim=1)
