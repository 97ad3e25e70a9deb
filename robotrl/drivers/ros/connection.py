"""The `connection` of a profile whose driver is `ros`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Literal

from rclpy.exceptions import InvalidTopicNameException
from rclpy.expand_topic_name import expand_topic_name
from rclpy.validate_full_topic_name import validate_full_topic_name

from robotrl.errors import InputError, unknown
from robotrl.runtime.driver import FLIGHT_SIGNALS, Setup
from robotrl.runtime.profile import Joint, Profile
from robotrl.settings import Bounds, Checked, Positive, from_mapping

TOPICS = ("joint_states", "imu", "odom", "commands", "gains", "rate_commands", "rotor_commands")
WHEELED_TOPICS = ("scan", "base_cmd_vel", "tf", "tf_static")
TOPIC_SETTINGS = (*TOPICS, *WHEELED_TOPICS)
SIGNALS = ("joint_pos", "joint_vel", "imu_quat", "imu_gyro")


@dataclass(frozen=True)
class RosConnection(Checked):
    controller: Literal["joint_state", "position", "effort", "trajectory"] = "joint_state"
    joint_states: str = "joint_states"
    imu: str = "imu"
    commands: str = "joint_commands"
    gains: str = "joint_gains"
    order: tuple[str, ...] = ()  # the `joints` parameter of a position or effort controller
    effort_hz: Annotated[float, Bounds(50, 2000)] = 500.0
    discovery_timeout: Positive = 5.0  # seconds that `start` waits for the robot to subscribe
    on_robot: bool = False
    watchdog: bool = True
    odom: str = "odom"
    rate_commands: str = "rate_commands"
    rotor_commands: str = "rotor_commands"
    max_position_variance: Positive = 0.25  # m², along any axis of `odom`
    scan: str = "scan"
    base_cmd_vel: str = "base_cmd_vel"
    stamped: bool | None = None  # it is a TwistStamped; by default, if the robot subscribes to it as one
    tf: str = "/tf"
    tf_static: str = "/tf_static"

    def __post_init__(self) -> None:
        super().__post_init__()
        for setting in TOPIC_SETTINGS:
            require_topic_name(getattr(self, setting), f"connection.{setting}")

    @staticmethod
    def of(profile: Profile) -> "RosConnection":
        return from_mapping(RosConnection, profile.connection, "the profile's connection")

    @property
    def sends_gains(self) -> bool:
        return self.controller in ("joint_state", "effort")

    def command_topic(self, setup: Setup) -> str:
        if setup.multirotor is None:
            return self.base_cmd_vel if setup.drives else self.commands
        return self.rotor_commands if "rotor_thrust" in setup.outputs else self.rate_commands

    def check(self, setup: Setup) -> None:
        reads = (*FLIGHT_SIGNALS, "scan") if setup.drives else FLIGHT_SIGNALS if setup.multirotor else SIGNALS
        if lacking := [name for name in setup.signals if name not in (*reads, "object_pos")]:
            raise InputError(f"the policy needs {lacking[0]!r}, and the ros driver reads only {', '.join(reads)}")
        if not setup.motors:
            return
        if self.controller in ("position", "effort"):
            self._check_order(setup.motors)
        if self.controller == "effort":
            for motor, joint in zip(setup.motors, profile_entries(setup), strict=True):
                if joint.max_torque is None:
                    raise InputError(f"an effort controller needs a max_torque for {motor!r} in the profile")
                if (joint.safe_stop or setup.profile.safe_stop_for(setup.kind)) == "hold":
                    raise InputError(f"an effort controller goes limp when idle, so it cannot hold {motor!r}: use damp")

    def _check_order(self, motors: tuple[str, ...]) -> None:
        if not self.order:
            raise InputError("this controller's commands carry no names: copy its `joints` to connection.order")
        if strangers := [name for name in self.order if name not in motors]:
            raise InputError(f"connection.order: {unknown('joint', strangers[0], motors)}")
        for motor in motors:
            if self.order.count(motor) != 1:
                raise InputError(f"connection.order must name {motor!r} once, not {self.order.count(motor)} times")


def require_topic_name(topic: str, setting: str) -> None:
    try:
        validate_full_topic_name(expand_topic_name(topic, "node", "/"))
    except (InvalidTopicNameException, ValueError) as error:
        raise InputError(f"{setting} is no topic name: {topic!r}") from error


def profile_entries(setup: Setup) -> list[Joint]:
    by_motor = dict(zip(setup.profile.motors(), setup.profile.joints.values(), strict=True))
    return [by_motor.get(motor, Joint()) for motor in setup.motors]


def discovery_is_local(environment: Mapping[str, str]) -> bool:
    """Whether ROS is told to find nodes on this machine only."""
    if environment.get("ROS_LOCALHOST_ONLY") == "1":
        return True
    # Humble does not know the newer variables, and would ignore them.
    return (
        environment.get("ROS_DISTRO") != "humble"
        and environment.get("ROS_AUTOMATIC_DISCOVERY_RANGE") == "LOCALHOST"
        and not environment.get("ROS_STATIC_PEERS")
    )
