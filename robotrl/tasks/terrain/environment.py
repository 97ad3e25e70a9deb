"""The loop for a legged robot on uneven ground: fixed, to judge it, or paved under its feet, to train it."""

import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from robotrl.engines.fields import FieldEngine
from robotrl.engines.protocol import Engine, Parameters, Rows, State
from robotrl.networks.rotations import Rotations
from robotrl.robots.ground import Boxes, HeightField, Tiles
from robotrl.tasks.environment import Environment
from robotrl.tasks.episodes import Step
from robotrl.tasks.randomization import Randomization
from robotrl.tasks.starts import Start
from robotrl.tasks.terrain.curriculum import Curriculum
from robotrl.tasks.terrain.relief import PERIOD, RISES, Paving, Relief, Surveyed
from robotrl.tasks.terrain.settings import BUMPS, SLOPES, SOFT
from robotrl.tasks.terrain.world import TerrainWorld

if TYPE_CHECKING:
    from robotrl.tasks.terrain.rough import Rough

HEADING_SPREAD = 0.45  # radians from straight up or down, for a robot that is to cross
CLIMBING_SHARE = 0.6  # of those, that start on a climb or just before it, since it is harder than the descent
RUN_UP = 3.0  # treads
SPARE_FRICTION = 0.1  # beyond what it takes to stand on a slope


class TerrainEnvironment(Environment):
    """On the scene's own ground, which may be the flat floor."""

    task: "Rough"
    world: TerrainWorld

    def __init__(self, task: "Rough", engine: Engine, randomization: Randomization, seed: int) -> None:
        super().__init__(task, engine, randomization, seed)
        self._rest = torch.tensor(engine.scene.robot.foot_rest_pos, dtype=torch.float32, device=self.device)
        self._rotations = Rotations().to(self.device)
        self.places = torch.zeros(self.worlds, 3, device=self.device)  # x, y and heading, where episodes begin

    def _make_world(self) -> TerrainWorld:
        return TerrainWorld(self.engine.scene.robot, self.worlds, self.task.control_hz, self.device, self._relief())

    def _relief(self) -> Relief:
        ground = self.engine.scene.ground or Boxes()
        assert isinstance(ground, Boxes | HeightField)
        return Surveyed(ground if isinstance(ground, HeightField) else ground.survey(), self.device)

    def _usual_start(self, rows: Rows) -> Start:
        """Moved to its place, tilted with the ground, and raised until every foot is clear of it."""
        world, start = self.world, super()._usual_start(rows)
        if self.engine.scene.ground is None:
            return start
        origin, heading = torch.nn.functional.pad(self.places[:, :2], (0, 1)), self.places[:, 2]
        ahead = torch.stack([heading.cos(), heading.sin()], dim=1)
        lean = world.survey(origin, ahead)[1].atan() * (len(self._rest) > 2)
        quat = _turned(heading, -lean[:, 0], lean[:, 1])
        feet = origin[:, None] + self._rest @ self._rotations.matrix(quat).mT
        origin[:, 2] = (world.beneath(feet, ahead).amax(dim=2) - feet[..., 2] + self._rest[:, 2]).amax(dim=1)
        moved = {"base_pos": start["base_pos"] + rows.take(origin), "base_quat": rows.take(quat)}
        return start | moved | {"foot_pos": rows.take(feet), "sink": rows.take(world.sink)}

    def _suited(self, drawn: Parameters, start: Start) -> Parameters:
        return dataclasses.replace(drawn, sink=start.get("sink"))


