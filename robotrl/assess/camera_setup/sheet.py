"""The pages that the user prints: a board to calibrate with, and the object's markers."""

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from robotrl.drivers.cameras.marker import dictionary_of
from robotrl.drivers.cameras.opencv import opencv
from robotrl.runtime.cameras import Marker

DOTS = 10_000  # in a metre
PAGE = (0.279, 0.21)  # metres: it fits on both A4 and Letter
SQUARES, SQUARE, INNER = (7, 5), 0.03, 0.022
BOARD = np.multiply(SQUARES, SQUARE)
# The board's corners in its own frame: x to the right, y down the page, and z into it.
CORNERS = dict(zip("ABCD", np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * BOARD, strict=True))
FEWEST_CORNERS = 12  # of its 24 inner ones; a line has at most 6
BORDER = 0.15  # of a marker's size: the white that must be left round it


class Sheet:
    def __init__(self) -> None:
        self._cv2 = cv2 = opencv("calibrating a camera")
        # Not the dictionary of the object's markers, so that the sheet can stay on the table.
        dictionary = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_5X5_50)
        self._board = cv2.aruco.CharucoBoard(SQUARES, SQUARE, INNER, dictionary)
        self._detector = cv2.aruco.CharucoDetector(self._board)

    def found_in(self, pixels: NDArray) -> tuple[NDArray, NDArray] | None:
        """The board's inner corners that are seen: in its own frame, and in the picture."""
        cv2 = self._cv2
        grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        corners, ids, *_ = self._detector.detectBoard(grey)
        if ids is None or len(ids) < FEWEST_CORNERS:
            return None
        # Once more, since some versions of the detector leave every corner half a pixel off.
        until = cv2.TERM_CRITERIA_EPS | cv2.TERM_CRITERIA_COUNT, 30, 0.01
        corners = cv2.cornerSubPix(grey, corners.reshape(-1, 1, 2), (3, 3), (-1, -1), until)
        return np.asarray(self._board.getChessboardCorners()).reshape(-1, 3)[ids.ravel()], corners.reshape(-1, 2)

    def board_page(self) -> Image.Image:
        page, origin = _page(f"Print at 100%: each square is {SQUARE * 1000:g} mm"), (PAGE - BOARD) / 2
        page.paste(Image.fromarray(self._board.generateImage(_dots(BOARD))), _dots(origin))
        for letter, corner in CORNERS.items():
            outward, pen = np.sign(corner - BOARD / 2), ImageDraw.Draw(page)
            pen.line([_dots(origin + corner), _dots(origin + corner + 0.008 * outward)], 0, 5)
            pen.text(_dots(origin + corner + 0.013 * outward), letter, 0, ImageFont.load_default(90), "mm")
        return page

    def marker_page(self, marker: Marker) -> Image.Image:
        """As many of each as fit in a row, with a line to cut along. Those that do not fit on the page are left out."""
        page = _page(f"Print at 100%: each black square is {marker.size * 1000:g} mm. Cut along the grey lines")
        dictionary, border = dictionary_of(self._cv2, marker), BORDER * marker.size
        pitch, pen = marker.size + 2 * border + 0.008, ImageDraw.Draw(page)
        for number, top in zip(marker.ids, np.arange(0.025, PAGE[1] - pitch - 0.005, pitch), strict=False):
            picture = Image.fromarray(self._cv2.aruco.generateImageMarker(dictionary, number, _dots([marker.size])[0]))
            pen.text(_dots([0.012, top]), str(number), 0, ImageFont.load_default(50))
            for left in np.arange(0.025, PAGE[0] - pitch - 0.005, pitch):
                corner = np.array([left, top]) + border
                page.paste(picture, _dots(corner))
                pen.rectangle([_dots(corner - border), _dots(corner + marker.size + border)], outline=160, width=2)
        return page

    def pdf(self, marker: Marker) -> bytes:
        """The same bytes each time."""
        first, second = self.board_page(), self.marker_page(marker)
        content, options = io.BytesIO(), {"creationDate": None, "modDate": None, "quality": 95}
        first.save(content, "PDF", resolution=DOTS * 0.0254, save_all=True, append_images=[second], **options)
        return content.getvalue()


def _page(note: str) -> Image.Image:
    page = Image.new("L", _dots(PAGE), 255)
    ImageDraw.Draw(page).text(_dots([PAGE[0] / 2, 0.014]), note, 0, ImageFont.load_default(45), "mm")
    return page


def _dots(metres: Any) -> Any:
    return tuple(round(length * DOTS) for length in metres)
