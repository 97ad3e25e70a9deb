"""An arm's hand: its gripper, finger pads that can grasp, and the tool point."""

from dataclasses import dataclass

import numpy as np

from robotrl.errors import InputError, unknown
from robotrl.robots.guessing.choices import Choices, Findings
from robotrl.robots.guessing.links import Frame, Link
from robotrl.robots.guessing.outlines import MOST_FITTED, is_lean
from robotrl.robots.guessing.shapes import axes_along, box_round, fit, unit
from robotrl.robots.guessing.skeleton import Skeleton
from robotrl.runtime.signals import Array

TOOL = "tool"
PAD = 0.27  # of a finger's length
LONGEST_FINGER = 3  # links
SNAP = np.cos(np.radians(30))


@dataclass(frozen=True)
class Hand:
    link: Link
    tool: Frame  # x points the way the fingers do, and z the way the gripper opens
    gripper: int | None


def find_hand(skeleton: Skeleton, choices: Choices, findings: Findings) -> Hand:
    link, gripper = _hand_and_gripper(skeleton, choices)
    if not skeleton.motors(link.chain()):
        raise InputError(f"no motor moves the hand {link.name!r}, so this is no arm; or name another with --tool")
    fingers = [finger for finger in link.tree()[1:] if not finger.children]
    if gripper is None:
        skeleton.pose(skeleton.neutral)
        pos, axes = _tip(skeleton, link)
    else:
        _couple(skeleton, link, gripper, findings)
        gaps = [_gap(skeleton, link, fingers, gripper, end) for end in (skeleton.low, skeleton.high)]
        closed, opened = (skeleton.low, skeleton.high)[:: 1 if gaps[0] <= gaps[1] else -1]
        pos, axes = _fit_fingers(skeleton, link, fingers, gripper, closed[gripper], opened[gripper])
        skeleton.neutral[gripper] = closed[gripper] + 0.1 * (opened - closed)[gripper]
        if gaps[0] > gaps[1]:
            findings.notices.append(f"{skeleton.names[gripper]!r} closes as it rises, so `pick` cannot use it")
            gripper = None
        elif choices.gripper is None:
            findings.guesses["gripper"] = skeleton.names[gripper]
    if choices.tool is not None:
        pos = link.frame_named(choices.tool).pos
    else:
        distances = {name: np.linalg.norm(frame.pos - pos) for name, frame in link.frames.items()}
        name = min(distances, key=distances.__getitem__, default="")
        marked = distances.get(name, np.inf) <= 0.15 * np.linalg.norm(pos - link.anchor)
        pos = link.frames[name].pos if marked else pos
        findings.guesses["tool"] = name if marked else f"the tip of {link.name}"
    link.sites[TOOL] = Frame(pos, axes)
    return Hand(link, link.sites[TOOL], gripper)


def _hand_and_gripper(skeleton: Skeleton, choices: Choices) -> tuple[Link, int | None]:
    named = None if choices.tool is None else skeleton.link_named(choices.tool)
    if choices.gripper not in (None, "none"):
        by_name = {skeleton.names[joint]: joint for joint in skeleton.motors()}
        if choices.gripper not in by_name:
            raise unknown("gripper joint", choices.gripper, [*by_name, "none"])
        finger = skeleton.link_of(by_name[choices.gripper])
        if named not in (None, finger.parent):
            raise InputError(f"the tool {choices.tool!r} must be on the link that carries the gripper's finger")
        return finger.parent or finger, by_name[choices.gripper]
    chain = max((link.chain() for link in (named or skeleton.root).tree()), key=len)
    # Fingers are short chains that branch from one link, or one jaw that closes on it.
    hands = [link for link in chain[1:][-LONGEST_FINGER - 1 :] if len(link.children) > 1]
    hand = named or [*hands, chain[-2] if len(chain) > 2 and _is_jaw(skeleton, chain[-1]) else chain[-1]][0]
    motors = skeleton.motors(hand.tree()[1:])
    is_gripper = len(motors) <= len(hand.children) <= 2 and (len(hand.children) == 2 or _is_jaw(skeleton, chain[-1]))
    return hand, motors[0] if motors and is_gripper and choices.gripper is None else None


def _is_jaw(skeleton: Skeleton, link: Link) -> bool:
    """At one end of its range, its tip meets a part of the link before that reaches out beside it."""
    hand, joints = link.parent, skeleton.motors([link])
    if hand is None or not (joints and hand.drawn and link.drawn and link.joints[-1].range):
        return False
    length, gaps = np.linalg.norm(link.far_end() - link.anchor), []
    for end in (skeleton.low, skeleton.high):
        gap = _gap(skeleton, hand, [link], joints[0], end)
        tip, hinge = (_in_hand(skeleton, hand, link, point) for point in (link.far_end(), link.anchor))
        gaps.append(gap if unit(tip - hinge) @ unit(hinge - hand.anchor) > 0.3 else np.inf)
    return bool(min(gaps) < 0.15 * length < max(gaps) / 2)


