"""One camera's calibration: the camera, the arm that measures its place, and the files that are written."""

import contextlib
import dataclasses
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from robotrl.assess.calibration import CONNECT_S, Calibration
from robotrl.assess.camera_setup.sheet import Sheet
from robotrl.assess.camera_setup.steps import CameraSteps
from robotrl.assess.dialogue import Ask
from robotrl.drivers import open_driver
from robotrl.drivers.cameras.feed import Feed
from robotrl.drivers.cameras.lens import Lens, read_lens
from robotrl.drivers.cameras.sense import source_of
from robotrl.errors import InputError
from robotrl.files import write_atomically
from robotrl.robots.description import Robot
from robotrl.runtime.cameras import Camera, Marker, colour_cameras
from robotrl.runtime.driver import Setup
from robotrl.runtime.profile import Joint, Profile, save_profile
from robotrl.runtime.signals import Array

SHEET = "camera-sheet.pdf"
SETTLING_FRAMES = 3  # that may have been on their way when the user pressed Enter


class CameraCalibration:
    """`profile` is as it was read, and `setup` has it with the connection's values. The cameras' are saved too."""

    def __init__(self, robot: Robot, profile: Profile, setup: Setup, name: str, out: Path) -> None:
        cameras = {other: camera.with_paths(Path.absolute) for other, camera in setup.profile.cameras.items()}
        if name not in (known := colour_cameras(cameras)):
            has = f"; it has {', '.join(known)}" if known else ""
            advice = f"add it there, or with --connect cameras.{name}.device=DEVICE"
            raise InputError(f"the profile has no colour camera {name!r}{has}: {advice}")
        self._robot, self._setup, self._name, self._out = robot, setup, name, out
        self._profile = dataclasses.replace(profile, robot=robot.name, cameras=cameras)
        self._marker = profile.marker or Marker()
        self.misfits: dict[str, float] = {}

    @property
    def camera(self) -> Camera:
        return self._profile.cameras[self._name]

    def run(self, lens_only: bool, ask: Ask, tell: Callable[[str], None]) -> None:
        """A lens that the profile has already is kept, unless it is all that is asked for."""
        robot, camera, sheet = self._robot, self.camera, Sheet()
        if robot.tool is None and not lens_only:
            raise InputError(f"a camera's place is found with a finger, and {robot.name} has none: add --lens-only")
        lens = read_lens(camera.calibration) if camera.calibration and not lens_only else None
        with contextlib.ExitStack() as stack:
            if not lens_only:
                arm = Calibration(robot, stack.enter_context(contextlib.closing(open_driver(self._setup))), ask, tell)
                arm.sample()
            feed = Feed(camera, source_of(self._name, camera), {}, time.monotonic)
            stack.callback(feed.close)
            self._picture(feed)
            _write(pages := self._out.with_name(SHEET), sheet.pdf(self._marker))
            tell(f"Nothing is sent to the motors. Print {pages} at 100%, without fitting it to the page.")
            steps = CameraSteps(sheet, lambda: self._picture(feed), ask, tell)
            lens = lens or self._lens(steps)
            if not lens_only:
                mount, self.misfits["touch_misfit"] = steps.mount(lens, lambda: self._fingertip(arm))
                self._profile = dataclasses.replace(self._profile, marker=self._marker)
                self._save(dataclasses.replace(self.camera, mount=mount))

    def _lens(self, steps: CameraSteps) -> Lens:
        """It is saved at once, in case the rest is given up."""
        lens, self.misfits["lens_misfit_pixels"] = steps.lens()
        _write(path := self._out.with_name(f"{self._name}-lens.yaml").absolute(), lens.to_yaml(self._name))
        self._save(dataclasses.replace(self.camera, calibration=path))
        return lens

    def _save(self, camera: Camera) -> None:
        self._profile = dataclasses.replace(self._profile, cameras=self._profile.cameras | {self._name: camera})
        save_profile(self._profile, self._out, "Written by `robotrl calibrate`.", keep_previous=len(self.misfits) == 1)

    def _picture(self, feed: Feed) -> NDArray:
        deadline, first = time.monotonic() + CONNECT_S, feed.seen.frame.number if feed.seen else 0
        while (seen := feed.seen) is None or seen.frame.number < first + SETTLING_FRAMES:
            if time.monotonic() > deadline:
                raise InputError(f"the camera {self._name!r} {feed.problem or 'has fallen silent'}")
            time.sleep(0.01)
        return seen.frame.pixels

    def _fingertip(self, arm: Calibration) -> Array:
        robot, raw = self._robot, arm.sample()["joint_pos"]
        joints = [self._profile.joints.get(name, Joint()) for name in robot.joints]
        angles = [joint.sign * (angle - joint.offset) for joint, angle in zip(joints, raw, strict=True)]
        return robot.posed(np.array(angles)).site(robot.tool).xpos.copy()


def _write(path: Path, content: bytes) -> None:
    if not (path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content):
        write_atomically(path, content, keep_previous_as=path.with_name(f"{path.name}.previous"))
