"""What the `ros` drivers of all kinds of robot share: a node of their own, and a command topic."""

import os
import time

from rclpy.publisher import Publisher

from robotrl.drivers.ros.connection import RosConnection, discovery_is_local
from robotrl.drivers.ros.nodes import NAME_NOT_YET_KNOWN, close_node, node_names, open_node
from robotrl.errors import InputError
from robotrl.runtime.driver import CommandT, Link, Setup


class RosLink(Link[CommandT]):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._connection = connection = RosConnection.of(setup.profile)
        connection.check(setup)
        self.keeps_last_command = connection.watchdog
        self.on_robot = connection.on_robot or discovery_is_local(os.environ)

        self._owner = os.getppid() if setup.watchdog else os.getpid()
        self._node = open_node(self._node_name("watchdog" if setup.watchdog else "driver"))
        self._ours = [f"/{self._node_name(role)}" for role in ("driver", "watchdog")]
        self._commands = self._node.resolve_topic_name(connection.command_topic(setup))

    def reaches_robot(self) -> bool:
        return any(x.topic_name == self._commands and x.get_subscription_count() for x in self._node.publishers)

    def close(self) -> None:
        if self._node.context.ok():
            self._flush()
            close_node(self._node)

    def _flush(self) -> None:
        """See that the last command has left."""

    def _node_name(self, role: str) -> str:
        return f"robotrl_{role}_{self._owner}"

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
