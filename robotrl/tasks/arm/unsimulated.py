"""The task of a policy that was learned from a real arm's demonstrations."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, NoReturn

from robotrl.errors import InputError
from robotrl.robots.description import Robot
from robotrl.tasks.arm.task import ArmTask
from robotrl.tasks.task import Ranges


@dataclass(frozen=True)
class Unsimulated(ArmTask):
    name: ClassVar[str] = "none"
    simulated: ClassVar[bool] = False
    moves_gripper: ClassVar[bool] = True

    seen: dict[str, Ranges] = field(default_factory=dict)
    """The signals that give places, with the ranges that they had in the demonstrations."""

    def points(self) -> tuple[str, ...]:
        return tuple(self.seen)

    def trained_ranges(self, robot: Robot) -> dict[str, Ranges]:
        return self.seen

    def environment(self, engine: Any, randomization: Any, seed: int) -> NoReturn:
        raise InputError("this policy has no simulated task; if its demonstrations show one, give `imitate` --task")
