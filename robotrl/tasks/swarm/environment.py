"""The flight loop for rooms of drones, which begin and time out together and hear of each other late."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from robotrl.engines.protocol import Engine, Rows
from robotrl.tasks.delay import DelayLine
from robotrl.tasks.episodes import Episodes, Step
from robotrl.tasks.flight.environment import FlightEnvironment
from robotrl.tasks.starts import Start, start_of
from robotrl.tasks.swarm.randomization import SwarmRandomization
from robotrl.tasks.swarm.replay import BEAT_SECONDS, Replay
from robotrl.tasks.swarm.world import SwarmWorld

if TYPE_CHECKING:
    from robotrl.tasks.swarm.task import Swarm

OF_ROOMS = ("pillars", "replayed")  # the rest of a room's start has a row for each drone
REPLAY_SECONDS = 2.5


class SwarmEnvironment(FlightEnvironment):
    """A touch is found from distances, and stops nothing. A drone that fails begins again where its room began."""

    task: "Swarm"
    world: SwarmWorld
    randomization: SwarmRandomization
    snapshot = Episodes.snapshot  # one world's would lack its room

    def __init__(self, task: "Swarm", engine: Engine, randomization: SwarmRandomization, seed: int) -> None:
        super().__init__(task, engine, randomization, seed)
        world, worlds, device, drones = self.world, self.worlds, self.device, task.room.drones
        self.neighbor_delay = DelayLine(worlds, 6, randomization.neighbor_delay[1] * task.control_hz, 1, device)
        noise = [randomization.neighbor_noise] * 3 + [randomization.neighbor_velocity_noise] * 3
        self._heard_noise = torch.tensor(noise, device=device)[:, None]
        seats = torch.arange(world.rooms * drones, device=device).view(-1, drones)
        self._seats, self._full = seats.clamp(max=worlds - 1), seats[:, -1] < worlds
        self.plan = self._draw_rooms(world.rooms)
        self.replay, self.room_steps = Replay(self.plan), torch.zeros(world.rooms, device=device)
        self.replay.buffer.share.zero_()
        self.untouched = torch.zeros(worlds, device=device)  # in each one's last episode that was not a replay

    def scores(self) -> dict[str, Tensor]:
        return super().scores() | {"untouched": self.untouched.mean()}

    def stagger(self) -> None:
        """Only a training does so, and only a training replays."""
        self._staggered = True
        self.room_steps *= self.dice.uniform((0, 1), self.world.rooms)
        self.last_age.copy_(self.room_steps[self.world.room_of])
        self.replay.buffer.share.fill_(self.task.replay_share)

    def tensors(self) -> dict[str, Tensor]:
        own = {f"plan.{name}": rows for name, rows in self.plan.items()}
        own |= {"room_steps": self.room_steps, "untouched": self.untouched}
        return super().tensors() | own | self.replay.tensors() | self.neighbor_delay.tensors("neighbor_delay")

    def _make_world(self) -> SwarmWorld:
        task, rows = self.task, (self.task.neighbors, self.task.obstacles)
        return SwarmWorld(self.engine.scene.robot, self.worlds, task.control_hz, self.device, task.room, rows)

    def _advance(self, commands: Mapping[str, Tensor], fresh: Tensor) -> Step:
        step, world = super()._advance(commands, fresh), self.world
        motion = torch.cat([world.state.base_pos, world.state.base_vel], dim=1)
        heard = self.neighbor_delay(motion, fresh)[:, 0].T + self._heard_noise * self.dice.within(1, 6, self.worlds)
        rows = {"neighbors": world.rows_of_neighbors(heard), "obstacles": world.obstacles}
        step.signals |= {name: values.permute(2, 0, 1) for name, values in rows.items()}
        # With no floor at zero, which would hide most of what a collision costs.
        step.reward = torch.stack(list(step.rewards.values())).sum(dim=0) * ~(step.failed | fresh)
        step.timed_out = world.in_any(step.timed_out)[world.room_of] & ~step.failed
        touched = world.touched.any(dim=1)
        step.succeeded = step.timed_out & ~touched & (world.distance < self.task.arrival)
        counted = step.timed_out & (self.plan["replayed"] == 0)[world.room_of]
        self.untouched.copy_((~touched).float().where(counted, self.untouched))
        if self._staggered and self.task.replay_share:
            due = self.tick % max(round(BEAT_SECONDS * self.task.control_hz), 1) == 0
            if not self.engine.sparse_rows or due:
                self.replay.beat(due, world.in_any(touched) & self._full, self._rooms_now())
        return step

    def _move_goal(self) -> None:
        """A user steers the first drones, and the rest keep their goals."""
        self.world.goal = self.world.centre.clone()
        if self.steering is not None:
            self.world.goal[: len(self.steering)] = self.steering

    def _restart(self, rows: Rows) -> Tensor:
        world, hz = self.world, self.task.control_hz
        rooms = Rows(~world.in_any(~rows.mask), self.engine.sparse_rows)
        if rooms.count:
            self._renew(rooms)
        aloft, room_of = super()._restart(rows), rows.take(world.room_of)
        rows.put(self.last_age, self.room_steps[room_of])
        pillars = self.plan["pillars"]
        rows.put(world.pillars[:, : pillars.shape[1]], pillars[room_of])
        rows.put(world.touched, False)
        rows.put(world.touching, False)
        self.neighbor_delay.set_delay(rows, self.dice.uniform(self.randomization.neighbor_delay, rows.count) * hz)
        return aloft

    def _begin(self, rows: Rows) -> Start:
        own = {name: values for name, values in self.plan.items() if name not in OF_ROOMS}
        return {name: rows.take(values.flatten(0, 1)[: self.worlds]).clone() for name, values in own.items()}

    def _renew(self, rooms: Rows) -> None:
        start = self.replay.buffer.mixed(self._draw_rooms(rooms.count), self.dice)
        for name, values in start.items():
            rooms.put(self.plan[name], values)
        self.replay.begin(rooms, start)
        usual = torch.full_like(start["replayed"], self.task.usual_steps)
        steps = usual.lerp(torch.full_like(usual, REPLAY_SECONDS * self.task.control_hz), start["replayed"])
        rooms.put(self.room_steps, steps * self.dice.uniform((0.7, 1.3), rooms.count) if self._staggered else steps)

    def _draw_rooms(self, count: int) -> Start:
        task, world = self.task, self.world
        places, goals, pillars = task.room.draw(self.dice, count, task.ripeness(world))
        pose, above, aloft = task.starts.draw(self.dice, count * task.room.drones, world.craft, self._hover_speed)
        pose.base_pos[:, :2] += places.flatten(0, 1)
        goals[..., 2] += task.starts.height
        own = start_of(pose, goal=goals.flatten(0, 1), aloft=aloft)
        start = {name: values.unflatten(0, (count, task.room.drones)) for name, values in own.items()}
        return start | {"pillars": pillars, "replayed": above.new_zeros(count)}

    def _rooms_now(self) -> Start:
        own = FlightEnvironment.snapshot(self)
        return self.plan | {name: values[self._seats] for name, values in own.items()}
