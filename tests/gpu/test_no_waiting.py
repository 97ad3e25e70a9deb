"""Every task's step and every learner's update on meta tensors, which have no values, under a GPU's rules."""

import importlib

import numpy as np
import pytest
import torch

from robotrl.engines import make_engine
from robotrl.engines.fields import FieldEngine
from robotrl.engines.rotors import RotorEngine
from robotrl.errors import InputError
from robotrl.learn.datasets.reader import Dataset
from robotrl.learn.distillation import Distiller, DistillRecipe
from robotrl.learn.experience import Episode
from robotrl.learn.imitation import ImitationRecipe, Imitator
from robotrl.learn.improvement import ImprovementRecipe, Improver
from robotrl.learn.ppo import Ppo
from robotrl.learn.ranks import Ranks
from robotrl.tasks import TASKS, find_task
from tests.support.devices import META, DeviceFault, gpu_rules
from tests.support.learners import FINE_TUNINGS, TRAININGS, imitated, tiny_learner
from tests.support.plugins import EXAMPLES
from tests.support.vision import tiny_camera_tuner

ON_WHEELS = ("navigate", "crowd")  # whose rooms no other engine has on a GPU
FAULTS = {
    "item": lambda x: x * x.sum().item(),
    "tolist": lambda x: x * len(x.tolist()),
    "if": lambda x: x if x.any() else -x,
    "cpu": lambda x: x + x.cpu().sum(),
    "mask": lambda x: x + x[x > 0].sum(),
    "nonzero": lambda x: x + x.nonzero().sum(),
    "another device": lambda x: x + torch.ones(x.shape),
    "copied from the host": lambda x: x.clone().copy_(torch.ones(x.shape)),
    "moved from the host": lambda x: x + torch.ones(x.shape).to(x.device),
    "made from a list": lambda x: x + torch.tensor([1.0], device=x.device),
    "indexed by a list": lambda x: x + x[[0]],
}


class ShapesOnly(FieldEngine):
    """All of an engine but its physics."""

    name, sparse_rows, contact_friction, ray_caster = "warp", False, None, None

    def step(self, joint_targets):
        return self._state(joint_targets[:, 0, 0] > 0)

    def check(self):
        pass


@pytest.fixture(autouse=True)
def on_meta(monkeypatch):
    def meta_engine(name, scene, worlds, control_hz, *_):
        if name == "light":
            return make_engine(name, scene, worlds, control_hz, META)
        real = make_engine("mujoco", scene, worlds, control_hz)
        physics = getattr(real, "physics", real)
        shapes = ShapesOnly(scene, physics.substeps, {k: x.float().to(META) for k, x in physics.fields.items()})
        return shapes if physics is real else RotorEngine(shapes, real.substeps)

    class Generator(torch.Generator):
        def __new__(cls, device="cpu"):
            return super().__new__(cls)

        def __init__(self, device="cpu"):
            pass

    monkeypatch.setattr(torch, "Generator", Generator)
    monkeypatch.setattr(importlib.import_module("torch.optim.adam"), "_device_dtype_check_for_fused", lambda *_: None)
    monkeypatch.setattr("robotrl.tasks.task.make_engine", meta_engine)
    for module in ("trainer", "supervised"):
        monkeypatch.setattr(f"robotrl.learn.{module}.choose", lambda sim, *_: (sim or "warp", META))


def transfers_of_an_iteration(learner, **allowed):
    with gpu_rules(transfers := [], **allowed):
        learner.iterate()
    return len(transfers)


def under_way(name, task=None, **where):
    learner = tiny_learner(name, task, rollout_steps=2, precision="bfloat16", **where)
    assert learner.agent.weights.is_meta and learner.environment.ended.is_meta
    learner.steps = learner.total_steps // 2
    return learner


def test_no_task_is_left_out():
    assert set(TRAININGS) == set(TASKS)


