import dataclasses

import numpy as np
import pytest

from robotrl.errors import InputError
from robotrl.runtime.cameras import Camera, Marker, Mount, camera_for
from robotrl.runtime.images import depth_signal, image_signal, pixels_of_signal, resized
from robotrl.runtime.profile import load_profile, save_profile
from tests.support.cameras import cv2

NOISE = np.random.default_rng(0).integers(0, 256, (120, 160, 3), np.uint8)


@pytest.mark.parametrize(
    ("size", "kept"), [((48, 48), np.s_[:, 20:140]), ((45, 60), np.s_[:]), ((16, 32), np.s_[20:100])]
)
def test_a_picture_is_cropped_and_averaged_as_opencv_would(size, kept):
    theirs = cv2.resize(NOISE[kept], size[::-1], interpolation=cv2.INTER_AREA)
    assert abs(resized(NOISE, size).astype(int) - theirs).max() <= 1


def test_a_cache_of_resized_pictures_gives_training_the_robots_very_input():
    cached, on_the_robot = resized(np.stack([NOISE[::-1], NOISE]), (48, 48)), image_signal(NOISE, (48, 48))
    assert on_the_robot.dtype == np.float32 and on_the_robot.shape == (3, 48, 48)
    assert (image_signal(cached, (48, 48))[1] == on_the_robot).all()
    assert (pixels_of_signal(on_the_robot) == cached[1]).all()


def test_a_small_picture_is_enlarged():
    assert (resized(NOISE[:4, :4], (8, 8)) == NOISE[:4, :4].repeat(2, 0).repeat(2, 1)).all()


def test_depth_is_never_blended_and_is_zero_where_invalid():
    metres = np.full((6, 15), 9.0, np.float32)
    metres[1::3, 4:12:3] = [[0.5, np.nan, np.inf], [-np.inf, 0.0, 2.0]]
    assert depth_signal(metres, (2, 3)).tolist() == [[[0.5, 0, 0], [0, 0, 2.0]]]


def test_inputs_find_their_cameras_by_name():
    one, two = dict.fromkeys(["top", "depth"]), dict.fromkeys(["wrist", "front"])
    signals = "image", "depth", "image_wrist"
    assert [camera_for(signal, one) for signal in signals] == ["top", "depth", None]
    assert [camera_for(signal, two) for signal in signals] == ["front", None, "wrist"]
    assert camera_for("image", dict.fromkeys(["top", "wrist"])) is None


def test_a_profile_and_its_lens_can_be_moved_together(tmp_path):
    (here := tmp_path / "here").mkdir()
    camera = Camera("/dev/video2", calibration=here / "lens.yaml", mount=Mount((0, 0, 1), (0, 1, 0, 0)))
    profile = dataclasses.replace(load_profile("so101"), cameras={"front": camera}, marker=Marker())
    save_profile(profile, here / "profile.yaml")
    assert load_profile(here) == profile
    there = here.rename(tmp_path / "there")
    moved = load_profile(there, ["cameras.front.topic=image_raw", "cameras.wrist.device=1"])
    assert moved.cameras["front"] == Camera(topic="image_raw", calibration=there / "lens.yaml", mount=camera.mount)
    assert moved.cameras["wrist"] == Camera(1) and moved.connection == profile.connection


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("cameras: {front: {device: 0, topic: image}}", "camera front: a camera has either a device or a topic"),
        ("cameras: {front: {device: true}}", "a path, or an index"),
        ("cameras: {front: {devise: 0}}", "did you mean 'device'"),
        ("cameras: {front: {device: 0, rotation: 45}}", "unknown rotation"),
        ("cameras: {front: {device: 0, fourcc: mjpeg}}", "four letters"),
        ("cameras: {front: {mount: {pos: [0, 0, 1], quat: [0, 0, 0, 0]}}}", "no rotation"),
        ("cameras: {a/b: {device: 0}}", "letters, digits and _"),
        ("cameras: {depth: {device: 0}}", "OpenCV reads no depth"),
        ("marker: {size: 20}", "size must be at most 1"),
    ],
)
def test_a_wrong_camera_is_refused_by_name(tmp_path, text, words):
    (tmp_path / "profile.yaml").write_text(f"driver: feetech\n{text}\n")
    with pytest.raises(InputError, match=words):
        load_profile(tmp_path)
