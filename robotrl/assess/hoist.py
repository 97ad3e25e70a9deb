"""A hoist and the person at its rope, for a simulated robot that only its policy keeps upright."""

import math

import mujoco
import numpy as np

from robotrl.robots.scene import Scene
from robotrl.runtime.driver import JointCommand
from robotrl.runtime.rotations import quat_from_rpy, rotation_matrix

CLEARANCE = 0.2  # of the standing height: room for straight legs and drooping toes
WINCH_SPEED = 0.4  # standing heights a second
RIGHTING_SECONDS = 0.3
STEADY_SECONDS = 0.2  # of unchanged targets, which show that a pose is being held
GLANCE_SECONDS = 0.02
HELD_INERTIA = 3e4  # times the robot's mass. Much more, and the solver stops before the feet's contacts have settled
UP = 2


class Hoist:
    """Like a person, it goes by what the robot does, since no robot's protocol tells it more.

    It holds the base upright, and in the air until the motors keep a pose. It then lowers the robot until the legs
    bear its weight, and steadies it. When the targets move again it lets go, and **exerts no force at all**, even in a
    fall, until the gains change.
    """

    def __init__(self, scene: Scene, data: mujoco.MjData) -> None:
        self._model, self._data, self._standing = scene.model, data, scene.robot.standing_height
        self._pos, self._quat = np.split(data.qpos[scene.base_qpos :][:7], [3])
        self._velocity = data.qvel[scene.base_dof :][:6]
        self._armature = scene.model.dof_armature[scene.base_dof :][:6]
        self._own_armature = self._armature.copy()
        self._held_armature = HELD_INERTIA * scene.model.body_subtreemass[scene.base_body]
        self._last: JointCommand | None = None
        self._moved_at, self._posing = 0.0, False
        self.slack, self.landed = True, False

    def __str__(self) -> str:
        return "slack" if self.slack else "steadying" if self.landed else "lowering" if self._posing else "hanging"

    def reset(self, hanging: bool) -> None:
        """For a robot that has just been put on its feet."""
        self._pos[UP] += hanging * CLEARANCE * self._standing
        self._last = None
        self.take_hold()
        if not hanging:
            self._land()

    def take_hold(self) -> None:
        self._armature[:] = self._held_armature
        self._moved_at, self._posing, self.slack, self.landed = self._data.time, False, False, False

    def let_go(self) -> None:
        if not self.slack:
            self._armature[:], self.slack, self.landed = self._own_armature, True, False

    def watch(self, command: JointCommand) -> None:
        """Each command, as it reaches the motors."""
        last, self._last, now = self._last or command, command, self._data.time
        if not command.kp.any() or not np.array_equal(command.kp, last.kp):
            self.take_hold()
        elif self.slack:
            return
        elif np.array_equal(command.position, last.position) and np.array_equal(command.velocity, last.velocity):
            self._posing |= now - self._moved_at >= STEADY_SECONDS
        elif self._posing and self.landed:
            self.let_go()
        else:
            self._moved_at, self._posing = now, False

    def integrate(self, steps: int) -> None:
        """In the place of `mj_step`."""
        glance = math.ceil(GLANCE_SECONDS / self._model.opt.timestep)
        while steps and not self.slack:
            self._pull()
            mujoco.mj_step(self._model, self._data, min(steps, glance))
            steps -= min(steps, glance)
        if steps:
            mujoco.mj_step(self._model, self._data, steps)

    def _land(self) -> None:
        self._armature[UP], self.landed = self._own_armature[UP], True

    def _pull(self) -> None:
        """A held base keeps whatever velocity it is given."""
        ahead, turn = rotation_matrix(self._quat)[:, 0], np.zeros(3)
        mujoco.mju_subQuat(turn, quat_from_rpy([0, 0, math.atan2(ahead[1], ahead[0])]), self._quat)
        self._velocity[:UP], self._velocity[3:] = 0, turn / RIGHTING_SECONDS
        if not self.landed:
            rise = self._standing * (1 + CLEARANCE * (not self._posing)) - self._pos[UP]
            fastest = WINCH_SPEED * self._standing
            self._velocity[UP] = np.clip(rise / (2 * GLANCE_SECONDS), -fastest, fastest)
            if self._posing and abs(rise) < 1e-3 * self._standing:
                self._land()
