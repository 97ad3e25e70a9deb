"""The tracker on pictures from MuJoCo's OpenGL renderer. benchmarks/marker.py takes many more."""

import contextlib
import dataclasses
import math

import numpy as np
import pytest

from robotrl.drivers.cameras.marker import Tracker
from robotrl.runtime.cameras import Marker
from tests.support.cameras import cv2
from tests.support.studio import CUBE, Studio, like_a_webcam, looking, opengl, views_of_the_cube


@pytest.mark.parametrize("faces", [1, 5])
def test_a_marked_cube_is_found_within_5_mm_at_40_cm(faces):
    random, marker = np.random.default_rng(faces), Marker()
    with contextlib.closing(Studio(opengl(), faces=faces)) as studio:
        for mount, centre, picture in views_of_the_cube(studio, random, 8, elevations_deg=(45, 90)):
            assert math.dist(mount.pos, centre) == pytest.approx(0.4)
            tracker = Tracker(marker, studio.lens, mount)
            assert math.dist(tracker(picture), centre) < 0.005
            assert math.dist(tracker(like_a_webcam(picture, random)), centre) < 0.005


def test_a_lenss_distortion_is_allowed_for():
    mount, centre = looking((1.3, 0, 0.28), (1.0, 0.13, 0)), (1.0, 0, CUBE / 2)
    with contextlib.closing(Studio(opengl())) as studio:
        studio.place("cube", centre)
        straight, barrel = studio.lens, dataclasses.replace(studio.lens, distortion=np.array([-0.3, 0.1, 0, 0, 0]))
        rays = barrel.directions(cv2, np.mgrid[:640, :480].T).reshape(480, 640, 2)
        sources = rays * straight.matrix[0, 0] + straight.matrix[:2, 2]
        picture = cv2.remap(studio.shoot(mount), sources.astype(np.float32), None, cv2.INTER_LINEAR)
    assert math.dist(Tracker(Marker(), barrel, mount)(picture), centre) < 0.005
    assert math.dist(Tracker(Marker(), straight, mount)(picture), centre) > 0.01
