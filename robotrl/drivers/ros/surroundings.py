"""`neighbors` and `obstacles` from ROS topics, beside any driver. A drone also tells the others where it is."""

import math
import os
import uuid

from nav_msgs.msg import Odometry
from visualization_msgs.msg import MarkerArray

from robotrl.drivers.ros.connection import RosConnection, require_topic_name
from robotrl.drivers.ros.frames import Frames, turn_of
from robotrl.drivers.ros.markers import Markers
from robotrl.drivers.ros.messages import RELIABLE, best_effort, odometry, stamp_by, take, wxyz, xyz
from robotrl.drivers.ros.nodes import close_node, open_node
from robotrl.runtime.driver import FLIGHT_SIGNALS, Reading, Setup
from robotrl.runtime.step import Step
from robotrl.runtime.surroundings import Surroundings

DEPTH = 256  # all neighbours share one queue
ANNOUNCING_SECONDS = 0.039  # at least, between two messages: each is decoded by all the others


class RosSurroundings(Surroundings):
    """It has a node of its own, like the driver, and takes what waits at each step."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        profile, nearby = setup.profile, setup.profile.nearby
        for signal in self._wanted:
            require_topic_name(getattr(nearby, signal), f"nearby.{signal}")
        connection = RosConnection.of(profile) if profile.driver == "ros" else RosConnection()
        self._frame, self._name = profile.frame_for(setup.kind), nearby.name or f"drone_{uuid.uuid4().hex[:8]}"
        self._node = node = open_node(f"robotrl_nearby_{os.getpid()}")
        self.frames = Frames()
        self.frames.listen(node, connection.tf, connection.tf_static)
        self._markers, self._has_markers = Markers(self.frames, self._frame), False
        self._topics = {
            signal: node.create_subscription(kind, getattr(nearby, signal), lambda _: None, best_effort(DEPTH))
            for signal, kind in (("neighbors", Odometry), ("obstacles", MarkerArray))
            if signal in self._wanted
        }
        announces = self._flies and "neighbors" in self._wanted
        self._publisher = node.create_publisher(Odometry, nearby.neighbors, RELIABLE) if announces else None
        self._estimated_at = self._announced_at = -math.inf

    def added_to(self, reading: Reading, now: float) -> Reading:
        self.frames.poll()
        if "neighbors" in self._topics:
            for name, message in {one.child_frame_id: one for one in take(self._topics["neighbors"])}.items():
                if name != self._name:
                    self._hear(name, message)
        if "obstacles" in self._topics:
            self._look(now)
        self._estimated_at = reading.arrived.get("base_pos", -math.inf)
        return super().added_to(reading, now)

    def after(self, step: Step) -> None:
        """An estimate that has ceased is not repeated, so that the others know."""
        is_due = abs(self._estimated_at - self._announced_at) >= ANNOUNCING_SECONDS
        if self._publisher is not None and is_due and all(name in step.signals for name in FLIGHT_SIGNALS):
            message = odometry(stamp_by(self._clock), self._frame, step.signals)
            message.child_frame_id, self._announced_at = self._name, self._estimated_at
            self._publisher.publish(message)

    def close(self) -> None:
        if self._node.context.ok():
            self._publisher = None
            close_node(self._node)

    def _hear(self, name: str, message: Odometry) -> None:
        if isinstance(found := self.frames.locate(message.header.frame_id, self._frame), str):
            self.doubt("neighbors", f"the neighbour {name[:100]!r} cannot be placed: {found}")
            return
        pose, velocity = message.pose.pose, xyz(message.twist.twist.linear)
        if (quat := wxyz(pose.orientation)).any():  # a tracker that knows no heading may leave it all zero
            velocity = turn_of(quat) @ velocity
        self.see_neighbor(name, found.of(xyz(pose.position)), found.turn @ velocity)

    def _look(self, now: float) -> None:
        topic = self._topics["obstacles"]
        for message in take(topic):
            self._has_markers = True
            for marker in message.markers:
                self._markers.note(marker, now)
        if not self._has_markers and self._node.count_publishers(topic.topic_name):
            self.doubt("obstacles", f"{topic.topic_name} has a publisher, and no message has come: have it repeat them")
        elif isinstance(cylinders := self._markers.cylinders(now), str):
            self.doubt("obstacles", cylinders)
        else:
            self.see_obstacles(cylinders)
