"""A policy in the browser, with sliders for its command or its goal."""

import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import mujoco
import numpy as np
import torch
import trimesh
import viser

from robotrl.assess.cameras import geom_colours, shown_groups
from robotrl.assess.insets import insets
from robotrl.assess.props import Prop
from robotrl.assess.show import GOAL_COLOUR
from robotrl.assess.shows import show_of
from robotrl.assess.stage import Stage
from robotrl.robots.furniture import PARKING_DEPTH
from robotrl.robots.scene import TILE_METRES


class Viewer:
    """What the show looks at stays in the middle and the floor moves under it, so the camera is the user's alone."""

    def __init__(
        self, stage: Stage, ranges: Sequence[tuple[float, float]], command: Sequence[float], host: str, port: int
    ) -> None:
        self.stage, self.model = stage, stage.environment.engine.scene.model
        self.show = show = show_of(stage.environment.task)(stage)
        self.data = mujoco.MjData(self.model)
        self.server = server = viser.ViserServer(host, port, label="robotrl", verbose=False)
        self.url = f"http://{host}:{server.get_port()}"
        # Sharing would open a tunnel to this machine from outside.
        server.gui.configure_theme(show_share_button=False, show_logo=False)
        server.initial_camera.position = show.distance * np.array([0.55, -0.83, 0.35])
        server.initial_camera.look_at = (0, 0, 0)
        self.floor = server.scene.add_grid("/floor", 20, 20, cell_size=TILE_METRES / 2, section_size=TILE_METRES)
        shown, colours = shown_groups(self.model), geom_colours(self.model)
        parked = self.model.body_pos[self.model.geom_bodyid, 2] < -PARKING_DEPTH / 2
        self.shapes = {
            geom: server.scene.add_mesh_simple(
                f"/robot/{geom}",
                mesh.vertices,
                mesh.faces,
                color=tuple(colours[geom, :3]),
                flat_shading=bool(len(mesh.faces) <= 12 or self.model.geom_bodyid[geom] == 0),
            )
            for geom in range(self.model.ngeom)
            if shown[self.model.geom_group[geom]] and not parked[geom] and (mesh := _mesh(self.model, geom)) is not None
        }
        self.props: dict[int, tuple[Prop, Any]] = {}  # each with its handle
        self.goal = server.scene.add_icosphere(
            "/goal", 0.025 * show.distance, GOAL_COLOUR, opacity=0.5, visible=show.goal is not None
        )
        self.sliders: list[Any] = [
            server.gui.add_slider(
                label, low, high, show.slider_step, float(np.clip(value, low, high)), disabled=low == high
            )
            for label, (low, high), value in zip(show.sliders, ranges, command, strict=True)
        ]
        self.measured: Any = server.gui.add_text("measured", "", disabled=True)
        self.insets = {
            name: server.gui.add_image(inset, label=name, format="png") for name, inset in insets(stage).items()
        }
        # Clicks come on the server's threads, and wait here for the next step.
        self.clicked: deque[Callable[[], object]] = deque()
        for label, action in show.buttons().items():
            self._add_button(label, action)

    def run(self, seconds: float = math.inf) -> None:
        """Simulate in real time, or as fast as this machine can if that is slower."""
        period = 1 / self.stage.environment.task.control_hz
        due = began = time.monotonic()
        while time.monotonic() - began < seconds:
            self.step()
            due = max(due + period, time.monotonic())
            time.sleep(max(0.0, due - time.monotonic()))

    def step(self) -> None:
        stage, show = self.stage, self.show
        stage.commands[:] = torch.tensor([slider.value for slider in self.sliders])
        while self.clicked:
            self.clicked.popleft()()
            for slider, value in zip(self.sliders, stage.commands[0].tolist(), strict=True):
                slider.value = round(value, 6)
        show.step()
        self.data.qpos[:] = stage.qpos()
        mujoco.mj_kinematics(self.model, self.data)
        centre, quat = show.subject, np.empty(4)
        with self.server.atomic():
            self.floor.position = -np.array([*centre[:2] % TILE_METRES, centre[2]])
            self.measured.value = show.measured()
            for name, inset in insets(stage).items():
                self.insets[name].image = inset
            if (goal := show.goal) is not None:
                self.goal.position = goal - centre
            for geom, shape in self.shapes.items():
                mujoco.mju_mat2Quat(quat, self.data.geom_xmat[geom])
                shape.position, shape.wxyz = self.data.geom_xpos[geom] - centre, quat.copy()
            self._place_props(centre)

    def close(self) -> None:
        self.server.stop()

    def _place_props(self, centre: np.ndarray) -> None:
        """A prop is made again only if its looks have changed."""
        props = self.show.props()
        for number in range(len(props), len(self.props)):
            self.props.pop(number)[1].remove()
        for number, prop in enumerate(props):
            looks = prop._replace(middle=(), half_size=tuple(prop.half_size), yaw=0.0)
            if number not in self.props or self.props[number][0] != looks:
                size, create = 2 * np.array(prop.half_size), trimesh.creation
                mesh = create.box(size) if prop.shape == "box" else create.cylinder(size[0] / 2, size[2])
                add = self.server.scene.add_mesh_simple
                handle = add(f"/props/{number}", mesh.vertices, mesh.faces, color=prop.colour, flat_shading=True)
                self.props[number] = looks, handle
            handle = self.props[number][1]
            handle.position, handle.wxyz = prop.middle - centre, (math.cos(prop.yaw / 2), 0, 0, math.sin(prop.yaw / 2))

    def _add_button(self, label: str, action: Callable[[], object]) -> None:
        self.server.gui.add_button(label).on_click(lambda _: self.clicked.append(action))


def _mesh(model: mujoco.MjModel, geom: int) -> trimesh.Trimesh | None:
    kind, size, create = mujoco.mjtGeom(model.geom_type[geom]), model.geom_size[geom], trimesh.creation
    match kind:
        case mujoco.mjtGeom.mjGEOM_SPHERE:
            return create.icosphere(2, size[0])
        case mujoco.mjtGeom.mjGEOM_ELLIPSOID:
            return create.icosphere(3).apply_scale(size)
        case mujoco.mjtGeom.mjGEOM_CAPSULE:
            return create.capsule(2 * size[1], size[0], count=[16, 16])
        case mujoco.mjtGeom.mjGEOM_CYLINDER:
            return create.cylinder(size[0], 2 * size[1])
        case mujoco.mjtGeom.mjGEOM_BOX:
            return create.box(2 * size)
        case mujoco.mjtGeom.mjGEOM_MESH:
            mesh = model.mesh(model.geom_dataid[geom])
            vertices = model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]]
            return trimesh.Trimesh(vertices, model.mesh_face[mesh.faceadr[0] :][: mesh.facenum[0]], process=False)
        case mujoco.mjtGeom.mjGEOM_HFIELD:
            field = model.hfield(model.geom_dataid[geom])
            return _relief(field.data * field.size[2], *field.size[:2])
    return None


def _relief(heights: np.ndarray, half_x: float, half_y: float) -> trimesh.Trimesh:
    """`heights` has a row for each y."""
    rows, columns = heights.shape
    x, y = np.meshgrid(np.linspace(-half_x, half_x, columns), np.linspace(-half_y, half_y, rows))
    corners = np.arange(heights.size).reshape(heights.shape)[:-1, :-1].reshape(-1, 1, 1)
    faces = corners + np.array([[0, 1, columns + 1], [0, columns + 1, columns]])
    return trimesh.Trimesh(np.dstack([x, y, heights]).reshape(-1, 3), faces.reshape(-1, 3), process=False)
