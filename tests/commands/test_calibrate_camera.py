"""A simulated arm on its serial bus, and a camera that OpenCV reads, calibrated by the printed words."""

import contextlib
import math

import numpy as np
import pytest

from robotrl.assess.calibration import Unclear
from robotrl.assess.camera_setup.sheet import CORNERS, Sheet
from robotrl.assess.camera_setup.steps import sheet_on_table
from robotrl.commands.calibrate import CalibrateSettings, calibrate
from robotrl.drivers.cameras.lens import read_lens
from robotrl.drivers.cameras.marker import Tracker
from robotrl.drivers.feetech.packets import SYNC_READ
from robotrl.errors import InputError
from robotrl.runtime.cameras import Marker
from robotrl.runtime.manifest import View
from robotrl.runtime.profile import load_profile
from robotrl.runtime.rotations import times
from tests.support.calibrator import Calibrator, studio_with_sheet
from tests.support.cameras import PipeCamera, cv2, write_camera_policy
from tests.support.feetech import BareServos, on_the_wire
from tests.support.studio import CUBE, looking, opengl

MOUNT = looking((0.48, 0.05, 0.33), (0.21, 0, 0))


@pytest.mark.slow
def test_a_calibrated_camera_finds_the_cube(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("robotrl.assess.calibration.SAMPLES", 1)
    # The policy's camera was 3 cm higher, and 5 degrees further to its own right.
    turned = times(np.array([math.cos(math.radians(2.5)), 0, math.sin(math.radians(2.5)), 0])) @ MOUNT.quat
    view = View(45, (0.48, 0.05, 0.36), tuple((times(np.array([0, 1.0, 0, 0])) @ turned).tolist()))
    policy = write_camera_policy(tmp_path / "policy.onnx", {"image": (3, 16, 16)}, {"image": view})
    with (
        contextlib.closing(studio_with_sheet(opengl())) as studio,
        contextlib.closing(PipeCamera(tmp_path / "video0", studio.shoot(MOUNT))) as camera,
        on_the_wire(BareServos(), tmp_path) as wire,
    ):

        def bend(angles):
            with wire.lock:
                wire.arm.angles[:] = angles
                wire.advance(0.0)

        person = Calibrator(studio, MOUNT, camera.show, bend, np.random.default_rng(0))
        too_soon = iter(["\n"])  # the first time, with no sheet in view
        connect = f"port={wire.port}", f"calibration={wire.calibration}", "reply_timeout=10"
        connect += (f"cameras.front.device={camera.path}",)
        settings = CalibrateSettings(
            "so101", "so101", connect, tmp_path / "mine.yaml", None, "front", policy=str(policy)
        )
        outcome = calibrate(settings, lambda instruction: next(too_soon, "") or person(instruction))
        assert {packet.code for packet in wire.packets} == {SYNC_READ}
        assert "less than half of the board" in capsys.readouterr().err

        profile = load_profile(tmp_path / "mine.yaml")
        found = profile.cameras["front"]
        assert profile.connection["port"] is None and found.device == str(camera.path)
        lens = read_lens(found.calibration)
        assert lens.matrix == pytest.approx(studio.lens.matrix, abs=3)
        studio.place("cube", centre := (0.25, -0.06, CUBE / 2))
        assert math.dist(Tracker(profile.marker, lens, found.mount)(studio.shoot(MOUNT)), centre) < 0.005

    assert outcome.figures["metres_from_trained"] == pytest.approx(0.03, abs=0.003)
    assert outcome.figures["degrees_from_trained"] == pytest.approx(5, abs=0.4)
    assert any(f"turn it +{digit}." in outcome.text for digit in "45")
    assert (tmp_path / "camera-sheet.pdf").read_bytes().startswith(b"%PDF") and not list(tmp_path.glob("*.previous"))


def test_the_printed_markers_have_the_stated_size():
    page = np.asarray(Sheet().marker_page(Marker(ids=(3, 4), size=0.03)))
    detector = cv2.aruco.ArucoDetector(cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50))
    outlines, ids, _ = detector.detectMarkers(page[::4, ::4].copy())
    assert set(ids.ravel()) == {3, 4}
    assert np.ptp(np.reshape(outlines, (-1, 4, 2)), axis=1) * 0.4 == pytest.approx(30, abs=0.6)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda touches: touches[::-1], "mind their order"),
        (lambda touches: touches * 0.94, "printed at 94%"),
        (lambda touches: touches + np.array([0, 0, 0.05]), "50 mm from the table"),
    ],
)
def test_touches_that_cannot_be_right_are_asked_for_again(change, words):
    touches = np.array([(x, -y, 0) for x, y in CORNERS.values()])
    assert sheet_on_table(touches)[2] < 1e-9
    with pytest.raises(Unclear, match=words):
        sheet_on_table(change(touches))


@pytest.mark.parametrize(
    ("robot", "flags", "words"),
    [
        ("so101", {"camera": "side"}, "no colour camera 'side'; it has front"),
        ("so101", {"lens_only": True}, "add --camera NAME"),
        ("so101", {"camera": "front", "policy": "so101-push"}, "gives no fixed place"),
        ("so101", {"camera": "front", "lens_only": True}, "the camera 'front' (is unplugged|has sent no picture)"),
        ("go2", {"camera": "front"}, "add --lens-only"),
    ],
)
def test_nothing_is_asked_or_written_unless_it_can_work(tmp_path, monkeypatch, robot, flags, words):
    monkeypatch.setattr("robotrl.assess.camera_setup.session.CONNECT_S", 0.05)
    connect = (f"cameras.front.device={tmp_path / 'none'}",)
    with pytest.raises(InputError, match=words):
        calibrate(CalibrateSettings(robot, "sim", connect, tmp_path / "mine.yaml", **flags), pytest.fail)
    assert not list(tmp_path.iterdir())
