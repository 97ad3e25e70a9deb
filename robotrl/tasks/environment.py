"""The loop round an engine for a legged robot: velocity commands, shoves, and episodes of random length."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from robotrl.engines.protocol import Engine, Parameters, Rows, State
from robotrl.errors import InputError
from robotrl.networks.act import join_targets
from robotrl.tasks.delay import DelayLine
from robotrl.tasks.episodes import Episodes, Step, tamed
from robotrl.tasks.randomization import Randomization
from robotrl.tasks.sensors import Sensors
from robotrl.tasks.starts import Start, pose_of, start_of
from robotrl.tasks.world import World

if TYPE_CHECKING:
    from robotrl.tasks.legged import LeggedTask

# With sparse rows, random events fall only on every so many steps, since a few cost as much to handle as many.
EVENT_STEPS = 7


class Environment(Episodes):
    task: "LeggedTask"
    world: World
    engine: Engine

    def __init__(self, task: "LeggedTask", engine: Engine, randomization: Randomization, seed: int) -> None:
        super().__init__(task, engine.worlds, engine.device, seed)
        robot, worlds, device = engine.scene.robot, engine.worlds, engine.device
        base_mass = engine.scene.model.body_mass[engine.scene.base_body] * randomization.mass_scale[0]
        if randomization.payload[0] <= -base_mass:
            raise InputError(f"a payload of {randomization.payload[0]} kg leaves nothing of a {base_mass:.3g} kg base")
        self.engine, self.randomization = engine, randomization
        self.world = self._make_world()
        task.prepare(self.world)
        self.sensors = Sensors(randomization, worlds, len(robot.joints), task.control_hz, self.dice)
        longest_delay = randomization.command_delay[1] * task.control_hz
        self.command_delay = DelayLine(worlds, len(robot.joints), longest_delay, engine.substeps, device)
        self.clock = torch.tensor(0)  # steps so far, on the host whatever the device
        self._begun = False
        self._never = torch.zeros_like(self.ended)
        self._first_target = self.world.default_joint_pos.repeat(worlds, 1)  # held through an episode's fresh step
        # A user's commands, [worlds, 3], in place of random ones. Episodes then never time out.
        self.steering: Tensor | None = None

    def reset(self) -> Step:
        self._begun = False
        return super().reset()

    def _idle_commands(self) -> Mapping[str, Tensor]:
        return {"joint_pos_target": self.world.target}

    def _advance(self, commands: Mapping[str, Tensor], fresh: Tensor) -> Step:
        task, world, dice, worlds = self.task, self.world, self.dice, self.engine.worlds
        restarting = Rows(fresh, self.engine.sparse_rows)
        if restarting.count:
            self._restart(restarting)
        self.clock += 1
        shoved = self._due(self.randomization.shove_seconds)
        if shoved is not self._never:
            self.shove(dice.uniform(self.randomization.shove_speed, worlds) * shoved)

        target = torch.where(fresh[:, None], self._first_target, join_targets(commands, world.is_wheel))
        state = tamed(self._simulate(self.command_delay(target, fresh)), self.engine.sparse_rows)
        world.update(state, target, fresh, commands)
        rewards, failures, reward, failed = self._judge(state.diverged, fresh)

        timed_out = commanded = self._never
        if self.steering is None:
            # At random rather than at a fixed age, so that the worlds never all restart together.
            timed_out, commanded = self._due(task.episode_seconds) & ~failed, self._due(task.command_seconds)
            changing = Rows(fresh | commanded, self.engine.sparse_rows)
            if changing.count:
                changing.put(world.command, self._commands(changing))
        else:
            world.command.copy_(self.steering)
        self._begun = True
        signals = self.sensors.read(state, fresh) | {"velocity_command": world.command.clone()}
        return Step(
            signals, rewards, failures, reward, failed, timed_out, fresh, fresh | ((commanded | shoved) & ~failed)
        )

    def estimated(self) -> Tensor:
        return self.task.estimated(self.world)

    @property
    def symmetric(self) -> bool:
        return self.world.symmetry.symmetric

    def tensors(self) -> dict[str, Tensor]:
        return {
            **self._simulation_tensors(),
            "ended": self.ended,
            "clock": self.clock,
            **self.command_delay.tensors("command_delay"),
            **self.sensors.delay.tensors("sensor_delay"),
            "sensors.bias": self.sensors.bias,
            "sensors.imu_mounting": self.sensors.imu_mounting,
        }

    def snapshot(self) -> Start:
        return start_of(self.world.state, target=self.world.target)

    def _make_world(self) -> World:
        return World(self.engine.scene.robot, self.worlds, self.task.control_hz, self.device)

    def _simulate(self, targets: Tensor) -> State:
        return self.engine.step(targets)

    def _commands(self, rows: Rows) -> Tensor:
        return self.task.commands(self.dice, rows.count)

    def _usual_start(self, rows: Rows) -> Start:
        pose = self.task.start(self.world, self.dice, rows.count)
        return start_of(pose, target=self.world.default_joint_pos.expand(rows.count, -1))

    def _suited(self, drawn: Parameters, start: Start) -> Parameters:
        """With what the ground at the start decides."""
        return drawn

    def _restart(self, rows: Rows) -> Start:
        drawn = self.randomization.draw(self.dice, rows.count, len(self.world.robot.joints))
        delay = self.dice.uniform(self.randomization.command_delay, rows.count)
        start = self._start(self._usual_start(rows))
        drawn = self._suited(drawn, start)
        self.engine.set_parameters(rows, drawn)
        self.engine.reset(rows, pose_of(start))
        rows.put(self._first_target, start["target"])
        self.command_delay.set_delay(rows, delay * self.task.control_hz)
        self.sensors.reset(rows)
        rows.put(self.world.hidden, torch.column_stack([drawn.friction, drawn.payload, delay, drawn.com_offset]))
        return start

    def _due(self, mean_seconds: float) -> Tensor:
        """The worlds in which a random event falls now. None at first, so that all engines begin alike."""
        steps = EVENT_STEPS if self.engine.sparse_rows else 1
        if not self._begun or (steps > 1 and self.clock % steps):
            return self._never
        return self.dice.chance(steps / (mean_seconds * self.task.control_hz), self.engine.worlds)

    def shove(self, speed: Tensor) -> None:
        """Add `speed` to each base, in a random horizontal direction."""
        angle = self.dice.within(torch.pi, len(speed))
        self.engine.shove(torch.stack([speed * angle.cos(), speed * angle.sin(), torch.zeros_like(speed)], dim=1))
