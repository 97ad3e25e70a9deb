"""A student that sees pictures, and learns what a teacher that is told of the cube would do in its place (DAgger).

Its three parts learn side by side, each from what it was lately given: the encoder where the landmarks are in a
picture, the locator where the cube is, and the network the teacher's action. So the two small ones take large batches,
and no gradient but the encoder's own has to pass through a convolution.
"""

import dataclasses
import math
import time
from typing import Any, Protocol

import torch
from torch import Tensor

from robotrl.engines import choose
from robotrl.errors import InputError
from robotrl.learn.camera_recipe import CameraRecipe
from robotrl.learn.machine import keep_freed_memory, seeded
from robotrl.learn.metrics import Row
from robotrl.learn.planners import stored
from robotrl.learn.ranks import ALONE
from robotrl.learn.replay import Replay
from robotrl.networks.locator import Locator
from robotrl.networks.planner import Planner
from robotrl.networks.vision import DEPTH, Sight
from robotrl.robots.description import Robot
from robotrl.tasks.arm.environment import ArmEnvironment
from robotrl.tasks.arm.task import ArmTask
from robotrl.tasks.episodes import Step

ROLLOUT_STEPS = 16
SMALL_PARTS_BATCH = 24  # times the encoder's
REMEMBERED_ROWS, REMEMBERED_BYTES = 80_000, 2**29
WARMUP_SHARE, STATISTICS_SHARE = 0.01, 0.5
MOVED_SHARE, MOVED_METRES = 0.04, 0.05  # of the locator's lessons, in which someone has moved the cube, and how far
SMOOTH_ERROR = 1e-3  # metres, below which the cube's error counts as its square


class Adviser(Protocol):
    def advise(self, step: Step) -> dict[str, Tensor]: ...
    def follow(self, commands: dict[str, Tensor]) -> None:
        """These were given in place of its own."""


