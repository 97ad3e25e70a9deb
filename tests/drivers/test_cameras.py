"""The control loop on a manual clock, with cameras that OpenCV itself reads from pipes and files."""

import contextlib
import dataclasses
import sys

import numpy as np
import pytest
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory

import robotrl.drivers
from robotrl.drivers.cameras.lens import Lens
from robotrl.drivers.controller import open_controller
from robotrl.errors import InputError
from robotrl.runtime.cameras import Camera, Marker, Mount
from robotrl.runtime.driver import Setup
from robotrl.runtime.images import image_signal, pixels_of_signal
from robotrl.runtime.loop import ManualClock
from robotrl.runtime.policy import Policy
from robotrl.runtime.profile import Profile, Thresholds
from robotrl.runtime.step import State
from tests.support.cameras import PipeCamera, cv2, marked, quarters, write_camera_policy
from tests.support.rigs import QUICK, ArmPuppet
from tests.support.waiting import wait_until

IMAGE = {"image": (3, 16, 16)}


class Bench:
    """Time passes only in `tick`, which first waits for a picture of that moment from each `live` camera."""

    def __init__(self, folder, stack):
        self.folder, self.stack, self.clock = folder, stack, ManualClock()

    def pipe(self, name, picture):
        return self.stack.enter_context(contextlib.closing(PipeCamera(self.folder / name, picture)))

    def open(self, cameras, pictures=IMAGE, marker=None, log=None, every=False):
        reads = ("goal_pos", "object_pos") if marker else ("goal_pos",)
        policy = Policy(write_camera_policy(self.folder / "policy.onnx", pictures, reads=reads))
        limits = Thresholds(max_image_age=0.2, max_object_age=0.2)
        profile = Profile("puppet", limits=limits, ramps=QUICK, cameras=cameras, marker=marker)
        setup = Setup.for_policy(policy, profile, self.clock)
        self.loop, _ = self.stack.enter_context(open_controller(policy, setup, log, every_camera=every))
        self.loop.set_goal((0.2, 0, 0.1))
        self.live = list(cameras)

    def look(self):
        return self.loop._read()[0]

    def tick(self, count=1):
        for _ in range(count):
            self.clock.advance(self.loop.period)
            for name in self.live:
                wait_until(lambda name=name: (f := self.look().frames.get(name)) and f.arrived == self.clock())
            step = self.loop.tick()
        return step

    def run(self):
        self.tick()
        assert (reply := self.loop.start()).success, reply.message
        step = self.tick(7)
        assert step.state is State.RUNNING, step.fault
        return step

    def says(self, words):
        wait_until(lambda: words in self.look().missing)

    def stops_for(self, words):
        step = self.tick(8)
        assert step.state is State.FAULT and step.fault.name == "stale_signal" and words in step.fault.detail, (
            step.fault
        )
        assert step.command.kp.all() and step.command.position[:2] == pytest.approx((0.2, 0), abs=0.03)


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.setitem(robotrl.drivers._named, "puppet", ArmPuppet)
    monkeypatch.setattr("robotrl.drivers.cameras.opencv.RETRY_SECONDS", 0.02)
    monkeypatch.setattr("robotrl.drivers.cameras.feed.CLOSING_SECONDS", 0.1)
    with contextlib.ExitStack() as stack:
        yield Bench(tmp_path, stack)


def test_each_camera_reaches_its_own_input_and_the_log(bench):
    front, wrist = bench.pipe("front", quarters()), bench.pipe("wrist", quarters(32, 32))
    cameras = {"front": Camera(str(front.path)), "wrist": Camera(str(wrist.path), rotation=90)}
    bench.open(cameras, {"image_wrist": (3, 8, 8), "image_front": (3, 16, 16)}, log=bench.folder / "logs")
    step = bench.run()
    assert step.frames["front"].pixels.shape == (48, 64, 3)
    assert (step.signals["image_front"] == image_signal(step.frames["front"].pixels, (16, 16))).all()
    for name, meant in (("image_front", quarters(16, 16)), ("image_wrist", np.rot90(quarters(8, 8), -1))):
        assert abs(pixels_of_signal(step.signals[name]).astype(int) - meant).mean() < 8

    bench.tick(12)
    bench.stack.close()
    with next((bench.folder / "logs").iterdir()).open("rb") as file:
        reader = make_reader(file, decoder_factories=[DecoderFactory()])
        logged = {note.sequence: image for _, _, note, image in reader.iter_decoded_messages("/log/image_front")}
    assert list(logged) == [0, 1, 6, 7, 12, 17]  # five a second, and at each change of state
    assert logged[7].encoding == "rgb8" and logged[7].data == pixels_of_signal(step.signals["image_front"]).tobytes()


def test_an_unplugged_camera_stops_the_arm_and_can_be_plugged_back_in(bench):
    camera = bench.pipe("video0", quarters())
    bench.open({"front": Camera(str(camera.path))})
    bench.run()
    camera.close()
    bench.says("there is no")
    bench.live = []
    bench.stops_for(f"the camera 'front' is unplugged: there is no {camera.path}")
    assert bench.loop.reset().success and "unplugged" in bench.loop.start().message

    camera.picture = quarters(24, 32)
    camera.plug_in()
    bench.says("has changed from 64x48 pixels to 32x24")
    camera.close()
    camera.picture = quarters()
    camera.plug_in()
    bench.live = ["front"]
    bench.run()


