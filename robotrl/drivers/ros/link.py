"""What the `ros` drivers of jointed and of flying robots share: a node of their own, and a command topic.

With its own node, a driver works alike in the policy node, `robotrl run` and the watchdog.
"""

import os
import time

import rclpy
from rclpy.context import Context
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.signals import SignalHandlerOptions

from robotrl.drivers.ros.connection import RosConnection, discovery_is_local
from robotrl.drivers.ros.sensors import node_names
from robotrl.errors import InputError
from robotrl.runtime.driver import CommandT, Link, Setup

# What the graph calls a node whose publisher was discovered before its name was.
NAME_NOT_YET_KNOWN = "_NODE_NAME_UNKNOWN_"


class RosLink(Link[CommandT]):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._connection = connection = RosConnection.of(setup.profile)
        connection.check(setup)
        self.keeps_last_command = connection.watchdog
        self.on_robot = connection.on_robot or discovery_is_local(os.environ)

        self._context = Context()
        rclpy.init(args=[], context=self._context, signal_handler_options=SignalHandlerOptions.NO)
        self._owner = os.getppid() if setup.watchdog else os.getpid()
        self._node = self._new_node("watchdog" if setup.watchdog else "driver")
        self._ours = [f"/robotrl_{role}_{self._owner}" for role in ("driver", "watchdog")]
        self._commands = self._node.resolve_topic_name(connection.command_topic(setup))

    def close(self) -> None:
        if self._context.ok():
            self._flush()
            self._node.destroy_node()
            self._context.shutdown()

    def _flush(self) -> None:
        """See that the last command has left."""

    def _new_node(self, role: str) -> Node:
        return Node(
            f"robotrl_{role}_{self._owner}", context=self._context, enable_rosout=False, start_parameter_services=False
        )

    def _rivals(self) -> str:
        names = node_names(self._node.get_publishers_info_by_topic(self._commands))
        others = [name for name in names if name not in self._ours and not name.endswith(NAME_NOT_YET_KNOWN)]
        if others or len(names) > len(self._ours):
            return f"{', '.join(others) or 'another node'} also publishes {self._commands}"
        return ""

    def _await_listener(self, publisher: Publisher, advice: str = "") -> None:
        """A robot that began to listen later would miss the start, and jump."""
        deadline = time.monotonic() + self._connection.discovery_timeout
        while not publisher.get_subscription_count():
            if time.monotonic() > deadline:
                found = {info.topic_type for info in self._node.get_subscriptions_info_by_topic(self._commands)}
                hint = f"; it is read as {', '.join(sorted(found))}{advice}" if found else ""
                raise InputError(f"nothing subscribes to {self._commands} as {publisher.msg_type.__name__}{hint}")
            time.sleep(0.01)
