"""`robotrl bench`"""

import dataclasses
import multiprocessing
import os
import platform
import sys
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from typing import Annotated, Any

import torch

from robotrl.assess.speed import Speed, measure_speed
from robotrl.commands import Outcome
from robotrl.engines import choose, gpu_hint, installed
from robotrl.errors import InputError
from robotrl.learn.runs import versions
from robotrl.learn.trainer import Recipe
from robotrl.robots.description import GYM, Robot, load_robot
from robotrl.settings import Bounds, Checked, NonNegative
from robotrl.tasks import TASKS, find_task

HEADER = ("engine", "device", "worlds", "physics steps/s", "training steps/s", "peak MB", "kB a world")
MANY = 10  # times the default number of worlds


@dataclass(frozen=True)
class BenchSettings(Checked):
    robot: str = "go2"
    """A built-in name or a folder."""
    task: str | None = None
    """By default the first that fits the robot."""
    sim: tuple[str, ...] = ()
    """The engines; by default all that are installed."""
    envs: Annotated[tuple[int, ...], Bounds(2, 10_000_000)] = ()
    """The numbers of worlds; by default training's on that device, and ten times as many."""
    device: str | None = None
    """cpu, cuda or cuda:N; by default a GPU for each engine that can use one."""
    seconds: NonNegative = 5.0
    """Of training that is timed for each row, which is at least one iteration."""


def bench(settings: BenchSettings) -> Outcome:
    robot = load_robot(settings.robot)
    if robot.name == GYM:
        raise InputError("bench times robotrl's engines, which a Gymnasium environment does not use")
    places = [choose(sim, settings.device) for sim in dict.fromkeys(settings.sim) or installed(robot.kind)]
    rows = []
    for sim, device in places:
        default = _recipe(settings, robot, sim, str(device)).envs
        for worlds in settings.envs or (default, MANY * default):
            print(f"Timing {sim} on {device} with {worlds:,} worlds", file=sys.stderr, flush=True)
            rows.append({"sim": sim, "device": str(device), "envs": worlds} | _row(settings, sim, device, worlds))
    task, machine = _recipe(settings, robot, "mujoco", "cpu").task.name, _machine([device for _, device in places])
    used = {name: version for sim, _ in places for name, version in versions(sim).items()}
    figures = {"robot": robot.name, "task": task, "machine": machine, "versions": used, "rows": rows}
    lines = [f"{robot.name} {task} on {machine}", "", *_table(rows)]
    if hint := gpu_hint(None, settings.device, robot.kind):
        lines += ["", hint]
    return Outcome(figures, "\n".join(lines), status=int(all("error" in row for row in rows)))


def _recipe(settings: BenchSettings, robot: Robot, sim: str, device: str, **values: Any) -> Recipe:
    name = settings.task or next((name for name, task in TASKS.items() if task.kind == robot.kind), None)
    if name is None:
        raise InputError(f"no built-in task is for a {robot.kind} robot: name one with --task")
    task = find_task(name, settings.robot, named_by_user=True)()
    task.require_fit(robot)
    return Recipe.of(task, "train", robot, sim=sim, device=device, **values)


def _row(settings: BenchSettings, sim: str, device: torch.device, worlds: int) -> dict[str, Any]:
    """In a process of its own: memory is then counted from nothing, and running out of it costs just this row."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        try:
            return dataclasses.asdict(pool.submit(_measure, settings, sim, str(device), worlds).result())
        except BrokenProcessPool:
            return {"error": "its process died, perhaps for lack of memory"}
        except (InputError, MemoryError, RuntimeError) as error:
            return {"error": str(error).partition("\n")[0] or type(error).__name__}


def _measure(settings: BenchSettings, sim: str, device: str, worlds: int) -> Speed:
    robot = load_robot(settings.robot)
    endless = 10**15  # so that no schedule ends while it is timed
    return measure_speed(robot, _recipe(settings, robot, sim, device, envs=worlds, steps=endless), settings.seconds)


def _machine(devices: list[torch.device]) -> str:
    gpus = dict.fromkeys(torch.cuda.get_device_name(device) for device in devices if device.type == "cuda")
    threads = f"{torch.get_num_threads()} of {os.cpu_count()} {platform.machine()} threads"
    return " and ".join([*gpus, threads])


def _table(rows: list[dict[str, Any]]) -> list[str]:
    def line(sim: str, device: str, *cells: str) -> str:
        return f"{sim:9}{device:7}" + "".join(f"{c:>{len(h) + 2}}" for c, h in zip(cells, HEADER[2:], strict=False))

    lines = [line(*HEADER)]
    for row in rows:
        figures = [f"{row[field.name]:,.0f}" for field in dataclasses.fields(Speed) if field.name in row]
        error = f"  not measured: {row['error']}" if "error" in row else ""
        lines.append(line(row["sim"], row["device"], f"{row['envs']:,}", *figures) + error)
    return lines
