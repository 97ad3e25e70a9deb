"""From pictures to a few keypoints: a small convolutional network, and the mean place of each of its heat maps."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, cast

import torch
from torch import Tensor, nn

from robotrl.errors import InputError
from robotrl.networks.observe import Part, Signals, Term
from robotrl.robots.cameras import camera_name
from robotrl.robots.description import Robot
from robotrl.robots.symmetry import SCALAR
from robotrl.settings import Bounds, Checked

DEPTH = "depth"
PICTURE_NAME = re.compile(r"depth|image(_\w+)?", re.ASCII)
LARGEST_MAP = 32  # cells along a heat map's shorter side
COLOUR_GAIN, DEPTH_GAIN = 4.0, 15.0  # bring a picture's contrasts to about 1
KEYPOINT_SIZE = 3
PLACE_WEIGHT = 20.0

PictureSize = Annotated[tuple[int, int], Bounds(16, 256)]


@dataclass(frozen=True)
class Vision(Checked):
    """The pictures that a policy reads."""

    signals: tuple[str, ...] = ()  # image, depth, image_<name>
    camera: str = ""  # the robot's camera that gives `image` and `depth`; by default its first
    size: PictureSize = (48, 48)  # height, width
    channels: Annotated[int, Bounds(4, 256)] = 16
    keypoints: Annotated[int, Bounds(1, 256)] = 16  # of each picture
    locates: bool = False  # the policy estimates `object_pos` from its keypoints

    def __post_init__(self) -> None:
        super().__post_init__()
        if strangers := [name for name in self.signals if not PICTURE_NAME.fullmatch(name)]:
            raise InputError(f"{strangers[0]!r} is not a picture: those are image, depth and image_<name>")
        if len(set(self.signals)) < len(self.signals):
            raise InputError("one camera is named twice")

    def cameras(self, robot: Robot) -> dict[str, str]:
        """The name of the robot's camera that gives each signal in simulation."""
        return {
            signal: camera_name(robot.cameras, signal.partition("_")[2] or self.camera, robot.name)
            for signal in self.signals
        }

    def shape_of(self, signal: str) -> tuple[int, int, int]:
        return (1 if signal == DEPTH else 3, *self.size)


class Encoder(Part):
    """Each keypoint is x (right) and y (down), from -1 to 1 across the picture, and then how widely it is spread."""

    moments: Tensor  # of each cell: x, y and their squared length

    def __init__(self, vision: Vision, signal: str) -> None:
        super().__init__()
        (inputs, height, width), channels = vision.shape_of(signal), vision.channels
        self.gain, layers = DEPTH_GAIN if signal == DEPTH else COLOUR_GAIN, list[nn.Module]()
        while not layers or min(height, width) > LARGEST_MAP:
            layers += [nn.Conv2d(inputs, channels, 4, stride=2, padding=1), nn.ReLU()]
            inputs, height, width = channels, height // 2, width // 2
        layers += [nn.Conv2d(channels, channels, 3, padding=2, dilation=2), nn.ReLU()]
        self.layers, self.cells = nn.Sequential(*layers, nn.Conv2d(channels, vision.keypoints, 1)), (height, width)
        for layer in self.layers:
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
        y, x = torch.meshgrid(*((2 * torch.arange(cells) + 1) / cells - 1 for cells in self.cells), indexing="ij")
        self.constant("moments", torch.stack([x, y, x * x + y * y], dim=2).flatten(0, 1).tolist())

    def forward(self, pictures: Tensor) -> Tensor:
        return self.keypoints(self.heat(pictures)).flatten(1)

    def heat(self, pictures: Tensor) -> Tensor:
        """[N, keypoints, cells] of logits. Less its mean, a picture hardly depends on the colour of the light."""
        x = (pictures - pictures.mean(dim=(2, 3), keepdim=True)) * self.gain
        if not torch.onnx.is_in_onnx_export():
            x = x.contiguous(memory_format=torch.channels_last)  # twice as fast, with so few channels
        return self.layers(x).flatten(2)

    def keypoints(self, heat: Tensor) -> Tensor:
        """[N, keypoints, 3]"""
        place, square = (heat.softmax(dim=2) @ self.moments).split([2, 1], dim=2)
        return torch.cat([place, ((square - (place * place).sum(dim=2, keepdim=True)).relu() + 1e-3).sqrt()], dim=2)

    def loss(self, pictures: Tensor, places: Tensor) -> Tensor:
        """Of keypoints that belong at [N, keypoints, 2] `places`, with their heat in the nearest cells."""
        heat, (height, width) = self.heat(pictures), self.cells
        x, y = (
            (1 - (places[..., axis, None].clamp(-edge, edge) - centres).abs() * cells / 2).relu()
            for axis, centres, cells, edge in (
                (0, self.moments[:width, 0], width, 1 - 1 / width),
                (1, self.moments[::width, 1], height, 1 - 1 / height),
            )
        )
        surprise = -(heat.log_softmax(dim=2) * (y[..., None] * x[..., None, :]).flatten(2)).sum(dim=2)
        return surprise.mean() + PLACE_WEIGHT * (self.keypoints(heat)[..., :2] - places).abs().mean()


class Sight(Term):
    """The keypoints of each picture in turn. It is an observer's first term."""

    provides = "keypoints"

    def __init__(self, vision: Vision) -> None:
        super().__init__()
        self.signals, self.size = vision.signals, vision.size
        self.encoders = nn.ModuleDict({signal: Encoder(vision, signal) for signal in vision.signals})
        self.mirror = SCALAR * (KEYPOINT_SIZE * vision.keypoints * len(vision.signals))

    def forward(self, signals: Signals, memory: Tensor) -> Tensor:
        return self.encode(signals)

    def encoder(self, signal: str) -> Encoder:
        return cast(Encoder, self.encoders[signal])

    def encode(self, pictures: Mapping[str, Tensor]) -> Tensor:
        return torch.cat([encoder(pictures[signal]) for signal, encoder in self.encoders.items()], dim=1)


def sight_of(policy: nn.Module) -> Sight | None:
    return next((part for part in policy.modules() if isinstance(part, Sight)), None)
