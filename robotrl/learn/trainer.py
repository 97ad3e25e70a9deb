"""One training: its recipe, an iteration, and its checkpoint."""

import ctypes
import platform
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import psutil
import torch
from torch import Tensor
from typing_extensions import Self

from robotrl.engines import choose
from robotrl.engines.graphs import Graphs
from robotrl.errors import InputError
from robotrl.learn.agent import Agent
from robotrl.learn.metrics import Row
from robotrl.learn.ppo import Ppo, PpoSettings, UpdateSettings, number_type
from robotrl.learn.rollout import Collector, Rollout
from robotrl.networks.observe import Observer
from robotrl.robots.description import Robot
from robotrl.robots.symmetry import Mirror
from robotrl.settings import Checked, Count, Seed, from_mapping
from robotrl.tasks.randomization import Randomization, Variation
from robotrl.tasks.task import Task

ENGINE_BYTES_PER_WORLD = {"mujoco": 16_000, "warp": 64_000, "light": 2_000}
# A rollout's features, with the copies that normalising and an update make.
BYTES_PER_FEATURE = 32


@dataclass(frozen=True, kw_only=True)
class Recipe(Checked):
    """All that decides the result of a training, besides the robot."""

    task: Task
    seed: Seed = 0
    steps: Count = 3_000_000
    """Control steps over all worlds, rounded up to whole rollouts."""
    envs: Count = 1024
    """Worlds simulated at once."""
    sim: str | None = None
    """mujoco, warp or, for a multirotor, light; by default the fastest that is usable here."""
    device: str | None = None
    """cpu, cuda or cuda:N; by default a GPU if the engine can use one."""
    max_contacts: Count | None = None
    """Room for contacts in each world, on MuJoCo Warp."""
    cuda_graphs: bool = True
    """On a GPU, replay each step of the rollout and of the update as CUDA graphs."""
    ppo: UpdateSettings = PpoSettings()
    randomize: Variation = Randomization()

    @classmethod
    def of(cls, task: Task, command: str = "train", **values: Any) -> Self:
        """With the defaults that suit `task`, under `values`."""
        given: dict[str, Any] = {"task": task, "randomize": task.randomization} | values
        plain = cls(**given)
        suited = {name: value for name, value in task.recipes.get(command, {}).items() if name not in values}
        return from_mapping(cls, suited, f"the defaults of {task.name}", plain)


