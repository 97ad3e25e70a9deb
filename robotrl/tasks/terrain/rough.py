"""Follow a velocity command over rough ground, blind."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import torch
from torch import Tensor
from typing_extensions import Self

from robotrl.engines.protocol import Engine
from robotrl.errors import InputError, unknown
from robotrl.robots.description import Robot
from robotrl.robots.ground import Tiles
from robotrl.robots.scene import Scene, training_scene
from robotrl.robots.symmetry import SCALAR, Mirror
from robotrl.settings import Bounds, Fraction, Positive, from_mapping
from robotrl.tasks.dice import Dice
from robotrl.tasks.randomization import Randomization, Variation
from robotrl.tasks.scaling import LENGTH, PACED_RATE
from robotrl.tasks.task import Task
from robotrl.tasks.terrain.environment import PavedEnvironment, TerrainEnvironment
from robotrl.tasks.terrain.settings import Mix, Terrain
from robotrl.tasks.terrain.world import SCAN_MIRROR, TerrainWorld
from robotrl.tasks.walk import Walk, WalkWeights

TERRAINS = ("flat", "rough")
CROSSING_SPEED = (0.3, 0.8)  # shares of the fastest command
CROSSING_VEER = 0.2  # likewise, sideways and turning
BACKWARDS_SHARE = 0.08  # of the commands to cross
LEAN = 0.75  # of the ground's grade, that a trunk on more than two legs should take up
CLEARANCE = 0.45  # of the step height, by which a foot should clear an edge
OVERSTEP_COST = 0.25  # of the usual, for a swing that is higher than it need be
BIPED_MIX = Mix(flat=0.2, soft=0.3, bumps=0.5, slopes=0, stairs=0)
BIPED_SHARES = {"bumps": 0.35, "soft": 0.7}  # of a quadruped's sizes


@dataclass(frozen=True)
class Rough(Walk):
    """Follow a velocity command over stairs, slopes, bumps and soft ground."""

    name: ClassVar[str] = "rough"
    randomization: ClassVar[Variation] = Randomization(shove_seconds=2.0)
    recipes: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "train": {
            "steps": 8_000_000,
            "ppo": {
                "memory": "encoder",
                "discount": 0.97,
                "trace": 0.85,
                "rollout_steps": 16,
                "learning_rate": 2e-3,
                "entropy_weight": 0.01,
            },
        }
    }

    episode_seconds: Positive = 4.0
    """Mean time until an episode times out."""
    gait_hz: Annotated[Positive, Bounds(high=10), PACED_RATE] = 2.2
    step_height: Annotated[Positive, LENGTH] = 0.11
    """Metres."""
    crouch: Annotated[float, Bounds(0, 0.4)] = 0.04
    """Share of its hips' height by which the robot should walk lower than it stands in its default pose."""
    weights: WalkWeights = WalkWeights(
        alive=11.0, gait=4.5, height=30.0, bounce=0.5, smoothness=0.05, jitter=0.6, pose=0.05
    )
    crossing_share: Fraction = 0.8
    """Of the episodes on stairs and slopes, in which the commands lead up and down them."""
    uneven_pace: Fraction = 0.7
    """Of the usual commands, on bumps, slopes and stairs."""
    terrain: Terrain = Terrain()

    def scaled_to(self, robot: Robot) -> Self:
        """A biped keeps its gait of the flat, and stays off hills. What robot.yaml says of `walk` holds here too."""
        sized = super().scaled_to(robot)
        if len(robot.feet) == 2:
            flat = Walk().scaled_to(robot)
            sizes = {kind: round(share * getattr(sized.terrain, kind), 4) for kind, share in BIPED_SHARES.items()}
            gait = {name: getattr(flat, name) for name in ("gait_hz", "step_height", "crouch", "weights")}
            terrain = dataclasses.replace(sized.terrain, mix=BIPED_MIX, **sizes)
            sized = dataclasses.replace(sized, terrain=terrain, uneven_pace=1.0, **gait)
        return from_mapping(type(self), robot.tasks.get(Walk.name), f"{robot.folder / 'robot.yaml'}, tasks.walk", sized)

    def scene(self, robot: Robot) -> Scene:
        terrain, feet = self.terrain, tuple(int(robot.model.geom_bodyid[geoms[0]]) for geoms in robot.foot_geoms)
        depth = terrain.tread + max(terrain.stairs, terrain.bumps)
        return training_scene(robot, self.timestep, ground=Tiles(feet, terrain.tread, depth, terrain.mix.soft > 0))

    def environment(self, engine: Engine, randomization: Randomization, seed: int) -> TerrainEnvironment:
        kind = PavedEnvironment if isinstance(engine.scene.ground, Tiles) else TerrainEnvironment
        return kind(self, engine, randomization, seed)

    def crossing_commands(self, dice: Dice, rows: int) -> Tensor:
        forward = dice.uniform(CROSSING_SPEED, rows) * (1 - 2 * dice.chance(BACKWARDS_SHARE, rows).float())
        left, turn = dice.within(CROSSING_VEER, 2 * rows).view(2, -1)  # drawn flat, for `Dice.shared`
        return torch.stack([forward * self.forward_speed, left * self.sideways_speed, turn * self.yaw_rate], dim=1)

    def privileged(self, world: TerrainWorld) -> list[tuple[Tensor, Mirror]]:  # type: ignore[override]
        return [
            *super().privileged(world),
            (world.scan, SCAN_MIRROR),
            (world.foot_scan.flatten(1), world.symmetry.feet.of_each(SCALAR * world.foot_scan.shape[2])),
            (world.sink[:, None], SCALAR),
        ]

    def _stepping_error(self, world: TerrainWorld, lift: Tensor) -> Tensor:  # type: ignore[override]
        """Near an edge a foot should rise above it, and to rise higher than it must costs little."""
        height, clearance = world.foot_height / self.step_height, CLEARANCE * lift
        lowest, highest = (ends / self.step_height for ends in world.foot_scan.aminmax(dim=2))
        lowest, highest = lowest.clamp(max=0), highest.clamp(min=0)
        wanted = torch.maximum(lift, lift * (highest - lowest) + clearance)
        short = torch.maximum(wanted + lowest, clearance) - height
        excess = (height - wanted) * (1 - (1 - OVERSTEP_COST) * (3 * lift).clamp(max=1))
        return short.relu() + excess.relu()

    def _lean_error(self, world: TerrainWorld) -> Tensor:  # type: ignore[override]
        return world.up[:, :2] - (LEAN * (len(world.robot.feet) > 2)) * world.grade.atan().sin()

    def _bounce(self, world: TerrainWorld) -> Tensor:  # type: ignore[override]
        return world.state.base_vel[:, 2] - (world.grade * world.eased[:, :2]).sum(dim=1)


def on_terrain(task: type[Task], terrain: str | None) -> type[Task]:
    """The task that `--terrain` makes of this one."""
    if terrain is not None and terrain not in TERRAINS:
        raise unknown("terrain", terrain, TERRAINS)
    if terrain is None or (terrain == "rough") == issubclass(task, Rough):
        return task
    if task not in (Walk, Rough):
        raise InputError(f"--terrain {terrain} is for walk, not {task.name}; your own task may derive from Rough")
    return Rough if terrain == "rough" else Walk
