"""Every export proves itself: onnxruntime replays a rollout's raw signals, and must give the same commands."""

import copy
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch

from robotrl.export.onnx_file import Exportable, to_onnx
from robotrl.files import write_atomically
from robotrl.robots.description import Robot
from robotrl.runtime.manifest import Manifest, View
from robotrl.runtime.policy import Policy
from robotrl.settings import to_mapping
from robotrl.tasks.arm.task import ArmTask
from robotrl.tasks.episodes import Episodes
from robotrl.tasks.own import origin_of
from robotrl.tasks.task import Task

Recording = Sequence[Mapping[str, torch.Tensor]]  # for each step, the signals of at least two robots

REPLAY_STEPS = 200
REPLAY_WORLDS = 8
TOLERANCE = 1e-3  # radians; rounding gives about a thousandth of this


class ExportError(RuntimeError):
    """The exported file does not do what was trained. That is a fault in robotrl or in the exporter."""


def describe_policy(robot: Robot, task: Task, versions: dict[str, str], seed: int) -> Manifest:
    return Manifest(
        robot=robot.name,
        task=task.name,
        control_hz=task.control_hz,
        command_ranges=task.trained_ranges(robot),
        task_settings=to_mapping(task),
        versions=versions,
        seed=seed,
        task_origin=origin_of(task),
        cameras=_views(robot, task),
        **robot.manifest_entries(),
        **task.manifest_entries(robot),
    )


def _views(robot: Robot, task: Task) -> dict[str, View]:
    """A policy from a real arm's videos has none: nothing says where those cameras were."""
    if not (isinstance(task, ArmTask) and task.simulated and robot.tool):
        return {}
    cameras = task.vision.cameras(robot)
    return {signal: robot.cameras[name].view(robot.model, robot.tool) for signal, name in cameras.items()}


def export_policy(
    policy: Exportable, robot: Robot, task: Task, manifest: Manifest, path: Path, recording: Recording | None = None
) -> float:
    """Write the policy file if it passes the replay, and return the largest difference in a command."""
    source = recording or task.simulate(robot, REPLAY_WORLDS, seed=0, randomization=task.randomization.harmless())
    example = source[0] if isinstance(source, Sequence) else source.reset().read(policy.inputs)
    content = to_onnx(policy, example, manifest)
    with tempfile.TemporaryDirectory() as folder:
        candidate = Path(folder, path.name)
        write_atomically(candidate, content)
        difference = replay(copy.deepcopy(policy).cpu(), Policy(candidate, simulated=True), source)
    if not difference <= TOLERANCE:
        raise ExportError(f"the exported policy differs from the trained one by {difference:.3g}; it was not written")
    write_atomically(path, content)
    return difference


@torch.no_grad()
def replay(trained: Exportable, exported: Policy, source: Episodes | Recording) -> float:
    """Torch drives the robots, and the file sees only the raw signals. Its state is held to torch's at every step,
    and then replaced by it: with no robot answering the file's own commands, rounding could grow without end.
    """
    signals = source[0] if isinstance(source, Sequence) else source.reset().read(trained.inputs)
    state = torch.zeros(len(signals[trained.inputs[0]]), trained.state_size)
    differences = []
    for count in range(REPLAY_STEPS):
        exported.state = state.numpy()
        replayed = exported.step({name: value.numpy() for name, value in signals.items()})
        commands, state = trained(signals, state)
        differences += [np.abs(replayed[name] - commands[name].numpy()).max() for name in trained.outputs]
        differences += [np.abs(exported.state - state.numpy()).max()]
        restarting = (torch.arange(len(state)) % 2 == 0) & (count == REPLAY_STEPS // 2)
        if isinstance(source, Sequence):
            signals = source[(count + 1) % len(source)]
        else:
            source.ended |= restarting
            step = source.step(commands)
            signals, restarting = step.read(trained.inputs), step.fresh
        state[restarting] = 0
    return float(np.max(differences))
