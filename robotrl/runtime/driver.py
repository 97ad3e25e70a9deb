"""What a driver gives the control loop, and takes from it.

A driver moves raw numbers. It applies no sign, zero offset or IMU mounting, and judges nothing: the runtime does both.
Every per-motor array is in the order of `Setup.motors`.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from numpy.typing import NDArray

from robotrl.runtime.images import Frame
from robotrl.runtime.manifest import Manifest, Multirotor, View
from robotrl.runtime.policy import Policy
from robotrl.runtime.profile import Profile
from robotrl.runtime.signals import SURROUNDINGS, USER_INPUTS, Array, Signals, is_picture
from robotrl.runtime.wheeled.laser import Laser

Clock = Callable[[], float]  # seconds
CommandT = TypeVar("CommandT")

FLIGHT_SIGNALS = ("imu_quat", "imu_gyro", "base_pos", "base_vel")


class JointCommand(NamedTuple):
    """Torque is kp * (position error) + kd * (velocity error). The arrays are never changed later, nor may you."""

    position: Array
    velocity: Array
    kp: Array
    kd: Array


@dataclass(frozen=True)
class Operator:
    """A hand-held remote. Buttons are true while held down; the loop finds the presses."""

    arrived: float
    sticks: tuple[float, float, float] = (0.0, 0.0, 0.0)  # forward, left, turn left; each from -1 to 1
    start: bool = False
    stop: bool = False
    estop: bool = False
    hold: bool = False  # the hold-to-run button


@dataclass(frozen=True)
class Vehicle:
    """What a multirotor says of itself."""

    heard: float  # when its last message of any kind came, by `Setup.clock`
    armed: bool = False
    obeying: bool = False  # armed, and in the mode that follows our commands. It ends when the pilot takes over
    landing: bool = False  # in the autopilot's own landing mode
    mode: str = ""  # the autopilot's name for its mode, for messages
    refusal: str = ""  # why it has not armed since the last `arm`, once that is certain
    fault: str = ""  # why it cannot fly, or go on flying: "it has tumbled"
    estimate_problem: str = ""  # why its position is not to be trusted: "its variance is 0.4 m²"
    on_ground: bool | None = None  # None where it cannot tell


@dataclass
class Reading:
    """The newest that has been heard from the robot, however old. Leave out what the robot does not report."""

    # By their names in the policy format, with no batch axis; `imu_quat` is w, x, y, z, sensor to world.
    signals: Signals = field(default_factory=dict)
    # When each signal came, by `Setup.clock`. For one put together from several messages, its oldest part.
    arrived: dict[str, float] = field(default_factory=dict)
    missing: str = ""  # why a signal is absent or old, if the driver knows: "joint_states has no joint 'knee'"
    motor_temperature: Array | None = None  # degrees Celsius
    motor_error: NDArray | None = None  # the maker's codes; 0 is healthy
    battery: float | None = None  # charge left, from 0 to 1
    second_publisher: str = ""  # says who else commands this robot; our own idle watchdog does not count
    second_robot: str = ""  # says how it shows that two robots report on one topic
    operator: Operator | None = None
    vehicle: Vehicle | None = None  # of a multirotor, once it has been heard
    motor_error_meaning: str = ""  # of the first code that is not 0: "overload"
    frames: dict[str, Frame] = field(default_factory=dict)  # by the cameras' names
    lost: str = ""  # says what else must be heard and is not, such as a camera that is being recorded
    laser: Laser | None = None  # of a wheeled robot, from which the runtime makes `scan`

    @property
    def why_missing(self) -> str:
        """To follow a message."""
        return f" ({self.missing})" if self.missing else ""


@dataclass(frozen=True)
class Setup:
    """What a driver is opened with. Without its clock, it is pickled for the watchdog."""

    profile: Profile  # the driver checks `profile.connection` itself, with `from_mapping`
    robot: str
    motors: tuple[str, ...]  # the driver's own names for the motors to read and command; refuse one you lack
    signals: tuple[str, ...] = ("joint_pos", "joint_vel", "imu_quat", "imu_gyro")  # those the loop needs
    control_hz: float = 50.0
    clock: Clock = time.monotonic
    watchdog: bool = False  # this copy lives in the watchdog's process: see `Link.keeps_last_command`
    multirotor: Multirotor | None = None  # for a policy that flies; it has no motors
    kind: str = ""  # the manifest's
    outputs: tuple[str, ...] = ()  # the policy's
    perceived: tuple[str, ...] = ()  # signals that the loop needs too, and has from a sense rather than the driver
    pictures: dict[str, tuple[int, ...]] = field(default_factory=dict)  # the shape of each that the policy reads
    views: dict[str, View] = field(default_factory=dict)  # the manifest's `cameras`
    manifest: Manifest | None = None  # from which a simulator learns what world the policy was trained in

    @property
    def drives(self) -> bool:
        """The policy gives a wheeled robot's twist; it has no motors."""
        return "base_twist" in self.outputs

    @staticmethod
    def for_policy(policy: Policy, profile: Profile, clock: Clock = time.monotonic) -> "Setup":
        """Refuses a profile that does not fit the policy, before anything is connected."""
        manifest = policy.manifest
        motors = tuple(joint.motor for joint in profile.fit(manifest))
        if manifest.multirotor is not None or "base_twist" in policy.outputs:
            motors, guarded = (), list(FLIGHT_SIGNALS)
        elif manifest.kind == "arm":
            guarded = ["joint_pos"]
        else:
            guarded = ["joint_pos", "joint_vel"] + ["imu_quat"] * profile.imu
        perceived = tuple(name for name in SURROUNDINGS if name in policy.inputs)
        sensed = [name for name in policy.inputs if name not in (*USER_INPUTS, *perceived)]
        return Setup(
            profile,
            manifest.robot,
            motors,
            signals=tuple(dict.fromkeys(guarded + sensed)),
            control_hz=manifest.control_hz,
            clock=clock,
            multirotor=manifest.multirotor,
            kind=manifest.kind,
            outputs=tuple(policy.outputs),
            perceived=perceived,
            pictures={name: shape for name, shape in policy.inputs.items() if is_picture(name)},
            views=manifest.cameras,
            manifest=manifest,
        )


