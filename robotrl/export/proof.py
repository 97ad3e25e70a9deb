"""Every export proves itself: onnxruntime replays a rollout's raw signals, and must give the same commands."""

import copy
import tempfile
from pathlib import Path

import numpy as np
import torch

from robotrl.engines import make_engine
from robotrl.export.onnx_file import to_onnx
from robotrl.files import write_atomically
from robotrl.networks.policy import PolicyModule
from robotrl.robots.description import Robot
from robotrl.robots.scene import training_scene
from robotrl.runtime.manifest import Limits, Manifest
from robotrl.runtime.policy import Policy
from robotrl.settings import to_mapping
from robotrl.tasks.environment import Environment
from robotrl.tasks.randomization import Randomization
from robotrl.tasks.task import Task

REPLAY_STEPS = 200
REPLAY_WORLDS = 8
TOLERANCE = 1e-3  # radians; rounding gives about a thousandth of this


class ExportError(RuntimeError):
    """The exported file does not do what was trained. That is a fault in robotrl or in the exporter."""


def describe_policy(robot: Robot, task: Task, versions: dict[str, str], seed: int) -> Manifest:
    def listed(values: np.ndarray) -> tuple[float, ...]:
        return tuple(values.tolist())

    return Manifest(
        robot=robot.name,
        task=task.name,
        control_hz=task.control_hz,
        joints=robot.joints,
        kp=listed(robot.kp),
        kd=listed(robot.kd),
        default_joint_pos=listed(robot.default_joint_pos),
        limits=Limits(*map(listed, (robot.joint_pos_min, robot.joint_pos_max, robot.max_speed, robot.max_torque))),
        command_ranges={"velocity_command": task.command_ranges()},
        task_settings=to_mapping(task),
        versions=versions,
        seed=seed,
    )


def export_policy(policy: PolicyModule, robot: Robot, task: Task, manifest: Manifest, path: Path) -> float:
    """Write the policy file if it passes the replay, and return the largest difference in a command."""
    engine = make_engine("mujoco", training_scene(robot, task.timestep), REPLAY_WORLDS, task.control_hz)
    environment = Environment(task, engine, Randomization(payload=(0, 0)), seed=0)
    content = to_onnx(policy, environment.reset().signals, manifest)
    with tempfile.TemporaryDirectory() as folder:
        candidate = Path(folder, path.name)
        write_atomically(candidate, content)
        difference = replay(copy.deepcopy(policy).cpu(), Policy(candidate), environment)
    if not difference <= TOLERANCE:
        raise ExportError(f"the exported policy differs from the trained one by {difference:.3g}; it was not written")
    write_atomically(path, content)
    return difference


@torch.no_grad()
def replay(trained: PolicyModule, exported: Policy, environment: Environment) -> float:
    """Torch drives the robots. The file sees only the raw signals, and keeps its own state."""
    worlds = environment.engine.worlds
    step, state = environment.reset(), torch.zeros(worlds, trained.state_size)
    exported.reset(worlds)
    differences = []
    for count in range(REPLAY_STEPS):
        commands, state = trained(step.signals, state)
        replayed = exported.step({name: value.numpy() for name, value in step.signals.items()})
        differences += [np.abs(replayed[name] - value.numpy()).max() for name, value in commands.items()]
        if count == REPLAY_STEPS // 2:
            environment.ended[::2] = True
        step = environment.step(commands)
        state[step.fresh], exported.state[step.fresh.numpy()] = 0, 0
    return float(np.max(differences))
