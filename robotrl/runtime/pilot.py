"""Who moves an arm that is being recorded: a leader arm, a policy, or the two by turns."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

import numpy as np

from robotrl.runtime.joints import Joints
from robotrl.runtime.manifest import Manifest
from robotrl.runtime.policy import Policy
from robotrl.runtime.profile import Profile
from robotrl.runtime.signals import Array, Signals
from robotrl.runtime.step import Reply

NEAR = 0.35  # radians between the two arms, in every joint but a gripper, for teleoperation to begin
CLOSING_SHARE = 0.5  # of the leader's travel, which is added or held back until the two arms agree
TREMOR = 0.005  # radians to either side that count as no travel
SPEED_SHARE = 0.7  # of a joint's top speed
LARGEST_LEAD = 0.2  # radians by which a step may start ahead of its joint, as a policy's may
HANDOVER_SECONDS = 0.2  # a time constant


class Hand(Protocol):
    position: Array | None


class Clutch:
    """Joins a follower to a leader that is elsewhere. It never moves by itself: the gap closes as the leader moves."""

    def __init__(self, target: Array, leader: Array) -> None:
        self._gap, self._travelled_to = target - leader, leader

    def target(self, leader: Array) -> Array:
        steady = np.clip(self._travelled_to, leader - TREMOR, leader + TREMOR)
        closing = CLOSING_SHARE * np.abs(steady - self._travelled_to)
        self._gap, self._travelled_to = self._gap - np.clip(self._gap, -closing, closing), steady
        return leader + self._gap


class Pilot(Policy):
    """It stands in for a policy, so every guard applies to it. Without a `policy`, it reads `inputs`."""

    def __init__(
        self,
        manifest: Manifest,
        inputs: Mapping[str, tuple[int, ...]],
        profile: Profile,
        policy: Policy | None = None,
    ) -> None:
        self.path, self.manifest, self.policy = policy.path if policy else Path("teleoperation"), manifest, policy
        self.inputs, self.outputs = dict(inputs), {"joint_pos_target": (len(manifest.joints),)}
        self.leader: Hand | None = None
        self._joints = joints = Joints(manifest, profile)
        self._largest_step = SPEED_SHARE * joints.max_speed / manifest.control_hz
        self._fading = math.exp(-1 / (manifest.control_hz * HANDOVER_SECONDS))
        self._must_be_near = ~np.isin(joints.names, manifest.grippers)
        self.reset()

    @property
    def has_begun(self) -> bool:
        """False while teleoperation waits for the leader to come near."""
        return self.policy is not None or self._clutch is not None

    @property
    def taken_over(self) -> bool:
        """The last step was the leader's, in a policy's place."""
        return self.policy is not None and self._clutch is not None

    def reset(self, batch: int = 1) -> None:
        self._target, self._lag = self._joints.default_pos, self._joints.zeros
        self._clutch: Clutch | None = None
        self._leader_is_wanted = False
        if self.policy is not None:
            self.policy.reset(batch)

    def bind(self) -> Signals:
        return self.policy.bind() if self.policy else {"joint_pos": self._joints.zeros[None].copy()}

    def hand_over(self, to_leader: bool) -> Reply:
        """From the next step. Any thread may ask."""
        if self.policy is None or self.leader is None:
            return Reply(False, "taking turns needs both --policy and --leader")
        self._leader_is_wanted = to_leader
        return Reply(True, "")

    def farthest(self) -> tuple[str, float] | None:
        """The joint in which the leader is farthest from the follower's target, and the radians that it must turn."""
        if self.leader is None or (leader := self.leader.position) is None:
            return None
        gaps = (self._target - leader) * self._must_be_near
        joint = int(np.abs(gaps).argmax())
        return self._joints.names[joint], float(gaps[joint])

    def step(self, signals: Mapping[str, Array]) -> Signals:
        leader, farthest = self.leader.position if self.leader else None, self.farthest()
        if self.policy is None and farthest is not None and abs(farthest[1]) <= NEAR:
            self._leader_is_wanted = True
        if self._leader_is_wanted and leader is not None:
            self._clutch = self._clutch or Clutch(self._target, leader)
            self._target = self._towards(self._clutch.target(leader), signals["joint_pos"][0])
        elif self.policy is not None:
            self._target = self._policys_target(self.policy, signals)
        return {"joint_pos_target": self._target[None]}

    def _towards(self, wanted: Array, measured: Array) -> Array:
        """A hand can be faster than the follower, and can close a gripper far past what it holds."""
        start = np.clip(self._target, measured - LARGEST_LEAD, measured + LARGEST_LEAD)
        return self._joints.clip(np.clip(wanted, start - self._largest_step, start + self._largest_step))

    def _policys_target(self, policy: Policy, signals: Mapping[str, Array]) -> Array:
        """After a takeover it starts afresh, from the measured pose. The leader's grip fades as its own builds up."""
        if resumes := self._clutch is not None:
            self._clutch = None
            policy.reset()
        wanted = policy.step(signals)["joint_pos_target"][0].astype(float)
        self._lag = self._target - wanted if resumes else self._lag * self._fading
        return wanted + self._lag
