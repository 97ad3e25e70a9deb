"""A multirotor's rotors, and a rough guess at what drives them."""

from typing import Any

import numpy as np

from robotrl.errors import InputError
from robotrl.robots.guessing.choices import Choices, Findings
from robotrl.robots.guessing.links import Frame, Link
from robotrl.robots.guessing.motors import rounded
from robotrl.robots.multirotor import ALIGNMENT, MOST_ROTORS
from robotrl.runtime.manifest import GRAVITY
from robotrl.runtime.signals import Array

THRUST_TO_WEIGHT = 2.0
TORQUE_PER_THRUST = 0.032  # times the root of the arm in metres, which fits both a Crazyflie and an x500
LAG, DRAG = 0.05, 0.3  # seconds; newtons for each m/s and kilogram


def fit_rotors(body: Link, choices: Choices, findings: Findings) -> dict[str, Any]:
    """The `multirotor` entry. It moves the body's frame to its centre of mass, and adds the rotors' sites."""
    _centre(body, findings)
    entries = [entry.rsplit("=", 1) if entry.endswith(("=cw", "=ccw")) else [entry] for entry in choices.rotors]
    if missing := [name for name, *_ in entries if name not in body.frames]:
        raise InputError(f"no link or site is called {missing[0]!r}; there are: {', '.join(body.frames) or 'none'}")
    places = np.array([body.frames[name].pos for name, *_ in entries]) if entries else _find(body, findings)
    # Neighbours turn opposite ways, and the one at the front right counter-clockwise.
    rank = _clockwise_from_front(places).argsort().argsort()
    turning = ["cw" if place % 2 else "ccw" for place in rank]
    for index, (_, *way) in enumerate(entries):
        turning[index] = [*way, turning[index]][0]
    names = [f"m{number}" for number in range(1, len(places) + 1)]
    body.sites |= {name: Frame(place, np.eye(3)) for name, place in zip(names, places, strict=True)}
    if not all(len(entry) == 2 for entry in entries) or not entries:
        order = "" if entries else f"{len(places)}, clockwise from the front right; "
        findings.guesses["rotors"] = f"{order}turning {', '.join(turning)}"
    max_thrust = choices.max_thrust or rounded(THRUST_TO_WEIGHT * body.mass * GRAVITY / len(places))
    if choices.max_thrust is None:
        findings.guesses["max_thrust"] = f"{max_thrust:g} N, from the mass alone: together they lift twice the weight"
    findings.notices.append("the rotors' lag and torque, and the drag, are only typical of vehicles of this size")
    return {
        "rotors": dict(zip(names, turning, strict=True)),
        "max_thrust": max_thrust,
        "torque_per_thrust": rounded(TORQUE_PER_THRUST * np.sqrt(np.linalg.norm(places[:, :2], axis=1).mean())),
        "lag": LAG,
        "drag": rounded(DRAG * body.mass),
    }


def _centre(body: Link, findings: Findings) -> None:
    shift, body.centre = -body.centre, np.zeros(3)
    body.frames = {name: Frame(frame.pos + shift, frame.axes) for name, frame in body.frames.items()}
    for shapes in ("solids", "looks", "drawn"):
        setattr(body, shapes, [shape.moved(shift, np.eye(3)) for shape in getattr(body, shapes)])
    if np.linalg.norm(shift) > 1e-4:
        findings.notices.append(
            f"the body's frame is moved {1000 * np.linalg.norm(shift):.1f} mm, to its centre of mass"
        )
    diagonal = np.diag(body.inertia.diagonal())
    if abs(body.inertia - diagonal).max() > ALIGNMENT * diagonal.max():
        findings.notices.append("the products of inertia are left out, since flight takes the body's axes as principal")
        body.inertia = diagonal


def _clockwise_from_front(places: Array) -> Array:
    return (np.arctan2(-places[:, 1], places[:, 0]) + 0.05) % (2 * np.pi)


def _evened(ring: Array) -> Array:
    """A propeller's middle is found only roughly, so one that is nearly another's mirror image is made so."""
    mirrored = ring * (1, -1, 1)
    twins = mirrored[np.linalg.norm(ring[:, None] - mirrored, axis=-1).argmin(axis=1)]
    return (ring + twins) / 2 if abs(ring - twins).max() < 0.1 * abs(ring).max() else ring


def _find(body: Link, findings: Findings) -> Array:
    """The highest ring of frames round the centre, or else of shapes: legs make a ring too, but lower down."""
    middles = [shape.surface().bounds.mean(axis=0) for shape in (*body.looks, *body.drawn)]
    for marks in ([frame.pos for frame in body.frames.values()], middles):
        places = np.unique(np.reshape(marks, (-1, 3)).round(5), axis=0)
        radii = np.linalg.norm(places[:, :2], axis=1)
        reach = radii.max(initial=0)
        places = places[radii > max(0.6 * reach, 1e-3)]
        for height in np.unique(places[:, 2])[::-1]:
            ring = places[abs(places[:, 2] - height) < 0.02 * reach]
            centred = np.linalg.norm(ring[:, :2].mean(axis=0)) < 0.25 * reach
            if 4 <= len(ring) <= MOST_ROTORS and len(ring) % 2 == 0 and centred:
                ring = _evened(ring) if marks is middles else ring
                return ring[_clockwise_from_front(ring).argsort()]
    findings.notices.append("nothing in the file marks the rotors: four are placed in an X, by the body's inertia")
    side = 1.2 * np.sqrt(body.inertia[2, 2] / body.mass)
    return side * np.array([(1, -1, 0), (-1, -1, 0), (-1, 1, 0), (1, 1, 0)])
