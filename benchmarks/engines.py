"""What our wrapper adds to each engine's bare stepping.

    python benchmarks/engines.py [--engines mujoco warp genesis light] [--worlds N] [--device cuda]

The wrapper is `Engine.step`: it hands over the controls, steps, looks for worlds that blew up and gathers the state.
Bare stepping is the library's own call. Both start from the same state, in turn, as a shipped policy drives the robot.
"""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import tyro
from torch import Tensor

from robotrl.assess.stage import Player, robot_for, task_for
from robotrl.engines import choose, installed
from robotrl.runtime.policy import Policy

SETTLING_STEPS = 5


@dataclass(frozen=True)
class Settings:
    engines: tuple[str, ...] = installed("multirotor")
    worlds: int = 1024
    steps: int = 30
    device: str = "cpu"


def bare_step(engine: Any, controls: Tensor) -> Callable[[], object]:
    """A control step with nothing round it. The engine still holds the last controls that it was given."""
    if engine.name == "mujoco":
        return lambda: engine.batch.step(nstep=engine.substeps)
    if engine.name == "warp":
        import warp

        return lambda: warp.capture_launch(engine._graph)
    if engine.name == "genesis":
        return lambda: [engine.solver.substep(0) for _ in range(engine.substeps)]
    speeds = engine._speeds_for(controls).unbind()
    return lambda: [engine._advance(speed) for speed in speeds]


def seconds(call: Callable[[], object], device: torch.device) -> float:
    wait = torch.cuda.synchronize if device.type == "cuda" else lambda: None
    wait()
    began = time.perf_counter()
    call()
    wait()
    return time.perf_counter() - began


def measure(name: str, settings: Settings) -> str:
    policy = Policy("crazyflie-hover" if name == "light" else "go2-walk")
    task, robot = task_for(policy), robot_for(policy, None)
    worlds = settings.worlds
    environment: Any = task.simulate(robot, worlds, 0, None, *choose(name, settings.device))
    engine, times = environment.engine, []
    wrapped = engine.step

    def timed(controls: Tensor) -> Any:
        start = {key: tensor.clone() for key, tensor in engine.tensors().items()}

        def rewound(call: Callable[[], object]) -> float:
            spent = seconds(call, engine.device)
            for key, tensor in engine.tensors().items():
                tensor.copy_(start[key])
            return spent

        calls = lambda: wrapped(controls), bare_step(engine, controls)
        rewound(calls[0])  # which leaves this step's controls in the engine
        order = 1 if len(times) % 2 else -1
        times.append([rewound(call) for call in calls[::order]][::order])
        return wrapped(controls)

    player, step = Player(policy, robot, task), environment.reset()
    engine.step = timed
    for _ in range(SETTLING_STEPS + settings.steps):
        step = environment.step(player(step))
    times = times[SETTLING_STEPS:]
    low, median, high = statistics.quantiles([ours / bare - 1 for ours, bare in times])
    rate = worlds / statistics.median(bare for _, bare in times)
    return f"| {name} | {robot.name} | {worlds} | {rate:,.0f} | {median:.1%} | {low:.1%} to {high:.1%} |"


if __name__ == "__main__":
    settings = tyro.cli(Settings, description=__doc__)
    print("| Engine | Robot | Worlds | Bare control steps/s | The wrapper adds | Quartiles |\n" + "|---" * 6 + "|")
    with torch.inference_mode():
        for name in settings.engines:
            print(measure(name, settings), flush=True)
