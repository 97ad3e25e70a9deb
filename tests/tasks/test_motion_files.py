import re

import numpy as np
import pytest

from robotrl.errors import InputError
from robotrl.tasks.mimic import channels
from robotrl.tasks.mimic.keyframes import read_keyframes
from robotrl.tasks.mimic.motion import Motion, prepare
from robotrl.tasks.mimic.poses import feet_of, heading_between

CLEAN = "time,root_pitch,FL_calf_joint,FR_hip_joint\n0,0,-1.5,0\n0.25,0.1,-2.25,0.5\n1,0,-1.5,0\n"
FORMS = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ",").encode(),
    "quoted decimal commas": re.sub(r"(-?\d)\.(\d+)", r'"\1,\2"', CLEAN).encode(),
    "BOM and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "letter case": CLEAN.swapcase().encode(),
    "column order": "\n".join(",".join(line.split(",")[::-1]) for line in CLEAN.split()).encode(),
    "a title and blank rows": ("My bow\n\n" + CLEAN.replace("\n", "\n,,,\n\n")).encode(),
    "units and notes": b"t (ms),pitch [rad],FL calf,FR_hip,note\n500,0,-1.5,0,a\n750,.1,-2.25,.5,\n1500,0,-1.5,0,b",
}
ARRAYS = {
    "time": [0, 0.25, 1],
    "root_quat": [[1, 0, 0, 0], [np.cos(0.05), 0, np.sin(0.05), 0], [1, 0, 0, 0]],
    "joint_names": ["FR_hip_joint", "FL_calf_joint"],
    "joint_pos": [[0, -1.5], [0.5, -2.25], [0, -1.5]],
}


@pytest.fixture
def read(go2, tmp_path):
    def read(content, loop=False):
        path = tmp_path / ("motion.npz" if isinstance(content, dict) else "motion.csv")
        if isinstance(content, dict):
            np.savez(path, **{name: values for name, values in content.items() if values is not None})
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return prepare(read_keyframes(str(path), go2), go2, 100, loop)

    return read


def soles(robot, motion):
    feet, heights = feet_of(robot, motion.joint_pos, motion.root_quat)
    return feet + motion.root_pos[:, None], heights + motion.root_pos[:, 2:]


@pytest.mark.parametrize("content", [CLEAN, *FORMS.values(), ARRAYS], ids=["clean", *FORMS, "NPZ"])
def test_every_form_gives_the_same_motion(content, read, go2):
    motion, expected = read(content), go2.default_joint_pos.copy()
    expected[[go2.joints.index("FL_calf_joint"), go2.joints.index("FR_hip_joint")]] = -2.25, 0.5
    assert motion.joint_pos.shape == (101, 12)
    np.testing.assert_allclose(motion.joint_pos[[0, 25, 100]], [go2.default_joint_pos, expected, go2.default_joint_pos])
    np.testing.assert_allclose(motion.root_quat[25], [np.cos(0.05), 0, np.sin(0.05), 0], atol=1e-9)
    assert motion.joint_pos.min() == -2.25


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("-2.25", "-129", r"row 3, column 3 \('FL_calf_joint'\): -129 is outside .* degrees"),
        ("0.1,", "15,", r"row 3, column 2 \('root_pitch'\): 15 .* degrees"),
        ("FR_hip_joint", "FR_hip_joint (deg)", r"row 1, column 4 .* convert it to SI units"),
        ("FR_hip_joint", "FR_hop_joint", r"row 1, column 4 .*unknown joint of go2 .* did you mean 'FR_hip_joint'"),
        ("-2.25", "-2.9", r"row 3, column 3 .* -2.9 is outside the joint's range of -2.72 to -0.838$"),
        ("\n1,", "\n\n0.2,", r"row 5, column 1 \('time'\): the time goes back"),
        ("\n1,", "\n0.25,", r"row 4, column 1 .* that of the row before"),
        ("\n1,", "\n1000,", r"row 4, column 1 .* name the unit"),
        ("0.25,", "0.001,", r"row 3, column 3 .* its motor reaches 20.07"),
        ("0.5\n", "\n", r"row 3, column 4 .* the cell is empty"),
        ("0.5\n", "1e999\n", r"row 3, column 4 .* not a finite number"),
        ("0.5\n", "#REF!\n", r"row 3, column 4 .* not a plain number"),
        ("1,0,-1.5,0\n", "1,0", r"row 4 has 2 cells"),
        ("FR_hip_joint", "fl calf", r"row 1, column 4 .* column 3 means the same"),
        ("FR_hip_joint", "root_qw", r"column 2 .* not both"),
        ("root_pitch", "root_qx", r"column 2 .* no column 'root_qw'"),
        ("root_pitch", "root_z", r"row \d, column 2 .* below the floor; go2 stands at 0.33 m"),
        ("root_pitch,FL_calf_joint,FR_hip_joint", "tail,ear,paw", r"row 1, column 2 \('tail'\) is unknown"),
        ("time", "when", r"is not a motion of go2"),
        (CLEAN.partition("\n")[2], "", r"no rows"),
    ],
)
def test_a_bad_cell_is_named(old, new, message, read):
    with pytest.raises(InputError, match=message):
        read(CLEAN.replace(old, new))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"joint_pos": [[0, -1.5], [30, -2], [0, -1.5]]}, r"joint_pos, row 2, column 1 \('FR_hip_joint'\).* degrees"),
        ({"time": [0, 1, 0.5]}, r"time, row 3, column 1 .* goes back"),
        ({"joint_names": ["FR_hip_joint", "tail"]}, r"joint_names, column 2: unknown joint"),
        ({"joint_names": ["FR_hip_joint", "fr_hip"]}, r"joint_names, column 2: .* twice"),
        ({"root_quat": np.zeros((3, 4))}, r"root_quat, row 1, .* no rotation"),
        ({"root_pos": np.zeros((2, 3))}, r"root_pos must have the shape \[3, 3\]"),
        ({"root_pos": [[0, 0, 33]] * 3}, r"root_pos, row \d, column 3 .* above the floor"),
        ({"time": None}, "time or fps"),
        ({"time": None, "fps": 0}, "fps must be"),
        ({"joint_names": np.array(["FR_hip_joint", {}], object)}, "plain arrays"),
    ],
)
def test_a_bad_array_is_named(changes, message, read):
    with pytest.raises(InputError, match=message):
        read(ARRAYS | changes)


