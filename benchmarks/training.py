"""Training speed and quality beside bare physics and rsl_rl, all in one run. Use an idle machine.

pip install '.[bench]'
python benchmarks/training.py --model go2.xml
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
from mujoco.batch import Batch
from rsl_rl_peer import Peer

from robotrl.assess.evaluation import Condition
from robotrl.assess.stage import Stage, task_for
from robotrl.commands.eval import EvalSettings, evaluate
from robotrl.engines import make_engine
from robotrl.engines.mujoco import solver_model
from robotrl.learn.trainer import Recipe
from robotrl.robots.description import load_robot
from robotrl.robots.scene import training_scene
from robotrl.runtime.policy import Policy
from robotrl.tasks.dice import Dice

SHOWN = (
    "success_rate",
    "falls",
    "worst_velocity_error",
    "worst_yaw_rate_error",
    "mean_velocity_error",
    "mean_yaw_rate_error",
    "worst_velocity_error_across_shove",
    "peak_torque_share",
    "peak_speed_share",
    "lowest_foot_lift",
    "contact_friction",
)


def bare_steps_per_second(policy_file: Path, steps: int = 200) -> float:
    """`Batch.step` alone on the training model, with as many worlds and threads, replaying a trained gait."""
    policy = Policy(policy_file)
    task, worlds = task_for(policy), Recipe.envs
    scene = training_scene(load_robot("go2"), task.timestep)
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
        began = time.perf_counter()
        batch.step(nstep=task.substeps)
        seconds += time.perf_counter() - began
    return worlds * steps / seconds


def judge(policy: Path, model: Path | None, episodes: int = EvalSettings.episodes) -> dict[str, Any]:
    figures = evaluate(EvalSettings(str(policy), model=model, episodes=episodes)).figures
    return {name: figures[name] for name in SHOWN}


def ours(seed: int, out: Path, model: Path | None) -> dict[str, Any]:
    """The whole command is timed: starting Python, training, export and the report."""
    line = ["train", "go2", "walk", "--sim", "mujoco", "--seed", str(seed), "--out", str(out), "--json"]
    began = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "robotrl", *line], stdout=subprocess.PIPE)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - began
    if status or process.stdout is None:
        sys.exit(f"training seed {seed} failed")
    trained, bare = json.load(process.stdout), bare_steps_per_second(out)
    return {
        "seed": seed,
        "steps": trained["steps"],
        "command_seconds": seconds,
        "training_seconds": trained["seconds"],
        "peak_megabytes": usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3),
        "bare_steps_per_second": bare,
        "share_of_bare": trained["steps"] / seconds / bare,
        "share_of_bare_while_training": trained["steps_per_second"] / bare,
    } | judge(out, model)


def theirs(our_seconds: float, limit: float, worlds: int, out: Path, model: Path | None) -> list[dict[str, Any]]:
    """rsl_rl, judged after each multiple of our time until it passes. Its clock stops while it is judged."""
    peer = Peer(worlds, seed=0)
    results: list[dict[str, Any]] = []
    while len(results) < limit and not (results and results[-1]["success_rate"] == 1):
        peer.train_until((len(results) + 1) * our_seconds)
        peer.export(out)
        progress = {"steps": peer.steps, "seconds": peer.seconds, "multiple_of_our_time": peer.seconds / our_seconds}
        results.append(progress | judge(out, model))
        print("rsl_rl", json.dumps(results[-1]), file=sys.stderr)
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", type=Path, help="the maker's MJCF to judge on; by default our own full model")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--peer-limit", type=int, default=3, help="stop rsl_rl at this multiple of our time")
    parser.add_argument("--peer-worlds", type=int, default=1024)
    parser.add_argument("--keep", type=Path, help="a new folder in which to keep the runs")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, runs = given.keep or Path(scratch), []
        for seed in range(given.seeds):
            runs.append(ours(seed, folder / f"seed-{seed}", given.model))
            print("robotrl", json.dumps(runs[-1]), file=sys.stderr)
        our_seconds = statistics.median(run["command_seconds"] for run in runs)
        peer = theirs(our_seconds, given.peer_limit, given.peer_worlds, folder / "rsl_rl.onnx", given.model)
    print(json.dumps({"threads": torch.get_num_threads(), "robotrl": runs, "rsl_rl": peer}, indent=2))


if __name__ == "__main__":
    main()
