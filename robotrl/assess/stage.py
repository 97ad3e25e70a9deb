"""A policy file driving simulated robots, for scoring or for showing."""

import copy
import dataclasses
from typing import Any

import numpy as np
import torch
from torch import Tensor

from robotrl.engines.protocol import Engine
from robotrl.errors import InputError, unknown
from robotrl.learn.agent import PERCEIVED
from robotrl.networks.vision import PICTURE_NAME
from robotrl.robots.description import Robot, builtin_robots, load_robot, robot_of_policy
from robotrl.robots.shapes import lowest_point
from robotrl.runtime.policy import Policy
from robotrl.runtime.signals import PER_JOINT, PRIVILEGED, USER_INPUTS
from robotrl.settings import from_mapping
from robotrl.tasks import recall_task
from robotrl.tasks.episodes import Step
from robotrl.tasks.legged import LeggedTask
from robotrl.tasks.randomization import Variation
from robotrl.tasks.task import Ranges, Task


def robot_for(policy: Policy, named: str | None = None) -> Robot:
    """The policy's robot, with the gains that the policy file asks for, and on legs its default pose too."""
    manifest = policy.manifest
    found = load_robot(named) if named else robot_of_policy(policy.path, manifest.robot)
    if found is None:
        raise InputError(f"{unknown('robot', manifest.robot, builtin_robots())} Or name its folder with --robot")
    if differing := sorted(set(found.joints) ^ set(manifest.joints)):
        raise InputError(f"{policy.path} is not for {found.name}: only one of them has the joint {differing[0]!r}")
    if not found.joints:
        return found
    robot, order = copy.copy(found), [manifest.joints.index(name) for name in found.joints]
    robot.kp, robot.kd = np.array(manifest.kp)[order], np.array(manifest.kd)[order]
    if robot.feet:
        robot.default_joint_pos = np.array(manifest.default_joint_pos)[order]
        robot.rest = robot.posed(robot.default_joint_pos)
        robot.standing_height = -min(lowest_point(robot.model, robot.rest, geoms) for geoms in robot.foot_geoms)
    return robot


def task_for(policy: Policy, named: str | None = None) -> Task:
    manifest = policy.manifest
    kind = recall_task(manifest.task, manifest.robot, manifest.task_origin, policy.path, named)
    settings = manifest.task_settings if kind.name == manifest.task else {}
    task = from_mapping(kind, settings, f"{policy.path}, task_settings")
    return dataclasses.replace(task, control_hz=manifest.control_hz)


def command_ranges(policy: Policy, task: Task, name: str = "velocity_command") -> Ranges:
    """Of one of the user's inputs: the policy file's, or else the task's."""
    ranges = policy.manifest.command_ranges.get(name)
    if ranges is None:
        ranges = task.command_ranges() if isinstance(task, LeggedTask) else ()
    if len(ranges) != 3:
        raise InputError(f"{policy.path}: command_ranges.{name} must have three ranges")
    return ranges


class Player:
    """A policy file as the controller of an environment's worlds. Joints are matched by name."""

    def __init__(self, policy: Policy, robot: Robot, task: Task) -> None:
        if list(policy.outputs) != list(wanted := task.act(robot).outputs):
            raise InputError(
                f"{policy.path} gives {', '.join(policy.outputs)}; only {', '.join(wanted)} can be simulated"
            )
        self.policy, self.robot, self.task = policy, robot, task
        self._to_policy = np.array([robot.joints.index(name) for name in policy.manifest.joints], np.intp)
        self._to_robot = np.argsort(self._to_policy)

    def require_signals(self, step: Step) -> None:
        policy, offered = self.policy, set(step.signals) & {*self.robot.signals, *USER_INPUTS, *PERCEIVED}
        offered |= set(filter(PICTURE_NAME.fullmatch, step.signals))
        if lacking := sorted(set(policy.inputs) - offered - {PRIVILEGED}):
            raise InputError(f"{policy.path} reads {lacking[0]!r}, which the simulated {self.robot.name} does not have")
        for name, values in step.read(policy.inputs).items():
            if values.shape[1:] != policy.inputs[name]:
                raise InputError(f"{policy.path} is not for {self.task.name}: its {name} has another size")

    def __call__(self, step: Step) -> dict[str, Tensor]:
        """A world that starts again has the policy's state zeroed."""
        policy, fresh = self.policy, step.fresh.cpu().numpy()
        if fresh.all():
            self.require_signals(step)
            policy.reset(len(fresh))
        policy.state[fresh] = 0
        signals = {name: values.cpu().numpy() for name, values in step.read(policy.inputs).items()}
        commands = policy.step({name: x[:, self._to_policy] if name in PER_JOINT else x for name, x in signals.items()})
        if not all(np.isfinite(values).all() for values in commands.values()):
            raise InputError(f"{policy.path} gave a command that is not a finite number")
        ordered = {name: x[:, self._to_robot] if name in PER_JOINT else x for name, x in commands.items()}
        return {name: torch.from_numpy(values).to(step.fresh.device) for name, values in ordered.items()}


class Stage:
    """`commands` is what the user asks of each robot, in place of the task's own draws, and may be changed in place."""

    def __init__(
        self, policy: Policy, task: Task, engine: Engine, conditions: Variation, commands: Tensor | None, seed: int
    ) -> None:
        task.require_fit(engine.scene.robot)
        self.policy, self.player = policy, Player(policy, engine.scene.robot, task)
        environment: Any = task.environment(engine, conditions, seed)
        self.environment = environment
        self.commands: Any = None if commands is None else commands.to(engine.device)
        self.environment.steering, self.world = self.commands, self.environment.world
        self.latest = self.environment.reset()
        self.player.require_signals(self.latest)

    def step(self) -> Step:
        self.latest = self.environment.step(self.player(self.latest))
        return self.latest

    def qpos(self) -> np.ndarray:
        """The first world's pose, as the scene's model has it."""
        scene, state = self.environment.engine.scene, self.world.state
        qpos = scene.model.qpos0.copy()
        if scene.cube:
            qpos[scene.cube.qpos : scene.cube.qpos + 7] = [*state.cube_pos[0].tolist(), *state.cube_quat[0].tolist()]
        if scene.robot.floating:
            qpos[scene.base_qpos : scene.base_qpos + 7] = [*state.base_pos[0].tolist(), *state.base_quat[0].tolist()]
        scene.place(qpos, state.joint_pos[0].cpu().numpy())
        return qpos
