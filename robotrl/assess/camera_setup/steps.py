"""Finding a camera's lens from views of the sheet, and its place from where an arm's finger finds the sheet."""

import itertools
from collections.abc import Callable
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

from robotrl.assess.camera_setup.sheet import CORNERS, Sheet
from robotrl.assess.dialogue import Ask, Dialogue, Unclear
from robotrl.drivers.cameras.feed import Unusable
from robotrl.drivers.cameras.lens import Lens
from robotrl.drivers.cameras.opencv import opencv
from robotrl.errors import InputError
from robotrl.runtime.cameras import Mount
from robotrl.runtime.signals import Array

VIEWS = (
    "in the middle of the picture, filling most of it",
    *(
        f"with its {edge} edge tilted towards the camera by about 30 degrees"
        for edge in ("left", "right", "top", "bottom")
    ),
    *(
        f"towards the picture's {up} {side} corner, tilted a little"
        for up in ("top", "bottom")
        for side in ("left", "right")
    ),
)
ANOTHER_VIEW = "somewhere new, close to the camera and well tilted"
MOST_VIEWS = 25
WORST_MISFIT = 1.0  # pixels, root mean square, in a picture of 640 across
WORST_DOUBT = 0.005  # of the focal length: 2 mm at 40 cm
WORST_TOUCH, HIGHEST_TOUCH = 0.008, 0.03  # metres from the corner, and from the table
WORST_SCALE = 0.03


class CameraSteps(Dialogue):
    """`look` gives a picture that was taken after the call began."""

    def __init__(self, sheet: Sheet, look: Callable[[], NDArray], ask: Ask, tell: Callable[[str], None]) -> None:
        super().__init__(ask, tell)
        self._cv2, self._sheet, self._look = opencv("calibrating a camera"), sheet, look

    def lens(self) -> tuple[Lens, float]:
        """And its misfit in pixels. Views are added until the focal length is sure."""
        self._tell("\nThe lens. Fix the first page to something flat, and keep it still and wholly in the picture.")
        cv2, views = self._cv2, []
        for where in itertools.islice(itertools.chain(VIEWS, itertools.repeat(ANOTHER_VIEW)), MOST_VIEWS):
            views.append(self._until_clear(self._view, f"Hold the sheet {where}"))
            if len(views) < len(VIEWS):
                continue
            places, pixels, (size, *_) = zip(*views, strict=True)
            # So few views cannot tell further terms from noise.
            flags = cv2.CALIB_FIX_K3 | cv2.CALIB_ZERO_TANGENT_DIST | cv2.CALIB_FIX_ASPECT_RATIO
            misfit, matrix, distortion, _, _, doubts, *_ = cv2.calibrateCameraExtended(
                places, pixels, size[::-1], np.eye(3), None, flags=flags
            )
            if not misfit <= WORST_MISFIT * max(size) / 640:
                raise InputError(
                    f"no lens fits within {misfit:.1f} pixels: keep the sheet flat and still, and turn autofocus off"
                )
            if doubts.ravel()[:2].max() <= WORST_DOUBT * matrix[1, 1] and _spread_deg(cv2, views, matrix) > 20:
                return Lens(matrix, distortion.ravel()[:5], size), misfit
        raise InputError(f"{MOST_VIEWS} views leave the focal length in doubt: tilt the sheet more, and hold it closer")

    def mount(self, lens: Lens, fingertip: Callable[[], Array]) -> tuple[Mount, float]:
        """And how far the worst touch was from its corner, in metres."""
        self._tell("\nIts place. Fix the camera for good, and tape the sheet to the table where the arm will work.")
        self._tell("Make the arm limp, and bear its weight.")
        board_axes, board_pos, misfit = self._until_clear(self._touch, fingertip)
        places, pixels, size = self._until_clear(self._view, "Move the arm out of the camera's way")
        try:
            directions = lens.at(size).directions(self._cv2, pixels)
        except Unusable as reason:
            raise InputError(f"the camera {reason}") from reason
        turn, shift = _pose(self._cv2, places, directions)
        axes, quat = board_axes @ turn.T, np.zeros(4)
        mujoco.mju_mat2Quat(quat, axes.ravel())
        x, y, z = (board_pos - axes @ shift).round(5).tolist()
        w, i, j, k = quat.round(6).tolist()
        return Mount((x, y, z), (w, i, j, k)), misfit

    def _view(self, instruction: str) -> tuple[NDArray, NDArray, tuple[int, int]]:
        pixels = self._after(instruction, self._look)
        if (found := self._sheet.found_in(pixels)) is None:
            raise Unclear("The camera sees less than half of the board, or sees it blurred or in a mirror")
        return *found, (pixels.shape[0], pixels.shape[1])

    def _touch(self, fingertip: Callable[[], Array]) -> tuple[Array, Array, float]:
        instruction = "With the hand pointing straight down, put the fingertip on the board's corner"
        return sheet_on_table(np.array([self._after(f"{instruction} {letter}", fingertip) for letter in CORNERS]))


def sheet_on_table(touches: Array) -> tuple[Array, Array, float]:
    """The board's axes and origin. The table gives its height and tilt far better than an arm's joints could."""
    if (height := abs(touches[:, 2]).max()) > HIGHEST_TOUCH:
        raise Unclear(f"By its joints, the finger was {height * 1000:.0f} mm from the table: are they calibrated?")
    # As complex numbers, in which a turn is a product. Seen from above, the board's y is mirrored.
    printed, felt = np.array(list(CORNERS.values())) @ (1, -1j), touches[:, :2] @ (1, 1j)
    centred = printed - printed.mean()
    fit = np.vdot(centred, felt) / np.vdot(centred, centred)
    if (misfit := abs(felt - felt.mean() - fit * centred).max()) > WORST_TOUCH:
        raise Unclear(f"The touches are {misfit * 1000:.0f} mm from the board's shape: mind their order")
    if abs(abs(fit) - 1) > WORST_SCALE:
        raise Unclear(f"By the touches, the sheet was printed at {abs(fit):.0%}: measure a square")
    turn = fit / abs(fit)
    origin = felt.mean() - turn * printed.mean()
    axes = np.array([[turn.real, turn.imag, 0], [turn.imag, -turn.real, 0], [0, 0, -1]])
    return axes, np.array([origin.real, origin.imag, 0]), float(abs(felt - origin - turn * printed).max())


def _pose(cv2: Any, places: NDArray, directions: NDArray) -> tuple[Array, Array]:
    """Of the board, in the camera's frame."""
    known = places.astype(float), directions, np.eye(3), None
    _, turn, shift = cv2.solvePnP(*known, flags=cv2.SOLVEPNP_SQPNP)
    _, turn, shift = cv2.solvePnP(*known, turn, shift, True)
    return cv2.Rodrigues(turn)[0], shift.ravel()


def _spread_deg(cv2: Any, views: list, matrix: NDArray) -> float:
    """The widest angle between two views of the board. Views that are all alike fit any focal length well."""
    plain = Lens(matrix, np.zeros(5))
    normals = np.array([_pose(cv2, places, plain.directions(cv2, pixels))[0][:, 2] for places, pixels, _ in views])
    return float(np.degrees(np.arccos((normals @ normals.T).min().clip(-1, 1))))
