"""Filming a policy as it goes through its commands or its episodes."""

import io
from collections.abc import Sequence
from contextlib import nullcontext
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont

from robotrl.assess.cameras import HEIGHT, WIDTH, find_opengl, opengl_camera, project, ray_camera
from robotrl.assess.insets import insets
from robotrl.assess.props import paint
from robotrl.assess.show import GOAL_COLOUR
from robotrl.assess.shows import show_of
from robotrl.assess.stage import Stage
from robotrl.errors import InputError
from robotrl.files import write_atomically
from robotrl.runtime.signals import Array

FRAMES_PER_SECOND = 25
GOAL_RADIUS, FOOT_SIZE = 9, np.array([4, 2])  # pixels
CAPTION_HEIGHT = 26
# Shares of the command's range: forward, left, yaw rate.
TOUR = ((0.5, 0, 0), (1, 0, 0), (0.5, 0, 1), (0, 1, 0), (-0.7, 0, 0), (0, 0, 0))


def tour(ranges: Sequence[tuple[float, float]]) -> list[tuple[float, ...]]:
    return [
        tuple(
            abs(share) * (high if share > 0 else low) + 0.0 for share, (low, high) in zip(shares, ranges, strict=True)
        )
        for shares in TOUR
    ]


def film(stage: Stage, commands: Sequence[Sequence[float]], seconds: float, path: Path) -> str:
    """Write an H.264 video of the first world, each command in turn. Returns how it was drawn.

    With no commands, the task draws its own.
    """
    if path.suffix.lower() != ".mp4":
        raise InputError(f"the video's name must end in .mp4, not {path.name!r}")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    task, model = stage.environment.task, stage.environment.engine.scene.model
    show, backend = show_of(task)(stage), find_opengl()
    stride = max(1, round(task.control_hz / FRAMES_PER_SECOND))
    frames = max(1, round(seconds * task.control_hz / stride))
    content, font = io.BytesIO(), ImageFont.load_default(15)
    view = model, show.distance, show.azimuth, show.elevation
    camera = opengl_camera(*view, backend) if backend else nullcontext(ray_camera(*view))

    def pixels_of(points: Array) -> Array | None:
        return project(*view, points - show.subject)

    with camera as shoot, av.open(content, "w", format="mp4") as container:
        rate = Fraction(task.control_hz / stride).limit_denominator(1000)
        stream = container.add_stream("libx264", rate, options={"preset": "veryfast"})
        stream.width, stream.height, stream.pix_fmt = WIDTH, HEIGHT, "yuv420p"
        for frame in range(frames):
            if commands:
                stage.commands[:] = torch.tensor(commands[frame * len(commands) // frames])
            for _ in range(stride):
                show.step()
            picture = Image.fromarray(shoot(stage.qpos(), show.subject))
            pen = ImageDraw.Draw(picture)
            paint(pen, pixels_of, show.props(), show.trails())
            if (goal := show.goal) is not None:
                _mark(pen, pixels_of(np.array([goal, goal * (1, 1, 0)])))
            left = 0
            for inset in insets(stage).values():
                picture.paste(Image.fromarray(inset), (left, CAPTION_HEIGHT))
                left += inset.shape[1]
            pen.rectangle([0, 0, WIDTH, CAPTION_HEIGHT], "white")
            pen.text((10, 4), show.caption(), "black", font)
            container.mux(stream.encode(av.VideoFrame.from_image(picture)))
        container.mux(stream.encode())
    write_atomically(path, content.getvalue())
    return f"OpenGL ({backend})" if backend else "ray casting"


def _mark(pen: ImageDraw.ImageDraw, pixels: Array | None) -> None:
    """A ring round the goal, on a line from the floor below it, which shows its depth."""
    if pixels is not None:
        goal, foot = pixels
        pen.line([*goal, *foot], GOAL_COLOUR)
        pen.ellipse([*(foot - FOOT_SIZE), *(foot + FOOT_SIZE)], GOAL_COLOUR)
        pen.ellipse([*(goal - GOAL_RADIUS), *(goal + GOAL_RADIUS)], outline=GOAL_COLOUR, width=3)
