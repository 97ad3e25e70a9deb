"""Observing and acting on some of a robot's joints. `moving` is the robot without those that it holds."""

import numpy as np
from torch import Tensor

from robotrl.networks.act import Actuator, JointTargets
from robotrl.networks.observe import Joints, Signals
from robotrl.robots.description import Robot
from robotrl.runtime.signals import Array


def _spread(robot: Robot, moving: Robot) -> Array:
    """[moving joints, all joints]"""
    return (np.array(moving.joints)[:, None] == np.array(robot.joints)).astype(float)


class MovingJoints(Joints):
    pick: Tensor

    def __init__(self, robot: Robot, moving: Robot) -> None:
        super().__init__(moving)
        self.constant("pick", _spread(robot, moving).argmax(axis=1))
        self.pick = self.pick.long()

    def forward(self, signals: Signals, memory: Tensor) -> Tensor:
        return super().forward({name: signals[name].index_select(1, self.pick) for name in self.signals}, memory)


class MovingTargets(Actuator):
    """Targets for every joint, from actions for the moving ones."""

    spread: Tensor
    held_pos: Tensor

    def __init__(self, robot: Robot, moving: Robot) -> None:
        super().__init__()
        self.targets, spread = JointTargets(moving), _spread(robot, moving)
        self.mirror, self.outputs = self.targets.mirror, self.targets.outputs
        self.constant("spread", spread)
        self.constant("held_pos", robot.default_joint_pos * (1 - spread.sum(axis=0)))

    def forward(self, action: Tensor, offset: Tensor | float) -> tuple[dict[str, Tensor], Tensor]:
        own, applied = self.targets(action, offset)
        commands = {name: targets @ self.spread for name, targets in own.items()}
        return commands | {"joint_pos_target": commands["joint_pos_target"] + self.held_pos}, applied

    def action_for(self, commands: Signals, offset: Tensor | float) -> Tensor:
        return self.targets.action_for({name: commands[name] @ self.spread.T for name in self.outputs}, offset)
