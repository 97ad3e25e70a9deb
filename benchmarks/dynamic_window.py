"""A dynamic-window planner for many robots at once, from the signals that a policy gets.

Alone it steers for the goal, and a wall in the way holds it. `guided`, it steers for the opening in the scan that
promises the shortest way, as a vector-field histogram does. Like a policy it has no map.
"""

import math

import torch
from torch import Tensor

from robotrl.networks.navigation import seen_from
from robotrl.runtime.manifest import Chassis
from robotrl.tasks.episodes import Step

# Where the search for each parameter starts. Lengths are in metres, and times in seconds.
FIRST_GUESS = {
    "horizon": 1.5,  # of an arc
    "margin": 0.04,  # that an arc must keep round the robot
    "comfort": 0.25,  # up to which clearance scores
    "clearance": 0.5,  # its weight, beside 1 for the heading
    "speed": 0.3,  # its weight
    "width": 0.07,  # that an opening must leave round the robot
    "reach": 2.5,  # up to which an opening is followed
    "travel": 0.3,  # the cost of a metre to an opening, beside 1 for a metre from there to the goal
    "loyalty": 0.4,  # the cost of a radian from the direction last chosen
}
SPEEDS, TURNS, POINTS = 5, 9, 3
WINDOW = (1.0, 0.8)  # shares of the top speed and turn rate by which each may change in a step


class DynamicWindow:
    def __init__(self, chassis: Chassis, half_track: float, scan_range: float, parameters: Tensor, guided: bool):
        """`parameters` has a row for each robot, in the order of `FIRST_GUESS`."""
        self.chassis, self.half_track, self.scan_range, self.guided = chassis, half_track, scan_range, guided
        self.parameters, self.top = parameters, torch.tensor([chassis.max_speed, chassis.max_turn_rate])
        self.twist, self.chosen = torch.zeros(2, len(parameters), 2)
        changes = torch.cartesian_prod(torch.linspace(-1, 1, SPEEDS), torch.linspace(-1, 1, TURNS))
        self.changes = changes * changes.abs() * torch.tensor(WINDOW) * self.top
        self.over, self.last_scan = torch.zeros(len(parameters), dtype=torch.bool), torch.zeros(())

    def __call__(self, step: Step) -> dict[str, Tensor]:
        self.over |= step.failed | step.timed_out
        rows = (~self.over).nonzero()[:, 0]
        scan = step.signals["scan"]
        # A beam that has just lost its return has probably been dropped.
        bridged = torch.where((scan >= self.scan_range) & (self.last_scan > 0), self.last_scan, scan)
        self.last_scan, signals = scan, {name: x[rows] for name, x in (step.signals | {"scan": bridged}).items()}
        given = dict(zip(FIRST_GUESS, self.parameters[rows].T[..., None], strict=True))
        yaw = 2 * signals["imu_quat"][:, 3].atan2(signals["imu_quat"][:, 0])
        aim = seen_from(_unit(yaw), (signals["goal_pos"] - signals["base_pos"])[:, :2])
        beams = _unit(torch.arange(scan.shape[1]) * (math.tau / scan.shape[1]))
        points = beams * signals["scan"].where(signals["scan"] < self.scan_range, 1e3)[..., None]
        if self.guided:
            aim = self._opening(beams, points, aim, seen_from(_unit(yaw), self.chosen[rows]), given)
            self.chosen[rows] = seen_from(_unit(-yaw), aim)
        self.twist[rows] = self._best_arc(points, aim, self.twist[rows], given)
        return {"base_twist": self.twist.clone()}

    def _opening(self, beams: Tensor, points: Tensor, goal: Tensor, last: Tensor, given: dict[str, Tensor]) -> Tensor:
        along, squared = points @ beams.T, points.square().sum(dim=2, keepdim=True)
        wide = (self.chassis.radius + given["width"][..., None]).square().minimum(0.95 * squared)
        overlap = wide - squared + along.square()
        free = (along - overlap.clamp(min=0).sqrt()).where((overlap > 0) & (along > 0), 1e3).amin(dim=1)
        distance = goal.norm(dim=1, keepdim=True)
        free = free.minimum(given["reach"]).minimum(distance)
        # Going into a wall promises little, however near to the goal it ends.
        passing = free.minimum(distance) / given["reach"].minimum(distance)
        cost = (goal[:, None] - beams * free[..., None]).norm(dim=2) + given["travel"] * free - passing
        cost += given["loyalty"] * last.norm(dim=1, keepdim=True) * (last @ beams.T).clamp(-1, 1).acos()
        return beams[cost.argmin(dim=1)]

    def _best_arc(self, points: Tensor, aim: Tensor, twist: Tensor, given: dict[str, Tensor]) -> Tensor:
        speed, turn = (twist[:, None] + self.changes).clamp(-self.top, self.top).unbind(dim=2)
        speed = speed.clamp(min=0).minimum(self.chassis.max_speed - self.half_track * turn.abs())
        times = given["horizon"][..., None] * torch.linspace(1 / POINTS, 1, POINTS)
        half_turn = turn[..., None] * times / 2
        places = _unit(half_turn) * (speed[..., None] * times * torch.sinc(half_turn / math.pi))[..., None]
        gaps = torch.cdist(places.flatten(1, 2), points).amin(dim=2).view_as(half_turn).amin(dim=2)
        gaps, now = gaps - self.chassis.radius, points.norm(dim=2).amin(dim=1, keepdim=True) - self.chassis.radius
        off = aim[:, 1:].atan2(aim[:, :1]) - half_turn[..., -1]
        score = -((off + math.pi) % math.tau - math.pi).abs() / math.pi + given["speed"] * speed / self.top[0]
        score += given["clearance"] * (gaps / given["comfort"]).clamp(max=1)
        score -= 100 * (gaps < given["margin"].minimum(now - 1e-3))
        return torch.stack([speed, turn], dim=2)[torch.arange(len(score)), score.argmax(dim=1)]


def _unit(angle: Tensor) -> Tensor:
    return torch.stack([angle.cos(), angle.sin()], dim=-1)
