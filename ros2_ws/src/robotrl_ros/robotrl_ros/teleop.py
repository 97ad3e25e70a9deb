"""The `teleop` node: a game controller's sticks steer, and its buttons call the policy node's services."""

from dataclasses import dataclass

from geometry_msgs.msg import Twist
from rclpy.node import Node
from rclpy.task import Future
from sensor_msgs.msg import Joy
from std_srvs.srv import Trigger

from robotrl.drivers.ros.messages import RELIABLE, best_effort
from robotrl.settings import Checked, NonNegative
from robotrl_ros.startup import run_node, spin_until_signal

# The layout that `game_controller_node` gives every pad. Sticks are positive to the left and up.
LEFT_X, LEFT_Y, RIGHT_X = 0, 1, 2
A, B, X, BACK, LEFT_SHOULDER = 0, 1, 2, 4, 9
SERVICES = {B: "estop", X: "stop", BACK: "reset", A: "start"}  # of several pressed at once, the first counts


@dataclass(frozen=True)
class Parameters(Checked):
    policy_node: str = "policy"
    forward_speed: NonNegative = 0.5
    sideways_speed: NonNegative = 0.3
    turn_rate: NonNegative = 0.8


class Teleop:
    def __init__(self, node: Node, parameters: Parameters) -> None:
        self._parameters, self._log = parameters, node.get_logger()
        self._clients = {
            name: node.create_client(Trigger, f"{parameters.policy_node}/{name}") for name in SERVICES.values()
        }
        self._cmd_vel = node.create_publisher(Twist, "cmd_vel", RELIABLE)
        self._held = {A, BACK}  # so a button that is already down neither starts nor resets
        node.create_subscription(Joy, "joy", self._on_joy, best_effort(10))  # deep enough to miss no press

    def _on_joy(self, joy: Joy) -> None:
        held = {button for button, down in enumerate(joy.buttons) if down}
        pressed, was_steering, self._held = held - self._held, LEFT_SHOULDER in self._held, held
        if asked := [name for button, name in SERVICES.items() if button in pressed]:
            self._call(asked[0])
        twist = Twist()
        if LEFT_SHOULDER in held and len(joy.axes) > RIGHT_X:
            twist.linear.x = float(joy.axes[LEFT_Y]) * self._parameters.forward_speed
            twist.linear.y = float(joy.axes[LEFT_X]) * self._parameters.sideways_speed
            twist.angular.z = float(joy.axes[RIGHT_X]) * self._parameters.turn_rate
        if LEFT_SHOULDER in held or was_steering:  # one zero on release, then cmd_vel is free for others
            self._cmd_vel.publish(twist)

    def _call(self, name: str) -> None:
        def report(answer: Future) -> None:
            reply = answer.result()
            self._log.info(f"{name}{'' if reply.success else ' refused'}: {reply.message}")

        client = self._clients[name]
        if client.service_is_ready():
            client.call_async(Trigger.Request()).add_done_callback(report)
        else:
            self._log.warning(f"nothing serves {client.srv_name}")


def _steer(node: Node, parameters: Parameters) -> int:
    Teleop(node, parameters)
    return spin_until_signal(node)


def main() -> int:
    return run_node("teleop", Parameters, _steer)
