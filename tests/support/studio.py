"""Pictures of an SO-101, a marked cube and a printed sheet, by MuJoCo's OpenGL renderer."""

import functools
import importlib
import math

import mujoco
import numpy as np
import pytest

from robotrl.assess.cameras import find_opengl
from robotrl.drivers.cameras.lens import Lens
from robotrl.robots.description import load_robot
from robotrl.runtime.cameras import Mount
from robotrl.runtime.rotations import quat_from_rpy, rotation_matrix
from tests.support.cameras import cv2

CUBE = 0.026  # metres along an edge
PAPER = 5e-5  # half its thickness
FACES = [(0, 0, 0), *((math.pi / 2, 0, turn * math.pi / 2) for turn in range(4))]  # the top, and the sides
OPTICAL = np.diag([1.0, -1, -1])  # MuJoCo's cameras look along -z, with y up


@functools.cache
def opengl():
    return find_opengl() or pytest.skip("neither EGL nor OSMesa is installed")


def looking(pos, at, roll=0.0):
    ahead = np.subtract(at, pos) / math.dist(at, pos)
    right = np.cross(ahead, (0, 0, 1)) if abs(ahead[2]) < 1 - 1e-9 else np.array([1.0, 0, 0])
    right /= np.linalg.norm(right)
    axes = np.column_stack([right, np.cross(ahead, right), ahead]) @ rotation_matrix(quat_from_rpy([0, 0, roll]))
    return Mount(tuple(map(float, pos)), tuple(_quat(axes).tolist()))


def like_a_webcam(picture, random):
    """Dimmer, blurred, noisy, and through JPEG. A lens blurs light and not grey levels, so white bleeds into black."""
    light = cv2.LUT(picture, np.linspace(0, 1, 256, dtype=np.float32) ** 2)
    dim = np.sqrt(cv2.GaussianBlur(light, (0, 0), 0.7)) * (255 * random.uniform(0.6, 1.0))
    noisy = (dim + 3 * random.standard_normal((*picture.shape[:2], 1), np.float32)).clip(0, 255).astype(np.uint8)
    return cv2.imdecode(cv2.imencode(".jpg", noisy, [cv2.IMWRITE_JPEG_QUALITY, 80])[1], cv2.IMREAD_COLOR)


