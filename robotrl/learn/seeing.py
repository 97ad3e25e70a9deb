"""Which of a data set's cameras an imitated policy sees, and at what size."""

import dataclasses
from dataclasses import dataclass
from typing import Annotated

from robotrl.errors import InputError, unknown
from robotrl.learn.datasets.reader import Dataset
from robotrl.networks.vision import PictureSize, Vision
from robotrl.robots.description import Robot
from robotrl.settings import Bounds, Checked
from robotrl.tasks.arm.task import ArmTask
from robotrl.tasks.arm.unsimulated import Unsimulated
from robotrl.tasks.task import Task

USUAL_SIDES = 48, 64  # the most that a picture's shorter and longer sides have by default


@dataclass(frozen=True)
class Pictures(Checked):
    size: PictureSize | None = None
    """Height and width. By default the first camera's shape, within 48 by 64."""
    channels: Annotated[int, Bounds(4, 256)] = Vision.channels
    """Of each convolution."""
    keypoints: Annotated[int, Bounds(1, 256)] = Vision.keypoints
    """That each picture is reduced to."""


def with_cameras(task: Task, robot: Robot, data: Dataset, names: tuple[str, ...] | None, pictures: Pictures) -> Task:
    """Pictures take the place of the object's position. Without `names`, all cameras are used where they are needed."""
    if not isinstance(task, ArmTask):
        if names:
            raise InputError(f"--cameras: only an arm's policy can learn from video, and {task.name} is not an arm's")
        return task
    found = [camera.name for camera in data.cameras.values()]
    if names is None:
        is_blind = "object_pos" not in data.signals and (task.has_cube or not task.simulated)
        names = tuple(found) if is_blind or task.vision.signals else ()
    for name in names:
        if name not in found:
            raise unknown("camera", name, found) if found else InputError("--cameras: the data set has no pictures")
    chosen = {signal: camera for signal, camera in data.cameras.items() if camera.name in names}
    if not chosen:
        return dataclasses.replace(task, vision=Vision())
    first = next(iter(chosen.values()))
    simulated_as = first.name if "image" in chosen and first.name in robot.cameras else task.vision.camera
    size = pictures.size or _usual_size(first.size)
    vision = Vision(tuple(chosen), simulated_as, size, pictures.channels, pictures.keypoints)
    if isinstance(task, Unsimulated):
        task = dataclasses.replace(task, seen={name: x for name, x in task.seen.items() if name != "object_pos"})
    return dataclasses.replace(task, vision=vision)


def _usual_size(recorded: tuple[int, int]) -> tuple[int, int]:
    scale = min(1, USUAL_SIDES[0] / min(recorded), USUAL_SIDES[1] / max(recorded))
    return max(16, round(recorded[0] * scale)), max(16, round(recorded[1] * scale))
