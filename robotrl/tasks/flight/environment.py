"""The loop round an engine for a multirotor: delays, an autopilot's rate loop, a goal and noisy estimates."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from robotrl.engines.protocol import Engine, Pose, Rows, State
from robotrl.errors import InputError
from robotrl.networks.flight import RotorThrusts
from robotrl.robots.rotors import LONGEST_RATE_PERIOD, RateLoop
from robotrl.tasks.delay import DelayLine
from robotrl.tasks.episodes import Episodes, Step, tamed
from robotrl.tasks.flight import paths
from robotrl.tasks.flight.randomization import FlightRandomization
from robotrl.tasks.flight.world import FlightWorld, columns
from robotrl.tasks.starts import Start, pose_of, start_of

if TYPE_CHECKING:
    from robotrl.tasks.flight.task import FlightTask

STRAY_DISTANCE = 1.5  # metres farther from the goal than at the start
TIME_OUT_BEAT = 16  # when training, time-outs wait for every such step, since few restarts cost as much as many
GROUND_PATH_SHARE = 0.15  # of the usual motion, for the goal of a take-off


class FlightEnvironment(Episodes):
    task: "FlightTask"
    world: FlightWorld
    engine: Engine

    def __init__(self, task: "FlightTask", engine: Engine, randomization: FlightRandomization, seed: int) -> None:
        super().__init__(task, engine.worlds, engine.device, seed)
        robot, worlds, device, hz = engine.scene.robot, engine.worlds, engine.device, task.control_hz
        self.engine, self.randomization = engine, randomization
        self.world = self._make_world()
        craft, timestep = self.world.craft, engine.scene.model.opt.timestep
        self.actuator = task.controls(robot).to(device)

        def tensor(values: Any) -> Tensor:
            return torch.tensor(values, dtype=torch.float32, device=device)

        self.rate_loop: RateLoop | None = None
        longest, size, parts = randomization.command_delay[1], craft.rotors, engine.substeps
        if not isinstance(self.actuator, RotorThrusts):
            if timestep > LONGEST_RATE_PERIOD * 1.001:
                raise InputError(f"a rate loop needs time steps of {LONGEST_RATE_PERIOD} s or less, not {timestep:g}")
            while parts % 2 == 0 and 2 / (hz * parts) <= LONGEST_RATE_PERIOD:
                parts //= 2
            self.rate_loop = RateLoop(craft, 1 / (hz * parts), tensor, (worlds,))
            longest, size = longest + randomization.link_delay[1], 4
        self.command_delay = DelayLine(worlds, size, longest * hz, parts, device)
        self.gyro, self.told_vel = (columns(worlds, 3, device=device) for _ in range(2))
        self.goal_steps = torch.ones(worlds, device=device)  # between two updates of `told_vel`
        self.last_age = torch.zeros(worlds, device=device)
        self.tick, self._staggered = torch.zeros((), dtype=torch.int64, device=device), False
        self._hover_speed = tensor(craft.hover_thrusts / craft.propulsion.max_thrust).sqrt()
        noise = [randomization.position_noise] * 3 + [randomization.velocity_noise] * 3
        self._noise = tensor(noise + [randomization.gyro_noise] * 3 + [randomization.tilt_noise / 2] * 4)[:, None]
        # A user's goal, [worlds, 3], in place of the task's.
        self.steering: Tensor | None = None

    @property
    def symmetric(self) -> bool:
        return self.world.craft.symmetric

    def scores(self) -> dict[str, Tensor]:
        return {"distance": self.world.distance.median()}

    def set_progress(self, share: float) -> None:
        self.world.progress = share

    def stagger(self) -> None:
        """Later episodes differ in length too, since the early ones all fail at much the same time."""
        self._staggered = True
        self.last_age *= self.dice.uniform((0, 1), self.worlds)

    def shove(self, speed: Tensor) -> None:
        """In any horizontal direction."""
        angle = self.dice.within(math.pi, self.worlds)
        self.engine.shove(torch.stack([angle.cos(), angle.sin(), 0 * angle], dim=1) * speed[:, None])

    def privileged(self) -> Tensor:
        return torch.cat([values.T for values, _ in self.task.privileged(self.world)]).T

    def snapshot(self) -> Start:
        """With the goal where it is now. One that moves takes a new path from there."""
        return start_of(self.world.state, goal=self.world.goal, aloft=torch.ones_like(self.world.goal[:, :1]))

    def tensors(self) -> dict[str, Tensor]:
        loop = self.rate_loop
        return {
            **self._simulation_tensors(),
            **{name: getattr(self, name) for name in ("ended", "gyro", "told_vel", "goal_steps", "last_age", "tick")},
            **({} if loop is None else {"rate_loop.integral": loop.integral, "rate_loop.last_gyro": loop.last_gyro}),
            **self.command_delay.tensors("command_delay"),
        }

    def _make_world(self) -> FlightWorld:
        return FlightWorld(self.engine.scene.robot, self.worlds, self.task.control_hz, self.device)

    def _idle_commands(self) -> Mapping[str, Tensor]:
        return self.actuator(torch.zeros(self.worlds, 4, device=self.device), 0.0)[0]

    def _advance(self, commands: Mapping[str, Tensor], fresh: Tensor) -> Step:
        task, world = self.task, self.world
        wanted = torch.cat([commands[name] for name in self.actuator.outputs], dim=1)
        action = self.actuator.action_for(commands, 0.0)
        world.age += 1
        restarting = Rows(fresh, self.engine.sparse_rows)
        if restarting.count:
            aloft = self._restart(restarting)
            hovering = world.craft.body.weight * aloft
            idle = self.actuator.hover * aloft if self.rate_loop is None else torch.nn.functional.pad(hovering, (3, 0))
            restarting.put(wanted, idle)
            restarting.put(action, 0.0)
            restarting.put(world.action, 0.0)
        state = tamed(self._fly(self.command_delay(wanted, fresh)), self.engine.sparse_rows)
        self._move_goal()
        world.update(state, action, task.reach, task.approach_rate)

        rewards, failures, reward, failed = self._judge(state.diverged, fresh)
        timed_out = (world.age >= self.last_age) & ~failed
        if self._staggered:
            timed_out &= self.tick.add_(1) % TIME_OUT_BEAT == 0
        return Step(self._sense(), rewards, failures, reward, failed, timed_out, fresh, fresh)

    def _move_goal(self) -> None:
        if self.steering is not None:
            self.world.goal = self.steering.clone()
        elif self.task.motion is not None:
            self.world.move_goal(self.task.motion.ramp_seconds)
        else:
            self.world.goal = self.world.centre.clone()

    def _fly(self, late: Tensor) -> State:
        if self.rate_loop is None:
            return self.engine.step(late)
        gyro, gain, diverged = self.gyro, self.world.hidden[:, 2:], torch.zeros_like(self.ended)
        for command in late.unbind(dim=1):
            thrusts = self.rate_loop(command[:, :3], command[:, 3:], gyro, gain)
            state = self.engine.step(thrusts[:, None].expand(-1, self.engine.substeps // late.shape[1], -1))
            gyro, diverged = state.base_gyro, state.diverged | diverged
        self.gyro.copy_(gyro)
        state.diverged = diverged
        return state

    def _sense(self) -> dict[str, Tensor]:
        world, state = self.world, self.world.state
        parts = [state.base_pos + world.drift, state.base_vel + world.drift_rate, state.base_gyro, state.base_quat]
        draws = self.dice.within(1, 13 * self.worlds).view(13, -1)  # flat, so that shared dice pair worlds
        noisy = torch.cat([part.T for part in parts]).addcmul_(self._noise, draws)
        names = ("base_pos", "base_vel", "imu_gyro", "imu_quat")
        if self.task.motion is not None:
            self.told_vel.copy_(world.goal_vel.where((world.age % self.goal_steps == 0)[:, None], self.told_vel))
        signals = {name: values.T for name, values in zip(names, noisy.split([3, 3, 3, 4]), strict=True)}
        return signals | {"goal_pos": world.goal, "goal_vel": self.told_vel.clone()}

    def _restart(self, rows: Rows) -> Tensor:
        """Returns 1 for each row that starts in the air."""
        task, world, dice, count = self.task, self.world, self.dice, rows.count
        start = self._begin(rows)
        pose, goal, aloft = pose_of(start), start["goal"], start["aloft"]
        slack = STRAY_DISTANCE if self.steering is None else math.inf
        rows.put(world.leash, (pose.base_pos - goal).norm(dim=1) + slack)
        if task.motion is not None:
            self._start_path(rows, task.motion, pose, goal, aloft)
        rows.put(world.centre, goal)
        self._vary(rows, pose)
        self.engine.reset(rows, pose)
        steps = float(round(task.episode_seconds * task.control_hz))
        rows.put(self.last_age, dice.uniform((0.3 * steps, 1.7 * steps), count) if self._staggered else steps)
        world.age *= ~rows.mask
        world.flown &= ~rows.mask
        return aloft

    def _begin(self, rows: Rows) -> Start:
        pose, goal, aloft = self.task.starts.draw(self.dice, rows.count, self.world.craft, self._hover_speed)
        return self._start(start_of(pose, goal=goal, aloft=aloft))

    def _start_path(self, rows: Rows, motion: paths.Motion, pose: Pose, goal: Tensor, aloft: Tensor) -> None:
        """Changes `goal` into the path's centre, and `pose` to suit."""
        dice, count = self.dice, rows.count
        path = motion.draw(dice, count)
        path[:, 0] *= (GROUND_PATH_SHARE + (1 - GROUND_PATH_SHARE) * aloft)[..., None]
        offset, velocity, _, _ = paths.follow(path, 0.0)
        goal[:, :2] -= offset[:, :2]
        pose.base_pos[:, 2] += offset[:, 2] * aloft[:, 0]
        pose.base_vel += velocity * aloft * dice.chance(motion.flying_start_share, count, 1)
        interval = dice.uniform(motion.slow_interval, count) * dice.chance(motion.slow_share, count)
        rows.put(self.goal_steps, (interval * self.task.control_hz).round().clamp(min=1))
        rows.put(self.world.path, path)
        rows.put(self.world.clock, 0.0)

    def _vary(self, rows: Rows, pose: Pose) -> None:
        world, dice, settings, count = self.world, self.dice, self.randomization, rows.count
        drawn = settings.draw(dice, count, world.craft)
        assert drawn.lag_scale is not None and drawn.wind is not None
        self.engine.set_parameters(rows, drawn)
        delay, gain = dice.uniform(settings.command_delay, count), torch.ones_like(drawn.lag_scale)
        if self.rate_loop is not None:
            delay += dice.uniform(settings.link_delay, count)
            gain = dice.uniform(settings.rate_gain_scale, count)
            rows.put(self.rate_loop.integral, 0.0)
            rows.put(self.rate_loop.last_gyro, pose.base_gyro)
            rows.put(self.gyro, pose.base_gyro)
        self.command_delay.set_delay(rows, delay * self.task.control_hz)
        rows.put(world.strength, drawn.motor_strength / drawn.mass_scale[:, None])
        rows.put(world.hidden, torch.column_stack([drawn.lag_scale, delay, gain]))
        rows.put(world.wind, drawn.wind)
        if settings.flow_drift:
            rows.put(world.drift_rate, torch.nn.functional.pad(dice.within(settings.flow_drift, count, 2), (0, 1)))
            rows.put(world.drift, 0.0)
