"""Why a policy fails: run the same graph under other manifests, and see under which it does well."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np

from robotrl.assess.check.course import run_course
from robotrl.assess.check.fit import trained_rate
from robotrl.assess.check.rig import Subject
from robotrl.errors import InputError
from robotrl.robots.description import Robot
from robotrl.runtime.manifest import Limits

MAX_LIMB_ORDERS = 23  # all the other orders of four
GAIN_FACTORS = (10, 4, 2, 0.5, 0.25, 0.1)
RATE_FACTORS = (2, 0.5, 4, 0.25)
# Of the velocity error, where the policy stays on its feet as it is. Many changes help a little.
CLEAR_GAIN = 0.5

Suspect = tuple[str, Subject]


def find_cause(subject: Subject, cured: Callable[[Subject], bool]) -> str:
    """Gives "" if no suspect explains it. `cured` says if one that completes the course passes what else had failed."""
    if subject.robot.kind != "legged":
        return _known_cause(subject, cured)
    as_stated = run_course(subject, allowance=np.inf)
    best, cause = np.inf if as_stated.problem else CLEAR_GAIN * as_stated.error, ""
    for claim, suspect in itertools.chain(_gains(subject), _rates(subject), _orders(subject)):
        if (error := _error(suspect)) < best and cured(suspect):
            best, cause = error, claim
    return cause


def _known_cause(subject: Subject, cured: Callable[[Subject], bool]) -> str:
    """An arm or a drone does well under many manifests, so only what its description and training say is tried."""
    suspects = _rates(subject, () if trained_rate(subject.policy.manifest) else RATE_FACTORS)
    if subject.robot.joints and not subject.drives:
        suspects = itertools.chain(_gains(subject, ()), _orders(subject), suspects)
    return next((claim for claim, suspect in suspects if _error(suspect) < np.inf and cured(suspect)), "")


def _error(suspect: Subject) -> float:
    try:
        trial = run_course(suspect)
    except InputError:  # the profile rules it out
        return np.inf
    return np.inf if trial.problem else trial.error


def _gains(subject: Subject, factors: tuple[float, ...] = GAIN_FACTORS) -> Iterator[Suspect]:
    manifest, robot = subject.policy.manifest, subject.robot
    order = [robot.joints.index(name) for name in manifest.joints]
    stated, described = np.array([manifest.kp, manifest.kd]), np.array([robot.kp[order], robot.kd[order]])
    options = {f"those of the description of {robot.name}": described}
    options |= {f"{x:g} times these": x * stated for x in factors if not np.allclose(x * stated, described)}
    for origin, gains in options.items():
        if not np.allclose(gains, stated):
            claim = f"the gains seem wrong: it fails with the manifest's ({_span(stated)}), and does well with {origin}"
            kp, kd = map(tuple, gains.tolist())
            yield f"{claim} ({_span(gains)})", subject.restated(kp=kp, kd=kd)


def _span(gains: np.ndarray) -> str:
    spans = [" to ".join(dict.fromkeys([f"{row.min():.3g}", f"{row.max():.3g}"])) for row in gains]
    return f"kp {spans[0]}, kd {spans[1]}"


def _rates(subject: Subject, factors: tuple[float, ...] = RATE_FACTORS) -> Iterator[Suspect]:
    manifest = subject.policy.manifest
    stated = manifest.control_hz
    for rate in dict.fromkeys([trained_rate(manifest), *(stated * factor for factor in factors)]):
        if rate and rate != stated and 1 <= rate <= 1000:
            claim = (
                f"the control rate seems wrong: it fails at the manifest's {stated:g} Hz, and does well at {rate:g} Hz"
            )
            yield claim, subject.restated(control_hz=rate)


def _orders(subject: Subject) -> Iterator[Suspect]:
    robot, stated = subject.robot, subject.policy.manifest.joints
    limbs = _limbs(robot)
    # Simulators number joints either limb by limb, or from the trunk outwards across all limbs.
    orders = [robot.joints, tuple(name for rank in itertools.zip_longest(*limbs) for name in rank if name)]
    for arrangement in itertools.islice(_rearrangements(limbs), MAX_LIMB_ORDERS):
        renamed = dict(zip(itertools.chain(*limbs), itertools.chain(*arrangement), strict=True))
        orders.append(tuple(renamed[name] for name in stated))
    for joints in dict.fromkeys(orders):
        if joints != stated:
            order = [robot.joints.index(name) for name in joints]
            columns = (
                robot.default_joint_pos,
                robot.joint_pos_min,
                robot.joint_pos_max,
                robot.max_speed,
                robot.max_torque,
            )
            pose, *limits = (tuple(column[order].tolist()) for column in columns)
            suspect = subject.restated(joints=joints, default_joint_pos=pose, limits=Limits(*limits))
            yield f"the joint order seems wrong: it does well with {_difference(stated, joints)}", suspect


def _limbs(robot: Robot) -> list[list[str]]:
    """The joints below each child of the base."""
    model, limbs = robot.model, defaultdict(list)
    for name in robot.joints:
        body = model.joint(name).bodyid[0]
        while model.body_parentid[body] not in (0, model.body_rootid[body]):
            body = model.body_parentid[body]
        limbs[body].append(name)
    return list(limbs.values())


def _rearrangements(limbs: list[list[str]]) -> Iterator[list[list[str]]]:
    """Limbs of equal length in each other's places; those that move the fewest come first."""
    for count in range(2, min(len(limbs), 4) + 1):
        for places in itertools.combinations(range(len(limbs)), count):
            for sources in itertools.permutations(places):
                moves = dict(zip(places, sources, strict=True))
                if all(to != origin and len(limbs[to]) == len(limbs[origin]) for to, origin in moves.items()):
                    yield [limbs[moves.get(place, place)] for place in range(len(limbs))]


def _difference(stated: tuple[str, ...], joints: tuple[str, ...]) -> str:
    moves = {old: new for old, new in zip(stated, joints, strict=True) if old != new}
    if all(moves[new] == old for old, new in moves.items()):
        return "these swapped: " + ", ".join(f"{old} and {new}" for old, new in moves.items() if old < new)
    return "the order " + ", ".join(joints)
