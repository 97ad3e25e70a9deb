"""Random changes to training pictures, such as a nudged camera or another light would make."""

from dataclasses import dataclass
from typing import Annotated

import torch
from torch import Tensor, nn

from robotrl.settings import Bounds, Checked

Share = Annotated[float, Bounds(0, 0.5)]


@dataclass(frozen=True)
class Augmentation(Checked):
    shift: Share = 0.03
    """The most that a picture is moved, as a share of its side."""
    zoom: Share = 0.03
    """The most that it is enlarged or shrunk, as a share; and turned, in radians."""
    colour: Share = 0.2
    """The most that its brightness changes, as a share. Each colour changes by up to half as much again."""

    def applied(self, pictures: Tensor, generator: torch.Generator) -> Tensor:
        """To each of [N, 3, height, width] pictures in 0 to 1, a change of its own."""
        count, _, height, width = pictures.shape
        dice = torch.rand(count, 8, generator=generator, device=pictures.device) * 2 - 1
        if self.shift or self.zoom:
            scale, turn = 1 + self.zoom * dice[:, 0], self.zoom * dice[:, 1]
            right, down = 2 * self.shift * dice.T[2:4]
            rows = [scale, -turn * height / width, right, turn * width / height, scale, down]
            grid = nn.functional.affine_grid(torch.stack(rows, 1).view(-1, 2, 3), list(pictures.shape), False)
            pictures = nn.functional.grid_sample(pictures, grid, padding_mode="border", align_corners=False)
        gain = 1 + self.colour * (dice[:, 4:5] + dice[:, 5:] / 2)
        return (pictures * gain[:, :, None, None]).clamp_(max=1)
