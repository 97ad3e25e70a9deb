"""Snapshot RL: early in a training, episodes begin from states that a teacher has reached."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor

from robotrl.errors import InputError
from robotrl.tasks.episodes import Episodes, Step
from robotrl.tasks.starts import StartBuffer

CAPACITY = 16_384
TEACHER_WORLDS = 128
SHARE_OF_EPISODES = 0.8  # the others begin as usual, or the way from an ordinary start would not be learned
DOOMED_SECONDS = 1.0  # states this near to a teacher's failure are left out


class Snapshots:
    """Gives `environment` a buffer, which it draws from for the first `share` of the training."""

    def __init__(self, environment: Episodes, share: float) -> None:
        self.share, self._device = share, environment.device
        self.buffer = environment.starts = StartBuffer(environment.snapshot(), CAPACITY)

    def set_progress(self, done: float) -> None:
        self.buffer.share.fill_(SHARE_OF_EPISODES if done < self.share else 0.0)

    def tensors(self) -> dict[str, Tensor]:
        return self.buffer.tensors("snapshots")

    @torch.no_grad()
    def take(self, stage: Episodes, teacher: Callable[[Step], Mapping[str, Tensor]]) -> int:
        """From an episode's time of `teacher` in each world of `stage`, evenly. Returns how many were kept."""
        task, step = stage.task, stage.reset()
        doomed_steps, steps = round(DOOMED_SECONDS * task.control_hz), task.usual_steps
        stride = -(-steps * stage.worlds // CAPACITY)
        taken: dict[int, tuple[dict[str, Tensor], Tensor]] = {}
        for count in range(steps + doomed_steps):
            step = stage.step(teacher(step))
            if count < steps and count % stride == 0:
                taken[count] = {name: x.clone() for name, x in stage.snapshot().items()}, ~stage.ended
            for earlier in taken.keys() & range(count - doomed_steps, count):
                taken[earlier][1].logical_and_(~step.failed)
        for start, sound in taken.values():
            self.buffer.add({name: x.to(self._device) for name, x in start.items()}, sound.to(self._device))
        if not (kept := int(self.buffer.weight.sum())):
            raise InputError(f"the teacher fails at {task.name} within {DOOMED_SECONDS:g} s, so it leaves no snapshots")
        return kept
