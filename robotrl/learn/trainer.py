"""One training: its set-up, an iteration, and its checkpoint."""

import time
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from robotrl.engines import CPU, choose
from robotrl.engines.graphs import Graphs
from robotrl.errors import InputError
from robotrl.files import read_yaml
from robotrl.learn.agent import Agent, new_agent
from robotrl.learn.direct_ppo import DirectPpo
from robotrl.learn.machine import keep_freed_memory, one_torch_thread, require_memory, seeded, take_device
from robotrl.learn.metrics import Row
from robotrl.learn.overlap import Overlap
from robotrl.learn.ppo import Ppo, PpoSettings, number_type
from robotrl.learn.ranks import ALONE, Ranks
from robotrl.learn.recipe import Recipe
from robotrl.learn.rollout import Collector, Rollout
from robotrl.learn.runs import RunFolder
from robotrl.learn.snapshots import Snapshots
from robotrl.learn.widening import OTHER_SIZES, columns_of, renew_noise, widen
from robotrl.networks.observe import Observer
from robotrl.robots.description import GYM, Robot
from robotrl.robots.symmetry import Mirror
from robotrl.tasks.episodes import Step

# Of a run that starts from another, over which the rate rises: Adam's first steps are as large as its rate allows.
RAMP_SHARE = 0.05


