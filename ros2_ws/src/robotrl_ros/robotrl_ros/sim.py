"""The `sim` node: simulated robots that speak the topics of the profile `ros`."""

import contextlib
import dataclasses
import time
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rosgraph_msgs.msg import Clock as ClockMessage
from std_srvs.srv import Trigger
from visualization_msgs.msg import Marker, MarkerArray

from robotrl.drivers.ros.messages import RELIABLE, to_stamp
from robotrl.errors import InputError
from robotrl.runtime.policy import Policy, find_policy
from robotrl.runtime.profile import load_profile
from robotrl.settings import Bounds, Checked, NonNegative, Seed, to_mapping
from robotrl_ros.physics import Physics, training_python
from robotrl_ros.sim_robot import SimulatedRobot
from robotrl_ros.startup import run_node, spin_until_signal
from robotrl_ros.swarm import MOST_DRONES, circle, drone_names, rows_of

LONGEST_STEP = 0.1  # seconds of real time that are caught up after a stall
LONGEST_WAIT = 1.0  # seconds of real time, for a controller that may have gone
LATEST_COMMAND = 0.02  # seconds beyond a control period, at which it waits
PILLAR_HEIGHT, PILLAR_SECONDS = 3.0, 0.5


@dataclass(frozen=True)
class Parameters(Checked):
    robot: str = ""  # by default the policy's, or else go2
    model: str = ""
    start: Literal["lying", "standing"] = "lying"
    python: str = ""
    state_hz: Annotated[float, Bounds(10, 1000)] = 100.0
    publish_clock: bool = False
    speed: Annotated[float, Bounds(0.01, 100)] = 1.0  # of that clock, in times real time
    max_command_age: NonNegative = 0.0
    policy: str = ""  # that will control it
    cameras: str = ""  # an arm's image, depth or image_NAME, with spaces between, besides those that the policy reads
    places: str = ""  # X,Y of each robot's start in the odometry's frame, with spaces between
    drones: Annotated[int, Bounds(0, MOST_DRONES)] = 0  # so many, each in a namespace of its own
    pillars: str = ""  # X,Y,RADIUS of each
    # Of a wheeled robot:
    profile: str = ""  # that says where its lidar is
    room: Seed = 0
    people: Annotated[int, Bounds(-1, 16)] = -1  # -1: as many as the policy was trained among
    lidar: Literal["lds-01", "lds-02"] = "lds-01"
    stamped: bool = True  # it takes a TwistStamped

    def settled(self) -> "Parameters":
        manifest = Policy(self.policy).manifest if self.policy else None
        robot = self.robot or (manifest.robot if manifest else "go2")
        # Any sooner, the simulation would wait for a command that is not yet due.
        period = 1 / manifest.control_hz if manifest and self.max_command_age else 0.0
        shortest = period + min(period / 2, LATEST_COMMAND)
        return dataclasses.replace(self, robot=robot, max_command_age=max(self.max_command_age, shortest))

    def scene(self) -> dict[str, Any]:
        return {
            "robot": self.robot,
            "model": self.model or None,
            "start": self.start,
            "policy": str(find_policy(self.policy)) if self.policy else None,
            "cameras": self.cameras.split(),
            "room": self.room,
            "people": None if self.people < 0 else self.people,
            "lidar": self.lidar,
            "mounting": to_mapping(load_profile(self.profile).driving.lidar) if self.profile else None,
        }


class Simulation:
    def __init__(self, node: Node, parameters: Parameters, physics: Physics) -> None:
        self._parameters, self._physics = parameters, physics
        prefixes = [f"{name}/" for name in drone_names(parameters.drones)] or [""]
        places = rows_of(parameters.places, 2, "places") or circle(len(prefixes))
        if len(places) != len(prefixes):
            raise InputError(f"places gives {len(places)} for {len(prefixes)} robots")
        pillars, wanted = _pillars(rows_of(parameters.pillars, 3, "pillars")), parameters.scene()
        scan_frame = "base_scan" if wanted["mounting"] else "base_link"
        self._robots = [
            SimulatedRobot(node, scene, prefix, place, parameters.stamped, scan_frame)
            for scene, prefix, place in zip(physics.ask([wanted] * len(prefixes)), prefixes, places, strict=True)
        ]
        self._begin()
        self._clock = node.create_publisher(ClockMessage, "/clock", RELIABLE) if parameters.publish_clock else None
        node.create_service(Trigger, "~/reset", self._on_reset)
        steady, speed = Clock(clock_type=ClockType.STEADY_TIME), parameters.speed if self._clock else 1.0
        node.create_timer(1 / (parameters.state_hz * speed), self._tick, clock=steady)
        if pillars.markers:
            publisher = node.create_publisher(MarkerArray, "obstacles", RELIABLE)
            node.create_timer(PILLAR_SECONDS, lambda: publisher.publish(pillars), clock=steady)

    def _begin(self) -> None:
        for robot in self._robots:
            robot.commands.reset()
            robot.commanded_at = None
        self._time, self._stepped_at = 0.0, time.monotonic()

    def _on_reset(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._physics.ask([{"reset": True}] * len(self._robots))
        self._begin()
        response.success = True
        return response

    def _tick(self) -> None:
        for robot in self._robots:
            robot.commands.catch_up()
            if robot.commands.request:
                robot.commanded_at = self._time
        now = time.monotonic()
        if any(self._waits_for(robot, now) for robot in self._robots):
            return
        seconds = 1 / self._parameters.state_hz if self._clock else min(now - self._stepped_at, LONGEST_STEP)
        requests = []
        for robot in self._robots:
            requests.append(robot.commands.request | {"seconds": seconds})
            robot.commands.request = {}
        states = self._physics.ask(requests)
        self._time, self._stepped_at = self._time + seconds, now
        for robot, state in zip(self._robots, states, strict=True):
            robot.publish(state, self._time if self._clock else time.time())
        if self._clock:  # last, so that whoever it wakes finds the state of that moment
            self._clock.publish(ClockMessage(clock=to_stamp(self._time)))

    def _waits_for(self, robot: SimulatedRobot, now: float) -> bool:
        """On a busy machine, simulated time slows down and no controller misses a deadline."""
        max_age = self._parameters.max_command_age
        if not (self._clock and max_age) or robot.commanded_at is None or self._time - robot.commanded_at < max_age:
            return False
        if now - self._stepped_at > LONGEST_WAIT:
            robot.commanded_at = None
        return robot.commanded_at is not None


def _pillars(rows: list[tuple[float, ...]]) -> MarkerArray:
    markers = []
    for number, (x, y, radius) in enumerate(rows):
        marker = Marker(ns="pillars", id=number, type=Marker.CYLINDER)
        marker.header.frame_id, marker.color.r, marker.color.a = "odom", 0.7, 1.0
        marker.pose.position.x, marker.pose.position.y, marker.pose.position.z = x, y, PILLAR_HEIGHT / 2
        marker.scale.x, marker.scale.y, marker.scale.z = 2 * radius, 2 * radius, PILLAR_HEIGHT
        markers.append(marker)
    return MarkerArray(markers=markers)


def _simulate(node: Node, parameters: Parameters) -> int:
    with contextlib.closing(Physics(training_python(parameters.python))) as physics:
        Simulation(node, parameters.settled(), physics)
        return spin_until_signal(node)


def main() -> int:
    return run_node("sim", Parameters, _simulate)