class PavedEnvironment(TerrainEnvironment):
    """Each world has ground of its own, as hard as its robot can manage."""

    def __init__(self, task: "Rough", engine: Engine, randomization: Randomization, seed: int) -> None:
        super().__init__(task, engine, randomization, seed)
        self.crossing = torch.zeros_like(self.ended)  # sent up and down the hills, rather than anywhere
        self._climbs = torch.tensor((RISES > 0).nonzero()[0], device=self.device)

    def scores(self) -> dict[str, Tensor]:
        return self.curriculum.scores()

    def snapshot(self) -> Start:
        return super().snapshot() | self._ground() | {"foot_pos": self.world.foot_pos.clone()}

    def tensors(self) -> dict[str, Tensor]:
        ground = {f"ground.{name}": values for name, values in self._ground().items()}
        return super().tensors() | self.curriculum.tensors() | ground

    def _ground(self) -> dict[str, Tensor]:
        """What an episode keeps, and so a snapshot of it must bring along."""
        return {"kind": self.paving.kind, "rise": self.paving.rise, "sink": self.world.sink, "crossing": self.crossing}

    def _relief(self) -> Relief:
        tiles = self.engine.scene.ground
        assert isinstance(tiles, Tiles)
        self.curriculum = Curriculum(self.task.terrain, self.worlds, self.dice)
        self.paving = Paving(tiles, self.curriculum.kind)
        return self.paving

    def _advance(self, commands: Mapping[str, Tensor], fresh: Tensor) -> Step:
        step = super()._advance(commands, fresh)
        own = (self.paving.kind == self.curriculum.kind) & (fresh | ~self.ended)
        self.curriculum.follow(self.world, fresh, (step.failed | step.timed_out) & own, step.failed)
        return step

    def _simulate(self, targets: Tensor) -> State:
        assert isinstance(self.engine, FieldEngine)
        self.engine.place_tiles(*self.paving.round_feet(self.world.foot_pos[..., :2]))
        return super()._simulate(targets)

    def _commands(self, rows: Rows) -> Tensor:
        usual, uneven = super()._commands(rows), rows.take(self.paving.kind)[:, None] >= BUMPS
        usual = torch.where(uneven, self.task.uneven_pace * usual, usual)
        return torch.where(rows.take(self.crossing)[:, None], self.task.crossing_commands(self.dice, rows.count), usual)

    def _usual_start(self, rows: Rows) -> Start:
        dice, pitch = self.dice, self.paving.tiles.pitch
        kind, size = rows.take(self.curriculum.kind), rows.take(self.curriculum.size())
        crossing = dice.chance(self.task.crossing_share, rows.count) & (kind >= SLOPES)
        heading = dice.within(1, rows.count) * torch.where(crossing, HEADING_SPREAD, torch.pi)
        rise = torch.where(kind == SLOPES, pitch * size.deg2rad().tan(), size)
        ground = {"kind": kind, "rise": rise, "sink": size * (kind == SOFT), "crossing": crossing}
        self._lay(rows, ground)
        x, y = dice.within(PERIOD / 2, 2 * rows.count).view(2, -1)  # drawn flat, for `Dice.shared`
        climb = self._climbs[dice.uniform((0, len(self._climbs) - 1e-3), rows.count).long()]
        climbing = crossing & dice.chance(CLIMBING_SHARE, rows.count)
        x = torch.where(climbing, climb - dice.uniform((0, RUN_UP), rows.count), x)
        rows.put(self.places, torch.stack([pitch * x, pitch * y, heading], dim=1))
        return super()._usual_start(rows) | ground

    def _suited(self, drawn: Parameters, start: Start) -> Parameters:
        least = (start["rise"] / self.paving.tiles.pitch + SPARE_FRICTION) * (start["kind"] == SLOPES)
        return dataclasses.replace(super()._suited(drawn, start), friction=torch.maximum(drawn.friction, least))

    def _restart(self, rows: Rows) -> Start:
        start = super()._restart(rows)
        if self.starts is not None:
            self._lay(rows, start)
        rows.put(self.world.foot_pos, start["foot_pos"])
        return start

    def _lay(self, rows: Rows, ground: Mapping[str, Tensor]) -> None:
        for name, kept in self._ground().items():
            rows.put(kept, ground[name])


def _turned(yaw: Tensor, pitch: Tensor, roll: Tensor) -> Tensor:
    halves = torch.stack([yaw, pitch, roll]) / 2
    (cy, cp, cr), (sy, sp, sr) = halves.cos(), halves.sin()
    w, x = cy * cp * cr + sy * sp * sr, cy * cp * sr - sy * sp * cr
    return torch.stack([w, x, cy * sp * cr + sy * cp * sr, sy * cp * cr - cy * sp * sr], dim=1)
