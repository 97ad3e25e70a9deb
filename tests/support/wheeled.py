"""A tiny policy for a wheeled robot, and a cart that needs no simulator."""

import dataclasses
import math
from collections import deque

import numpy as np
import onnx

from robotrl.runtime.driver import Reading
from robotrl.runtime.manifest import Chassis, Manifest
from robotrl.runtime.mobility import Mounting
from robotrl.runtime.rotations import quat_from_rpy
from robotrl.runtime.wheeled.laser import Laser
from robotrl.runtime.wheeled_driver import WheeledDriver
from tests.support.policies import save_policy

BURGER = Manifest("turtlebot3", "navigate", 5.0, kind="wheeled", chassis=Chassis(0.124, 0.22, 2.0), scan_range=3.5)
GRAPH = """
<ir_version: 9, opset_import: ["": 18]>
policy (float[N, 4] imu_quat, float[N, 3] base_pos, float[N, 3] goal_pos, float[N, 48] scan {more})
    => (float[N, 2] base_twist)
<float[1] one = {{1}}, float[1] two = {{2}}, float[2] gains = {{{gains}}}, float[2] bias = {{{bias}}}> {{
    w, tilt, lean, z = Split <axis = 1, num_outputs = 4> (imu_quat)
    way = Sub(goal_pos, base_pos)
    east, north, up = Split <axis = 1, num_outputs = 3> (way)
    twice = Mul(two, z)
    sin = Mul(twice, w)
    fall = Mul(twice, z)
    cos = Sub(one, fall)
    a = Mul(east, cos)
    b = Mul(north, sin)
    c = Mul(north, cos)
    d = Mul(east, sin)
    ahead = Add(a, b)
    left = Sub(c, d)
    offset = Concat <axis = 1> (ahead, left)
    pull = Mul(offset, gains)
    base_twist = Add(pull, bias)
}}"""


def write_wheeled_policy(path, always=None, neighbors=False, **manifest_changes):
    """It makes straight for the goal, or `always` asks for one twist. It reads its scan, and takes no notice of it."""
    gains, bias = ("2, 2", "0, 0") if always is None else ("0, 0", f"{always[0]}, {always[1]}")
    more = ", float[N, 2, 7] neighbors, float[N, 2, 4] obstacles" * neighbors
    model = onnx.parser.parse_model(GRAPH.format(more=more, gains=gains, bias=bias))
    return save_policy(model, dataclasses.replace(BURGER, **manifest_changes), path)


def ranges_to(posts, eye, directions):
    """To the nearest of some circles, each x, y and radius; inf where a ray meets none."""
    posts = np.reshape(posts, (-1, 3))
    offsets = posts[:, :2] - eye
    along = offsets @ np.array([np.cos(directions), np.sin(directions)])
    squared = along**2 - (np.square(offsets).sum(axis=1) - posts[:, 2] ** 2)[:, None]
    return np.where((squared > 0) & (along > 0), along - np.sqrt(np.abs(squared)), np.inf).min(axis=0, initial=np.inf)


class Cart(WheeledDriver):
    """Its wheels obey 0.1 s late, and with a lag of 0.1 s. Its lidar gives 0 for all that is out of range.

    It stands among `posts`, the largest of which serve as walls. `least_gap` is how near its disc has come to one.
    """

    TICK = 0.05

    def __init__(self, setup):
        super().__init__(setup)
        self.pose, self.twist, self.posts = np.zeros(3), np.zeros(2), np.zeros((0, 3))
        self.angles, self.mounting = np.radians(np.arange(360.0)), Mounting()
        self.least_gap, self.laser = math.inf, None
        self._time, self._asked, self._pipe = setup.clock(), (0.0, 0.0), deque([(0.0, 0.0)] * 2)

    def read(self):
        now = self.setup.clock()
        while self._time < now - 1e-9:
            self._roll()
        if self.laser is None or now - self.laser.arrived > 0.19:
            self.laser = self._scan(now)
        x, y, heading = self.pose
        signals = {"base_pos": np.array([x, y, 0.01]), "imu_quat": quat_from_rpy([0, 0, heading])}
        signals["base_vel"] = self.twist[0] * np.array([math.cos(heading), math.sin(heading), 0])
        signals["imu_gyro"] = np.array([0, 0, self.twist[1]])
        return Reading(signals, dict.fromkeys(signals, now), laser=self.laser)

    def write(self, command):
        self._asked = command

    def _roll(self):
        self._pipe.append(self._asked)
        self.twist += (self._pipe.popleft() - self.twist) * (1 - math.exp(-self.TICK / 0.1))
        (speed, rate), heading = self.twist * self.TICK, self.pose[2]
        self.pose += speed * math.cos(heading + rate / 2), speed * math.sin(heading + rate / 2), rate
        self._time += self.TICK
        posts = np.reshape(self.posts, (-1, 3))
        gaps = np.linalg.norm(posts[:, :2] - self.pose[:2], axis=1) - posts[:, 2] - BURGER.chassis.radius
        self.least_gap = gaps.min(initial=self.least_gap)

    def _scan(self, now):
        mounting, (x, y, heading) = self.mounting, self.pose
        cos, sin = math.cos(heading), math.sin(heading)
        eye = np.array([x + cos * mounting.x - sin * mounting.y, y + sin * mounting.x + cos * mounting.y])
        angles = -self.angles if mounting.upside_down else self.angles
        ranges = ranges_to(self.posts, eye, heading + math.radians(mounting.yaw_deg) + angles)
        ranges = np.where((ranges >= 0.12) & (ranges <= 3.5), ranges, 0.0 if len(self.posts) else math.inf)
        return Laser(self.angles, ranges, 0.12, 3.5, now, 0.0, mounting)