def _couple(skeleton: Skeleton, hand: Link, gripper: int, findings: Findings) -> None:
    """A file that forgets to say that two fingers move together."""
    others = [joint for joint in skeleton.motors(hand.children) if joint != gripper]
    if len(others) == 1:
        (other,), (low, high) = others, (skeleton.low, skeleton.high)
        same_way = (abs(low[other]) < abs(high[other])) == (abs(low[gripper]) < abs(high[gripper]))
        ratio = (high - low)[other] / (high - low)[gripper] * (1 if same_way else -1)
        skeleton.followers[other] = gripper, np.array([0, ratio, 0, 0, 0])
        findings.notices.append(f"{skeleton.names[other]!r} is made to mimic {skeleton.names[gripper]!r}")


def _in_hand(skeleton: Skeleton, hand: Link, link: Link, points: Array) -> Array:
    return skeleton.to_link(hand, skeleton.to_world(link, points))


def _tips(skeleton: Skeleton, hand: Link, fingers: list[Link], gripper: int, position: float) -> Array:
    """Of the fingers, in the hand's frame. It leaves the skeleton so posed."""
    skeleton.pose(np.where(np.arange(len(skeleton.joints)) == gripper, position, skeleton.neutral))
    return np.array([_in_hand(skeleton, hand, finger, finger.far_end()) for finger in fingers])


def _gap(skeleton: Skeleton, hand: Link, fingers: list[Link], gripper: int, pose: Array) -> float:
    tips = _tips(skeleton, hand, fingers, gripper, pose[gripper])
    if len(fingers) > 1:
        centres = [_in_hand(skeleton, hand, finger, (finger.far_end() + finger.centre) / 2) for finger in fingers]
        return float(np.linalg.norm(np.ptp(centres, axis=0)))
    return float(np.linalg.norm(hand.points - tips[0], axis=1).min()) if hand.drawn else float(pose[gripper])


def _snapped(direction: Array) -> Array:
    """Parts are drawn along their frame's axes."""
    direction = unit(direction)
    nearest = abs(direction).argmax()
    return np.eye(3)[nearest] * np.sign(direction) if abs(direction[nearest]) > SNAP else direction


def _tip(skeleton: Skeleton, hand: Link) -> tuple[Array, Array]:
    """The middle of the far face of a hand that has no gripper."""
    points = np.vstack(
        [_in_hand(skeleton, hand, link, link.points if link.drawn else link.far_end()[None]) for link in hand.tree()]
    )
    outwards = box_round(points, np.eye(3)).pos - hand.anchor
    if np.linalg.norm(outwards) < 1e-4 and hand.parent is not None:
        outwards = hand.anchor - _in_hand(skeleton, hand, hand.parent, hand.parent.anchor)
    axes = np.roll(axes_along(_snapped(outwards) if outwards.any() else hand.joints[-1].axis), 1, axis=1)
    along = points @ axes[:, 0]
    face = box_round(points[along >= along.max() - 0.1 * np.ptp(along)], axes)
    return face.pos + axes[:, 0] * (along.max() - face.pos @ axes[:, 0]), axes


def _fit_fingers(
    skeleton: Skeleton, hand: Link, fingers: list[Link], gripper: int, closed: float, opened: float
) -> tuple[Array, Array]:
    """Give each finger a flat pad, which a shape round the whole finger would bury. Returns the tool's frame.

    It lies between the pads; or, where one finger is fixed, on that one's face.
    """
    ajar = _tips(skeleton, hand, fingers, gripper, closed + 0.1 * (opened - closed))
    tips = _tips(skeleton, hand, fingers, gripper, closed)
    x = _snapped(tips.mean(axis=0) - hand.anchor)
    opening = max(ajar - tips, key=np.linalg.norm)
    z = _snapped(opening - x * (opening @ x))
    z = unit(z - x * (z @ x))
    axes = np.column_stack([x, np.cross(z, x), z]) if z.any() else np.roll(axes_along(x), 1, axis=1)
    knuckle = skeleton.link_of(gripper)
    pad_length = PAD * abs((tips @ x).max() - _in_hand(skeleton, hand, knuckle, knuckle.anchor) @ x)
    faces = []
    for link in (link for link in (*fingers, *[hand] * (len(fingers) == 1)) if link.drawn):
        own_axes = skeleton.axes(link).T @ skeleton.axes(hand) @ axes
        if abs(own_axes).max(axis=0).min() > SNAP:
            own_axes = np.column_stack([_snapped(axis) for axis in own_axes.T])
        along = link.points @ own_axes[:, 0]
        on_pad = along >= along.max() - pad_length
        pad = box_round(link.points[on_pad], own_axes)
        if not (is_lean(link) and link.solids):
            link.solids = [pad, *(fit(link.points[~on_pad], MOST_FITTED) if (~on_pad).sum() > 10 else ())]
        face = pad.pos + own_axes @ (0.4 * pad.size[0], 0, pad.size[2] * (link is hand))
        faces.append(_in_hand(skeleton, hand, link, face))
    return np.mean((faces[-1:] if len(fingers) == 1 else faces) or tips, axis=0), axes
