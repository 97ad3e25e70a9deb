"""The `sim` node: a simulated robot that speaks the topics of the profile `ros`."""

import contextlib
import dataclasses
import time
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rosgraph_msgs.msg import Clock as ClockMessage
from sensor_msgs.msg import Imu, JointState
from std_srvs.srv import Trigger

from robotrl.drivers.ros.messages import RELIABLE, imu, joint_state, odometry, pose_stamped, to_stamp
from robotrl.runtime.driver import FLIGHT_SIGNALS
from robotrl.runtime.policy import Policy
from robotrl.settings import Bounds, Checked, NonNegative
from robotrl_ros.physics import Physics, training_python
from robotrl_ros.sim_commands import FlightCommands, JointCommands
from robotrl_ros.startup import run_node, spin_until_signal

LONGEST_STEP = 0.1  # seconds of real time that are caught up after a stall
LONGEST_WAIT = 1.0  # seconds of real time, for a controller that may have gone


@dataclass(frozen=True)
class Parameters(Checked):
    robot: str = ""  # by default the policy's, or else go2
    model: str = ""
    start: Literal["lying", "standing"] = "lying"
    python: str = ""
    state_hz: Annotated[float, Bounds(10, 1000)] = 100.0
    publish_clock: bool = False
    max_command_age: NonNegative = 0.0
    policy: str = ""  # that will control it; it is only asked for its robot and its rate

    def settled(self) -> "Parameters":
        manifest = Policy(self.policy).manifest if self.policy else None
        robot = self.robot or (manifest.robot if manifest else "go2")
        # Any sooner, the simulation would wait for a command that is not yet due.
        shortest = 1.5 / manifest.control_hz if manifest and self.max_command_age else 0.0
        return dataclasses.replace(self, robot=robot, max_command_age=max(self.max_command_age, shortest))


class Simulation:
    def __init__(self, node: Node, parameters: Parameters, physics: Physics) -> None:
        self._node, self._parameters, self._physics = node, parameters, physics
        scene = physics.ask(robot=parameters.robot, model=parameters.model or None, start=parameters.start)
        self._joints: list[str] = scene.get("joints", [])
        self._commands = FlightCommands(node, scene) if scene.get("rotors") else JointCommands(node, scene)
        self._begin()
        self._publishers = {
            topic: node.create_publisher(kind, topic, RELIABLE)
            for topic, kind, exists in (
                ("joint_states", JointState, self._joints),
                ("imu", Imu, "imu_quat" in scene),
                ("odom", Odometry, "imu_quat" in scene),
                ("object_pose", PoseStamped, "object_pos" in scene),
            )
            if exists
        }
        self._clock = node.create_publisher(ClockMessage, "/clock", RELIABLE) if parameters.publish_clock else None
        node.create_service(Trigger, "~/reset", self._on_reset)
        node.create_timer(1 / parameters.state_hz, self._tick, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def _begin(self) -> None:
        self._commands.reset()
        self._commanded_at: float | None = None
        self._time, self._stepped_at = 0.0, time.monotonic()

    def _on_reset(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._physics.ask(reset=True)
        self._begin()
        response.success = True
        return response

    def _tick(self) -> None:
        self._commands.catch_up()
        if self._commands.request:
            self._commanded_at = self._time
        now = time.monotonic()
        if self._waits_for_controller(now):
            return
        seconds = 1 / self._parameters.state_hz if self._clock else min(now - self._stepped_at, LONGEST_STEP)
        request, self._commands.request = self._commands.request, {}
        state = self._physics.ask(seconds=seconds, **request)
        self._time, self._stepped_at = self._time + seconds, now
        self._publish(state)

    def _waits_for_controller(self, now: float) -> bool:
        """On a busy machine, simulated time slows down and the controller misses no deadline."""
        max_age = self._parameters.max_command_age
        if not (self._clock and max_age) or self._commanded_at is None or self._time - self._commanded_at < max_age:
            return False
        if now - self._stepped_at > LONGEST_WAIT:
            self._commanded_at = None
        return self._commanded_at is not None

    def _publish(self, state: dict[str, Any]) -> None:
        stamp = to_stamp(self._time if self._clock else time.time())
        publishers = self._publishers
        if "joint_states" in publishers:
            columns = state["joint_pos"], state["joint_vel"], state["torque"]
            publishers["joint_states"].publish(joint_state(stamp, self._joints, *columns))
        if "imu" in publishers:
            publishers["imu"].publish(imu(stamp, state["imu_quat"], state["imu_gyro"]))
            signals = {name: np.array(state[name]) for name in FLIGHT_SIGNALS}
            publishers["odom"].publish(odometry(stamp, "odom", signals))
        if "object_pose" in publishers:
            frame = "odom" if "odom" in publishers else "base_link"
            publishers["object_pose"].publish(pose_stamped(stamp, frame, state["object_pos"]))
        if self._clock:  # last, so that whoever it wakes finds the state of that moment
            self._clock.publish(ClockMessage(clock=stamp))


def _simulate(node: Node, parameters: Parameters) -> int:
    with contextlib.closing(Physics(training_python(parameters.python))) as physics:
        Simulation(node, parameters.settled(), physics)
        return spin_until_signal(node)


def main() -> int:
    return run_node("sim", Parameters, _simulate)
