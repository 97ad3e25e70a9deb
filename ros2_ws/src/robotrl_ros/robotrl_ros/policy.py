"""The `policy` node. The control loop has the main thread to itself; another serves topics and services."""

import contextlib
import dataclasses
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from geometry_msgs.msg import PoseStamped, Twist, TwistStamped
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.task import Future
from std_srvs.srv import Trigger

from robotrl.drivers import with_driver
from robotrl.drivers.cameras.sense import with_usual_topics
from robotrl.drivers.controller import open_controller
from robotrl.drivers.ros.connection import TOPIC_SETTINGS, RosConnection, require_topic_name
from robotrl.drivers.ros.messages import best_effort, wxyz, xyz
from robotrl.errors import InputError
from robotrl.runtime.driver import Setup
from robotrl.runtime.loop import ControlLoop
from robotrl.runtime.policy import Policy
from robotrl.runtime.profile import Profile, load_profile
from robotrl.runtime.signals import SURROUNDINGS
from robotrl.runtime.step import Reply
from robotrl_ros.reports import Diagnostics, Pictures, RobotState
from robotrl_ros.sim_time import SimTime
from robotrl_ros.startup import run_node


@dataclass(frozen=True)
class Parameters:
    policy: str
    profile: str = "ros"
    connect: str = ""  # NAME=VALUE, with spaces between
    driver: str = ""  # the file of a user's own, in place of the profile's
    log: str = ""
    stamped_cmd_vel: bool = False
    dry_run: bool = False
    remote: bool = False
    hold_to_run: bool = False
    expected_neighbors: int = 0  # that must have been heard before a start, if more than the profile says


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


def _profile(node: Node, parameters: Parameters, simulated: bool) -> Profile:
    profile = with_driver(load_profile(parameters.profile, parameters.connect.split()), parameters.driver)
    if profile.driver != "ros":
        if simulated:
            raise InputError(f"use_sim_time is for the driver 'ros', and this profile's is {profile.driver!r}")
        return profile
    profile.require_connection()
    # The driver and its watchdog have nodes of their own, which this one's namespace and remapping do not reach.
    connection = RosConnection.of(profile)
    settled = {setting: node.resolve_topic_name(getattr(connection, setting)) for setting in TOPIC_SETTINGS}
    # A watchdog keeps real time, and would take a paused simulation for a frozen controller.
    simulation = {"on_robot": True, "watchdog": False} if simulated else {}
    return dataclasses.replace(profile, connection=profile.connection | settled | simulation)


def _with_cameras(node: Node, profile: Profile, policy: Policy) -> Profile:
    """Each camera has a node of its own too."""
    cameras = dict(with_usual_topics(profile, policy).cameras)
    for name, camera in cameras.items():
        if camera.topic:
            require_topic_name(camera.topic, f"cameras.{name}.topic")
            cameras[name] = dataclasses.replace(camera, topic=node.resolve_topic_name(camera.topic))
    return dataclasses.replace(profile, cameras=cameras)


def _with_neighbors(node: Node, profile: Profile, expected: int) -> Profile:
    """They are heard by a node of their own too."""
    nearby, topics = profile.nearby, {}
    for signal in SURROUNDINGS:
        require_topic_name(getattr(nearby, signal), f"nearby.{signal}")
        topics[signal] = node.resolve_topic_name(getattr(nearby, signal))
    name, expected = nearby.name or node.get_namespace().strip("/"), max(nearby.expected, expected)
    return dataclasses.replace(profile, nearby=dataclasses.replace(nearby, name=name, expected=expected, **topics))


@contextlib.contextmanager
def _spinning(node: Node) -> Iterator[threading.Thread]:
    executor, done = SingleThreadedExecutor(), threading.Event()
    executor.add_node(node)

    def spin() -> None:
        while not done.is_set():
            executor.spin_once(timeout_sec=0.1)

    thread = threading.Thread(target=spin, name="executor", daemon=True)
    thread.start()
    try:
        yield thread
    finally:
        done.set()
        thread.join()


def _control(node: Node, parameters: Parameters) -> int:
    sim_time = SimTime(node) if node.get_parameter("use_sim_time").value else None
    policy = Policy(parameters.policy)
    profile = _with_cameras(node, _profile(node, parameters, simulated=sim_time is not None), policy)
    profile = _with_neighbors(node, profile, parameters.expected_neighbors)
    setup = Setup.for_policy(policy, profile, sim_time or time.monotonic)
    log = Path(parameters.log) if parameters.log else None
    options = log, parameters.dry_run, parameters.remote, parameters.hold_to_run
    with open_controller(policy, setup, *options) as (loop, log_problem):

        def clock_problem() -> str:
            return sim_time.problem if sim_time else ""

        Requests(node, loop, parameters.stamped_cmd_vel, clock_problem)
        diagnostics = Diagnostics(node, loop, lambda: clock_problem() or log_problem())
        loop.hooks += [diagnostics, Pictures(node, loop)]
        if profile.driver != "ros":
            loop.hooks.append(RobotState(node, loop))
        with loop.stopping_on_signals(), _spinning(node) as server:
            try:
                # If the server dies, so does the emergency stop: leaving then sends the safe stop.
                loop.run(until=lambda: not server.is_alive(), sleep=sim_time.sleep if sim_time else time.sleep)
            finally:
                loop.close()
                diagnostics.publish_last()
        return 130 if loop.interrupted else 1


def main() -> int:
    return run_node("policy", Parameters, _control)
