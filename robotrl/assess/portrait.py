"""A robot in its start pose: how it looks, beside the shapes that collide. Rays draw it, so it needs no OpenGL."""

import copy
import io
from itertools import combinations, product

import mujoco
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from robotrl.assess.cameras import HEIGHT, WIDTH, project, ray_camera
from robotrl.assess.drop import start_qpos
from robotrl.robots.scene import Scene
from robotrl.robots.shapes import named_geoms
from robotrl.runtime.signals import Array

AZIMUTH, ELEVATION = 125.0, -16.0  # degrees
SOLID, MARKED = (0.95, 0.75, 0.15, 1), (0.85, 0.2, 0.15, 1)
INK = "#b02010"


def portrait(scene: Scene) -> bytes:
    """A PNG file."""
    robot, model, qpos = scene.robot, scene.model, start_qpos(scene)
    data = mujoco.MjData(model)
    data.qpos[:] = qpos
    mujoco.mj_kinematics(model, data)
    own = model.geom_bodyid > 0
    corners = np.array(list(product(*robot.workspace))) if robot.workspace else np.zeros((0, 3))
    reach = 0.7 * model.geom_rbound[own, None]
    extent = np.vstack([data.geom_xpos[own] - reach, data.geom_xpos[own] + reach, corners, data.xpos[1:]])
    subject = (extent.min(axis=0) + extent.max(axis=0)) / 2
    distance = float(max(np.ptp(extent, axis=0) * (1.6, 1.6, 1.8)) + 0.01)

    picture = Image.new("RGB", (2 * WIDTH, HEIGHT))
    for side, shown in enumerate((model, _solids_only(scene))):
        picture.paste(
            Image.fromarray(ray_camera(shown, distance, AZIMUTH, ELEVATION)(qpos, subject)), (side * WIDTH, 0)
        )
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(15)

    def pixels(points: Array) -> list[float]:
        seen = project(model, distance, AZIMUTH, ELEVATION, points - subject)
        return [] if seen is None else (seen + np.array([WIDTH, 0])).ravel().tolist()

    for one, other in combinations(corners, 2):
        if (one != other).sum() == 1:
            pen.line(pixels(np.array([one, other])), INK)
    rotors = robot.craft.propulsion.rotors if robot.craft else {}
    for site, label in (
        {robot.tool: "tool"} if robot.tool else {name: f"{name} {rotors[name]}" for name in rotors}
    ).items():
        if place := pixels(data.site(site).xpos[None]):
            pen.ellipse([place[0] - 3, place[1] - 3, place[0] + 3, place[1] + 3], INK)
            pen.text((place[0] + 6, place[1] - 18), label, INK, font)
    pen.text((10, 6), "The start pose, from the front right", "black", font)
    pen.text((WIDTH + 10, 6), "What collides, and what was found", "black", font)
    content = io.BytesIO()
    picture.save(content, "png")
    return content.getvalue()


def _solids_only(scene: Scene) -> mujoco.MjModel:
    robot, model = scene.robot, copy.copy(scene.model)
    model.geom_group[:] = np.where(model.geom_contype | model.geom_conaffinity, 0, 5)
    model.geom_rgba[:] = SOLID
    wheels = [model.joint(name).bodyid[0] for name in robot.wheels]
    model.geom_rgba[np.isin(model.geom_bodyid, wheels)] = MARKED
    for foot in robot.feet:
        model.geom_rgba[named_geoms(model, foot)] = MARKED
    return model
