"""The tracker on pictures from MuJoCo's OpenGL renderer. benchmarks/marker.py takes many more."""

import contextlib
import math

import numpy as np
import pytest

from robotrl.drivers.cameras.marker import Tracker
from robotrl.runtime.cameras import Marker
from tests.support.studio import Studio, like_a_webcam, opengl, views_of_the_cube


@pytest.mark.parametrize("faces", [1, 5])
def test_a_marked_cube_is_found_within_5_mm_at_40_cm(faces):
    random, marker = np.random.default_rng(faces), Marker()
    with contextlib.closing(Studio(opengl(), faces=faces)) as studio:
        for mount, centre, picture in views_of_the_cube(studio, random, 8, elevations_deg=(45, 90)):
            assert math.dist(mount.pos, centre) == pytest.approx(0.4)
            tracker = Tracker(marker, studio.lens, mount)
            assert math.dist(tracker(picture), centre) < 0.005
            assert math.dist(tracker(like_a_webcam(picture, random)), centre) < 0.005