def test_sizes_are_bounded(read, monkeypatch):
    monkeypatch.setattr(channels, "MAX_BYTES", 100)
    for content in (CLEAN + "\n" * 100, ARRAYS):
        with pytest.raises(InputError, match="limit of 100 bytes"):
            read(content)
    monkeypatch.setattr(channels, "MAX_ROWS", 2)
    with pytest.raises(InputError, match="limit of 2 rows"):
        read(CLEAN)


def test_a_name_that_is_no_file_gets_the_nearest_shipped_one(go2):
    with pytest.raises(InputError, match="did you mean 'go2-jump'"):
        read_keyframes("go2-jmup", go2)


@pytest.mark.parametrize("fps", [12, 30, 240])
def test_the_frame_rate_does_not_matter(fps, read):
    def swing(time):
        return 0.3 - 0.3 * np.cos(2 * np.pi * time)

    motion = read({"fps": fps, "joint_names": ["FL_hip_joint"], "joint_pos": swing(np.arange(fps + 1) / fps)[:, None]})
    np.testing.assert_allclose(motion.joint_pos[:, 0], swing(np.arange(101) / 100), atol=0.01)


def test_a_motion_that_begins_elsewhere_is_led_into_with_the_feet_planted(read, go2):
    names = ",".join(f"{leg}_thigh,{leg}_calf" for leg in ("FL", "FR", "RL", "RR"))
    motion = read(f"time,yaw,{names}\n3,2{',1.4,-2.2' * 4}\n4,2{',1.4,-2.2' * 4}")
    feet, heights = soles(go2, motion)
    np.testing.assert_allclose(motion.joint_pos[0], go2.default_joint_pos)
    np.testing.assert_allclose(motion.root_pos[0], [0, 0, go2.standing_height])
    np.testing.assert_allclose(np.abs(motion.root_quat[:, 0]), 1)
    assert motion.joint_pos[-101, 2] == -2.2 and np.abs(np.diff(motion.joint_pos, axis=0)).max() < 0.02
    assert np.abs(heights).max() < 1e-6 and np.ptp(feet, axis=0).max() < 1e-6 < 0.01 < motion.root_pos[-1, 0]


def test_a_loop_is_closed_and_keeps_the_heading_that_it_gains(read, go2):
    motion = read("time,yaw,FL_hip\n0,0,0.3\n1,1,-0.3", loop=True)
    np.testing.assert_allclose(motion.joint_pos[[motion.loop_start, -1], 0], 0.3)
    assert heading_between(motion.root_quat[motion.loop_start], motion.root_quat[-1]) == pytest.approx(1)
    assert Motion.from_npz(motion.to_npz(go2, 100), "kept", go2).loop_start == motion.loop_start > 0


def test_the_shipped_jump_flies_as_a_thrown_stone_does(go2):
    motion = prepare(read_keyframes("go2-jump", go2), go2, 50, False)
    aloft = np.flatnonzero(soles(go2, motion)[1].min(axis=1) > 0.01)
    assert len(aloft) >= 14
    assert 2 * np.polyfit(aloft / 50, motion.root_pos[aloft, 2], 2)[0] == pytest.approx(-9.81, abs=0.5)
