"""What the tasks for an arm share."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import torch
from torch import Tensor
from tyro.conf import Suppress

from robotrl.engines.protocol import Engine
from robotrl.networks.arm import NEAR, Gaps, JointSteps, LastTarget, Lead
from robotrl.networks.locator import Locator
from robotrl.networks.observe import Observer, Term
from robotrl.networks.rotations import heading_features
from robotrl.networks.vision import Sight, Vision
from robotrl.robots.description import Robot
from robotrl.robots.symmetry import SCALAR, Mirror
from robotrl.settings import Bounds, NonNegative, Positive
from robotrl.tasks.arm.environment import ArmEnvironment
from robotrl.tasks.arm.randomization import ArmRandomization
from robotrl.tasks.arm.world import ArmWorld
from robotrl.tasks.dice import Dice
from robotrl.tasks.randomization import Variation
from robotrl.tasks.scaling import LENGTH, PACED_RATE, PACED_TIME
from robotrl.tasks.task import Ranges, Task

LOST_MARGIN = 0.1  # metres outside the workspace, for an arm of the SO-101's size
TABLE_MARGIN = 0.01  # metres for any arm, which must still reach a cube


@dataclass(frozen=True)
class ArmTask(Task):
    """An episode succeeds if, all through its last `hold_seconds`, `distance` is within `tolerance`."""

    kind: ClassVar[str] = "arm"
    randomization: ClassVar[Variation] = ArmRandomization()
    moves_gripper: ClassVar[bool] = False

    control_hz: Annotated[float, Bounds(1, 10_000)] = 25.0
    episode_seconds: Annotated[Positive, PACED_TIME] = 6.0
    reward: Literal["dense", "sparse"] = "dense"
    """The sparse reward is 1 for a step at the goal, and otherwise 0."""
    tolerance: Annotated[Positive, LENGTH] = 0.02
    """Metres from the goal."""
    hold_seconds: Positive = 0.5
    joint_speed: Annotated[Positive, PACED_RATE] = 1.5
    """The fastest that the policy can move a target, in radians per second."""
    start_spread: NonNegative = 0.2
    """Radians from the default pose, at the start."""
    seen_by: str | None = None
    """A camera of the robot. `object_pos` then stands still while that cannot see the cube."""
    vision: Suppress[Vision] = Vision()  # `distill --camera` and `imitate` set it

    def environment(self, engine: Engine, randomization: ArmRandomization, seed: int) -> ArmEnvironment:
        return ArmEnvironment(self, engine, randomization, seed)

    def points(self) -> tuple[str, ...]:
        """The signals that give places, in the order in which they matter."""
        return ("object_pos", "goal_pos") if self._is_told_of_cube or self.vision.locates else ("goal_pos",)

    def observe(self, robot: Robot) -> Observer:
        sight: list[Term] = [Sight(self.vision)] if self.vision.signals else []
        sight += [Locator(robot, self.vision)] if self.vision.locates else []
        terms = [*sight, LastTarget(robot), Lead(robot), Gaps(robot, self.points())]
        return Observer([], terms, history=1, estimate=Mirror())

    def act(self, robot: Robot) -> JointSteps:
        held = () if self.moves_gripper or robot.gripper is None else (robot.gripper,)
        return JointSteps(robot, self.joint_speed / self.control_hz, held)

    def trained_ranges(self, robot: Robot) -> dict[str, Ranges]:
        return {"goal_pos": self.goal_range(robot)} | ({"object_pos": robot.workspace} if self._is_told_of_cube else {})

    @property
    def _is_told_of_cube(self) -> bool:
        return self.has_cube and not self.vision.signals

    def goal_range(self, robot: Robot) -> Ranges:
        """Clear of the table."""
        x, y, (low, high) = robot.workspace
        return x, y, (low + 0.35 * (high - low), high)

    def places(self, robot: Robot, dice: Dice, cube_size: Tensor) -> tuple[Tensor, Tensor]:
        """The cube on the table, and the goal."""
        rows = len(cube_size)
        cube = torch.column_stack([dice.inside(robot.workspace[:2], rows), cube_size / 2])
        return cube, dice.inside(self.goal_range(robot), rows)

    def distance(self, world: ArmWorld) -> Tensor:
        return ((world.cube_pos if self.has_cube else world.hand.pos) - world.goal).norm(dim=1)

    def shaping(self, world: ArmWorld) -> dict[str, Tensor]:
        """What the dense reward adds."""
        raise NotImplementedError

    def rewards(self, world: ArmWorld) -> dict[str, Tensor]:
        sparse = {"at_goal": world.at_goal.float()}
        if self.reward == "sparse":
            return sparse
        largest_step = self.joint_speed / self.control_hz * world.joint_unit
        costs = {
            "motion": -0.05 * (world.target_change / largest_step).square().sum(dim=1),
            "jitter": -0.03 * (world.target_jerk / largest_step).square().sum(dim=1),
            "table": -(1 - world.hand.pos[:, 2] / TABLE_MARGIN).clamp(0, 1),
        }
        return sparse | {"alive": torch.full_like(world.age, 0.5)} | self.shaping(world) | costs

    def failures(self, world: ArmWorld) -> dict[str, Tensor]:
        if not self.has_cube:
            return {}
        outside = [
            (world.cube_pos[:, axis] - (low + high) / 2).abs() > (high - low) / 2 + LOST_MARGIN * world.size.length
            for axis, (low, high) in enumerate(world.robot.workspace[:2])
        ]
        return {"lost": outside[0] | outside[1]}

    def privileged(self, world: ArmWorld) -> list[tuple[Tensor, Mirror]]:
        state, hand = world.state, world.hand
        parts = [state.joint_pos, state.joint_vel, world.target - state.joint_pos, hand.pos, world.hidden]
        gaps = [hand.seen(world.goal - hand.pos)]
        if state.cube_quat is not None:
            gaps = [hand.seen(world.cube_pos - world.grasp_pos), hand.seen(world.goal - world.cube_pos)]
            parts += [world.cube_pos, hand.seen(world.cube_vel), world.cube_size[:, None], hand.seen(hand.axes[..., 0])]
            parts += [heading_features(state.cube_quat, hand.axes[..., 2])]
        parts += [*gaps, *((gap / NEAR).tanh() for gap in gaps), *(gap.norm(dim=1, keepdim=True) for gap in gaps)]
        return [(part, SCALAR * part.shape[1]) for part in parts]


def closeness(distance: Tensor, width: float) -> Tensor:
    return 1 - (distance / width).tanh()
