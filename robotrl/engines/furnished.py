"""MuJoCo with a room of its own in each world, and a lidar of rays."""

import math

import numpy as np
import torch
from torch import Tensor

from robotrl.engines.lidar import Shapes
from robotrl.engines.mujoco import MujocoEngine
from robotrl.engines.planar import planar_pose
from robotrl.engines.protocol import State
from robotrl.engines.rays import GROUPS
from robotrl.robots.drive import drive_of
from robotrl.robots.furniture import Furniture
from robotrl.robots.scene import Scene

RAYS = 360  # at the least, all round


class FurnishedEngine(MujocoEngine):
    """The scene's ground is a stock of `Furniture`."""

    def __init__(self, scene: Scene, worlds: int, substeps: int) -> None:
        super().__init__(scene, worlds, substeps)
        assert isinstance(scene.ground, Furniture)
        self._drive, self._half_height, stock = drive_of(scene.robot), scene.ground.height / 2, len(scene.ground)
        self._places, self._turns = (self.batch.bind(name)[:, -stock:] for name in ("mocap_pos", "mocap_quat"))
        self._sizes, self._bounds = (self.batch.expand(name)[:, -stock:] for name in ("geom_size", "geom_rbound"))
        self._awake = np.arange(worlds)
        self._latest: State

    def arrange(self, shapes: Shapes, awake: Tensor) -> None:
        boxes, posts, count = shapes.boxes.numpy(), shapes.posts.numpy(), shapes.boxes.shape[1]
        self._places[:, :count, :2], self._places[:, count:, :2] = boxes[..., :2], posts[..., :2]
        self._places[..., 2] = self._half_height
        self._turns[:, :count, 0], self._turns[:, :count, 3] = np.cos(boxes[..., 2] / 2), np.sin(boxes[..., 2] / 2)
        self._sizes[:, :count, :2], self._sizes[:, count:, 0] = boxes[..., 3:], posts[..., 2]
        self._bounds[:] = np.linalg.norm(self._sizes, axis=2)
        self._awake = np.flatnonzero(awake.numpy())

    def step(self, joint_targets: Tensor) -> State:
        self.batch.rollout(joint_targets.shape[1], joint_targets.numpy()[self._awake], record=(), ids=self._awake)
        self._latest = self._stepped()
        return self._latest

    def scan(self, beams: int) -> Tensor:
        """Level rays, evenly spread over each sector."""
        each = math.ceil(RAYS / beams)
        x, y, yaw = (values.numpy()[self._awake, None] for values in planar_pose(self._latest, tuple(self._drive.axle)))
        angles = yaw + ((np.arange(beams * each) + 0.5) / each - 0.5) * (math.tau / beams)
        origins = np.stack([x, y, np.full_like(x, self._drive.lidar_height)], axis=2)
        directions = np.stack([np.cos(angles), np.sin(angles), 0 * angles], axis=2)
        found = self.batch.ray(origins, directions, GROUPS, ids=self._awake)[0]
        scan = np.full((self.worlds, beams), np.inf, np.float32)
        scan[self._awake] = np.where(found < 0, np.inf, found).reshape(-1, beams, each).min(axis=2)
        return torch.from_numpy(scan)
