"""A camera that is a `sensor_msgs/Image` topic. It has a node of its own, so it works beside any driver."""

import os
import threading
from collections.abc import Iterator

from numpy.typing import NDArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.topic_endpoint_info import TopicEndpointInfo
from sensor_msgs.msg import Image

from robotrl.drivers.cameras.encodings import pixels_of
from robotrl.drivers.cameras.feed import Unusable
from robotrl.drivers.ros.connection import require_topic_name
from robotrl.drivers.ros.messages import best_effort
from robotrl.drivers.ros.nodes import close_node, node_names, open_node
from robotrl.runtime.cameras import Camera, is_depth

POLL_SECONDS = 0.1


class TopicSource:
    def __init__(self, name: str, camera: Camera) -> None:
        require_topic_name(camera.topic, f"cameras.{name}.topic")
        self._name, self._topic = name, camera.topic
        self._last: Image | None = None

    def __call__(self, done: threading.Event) -> Iterator[NDArray | str]:
        node = open_node(f"robotrl_camera_{self._name}_{os.getpid()}")
        executor = SingleThreadedExecutor(context=node.context)
        try:
            come: list[Image] = []
            subscription = node.create_subscription(Image, self._topic, come.append, best_effort())
            topic = subscription.topic_name
            executor.add_node(node)
            problem, reliable = "", False
            while not done.is_set():
                executor.spin_once(POLL_SECONDS)
                publishers = node.get_publishers_info_by_topic(topic)
                earlier, problem = problem, _publisher_problem(publishers, topic)
                # A picture is many packets, and lost with any one of them: at best effort, half of a webcam's can be.
                offered = [one.qos_profile.reliability for one in publishers] == [ReliabilityPolicy.RELIABLE]
                if offered != reliable:
                    node.destroy_subscription(subscription)
                    quality, reliable = QoSProfile(depth=1) if offered else best_effort(), offered
                    subscription = node.create_subscription(Image, topic, come.append, quality)
                if come and not problem:
                    yield self._picture(come[-1])
                elif problem != earlier:
                    yield problem or f"has sent no picture on {topic} yet"
                come.clear()
        finally:
            executor.shutdown()
            close_node(node)

    def _picture(self, message: Image) -> NDArray | str:
        last, self._last, stamp = self._last, message, message.header.stamp
        if last and (stamp.sec or stamp.nanosec) and stamp == last.header.stamp and message.data == last.data:
            return "is frozen: it repeats one picture, with one stamp"
        try:
            return pixels_of(message, is_depth(self._name))
        except Unusable as reason:
            return str(reason)


def _publisher_problem(publishers: list[TopicEndpointInfo], topic: str) -> str:
    if not publishers:
        return f"is absent: nothing publishes {topic}"
    if len(publishers) > 1:
        return f"is not alone: {topic} has the publishers {', '.join(node_names(publishers))}"
    if (kind := publishers[0].topic_type) != "sensor_msgs/msg/Image":
        return f"sends {kind} on {topic}, which must be sensor_msgs/msg/Image"
    return ""
