"""The parts of a profile for robots that find their way among things."""

from dataclasses import dataclass
from typing import Annotated, Literal

from robotrl.settings import Bounds, Checked, NonNegative, Positive


@dataclass(frozen=True)
class Mounting(Checked):
    """Where a level lidar is, from the point that odometry tracks."""

    x: Annotated[float, Bounds(-10, 10)] = 0.0
    y: Annotated[float, Bounds(-10, 10)] = 0.0
    yaw_deg: float = 0.0  # of its beam at angle zero
    upside_down: bool = False  # so that its angles run clockwise


@dataclass(frozen=True)
class Driving(Checked):
    """For a wheeled robot. Metres and seconds."""

    # These can only make the policy file's chassis slower, larger and worse at braking.
    max_speed: Positive | None = None
    max_turn_rate: Positive | None = None
    radius: Positive | None = None
    braking: Positive | None = None
    stops_short: bool = True  # of whatever the lidar sees, whatever the policy says
    clearance: NonNegative = 0.04  # kept ahead; half of it is kept at the sides
    latency: NonNegative = 0.2  # from a command until the wheels follow it
    widest_gap_deg: Annotated[float, Bounds(1, 360)] = 20.0  # between two measured beams; a wider sector is unseen
    lidar: Mounting | None = None  # by default, as the driver reports it
    goal_radius: Positive | None = None  # within which it has arrived; by default half the task's
    farthest_goal: Positive = 30.0
    patience: Positive = 75.0  # for which it may come no nearer to its goal; leaving a dead end can take a minute


@dataclass(frozen=True)
class Nearby(Checked):
    """Where `neighbors` and `obstacles` come from, for a policy that reads them."""

    source: Literal["ros", "driver"] | None = None  # by default ROS topics, unless the driver is `sim`
    neighbors: str = "neighbors"
    obstacles: str = "obstacles"
    name: str = ""  # by which a drone tells the others of itself; by default its namespace, or else a random one
    expected: Annotated[int, Bounds(0, 1000)] = 0  # neighbours that must have been heard before a start
