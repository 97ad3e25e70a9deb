"""A scripted person who calibrates a camera by the printed words alone."""

import math
import re

import mujoco
import numpy as np

from robotrl.assess.camera_setup.sheet import BOARD, PAGE, Sheet
from robotrl.runtime.rotations import quat_from_rpy, rotation_matrix, times
from tests.support.studio import OPTICAL, Studio

TILTS = {"left": (0, 0.5), "right": (0, -0.5), "top": (0.5, 0), "bottom": (-0.5, 0)}  # about the sheet's x and y
TOUCHES = {"A": (-1, 1), "B": (1, 1), "C": (1, -1), "D": (-1, -1)}  # as the page shows them, with y up
FOLDED = [1.9, -1.5, 1.5, 1.0, 0.0, 0.0]


def studio_with_sheet(backend, **options):
    page = Sheet().board_page()
    return Studio(backend, sheet=(np.asarray(page.reduce(2)), PAGE[0]), **options)


class Calibrator:
    """`show` is given each picture, and `bend` each pose of the arm. Its finger misses by `clumsiness`, in metres."""

    def __init__(self, studio, mount, show, bend, random, clumsiness=0.0):
        self.studio, self.mount, self.show, self.bend = studio, mount, show, bend
        self.random, self.clumsiness, self.asked = random, clumsiness, []
        self.table = np.array([0.21, 0.01, 0.0]), quat_from_rpy([0, 0, math.pi / 2 + 0.05])
        studio.pose(FOLDED)

    def __call__(self, instruction):
        self.asked.append(instruction)
        if corner := re.search(r"corner (\w),", instruction):
            place, quat = self.table
            place = place + rotation_matrix(quat)[:, :2] @ (BOARD / 2 * TOUCHES[corner[1]])
            place[:2] += self.random.normal(0, self.clumsiness, 2)
            self.bend(pointing_at(self.studio.robot, place + np.array([0, 0, 0.006])))
            return "\n"
        self.studio.place("sheet", *(self._held(instruction) if "Hold" in instruction else self.table))
        self.show(self.studio.shoot(self.mount))
        return "\n"

    def _held(self, instruction):
        """In the camera's own axes at first: x right, y up, and z back."""
        place, tilt = np.array([0, 0, -0.27]), self.random.uniform(-0.1, 0.1, 2)
        if edge := re.search(r"its (\w+) edge", instruction):
            tilt += TILTS[edge[1]]
        elif corner := re.search(r"(top|bottom) (left|right) corner", instruction):
            place = np.array([0.04 * (-1) ** (corner[2] == "left"), 0.03 * (-1) ** (corner[1] == "bottom"), -0.3])
            tilt *= 3
        elif "somewhere new" in instruction:
            tilt *= 6
        facing = times(np.array([0, 1.0, 0, 0])) @ self.mount.quat
        place = self.mount.pos + rotation_matrix(self.mount.quat) @ OPTICAL @ place
        return place, times(quat_from_rpy([*tilt, 0])) @ facing


def pointing_at(robot, place):
    """The joints' angles that put the tool there."""
    model, angles, slopes = robot.model, robot.default_joint_pos.copy(), np.zeros((3, robot.model.nv))
    for _ in range(12):
        data = robot.posed(angles)
        mujoco.mj_comPos(model, data)
        mujoco.mj_jacSite(model, data, slopes, None, model.site(robot.tool).id)
        angles += np.linalg.lstsq(slopes, place - data.site(robot.tool).xpos, rcond=None)[0].clip(-0.3, 0.3)
    return angles
