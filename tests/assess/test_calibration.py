import itertools

import numpy as np
import pytest

from robotrl.assess.dialogue import Unclear
from robotrl.assess.imu_mounting import mounting
from robotrl.runtime.rotations import quat_from_rpy, rotation_matrix

SQUARE = (0.0, 0.0, 0.0)
SLOPPY_POSES = (1, -2, 10), (4, 35, 50), (-24, 3, -70)


def matrix(rpy_deg):
    return rotation_matrix(quat_from_rpy(np.radians(rpy_deg)))


def ups(imu_rpy_deg, poses):
    return [(matrix(pose) @ matrix(imu_rpy_deg))[2] for pose in poses]


def test_every_square_mounting_is_found_exactly_from_sloppy_poses():
    for rpy in itertools.product((0, 90, 180, -90), repeat=3):
        np.testing.assert_allclose(matrix(mounting(*ups(rpy, SLOPPY_POSES), SQUARE)), matrix(rpy), atol=1e-9)


@pytest.mark.parametrize("rpy", [(0, 8, 0), (0, 0, 45), (170, -20, 125)])
def test_a_slanted_mounting_is_measured(rpy):
    assert mounting(*ups(rpy, [SQUARE, (0, 30, 0), (-30, 0, 0)]), SQUARE) == pytest.approx(rpy, abs=0.1)


def test_a_stated_mounting_that_fits_is_kept():
    assert mounting(*ups((0, 20, 45), SLOPPY_POSES), (0.0, 20.0, 45.0)) == (0, 20, 45)


@pytest.mark.parametrize("tilts", [[(0, 30, 0), (30, 0, 0)], [(0, 30, 0), (0, 30, 0)], [(0, 4, 0), (-30, 0, 0)]])
def test_wrong_tilts_are_not_believed(tilts):
    with pytest.raises(Unclear):
        mounting(*ups(SQUARE, [SQUARE, *tilts]), SQUARE)
