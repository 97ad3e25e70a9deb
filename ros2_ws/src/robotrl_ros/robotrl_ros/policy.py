"""The `policy` node. The control loop has the main thread to itself; another serves topics and services."""

import contextlib
import dataclasses
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

from robotrl.drivers import with_driver
from robotrl.drivers.cameras.sense import with_usual_topics
from robotrl.drivers.controller import open_controller
from robotrl.drivers.ros.connection import TOPIC_SETTINGS, RosConnection, require_topic_name
from robotrl.errors import InputError
from robotrl.runtime.driver import Setup
from robotrl.runtime.policy import Policy
from robotrl.runtime.profile import Profile, load_profile
from robotrl.runtime.signals import SURROUNDINGS
from robotrl_ros.reports import Diagnostics, Pictures, RobotState
from robotrl_ros.requests import Requests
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
    with open_controller(
        policy, setup, log, dry_run=parameters.dry_run, remote=parameters.remote, hold_to_run=parameters.hold_to_run
    ) as (loop, log_problem):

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
