"""What the courses that ask the task itself share: the task, and the simulated robot's state as tasks read it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from robotrl.assess.check.rig import Subject
from robotrl.assess.simulator import Simulator
from robotrl.assess.stage import task_for
from robotrl.engines.protocol import State
from robotrl.errors import InputError
from robotrl.runtime.signals import Signals
from robotrl.tasks.arm.task import ArmTask
from robotrl.tasks.skill import Skill
from robotrl.tasks.vetting import vet

LONGEST_EPISODE = 60.0  # seconds


def task_of(subject: Subject) -> Any:
    task = task_for(subject.policy, subject.task)
    task.require_fit(subject.robot)
    if isinstance(task, ArmTask | Skill) and task.episode_seconds > LONGEST_EPISODE:
        raise InputError(f"{subject.policy.path}: episodes of more than {LONGEST_EPISODE:g} s cannot be checked")
    vet(task, subject.robot)
    return task


def truth(simulator: Simulator) -> Signals:
    """One row of a `State`."""
    scene, data = simulator.scene, simulator.data
    row = {name: getattr(simulator, name).copy() for name in ("base_pos", "base_quat", "base_vel", "base_gyro")}
    row |= {"joint_pos": simulator.joint_pos, "joint_vel": data.qvel[scene.joint_dofs]}
    row |= {"joint_torque": simulator.torque, "foot_pos": data.geom_xpos[np.array(scene.foot_geoms, int)]}
    if scene.cube:
        row |= {"cube_pos": simulator.cube_pos, "cube_quat": data.qpos[scene.cube.qpos + 3 :][:4].copy()}
    return row


def state_of(rows: Sequence[Signals]) -> State:
    columns = {name: torch.tensor(np.array([row[name] for row in rows]), dtype=torch.float32) for name in rows[0]}
    return State(**columns, diverged=torch.zeros(len(rows), dtype=torch.bool))
