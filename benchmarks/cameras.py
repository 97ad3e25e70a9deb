"""Simulated cameras: frames a second beside OSMesa, and how a camera student does beside its teacher.

    python benchmarks/cameras.py speed
    python benchmarks/cameras.py student [--student so101-push-camera --teacher so101-push]

Both need OSMesa, which is Debian's libosmesa6.
"""

import os

os.environ["MUJOCO_GL"] = "osmesa"

import dataclasses
import time
from collections.abc import Callable
from contextlib import closing

import mujoco
import numpy as np
import torch
import tyro

from robotrl.assess.episodes import play_episodes, score_episodes
from robotrl.assess.evaluation import EVALUATION_SEED_OFFSET
from robotrl.assess.stage import Player, robot_for, task_for
from robotrl.commands.eval import EvalSettings, evaluate
from robotrl.engines import CPU
from robotrl.engines.protocol import State
from robotrl.learn.machine import keep_freed_memory
from robotrl.robots.cameras import Camera
from robotrl.robots.cube import CUBE_SIZE
from robotrl.robots.description import Robot
from robotrl.robots.scene import full_scene
from robotrl.robots.scenery import FLOOR
from robotrl.runtime.images import image_signal
from robotrl.runtime.policy import Policy
from robotrl.tasks.cameras.rays import Raster
from robotrl.tasks.cameras.renderer import TABLE_COLOUR, Looks, Shot
from robotrl.tasks.cameras.solids import Solids

SIZE, WEBCAM = (48, 48), (180, 240)
ROUNDS = 5


class OpenGl:
    """MuJoCo's own renderer, on the same scene, with its headlight alone and so no shadows."""

    def __init__(self, robot: Robot, camera: Camera, size: tuple[int, int], samples: int) -> None:
        self.scene = full_scene(robot, cube=True)
        model, ahead = self.scene.model, camera.frame[:3, 2]
        model.vis.quality.offsamples, model.vis.global_.fovy = samples, camera.fovy_deg
        model.vis.global_.offheight, model.vis.global_.offwidth = size
        model.geom(FLOOR).rgba[:3], model.vis.headlight.ambient = TABLE_COLOUR, 0.4
        self.data, self.renderer, self.view = mujoco.MjData(model), mujoco.Renderer(model, *size), mujoco.MjvCamera()
        self.view.lookat, self.view.distance = camera.pos + ahead, 1
        self.view.azimuth, self.view.elevation = np.degrees([np.arctan2(ahead[1], ahead[0]), np.arcsin(ahead[2])])

    def frame(self, state: State, world: int, cube_size: float) -> np.ndarray:
        scene, cube = self.scene, self.scene.cube
        scene.place(self.data.qpos, state.joint_pos[world].numpy())
        self.data.qpos[cube.qpos :] = [*state.cube_pos[world].tolist(), *state.cube_quat[world].tolist()]
        scene.model.geom_size[cube.geom] = cube_size / 2
        mujoco.mj_kinematics(scene.model, self.data)
        self.renderer.update_scene(self.data, self.view)
        return self.renderer.render()

    def close(self) -> None:
        self.renderer.close()


@torch.inference_mode()
def speed(worlds: int = 256, seconds: float = 0.8) -> None:
    """From joint angles and the cube's pose to pictures, a second into `so101-push`. The best of five rounds."""
    keep_freed_memory()
    policy = Policy("so101-push")
    robot, task = robot_for(policy), task_for(policy)
    environment = task.simulate(robot, worlds, 0)
    for _ in zip(range(25), play_episodes(environment, Player(policy, robot, task)), strict=False):
        pass
    state, camera, solids = environment.world.state, robot.cameras["front"], Solids(robot)
    looks, frame = Looks.nominal(solids, worlds), torch.tensor(camera.frame).float().repeat(worlds, 1, 1)
    edge, half_height = (torch.full((worlds,), value) for value in (CUBE_SIZE, camera.half_height))

    def shot() -> Shot:
        return Shot(solids, solids(state.joint_pos, state.cube_pos, state.cube_quat)[0], edge, frame, half_height)

    def rate(draw: Callable[[], int]) -> float:
        began, frames = time.perf_counter(), 0
        while time.perf_counter() - began < seconds:
            frames += draw()
        return frames / (time.perf_counter() - began)

    def compare(label: str, ours: Callable[[], torch.Tensor], samples: int, depth: bool = False) -> None:
        with closing(OpenGl(robot, camera, SIZE, samples)) as opengl:
            if depth:
                opengl.renderer.enable_depth_rendering()
            theirs = lambda: len([opengl.frame(state, i, CUBE_SIZE) for i in range(0, worlds, 16)])  # noqa: E731
            rays, osmesa = np.max([(rate(lambda: len(ours())), rate(theirs)) for _ in range(ROUNDS)], axis=0)
        print(f"{label:28}{rays:10,.0f}{osmesa:10,.0f}{rays / osmesa:8.1f}")

    single, double = (Raster(SIZE, samples, True, CPU) for samples in (1, 2))
    print(f"{f'48 x 48, {torch.get_num_threads()} threads':28}{'rays':>10}{'OSMesa':>10}{'ratio':>8}")
    compare("depth", lambda: shot().depth(single), 0, depth=True)
    compare("colour, 1 sample a pixel", lambda: shot().image(single, looks), 0)
    compare("colour, 4 samples a pixel", lambda: shot().image(double, looks), 4)


def student(
    student: str = "so101-push-camera", teacher: str = "so101-push", episodes: int = 500, large_episodes: int = 100
) -> None:
    """Success in `eval`; and in fewer episodes from large frames, shrunk as on a robot, of both renderers."""
    for name in (teacher, student):
        for blind in (False, True):
            figures = evaluate(EvalSettings(name, episodes=episodes, blind=blind)).figures
            print(f"{name}{', blind' * blind}: {figures['success_rate']:.1%} of {episodes}", flush=True)
    policy = Policy(student)
    robot, task = robot_for(policy), task_for(policy)
    scene, name = full_scene(robot, cube=True), task.vision.camera
    environment = task.simulate(robot, large_episodes, EVALUATION_SEED_OFFSET, scene=scene)
    rig, world, raster = environment.rig, environment.world, Raster(WEBCAM, 1, True, CPU)

    def score(label: str, frames: Callable[[], np.ndarray]) -> None:
        def control(step):
            image = torch.from_numpy(image_signal(frames(), task.vision.size))
            return player(dataclasses.replace(step, signals=step.signals | {"image": image}))

        player = Player(policy, robot, task)
        rate = score_episodes(environment, control)["success_rate"]
        print(f"{student}, from {WEBCAM[1]} x {WEBCAM[0]} by {label}: {rate:.1%} of {large_episodes}", flush=True)

    score("rays", lambda: (255 * rig.shots[name].image(raster, rig.looks)).round().byte().permute(0, 2, 3, 1).numpy())
    with closing(OpenGl(robot, robot.cameras[name], WEBCAM, 0)) as opengl:
        score("OSMesa", lambda: np.stack([opengl.frame(world.state, *each) for each in enumerate(world.cube_size)]))


if __name__ == "__main__":
    tyro.extras.subcommand_cli_from_dict({"speed": speed, "student": student})
