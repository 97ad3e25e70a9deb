"""The loop round an engine: commands in; signals, rewards and the ends of episodes out."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from robotrl.engines.protocol import Engine, Rows, State
from robotrl.errors import InputError
from robotrl.robots.symmetry import Mirror
from robotrl.tasks.delay import DelayLine
from robotrl.tasks.dice import Dice
from robotrl.tasks.randomization import Randomization
from robotrl.tasks.sensors import Sensors
from robotrl.tasks.task import Task
from robotrl.tasks.world import World

# Random events fall only on every so many steps, since a few cost as much to handle as many.
EVENT_STEPS = 7


@dataclass
class Step:
    signals: dict[str, Tensor]
    rewards: dict[str, Tensor]
    failures: dict[str, Tensor]
    reward: Tensor
    failed: Tensor
    timed_out: Tensor
    fresh: Tensor  # the first observation of an episode: this step ignored its commands, and earned nothing
    # Fresh, shoved or newly commanded. Such luck would drown the effect of an action, so a learner skips the step.
    disturbed: Tensor


class Environment:
    """The step that ends an episode shows its true last state. The next step restarts that world and is `fresh`.

    So a time-out can be bootstrapped from the right state, and nothing is observed twice. Unless the engine asks
    for sparse rows, a step reads no value back from the device and has no shape that depends on data.
    """

    def __init__(self, task: Task, engine: Engine, randomization: Randomization, seed: int) -> None:
        robot, worlds, device = engine.scene.robot, engine.worlds, engine.device
        base_mass = engine.scene.model.body_mass[engine.scene.base_body] * randomization.mass_scale[0]
        if randomization.payload[0] <= -base_mass:
            raise InputError(f"a payload of {randomization.payload[0]} kg leaves nothing of a {base_mass:.3g} kg base")
        self.task, self.engine, self.randomization = task, engine, randomization
        self.dice = Dice(seed, device)
        self.world = World(robot, worlds, task.control_hz, device)
        self.sensors = Sensors(randomization, worlds, len(robot.joints), task.control_hz, self.dice)
        longest_delay = randomization.command_delay[1] * task.control_hz
        self.command_delay = DelayLine(worlds, len(robot.joints), longest_delay, engine.substeps, device)
        self.ended = torch.ones(worlds, dtype=torch.bool, device=device)
        self.clock = torch.tensor(0)  # steps so far, on the host whatever the device
        self._never = torch.zeros_like(self.ended)
        # A user's commands, [worlds, 3], in place of random ones. Episodes then never time out.
        self.steering: Tensor | None = None

    def reset(self) -> Step:
        self.ended.fill_(True)
        return self.step({"joint_pos_target": self.world.target})

    def step(self, commands: Mapping[str, Tensor]) -> Step:
        task, world, dice, worlds = self.task, self.world, self.dice, self.engine.worlds
        fresh = self.ended.clone()
        restarting = Rows(fresh, self.engine.sparse_rows)
        if restarting.count:
            self._restart(restarting)
        self.clock += 1
        shoved = self._due(self.randomization.shove_seconds)
        if shoved is not self._never:
            self.shove(dice.uniform(self.randomization.shove_speed, worlds) * shoved)

        target = torch.where(fresh[:, None], world.default_joint_pos, commands["joint_pos_target"])
        state = self._tamed(self.engine.step(self.command_delay(target, fresh)))
        world.update(state, target, fresh)
        rewards = task.rewards(world)
        failures = {cause: met & ~state.diverged for cause, met in task.failures(world).items()}
        failures["diverged"] = state.diverged
        failed = torch.stack(list(failures.values())).any(dim=0)
        # A floor at zero, so that ending an episode never pays.
        reward = torch.stack(list(rewards.values())).sum(dim=0).clamp(min=0) * ~(failed | fresh)

        timed_out = commanded = self._never
        if self.steering is None:
            # At random rather than at a fixed age, so that the worlds never all restart together.
            timed_out, commanded = self._due(task.episode_seconds) & ~failed, self._due(task.command_seconds)
            changing = Rows(fresh | commanded, self.engine.sparse_rows)
            if changing.count:
                changing.put(world.command, task.commands(dice, changing.count))
        else:
            world.command.copy_(self.steering)
        torch.logical_or(failed, timed_out, out=self.ended)
        signals = self.sensors.read(state, fresh) | {"velocity_command": world.command.clone()}
        return Step(
            signals, rewards, failures, reward, failed, timed_out, fresh, fresh | ((commanded | shoved) & ~failed)
        )

    def privileged(self) -> Tensor:
        """The critic's input after the latest step."""
        return torch.cat([values for values, _ in self.task.privileged(self.world)], dim=1)

    def privileged_mirror(self) -> Mirror:
        return sum((mirror for _, mirror in self.task.privileged(self.world)), Mirror())

    def tensors(self) -> dict[str, Tensor]:
        """The live tensors that, with the dice, decide every later step."""
        return {
            **{f"engine.{name}": tensor for name, tensor in self.engine.tensors().items()},
            **{f"world.{name}": getattr(self.world, name) for name in World.CARRIED},
            "ended": self.ended,
            "clock": self.clock,
            "command_delay.recent": self.command_delay.recent,
            "command_delay.weights": self.command_delay.weights,
            "sensor_delay.recent": self.sensors.delay.recent,
            "sensor_delay.weights": self.sensors.delay.weights,
            "sensors.bias": self.sensors.bias,
            "sensors.imu_mounting": self.sensors.imu_mounting,
        }

    def _restart(self, rows: Rows) -> None:
        drawn = self.randomization.draw(self.dice, rows.count, len(self.world.robot.joints))
        delay = self.dice.uniform(self.randomization.command_delay, rows.count)
        self.engine.set_parameters(rows, drawn)
        self.engine.reset(rows, self.task.start(self.world, self.dice, rows.count))
        self.command_delay.set_delay(rows, delay * self.task.control_hz)
        self.sensors.reset(rows)
        rows.put(self.world.hidden, torch.column_stack([drawn.friction, drawn.payload, delay, drawn.com_offset]))

    def _due(self, mean_seconds: float) -> Tensor:
        """The worlds in which a random event falls now."""
        if self.clock % EVENT_STEPS:
            return self._never
        return self.dice.chance(EVENT_STEPS / (mean_seconds * self.task.control_hz), self.engine.worlds)

    def shove(self, speed: Tensor) -> None:
        """Add `speed` to each base, in a random horizontal direction."""
        angle = self.dice.within(torch.pi, len(speed))
        self.engine.shove(torch.stack([speed * angle.cos(), speed * angle.sin(), torch.zeros_like(speed)], dim=1))

    def _tamed(self, state: State) -> State:
        """Zeros for worlds that blew up, so that nothing of theirs reaches a network or a statistic."""
        if self.engine.sparse_rows and not state.diverged.any():
            return state
        values = {name: tensor for name, tensor in vars(state).items() if name != "diverged"}
        return dataclasses.replace(
            state,
            **{name: x.masked_fill(state.diverged.view(-1, *[1] * (x.dim() - 1)), 0) for name, x in values.items()},
        )