class Studio:
    """The cube has the markers 0 (on top) to 4, or only the first `faces`. `sheet` is a picture, and its width."""

    def __init__(self, backend, size=(480, 640), fovy_deg=45.0, marker_size=0.02, faces=1, sheet=None):
        self.robot, self.size = load_robot("so101"), size
        focal = size[0] / 2 / math.tan(math.radians(fovy_deg) / 2)
        matrix = np.array([[focal, 0, (size[1] - 1) / 2], [0, focal, (size[0] - 1) / 2], [0, 0, 1]])
        self.lens = Lens(matrix, np.zeros(5), size)
        self._spec = spec = self.robot.spec()
        spec.visual.global_.offheight, spec.visual.global_.offwidth = size
        spec.visual.quality.offsamples, spec.visual.quality.shadowsize = 4, 0
        spec.visual.headlight.ambient, spec.visual.headlight.diffuse = [0.55] * 3, [0.35] * 3
        spec.visual.headlight.specular, spec.stat.extent, spec.visual.map.znear = [0] * 3, 1, 0.05
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[2, 2, 1], rgba=[0.55, 0.45, 0.35, 1])
        spec.worldbody.add_camera(name="studio", fovy=fovy_deg)
        cube = spec.worldbody.add_body(name="cube", mocap=True, pos=[0, 0, -1])
        cube.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, size=[CUBE / 2 - 2 * PAPER] * 3, rgba=[0.85, 0.2, 0.15, 1])
        dictionary = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
        margin = round(120 * (CUBE / marker_size - 1) / 2)
        for number, rpy in enumerate(FACES[:faces]):
            picture = np.pad(cv2.aruco.generateImageMarker(dictionary, number, 120), margin, constant_values=255)
            quat = quat_from_rpy(rpy)
            pos = rotation_matrix(quat)[:, 2] * (CUBE / 2 - PAPER)
            self._stick(cube, f"marker{number}", picture, marker_size * len(picture) / 120, pos, quat)
        paper = spec.worldbody.add_body(name="sheet", mocap=True, pos=[0, 0, -1])
        if sheet is not None:
            self._stick(paper, "sheet", *sheet, [0, 0, PAPER], [1, 0, 0, 0])

        self._model = model = spec.compile()
        self._data, self._scene, self._view = mujoco.MjData(model), mujoco.MjvScene(model, 200), mujoco.MjvCamera()
        self._view.type, self._view.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, model.camera("studio").id
        self._surface = importlib.import_module(f"mujoco.{backend}").GLContext(size[1], size[0])
        self._surface.make_current()
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_100)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        self.pose(self.robot.default_joint_pos)

    def pose(self, joint_pos):
        for name, angle in zip(self.robot.joints, joint_pos, strict=True):
            self._data.joint(name).qpos = angle

    def place(self, body, pos, quat=(1, 0, 0, 0)):
        """The cube's centre, or the sheet's."""
        index = self._model.body(body).mocapid[0]
        self._data.mocap_pos[index], self._data.mocap_quat[index] = pos, quat

    def shoot(self, mount):
        model, data, camera = self._model, self._data, self._view.fixedcamid
        mujoco.mj_kinematics(model, data)
        data.cam_xpos[camera], data.cam_xmat[camera] = mount.pos, (rotation_matrix(mount.quat) @ OPTICAL).ravel()
        self._surface.make_current()
        mujoco.mjv_updateScene(model, data, mujoco.MjvOption(), None, self._view, 7, self._scene)
        frame, picture = mujoco.MjrRect(0, 0, self.size[1], self.size[0]), np.empty((*self.size, 3), np.uint8)
        mujoco.mjr_render(frame, self._scene, self._context)
        mujoco.mjr_readPixels(picture, None, frame, self._context)
        return np.ascontiguousarray(picture[::-1])

    def close(self):
        self._surface.make_current()
        self._context.free()
        self._surface.free()

    def _stick(self, body, name, grey, width, pos, quat):
        rows, columns = grey.shape
        texture = self._spec.add_texture(name=name, type=mujoco.mjtTexture.mjTEXTURE_2D, width=columns, height=rows)
        texture.nchannel, texture.data = 3, np.repeat(grey, 3).tobytes()
        self._spec.add_material(name=name, specular=0).textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = name
        size = [width / 2, width / 2 * rows / columns, PAPER]
        body.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, size=size, pos=pos, quat=quat, material=name, rgba=[1] * 4)


def views_of_the_cube(studio, random, count, distance=0.4, elevations_deg=(35, 90)):
    """The cube lies anyhow, `distance` from a camera that has it anywhere in the middle half of its picture.

    Gives the camera's mount, the cube's centre and the picture.
    """
    for _ in range(count):
        centre = np.array([random.uniform(1, 1.2), random.uniform(-0.1, 0.1), CUBE / 2])  # out of the arm's way
        studio.place("cube", centre, quat_from_rpy([0, 0, random.uniform(0, math.tau)]))
        azimuth, elevation = random.uniform(0, math.tau), math.radians(random.uniform(*elevations_deg))
        pos = centre + distance * rotation_matrix(quat_from_rpy([0, -elevation, azimuth]))[:, 0]
        aside = rotation_matrix(looking(pos, centre).quat)[:, :2] @ (random.uniform(-1, 1, 2) * (0.27, 0.2) * distance)
        mount = looking(pos, centre + aside, random.uniform(-0.3, 0.3))
        yield mount, centre, studio.shoot(mount)


def _quat(axes):
    quat = np.zeros(4)
    mujoco.mju_mat2Quat(quat, axes.ravel())
    return quat
