"""How well a policy file follows velocity commands, under conditions that a real robot meets."""

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import torch
from torch import Tensor

from robotrl.assess.stage import Stage, command_ranges
from robotrl.assess.tally import pooled, shared_out
from robotrl.engines.protocol import Engine
from robotrl.networks.gait import stepping
from robotrl.robots.description import Robot
from robotrl.robots.size import size_of
from robotrl.runtime.policy import Policy
from robotrl.settings import Checked, NonNegative, Positive, from_mapping
from robotrl.tasks.legged import LeggedTask
from robotrl.tasks.randomization import NO_RANDOMIZATION, Randomization
from robotrl.tasks.scaling import MASS, RATE, SPEED, scaled

VELOCITY_MARK = 0.12  # m/s, the length of the error in the plane
YAW_RATE_MARK = 0.15  # rad/s
PAYLOAD = 2.0  # kg
SHOVE = 0.5  # m/s
START_SECONDS = 1.0  # to get up to speed; not judged, except for falls
SHOVE_SECONDS = 3.0
EPISODE_SECONDS = 6.0
EVALUATION_SEED_OFFSET = 0x5EED  # so that seed 0 does not repeat the starts of training seed 0


@dataclass(frozen=True)
class Marks(Checked):
    """The Go2's, which `scaled` takes to another robot's size."""

    velocity: Annotated[Positive, SPEED] = VELOCITY_MARK
    yaw_rate: Annotated[Positive, RATE] = YAW_RATE_MARK


@dataclass(frozen=True)
class Demands(Marks):
    """The marks, and the payload and shove under which they must be met."""

    payload: Annotated[NonNegative, MASS] = PAYLOAD
    shove: Annotated[NonNegative, SPEED] = SHOVE


def demands_on(robot: Robot) -> Demands:
    """The Go2's, scaled to the robot, under what its robot.yaml gives as `marks`."""
    sized = scaled(Demands(), size_of(robot))
    return from_mapping(Demands, robot.marks, f"{robot.folder / 'robot.yaml'}, marks", sized)


@dataclass(frozen=True)
class Condition:
    friction: tuple[float, float] = (0.4, 1.0)
    payload: float = 0.0
    delay: float = 0.0
    shove: float = 0.0

    def randomization(self) -> Randomization:
        """The robot as its model has it, with the usual sensor noise."""
        usual = Randomization()
        noise = {name: value for name, value in vars(usual).items() if name.endswith("_noise")}
        payload, delay = (self.payload, self.payload), (self.delay, self.delay)
        return dataclasses.replace(
            NO_RANDOMIZATION, friction=self.friction, payload=payload, command_delay=delay, **noise
        )


CONDITIONS = {
    "slippery": Condition(friction=(0.4, 0.4)),
    "grippy": Condition(friction=(1.0, 1.0)),
    "payload": Condition(payload=PAYLOAD),
    "delay": Condition(delay=0.02),
    "shove": Condition(shove=SHOVE),
    "combined": Condition(payload=PAYLOAD, delay=0.02, shove=SHOVE),
}


def trial_commands(ranges: Sequence[tuple[float, float]], count: int, generator: torch.Generator) -> Tensor:
    """Zero, each end of each axis and each corner of the range; then random commands within it."""
    ends = [[end * (axis == other) for other in range(3)] for axis in range(3) for end in reversed(ranges[axis])]
    fixed = torch.tensor([ends[0], [0, 0, 0], *ends[1:], *itertools.product(*ranges)], dtype=torch.float32)
    low, high = torch.tensor(ranges, dtype=torch.float32).T
    return torch.cat([fixed, low + (high - low) * torch.rand(count, 3, generator=generator)])[:count]


def evaluate_policy(
    policy: Policy,
    task: LeggedTask,
    engine_of: Callable[[int], Engine],
    episodes: int,
    seed: int,
    conditions: Sequence[str],
) -> dict[str, Any]:
    """The episodes are shared evenly among the conditions. `engine_of` gives an engine with that many worlds."""
    generator, ranges = torch.Generator().manual_seed(seed), command_ranges(policy, task)
    results = {}
    for index, (name, count) in enumerate(shared_out(episodes, conditions)):
        commands, own_seed = trial_commands(ranges, count, generator), seed + EVALUATION_SEED_OFFSET * (index + 1)
        engine = engine_of(count)
        robot, usual = engine.scene.robot, CONDITIONS[name]
        demands = demands_on(robot)
        condition = dataclasses.replace(
            usual, payload=usual.payload and demands.payload, shove=usual.shove and demands.shove
        )
        if "command_delay" in robot.randomize:  # its own shortest and longest
            delays = vars(task.randomization_for(robot))["command_delay"]
            condition = dataclasses.replace(condition, delay=delays[condition.delay > 0])
        results[name] = _run(Stage(policy, task, engine, condition.randomization(), commands, own_seed), condition)
    marks = Marks(demands.velocity, demands.yaw_rate)
    return _summary(pooled(results), marks) | {
        "marks": dataclasses.asdict(marks),
        "payload": demands.payload,
        "shove": demands.shove,
        "conditions": {name: _summary(result, marks) for name, result in results.items()},
    }


