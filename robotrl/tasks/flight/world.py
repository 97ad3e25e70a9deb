"""The true state of every multirotor, as tasks read it."""

import torch
from torch import Tensor

from robotrl.engines.protocol import State
from robotrl.networks.rotations import Rotations
from robotrl.robots.description import Robot, craft_of
from robotrl.runtime.manifest import GRAVITY
from robotrl.tasks.flight import paths

FLOWN_HEIGHT = 0.1  # metres above the ground, after which touching it is a crash
# A rough recipe for flying, whose errors are `aim`.
SPEED_RATE, TILT_RATE = 4.5, 12.0  # per second
LARGEST_PULL = 0.45  # in g, along each axis
LOOKAHEAD = 0.04  # seconds, of the body rates
RATE_UNIT = 6.0  # rad/s that count as much as 1 g


def columns(worlds: int, *shape: int, device: torch.device) -> Tensor:
    """Zeros [worlds, *shape] with the worlds innermost in memory, along which torch then works fastest."""
    return torch.zeros(*shape, worlds, device=device).movedim(-1, 0)


class FlightWorld:
    """Vectors are in the world's frame. Those named in `CARRIED` last from step to step, and change only in place."""

    CARRIED: tuple[str, ...] = (
        *("age", "clock", "centre", "path", "leash", "flown", "action"),
        *("drift", "drift_rate", "wind", "strength", "hidden"),
    )
    state: State

    def __init__(self, robot: Robot, worlds: int, control_hz: float, device: torch.device) -> None:
        self.robot, self.craft, self.control_hz = robot, craft_of(robot), control_hz
        body, propulsion = self.craft.body, self.craft.propulsion
        self.progress = 1.0  # of the training
        self.age, self.clock = torch.zeros(2, worlds, device=device)  # in steps; and the path's own seconds
        self.leash = torch.zeros(worlds, device=device)  # the distance from the goal at which it has strayed
        self.flown = torch.zeros(worlds, dtype=torch.bool, device=device)
        self.centre, self.drift, self.drift_rate, self.wind = (columns(worlds, 3, device=device) for _ in range(4))
        self.path = columns(worlds, 3, paths.WAVES, 3, device=device)
        self.action = columns(worlds, 4, device=device)
        self.strength = columns(worlds, self.craft.rotors, device=device)  # of each rotor, for this mass
        self.hidden = columns(worlds, 3, device=device)  # the lag, the delay and the rate loop's gain
        self.goal = self.goal_vel = self.goal_acc = self.goal_jerk = columns(worlds, 3, device=device)

        lean, units = TILT_RATE / RATE_UNIT, [[body.weight], *[[RATE_UNIT / LOOKAHEAD]] * 3]
        self._effect = torch.tensor(self.craft.effect * propulsion.max_thrust / units).float().to(device)
        self._wanted = torch.tensor([[0, 0, 1], [0, -lean, 0], [lean, 0, 0], [0, 0, 0]], device=device)
        self._drag = propulsion.drag / body.mass
        self._matrix = Rotations().matrix_table.T.contiguous().to(device)

    def move_goal(self, ramp_seconds: float) -> None:
        """The path gathers speed smoothly over `ramp_seconds`."""
        rate: Tensor | float = 1.0
        if ramp_seconds:
            share = (self.age / (ramp_seconds * self.control_hz)).clamp(max=1)
            rate = share * share * (3 - 2 * share)
        # The clock is kept half a step ahead, which sums its rate by the trapezoid rule.
        now = self.clock + (self.age > 0) * rate / (2 * self.control_hz)
        self.clock.copy_(now + rate / (2 * self.control_hz))
        offset, velocity, self.goal_acc, self.goal_jerk = paths.follow(self.path, now[:, None, None])
        self.goal, self.goal_vel = self.centre + offset, (velocity.T * rate).T

    def update(self, state: State, action: Tensor, reach: float, approach_rate: float) -> None:
        assert state.rotor_speed is not None
        self.state, quat = state, state.base_quat.T
        self.action_change = action - self.action
        self.action.copy_(action)
        self.drift.add_(self.drift_rate, alpha=1 / self.control_hz)
        self._turn = (self._matrix @ (quat[:, None] * quat).flatten(0, 1)).view(3, 3, -1)
        self.up = self._turn[2].T  # the world's z, in the body's frame
        self.thrust_axis = self._turn[:, 2].T  # the body's z, in the world's frame
        self.height = state.base_pos[:, 2] - self.craft.standing_height
        self.flown |= self.height > FLOWN_HEIGHT

        way = self.goal - state.base_pos - self.drift  # as the estimate has it, since no policy can know of a drift
        self.distance = way.square().sum(dim=1).sqrt()
        self.way = way * (reach / self.distance.clamp(min=reach))[:, None]
        # What the velocity lacks of the one that closes on the goal.
        self.miss = torch.add(self.goal_vel - state.base_vel - self.drift_rate, self.way, alpha=approach_rate)
        self.miss_speed = self.miss.square().sum(dim=1).sqrt()

        # What the thrust and the body rates lack of those that would make up the `miss`.
        self.effect = (self._effect @ (state.rotor_speed.square() * self.strength).T).T
        pull = torch.add(self.goal_acc, self.miss, alpha=SPEED_RATE).add_(state.base_vel - self.wind, alpha=self._drag)
        pull.div_(GRAVITY).clamp_(-LARGEST_PULL, LARGEST_PULL)
        pull[:, 2] += 1
        self.aim = (self._wanted @ self.seen(pull).T).T - self.effect
        self.aim[:, 1:].sub_(state.base_gyro, alpha=1 / RATE_UNIT)

    def seen(self, *vectors: Tensor) -> Tensor:
        """In the body's frame, end to end."""
        stacked = torch.stack([vector.T for vector in vectors])
        return (stacked[:, :, None] * self._turn).sum(dim=1).flatten(0, 1).T
