"""Each motor's limits, gains and losses, from what it must carry and what the file says of it."""

from collections.abc import Sequence

import mujoco
import numpy as np

from robotrl.robots.guessing.choices import Choices, Findings, span
from robotrl.robots.guessing.skeleton import Skeleton
from robotrl.robots.guessing.stance import Leg, stiffness
from robotrl.runtime.manifest import GRAVITY
from robotrl.runtime.signals import Array

# A geared motor's rotor reaches top speed in about this many seconds, and it loses these shares of its torque.
SPIN_UP, VISCOUS_LOSS, DRY_LOSS = 0.008, 0.1, 0.007
USUAL_SPEED, FASTEST = {"leg": 20.0, "arm": 3.0}, 40.0  # rad/s
PAYLOAD = 0.1  # of the moving mass, at the end of an arm
LEG_LAG = 0.14  # kd over kp, in units of the root of height over gravity
SAG, BANDWIDTH, DAMPING_RATIO = 0.02, (35.0, 80.0), 0.7  # of an arm's joint: radians under its load; rad/s
CARRIED_SLACK = 3  # the arms and waist of a robot that walks are this many times softer
# Radians of error, at the least, before a motor is at its limit.
SATURATION = {"leg": 0.5, "biped": 0.3, "arm": 0.1}
ACTION, SIDEWAYS_ACTION = 0.5, 0.6  # radians; and the share of that for a joint that does not bend its leg
WHEEL_ACTION = 0.7  # m/s
# A base without legs holds its wheels' speeds firmly, or their scrub would keep it from turning: the m/s of error at
# which a motor is at its limit, and the seconds in which its gears follow.
DRIVE_SATURATION, DRIVE_LAG = 0.1, 0.06
BOARD_PERIOD = 0.002  # seconds: damping must stay stable when a motor's board applies it at this rate


def rounded(value: float) -> float:
    """Two digits, since a guess has no more."""
    return float(f"{value:.2g}")


def known_limits(skeleton: Skeleton, choices: Choices, name: str) -> Array:
    """`max_torque` or `max_speed`, from the flag or the file; NaN where neither says."""
    given = choices.per_joint(name, skeleton.names)
    return np.array([given.get(joint) or getattr(skeleton.drives[joint], name) or np.nan for joint in skeleton.names])


