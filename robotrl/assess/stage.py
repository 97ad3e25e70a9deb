"""A policy file driving simulated robots, for scoring or for showing."""

import copy
import dataclasses

import numpy as np
import torch
from torch import Tensor

from robotrl.engines.protocol import Engine
from robotrl.errors import InputError, unknown
from robotrl.robots.description import Robot, builtin_robots, load_robot, robot_of_policy
from robotrl.runtime.policy import Policy
from robotrl.runtime.signals import PER_JOINT
from robotrl.settings import from_mapping
from robotrl.tasks import find_task
from robotrl.tasks.environment import Environment, Step
from robotrl.tasks.randomization import Randomization
from robotrl.tasks.sensors import SENSED
from robotrl.tasks.task import Task


def robot_for(policy: Policy, named: str | None = None) -> Robot:
    """The policy's robot, with the gains that the policy file asks for."""
    manifest = policy.manifest
    found = load_robot(named) if named else robot_of_policy(policy.path, manifest.robot)
    if found is None:
        raise InputError(f"{unknown('robot', manifest.robot, builtin_robots())} Or name its folder with --robot")
    if differing := sorted(set(found.joints) ^ set(manifest.joints)):
        raise InputError(f"{policy.path} is not for {found.name}: only one of them has the joint {differing[0]!r}")
    robot, order = copy.copy(found), [manifest.joints.index(name) for name in found.joints]
    robot.kp, robot.kd = np.array(manifest.kp)[order], np.array(manifest.kd)[order]
    return robot


def task_for(policy: Policy, named: str | None = None) -> Task:
    manifest = policy.manifest
    kind = find_task(named or manifest.task)
    settings = manifest.task_settings if kind.name == manifest.task else {}
    task = from_mapping(kind, settings, f"{policy.path}, task_settings")
    return dataclasses.replace(task, control_hz=manifest.control_hz)


def command_ranges(policy: Policy, task: Task) -> tuple[tuple[float, float], ...]:
    ranges = policy.manifest.command_ranges.get("velocity_command", task.command_ranges())
    if len(ranges) != 3:
        raise InputError(f"{policy.path}: command_ranges.velocity_command must have three ranges")
    return ranges


class Stage:
    """Joints are matched by name. A robot that falls starts again, with the policy's state zeroed."""

    def __init__(
        self, policy: Policy, task: Task, engine: Engine, conditions: Randomization, commands: Tensor, seed: int
    ) -> None:
        robot = engine.scene.robot
        if lacking := sorted(set(policy.inputs) - {"velocity_command", *(set(SENSED) & set(robot.signals))}):
            raise InputError(f"{policy.path} reads {lacking[0]!r}, which the simulated {robot.name} does not have")
        if list(policy.outputs) != ["joint_pos_target"]:
            raise InputError(f"{policy.path} gives {', '.join(policy.outputs)}; only joint_pos_target can be simulated")
        self.policy, self.environment = policy, Environment(task, engine, conditions, seed)
        self.environment.steering = self.commands = commands.to(engine.device)
        self.world = self.environment.world
        self._to_policy = np.array([robot.joints.index(name) for name in policy.manifest.joints])
        self._to_robot = np.argsort(self._to_policy)
        policy.reset(engine.worlds)
        self._latest = self.environment.reset()

    def step(self) -> Step:
        signals = {name: self._latest.signals[name].cpu().numpy() for name in self.policy.inputs}
        ordered = {name: x[:, self._to_policy] if name in PER_JOINT else x for name, x in signals.items()}
        self.policy.state[self._latest.fresh.cpu().numpy()] = 0
        target = self.policy.step(ordered)["joint_pos_target"][:, self._to_robot]
        if not np.isfinite(target).all():
            raise InputError(f"{self.policy.path} gave a joint target that is not a finite number")
        self._latest = self.environment.step({"joint_pos_target": torch.from_numpy(target).to(self.commands.device)})
        return self._latest

    def qpos(self) -> np.ndarray:
        """The first world's pose, as the scene's model has it."""
        scene, state = self.environment.engine.scene, self.world.state
        qpos = scene.model.qpos0.copy()
        qpos[scene.base_qpos : scene.base_qpos + 7] = [*state.base_pos[0].tolist(), *state.base_quat[0].tolist()]
        qpos[scene.joint_qpos] = state.joint_pos[0].tolist()
        return qpos
