import json
import math

import pytest

from robotrl.drivers.feetech.calibration import MAX_BYTES, ServoCalibration, read_calibration
from robotrl.errors import InputError

ELBOW = {"id": 3, "drive_mode": 0, "homing_offset": -1234, "range_min": 900, "range_max": 3100}
GRIPPER = {"id": 6, "drive_mode": 0, "homing_offset": 700, "range_min": 2000, "range_max": 3500}


def with_elbow(**changes):
    elbow = {key: value for key, value in (ELBOW | changes).items() if value is not None}
    return json.dumps({"elbow_flex": elbow, "gripper": GRIPPER}, indent=4)


def angle(entry, tick, span=None, **changes):
    zero, radians_per_tick = ServoCalibration(**entry | changes).scale(span)
    return (tick - zero) * radians_per_tick


def test_ticks_become_lerobots_degrees():
    for changes in ({}, {"drive_mode": 1}, {"homing_offset": 0}):
        assert math.degrees(angle(ELBOW, 3000, **changes)) == pytest.approx(1000 * 360 / 4095)


def test_a_grippers_range_fills_its_span():
    assert [angle(GRIPPER, tick, (-0.2, 1.8)) for tick in (2000, 2375, 3500)] == pytest.approx([-0.2, 0.3, 1.8])
    assert angle(GRIPPER, 2375, (-0.2, 1.8), drive_mode=1) == pytest.approx(1.3)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_reads_alike_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "arm.json").write_bytes(with_elbow().replace("    ", "\t").replace("\n", "\r\n").encode(encoding))
    expected = {"elbow_flex": ServoCalibration(**ELBOW), "gripper": ServoCalibration(**GRIPPER)}
    assert read_calibration(tmp_path / "arm.json") == expected


BAD_FILES = {
    "line 4: not JSON": with_elbow()[:60],
    "not JSON: Expecting value": "",
    "should map each motor's name": "{}",
    "expected a JSON object": "[1, 2]",
    "old calibration format": '{"homing_offset": [1], "motor_names": ["gripper"]}',
    "motor 'elbow_flex': range_max is missing": with_elbow(range_max=None),
    "range_max must be at most 4095": with_elbow(range_max=40000),
    "range_min 3100 must be below range_max 3100": with_elbow(range_min=3100),
    "homing_offset must be a whole number": with_elbow(homing_offset=math.nan),
    "the id 6 to both 'elbow_flex' and 'gripper'": with_elbow(id=6),
    "'gripper' is given twice": with_elbow().replace("elbow_flex", "gripper"),
    "nested deeper than the limit": "[" * 60_000,
    "larger than the limit": " " * (MAX_BYTES + 1),
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_a_malformed_file_is_refused_by_its_cause(tmp_path, message):
    (tmp_path / "arm.json").write_text(BAD_FILES[message])
    with pytest.raises(InputError, match=f"arm.json.*{message}"):
        read_calibration(tmp_path / "arm.json")
