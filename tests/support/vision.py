"""Cameras with nothing left to chance, and a small policy that reads them."""

import dataclasses

import torch

from robotrl.learn.finetuning import FineTuner, FinetuneRecipe
from robotrl.learn.planners import Saved
from robotrl.networks.planner import Planner, PlannerSettings
from robotrl.networks.vision import Vision
from robotrl.robots.description import load_robot
from robotrl.tasks.arm.push import Push
from robotrl.tasks.arm.randomization import ArmRandomization
from robotrl.tasks.cameras.randomization import CameraRandomization

STEADY = CameraRandomization(
    **dict.fromkeys(("pos", "turn_deg", "colour", "table_colour", "light_slant", "tint", "blotches"), 0),
    **dict.fromkeys(("depth_noise", "depth_holes"), 0),
    zoom=(1, 1),
    delay=(0, 0),
    table_grey=(0.55, 0.55),
    ambient=(0.5, 0.5),
    exposure=(1, 1),
    noise=(0, 0),
)


def steady_pictures(robot, vision, worlds=2, **changes):
    """The environment and its signals, while the arm moves."""
    randomization = ArmRandomization(camera=dataclasses.replace(STEADY, **changes))
    environment = Push(vision=vision).simulate(robot, worlds, 0, randomization)
    environment.reset()
    for _ in range(2):
        step = environment.step({"joint_pos_target": environment.world.target + 0.1})
    return environment, step.signals


def tiny_camera_tuner(**where):
    """With a fixed camera and one that moves, drawn as on a GPU."""
    vision = Vision(("depth", "image_wrist"), size=(16, 16), channels=4, keypoints=4, locates=True)
    robot, task = load_robot("so101"), Push(episode_seconds=0.16, vision=vision, seen_by="front")
    settings = PlannerSettings(hidden=(16, 16), denoise_steps=2, chunk=2)
    torch.manual_seed(0)
    saved = Saved(robot, task, settings, Planner(task.observe(robot), task.act(robot), settings).state_dict())
    ppo = dataclasses.replace(FinetuneRecipe.ppo, critic_warmup=0, rollout_steps=3, minibatches=2, epochs=1)
    tuner = FineTuner(saved, FinetuneRecipe.of(task, "", **{"envs": 4, "ppo": ppo, "device": "cpu"} | where))
    for raster in tuner.environment.rig.rasters:
        raster.sparse = False
    return tuner
