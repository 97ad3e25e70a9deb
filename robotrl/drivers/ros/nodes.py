"""A driver or a sense has a node of its own, so it works alike in the policy node, `robotrl run` and the watchdog."""

from collections.abc import Sequence

import rclpy
from rclpy.context import Context
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from rclpy.topic_endpoint_info import TopicEndpointInfo

# What the graph calls a node whose publisher was discovered before its name was.
NAME_NOT_YET_KNOWN = "_NODE_NAME_UNKNOWN_"


def open_node(name: str) -> Node:
    """In a context of its own, which neither the command line nor a signal reaches."""
    context = Context()
    rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
    return quiet_node(name, context)


def close_node(node: Node) -> None:
    """With the context that `open_node` made for it."""
    node.destroy_node()
    node.context.shutdown()


def quiet_node(name: str, context: Context) -> Node:
    return Node(name, context=context, enable_rosout=False, start_parameter_services=False)


def node_names(endpoints: Sequence[TopicEndpointInfo]) -> list[str]:
    return sorted(f"{endpoint.node_namespace.rstrip('/')}/{endpoint.node_name}" for endpoint in endpoints)
