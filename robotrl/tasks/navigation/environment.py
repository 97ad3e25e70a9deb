"""The loop round an engine for a wheeled robot: a new room for each journey, which ends at the goal."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from robotrl.engines.planar import RoomEngine
from robotrl.engines.protocol import Pose, Rows
from robotrl.networks.navigation import seen_from
from robotrl.robots.drive import drive_of
from robotrl.robots.rooms import STARTS, draw_rooms, grid_of
from robotrl.tasks.delay import DelayLine
from robotrl.tasks.episodes import Episodes, Step, tamed
from robotrl.tasks.navigation.people import People
from robotrl.tasks.navigation.randomization import DriveRandomization
from robotrl.tasks.navigation.senses import Senses
from robotrl.tasks.navigation.world import RoomWorld, level_quat

if TYPE_CHECKING:
    from robotrl.tasks.navigation.navigate import Navigate

ROOMS_PER_WORLD = 3
SCORE_JOURNEYS = 2  # for each world, over which the logged success is averaged


class RoomEnvironment(Episodes):
    """The rooms are drawn once, from the seed. Each world begins in one of its own, and goes on to any."""

    task: "Navigate"
    world: RoomWorld
    engine: RoomEngine

    def __init__(self, task: "Navigate", engine: RoomEngine, randomization: DriveRandomization, seed: int) -> None:
        super().__init__(task, engine.worlds, engine.device, seed)
        robot, worlds, device, hz = engine.scene.robot, engine.worlds, engine.device, task.control_hz
        self.engine, self.randomization, drive = engine, randomization, drive_of(robot)
        rooms = draw_rooms(task.rooms, drive.radius, max(ROOMS_PER_WORLD * worlds, task.fewest_rooms), seed)
        people = People(task.crowd, worlds, device)
        self.world = RoomWorld(robot, task.chassis(robot), hz, rooms, grid_of(task.rooms, drive.radius), people)
        self.senses = Senses(self.world, randomization, self.dice)
        self.command_delay = DelayLine(worlds, 2, randomization.command_delay[1] * hz, engine.substeps, device)
        self._speeds, self._rest, self._axle = (
            torch.tensor(values, dtype=torch.float32, device=device)
            for values in (drive.speeds, robot.default_joint_pos, drive.axle)
        )
        self.next_room = torch.arange(worlds, device=device)
        self.tally = torch.zeros(2, device=device)  # of recent journeys: those that arrived, and all
        # A user's goal in the room's frame, [worlds, 3], in place of the task's. Arriving then ends nothing.
        self.steering: Tensor | None = None

    @property
    def symmetric(self) -> bool:
        return True

    def scores(self) -> dict[str, Tensor]:
        rate = self.tally[0] / self.tally[1].clamp(min=1)
        return {"success_rate": rate, "success": rate}  # older runs have only the second, and are compared by it

    def estimated(self) -> Tensor:
        """The way that the best route leaves, in the goal's frame."""
        return seen_from(self.world.towards, self.world.onward)

    def tensors(self) -> dict[str, Tensor]:
        return {
            **self._simulation_tensors(),
            **{name: getattr(self, name) for name in ("ended", "next_room", "tally")},
            "people": self.world.people.state,
            "senses": self.senses.carried,
            **self.command_delay.tensors("command_delay"),
        }

    def _idle_commands(self) -> Mapping[str, Tensor]:
        return {"base_twist": torch.zeros_like(self.world.twist)}

    def _advance(self, commands: Mapping[str, Tensor], fresh: Tensor) -> Step:
        task, world, engine = self.task, self.world, self.engine
        restarting = Rows(fresh, engine.sparse_rows)
        if restarting.count:
            self._restart(restarting)
        world.age.add_(1).mul_(~fresh)
        if task.crowd.count:
            world.people.step(world.furniture, world.spots, self.dice, 1 / task.control_hz)
            world.place_people()
        if self.steering is not None:
            world.goal.copy_(self.steering[:, :2])
        twist = commands["base_twist"].masked_fill(self.ended[:, None], 0)
        engine.arrange(world.shapes, awake=fresh | ~self.ended)
        state = tamed(engine.step(self.command_delay(twist, fresh) @ self._speeds + self._rest), engine.sparse_rows)
        world.update(state, engine.scan(task.beams).nan_to_num(0), twist.nan_to_num(0, 0, 0), fresh)

        rewards, failures, reward, failed = self._judge(state.diverged, fresh)
        arrived = (world.distance < task.goal_radius) & ~failed & (self.steering is None)
        # To a learner an arrival is a time-out, after which life goes on as well as before: so it is never put off.
        over = (arrived | (world.age >= task.usual_steps)) & ~failed
        ends = torch.stack([arrived, over | failed]).sum(dim=1)
        self.tally.mul_(1 - ends[1] / (SCORE_JOURNEYS * self.worlds)).add_(ends)
        signals = self.senses.read(task.scan_range, task.neighbors_seen)
        return Step(signals, rewards, failures, reward, failed, over, fresh, disturbed=fresh, succeeded=arrived)

    def _restart(self, rows: Rows) -> None:
        world, dice, count, robot = self.world, self.dice, rows.count, self.world.robot
        room = rows.take(self.next_room)
        world.enter(rows, room)
        start, yaw = world.rooms["starts"][room, self._any_below(STARTS, count)], dice.within(math.pi, count)
        if self.task.crowd.count:
            world.people.restart(rows, world.rooms["spots"][room], start, dice)
        rows.put(self.next_room, self._any_below(len(world.rooms["goal"]), count))
        base = start - seen_from(torch.stack([yaw.cos(), -yaw.sin()], dim=1), self._axle)
        still, joint_pos = start.new_zeros(count, 3), self._rest.expand(count, -1)
        pos = torch.column_stack([base, still[:, 0] + robot.standing_height])
        self.engine.set_parameters(rows, self.randomization.draw(dice, count, len(robot.joints)))
        self.engine.reset(rows, Pose(pos, level_quat(yaw), still, still, joint_pos, torch.zeros_like(joint_pos)))
        self.command_delay.set_delay(rows, dice.uniform(self.randomization.command_delay, count) * world.control_hz)
        self.senses.restart(rows, start, yaw, joint_pos)

    def _any_below(self, limit: int, count: int) -> Tensor:
        return self.dice.uniform((0, limit), count).long().clamp_(max=limit - 1)
