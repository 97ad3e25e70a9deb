"""Episodes of a motion. In training, most begin somewhere within it, and more of them shortly before it goes wrong."""

import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from robotrl.engines.protocol import Engine, Pose, Rows
from robotrl.networks.motion import FIRST_FRAME
from robotrl.tasks.episodes import Step
from robotrl.tasks.mimic.world import MimicWorld
from robotrl.tasks.randomization import Randomization
from robotrl.tasks.skill_environment import SkillEnvironment
from robotrl.tasks.starts import Start, StartBuffer, start_of

if TYPE_CHECKING:
    from robotrl.tasks.mimic.task import Mimic

BLAME_SECONDS = 0.8  # a failure is blamed on the frames this long before it
FAILURES_KEPT = 0.9  # from one rollout to the next
FEW_FAILURES = 10.0  # with fewer than these lately, starts are spread almost evenly


class MimicEnvironment(SkillEnvironment):
    task: "Mimic"
    world: MimicWorld
    cues = (FIRST_FRAME,)

    def __init__(self, task: "Mimic", engine: Engine, randomization: Randomization, seed: int) -> None:
        super().__init__(task, engine, randomization, seed)
        numbers = torch.arange(self.world.table.last + 1.0, device=self.device)[:, None]
        frame = self.world.table(numbers)
        quat = frame["inverse_quat"] * torch.tensor([1, -1, -1, -1], device=self.device)
        place = torch.nn.functional.pad(frame["height"], (2, 0))
        pose = Pose(place, quat, frame["root_vel"], frame["gyro"], frame["joint_pos"], frame["joint_vel"])
        # An episode's first observation comes a step after its pose.
        following = frame["following"]
        starts = start_of(pose, target=self.world.table(following)["target"], frame=following)
        self.reference_starts = StartBuffer(starts, len(numbers))
        self.reference_starts.add(starts)
        self.reference_starts.share.zero_()
        self.failures = torch.zeros(len(numbers), device=self.device)  # lately, at each frame
        self.from_the_top = torch.ones_like(self.ended)
        self.last_completed = torch.zeros_like(self.last_succeeded)  # of the episodes that began from the top

    def stagger(self) -> None:
        """At once, so that the first statistics are of the whole motion."""
        self.last_age.zero_()
        self.reference_starts.share.fill_(self.task.reference_start_share)

    def set_progress(self, share: float) -> None:
        reach, task = max(round(BLAME_SECONDS * self.task.control_hz), 1), self.task
        so_far = torch.nn.functional.pad(self.failures, (1, reach)).cumsum(0)
        blame = so_far[reach + 1 :] - so_far[1 : len(self.failures) + 1]
        blame = blame.clamp(min=0) / (blame.sum() + FEW_FAILURES * reach)
        self.reference_starts.weight.copy_((1 - task.failure_focus) / len(blame) + task.failure_focus * blame)
        self.failures *= FAILURES_KEPT

    def scores(self) -> dict[str, Tensor]:
        return {"success_rate": self.last_completed.mean(), "joint_error": self.world.joint_error.abs().mean()}

    def snapshot(self) -> Start:
        return super().snapshot() | {"frame": self.world.wanted.following}

    def tensors(self) -> dict[str, Tensor]:
        return {
            **super().tensors(),
            **{name: getattr(self, name) for name in ("failures", "from_the_top", "last_completed")},
            "reference_starts.weight": self.reference_starts.weight,
        }

    def _usual_start(self, rows: Rows) -> Start:
        from_the_top = super()._usual_start(rows) | {"frame": torch.zeros(rows.count, 1, device=self.device)}
        return self.reference_starts.mixed(from_the_top, self.dice)

    def _restart(self, rows: Rows) -> Start:
        start = super()._restart(rows)
        rows.put(self.world.first_frame, start["frame"])
        rows.put(self.from_the_top, start["frame"][:, 0] == 0)
        return start

    def _episode_steps(self) -> Tensor:
        return self.task.episode_steps - self.world.frame[:, 0]

    def _is_endless(self) -> bool:
        return super()._is_endless() and self.task.loop

    def _advance(self, commands: Mapping[str, Tensor], fresh: Tensor) -> Step:
        step, world = super()._advance(commands, fresh), self.world
        self.failures.index_add_(0, world.frame[:, 0].long(), (step.failed & ~self.ended).float())
        judged = self.from_the_top & (step.failed | step.timed_out)
        self.last_completed.copy_(torch.where(judged, self.last_succeeded, self.last_completed))
        return dataclasses.replace(step, signals=step.signals | {FIRST_FRAME: world.frame * fresh[:, None]})
