"""The true state of every world, with the ground beneath it."""

from collections.abc import Mapping

import torch
from torch import Tensor

from robotrl.engines.protocol import State
from robotrl.robots.description import Robot
from robotrl.robots.symmetry import SCALAR, Mirror
from robotrl.tasks.terrain.relief import Relief
from robotrl.tasks.world import World

# The height scan, in metres for a Go2, forward and left along the robot's heading.
SCAN_AHEAD, SCAN_LEFT = (-0.45, -0.3, -0.15, 0.0, 0.15, 0.3, 0.45), (-0.16, 0.0, 0.16)
FOOT_SCAN_AHEAD = (0.0, -0.12, -0.05, 0.05, 0.12)
SCAN_MIRROR = (SCALAR * len(SCAN_AHEAD)).of_each(Mirror((2, 1, 0), (1, 1, 1)))


class TerrainWorld(World):
    """`base_height` and `foot_height` are above the ground."""

    scan: Tensor  # [worlds, points]: the ground round the base, above its mean
    foot_scan: Tensor  # [worlds, feet, points]: the ground behind and ahead of each foot, above that beneath it
    grade: Tensor  # [worlds, 2]: the scan's mean rise in a metre, forward and left

    def __init__(self, robot: Robot, worlds: int, control_hz: float, device: torch.device, relief: Relief) -> None:
        super().__init__(robot, worlds, control_hz, device)
        self.relief, length = relief, self.size.length
        self.sink = torch.zeros(worlds, device=device)  # into soft ground, while standing
        grid = length * torch.cartesian_prod(torch.tensor(SCAN_AHEAD), torch.tensor(SCAN_LEFT))
        self._grid, self._fit = grid.to(device), (grid / grid.square().sum(dim=0)).to(device)
        self._foot_ahead = length * torch.tensor(FOOT_SCAN_AHEAD, device=device)[:, None]

    def update(self, state: State, target: Tensor, fresh: Tensor, reported: Mapping[str, Tensor] | None = None) -> None:
        super().update(state, target, fresh, reported)
        left = torch.nn.functional.normalize(self.left[:, :2], dim=1)
        ahead = torch.stack([left[:, 1], -left[:, 0]], dim=1)
        scan, self.grade = self.survey(state.base_pos, ahead)
        feet = self.beneath(state.foot_pos, ahead)
        level = scan[:, len(SCAN_LEFT) : -len(SCAN_LEFT)].mean(dim=1)
        self.scan, self.foot_scan = scan - level[:, None], feet[..., 1:] - feet[..., :1]
        self.base_height = self.base_height - level + self.sink
        self.foot_height = (self.foot_height - feet[..., 0]).clamp(min=0)

    def survey(self, base_pos: Tensor, ahead: Tensor) -> tuple[Tensor, Tensor]:
        """The heights of the scan, and their grade."""
        axes = torch.stack([ahead, torch.stack([-ahead[:, 1], ahead[:, 0]], dim=1)], dim=1)
        scan = self.relief.heights(base_pos[:, None, :2] + self._grid @ axes)
        return scan, scan @ self._fit

    def beneath(self, foot_pos: Tensor, ahead: Tensor) -> Tensor:
        """[worlds, feet, points]: the heights under the feet, and then those behind and ahead of them."""
        places = foot_pos[:, :, None, :2] + (self._foot_ahead * ahead[:, None])[:, None]
        return self.relief.heights(places.flatten(1, 2)).view(places.shape[:3])
