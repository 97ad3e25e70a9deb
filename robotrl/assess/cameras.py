"""Pictures of a scene with no display: through OpenGL where there is any, else by casting rays."""

import importlib
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import mujoco
import numpy as np
from mujoco.batch import Batch
from numpy.typing import NDArray

from robotrl.robots.scene import FLOOR_COLOURS, SKY_COLOUR, TILE_METRES
from robotrl.runtime.signals import Array

Picture = NDArray[np.uint8]  # [height, width, 3]
Camera = Callable[[Array, Array], Picture]  # from qpos and the point to look at

WIDTH, HEIGHT = 640, 368
UNCOLOURED = (0.5, 0.5, 0.5, 1)
TO_SUN = np.array([0.25, -0.35, 0.9]) / np.linalg.norm([0.25, -0.35, 0.9])
_PROBE = "import mujoco; mujoco.Renderer(mujoco.MjModel.from_xml_string('<mujoco/>'), 8, 8).close()"


def find_opengl() -> str | None:
    """Each is tried in a process of its own, since a missing driver can abort one."""
    usual = ["cgl"] if sys.platform == "darwin" else ["egl", "osmesa"]
    asked = os.environ.get("MUJOCO_GL", "").lower()
    for backend in [name for name in usual if name == asked] if asked in (*usual, "disable") else usual:
        probe = subprocess.run(
            [sys.executable, "-c", _PROBE], env=os.environ | {"MUJOCO_GL": backend}, capture_output=True
        )
        if probe.returncode == 0:
            return backend
    return None


@contextmanager
def opengl_camera(
    model: mujoco.MjModel, distance: float, azimuth_deg: float, elevation_deg: float, backend: str
) -> Iterator[Camera]:
    surface = importlib.import_module(f"mujoco.{backend}").GLContext(WIDTH, HEIGHT)
    surface.make_current()
    model.vis.global_.offwidth, model.vis.global_.offheight = WIDTH, HEIGHT
    model.vis.quality.shadowsize, model.vis.quality.offsamples = 2048, 4
    model.stat.extent = max(model.stat.extent, distance)  # it sets how far the camera sees
    # A floor that took a colour from the robot's defaults would tint its tiles.
    model.geom_rgba[(model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE) & (model.geom_matid >= 0)] = UNCOLOURED
    context, scene = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_100), mujoco.MjvScene(model, 2000)
    mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, context)
    data, view, options = mujoco.MjData(model), mujoco.MjvCamera(), mujoco.MjvOption()
    view.distance, view.azimuth, view.elevation = distance, azimuth_deg, elevation_deg
    options.geomgroup[:] = shown_groups(model)
    frame = mujoco.MjrRect(0, 0, WIDTH, HEIGHT)

    def shoot(qpos: Array, subject: Array) -> Picture:
        data.qpos[:], view.lookat[:] = qpos, subject
        mujoco.mj_kinematics(model, data)
        data.light_xpos[:], data.light_xdir[:] = subject + 2.5 * distance * TO_SUN, -TO_SUN
        mujoco.mjv_updateScene(model, data, options, None, view, mujoco.mjtCatBit.mjCAT_ALL, scene)
        mujoco.mjr_render(frame, scene, context)
        picture = np.empty((HEIGHT, WIDTH, 3), np.uint8)
        mujoco.mjr_readPixels(picture, None, frame, context)
        return np.ascontiguousarray(picture[::-1])

    try:
        yield shoot
    finally:
        context.free()
        surface.free()


def ray_camera(model: mujoco.MjModel, distance: float, azimuth_deg: float, elevation_deg: float) -> Camera:
    bands = 8  # of the picture, one a world, so that every core has work
    batch, groups, colours = Batch(model, bands), shown_groups(model), geom_colours(model)[:, :3]
    forward, right, downward = _pixel_axes(model, azimuth_deg, elevation_deg)
    across, down = np.meshgrid(np.arange(WIDTH) - WIDTH / 2, np.arange(HEIGHT) - HEIGHT / 2)
    rays = forward + across[..., None] * right + down[..., None] * downward
    rays = rays.reshape(bands, -1, 3)

    def shoot(qpos: Array, subject: Array) -> Picture:
        batch.qpos[:] = qpos
        eye = subject - distance * forward
        depth, geom, normal = batch.ray(eye, rays, groups, normal=True)
        point = eye + depth[..., None] * rays
        shaded = batch.ray(point + 1e-3 * normal, TO_SUN, groups)[1] >= 0
        colour, on_floor = colours[geom], model.geom_type[geom] == mujoco.mjtGeom.mjGEOM_PLANE
        tile = np.floor(point[on_floor][:, :2] / TILE_METRES).sum(axis=1).astype(int) % 2
        colour[on_floor] = np.array(FLOOR_COLOURS)[tile]
        colour *= (0.55 + 0.45 * (normal @ TO_SUN).clip(0) * ~shaded)[..., None]
        haze = np.where(geom < 0, 1, 1 - np.exp(-np.square(depth / (8 * distance))))[..., None]
        return (255 * (colour + haze * (SKY_COLOUR - colour))).astype(np.uint8).reshape(HEIGHT, WIDTH, 3)

    return shoot


def project(
    model: mujoco.MjModel, distance: float, azimuth_deg: float, elevation_deg: float, from_subject: Array
) -> Array | None:
    """Where either camera sees these points, in pixels. None if any is behind it."""
    axes = _pixel_axes(model, azimuth_deg, elevation_deg)
    seen = (from_subject + distance * axes[0]) @ np.linalg.inv(axes)
    return seen[:, 1:] / seen[:, :1] + (WIDTH / 2, HEIGHT / 2) if (seen[:, 0] > 0.05 * distance).all() else None


def _pixel_axes(model: mujoco.MjModel, azimuth_deg: float, elevation_deg: float) -> Array:
    """The camera's direction, and what a pixel to the right and one down add to it."""
    azimuth, elevation = np.radians([azimuth_deg, elevation_deg])
    forward = np.array([np.cos(azimuth) * np.cos(elevation), np.sin(azimuth) * np.cos(elevation), np.sin(elevation)])
    right = np.array([np.sin(azimuth), -np.cos(azimuth), 0])
    pixel = 2 * np.tan(np.radians(model.vis.global_.fovy) / 2) / HEIGHT
    return np.array([forward, pixel * right, pixel * np.cross(forward, right)])


def shown_groups(model: mujoco.MjModel) -> NDArray[np.uint8]:
    """Groups from 3 up are for collision shapes, and are shown only if the robot has no others."""
    has_looks = (model.geom_group[model.body_weldid[model.geom_bodyid] > 0] < 3).any()
    return ((np.arange(mujoco.mjNGROUP) < 3) | (not has_looks)).astype(np.uint8)


def geom_colours(model: mujoco.MjModel) -> Array:
    colours = model.geom_rgba.astype(float)
    colours[model.geom_matid >= 0] = model.mat_rgba[model.geom_matid[model.geom_matid >= 0]]
    return colours