class CameraStudent:
    def __init__(self, robot: Robot, teacher: Adviser, recipe: CameraRecipe) -> None:
        keep_freed_memory()
        assert isinstance(recipe.task, ArmTask)
        self.robot, self.teacher, self.recipe, self.total_steps = robot, teacher, recipe, recipe.steps
        self.task = dataclasses.replace(recipe.task, vision=recipe.vision(robot))
        self.sim, self.device = choose(recipe.sim, recipe.device, robot.kind)
        with seeded(recipe.seed):
            self.planner = Planner(self.task.observe(robot), self.task.act(robot), recipe.network).to(self.device)
        sight, locator = [*self.planner.stepper.observer.terms, None][:2]
        if not (isinstance(sight, Sight) and isinstance(locator, Locator)):
            raise InputError(f"the task {self.task.name} has its own `observe`, which does not begin as ArmTask's does")
        self.sight, self.locator = sight, locator
        where = self.sim, self.device, recipe.max_contacts
        environment = self.task.simulate(robot, recipe.envs, recipe.seed, recipe.randomize, *where)
        assert isinstance(environment, ArmEnvironment)
        self.environment = environment
        self.optimizer = torch.optim.Adam(self.planner.parameters(), betas=(0.9, 0.99), fused=True)
        self.generator = torch.Generator(self.device)
        self.pictures, self.lessons = (Replay(REMEMBERED_ROWS, REMEMBERED_BYTES) for _ in range(2))
        self.steps, self.seconds = 0, 0.0
        self._begin()

    def describe(self) -> str:
        return f"a student of {', '.join(self.sight.signals)}, {self.recipe.envs} worlds in {self.sim}"

    def deployed(self) -> Planner:
        return self.planner

    def iterate(self) -> Row:
        began, recipe, before = time.perf_counter(), self.recipe, self.steps
        figures = self._practise(before / recipe.steps)
        share = min(self.steps / (WARMUP_SHARE * recipe.steps), (1 + math.cos(math.pi * before / recipe.steps)) / 2)
        self.optimizer.param_groups[0]["lr"] = recipe.learning_rate * share
        losses = [self._update() for _ in range(math.ceil((self.steps - before) * recipe.reuse / recipe.batch))]
        figures |= {name: torch.stack([each[name] for each in losses]).mean() for name in losses[0]}
        self.environment.check()
        self.seconds += time.perf_counter() - began
        row = {"steps": self.steps, "seconds": self.seconds, "steps_per_second": self.steps / self.seconds}
        return row | {name: float(value) for name, value in (figures | self.environment.scores()).items()}

    def checkpoint(self) -> dict[str, Any]:
        kept = {"planner": stored(self.planner, self.task), "optimizer": self.optimizer.state_dict()}
        return kept | {"steps": self.steps, "seconds": self.seconds}

    def resume(self, checkpoint: dict[str, Any]) -> None:
        """With new episodes, and nothing yet to replay."""
        self.steps, self.seconds = checkpoint["steps"], checkpoint["seconds"]
        self.planner.load_state_dict(checkpoint["planner"]["weights"])
        self.optimizer.load_state_dict(checkpoint["optimizer"])
        self._begin()

    def _begin(self) -> None:
        seed = ALONE.seed(self.recipe.seed, self.steps)
        self.environment.dice.generator.manual_seed(seed)
        self.generator.manual_seed(seed ^ 0x9E3779B9)  # or it would repeat the environment's draws
        self._step = self.environment.reset()
        self.environment.stagger()
        self._state = torch.zeros(self.recipe.envs, self.planner.stepper.state_size, device=self.device)

    @torch.no_grad()
    def _practise(self, progress: float) -> dict[str, Tensor]:
        """One rollout, into the replays."""
        recipe, chunk = self.recipe, self.planner.settings.chunk
        share = 1 - progress / recipe.teacher_share if progress < recipe.teacher_share else 0
        led = torch.arange(recipe.envs, device=self.device)[:, None] < share * recipe.envs
        lived = [self._live(led) for _ in range(ROLLOUT_STEPS + chunk - 1)]
        self.steps += len(lived) * recipe.envs
        rollout = {name: torch.stack([each[name] for each in lived]) for name in lived[0]}
        # A plan is the advice of the steps that follow. Past an episode's end, its last advice goes on.
        plan, over = [rollout["advice"][:ROLLOUT_STEPS]], torch.zeros_like(rollout["fresh"][:ROLLOUT_STEPS])
        for ahead in range(1, chunk):
            over = over | rollout["fresh"][ahead:][:ROLLOUT_STEPS]
            plan.append(torch.where(over[..., None], plan[-1], rollout["advice"][ahead:][:ROLLOUT_STEPS]))
        rows = {name: values[:ROLLOUT_STEPS].flatten(0, 1) for name, values in rollout.items()}
        self.lessons.add(**rows, plan=torch.cat(plan, dim=2).flatten(0, 1))
        if progress < STATISTICS_SHARE:
            self.planner.normalizer.update(rows["features"], torch.ones_like(rows["reward"]))
        return {"reward": rows["reward"].mean(), "cube_error": rows["error"].mean()}

    def _live(self, led: Tensor) -> dict[str, Tensor]:
        """One step, which the teacher takes in the worlds that are `led`."""
        environment, policy, step, device = self.environment, self.planner.stepper, self._step, self.device
        assert environment.rig
        state = self._state * ~step.fresh[:, None].to(device)
        signals = {name: step.signals[name].to(device) for name in policy.inputs}
        truth = {f"{name} keypoints": environment.rig.keypoints(name).to(device) for name in self.sight.signals}
        self.pictures.add(**{name: _packed(name, signals[name]) for name in self.sight.signals}, **truth)
        seen, cube = policy.observe(signals, state), environment.world.cube_pos.to(device, copy=True)
        advice = policy.action_for(seen, {name: x.to(device) for name, x in self.teacher.advise(step).items()})
        noise = torch.randn(
            2, len(state), advice.shape[1] * self.planner.settings.chunk, generator=self.generator, device=device
        )
        own = self.planner.network.plan(self.planner.normalizer(seen.features), noise[0])[:, : advice.shape[1]]
        action = torch.where(led, advice, own) + self.recipe.action_noise * noise[1, :, : advice.shape[1]]
        commands, self._state = policy.act(seen, action)
        self.teacher.follow(commands)
        self._step = environment.step({name: x.to(environment.device) for name, x in commands.items()})
        return {
            "features": seen.features,
            "joint_pos": signals["joint_pos"],
            "memory": state[:, : self.locator.memory_size],
            "cube": cube,
            "error": (seen.known["object_pos"] - cube).norm(dim=1),
            "advice": advice,
            "fresh": step.fresh.to(device),
            "reward": self._step.reward.to(device),
        }

    def _update(self) -> dict[str, Tensor]:
        shown = self.pictures.draw(self.recipe.batch, self.generator)
        rows = self.lessons.draw(SMALL_PARTS_BATCH * self.recipe.batch, self.generator)
        misses = [
            self.sight.encoder(name).loss(_unpacked(name, shown[name]), shown[f"{name} keypoints"])
            for name in self.sight.signals
        ]
        signals = {"joint_pos": rows["joint_pos"], "keypoints": rows["features"][:, : len(self.sight.mirror)]}
        moved = rows["memory"][: int(MOVED_SHARE * len(rows["memory"])), :2]
        moved += MOVED_METRES * torch.randn(moved.shape, generator=self.generator, device=self.device)
        error = (self.locator(signals, rows["memory"]) - rows["cube"]).square().sum(dim=1)
        action = self.planner.network.loss(self.planner.normalizer(rows["features"]), rows["plan"], self.generator)
        losses = {
            "loss/keypoints": torch.stack(misses).mean(),
            "loss/cube": (error + SMOOTH_ERROR**2).sqrt().mean(),
            "loss/action": action,
        }
        self.optimizer.zero_grad()
        torch.stack(list(losses.values())).sum().backward()
        self.optimizer.step()
        return {name: loss.detach() for name, loss in losses.items()}


def _packed(signal: str, pictures: Tensor) -> Tensor:
    return pictures.half() if signal == DEPTH else (255 * pictures).round_().byte()


def _unpacked(signal: str, pictures: Tensor) -> Tensor:
    return pictures.float() if signal == DEPTH else pictures / 255