class Tuner:
    """`values` has an array over all joints for each setting. The skeleton must be in its start pose."""

    def __init__(self, skeleton: Skeleton, choices: Choices, findings: Findings) -> None:
        self.skeleton, self.choices, self.findings = skeleton, choices, findings
        self.is_motor = np.isin(np.arange(len(skeleton.joints)), skeleton.motors())
        self.values: dict[str, Array] = {}

    def tune(self, legs: Sequence[Leg], wheels: dict[int, float], height: float) -> None:
        skeleton, unit = self.skeleton, self.skeleton.unit
        joints, weight = np.arange(len(unit)), skeleton.mass * GRAVITY
        is_wheel = np.isin(joints, list(wheels))
        radius = np.array([wheels.get(joint, 1.0) for joint in joints.tolist()])
        leg_motors = [joint for leg in legs for joint in skeleton.motors(leg.foot.link.chain())]
        in_leg = np.isin(joints, leg_motors) & ~is_wheel
        hinge = np.array([joint.hinge for joint in skeleton.joints], bool)

        def by_role(leg: Array | float, wheel: Array | float, arm: Array | float) -> Array:
            return np.where(in_leg, leg, np.where(is_wheel, wheel, arm))

        leg_load = weight * np.where(hinge, height, 1) * 2 / max(len(legs), 2)
        load = by_role(leg_load, weight * radius / max(len(wheels), 1), self._alike(self._carried()))
        usual_speed = by_role(USUAL_SPEED["leg"] * unit, 3 * WHEEL_ACTION / radius, USUAL_SPEED["arm"] * unit)
        torque = self._settle("max_torque", load * by_role(1, 1, 3), known_limits(skeleton, self.choices, "max_torque"))
        speed = self._settle("max_speed", usual_speed, known_limits(skeleton, self.choices, "max_speed"))
        # Files often give a huge limit to mean none, so the motor is taken to be not much larger than its job needs.
        real_torque = np.minimum(torque, np.where(in_leg | is_wheel, 2 * load, 8 * load[hinge].max(initial=0) + load))
        slope = real_torque / np.minimum(speed, np.maximum(FASTEST * unit, usual_speed))
        drives, drive_kd = is_wheel & (not legs), real_torque * radius / DRIVE_SATURATION
        armature = np.where(drives, DRIVE_LAG * drive_kd, SPIN_UP * slope)
        losses = ("armature", armature), ("damping", VISCOUS_LOSS * slope), ("friction", DRY_LOSS * real_torque)
        for name, guess in losses:
            key = "frictionloss" if name == "friction" else name
            settled = self._settle(name, guess, np.array([joint.passive[key] or np.nan for joint in skeleton.joints]))
            for joint in skeleton.motors():
                skeleton.joints[joint].passive[key] = float(settled[joint])

        inertia = self._alike(self._inertia())
        leg_kp = stiffness(weight, legs, height) / np.where(hinge, 1, height**2 / 4)
        slack = CARRIED_SLACK if skeleton.floating else 1
        arm_kp = np.clip(load / (SAG * unit), *np.outer(np.square(BANDWIDTH), inertia)) / slack
        stiffest = torque / (
            unit * by_role(SATURATION["leg" if len(legs) > 2 else "biped"], 1, slack * SATURATION["arm"])
        )
        kp = self._settle("kp", np.minimum(by_role(leg_kp, 0, arm_kp), stiffest))
        bends = np.isin(joints, [joint for leg in legs for joint in leg.bending])
        swing = np.minimum(ACTION * unit, torque / np.maximum(kp, 1e-9)).clip(None, (skeleton.high - skeleton.low) / 2)
        swing = swing * np.where(bends, 1, SIDEWAYS_ACTION) if skeleton.floating else unit
        scale = self._settle("action_scale", np.where(is_wheel, np.minimum(WHEEL_ACTION / radius, speed / 2), swing))
        leg_kd, arm_kd = kp * LEG_LAG * np.sqrt(height / GRAVITY), 2 * DAMPING_RATIO * np.sqrt(kp * inertia)
        wheel_kd = np.where(drives, drive_kd, real_torque / (2 * scale))
        self._settle("kd", np.minimum(by_role(leg_kd, wheel_kd, arm_kd), inertia / BOARD_PERIOD))

    def _settle(self, name: str, guess: Array, known: Array | None = None) -> Array:
        """The flag, or else what is known, or else the guess."""
        given = self.choices.per_joint(name, self.skeleton.names)
        values = np.full(len(guess), np.nan) if known is None else known.copy()
        for joint, value in given.items():
            values[self.skeleton.names.index(joint)] = value
        missing = np.isnan(values)
        values[missing] = [rounded(value) for value in guess[missing]]
        if (guessed := values[missing & self.is_motor & (values > 0)]).size:
            where = "" if known is None else f", for {len(guessed)} of {self.is_motor.sum()} joints"
            self.findings.guesses[name] = span(guessed.tolist()) + where
        self.values[name] = values
        return values

    def _carried(self) -> Array:
        """The most that gravity asks of each joint: with all that it carries stretched out level, and a payload."""
        skeleton, loads = self.skeleton, []
        payload = PAYLOAD * (skeleton.mass - skeleton.root.mass) * (not skeleton.floating)
        for index, joint in enumerate(skeleton.joints):
            first = skeleton.link_of(index)
            out, moment, tip = {first: 0.0}, 0.0, 0.0  # how far along the chain each link's joint is
            for link in first.tree():
                for child in link.children:
                    gap = child.frame.pos + child.frame.axes @ child.anchor - link.anchor
                    out[child] = out[link] + float(np.linalg.norm(gap))
                moment += link.mass * (out[link] + float(np.linalg.norm(link.centre - link.anchor)))
                tip = max(tip, out[link] + float(np.linalg.norm(link.far_end() - link.anchor)))
            carried = sum(link.mass for link in first.tree()) + payload
            loads.append(GRAVITY * max(moment + payload * tip if joint.hinge else carried, 1e-5))
        return np.array(loads)

    def _inertia(self) -> Array:
        """What each motor turns, in the start pose."""
        skeleton = self.skeleton
        pose = skeleton.data.qpos.copy()
        skeleton.compile()
        skeleton.pose(pose)
        model, data = skeleton.model, skeleton.data
        mujoco.mj_comPos(model, data)
        mujoco.mj_makeM(model, data)
        return data.M[model.M_rowadr + model.M_rownnz - 1]

    def _alike(self, values: Array) -> Array:
        """The same for a joint and its mirror image, or the robot would lose its symmetry in the rounding."""
        data = self.skeleton.data
        places = abs(np.hstack([data.xanchor, 0.1 * data.xaxis]))
        twins = np.linalg.norm(places[:, None] - places, axis=-1) < 3e-3
        return np.where(twins, values, 0).max(axis=1, initial=0) if self.skeleton.floating else values
