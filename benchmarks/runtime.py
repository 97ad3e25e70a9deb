"""What the control loop costs, how well it keeps time, and whether it lasts. Prints one JSON object.

python benchmarks/runtime.py step                   a whole step beside a bare onnxruntime call
python benchmarks/runtime.py rate --seconds 600     lateness beside an empty loop's, and memory
python benchmarks/runtime.py watchdog               how soon after its threshold the watchdog sends the stop
python benchmarks/runtime.py endurance --hours 10   the gait at the start and the end of a simulated walk
"""

import argparse
import array
import functools
import json
import multiprocessing
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import psutil
from still_robot import StillRobot

from robotrl.drivers import open_driver
from robotrl.runtime.driver import Setup
from robotrl.runtime.loop import ControlLoop, ManualClock
from robotrl.runtime.policy import Policy
from robotrl.runtime.profile import Joint, Profile, Ramps, Thresholds, load_profile
from robotrl.runtime.step import State

WALK = (0.5, 0.0, 0.0)
GAIT_SECONDS = 20


def still_loop(policy: Policy, stops: Path, rewired: bool = False, max_lateness: float = 10.0) -> ControlLoop:
    """Running. A robot that never follows would trip the command guards, so they are wide; they cost the same."""
    manifest, offset = policy.manifest, 0.01 * rewired
    profile = Profile(
        "still",
        connection={"pose": manifest.default_joint_pos, "stops": str(stops)},
        joints={name: Joint(offset=offset) for name in manifest.joints},
        imu_rpy_deg=(0.0, 0.0, 90.0 * rewired),
        limits=Thresholds(max_age=10, max_lateness=max_lateness, torque_factor=100, max_jump=100, command_timeout=1e6),
        ramps=Ramps(rise=0.02),
    )
    loop = ControlLoop(policy, StillRobot(Setup.for_policy(policy, profile)))
    loop.steer(WALK)
    loop.start()
    for _ in range(10):
        loop.tick()
    require_running(loop)
    return loop


def require_running(loop: ControlLoop) -> None:
    if loop.state is not State.RUNNING:
        raise SystemExit(f"the loop is not running: {loop.fault}")


def step_cost(policy: Policy, stops: Path, rewired: bool, rounds: int = 100, calls: int = 100) -> dict[str, float]:
    """Short blocks of each in turn, so that both meet the same load."""
    with still_loop(policy, stops, rewired) as loop:
        signals = loop.tick().signals
        feed = {name: signals[name][None].astype(np.float32) for name in policy.inputs}
        feed |= {"state": policy.state.copy()} if policy.state.size else {}
        names = [port.name for port in policy.session.get_outputs()]
        bare, whole = [], []
        for _ in range(rounds):
            bare += durations(functools.partial(policy.session.run, names, feed), calls)
            whole += durations(loop.tick, calls)
        require_running(loop)
    bare_us, step_us = 1e6 * statistics.median(bare), 1e6 * statistics.median(whole)
    return {"bare_us": bare_us, "step_us": step_us, "ratio": step_us / bare_us}


def durations(call: Callable[[], object], count: int) -> list[float]:
    marks = [time.perf_counter()]
    for _ in range(count):
        call()
        marks.append(time.perf_counter())
    return np.diff(marks).tolist()


def empty_loop(period: float, seconds: float) -> float:
    origin, lateness = time.monotonic(), array.array("d")
    for count in range(1, round(seconds / period)):
        time.sleep(max(origin + count * period - time.monotonic(), 0))
        lateness.append(time.monotonic() - origin - count * period)
    return 1e3 * float(np.percentile(lateness, 99))


def rate(policy: Policy, stops: Path, seconds: float) -> dict[str, object]:
    """The empty loop runs meanwhile, in a process of its own."""
    memory, process = [], psutil.Process()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(time.monotonic).result()
        with still_loop(policy, stops) as loop:
            empty, began = pool.submit(empty_loop, loop.period, seconds), time.monotonic()
            for tenth in range(1, 11):
                end = began + seconds * tenth / 10
                loop.run(until=lambda end=end: time.monotonic() > end)  # type: ignore[misc]
                memory.append(round(process.memory_info().rss / 1e6, 1))
            require_running(loop)
            assert loop.watchdog is not None
            return loop.timing.summary() | {
                "empty_loop_p99_ms": empty.result(),
                "memory_mb_at_each_tenth": memory,
                "watchdog_memory_mb": psutil.Process(loop.watchdog.pid).memory_info().rss / 1e6,
            }


def watchdog_delay(policy: Policy, stops: Path, trials: int = 10) -> dict[str, float]:
    """The loop just ceases to tick, which is all that the watchdog can see of SIGSTOP."""
    delays, max_lateness = [], Thresholds().max_lateness
    for _ in range(trials):
        with still_loop(policy, stops, max_lateness=max_lateness) as loop:
            stops.write_text("")
            threshold = loop.tick().time + loop.period + max_lateness
            time.sleep(0.5)
            delays.append(1e3 * (float(stops.read_text().split()[0]) - threshold))
    return {"median_ms": statistics.median(delays), "max_ms": max(delays), "period_ms": 1e3 * loop.period}


def gait(loop: ControlLoop, clock: ManualClock, seconds: float) -> dict[str, float]:
    simulator, twists, heights, poses = loop.driver.simulator, [], [], []  # type: ignore[attr-defined]
    for _ in range(round(seconds / loop.period)):
        clock.advance(loop.period)
        loop.steer(WALK)
        poses.append(loop.tick().signals["joint_pos"])
        twists.append(simulator.twist)
        heights.append(simulator.base_pos[2])
    require_running(loop)
    spectrum = np.abs(np.fft.rfft(poses - np.mean(poses, axis=0), axis=0)).sum(axis=1)
    return {
        "speed": float(np.mean(twists, axis=0)[0]),
        "height": float(np.mean(heights)),
        "joint_swing": float(np.std(poses, axis=0).mean()),
        "stride_hz": float(spectrum.argmax() / seconds),
    }


def endurance(policy: Policy, hours: float) -> dict[str, object]:
    clock = ManualClock()
    with ControlLoop(policy, open_driver(Setup.for_policy(policy, load_profile("sim"), clock))) as loop:
        loop.start()
        gait(loop, clock, 5)
        first = last = gait(loop, clock, GAIT_SECONDS)
        memory = psutil.Process().memory_info().rss
        while clock.now < 3600 * hours:
            last = gait(loop, clock, GAIT_SECONDS)
        growth = (psutil.Process().memory_info().rss - memory) / 1e6
    change = max(abs(last[name] / first[name] - 1) for name in first)
    return {"hours": clock.now / 3600, "first": first, "last": last, "largest_change": change, "growth_mb": growth}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("mode", choices=["step", "rate", "watchdog", "endurance"])
    parser.add_argument("--policy", default="go2-walk")
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--hours", type=float, default=10)
    arguments = parser.parse_args()
    policy = Policy(arguments.policy)
    with tempfile.TemporaryDirectory() as folder:
        stops = Path(folder) / "stops"
        modes = {
            "step": lambda: {"plain": step_cost(policy, stops, False), "rewired": step_cost(policy, stops, True)},
            "rate": lambda: rate(policy, stops, arguments.seconds),
            "watchdog": lambda: watchdog_delay(policy, stops),
            "endurance": lambda: endurance(policy, arguments.hours),
        }
        print(json.dumps(modes[arguments.mode](), indent=2))


if __name__ == "__main__":
    main()
