"""A fixed rule for which way a wheeled robot should try next, which its network corrects.

A network alone goes to and fro in a dead end, since it forgets having been there. This rule leaves crumbs.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from robotrl.networks.observe import Part
from robotrl.runtime.manifest import Chassis

CRUMBS, CRUMB_FADE = 16, 0.95  # each counts this share of the one after it
SWEPT_SHARE = 1 / 6  # of the circle, to each side of a beam
RELIEF = 25.0  # metres of way that each metre outside the robot's lane frees
# In radii of the robot:
REACH = 15.0  # up to which a beam is followed
SHORT = 1.6  # of what ends it
CRUMB_SPACING, CRUMB_SIZE = 5.8, 3.5  # the first is at top speed
BERTH = 2.5  # from a neighbour's middle, over which its threat fades
# In the time that the robot takes to drive its radius:
SOONEST, FORESIGHT = 1.4, 12.0  # from when an encounter counts, and over which its threat fades
# What a beam scores, beside 1 for bringing the goal nearer by the whole reach:
OPEN = 0.7  # for being free that far
BLOCKED = -4.0  # for leaving no way at all; it fades within a few times `SHORT`
GLIMPSE = 0.11  # for seeing nearer to the goal than the robot could drive, as through a doorway from its side
LOYAL, MOVING = 0.27, 0.26  # for lying along the last choice, and along the robot's velocity
TRODDEN = -0.62  # for ending on a new crumb
THREAT = -10.0  # for running into a neighbour at once
BACKWARDS = 0.45  # the share of the top speed at which the robot can set off against its heading
CLOSE_CALL = 0.06  # beams that score within about this of the best are averaged with it
FAINTEST = -20.0  # a crumb's exponent, below which floats would turn denormal and slow


class Situation(NamedTuple):
    """In the body's frame."""

    ranges: Tensor  # [robots, beams]
    free: Tensor  # as `Openings.free` gives
    goal: Tensor
    velocity: Tensor
    last_choice: Tensor
    crumbs: Tensor  # [robots, CRUMBS, 2], newest first
    dropped: Tensor  # [robots, CRUMBS, 1]: 0 for those that are yet to be
    neighbors: Tensor | None  # [robots, rows, 5]: place, velocity, and 0 for a row that is unused


class Openings(Part):
    units: Tensor
    fading: Tensor

    def __init__(self, chassis: Chassis, beams: int) -> None:
        super().__init__()
        self.radius, self.speed, self.beams = chassis.radius, chassis.max_speed, beams
        self.crumb_seconds = CRUMB_SPACING * chassis.radius / chassis.max_speed
        angles = [beam * math.tau / beams for beam in range(beams)]
        self.constant("units", [list(map(math.cos, angles)), list(map(math.sin, angles))])
        self.constant("fading", [[age * math.log(CRUMB_FADE)] for age in range(CRUMBS)])
        # For each beam to the side, the sine of the angle to its sector's nearer edge.
        self.sines = [math.sin((aside + 0.5) * math.tau / beams) for aside in range(round(beams * SWEPT_SHARE))]

    def free(self, ranges: Tensor) -> Tensor:
        """How far the robot could drive along each beam. A return beside one shortens it too, less outside the lane."""
        free, beams, around = ranges, self.beams, ranges.repeat(1, 3)
        for aside, sine in enumerate(self.sines, 1):
            beside = around[:, beams + aside : 2 * beams + aside].minimum(around[:, beams - aside : 2 * beams - aside])
            free = free.minimum(beside.maximum(beside * (1 + RELIEF * sine) - RELIEF * self.radius))
        return free

    def forward(self, now: Situation) -> tuple[Tensor, Tensor]:
        """The best direction, and how trodden the place is where the robot stands."""
        squared, along = (now.goal * now.goal).sum(dim=1, keepdim=True), now.goal @ self.units
        reach = squared.sqrt().clamp(self.radius, REACH * self.radius)

        def remaining(way: Tensor) -> Tensor:
            return (squared + way * (way - 2 * along) + (self.radius / 10) ** 2).clamp(min=0).sqrt() / reach

        way = (now.free - SHORT * self.radius).clamp(min=0).minimum(reach)
        share, left = way / reach, remaining(way)
        loyalty = (LOYAL * now.last_choice + MOVING / self.speed * now.velocity) @ self.units * share.sqrt()
        glimpse = (left - remaining(now.ranges.minimum(reach))).clamp(min=0)
        ends, here = self._trodden(now, way)
        score = OPEN * share - left + GLIMPSE * glimpse + loyalty + TRODDEN * ends
        score = score + BLOCKED * (-way / (SHORT * self.radius)).exp() * (1 - share)
        if now.neighbors is not None:
            score = score + THREAT * self._threat(now.neighbors)
        best = (score / CLOSE_CALL).softmax(dim=1) @ self.units.T
        return best / ((best * best).sum(dim=1, keepdim=True) + CLOSE_CALL**2).sqrt(), here

    def _threat(self, neighbors: Tensor) -> Tensor:
        """By how near and how soon each would pass, if the robot set off along each beam."""
        x, y, speed_x, speed_y, used = neighbors.split([1] * 5, dim=2)
        own = self.units * (1 + BACKWARDS + (1 - BACKWARDS) * self.units[:1]) / 2
        x, y = x / self.radius, y / self.radius
        along, across = speed_x / self.speed - own[:1], speed_y / self.speed - own[1:]
        soon = (-(x * along + y * across) / (along * along + across * across + CLOSE_CALL**2)).clamp(min=SOONEST)
        x, y = x + along * soon, y + across * soon
        return ((-(x * x + y * y) / BERTH**2 - soon / FORESIGHT).clamp(min=FAINTEST).exp() * used).sum(dim=1)

    def _trodden(self, now: Situation, way: Tensor) -> tuple[Tensor, Tensor]:
        """Sums of a Gaussian about each crumb: at the end of each `way`, in one product of matrices; and here."""
        size = 2**0.5 * CRUMB_SIZE * self.radius
        crumbs, way = now.crumbs * now.dropped / size, way[:, None] / size
        here = self.fading - (crumbs * crumbs).sum(dim=2, keepdim=True) + FAINTEST * (1 - now.dropped)
        ends = torch.cat([2 * way * self.units, 0 * way + 1, -way * way], dim=1)
        exponents = torch.cat([crumbs, here, now.dropped], dim=2) @ ends
        return exponents.clamp_(min=FAINTEST).exp_().sum(dim=1), here.clamp(min=FAINTEST).exp().sum(dim=1)
