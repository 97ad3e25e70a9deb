"""How fast multirotors simulate and train, and how exact the light engine is. Use an idle machine.

python benchmarks/flight.py [--l2f PYTHON]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import mujoco
import numpy as np
import torch
from mujoco.batch import Batch
from timed_command import timed

from robotrl.engines import make_engine
from robotrl.engines.protocol import Engine, Pose, Rows
from robotrl.robots.description import craft_of, load_robot
from robotrl.robots.scene import Scene, training_scene

ROBOT = load_robot("crazyflie")
CRAFT = craft_of(ROBOT)
HOVER = torch.tensor(CRAFT.hover_thrusts).float()
CONTROL_HZ, TIMESTEP, SUBSTEPS = 50, 0.01, 2  # as in training
HEIGHT = 1000.0  # so that nothing reaches the ground
UNEVEN = torch.tensor([1.22, 1.2, 1.18, 1.21])


def airborne(name: str, scene: Scene, worlds: int, height: float = HEIGHT) -> Engine:
    """Moving and turning."""
    engine, speed = make_engine(name, scene, worlds, CONTROL_HZ), (HOVER / CRAFT.propulsion.max_thrust).sqrt()
    parts = (0, 0, height), (1, 0, 0, 0), (0.5, -0.3, 0.2), (0.6, -0.4, 2.0), (), ()
    pose = Pose(*(torch.tensor([part] * worlds).float() for part in parts), rotor_speed=speed.expand(worlds, -1))
    engine.reset(Rows(torch.ones(worlds, dtype=torch.bool), sparse=False), pose)
    return engine


def calls_per_second(call: Callable[[], object]) -> float:
    """The best of five bursts."""
    best = 0.0
    for _ in range(5):
        began = time.perf_counter()
        for _ in range(20):
            call()
        best = max(best, 20 / (time.perf_counter() - began))
    return best


def speed(worlds: int) -> None:
    """MuJoCo is bare: it is given thrusts, and models no lag."""
    scene = training_scene(ROBOT, TIMESTEP)
    batch = Batch(scene.model, worlds, torch.get_num_threads())
    batch.bind("qpos")[:, 2] = HEIGHT
    controls = np.zeros((worlds, SUBSTEPS, scene.model.nu))
    controls[..., : CRAFT.rotors] = CRAFT.hover_thrusts
    engine, thrusts = airborne("light", scene, worlds), HOVER.repeat(worlds, SUBSTEPS, 1)
    bare = calls_per_second(lambda: batch.rollout(SUBSTEPS, controls, record=())) * worlds * SUBSTEPS
    with torch.inference_mode():
        light = calls_per_second(lambda: engine.step(thrusts)) * worlds * SUBSTEPS
    print(f"{worlds:6} worlds: light {light:12,.0f}   mujoco.batch {bare:10,.0f}   ratio {light / bare:.1f}")


def convergence() -> None:
    def end(name: str, scene: Scene) -> torch.Tensor:
        engine = airborne(name, scene, 1, height=2.0)
        return engine.step((HOVER * UNEVEN).expand(1, CONTROL_HZ * engine.substeps, -1)).base_pos[0]

    exact = training_scene(ROBOT, 0.0001)
    exact.model.opt.integrator = mujoco.mjtIntegrator.mjINT_RK4
    reference = end("mujoco", exact)
    for timestep in (0.02, 0.01, 0.005, 0.002):
        gap = (end("light", training_scene(ROBOT, timestep)) - reference).norm()
        print(f"{1000 * timestep:4g} ms: {1000 * gap:.3f} mm")


def training(task: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        figures = timed("train", ROBOT.name, task, "--out", f"{folder}/run")
    seconds = f"training {figures['seconds']:.1f} s, the whole command {figures['wall']:.1f} s"
    print(f"{task}: {figures['steps']:,} steps, {seconds}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--l2f", type=Path, help="the interpreter of an environment that has the l2f package")
    parser.add_argument("--train", nargs="*", default=["hover", "track"], help="the tasks to time")
    given = parser.parse_args()
    print(f"Physics steps of {TIMESTEP} s per second, with torch and MuJoCo on {torch.get_num_threads()} threads")
    for worlds in (1024, 4096, 16384):
        speed(worlds)
    if given.l2f:
        sys.stdout.flush()
        subprocess.run([given.l2f, Path(__file__).with_name("flight_l2f.py")], check=True)
    print("After a second of open-loop flight, from MuJoCo's RK4 at 0.1 ms")
    convergence()
    for task in given.train:
        training(task)


if __name__ == "__main__":
    main()
