"""What the control loop tells of itself."""

from collections.abc import Mapping
from enum import Enum
from typing import NamedTuple

from robotrl.runtime.driver import JointCommand
from robotrl.runtime.flight_driver import FlightCommand
from robotrl.runtime.images import Frame
from robotrl.runtime.signals import Signals


class TwistCommand(NamedTuple):
    speed: float  # m/s, forward
    turn_rate: float  # rad/s, to the left


Command = JointCommand | FlightCommand | TwistCommand


class State(Enum):
    IDLE = "idle"  # nothing is sent
    STARTING = "starting"  # a ramp to the policy's default pose, or arming and take-off
    READY = "ready"  # in a hoist: the default pose is held, until the next `start`
    RUNNING = "running"
    STANDING = "standing"  # in a hoist: the policy is asked to stand still, until the next `stop` or `start`
    STOPPING = "stopping"  # a ramp to the rest pose, or a landing
    FAULT = "fault"  # the safe stop is sent, if the robot was being commanded, until `reset`


# What the operator must do for a state to end.
ADVICE = {
    State.READY: "lower it until its feet bear its weight, steady it, and start again",
    State.STANDING: "take up the rope, and stop again; or start to go on",
}

FAULTS = (
    "missing_signal",
    "stale_signal",
    "invalid_signal",  # not finite, the wrong size, or a quaternion that is no rotation
    "tilt",
    "joint_position",
    "joint_speed",
    "torque",
    "command_jump",
    "invalid_command",
    "deadline",
    "time_jump",
    "motor_heat",
    "motor_error",
    "low_battery",
    "second_publisher",
    "second_robot",
    "estop",
    "hold_released",
    "watchdog",
    "exception",
    "interrupted",
)
# Besides those, for a policy that reads a goal or an object; and for one that flies.
GOAL_FAULTS = ("invalid_goal", "invalid_object")
FLIGHT_FAULTS = (
    "link_lost",
    "estimate_unsettled",
    "estimate_lost",
    "estimate_jump",
    "geofence",
    "airborne",
    "arming_refused",
    "takeoff_failed",
    "pilot_override",
    "vehicle_fault",
)
WHEELED_FAULTS = ("estimate_jump", "no_progress")


class Fault(NamedTuple):
    name: str  # one of those above
    detail: str  # which joint or signal, its value, and the limit

    def __str__(self) -> str:
        return f"{self.name}: {self.detail}"


class Reply(NamedTuple):
    """The answer to a request, as ROS's Trigger has it."""

    success: bool
    message: str


class Step(NamedTuple):
    """One control step. Nothing in it is changed later, so it can be handed to another thread as it is.

    Joints are the manifest's, in its order; signs, offsets and the IMU's mounting are applied.
    """

    time: float  # when it began, on the loop's clock
    state: State  # after it
    fault: Fault | None  # the latched fault; when idle, what would refuse a `start`
    signals: Signals  # the sensors' and the user's, with no batch axis; empty while one is missing
    command: Command | None  # in a dry run, what would have been sent
    lateness: float  # seconds after its deadline that it began
    duration: float  # seconds of real time from reading to writing
    inference: float  # of those, in the policy; 0 where it did not run
    frames: Mapping[str, Frame] = {}  # each open camera's newest picture, at its own size, by the camera's name