def test_a_camera_that_hangs_holds_up_no_step(bench):
    camera = bench.pipe("video0", quarters())
    bench.open({"front": Camera(str(camera.path))})
    bench.run()
    camera.silent, bench.live = True, []
    wait_until(lambda: bench.tick().state is State.FAULT)
    assert "the camera 'front' has fallen silent" in bench.loop.fault.detail


def test_a_device_that_repeats_one_picture_is_frozen(bench):
    camera = bench.pipe("video0", quarters())
    bench.open({"front": Camera(str(camera.path))})
    bench.run()
    camera.frozen = True
    wait_until(lambda: bench.tick().state is State.FAULT)
    assert "the camera 'front' is frozen" in bench.loop.fault.detail


def test_a_camera_without_noise_is_frozen_only_once_the_arm_has_moved(bench):
    camera = bench.pipe("video0", quarters())
    camera.frozen = True
    bench.open({"front": Camera(str(camera.path), may_repeat=True)})
    assert bench.tick(12).fault is None
    assert bench.loop.start().success
    assert bench.tick(5).state is not State.FAULT  # a live camera would be allowed as long to show the move
    assert "the camera 'front' is frozen" in bench.tick(5).fault.detail


def test_a_camera_that_is_only_recorded_is_guarded_too_and_one_that_is_not_used_is_not(bench):
    cameras = {"front": Camera(str(bench.pipe("front", quarters()).path)), "side": Camera(str(bench.folder / "none"))}
    bench.open(cameras, {"image_front": (3, 16, 16)})
    bench.live = ["front"]
    assert set(bench.run().frames) == {"front"}
    bench.open({"side": cameras["side"]}, {}, every=True)
    bench.says("unplugged")
    assert "the camera 'side' is unplugged" in bench.loop.start().message


def test_a_video_file_is_played_to_its_end(bench):
    path = bench.folder / "take.avi"
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 200, (64, 48))
    for level in (0, 100, 200):
        writer.write(np.full((48, 64, 3), (0, 0, level), np.uint8))
    writer.release()
    (bench.folder / "notes.txt").write_text("no video")
    cameras = {"front": Camera(str(path)), "small": Camera(str(path), width=640, height=480)}
    bench.open(cameras | {"text": Camera(str(bench.folder / "notes.txt"))}, {"image_front": (3, 16, 16)}, every=True)
    bench.says("'front' has come to the end of")
    bench.says("notes.txt is no camera or video")
    wait_until(lambda: bench.look().signals.get("image_front", np.zeros(1)).max() > 0.7)
    assert bench.look().signals["image_front"].mean(axis=(1, 2)) == pytest.approx((200 / 255, 0, 0), abs=0.03)
    assert "small" not in bench.look().frames


def test_a_camera_of_another_size_than_the_profile_says_is_refused(bench):
    bench.open({"front": Camera(str(bench.pipe("video0", quarters()).path), width=640, height=480)})
    bench.says("gives 64x48 pixels, and the profile says 640x480")
    assert "no image has arrived (the camera 'front' gives 64x48" in bench.loop.start().message


def test_a_marker_may_be_hidden_from_one_camera_or_for_a_moment(bench):
    lens = Lens(np.array([[300.0, 0, 79.5], [0, 300, 59.5], [0, 0, 1]]), np.zeros(5), (120, 160))
    (path := bench.folder / "lens.yaml").write_bytes(lens.to_yaml("front"))
    pipe = bench.pipe("video0", marked())
    camera = Camera(str(pipe.path), calibration=path, mount=Mount((0.2, 0.0, 0.126), (0, 1, 0, 0)))
    second = bench.pipe("video1", marked(corner=(30, 56)))  # by its calibration, 2 mm further on
    bench.open({"front": camera, "side": dataclasses.replace(camera, device=str(second.path))}, {}, Marker())
    assert bench.run().signals["object_pos"] == pytest.approx((0.2, 0, 0.013), abs=5e-4)

    pipe.picture = quarters(120, 160)
    bench.says("'front' does not see")
    assert bench.tick(2).signals["object_pos"] == pytest.approx((0.202, 0, 0.013), abs=5e-4)
    second.picture = pipe.picture
    bench.says("'side' does not see")
    assert bench.tick(4).state is State.RUNNING
    bench.stops_for("object_pos is 0.2")
    assert "(the camera 'front' does not see the object's marker; the camera 'side' does" in bench.loop.fault.detail

    with pytest.raises(InputError, match="`robotrl calibrate --camera NAME` finds both"):
        bench.open({"front": dataclasses.replace(camera, mount=None)}, {}, Marker())


@pytest.mark.parametrize(
    ("cameras", "pictures", "words"),
    [
        ({"front": Camera(9)}, {"image_wrist": (3, 8, 8)}, "no camera 'wrist'; it has front: add it under `cameras`"),
        ({"front": Camera()}, IMAGE, "neither a device nor a topic"),
        ({"front": Camera(9)}, {"image": (8, 8, 3)}, r"has shape \[8, 8, 3\], and a camera gives \[3, H, W\]"),
        ({"front": Camera(9)}, IMAGE, "the camera 'front' needs OpenCV: pip install"),
        ({"front": Camera(topic="image")}, IMAGE, "is a topic, which needs ROS 2"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_opens(bench, monkeypatch, cameras, pictures, words):
    for absent in ("cv2", "robotrl.drivers.ros.images"):
        monkeypatch.setitem(sys.modules, absent, None)
    with pytest.raises(InputError, match=words):
        bench.open(cameras, pictures)
