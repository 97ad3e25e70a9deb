"""A policy file as the teacher whose snapshots a training starts from."""

import sys

from robotrl.assess.stage import Player, robot_for
from robotrl.errors import InputError
from robotrl.learn.snapshots import TEACHER_WORLDS
from robotrl.learn.trainer import Trainer
from robotrl.runtime.policy import Policy


def take_snapshots(trainer: Trainer) -> None:
    """The teacher acts in the task that is being trained, with its randomisation."""
    recipe, robot, task = trainer.recipe, trainer.robot, trainer.task
    if trainer.snapshots is None or recipe.snapshots is None:
        return
    policy = Policy(recipe.snapshots, simulated=True)
    robot_for(policy, str(robot.folder))  # refuses another robot's
    if policy.manifest.control_hz != task.control_hz:
        raise InputError(
            f"{policy.path} runs at {policy.manifest.control_hz:g} Hz, and {task.name} at {task.control_hz:g}"
        )
    seed = trainer.ranks.seed(recipe.seed, 1)
    stage = task.simulate(
        robot, TEACHER_WORLDS, seed, recipe.randomize, trainer.sim, trainer.device, recipe.max_contacts
    )
    kept = trainer.snapshots.take(stage, Player(policy, robot, task))
    if trainer.ranks.writes:
        until = f"the first {recipe.snapshot_share:.0%} of the training"
        print(f"Took {kept:,} snapshots of {recipe.snapshots}, for {until}", file=sys.stderr, flush=True)
