"""`/clock` as the control loop's clock."""

import threading
import time

from rclpy.clock import JumpThreshold
from rclpy.duration import Duration
from rclpy.node import Node

LONGEST_SLEEP = 0.1  # seconds of real time, so that a signal is obeyed while the simulation is paused
SILENCE = 2.0  # seconds of real time


class SimTime:
    def __init__(self, node: Node) -> None:
        self._clock, self._now = node.get_clock(), 0.0
        self._topic = node.resolve_topic_name("/clock")
        self._changed, self._changed_at = threading.Event(), -SILENCE
        any_change = JumpThreshold(min_forward=Duration(nanoseconds=1), min_backward=Duration(nanoseconds=-1))
        self._handle = self._clock.create_jump_callback(any_change, post_callback=self._on_change)

    def __call__(self) -> float:
        return self._now

    def sleep(self, _: float) -> None:
        """Returns at any change of time, forward or back. The loop looks at the clock, and sleeps again."""
        self._changed.wait(LONGEST_SLEEP)
        self._changed.clear()

    @property
    def problem(self) -> str:
        silent = time.monotonic() - self._changed_at > SILENCE
        return f"use_sim_time is set, and {self._topic} does not advance" if silent else ""

    def _on_change(self, _: object) -> None:
        self._now, self._changed_at = self._clock.now().nanoseconds / 1e9, time.monotonic()
        self._changed.set()
