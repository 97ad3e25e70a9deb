"""What cameras cost the control loop's timing: the same loop with none, and with two that resize and track.

python -m benchmarks.camera_pace [--seconds 15]

The cameras are OpenCV playing a 640x480 MJPG file at 30 Hz, and the driver does no input or output.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

from robotrl.drivers.cameras.lens import Lens
from robotrl.drivers.cameras.sense import Cameras
from robotrl.runtime.cameras import Camera, Marker, Mount
from robotrl.runtime.driver import Setup
from robotrl.runtime.loop import ControlLoop
from robotrl.runtime.policy import Policy
from robotrl.runtime.profile import Profile
from tests.support.cameras import cv2, marked, write_camera_policy
from tests.support.rigs import QUICK, ArmPuppet
from tests.support.waiting import wait_until

FPS, SIZE = 30, (480, 640)


def film(folder: Path, seconds: float) -> Camera:
    writer = cv2.VideoWriter(str(folder / "take.avi"), cv2.VideoWriter.fourcc(*"MJPG"), FPS, SIZE[::-1])
    for number in range(round((seconds + 5) * FPS)):
        writer.write(marked(0, SIZE, (225, 300 + number % 8), 30))
    writer.release()
    lens = Lens(np.array([[580.0, 0, 319.5], [0, 580, 239.5], [0, 0, 1]]), np.zeros(5), SIZE)
    (folder / "lens.yaml").write_bytes(lens.to_yaml("front"))
    return Camera(
        str(folder / "take.avi"), calibration=folder / "lens.yaml", mount=Mount((0.2, 0, 0.413), (0, 1, 0, 0))
    )


def pace(folder: Path, cameras: dict[str, Camera], seconds: float) -> None:
    pictures = {f"image_{name}": (3, 48, 48) for name in cameras}
    reads = ("goal_pos", "object_pos") if cameras else ("goal_pos",)
    policy = Policy(write_camera_policy(folder / "policy.onnx", pictures, reads=reads))
    setup = Setup.for_policy(policy, Profile("puppet", ramps=QUICK, cameras=cameras, marker=Marker()))
    with ControlLoop(policy, ArmPuppet(setup), senses=[Cameras(policy, setup)]) as loop:
        loop.set_goal((0.2, 0, 0.1))
        wait_until(lambda: loop.start().success)
        ends, began = time.monotonic() + seconds, time.process_time()
        loop.run(until=lambda: time.monotonic() > ends)
        timing, share = loop.timing.summary(), (time.process_time() - began) / seconds
        print(
            f"{len(cameras)} cameras: a step takes {timing['step_mean_ms']:.2f} ms, 99% begin within "
            f"{timing['lateness_p99_ms']:.2f} ms, on {share:.0%} of a core; {loop.fault or loop.state.value}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=15.0)
    duration = parser.parse_args().seconds
    with tempfile.TemporaryDirectory() as scratch:
        camera = film(Path(scratch), duration)
        for named in ({}, {"front": camera, "side": camera}):
            pace(Path(scratch), named, duration)