class Trainer:
    """PPO from scratch. Other ways to learn from rollouts change the agent, the update or the collecting."""

    def __init__(self, robot: Robot, recipe: Recipe) -> None:
        task, settings = recipe.task, recipe.ppo
        task.require_fit(robot)
        self.robot, self.recipe, self.task, self.total_steps = robot, recipe, task, recipe.steps
        self.sim, self.device = choose(recipe.sim, recipe.device, robot.kind)
        keep_freed_memory()
        observer = task.observe(robot)
        units = sum(getattr(settings, "hidden", ()) + settings.critic_hidden)
        _require_memory(recipe, self.sim, self.device, len(observer.mirror) + units // 4)
        self.environment = task.simulate(
            robot, recipe.envs, recipe.seed, recipe.randomize, self.sim, self.device, recipe.max_contacts
        )
        first = self.environment.reset()
        self.environment.stagger()
        self.symmetric = getattr(settings, "symmetry", False) and self.environment.symmetric
        with seeded(recipe.seed):
            self.agent = self._make_agent(observer, self.environment.privileged_mirror())
        # Another stream than the environment's, or exploration would repeat its draws.
        self.generator = torch.Generator(self.device).manual_seed(recipe.seed ^ 0x9E3779B9)
        self.number_type = number_type(settings.precision, self.device)
        self.collector = Collector(
            self.environment, first, self.agent, self._rollout_steps(), self.number_type, self.generator
        )
        self.ppo = self._make_update()
        if recipe.cuda_graphs:
            self.ppo.graphs = Graphs.on(self.device)
            if self.environment.device == self.device:
                self.collector.graphs = Graphs.on(self.device, [self.generator, self.environment.dice.generator])
        self.steps, self.seconds = 0, 0.0

    @property
    def finished(self) -> bool:
        return self.steps >= self.recipe.steps

    def describe(self) -> str:
        precision = str(self.number_type).removeprefix("torch.")
        text = f"{self.recipe.envs} worlds in {self.sim}, learning on {self.device} in {precision}"
        lopsided = self.robot.kind == "legged" and getattr(self.recipe.ppo, "symmetry", False) and not self.symmetric
        return text + "; the robot is not symmetric" * lopsided

    def deployed(self) -> torch.nn.Module:
        return self.agent.policy

    def iterate(self) -> Row:
        began, progress = time.perf_counter(), self.steps / self.recipe.steps
        self.environment.set_progress(progress)
        if self.steps == 0 and not self.agent.critic_normalizer.count:
            self._calibrate()
        rollout, figures = self._collect()
        steps = rollout.reward.numel() * self.agent.actor.chunk
        figures |= self.ppo.update(rollout, progress, self.steps < self.recipe.ppo.critic_warmup * steps)
        self.environment.check()
        row = dict(zip(figures, torch.stack(list(figures.values())).tolist(), strict=True))
        self.steps += steps
        self.seconds += time.perf_counter() - began
        return {"steps": self.steps, "seconds": self.seconds, "steps_per_second": self.steps / self.seconds} | row

    def checkpoint(self) -> dict[str, Any]:
        return {
            "steps": self.steps,
            "seconds": self.seconds,
            "agent": self.agent.state_dict(),
            "optimizer": self.ppo.optimizer.state_dict(),
            "dice": self.environment.dice.generator.get_state(),
            "exploration": self.generator.get_state(),
            "live": {name: tensor.clone() for name, tensor in self._live().items()},
        }

    def resume(self, checkpoint: dict[str, Any]) -> None:
        self.start_from(checkpoint)
        self.steps, self.seconds = checkpoint["steps"], checkpoint["seconds"]
        self.ppo.optimizer.load_state_dict(checkpoint["optimizer"])
        self.environment.dice.generator.set_state(checkpoint["dice"])
        self.generator.set_state(checkpoint["exploration"])
        with torch.inference_mode():
            for name, tensor in self._live().items():
                tensor.copy_(checkpoint["live"][name])
        self.environment.resumed()

    def start_from(self, checkpoint: dict[str, Any]) -> None:
        """Take another training's networks and statistics."""
        ours, theirs = self.agent.state_dict(), checkpoint.get("agent", {})
        if {name: value.shape for name, value in ours.items()} != {name: value.shape for name, value in theirs.items()}:
            raise InputError("that run's networks have other sizes: keep its robot, layer sizes and --task.history")
        self.agent.load_state_dict(theirs)

    def _make_agent(self, observer: Observer, privileged: Mirror) -> Agent:
        settings = self.recipe.ppo
        assert isinstance(settings, PpoSettings)
        sizes = settings.hidden, settings.critic_hidden, settings.deviation
        return Agent(self.robot, observer, privileged, *sizes, self.symmetric, self.device, self.task.act(self.robot))

    def _make_update(self) -> Ppo:
        return Ppo(self.agent, self.recipe.ppo, self.number_type, self.generator)

    def _rollout_steps(self) -> int:
        return self.recipe.ppo.rollout_steps

    def _collect(self) -> tuple[Rollout, dict[str, Tensor]]:
        with one_torch_thread():
            return self.collector.collect()

    def _calibrate(self) -> None:
        """One rollout that is not learned from, so that the networks start on inputs and values of the right size."""
        rollout, _ = self._collect()
        self.ppo.update_normalizers(rollout)
        self.agent.critic.layers[-1].bias.data.copy_(rollout.reward.mean())

    def _live(self) -> dict[str, Tensor]:
        collector = {f"collector.{name}": tensor for name, tensor in self.collector.tensors().items()}
        return self.environment.tensors() | collector


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """Torch's idle threads spin, and would take the cores from the physics."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """For new networks' weights, without touching the caller's random numbers."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def keep_freed_memory() -> None:
    """glibc hands large blocks back to the kernel, so that each update would fault all its pages in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, libc = -1, -3, ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 512 * 1024**2)
        libc.mallopt(mmap_threshold, 32 * 1024**2)


def _require_memory(recipe: Recipe, sim: str, device: torch.device, features: int) -> None:
    per_world = ENGINE_BYTES_PER_WORLD[sim] + recipe.ppo.rollout_steps * features * BYTES_PER_FEATURE
    free = torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else psutil.virtual_memory().available
    if recipe.envs * per_world > free:
        raise InputError(
            f"--envs {recipe.envs} needs about {recipe.envs * per_world / 1e9:,.1f} GB of memory and "
            f"{free / 1e9:.1f} GB is free, which holds {free // per_world:,} worlds"
        )
