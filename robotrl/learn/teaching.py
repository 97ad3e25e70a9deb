"""A student that acts for itself, and learns first from what a teacher would have done and then from PPO."""

import dataclasses
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from robotrl.engines import CPU
from robotrl.errors import InputError
from robotrl.files import read_yaml
from robotrl.learn.agent import Agent, new_agent
from robotrl.learn.ppo import Batch, Ppo, PpoSettings
from robotrl.learn.ranks import ALONE, Ranks
from robotrl.learn.recipe import Recipe
from robotrl.learn.rollout import Collector
from robotrl.learn.runs import RunFolder
from robotrl.learn.trainer import Trainer
from robotrl.learn.widening import widen
from robotrl.networks.actor import Draw
from robotrl.networks.observe import Observation
from robotrl.networks.policy import PolicyModule
from robotrl.robots.description import Robot
from robotrl.runtime.signals import PRIVILEGED
from robotrl.settings import Fraction, NonNegative, from_mapping
from robotrl.tasks.episodes import Step


@dataclass(frozen=True, kw_only=True)
class StudentRecipe(Recipe):
    imitation_share: Fraction = 0.5
    """Of the training, over which the loss turns linearly from imitation into PPO."""
    imitation_weight: NonNegative = 1.0
    """Of the squared distance from the teacher's action."""


class Teacher(NamedTuple):
    robot: Robot
    recipe: Recipe
    checkpoint: dict[str, Any]

    def lessons(self) -> dict[str, Any]:
        """A student's usual settings: the teacher's, with a memory in place of what it may not see."""
        ppo = self.recipe.ppo
        assert isinstance(ppo, PpoSettings)
        ppo = dataclasses.replace(ppo, teacher=False, memory="encoder" if ppo.memory == "none" else ppo.memory)
        return {name: getattr(self.recipe, name) for name in ("task", "randomize", "steps", "envs")} | {"ppo": ppo}


def made_by_ppo(run: RunFolder) -> bool:
    """From scratch, rather than from demonstrations."""
    ppo = read_yaml(run.settings).get("ppo") if run.settings.is_file() else None
    return isinstance(ppo, dict) and "hidden" in ppo


def load_teacher(run: RunFolder, named: str | None = None) -> Teacher:
    """`named` is the user's `--task`."""
    robot, stored, kind = run.load_robot(), read_yaml(run.settings), run.task_kind(named)
    kept = {field.name: stored[field.name] for field in dataclasses.fields(Recipe) if field.name in stored}
    recipe = from_mapping(Recipe, kept, run.settings, Recipe(task=kind(), randomize=kind.randomization))
    return Teacher(robot, dataclasses.replace(recipe, task=recipe.task.loaded(robot, run.task)), run.load()[0])


class AdvisedCollector(Collector):
    """The teacher watches with its own signals and memory.

    It takes the student's actions and estimates for its own, so that their actions are offsets from one stride.
    """

    def __init__(self, teacher: PolicyModule, *collector: Any) -> None:
        self.teacher = teacher
        super().__init__(*collector)
        self.teacher_state = self.state.new_zeros(len(self.state), teacher.state_size)
        self.rollout.advice = torch.zeros_like(self.rollout.action)

    def tensors(self) -> dict[str, Tensor]:
        return super().tensors() | {"teacher_state": self.teacher_state}

    def _carry_out(self, seen: Observation, draw: Draw, waiting: Tensor) -> list[Step]:
        teacher, state = self.teacher, self.teacher_state
        watched = teacher.observe(self.signals | {PRIVILEGED: self.privileged}, state)
        inputs, watched = teacher.recall(watched, state, self.number_type)
        self._store(advice=teacher.network(inputs)[0])
        _, following = teacher.act(watched, draw.action, draw.estimate)
        (step,) = super()._carry_out(seen, draw, waiting)
        torch.mul(following, ~step.fresh[:, None].to(self.device), out=state)
        return [step]

    def _inputs(self) -> tuple[str, ...]:
        return (*super()._inputs(), *self.teacher.inputs)


class AdvisedPpo(Ppo):
    def __init__(self, recipe: StudentRecipe, *ppo: Any) -> None:
        super().__init__(*ppo)
        self.recipe, self.imitation = recipe, 1.0

    def learn(self, batch: Batch, progress: float, critic_only: bool = False) -> dict[str, Tensor]:
        share = self.recipe.imitation_share
        self.imitation = 1 - progress / share if progress < share else 0.0
        return super().learn(batch, progress, critic_only)

    def action_loss(self, batch: Batch, scored: Draw) -> tuple[Tensor, dict[str, Tensor]]:
        assert scored.mean is not None
        loss, figures = super().action_loss(batch, scored)
        distance = ((scored.mean - batch.advice).square().sum(dim=1) * batch.valid).mean()
        blend = (1 - self.imitation) * loss + self.imitation * self.recipe.imitation_weight * distance
        return blend, figures | {"ppo/imitation_loss": distance.detach()}


class Student(Trainer):
    """It begins as its teacher, less what it may not see, unless its layers have other sizes."""

    recipe: StudentRecipe

    def __init__(self, teacher: Teacher, recipe: StudentRecipe, ranks: Ranks = ALONE) -> None:
        self.teacher = teacher
        super().__init__(teacher.robot, recipe, ranks)
        widen(self.agent, teacher.checkpoint, getattr(teacher.recipe.task, "history", None), drops=True)
        self.ramps = True

    def _make_collector(self, first: Step, acting: Agent, acting_type: torch.dtype) -> Collector:
        taught, privileged = self.teacher.recipe, self.environment.privileged_mirror()
        assert isinstance(taught.ppo, PpoSettings)
        teacher = new_agent(self.robot, taught.task, taught.ppo, privileged, self.symmetric, CPU)
        if not teacher.fits(self.teacher.checkpoint["agent"]) or teacher.actor.sample_size != acting.actor.sample_size:
            raise InputError("the teacher does not fit these task settings: keep its actions, and all that it sees")
        teacher.load_state_dict(self.teacher.checkpoint["agent"])
        usual = self.environment, first, acting, self._rollout_steps(), acting_type, self.generator
        return AdvisedCollector(teacher.policy.to(acting.weights.device), *usual)

    def _make_update(self, generator: torch.Generator) -> Ppo:
        return AdvisedPpo(self.recipe, self.agent, self.recipe.ppo, self.number_type, generator, self.ranks)
