"""What training cannot beat: its physics alone, and its matrix products alone."""

import statistics
import time
from collections.abc import Callable
from pathlib import Path

import torch
from mujoco.batch import Batch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from robotrl.assess.evaluation import Condition
from robotrl.assess.stage import Stage, robot_for, task_for
from robotrl.engines import make_engine
from robotrl.engines.mujoco import solver_model
from robotrl.learn.trainer import Recipe, Trainer
from robotrl.robots.description import load_robot
from robotrl.robots.scene import training_scene
from robotrl.runtime.policy import Policy
from robotrl.tasks import find_task
from robotrl.tasks.dice import Dice

ROUNDS = 15


def bare_steps_per_second(policy_file: Path, steps: int = 200) -> float:
    """`Batch.step` alone on the training model, with as many worlds and threads, replaying a trained gait."""
    policy = Policy(policy_file)
    robot, task = robot_for(policy, None), task_for(policy)
    scene, worlds = training_scene(robot, task.timestep), Recipe.of(task, body=robot, device="cpu").envs
    engine = make_engine("mujoco", scene, worlds, task.control_hz)
    commands = task.commands(Dice(0, engine.device), worlds)
    stage = Stage(policy, task, engine, Condition().randomization(), commands, seed=0)
    batch, recorded = Batch(solver_model(scene), worlds, torch.get_num_threads()), []
    for _ in range(steps):
        state = [engine.tensors()[name].numpy().copy() for name in ("qpos", "qvel", "qacc_warmstart")]
        stage.step()
        recorded.append((*state, stage.world.target.numpy().copy()))
    seconds = 0.0
    for batch.qpos, batch.qvel, batch.qacc_warmstart, batch.ctrl in recorded:
        seconds += _timed(lambda: batch.step(nstep=task.substeps))
    return worlds * steps / seconds


class Products(TorchDispatchMode):
    """Notes each matrix product, with room for its result. Those of one shape and layout share their operands."""

    def __init__(self) -> None:
        super().__init__()
        self.calls: list[tuple[Tensor, Tensor, Tensor]] = []
        self._operands: dict[object, tuple[Tensor, Tensor, Tensor]] = {}

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        with self:  # in inference mode, `@` and `linear` arrive whole
            if (result := function.decompose(*arguments, **keywords or {})) is not NotImplemented:
                return result
        result = function(*arguments, **keywords or {})
        if function.overloadpacket in (torch.ops.aten.mm, torch.ops.aten.addmm):
            pair = arguments[-2:]
            kind = tuple((x.shape, x.stride(), x.dtype) for x in pair)
            if kind not in self._operands:
                self._operands[kind] = (*(x.detach().clone() for x in pair), torch.empty_like(result))
            self.calls.append(self._operands[kind])
        return result

    @torch.inference_mode()
    def repeat(self) -> None:
        for left, right, room in self.calls:
            torch.mm(left, right, out=room)


def learner_share(robot_name: str, task_name: str, seed: int) -> float:
    """The rate of a whole update, from advantages to the optimiser, as a share of that of just its matrix products."""
    robot = load_robot(robot_name)
    task = find_task(task_name, robot.name)()
    trainer = Trainer(robot, Recipe.of(task, body=robot, seed=seed, device="cpu"))
    trainer.iterate()

    def update() -> None:
        trainer.ppo.update(trainer.collector.rollout, progress=1.0)

    with Products() as products:
        update()
    return statistics.median(_timed(products.repeat) / _timed(update) for _ in range(ROUNDS))


def _timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began
