"""A wheeled robot's goal: a place on the floor, in any frame that its driver can find."""

import math
from collections.abc import Callable

import numpy as np

from robotrl.runtime.goal import Goal
from robotrl.runtime.guards import LARGEST_SIGNAL
from robotrl.runtime.places import Box, Numbers, unusable, wrong_frame
from robotrl.runtime.policy import Policy
from robotrl.runtime.profile import Profile
from robotrl.runtime.signals import Array
from robotrl.runtime.step import Reply
from robotrl.runtime.wheeled_driver import Placement

FLOOR = Box(np.array([-LARGEST_SIGNAL] * 2 + [0]), np.array([LARGEST_SIGNAL] * 2 + [0]), "the floor")


class Destination(Goal):
    """One on a map moves as the map is corrected. One in a frame on the robot stays where that was."""

    def __init__(self, policy: Policy, profile: Profile, locate: Callable[[str], Placement | str]) -> None:
        self._locate, self._farthest = locate, profile.driving.farthest_goal
        self._robot: Array | None = None
        super().__init__(policy, profile, FLOOR if "goal_pos" in policy.inputs else None)

    def forget(self) -> None:
        super().forget()
        self._given: tuple[Array, str, float] | None = None  # with its frame, and when

    def set_position(self, position: Numbers, frame: str, now: float) -> Reply:
        if self.box is None:
            return super().set_position(position, frame, now)
        goal = np.array(position, float)
        if problem := unusable("the goal", goal, 3, "", ""):
            self._given, self._position_problem = None, problem
        else:
            self._given = goal, frame, now
            self._settle()
        return Reply(not self._position_problem, self._position_problem)

    def follow(self, robot: Array) -> None:
        """Call it at every step, with the robot's position."""
        self._robot = robot
        if self._given is not None:
            self._settle()

    def _settle(self) -> None:
        assert self._given is not None
        goal, frame, given_at = self._given
        if wrong_frame("the goal", frame, self._frame):
            if isinstance(found := self._locate(frame), str):
                self._position_problem = f"the goal cannot be placed: {found}"
                return
            goal = found.of(goal)
            if not found.is_outer:
                self._given = goal, "", given_at
        distance = 0.0 if self._robot is None else math.dist(goal[:2], self._robot[:2])
        if distance <= self._farthest:
            self._position, self._position_problem = (FLOOR.clip(goal), given_at), ""
        else:
            self._position_problem = f"the goal is {distance:.4g} m away, beyond farthest_goal: {self._farthest:g}"
