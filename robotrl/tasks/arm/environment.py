"""The loop round an engine for an arm: servos, a goal, perhaps a cube, and episodes of a fixed length."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from robotrl.engines.protocol import Engine, Pose, Rows
from robotrl.networks.rotations import from_rotation_vector
from robotrl.robots.servo import follow
from robotrl.tasks.arm.randomization import ArmRandomization
from robotrl.tasks.arm.world import ArmWorld
from robotrl.tasks.cameras.rig import Rig
from robotrl.tasks.delay import DelayLine
from robotrl.tasks.episodes import Episodes, Step, tamed
from robotrl.tasks.starts import Start, pose_of, start_of

if TYPE_CHECKING:
    from robotrl.tasks.arm.task import ArmTask


class ArmEnvironment(Episodes):
    task: "ArmTask"
    world: ArmWorld
    engine: Engine

    def __init__(self, task: "ArmTask", engine: Engine, randomization: ArmRandomization, seed: int) -> None:
        super().__init__(task, engine.worlds, engine.device, seed)
        robot, worlds, device, hz = engine.scene.robot, engine.worlds, engine.device, task.control_hz
        joints = len(robot.joints)
        self.engine, self.randomization = engine, randomization
        self.world = ArmWorld(robot, worlds, hz, device)
        self.command_delay = DelayLine(worlds, joints, randomization.command_delay[1] * hz, engine.substeps, device)
        self.object_delay = DelayLine(worlds, 3, randomization.object_delay[1] * hz, 1, device)
        self.setpoint, self.shaft, self.speed, self.play = torch.zeros(4, worlds, 1, joints, device=device)
        self.joint_bias = torch.zeros(worlds, joints, device=device)
        self.object_bias = torch.zeros(worlds, 3, device=device)
        self.last_age, self.last_succeeded = torch.zeros(2, worlds, device=device)
        self._max_speed = torch.tensor(robot.max_speed, dtype=torch.float32, device=device)
        self._backlash = torch.tensor(robot.backlash, dtype=torch.float32, device=device)
        self._substep_ends = torch.arange(1, engine.substeps + 1, device=device)[:, None] / (engine.substeps * hz)
        self.rig = None
        if task.vision.signals or task.seen_by is not None:
            self.rig = Rig(robot, task.vision, task.seen_by, randomization.camera, worlds, hz, self.dice)
        self.last_seen = torch.zeros(worlds, 3, device=device)
        self._middle = torch.tensor(robot.workspace, device=device).mean(dim=1) * (torch.arange(3, device=device) < 2)
        # A user's goal, [worlds, 3], in place of random ones.
        self.steering: Tensor | None = None

    def scores(self) -> dict[str, Tensor]:
        return {"success_rate": self.last_succeeded.mean()}

    def stagger(self) -> None:
        self.last_age *= self.dice.uniform((0, 1), self.worlds)

    def snapshot(self) -> Start:
        """With the servos' setpoints and the cube's size, on which a grip rests, and the goal that it was for."""
        world = self.world
        return start_of(world.state, setpoint=self.setpoint[:, 0], cube_size=world.cube_size, goal=world.goal)

    def tensors(self) -> dict[str, Tensor]:
        own = ("ended", "setpoint", "shaft", "speed", "play", "joint_bias", "object_bias", "last_age", "last_succeeded")
        return {
            **self._simulation_tensors(),
            **{name: getattr(self, name) for name in own},
            **self.command_delay.tensors("command_delay"),
            **self.object_delay.tensors("object_delay"),
            **{f"rig.{name}": tensor for name, tensor in (self.rig.tensors() if self.rig else {}).items()},
            **({} if self.task.seen_by is None else {"last_seen": self.last_seen}),
        }

    def _idle_commands(self) -> Mapping[str, Tensor]:
        return {"joint_pos_target": self.world.target}

    def _advance(self, commands: Mapping[str, Tensor], fresh: Tensor) -> Step:
        task, world = self.task, self.world
        restarting = Rows(fresh, self.engine.sparse_rows)
        if restarting.count:
            self._restart(restarting)
        if self.steering is not None:
            world.goal.copy_(self.steering)
        target = torch.where(fresh[:, None], self.setpoint[:, 0], commands["joint_pos_target"])
        late = self.command_delay(target, fresh)
        setpoint, shaft = follow(self.setpoint, self.shaft, late, self.speed * self._substep_ends, self.play)
        self.setpoint.copy_(setpoint[:, -1:])
        self.shaft.copy_(shaft[:, -1:])
        state = tamed(self.engine.step(shaft), self.engine.sparse_rows)
        world.update(state, target, fresh)
        world.at_goal = task.distance(world) < task.tolerance
        world.steps_at_goal.add_(1).mul_(world.at_goal & ~fresh)

        rewards, failures, reward, failed = self._judge(state.diverged, fresh)
        timed_out = (world.age >= self.last_age) & ~failed
        succeeded = timed_out & (world.steps_at_goal >= task.hold_seconds * task.control_hz)
        self.last_succeeded.copy_(
            torch.where((timed_out | failed) & (fresh | ~self.ended), succeeded, self.last_succeeded)
        )
        signals = self._sense(fresh)
        return Step(signals, rewards, failures, reward, failed, timed_out, fresh, disturbed=fresh, succeeded=succeeded)

    def _sense(self, fresh: Tensor) -> dict[str, Tensor]:
        world, dice, settings = self.world, self.dice, self.randomization
        noise = dice.within(settings.joint_pos_noise, *self.joint_bias.shape) * world.joint_unit
        signals = {"joint_pos": world.state.joint_pos + self.joint_bias + noise, "goal_pos": world.goal.clone()}
        if self.rig:
            signals |= self.rig.look(world.state, world.cube_size, fresh)
        if self.task.has_cube:
            noise = dice.within(settings.object_noise, self.worlds, 3)
            signals["object_pos"] = self.object_delay(world.cube_pos, fresh)[:, 0] + self.object_bias + noise
            if self.rig and self.task.seen_by is not None:
                known = torch.where(fresh[:, None], self._middle, self.last_seen)
                signals["object_pos"] = torch.where(self.rig.shows_cube()[:, None], signals["object_pos"], known)
                self.last_seen.copy_(signals["object_pos"])
        return signals

    def _restart(self, rows: Rows) -> None:
        task, world, dice, settings, count = self.task, self.world, self.dice, self.randomization, rows.count
        joints = len(world.robot.joints)
        drawn = settings.draw(dice, count, joints)
        assert drawn.cube_size is not None and drawn.cube_mass is not None
        joint_pos = world.default_joint_pos + dice.within(task.start_spread, count, joints) * world.joint_unit
        joint_pos = joint_pos.clamp(world.joint_pos_min, world.joint_pos_max)
        cube_pos, goal = task.places(world.robot, dice, drawn.cube_size)
        heading = torch.nn.functional.pad(dice.within(torch.pi, count, 1), (2, 0))
        pose = Pose.of_arm(joint_pos, cube_pos, from_rotation_vector(heading))
        start = self._start(start_of(pose, setpoint=joint_pos, cube_size=drawn.cube_size, goal=goal))
        drawn.cube_size = start["cube_size"]
        self.engine.set_parameters(rows, drawn)
        self.engine.reset(rows, pose_of(start))

        delay = dice.uniform(settings.command_delay, count)
        self.command_delay.set_delay(rows, delay * task.control_hz)
        self.object_delay.set_delay(rows, dice.uniform(settings.object_delay, count) * task.control_hz)
        for target, values in (
            (self.setpoint, start["setpoint"][:, None]),
            (self.shaft, start["setpoint"][:, None]),
            (self.speed, self._max_speed * dice.uniform(settings.speed_scale, count, 1, joints)),
            (self.play, self._backlash * dice.uniform(settings.backlash_scale, count, 1, joints)),
            (self.joint_bias, dice.within(settings.joint_pos_bias, count, joints) * world.joint_unit),
            (self.object_bias, dice.within(settings.object_bias, count, 3)),
            (world.goal, start["goal"]),
            (world.cube_size, drawn.cube_size),
            (world.hidden, torch.column_stack([drawn.friction, drawn.cube_mass, delay])),
        ):
            rows.put(target, values)
        if self.rig:
            self.rig.restart(rows)
        rows.put(self.last_age, float(task.usual_steps))
