"""A multirotor: one rigid body, whose rotors all push along its z axis."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

import mujoco
import numpy as np

from robotrl.errors import InputError, unknown
from robotrl.robots.shapes import outline
from robotrl.runtime.flight.airframe import require_airworthy, rotor_effect
from robotrl.runtime.manifest import Multirotor
from robotrl.settings import Bounds, Checked, NonNegative, Positive

Gains = Annotated[tuple[float, float, float], Bounds(0, 1000)]
MOST_ROTORS = 32
ALIGNMENT = 0.02  # radians, or parts of the largest inertia or of the longest arm


@dataclass(frozen=True)
class RateGains(Checked):
    """An autopilot's PID, from the error in roll, pitch and yaw rate to the angular acceleration that it asks for."""

    kp: Gains = (30.0, 30.0, 4.0)
    ki: Gains = (40.0, 40.0, 2.0)
    kd: Gains = (0.7, 0.7, 0.0)


@dataclass(frozen=True)
class Propulsion(Checked):
    """The `multirotor` entry of `robot.yaml`."""

    rotors: dict[str, Literal["cw", "ccw"]]  # each rotor's site, and how it turns when seen from above
    max_thrust: Positive  # newtons, of one rotor
    torque_per_thrust: NonNegative  # metres
    lag: Positive  # seconds; the time constant of a rotor's speed
    min_thrust: NonNegative = 0.0  # below which a rotor stops
    drag: NonNegative = 0.0  # newtons for each m/s through the air
    action: Literal["rotors", "rates"] = "rates"  # what its policies give, unless the task says otherwise
    max_body_rate: Annotated[tuple[float, float, float], Bounds(0, low_excluded=True)] = (6.0, 6.0, 3.0)
    rate_loop: RateGains = field(default_factory=RateGains)


class Craft:
    """`body` is what a policy file says of it. `effect` and `mixer` turn rotors' thrusts into the collective thrust
    and three angular accelerations, and back.
    """

    def __init__(self, propulsion: Propulsion, rest: mujoco.MjData, model: mujoco.MjModel, source: Path) -> None:
        self.propulsion = propulsion
        try:
            self.body = _body(propulsion, rest, model)
            require_airworthy(self.body, "the vehicle")
        except InputError as error:
            raise InputError(f"{source}: {error}") from error
        self.rotors = len(propulsion.rotors)
        self.effect = rotor_effect(self.body)
        self.mixer = np.linalg.pinv(self.effect)
        self.hover_thrusts = self.mixer[:, 0] * self.body.weight
        if not (propulsion.min_thrust < self.hover_thrusts.min() and self.hover_thrusts.max() < propulsion.max_thrust):
            needed = f"{self.hover_thrusts.min():.3g} to {self.hover_thrusts.max():.3g} N"
            raise InputError(f"{source}: the vehicle cannot hover level, for which its rotors would give {needed}")
        self.arm = float(np.linalg.norm(np.array(self.body.rotor_pos)[:, :2], axis=1).max())
        self.standing_height = -float(min(outline(model, rest)[:, 2], default=0))

    @property
    def symmetric(self) -> bool:
        """Each rotor has a twin across the x axis that turns the other way."""
        rotors = np.column_stack([np.array(self.body.rotor_pos)[:, :2] / self.arm, np.sign(self.body.rotor_yaw)])
        return bool(np.abs((rotors * (1, -1, -1))[:, None] - rotors).sum(axis=2).min(axis=1).max() < ALIGNMENT)


def _body(propulsion: Propulsion, rest: mujoco.MjData, model: mujoco.MjModel) -> Multirotor:
    if model.nbody != 2 or model.nv != 6:
        raise InputError("a multirotor is one body, with no joint but its free one")
    if not 0 < len(propulsion.rotors) <= MOST_ROTORS:
        raise InputError(f"a multirotor has up to {MOST_ROTORS} rotors, and this has {len(propulsion.rotors)}")
    sites = {model.site(i).name for i in range(model.nsite) if model.site_bodyid[i]} - {""}
    for name in propulsion.rotors:
        if name not in sites:
            raise unknown("rotor site", name, sites)
        if rest.site(name).xmat[8] < np.cos(ALIGNMENT):
            raise InputError(f"the rotor {name!r} is tilted, and rotors must push along the body's z")
    places = np.array([rest.site(name).xpos for name in propulsion.rotors])
    axes = rest.ximat[1].reshape(3, 3)
    inertia = axes @ np.diag(model.body_inertia[1]) @ axes.T
    skewed = np.abs(inertia - np.diag(inertia.diagonal())).max() > ALIGNMENT * inertia.max()
    if skewed or np.abs(rest.xipos[1]).max() > ALIGNMENT * np.abs(places).max():
        raise InputError("a multirotor's body frame must lie at its centre of mass, along its principal axes")
    torque = propulsion.torque_per_thrust  # on the body, and so against the rotor's own turning
    return Multirotor(
        mass=float(model.body_mass[1]),
        inertia=tuple(inertia.diagonal().tolist()),
        rotor_pos=tuple(map(tuple, places.tolist())),
        rotor_yaw=tuple(torque if turning == "cw" else -torque for turning in propulsion.rotors.values()),
        max_rotor_thrust=(propulsion.max_thrust,) * len(places),
        rotor_lag=propulsion.lag,
        max_body_rate=propulsion.max_body_rate,
    )
