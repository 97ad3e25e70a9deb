"""What the tasks for a multirotor share."""

import math
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import torch
from torch import Tensor

from robotrl.engines.protocol import Engine
from robotrl.networks.act import Actuator
from robotrl.networks.flight import ACTION, FlightActuator, FlightObserver, RatesAndThrust, RotorThrusts
from robotrl.networks.observe import Observer
from robotrl.robots.description import Robot, craft_of
from robotrl.robots.rotors import LONGEST_RATE_PERIOD
from robotrl.robots.scene import Scene, training_scene
from robotrl.robots.symmetry import ROTATION, SCALAR, VECTOR, Mirror
from robotrl.settings import Bounds, Checked, NonNegative, Positive
from robotrl.tasks.flight.environment import FlightEnvironment
from robotrl.tasks.flight.paths import Motion
from robotrl.tasks.flight.randomization import FlightRandomization
from robotrl.tasks.flight.starts import Starts
from robotrl.tasks.flight.world import FlightWorld
from robotrl.tasks.randomization import Variation
from robotrl.tasks.task import Task

EASY_TILT = 0.55  # radians, beyond which tilt costs
CRASH_HEIGHT = 0.02  # metres above the ground


@dataclass(frozen=True)
class FlightWeights(Checked):
    aim: NonNegative = 1.0
    """For turning and pushing as the approach needs, which pays at once. The curriculum takes it away."""
    approach: NonNegative = 1.0
    """For the velocity that closes on the goal."""
    precision: NonNegative = 1.0
    """For being at the goal. The curriculum brings in this and the next."""
    smoothness: NonNegative = 0.4
    swing: NonNegative = 0.04
    """Against roll and pitch rates."""
    yaw_rate: NonNegative = 0.1
    tilt: NonNegative = 8.0


@dataclass(frozen=True)
class FlightTask(Task):
    """No heading is asked for: a policy only keeps the vehicle from spinning."""

    kind: ClassVar[str] = "multirotor"
    randomization: ClassVar[Variation] = FlightRandomization()

    episode_seconds: Positive = 3.0
    action: Literal["rotors", "rates"] | None = None
    """Rotor thrusts, or body rates and a collective thrust; by default as the robot's description says."""
    reach: Positive = 0.5
    """Metres. A farther goal is seen at this distance, so it is approached at `reach` times `approach_rate`."""
    approach_rate: Positive = 3.0
    """Per second."""
    max_tilt: Annotated[Positive, Bounds(high=math.pi)] = 0.85
    """Radians, beyond which an episode fails. It leaves a margin to the 1 rad at which a profile ends a flight."""
    curriculum: Annotated[float, Bounds(0, 1, low_excluded=True)] = 0.35
    """The share of the training over which the reward changes."""
    starts: Starts = Starts()
    weights: FlightWeights = FlightWeights()

    @property
    def motion(self) -> Motion | None:
        """Of the goal, if it moves."""
        return None

    def gives_rates(self, robot: Robot) -> bool:
        return (self.action or craft_of(robot).propulsion.action) == "rates"

    def scene(self, robot: Robot) -> Scene:
        needed = math.ceil(1 / (self.control_hz * LONGEST_RATE_PERIOD) - 1e-6) if self.gives_rates(robot) else 1
        return training_scene(robot, 1 / (self.control_hz * max(self.substeps, needed)))

    def environment(self, engine: Engine, randomization: FlightRandomization, seed: int) -> FlightEnvironment:
        return FlightEnvironment(self, engine, randomization, seed)

    def observe(self, robot: Robot) -> Observer:
        craft, moving = craft_of(robot), self.motion is not None
        return FlightObserver(craft, self.controls(robot), self.control_hz, self.reach, self.approach_rate, moving)

    def act(self, robot: Robot) -> Actuator:
        return self.controls(robot)

    def controls(self, robot: Robot) -> FlightActuator:
        """What the vehicle takes."""
        return (RatesAndThrust if self.gives_rates(robot) else RotorThrusts)(craft_of(robot))

    def rewards(self, world: FlightWorld) -> dict[str, Tensor]:
        weights, state, ripeness = self.weights, world.state, min(world.progress / self.curriculum, 1.0)
        return {
            "aim": weights.aim * (1 - ripeness) * (2 - world.aim.abs().sum(dim=1)).clamp(min=0),
            "approach": weights.approach * 2 / (1 + world.miss_speed),
            "precision": weights.precision * ripeness / (1 + world.distance / 0.05),
            "smoothness": -weights.smoothness * ripeness * world.action_change.square().sum(dim=1),
            "swing": -weights.swing * ripeness * state.base_gyro[:, :2].square().sum(dim=1),
            "yaw_rate": -weights.yaw_rate * state.base_gyro[:, 2].abs(),
            "tilt": -weights.tilt * (math.cos(EASY_TILT) - world.up[:, 2]).clamp(min=0),
        }

    def failures(self, world: FlightWorld) -> dict[str, Tensor]:
        return {
            "tilted": world.up[:, 2] < math.cos(self.max_tilt),
            "crashed": world.flown & (world.height < CRASH_HEIGHT),
            "strayed": world.distance > world.leash,
        }

    def privileged(self, world: FlightWorld) -> list[tuple[Tensor, Mirror]]:
        state = world.state
        vectors = [
            world.way,
            world.miss,
            world.wind - world.goal_vel,
            *(world.goal_acc, world.goal_jerk) * (self.motion is not None),
        ]
        sizes = [world.distance, world.miss_speed, world.distance.clamp(max=0.1), world.height.clamp(max=0.3)]
        return [
            (world.seen(*vectors), VECTOR * len(vectors)),
            (world.up, VECTOR),
            (state.base_gyro, ROTATION),
            (world.effect, ACTION),
            (world.action, ACTION),
            (world.aim, ACTION),
            (world.aim.abs(), SCALAR * 4),
            (world.hidden, SCALAR * 3),
            (torch.stack(sizes).T, SCALAR * len(sizes)),
        ]
