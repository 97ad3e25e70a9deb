"""Pictures on real topics: into the control loop on a manual clock, and from the sim node to the policy node."""

import array
import contextlib
import dataclasses
import math

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import Image

from robotrl.drivers.cameras.encodings import pixels_of
from robotrl.drivers.cameras.sense import Cameras
from robotrl.drivers.ros.messages import best_effort, image, to_stamp
from robotrl.runtime.driver import Reading, Setup
from robotrl.runtime.images import depth_signal, image_signal, resized
from robotrl.runtime.loop import ManualClock
from robotrl.runtime.policy import Policy
from robotrl.runtime.profile import Thresholds, load_profile, save_profile
from tests.ros.launch_files import launch, launch_sim
from tests.support.cameras import PipeCamera, quarters, write_camera_policy
from tests.support.feetech import BareServos, on_the_wire


def test_pictures_of_a_webcams_size_arrive_and_each_failure_is_named(graph, tmp_path):
    policy = Policy(write_camera_policy(tmp_path / "policy.onnx", {"image": (3, 48, 48), "depth": (1, 24, 32)}))
    random, clock = np.random.default_rng(0), ManualClock()
    rgb, millimetres = random.integers(0, 256, (480, 640, 3), np.uint8), random.integers(0, 900, (48, 64))
    colour = image(to_stamp(0), "", np.pad(rgb[..., ::-1], ((0, 0), (0, 2), (0, 0))))
    colour.encoding, colour.width = "bgr8", 640
    data = array.array("B", millimetres.astype(">u2").tobytes())
    depth = Image(height=48, width=64, encoding="16UC1", is_bigendian=1, step=128, data=data)

    with contextlib.closing(Cameras(policy, Setup.for_policy(policy, load_profile("ros"), clock))) as cameras:

        def look():
            return cameras.added_to(Reading(), clock())

        def says(words):
            graph.wait(lambda: words in look().missing, words)

        says("the camera 'image' is absent: nothing publishes /image")
        publishers = (
            graph.node.create_publisher(Image, "image", 1),
            graph.node.create_publisher(Image, "depth", best_effort()),
        )
        timer = graph.node.create_timer(
            0.05, lambda: [p.publish(m) for p, m in zip(publishers, (colour, depth), strict=True)]
        )
        graph.wait(lambda: len(look().signals) == 2, "both pictures")
        assert (look().signals["image"] == image_signal(rgb, (48, 48))).all()
        assert look().signals["depth"] == pytest.approx(depth_signal(millimetres / 1000, (24, 32)))

        colour.encoding, depth.header.stamp = "yuv422_yuy2", to_stamp(5)
        says("the camera 'image' sends the encoding 'yuv422_yuy2'")
        says("the camera 'depth' is frozen: it repeats one picture, with one stamp")
        timer.cancel()
        rival = graph.node.create_publisher(Image, "depth", 1)
        says("the camera 'depth' is not alone: /depth has the publishers /test, /test")
        for publisher in (rival, *publishers):
            graph.node.destroy_publisher(publisher)
        says("the camera 'depth' is absent")


def test_a_webcam_beside_the_feetech_driver_is_published_as_the_policy_sees_it(graph, workspace, tmp_path):
    with (
        on_the_wire(BareServos(), tmp_path) as wire,
        contextlib.closing(PipeCamera(tmp_path / "video0", quarters())) as camera,
    ):
        profile = dataclasses.replace(wire.profile(), limits=Thresholds(max_age=10, max_image_age=2))
        save_profile(profile, tmp_path / "profile.yaml")
        arguments = {"port": wire.port, "calibration": wire.calibration, "profile": tmp_path / "profile.yaml"}
        launch(graph, workspace, "so101-push-camera", camera=camera.path, namespace="arm", **arguments)
        pictures = graph.record(Image, "/arm/image")
        seen = pixels_of(graph.wait(lambda: pictures, "a picture")[0], depth=False)
        assert seen.shape[:2] == Policy("so101-push-camera").inputs["image"][1:]
        assert abs(seen.astype(int) - resized(quarters(), seen.shape[:2])).mean() < 8

        camera.close()
        graph.wait(lambda: "'front' is unplugged" in graph.status("/arm/policy").get("fault_detail", ""), "the cause")


@pytest.mark.slow
def test_the_camera_policy_pushes_the_cube_through_topics(graph, workspace):
    launch_sim(graph, workspace, policy="so101-push-camera", cameras="depth", namespace="arm")
    cube, goal, there = graph.record(PoseStamped, "/arm/object_pose"), PoseStamped(), (0.22, 0.06)
    goal.pose.position.x, goal.pose.position.y = there
    graph.repeat(goal, "/arm/goal_pose")
    depths = graph.record(Image, "/arm/depth")
    assert 0.3 < np.median(pixels_of(graph.wait(lambda: depths, "a depth picture")[0], depth=True)) < 0.7

    def distance(seen):
        return math.dist((seen.pose.position.x, seen.pose.position.y), there)

    def pushes():
        graph.wait(
            lambda: graph.call("/arm/policy/reset").success and graph.call("/arm/policy/start").success, "a start"
        )
        del cube[:-1]
        assert distance(cube[0]) > 0.05
        graph.wait(lambda: len(cube) > 1000 or all(distance(seen) < 0.02 for seen in cube[-30:]), "10 s, or the cube")
        if not (arrived := distance(cube[-1]) < 0.02):
            graph.call("/arm/sim/reset")
            graph.wait_for_status("/arm/policy", state="fault")  # for time has gone back
        return arrived

    graph.wait(lambda: cube, "the cube")
    assert any(pushes() for _ in range(3))  # a policy misses now and then