@pytest.mark.parametrize(
    ("name", "sim"),
    [
        *((name, "warp") for name in (*TRAININGS, *FINE_TUNINGS, "encoder", "student") if name not in ON_WHEELS),
        *((name, "light") for name in ON_WHEELS),
        ("hover", "light"),
        ("track", "light"),
    ],
)
def test_an_iteration_makes_one_transfer(name, sim):
    assert transfers_of_an_iteration(under_way(name, sim=sim)) == 1


def test_the_example_of_a_users_task_makes_one_transfer():
    wave = find_task(str(EXAMPLES / "wave.py"), named_by_user=True)()
    assert transfers_of_an_iteration(under_way("walk", wave, sim="warp")) == 1


@pytest.mark.parametrize("model", ["rectified", "shortcut", "gaussian"])
def test_imitation_only_sends_its_batches(model):
    saved, frames = imitated(model), 12
    sizes = {"joint_pos": 6, "joint_pos_target": 6, "goal_pos": 3, "object_pos": 3}
    data = Dataset.__new__(Dataset)
    vars(data).update(
        signals={name: np.zeros((frames, size), np.float32) for name, size in sizes.items()},
        episodes=np.array([[0, 6], [6, frames]]),
    )
    learner = Imitator(saved.robot, saved.task, data, ImitationRecipe(steps=2, batch=8, network=saved.settings))
    assert transfers_of_an_iteration(learner, uploads=True) == 1


def test_fine_tuning_on_pictures_makes_one_transfer():
    tuner = tiny_camera_tuner(sim="warp")
    assert tuner.collector.signals["image_wrist"].is_meta
    tuner.steps = tuner.total_steps // 2
    assert transfers_of_an_iteration(tuner) == 1


def test_improvement_makes_one_transfer():
    saved, nobody = imitated(), torch.zeros(4, dtype=torch.bool)
    inputs = torch.zeros(4, len(saved.planner().normalizer.mean))
    episodes = [Episode(inputs, torch.zeros(4, 6), nobody, index % 2, False) for index in range(16)]
    recipe = ImprovementRecipe(steps=2, critic_steps=2, batch=8)
    assert transfers_of_an_iteration(Improver(saved, episodes, recipe)) == 1


def test_distillation_makes_one_transfer():
    def source(planner, _):
        return planner.normalizer.mean.expand(20, -1)

    assert transfers_of_an_iteration(Distiller(imitated(), source, DistillRecipe(steps=2, batch=8))) == 1


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("place", ["task", "update"])
def test_each_fault_is_caught(fault, place, monkeypatch):
    learner, spoil = under_way("hover", sim="light"), FAULTS[fault]
    task, critic_loss = learner.task, Ppo.critic_loss
    if place == "task":
        monkeypatch.setattr(type(task), "rewards", lambda _, world: {"fault": spoil(world.age)})
    else:
        monkeypatch.setattr(Ppo, "critic_loss", lambda ppo, b: critic_loss(ppo, b._replace(valid=spoil(b.valid))))
    if fault == "tolist":  # which the iteration itself may call once
        assert transfers_of_an_iteration(learner) > 1
    else:
        with pytest.raises(DeviceFault):
            transfers_of_an_iteration(learner)


def test_ranks_add_no_transfer_and_three_collectives_besides_the_gradients(monkeypatch):
    summed = []
    monkeypatch.setattr(torch.distributed, "all_reduce", lambda values, group: summed.append(values))
    learner = under_way("walk", ranks=Ranks(size=2))
    assert transfers_of_an_iteration(learner) == 1
    gradients = [values is learner.agent.gradient for values in summed]
    assert gradients == [False, False, *[True] * 6, False]
    assert [values.is_meta for values in summed] == [*[True] * 8, False]


def test_overlap_is_refused_for_physics_on_the_device():
    with pytest.raises(InputError, match="--overlap is for physics on the CPU"):
        under_way("walk", overlap=True)