class Link(ABC, Generic[CommandT]):
    """One robot protocol. Register a `Driver`, `FlightDriver` or `WheeledDriver` as an entry point `robotrl.drivers`.

    `Link(setup)` connects read-only and returns without waiting for the robot. It raises InputError for a
    connection or motor name that it cannot use. Nothing may be sent to the motors before `take_control`.
    """

    # The robot obeys its last command for ever. The loop then starts a watchdog process, which opens
    # `type(driver)(replace(driver.setup, watchdog=True))` and calls `take_control` at once, before any `start`: there
    # that must only get ready to write, and leave the robot alone. If the loop falls silent, it reads and writes.
    keeps_last_command = False
    # False where a link that can be lost lies between this process and the motors. The user must then allow that.
    on_robot = True

    def __init__(self, setup: Setup) -> None:
        self.setup = setup

    @abstractmethod
    def read(self) -> Reading:
        """Called once a control step; must not block. No other thread may change what it returns."""

    def take_control(self) -> None:
        """Get ready to `write`, and release any built-in controller. InputError if that fails.

        Called once, at the first `start`. It may take seconds, while another thread goes on calling `read`.
        """

    def reaches_robot(self) -> bool:
        """Whether a `write` would arrive, where that can be told. A start waits until the watchdog's copy says so."""
        return True

    @abstractmethod
    def write(self, command: CommandT) -> None:
        """Called at most once a control step, and only after `take_control`; must not block."""

    def close(self) -> None:
        """Disconnect, once the last command has left."""


class Driver(Link[JointCommand]):
    """The driver of a robot with joints."""

    # False where the gains are fixed on the robot. The profile must then state them, and they must be the policy's.
    sends_gains = True
    # The `FlightDriver` that opens in its place for a multirotor, where one name serves every kind of robot.
    flight_driver: type[Link] | None = None
    wheeled_driver: type[Link] | None = None  # and the `WheeledDriver` for a policy that gives `base_twist`
