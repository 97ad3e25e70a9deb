"""What an arm's policy achieves with no knowledge of the cube, which is what chance means for its task."""

import dataclasses
from collections.abc import Mapping

import torch
from torch import Tensor

from robotrl.assess.episodes import Controller
from robotrl.robots.description import Robot
from robotrl.runtime.signals import is_picture
from robotrl.tasks.episodes import Step


def blinded(controller: Controller, robot: Robot) -> Controller:
    """Its pictures are black, and it is told that the cube is in the middle of the table."""
    middle = [sum(robot.workspace[0]) / 2, sum(robot.workspace[1]) / 2]

    def control(step: Step) -> Mapping[str, Tensor]:
        signals = {name: torch.zeros_like(x) if is_picture(name) else x.clone() for name, x in step.signals.items()}
        if "object_pos" in signals:
            signals["object_pos"][:, :2] = signals["object_pos"].new_tensor(middle)
        return controller(dataclasses.replace(step, signals=signals))

    return control
