"""Drones that share one policy fly to their goals among pillars, each deciding alone."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import torch
from torch import Tensor
from typing_extensions import Self

from robotrl.engines.protocol import Engine
from robotrl.errors import InputError
from robotrl.networks.flight import FlightObserver, cut
from robotrl.networks.piloting import Pilot
from robotrl.networks.swarm import FARTHEST_GOAL, HAND, HIGHEST, Neighbors, Obstacles, SwarmObserver, course_along
from robotrl.robots.description import Robot, craft_of
from robotrl.robots.extent import body_radius
from robotrl.robots.symmetry import SCALAR, VECTOR, Mirror
from robotrl.settings import Bounds, Checked, Fraction, NonNegative, Positive
from robotrl.tasks.flight.starts import Starts
from robotrl.tasks.flight.task import FlightTask
from robotrl.tasks.randomization import Variation
from robotrl.tasks.swarm.environment import SwarmEnvironment
from robotrl.tasks.swarm.randomization import SwarmRandomization
from robotrl.tasks.swarm.rooms import Room
from robotrl.tasks.swarm.world import SwarmWorld

OUTSIDE = 1.0  # metres beyond the room's edge, at which a drone has strayed
LEAST_CELL = 5.0  # radii of the vehicle
FIRST_RIPENESS = 0.3  # of the pillars, and of what a collision costs, as a training begins
WRONG_SIDE, LOOKING_AHEAD = 0.5, 6.0  # margins: how far to the right a pass costs most, and from how far away
# Of the cruising speed. A smaller error costs little, or the policy would hide its exploration by flying flat out.
EASY_MISS = 0.3
CRITIC_ROWS = 3  # of the nearest neighbours, and of the nearest obstacles

PPO = {
    "hidden": (64, 64),
    "critic_hidden": (128, 64),
    "hold": 5,
    "deviation": 0.3,
    "entropy_weight": 0.005,
    "rollout_steps": 6,
    "epochs": 2,
    "minibatches": 12,
    "learning_rate": 3e-3,
    "discount": 0.94,
    "trace": 0.8,
}


@dataclass(frozen=True)
class SwarmWeights(Checked):
    approach: NonNegative = 1.0
    """For the velocity that closes on the goal."""
    precision: NonNegative = 0.4
    """For being at the goal."""
    proximity: NonNegative = 3.0
    """Against each body within `margin`, and against the floor."""
    closing: NonNegative = 2.0
    """Against nearing a body that is within twice `margin`."""
    keep_right: NonNegative = 0.8
    """Against a course that will hit a neighbour, or only just leave it on the right."""
    collision: NonNegative = 100.0
    """Once, as a touch begins. The curriculum raises this and the next."""
    contact: NonNegative = 4.0
    """For each step of a touch."""
    swing: NonNegative = 0.01
    """Against roll and pitch rates."""


@dataclass(frozen=True)
class Swarm(FlightTask):
    """Fly to a goal among pillars and other drones, which have the same policy."""

    name: ClassVar[str] = "swarm"
    randomization: ClassVar[Variation] = SwarmRandomization()
    recipes: ClassVar[Mapping[str, Mapping[str, Any]]] = {"train": {"steps": 9_000_000, "envs": 2048, "ppo": PPO}}

    episode_seconds: Positive = 7.0
    action: Literal["rates"] = "rates"
    """Body rates and a collective thrust."""
    reach: Positive = 1.0
    approach_rate: Positive = 1.3
    curriculum: Annotated[float, Bounds(0, 1, low_excluded=True)] = 0.25
    """The share of the training over which pillars multiply, and collisions come to cost more."""
    starts: Starts = Starts(height=1.0, distance=(0, 0), far_share=0, tilt=(0, 0.2), speed=0.3, ground_share=0.05)
    weights: SwarmWeights = SwarmWeights()  # type: ignore[assignment]
    room: Room = Room()
    neighbors: Annotated[int, Bounds(1, 64)] = 6
    """How many of the nearest drones the policy is told of."""
    obstacles: Annotated[int, Bounds(1, 64)] = 6
    """Likewise, of pillars."""
    sight: Positive = 2.5
    """Metres. The policy ignores what is farther."""
    margin: Positive = 0.3
    """Metres between surfaces, within which a body costs."""
    arrival: Positive = 0.2
    """Metres from its goal, within which a drone must be as the episode ends."""
    replay_share: Fraction = 0.5
    """Of the rooms in training, which begin shortly before an earlier collision."""

    def loaded(self, robot: Robot, kept: Path | None = None) -> Self:
        """Cells that were left at their default grow for a large vehicle."""
        radius, room = body_radius(robot), self.room
        if room.cell == Room.cell:
            room = replace(room, cell=max(room.cell, round(LEAST_CELL * radius, 1)))
        if radius >= room.least_clearance:
            raise InputError(
                f"{robot.name} has a radius of {radius:.2f} m, and would begin touching a pillar or another drone "
                f"in cells of {room.cell:g} m: raise --task.room.cell"
            )
        return replace(self, room=room)

    def environment(self, engine: Engine, randomization: Any, seed: int) -> SwarmEnvironment:
        return SwarmEnvironment(self.loaded(engine.scene.robot), engine, randomization, seed)

    def observe(self, robot: Robot) -> SwarmObserver:
        flight = super().observe(robot)
        assert isinstance(flight, FlightObserver)
        return SwarmObserver(flight, Neighbors(self.neighbors, self.sight), Obstacles(self.obstacles, self.sight))

    def act(self, robot: Robot) -> Pilot:
        craft = craft_of(robot)
        drag = craft.propulsion.drag / craft.body.mass
        return Pilot(self.controls(robot), craft.body.max_body_rate, drag, self.cruise)

    @property
    def cruise(self) -> float:
        return self.reach * self.approach_rate

    def ripeness(self, world: SwarmWorld) -> float:
        return FIRST_RIPENESS + (1 - FIRST_RIPENESS) * min(world.progress / self.curriculum, 1.0)

    def rewards(self, world: Any) -> dict[str, Tensor]:
        weights, ripeness, share = self.weights, self.ripeness(world), world.gaps / self.margin
        low = (1 - world.height / self.margin).clamp(min=0) * world.flown
        miss = ((world.miss_speed / self.cruise).square() + EASY_MISS**2).sqrt() - EASY_MISS
        return {
            "approach": weights.approach * (1 - miss / 1.5),
            "precision": weights.precision / (1 + world.distance / 0.1),
            "proximity": -weights.proximity * ((1 - share).clamp(0, 1).square().sum(dim=0) + low.square()),
            "closing": -weights.closing * ((1 - share / 2).clamp(0, 1).square() * world.closing.clamp(0, 5)).sum(dim=0),
            "keep_right": -weights.keep_right * self._wrong_courses(world).sum(dim=0),
            "collision": -weights.collision * ripeness * world.struck.sum(dim=1),
            "contact": -weights.contact * ripeness * world.touching.sum(dim=1),
            "swing": -weights.swing * world.state.base_gyro[:, :2].square().sum(dim=1),
        }

    def _wrong_courses(self, world: SwarmWorld) -> Tensor:
        rows, margin = self.neighbors, self.margin
        miss = torch.hypot(world.passing + WRONG_SIDE * margin, world.above)
        soon = (1 - world.gaps[:rows] / (LOOKING_AHEAD * margin)).clamp(0, 1) * world.closing[:rows].clamp(0, 5)
        return soon * (1 - miss / ((1 + WRONG_SIDE) * margin)).clamp(min=0)

    def failures(self, world: Any) -> dict[str, Tensor]:
        outside = world.state.base_pos[:, :2].abs().amax(dim=1) > self.room.half_width + OUTSIDE
        return super().failures(world) | {"strayed": outside}

    def privileged(self, world: Any) -> list[tuple[Tensor, Mirror]]:
        """The policy's view, without noise or delay, of the nearest few in order."""
        state = world.state
        way, rows = world.goal - state.base_pos, {"neighbors": world.neighbors, "obstacles": world.obstacles}
        signals = {name: values[:CRITIC_ROWS].permute(2, 0, 1) for name, values in rows.items()}
        signals |= {"base_pos": state.base_pos, "base_vel": state.base_vel}
        course = course_along(way[:, :2])
        vectors = torch.stack([cut(way, 2 * FARTHEST_GOAL).T, world.miss.T, state.base_vel.T, world.thrust_axis.T])
        sizes = [world.distance.clamp(max=1), world.miss_speed, world.height.clamp(max=HIGHEST)]
        terms = (
            Neighbors(min(self.neighbors, CRITIC_ROWS), self.sight),
            Obstacles(min(self.obstacles, CRITIC_ROWS), self.sight),
        )
        return [
            (course.seen(vectors).flatten(0, 1).T, VECTOR * len(vectors)),
            (torch.stack(sizes).T, SCALAR * len(sizes)),
            (torch.ones_like(way[:, :1]), HAND),
            (world.hidden, SCALAR * 3),
            (world.touching.float(), SCALAR * 2),
            *((term.seen(signals, course).flatten(0, 1).T, term.mirror) for term in terms),
        ]
