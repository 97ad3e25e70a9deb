"""What the policy node subscribes to and serves."""

import threading
from collections.abc import Callable

from geometry_msgs.msg import PoseStamped, Twist, TwistStamped
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.task import Future
from std_srvs.srv import Trigger

from robotrl.drivers.ros.messages import best_effort, wxyz, xyz
from robotrl.errors import InputError
from robotrl.runtime.loop import ControlLoop
from robotrl.runtime.step import Reply


class Requests:
    """What users ask of the loop: `cmd_vel`, goals and the services; and what perception tells it."""

    def __init__(self, node: Node, loop: ControlLoop, stamped: bool, clock_problem: Callable[[], str]) -> None:
        self._node, self._loop, self._clock_problem = node, loop, clock_problem
        self._wake = node.create_guard_condition(lambda: None)
        inputs, flies = loop.policy.inputs, loop.policy.manifest.multirotor is not None
        # A wheeled robot's own `cmd_vel` may have that name, and its subscribers tell the driver which type to send.
        steered = "velocity_command" in inputs or not loop.driver.setup.drives
        if steered and loop.driver.setup.profile.connection.get("base_cmd_vel") == node.resolve_topic_name("cmd_vel"):
            raise InputError("cmd_vel and base_cmd_vel are one topic, so the policy would steer itself: remap one")
        for topic, kind, callback, wanted in (
            ("cmd_vel", TwistStamped if stamped else Twist, self._steer, steered),
            ("goal_pose", PoseStamped, self._set_goal, "goal_pos" in inputs),
            ("goal_twist", TwistStamped, self._set_goal_velocity, "goal_vel" in inputs),
            ("object_pose", PoseStamped, self._see_object, "object_pos" in inputs),
            ("mocap_pose", PoseStamped, self._see_pose, flies and loop.driver.setup.profile.flight.uses_mocap),
        ):
            if wanted:
                node.create_subscription(kind, topic, callback, best_effort())
        node.create_service(Trigger, "~/start", self._start, callback_group=ReentrantCallbackGroup())
        for name in ["stop", "estop", "reset"] + ["kill"] * flies:
            request = getattr(loop, name)
            node.create_service(Trigger, f"~/{name}", lambda _, __, request=request: _response(request()))

    def _steer(self, message: Twist | TwistStamped) -> None:
        twist = message.twist if isinstance(message, TwistStamped) else message
        self._heed(self._loop.steer((twist.linear.x, twist.linear.y, twist.angular.z)))

    def _set_goal(self, message: PoseStamped) -> None:
        self._heed(self._loop.set_goal(xyz(message.pose.position), message.header.frame_id))

    def _set_goal_velocity(self, message: TwistStamped) -> None:
        self._heed(self._loop.set_goal_velocity(xyz(message.twist.linear), message.header.frame_id))

    def _see_object(self, message: PoseStamped) -> None:
        self._heed(self._loop.see_object(xyz(message.pose.position), message.header.frame_id))

    def _see_pose(self, message: PoseStamped) -> None:
        pose = message.pose
        self._heed(self._loop.see_pose(xyz(pose.position), wxyz(pose.orientation), message.header.frame_id))

    def _heed(self, reply: Reply) -> None:
        if not reply.success:
            self._node.get_logger().warning(reply.message, throttle_duration_sec=5.0)

    async def _start(self, _: Trigger.Request, __: Trigger.Response) -> Trigger.Response:
        """Taking control may last seconds, and an emergency stop must not queue behind it."""
        if problem := self._clock_problem():
            return _response(Reply(False, problem))
        started = Future(executor=self._node.executor)

        def start() -> None:
            try:
                started.set_result(self._loop.start())
            except Exception as error:
                started.set_exception(error)
            self._wake.trigger()

        threading.Thread(target=start, daemon=True).start()
        return _response(await started)


def _response(reply: Reply) -> Trigger.Response:
    return Trigger.Response(success=reply.success, message=reply.message)