class Trainer:
    """PPO from scratch. Other ways to learn from rollouts change the agent, the update or the collecting."""

    def __init__(self, robot: Robot, recipe: Recipe, ranks: Ranks = ALONE) -> None:
        """This waits for no other rank, so that it may refuse on any of them."""
        task, settings = recipe.task, recipe.ppo
        task.require_fit(robot)
        self.robot, self.recipe, self.task, self.total_steps = robot, recipe, task, recipe.steps
        self.sim, first_device = choose(recipe.sim, recipe.device, robot.kind)
        self.device, worlds = take_device(first_device, ranks), self._own_worlds(ranks)
        self.ranks, seed = replace(ranks, share=worlds / recipe.envs), ranks.seed(recipe.seed)
        keep_freed_memory()
        observer = task.observe(robot)
        features = len(observer.mirror) + sum(self._actor_layers() + settings.critic_hidden) // 4
        require_memory(recipe.envs, settings.rollout_steps * features, self.sim, self.device, self.ranks)
        self.environment = task.simulate(
            robot, worlds, seed, recipe.randomize, self.sim, self.device, recipe.max_contacts
        )
        if recipe.overlap and self.environment.device != CPU:
            raise InputError(f"--overlap is for physics on the CPU, and {self.sim} runs on the GPU: add --sim mujoco")
        first = self.environment.reset()
        self.environment.stagger()
        self.snapshots = None if recipe.snapshots is None else Snapshots(self.environment, recipe.snapshot_share)
        self.symmetric = self._seeks_symmetry() and self.environment.symmetric
        with seeded(recipe.seed):
            self.agent = self._make_agent(observer, self.environment.privileged_mirror())
        self.number_type = number_type(settings.precision, self.device)
        acting, place = (self.agent.twin(CPU), CPU) if recipe.overlap else (self.agent, self.device)
        self.generator, acting_type = torch.Generator(place), number_type(settings.precision, place)
        self.collector = self._make_collector(first, acting, acting_type)
        self.ppo = self._make_update(torch.Generator(self.device) if recipe.overlap else self.generator)
        self.overlap = Overlap(self.collector, self.ppo) if recipe.overlap else None
        self._seed_learning(seed)
        if recipe.cuda_graphs:
            self.ppo.graphs = Graphs.on(self.device)
            if self.environment.device == self.device:
                self.collector.graphs = Graphs.on(self.device, [self.generator, self.environment.dice.generator])
        self.steps, self.seconds, self.ramps = 0, 0.0, False

    @property
    def finished(self) -> bool:
        return self.steps >= self.recipe.steps

    def describe(self) -> str:
        precision = str(self.number_type).removeprefix("torch.")
        worlds = f"{self.recipe.envs} worlds" + f" over {self.ranks.size} ranks" * (self.ranks.size > 1)
        worlds += f" in {self.sim}" * (self.robot.name != GYM)
        text = f"{worlds}, learning on {self.device} in {precision}"
        lopsided = self.robot.kind == "legged" and self._seeks_symmetry() and not self.symmetric
        return text + ", with overlap" * self.recipe.overlap + "; the robot is not symmetric" * lopsided

    def deployed(self) -> torch.nn.Module:
        return self.agent.policy

    def iterate(self) -> Row:
        began, progress = time.perf_counter(), self.steps / self.recipe.steps
        if self.steps == 0:
            self._begin()
        steps = len(self.collector.rollout.reward) * self.recipe.envs * self.agent.actor.chunk
        critic_only = self.steps < self.recipe.ppo.critic_warmup * steps
        if self.ramps:
            self.ppo.rate_share = min((self.steps + steps) / (RAMP_SHARE * self.recipe.steps), 1)
        if self.overlap is None:
            rollout, figures = self._collect()
            figures |= self.ppo.update(rollout, progress, critic_only)
        else:
            if not self.overlap.has_rollout:
                self._collect()
            figures = self.overlap.iterate(lambda: self._collect(ahead=steps), progress, critic_only)
        # The iteration's one transfer from the device.
        like = next(iter(figures.values()))
        unsound, *values = torch.stack([self.environment.unsound().to(like), *figures.values()]).tolist()
        if unsound:
            self.environment.check()
        row = self.ranks.pool_figures(dict(zip(figures, values, strict=True)))
        self.steps += steps
        self.seconds += time.perf_counter() - began
        return {"steps": self.steps, "seconds": self.seconds, "steps_per_second": self.steps / self.seconds} | row

    def checkpoint(self) -> dict[str, Any]:
        """Every rank must ask. The writer's answer holds the others' worlds too."""
        own = {
            "dice": self.environment.dice.generator.get_state(),
            "exploration": self.generator.get_state(),
            "live": {name: tensor.clone() for name, tensor in self._live().items()},
            "overlap": None if self.overlap is None else self.overlap.state_dict(),
        }
        return own | {
            "steps": self.steps,
            "seconds": self.seconds,
            "ramps": self.ramps,
            "agent": self.agent.state_dict(),
            "columns": columns_of(self.agent),
            "optimizer": self.ppo.optimizer.state_dict(),
            "other_ranks": self.ranks.gather(None if self.ranks.writes else own)[1:],
        }

    def resume(self, checkpoint: dict[str, Any]) -> None:
        """With another number of ranks, or a change of `overlap`, the worlds begin new episodes with new seeds."""
        self.start_from(checkpoint)
        self.steps, self.seconds = checkpoint["steps"], checkpoint["seconds"]
        self.ramps = checkpoint.get("ramps", False)
        self.ppo.optimizer.load_state_dict(checkpoint["optimizer"])
        parts = [checkpoint, *checkpoint.get("other_ranks", [])]
        if len(parts) != self.ranks.size or bool(checkpoint.get("overlap")) != self.recipe.overlap:
            seed = self.ranks.seed(self.recipe.seed, self.steps)
            self.environment.dice.generator.manual_seed(seed)
            self._seed_learning(seed)
            for name, tensor in self._starts().items():
                tensor.copy_(checkpoint["live"][name])
            return
        own = parts[self.ranks.rank]
        self.environment.dice.generator.set_state(own["dice"])
        self.generator.set_state(own["exploration"])
        if self.overlap is not None:
            self.overlap.load_state_dict(own["overlap"])
        with torch.inference_mode():
            for name, tensor in self._live().items():
                tensor.copy_(own["live"][name])
        self.environment.resumed()

    def start_from(self, checkpoint: dict[str, Any]) -> None:
        """Take another training's networks and statistics."""
        if not self.agent.fits(checkpoint.get("agent", {})):
            raise InputError(OTHER_SIZES)
        self.agent.load_state_dict(checkpoint["agent"])

    def build_on(self, run: RunFolder) -> None:
        """Start from a run's networks, widened if they are for these joints, and this task or one it derives from."""
        checkpoint, self.ramps = run.load()[0], True
        lineage = [getattr(kind, "name", None) for kind in type(self.task).__mro__]
        alike = run.read_summary()["task"] in lineage and run.load_robot().joints == self.robot.joints
        if self.agent.fits(checkpoint.get("agent", {})) or not alike:
            self.start_from(checkpoint)
        else:
            widen(self.agent, checkpoint, read_yaml(run.settings).get("task", {}).get("history"))
            renew_noise(self.agent, self._new_actor().deviation)

    def _own_worlds(self, ranks: Ranks) -> int:
        worlds, minibatches = ranks.divide(self.recipe.envs, self._worlds_together()), self.recipe.ppo.minibatches
        # Too few samples make fewer minibatches, and ranks with differing numbers would wait for each other for ever.
        remembers = isinstance(self.recipe.ppo, PpoSettings) and self.recipe.ppo.memory != "none"
        too_few = min(worlds) < minibatches if remembers else min(worlds) * self._rollout_steps() < minibatches**2
        if len(set(worlds)) > 1 and too_few:
            raise InputError(f"--envs {self.recipe.envs} is too few to share unevenly in {minibatches} minibatches")
        return worlds[ranks.rank]

    def _worlds_together(self) -> int:
        return 1

    def _new_actor(self) -> PpoSettings:
        assert isinstance(self.recipe.ppo, PpoSettings)
        return self.recipe.ppo

    def _actor_layers(self) -> tuple[int, ...]:
        return self._new_actor().hidden

    def _seeks_symmetry(self) -> bool:
        return self._new_actor().symmetry and self.task.symmetric

    def _make_agent(self, observer: Observer, privileged: Mirror) -> Agent:
        return new_agent(self.robot, self.task, self._new_actor(), privileged, self.symmetric, self.device)

    def _make_collector(self, first: Step, acting: Agent, acting_type: torch.dtype) -> Collector:
        return Collector(self.environment, first, acting, self._rollout_steps(), acting_type, self.generator)

    def _make_update(self, generator: torch.Generator) -> Ppo:
        kind = DirectPpo if DirectPpo.suits(self.agent) else Ppo
        return kind(self.agent, self.recipe.ppo, self.number_type, generator, self.ranks)

    def _seed_learning(self, seed: int) -> None:
        """Other streams than the environment's, or they would repeat its draws. Without overlap, the two are one."""
        self.ppo.generator.manual_seed(seed ^ 0x85EBCA6B)
        self.generator.manual_seed(seed ^ 0x9E3779B9)

    def _rollout_steps(self) -> int:
        return self.recipe.ppo.rollout_steps

    def _begin(self) -> None:
        if self.ranks.size > 1:  # one seed may give other weights on another kind of processor
            self.start_from(self.ranks.broadcast({"agent": self.agent.state_dict()}))
        if not (self.agent.actor_normalizer.count.all() and self.agent.critic_normalizer.count.all()):
            self._calibrate()

    def _collect(self, ahead: int = 0) -> tuple[Rollout, dict[str, Tensor]]:
        """The rollout that will be learned from `ahead` steps from now."""
        if self.overlap is not None and not ahead:
            self.collector.agent.follow(self.agent)
        progress = min((self.steps + ahead) / self.recipe.steps, 1.0)
        self.environment.set_progress(progress)
        if self.snapshots is not None:
            self.snapshots.set_progress(progress)
        with one_torch_thread():
            return self.collector.collect()

    def _calibrate(self) -> None:
        """One rollout that is not learned from, so that the networks start on inputs and values of the right size."""
        (rollout, _), has_learned = self._collect(), bool(self.agent.critic_normalizer.count.any())
        self.ppo.update_normalizers(rollout)
        if not has_learned:
            self.agent.critic.layers[-1].bias.data.copy_(self.ranks.average(rollout.reward.mean()))

    def _live(self) -> dict[str, Tensor]:
        collector = {f"collector.{name}": tensor for name, tensor in self.collector.tensors().items()}
        return self.environment.tensors() | collector | self._starts()

    def _starts(self) -> dict[str, Tensor]:
        return {} if self.snapshots is None else self.snapshots.tensors()
