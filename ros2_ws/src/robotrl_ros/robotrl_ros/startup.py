"""What every node does first and last: parameters as a dataclass, and bad input as one line."""

import signal
import sys
from collections.abc import Callable
from typing import TypeVar

import rclpy
from rcl_interfaces.msg import SetParametersResult
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from robotrl.errors import InputError
from robotrl.runtime.processes import STOP_SIGNALS
from robotrl.settings import from_mapping, to_mapping

T = TypeVar("T")

ROS_OWN_PARAMETERS = ("use_sim_time", "start_type_description_service", "qos_overrides.")


def run_node(name: str, parameters: type[T], body: Callable[[Node, T], int]) -> int:
    # rclpy's own handlers would shut ROS down before the safe stop could be sent.
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    node = Node(name, automatically_declare_parameters_from_overrides=True)
    try:
        return body(node, _read_parameters(node, parameters))
    except (InputError, OSError) as error:
        # The runtime's advice names the flags of `robotrl run`.
        line = str(error).replace("with --remote", "with remote:=true").replace("with --connect ", "with connect:=")
        line = line.replace("add --driver ", "add driver:=")
        print(f"{name}:", " ".join(line.splitlines()), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    finally:
        node.destroy_node()
        rclpy.shutdown()


def spin_until_signal(node: Node) -> int:
    received: list[int] = []
    for number in STOP_SIGNALS:
        signal.signal(number, lambda number, _: received.append(number))
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    while not received:
        executor.spin_once(timeout_sec=0.1)
    return 130


def _read_parameters(node: Node, kind: type[T]) -> T:
    """A misspelt name is refused: `dryrun` must not move a robot."""
    given = {
        name: parameter.value
        for name, parameter in node.get_parameters_by_prefix("").items()
        if not name.startswith(ROS_OWN_PARAMETERS)
    }
    parameters = from_mapping(kind, given, "parameters")
    for name, value in to_mapping(parameters).items():
        if name not in given:
            node.declare_parameter(name, value)
    node.add_on_set_parameters_callback(
        lambda _: SetParametersResult(successful=False, reason="parameters are read once, when the node starts")
    )
    return parameters
