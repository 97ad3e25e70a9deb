"""Filming a policy as it goes through its commands."""

import io
import math
from collections.abc import Sequence
from contextlib import nullcontext
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont

from robotrl.assess.cameras import HEIGHT, WIDTH, find_opengl, opengl_camera, ray_camera
from robotrl.assess.stage import Stage
from robotrl.errors import InputError
from robotrl.files import write_atomically

FRAMES_PER_SECOND = 25
VIEW_FROM_HEADING_DEG = 105  # from the robot's right as it starts, and a little ahead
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
    """Write an H.264 video of the first world, each command in turn. Returns how it was drawn."""
    if path.suffix.lower() != ".mp4":
        raise InputError(f"the video's name must end in .mp4, not {path.name!r}")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    engine, world = stage.environment.engine, stage.world
    height = engine.scene.robot.standing_height
    model, distance, backend = engine.scene.model, 3.6 * height, find_opengl()
    stride = max(1, round(world.control_hz / FRAMES_PER_SECOND))
    frames = max(1, round(seconds * world.control_hz / stride))
    content, font = io.BytesIO(), ImageFont.load_default(15)
    w, _, _, z = world.state.base_quat[0].tolist()
    view = model, distance, math.degrees(2 * math.atan2(z, w)) + VIEW_FROM_HEADING_DEG
    camera = opengl_camera(*view, backend) if backend else nullcontext(ray_camera(*view))
    with camera as shoot, av.open(content, "w", format="mp4") as container:
        rate = Fraction(world.control_hz / stride).limit_denominator(1000)
        stream = container.add_stream("libx264", rate, options={"preset": "veryfast"})
        stream.width, stream.height, stream.pix_fmt = WIDTH, HEIGHT, "yuv420p"
        for frame in range(frames):
            command = commands[frame * len(commands) // frames]
            stage.commands[:] = torch.tensor(command)
            for _ in range(stride):
                stage.step()
            subject = np.array([*world.state.base_pos[0, :2].tolist(), 0.6 * height])
            picture = Image.fromarray(shoot(stage.qpos(), subject))
            caption = "forward {:+.2f} m/s   left {:+.2f} m/s   turn {:+.2f} rad/s".format(*command)
            ImageDraw.Draw(picture).text((10, 8), caption, "black", font)
            container.mux(stream.encode(av.VideoFrame.from_image(picture)))
        container.mux(stream.encode())
    write_atomically(path, content.getvalue())
    return f"OpenGL ({backend})" if backend else "ray casting"
