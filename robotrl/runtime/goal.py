"""Where the user wants a hand or a drone to be."""

import math

import numpy as np

from robotrl.errors import InputError
from robotrl.runtime.places import Box, Numbers, unusable
from robotrl.runtime.policy import Policy
from robotrl.runtime.profile import Flight, Profile
from robotrl.runtime.signals import Array, Signals
from robotrl.runtime.step import Fault, Reply

LONGEST_LOOKAHEAD = 0.1  # seconds for which a moving goal is carried on between two messages
TOP_SPEED = 3.0  # m/s along each axis, where the policy file states none


class Goal:
    """A position lasts until the next one, and a velocity falls to zero unless it is repeated.

    One that cannot be used is a fault until another replaces it. Any thread may set them.
    """

    def __init__(self, policy: Policy, profile: Profile, box: Box | None = None) -> None:
        flies, self._wanted = policy.manifest.multirotor is not None, "goal_pos" in policy.inputs
        self._reads_velocity = "goal_vel" in policy.inputs
        # Where a goal may lie; None for a policy that takes none.
        box = box or (_within_fence(profile.flight) if flies else None)
        self.box = box or (Box.trained(policy, "goal_pos") if self._wanted else None)
        if self._wanted and self.box is None:
            raise InputError(f"{policy.path} does not say which three ranges of goal_pos it was trained on")
        self._speeds = Box.trained(policy, "goal_vel") or Box(np.full(3, -TOP_SPEED), np.full(3, TOP_SPEED), "")
        self._margin = 0.0 if flies else profile.limits.goal_margin
        self._timeout, self._frame = profile.limits.command_timeout, profile.frame_for(policy.manifest.kind)
        self._required = self._wanted and box is None  # without one, a drone hovers and a wheeled robot stands
        self._still = np.zeros(3)
        self.forget()

    def forget(self) -> None:
        self._position: tuple[Array, float] | None = None
        self._velocity: tuple[Array, float] = (self._still, -math.inf)
        self._position_problem = self._velocity_problem = ""

    @property
    def position(self) -> Array | None:
        return None if self._position is None else self._position[0]

    @property
    def fault(self) -> Fault | None:
        if problem := self._position_problem or self._velocity_problem:
            return Fault("invalid_goal", problem)
        if self._required and self._position is None:
            return Fault("missing_signal", "no goal_pos has been given")
        return None

    def set_position(self, position: Numbers, frame: str, now: float) -> Reply:
        if self.box is None:
            return Reply(False, "this policy takes no goal")
        goal = np.array(position, float)
        problem = unusable("the goal", goal, 3, frame, self._frame)
        problem = problem or self.box.excess("the goal", goal, self._margin + 1e-9)
        if not problem:
            self._position = self.box.clip(goal), now
        self._position_problem = problem
        return Reply(not problem, problem)

    def set_velocity(self, velocity: Numbers, frame: str, now: float) -> Reply:
        if not self._reads_velocity:
            return Reply(False, "this policy takes no goal velocity")
        wanted = np.array(velocity, float)
        self._velocity_problem = problem = unusable("the goal's velocity", wanted, 3, frame, self._frame)
        self._velocity = (self._still if problem else self._speeds.clip(wanted), now)
        return Reply(not problem, problem)

    def add_to(self, signals: Signals, now: float) -> None:
        if self.box is None and not self._reads_velocity:
            return
        (velocity, asked_at), newest = self._velocity, self._position
        if not abs(now - asked_at) <= self._timeout:
            velocity, self._velocity_problem = self._still, ""
        if newest is not None and self.box is not None:
            position, set_at = newest
            ahead = position + velocity * min(max(now - set_at, 0.0), LONGEST_LOOKAHEAD)
            signals["goal_pos"] = self.box.clip(ahead)
            velocity = np.where(signals["goal_pos"] == ahead, velocity, 0.0)
        if self._reads_velocity:
            signals["goal_vel"] = velocity


def _within_fence(flight: Flight) -> Box:
    fence = flight.fence
    low = np.array([fence.x[0] + fence.margin, fence.y[0] + fence.margin, flight.lowest_goal])
    high = np.array([fence.x[1], fence.y[1], fence.ceiling]) - fence.margin
    if (low > high).any():
        raise InputError(f"flight.fence leaves no room for a goal along {'xyz'[int((low > high).argmax())]}")
    return Box(low, high, "the fence less its margin")