def _run(stage: Stage, condition: Condition) -> dict[str, Tensor]:
    world, engine = stage.world, stage.environment.engine
    second, start, shove, end = (
        round(s * world.control_hz) for s in (1, START_SECONDS, SHOVE_SECONDS, EPISODE_SECONDS)
    )
    recorded: dict[str, list[Tensor]] = defaultdict(list)
    for count in range(end):
        if count == shove:
            friction = engine.contact_friction().cpu()
            stage.environment.shove(torch.full_like(world.age, condition.shove))
        step = stage.step()
        state = world.state
        for name, values in {
            "fell": step.failed,
            "error": world.base_twist - stage.commands,
            "torque": state.joint_torque / world.max_torque,
            "speed": state.joint_vel / world.max_speed,
            "foot_height": world.foot_height,
        }.items():
            recorded[name].append(values.cpu().clone())
    engine.check()
    trace = {name: torch.stack(values) for name, values in recorded.items()}

    means = trace["error"][start:].unfold(0, second, 1).mean(dim=-1)  # every one-second window, by its first step
    velocity, yaw_rate = means[..., :2].norm(dim=-1), means[..., 2].abs()
    # A window that opens before the shove and closes after it can end before any robot could have answered.
    opens = torch.arange(len(means)) + start
    judged = ~((opens < shove) & (opens + second > shove) & (condition.shove > 0))
    walking = (stepping(world.eased)[:, 0].cpu() > 0) & (not world.skid.rolls)
    return {
        "fell": trace["fell"].any(dim=0),
        "velocity": velocity[judged].amax(dim=0),
        "yaw_rate": yaw_rate[judged].amax(dim=0),
        "mean_velocity": velocity.mean(dim=0),
        "mean_yaw_rate": yaw_rate.mean(dim=0),
        "velocity_across_shove": velocity.amax(dim=0),
        "torque": trace["torque"][start:].abs().amax(dim=(0, 2)),
        "speed": trace["speed"][start:].abs().amax(dim=(0, 2)),
        "lift": trace["foot_height"][start:shove].amax(dim=0).amin(dim=1)[walking],
        "friction": friction,
    }


def _summary(result: dict[str, Tensor], marks: Marks) -> dict[str, Any]:
    def figure(name: str, reduce: Callable[[Tensor], Tensor]) -> float | None:
        return round(reduce(result[name]).item(), 4) if len(result[name]) else None

    def passing(marks: Marks) -> float:
        passed = ~result["fell"] & (result["velocity"] <= marks.velocity) & (result["yaw_rate"] <= marks.yaw_rate)
        return int(passed.sum()) / len(passed)

    return {
        "episodes": len(result["fell"]),
        "success_rate": passing(marks),
        "success_rate_at_unscaled_marks": passing(Marks()),
        "falls": int(result["fell"].sum()),
        "worst_velocity_error": figure("velocity", torch.max),
        "worst_yaw_rate_error": figure("yaw_rate", torch.max),
        "mean_velocity_error": figure("mean_velocity", torch.mean),
        "mean_yaw_rate_error": figure("mean_yaw_rate", torch.mean),
        "worst_velocity_error_across_shove": figure("velocity_across_shove", torch.max),
        "peak_torque_share": figure("torque", torch.max),
        "peak_speed_share": figure("speed", torch.max),
        "lowest_foot_lift": figure("lift", torch.min),
        "contact_friction": [figure("friction", torch.min), figure("friction", torch.max)],
    }


TABLE_HEADER = ("condition", "episodes", "passed", "falls", "worst m/s", "mean m/s", "worst rad/s", "mean rad/s")


def table_rows(figures: dict[str, Any]) -> list[tuple[str, ...]]:
    errors = ("worst_velocity_error", "mean_velocity_error", "worst_yaw_rate_error", "mean_yaw_rate_error")
    return [
        (
            name,
            str(row["episodes"]),
            f"{row['success_rate']:.1%}",
            str(row["falls"]),
            *(f"{row[key]:.3f}" for key in errors),
        )
        for name, row in (figures["conditions"] | {"all": figures}).items()
    ]


def remarks(figures: dict[str, Any]) -> list[str]:
    lift, across = figures["lowest_foot_lift"], figures["worst_velocity_error_across_shove"]
    torque, speed = figures["peak_torque_share"], figures["peak_speed_share"]
    marks, scaling = Marks(**figures.get("marks", {})), []
    if marks != Marks() or figures.get("payload") not in (None, PAYLOAD):
        scaling = [
            f"Those marks, the payload of {figures['payload']:g} kg and the shove of {figures['shove']:g} m/s are "
            f"this robot's. Within the Go2's {VELOCITY_MARK} m/s and {YAW_RATE_MARK} rad/s, "
            f"{figures['success_rate_at_unscaled_marks']:.1%} pass."
        ]
    return [
        f"To pass: no fall, and each one-second mean within {marks.velocity} m/s and {marks.yaw_rate} rad/s.",
        *scaling,
        f"Counting the seconds that straddle a shove too, the worst is {across:.3f} m/s.",
        f"Peak torque {torque:.0%} and peak joint speed {speed:.0%} of the motors' limits"
        + ("." if lift is None else f"; the lowest step clears {100 * lift:.1f} cm."),
    ]
