"""A profile's cameras as a sense of the control loop."""

import dataclasses
import math
from collections.abc import Mapping

import numpy as np

from robotrl.drivers.cameras.feed import Extractor, Feed, Seen, Source
from robotrl.drivers.cameras.framing import Framing
from robotrl.drivers.cameras.lens import read_lens
from robotrl.drivers.cameras.marker import Tracker
from robotrl.drivers.cameras.opencv import DeviceSource
from robotrl.errors import InputError
from robotrl.runtime.cameras import Camera, camera_for, colour_cameras, lacks_camera
from robotrl.runtime.driver import Reading, Setup
from robotrl.runtime.policy import Policy
from robotrl.runtime.profile import Profile
from robotrl.runtime.signals import Array, is_picture

PLAIN_MOVE = 0.1  # radians of a joint, or metres: no picture of a robot stays the same through it
HANDOVER_SECONDS = 0.06  # by which a later camera must have seen the marker more lately: no two quite agree
NO_POSE = np.zeros(0)


def with_usual_topics(profile: Profile, policy: Policy) -> Profile:
    """Under the `ros` driver, and unless the profile names cameras, each picture comes on the topic of its name."""
    if profile.driver != "ros" or profile.cameras:
        return profile
    usual = {name.removeprefix("image_"): Camera(topic=name) for name in policy.inputs if is_picture(name)}
    return dataclasses.replace(profile, cameras=usual)


def source_of(name: str, camera: Camera) -> Source:
    if camera.device is not None:
        return DeviceSource(name, camera)
    if not camera.topic:
        advice = f"set one there, or with --connect cameras.{name}.device=VALUE"
        raise InputError(f"the profile's camera {name!r} has neither a device nor a topic: {advice}")
    try:
        from robotrl.drivers.ros.images import TopicSource
    except ImportError as error:
        raise InputError(f"the camera {name!r} is a topic, which needs ROS 2: source its setup.bash") from error
    return TopicSource(name, camera)


class Cameras:
    """Opens those that give the policy a signal, or `every` one. It does not wait for their first pictures."""

    def __init__(self, policy: Policy, setup: Setup, every: bool = False) -> None:
        profile = with_usual_topics(setup.profile, policy)
        extractors = _extractors(policy, profile)
        self.signals = tuple(signal for of_camera in extractors.values() for signal in of_camera)
        self._every, self._max_age = every, profile.limits.max_image_age
        used = {name: camera for name, camera in profile.cameras.items() if every or extractors[name]}
        sources = {name: source_of(name, camera) for name, camera in used.items()}  # before any thread has begun
        self._feeds = {name: Feed(used[name], sources[name], extractors[name], setup.clock) for name in used}
        self._watches = {name: _FreezeWatch(camera) for name, camera in used.items()}

    def left_to_driver(self, setup: Setup) -> Setup:
        """`setup` without the pictures that these give."""
        ours = tuple(signal for signal in setup.signals if is_picture(signal) and signal in self.signals)
        signals = tuple(signal for signal in setup.signals if signal not in ours)
        return dataclasses.replace(setup, signals=signals, perceived=setup.perceived + ours)

    def added_to(self, reading: Reading, now: float) -> Reading:
        if not self._feeds:
            return reading
        signals, arrived, frames = dict(reading.signals), dict(reading.arrived), dict(reading.frames)
        for signal in self.signals:  # a simulator's own must not stand in for a camera that has failed
            signals.pop(signal, None)
        reasons, lost = [reading.missing], reading.lost
        for name, feed in self._feeds.items():
            seen, problems, live_at = feed.seen, [feed.problem], -math.inf
            if seen is not None:
                frames[name], live_at = seen.frame, self._watches[name].live_at(seen, reading)
                for signal, (values, taken_at) in seen.signals.items():
                    if signal not in signals or min(taken_at, live_at) > arrived[signal] + HANDOVER_SECONDS:
                        signals[signal], arrived[signal] = values, min(taken_at, live_at)
                problems = [feed.problem or self._lapse(seen, live_at, now), *seen.problems]
            reasons += [f"the camera {name!r} {problem}" for problem in problems if problem]
            if self._every and not now - live_at <= self._max_age:
                lost = lost or f"the camera {name!r} {problems[0] or 'has sent no picture yet'}"
        missing = "; ".join(filter(None, reasons))
        return dataclasses.replace(reading, signals=signals, arrived=arrived, frames=frames, missing=missing, lost=lost)

    def close(self) -> None:
        for feed in self._feeds.values():
            feed.close()

    def _lapse(self, seen: Seen, live_at: float, now: float) -> str:
        if now - live_at <= self._max_age / 2:
            return ""
        if now - seen.frame.arrived > seen.frame.arrived - live_at:
            return "has fallen silent"
        return "is frozen: it repeats one picture"


class _FreezeWatch:
    """A real sensor's noise makes every picture differ. A simulator's differ only once something has moved."""

    def __init__(self, camera: Camera) -> None:
        self._may_repeat = camera.device is None if camera.may_repeat is None else camera.may_repeat
        self._alike_since = self._live_at = -math.inf
        self._pose: Array | None = None  # the robot's when the picture last changed; None once it has left that

    def live_at(self, seen: Seen, reading: Reading) -> float:
        """When the camera was last known to show the present."""
        if not self._may_repeat:
            return seen.alike_since
        pose = np.concatenate([np.ravel(reading.signals.get(name, NO_POSE)) for name in ("joint_pos", "base_pos")])
        if seen.alike_since != self._alike_since or (self._pose is not None and self._pose.shape != pose.shape):
            self._alike_since, self._pose = seen.alike_since, pose
        if self._pose is not None:
            self._live_at = seen.frame.arrived
            if (abs(pose - self._pose) > PLAIN_MOVE).any():
                self._pose = None
        return self._live_at


def _extractors(policy: Policy, profile: Profile) -> Mapping[str, Mapping[str, Extractor]]:
    """For each camera, the signals that it gives."""
    cameras, marker = profile.cameras, profile.marker
    extractors: dict[str, dict[str, Extractor]] = {name: {} for name in cameras}
    for signal, shape in policy.inputs.items():
        if is_picture(signal) and (name := camera_for(signal, cameras)) is not None:
            view, path = policy.manifest.cameras.get(signal), cameras[name].calibration
            extractors[name][signal] = Framing(signal, shape, view, read_lens(path) if view and path else None)
        elif is_picture(signal) and cameras:
            raise InputError(lacks_camera(signal, cameras))
    if marker is not None and "object_pos" in policy.inputs:
        for name in colour_cameras(cameras):
            if (path := cameras[name].calibration) and (mount := cameras[name].mount):
                extractors[name]["object_pos"] = Tracker(marker, read_lens(path), mount)
        if not any("object_pos" in signals for signals in extractors.values()):
            advice = "`robotrl calibrate --camera NAME` finds both"
            raise InputError(f"the profile's marker needs a camera with a calibration and a mount: {advice}")
    return extractors
