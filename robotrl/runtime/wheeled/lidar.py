"""The newest usable scan, pinned to the odometry's frame, so that it stays true while the robot moves on."""

import dataclasses
import math
from collections import deque
from typing import NamedTuple

import numpy as np

from robotrl.runtime.driver import Reading
from robotrl.runtime.mobility import Driving, Mounting
from robotrl.runtime.signals import Array
from robotrl.runtime.wheeled.laser import Laser
from robotrl.runtime.wheeled.pose import Pose, wrapped

FAR = 1e4  # metres; where a beam that met nothing is taken to end
LEAST_COVERAGE = 1 / 3  # of the circle, without which no way is known to be clear
BLIND_MARGIN = 0.02  # metres beyond the lidar's nearest range, in which returns begin to fail
LONGEST_SWEEP = 1.0  # seconds
POSE_SECONDS = 3.0  # for which the robot's track is kept
MOST_KEPT = 2000  # poses, and points in the blind zone


class View(NamedTuple):
    """What is round the base's centre now. Angles are from straight ahead."""

    bearings: Array
    distances: Array
    gaps: Array  # [sectors, 2]: the middle and half the width of each that was not measured
    sweep: float  # seconds over which it was measured
    blur: float  # radians by which the robot's turning may have displaced a bearing


class Lidar:
    def __init__(self, driving: Driving, radius: float, beams: int, scan_range: float) -> None:
        self._driving, self._radius, self._scan_range = driving, radius, scan_range
        self._widest_gap = math.radians(driving.widest_gap_deg)
        self._centres = wrapped(np.arange(beams) * math.tau / beams)
        self._poses: deque[tuple[float, float, float, float]] = deque()
        self.forget()

    def forget(self) -> None:
        self._poses.clear()
        self._points: Array = np.zeros((0, 2))
        self._gaps: Array = np.zeros((0, 2))
        self._sweep = self._blur = 0.0
        self._arrived: float | None = None  # of the scan in use
        self._last: float | None = None  # of the last that was looked at
        self._problem = ""
        self.view: View | None = None

    def added_to(self, reading: Reading, pose: Pose, now: float) -> Reading:
        """With `scan`, as the policy format has it. A scan that cannot be used is passed over, so it grows old."""
        self._note(pose, now)
        if (laser := reading.laser) is not None and laser.arrived != self._last:
            self._last, self._problem = laser.arrived, self._pin(laser)
        missing = "; ".join(filter(None, [reading.missing, self._problem]))
        signals = {name: values for name, values in reading.signals.items() if name != "scan"}
        if self._arrived is None:
            return dataclasses.replace(reading, signals=signals, missing=missing)
        east, north = (self._points - pose[:2]).T
        bearings, gaps = wrapped(np.arctan2(north, east) - pose.heading), self._gaps - (pose.heading, 0)
        self.view = View(bearings, np.hypot(east, north), gaps, self._sweep, self._blur)
        signals["scan"], arrived = self._resampled(self.view), reading.arrived | {"scan": self._arrived}
        return dataclasses.replace(reading, signals=signals, arrived=arrived, missing=missing)

    def _note(self, pose: Pose, now: float) -> None:
        if self._poses and now < self._poses[-1][0]:  # time went back
            self.forget()
        before = self._poses[-1][3] if self._poses else 0.0
        self._poses.append((now, pose.x, pose.y, before + math.remainder(pose.heading - before, math.tau)))
        while self._poses[0][0] < now - POSE_SECONDS or len(self._poses) > MOST_KEPT:
            self._poses.popleft()

    def _pin(self, laser: Laser) -> str:
        """Take it into use, or say why not."""
        mounting, ranges = self._driving.lidar or laser.mounting, laser.ranges
        if not isinstance(mounting, Mounting):
            return f"{mounting}: give the lidar's place as the profile's driving.lidar"
        if ranges.shape != laser.angles.shape or not np.isfinite(laser.angles).all():
            return "the scan's angles are not finite, or not one for each range"
        measured = (ranges >= 0) | (ranges == -math.inf)
        if not np.count_nonzero(ranges[measured]):  # a lidar that is covered or stalled reports zeros
            return f"all {len(ranges)} ranges of the scan are NaN or 0"
        sweep = min(laser.sweep, LONGEST_SWEEP) if laser.sweep > 0 else 0.0
        times, *track = np.array(self._poses).T
        # Lidars differ in the order in which they list a turn's beams, so all are dated to its middle.
        moments = laser.arrived - sweep * np.array([1, 0.5, 0])
        (_, x, _), (_, y, _), (began, heading, ended) = (np.interp(moments, times, values) for values in track)
        then = Pose(x, y, heading)
        directions = wrapped(then.directions(mounting, laser.angles[measured]))
        gaps = _gaps(directions, self._widest_gap)
        if (seen := 1 - gaps[:, 1].sum() / math.pi) < LEAST_COVERAGE:
            return f"the scan measures only {360 * seen:.0f}° of the circle, and {360 * LEAST_COVERAGE:.0f}° are needed"

        nearest = laser.nearest if 0 < laser.nearest < FAR else 0.0
        ranges = np.where(ranges == -math.inf, min(nearest, self._radius) or self._radius, ranges)[measured]
        ranges = np.where((ranges == 0) | (ranges > (laser.farthest if laser.farthest > 0 else FAR)), FAR, ranges)
        eye = np.array(then.of(mounting.x, mounting.y))
        points = eye + np.minimum(ranges, FAR)[:, None] * np.column_stack([np.cos(directions), np.sin(directions)])
        self._points = np.vstack([points, self._hidden(eye, nearest, directions, ranges)])
        self._gaps, self._arrived, self._sweep, self._blur = gaps, laser.arrived, sweep, abs(ended - began) / 2
        return ""

    def _hidden(self, eye: Array, nearest: float, directions: Array, ranges: Array) -> Array:
        """Earlier returns that are now too close to measure. Some lidars report that as they do an open space."""
        offsets = self._points - eye
        close = np.flatnonzero(np.hypot(*offsets.T) < nearest + BLIND_MARGIN)[-MOST_KEPT:]
        if not len(close):
            return self._points[close]
        beams, _ = _closest(directions, np.arctan2(offsets[close, 1], offsets[close, 0]))
        return self._points[close[ranges[beams] >= FAR]]

    def _resampled(self, view: View) -> Array:
        """Each beam has the nearest return of its sector, or if that has none, the one beside it."""
        count = len(self._centres)
        scan = np.full(count, math.inf)
        np.minimum.at(scan, np.rint(view.bearings * count / math.tau).astype(int) % count, view.distances)
        if (empty := np.flatnonzero(scan == math.inf)).size:
            beside, angles = _closest(view.bearings, self._centres[empty])
            scan[empty] = np.where(angles <= self._widest_gap / 2, view.distances[beside], math.inf)
        return np.minimum(scan, self._scan_range)


def _gaps(directions: Array, widest: float) -> Array:
    ordered = np.sort(directions)
    widths = np.diff(ordered, append=ordered[0] + math.tau)
    wide = widths > widest
    return np.column_stack([ordered[wide] + widths[wide] / 2, widths[wide] / 2])


def _closest(angles: Array, wanted: Array) -> tuple[np.ndarray, Array]:
    """For each of `wanted`, which of `angles` is closest round the circle, and by how much it is off."""
    order = np.argsort(angles)
    after = np.searchsorted(angles[order], wanted)
    pair = order[np.array([after - 1, after % len(order)])]
    misses = np.abs(wrapped(angles[pair] - wanted))
    return np.where(misses[0] <= misses[1], pair[0], pair[1]), misses.min(axis=0)
