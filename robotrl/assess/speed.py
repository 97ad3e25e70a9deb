"""How fast one engine trains with one number of worlds, and in how much memory."""

import dataclasses
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import psutil
import torch

from robotrl.engines.graphs import Graphs
from robotrl.learn.trainer import Recipe, Trainer
from robotrl.robots.description import Robot

FEW_WORLDS = 16
POLL_SECONDS = 0.005


@dataclass(frozen=True)
class Speed:
    """Rates are control steps over all worlds. Memory is the GPU's where there is one, and else the process's."""

    physics_steps_per_second: float
    training_steps_per_second: float
    peak_megabytes: float
    kilobytes_per_world: float  # beyond what a training of a few worlds takes


def measure_speed(robot: Robot, recipe: Recipe, seconds: float) -> Speed:
    """For a new process, whose memory nothing else has used."""
    small = Trainer(robot, dataclasses.replace(recipe, envs=FEW_WORLDS))
    device, trainers = small.device, list[Trainer]()
    small.iterate()  # libraries and kernels are loaded now
    fixed = _memory_in_use(device)

    def warm_up() -> None:
        trainers.append(Trainer(robot, recipe))
        trainers[0].iterate()

    peak = _peak_memory(warm_up, device)
    (trainer,) = trainers
    steps, began = trainer.steps, time.perf_counter()
    while (took := time.perf_counter() - began) < seconds or trainer.steps == steps:
        trainer.iterate()  # which ends by waiting for the device
    training_rate = (trainer.steps - steps) / took  # before timing the physics adds steps
    return Speed(
        physics_steps_per_second=_physics_rate(trainer),
        training_steps_per_second=training_rate,
        peak_megabytes=peak / 1e6,
        kilobytes_per_world=(peak - fixed) / 1e3 / recipe.envs,
    )


def _physics_rate(trainer: Trainer) -> float:
    """The engine's steps within one more iteration, so that it has the contacts of a real training."""
    engine = trainer.environment.engine
    step, spent = engine.step, list[float]()

    def now() -> float:
        if engine.device.type == "cuda":
            torch.cuda.synchronize(engine.device)
        return time.perf_counter()

    def timed_step(*arguments: Any) -> Any:
        began, state = now(), step(*arguments)
        spent.append(now() - began)
        return state

    engine.step, trainer.collector.graphs, before = timed_step, Graphs(), trainer.steps
    trainer.iterate()
    return (trainer.steps - before) / sum(spent)


def _memory_in_use(device: torch.device) -> int:
    if device.type != "cuda":
        return int(psutil.Process().memory_info().rss)
    free, total = torch.cuda.mem_get_info(device)  # torch's own count would miss the engine's arrays
    return total - free


def _peak_memory(work: Callable[[], None], device: torch.device) -> int:
    if device.type == "cuda":  # its allocators keep what they have taken
        work()
        return _memory_in_use(device)
    done, peak = threading.Event(), [0]

    def watch() -> None:
        while not done.wait(POLL_SECONDS):
            peak[0] = max(peak[0], _memory_in_use(device))

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        work()
    finally:
        done.set()
        watcher.join()
    return max(peak[0], _memory_in_use(device))
