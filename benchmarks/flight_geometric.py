"""A geometric controller on SE(3), as the baseline for `track` with rotor thrusts.

It takes the network's place, so it has the same noisy signals, the same estimates of the rotors' speeds, of wind and
of the goal's acceleration, and the same limits. Its gains are tuned on the figure-eight that it is then judged on.
"""

import dataclasses

import torch
from torch import Tensor, nn

from robotrl.assess.flights import TRIALS, fly
from robotrl.networks.flight import GOAL_SECONDS, SPANS
from robotrl.networks.policy import PolicyModule
from robotrl.robots.description import Robot, craft_of
from robotrl.runtime.manifest import GRAVITY
from robotrl.tasks.episodes import Step
from robotrl.tasks.flight.track import Track

FIRST_GAINS = {
    "position": 1.0,  # beyond that in the velocity's error, which is from the one that closes on the goal
    "velocity": 5.0,
    "attitude": 0.6,
    "rate": 0.06,
    "yaw_rate": 0.2,
    "torque_lead": 1.0,  # these two overdrive the slow rotors
    "thrust_lead": 2.0,
    "push": 0.8,
    "twist": 1.5,
    "acceleration_lead": 0.15,
    "jerk": 0.5,
    "lean": 0.6,
}
CANDIDATES, FLIGHTS, KEPT = 96, 16, 12


class Geometric:
    """`gains` has a row for each world, or one for all."""

    def __init__(self, robot: Robot, task: Track, gains: Tensor) -> None:
        self.policy = PolicyModule(task.observe(robot), nn.Identity(), nn.Identity(), task.act(robot))
        self.gains = dict(zip(FIRST_GAINS, gains.split(1, dim=1), strict=True))
        self.drag = craft_of(robot).propulsion.drag / craft_of(robot).body.mass

    def __call__(self, step: Step) -> dict[str, Tensor]:
        if step.fresh.all():
            self.state = torch.zeros(len(step.fresh), self.policy.state_size)
        seen = self.policy.observe(step.signals, self.state)
        commands, self.state = self.policy.act(seen, self.action(seen.features))
        return commands

    def action(self, features: Tensor) -> Tensor:
        """Every vector is in the body's frame."""
        parts = features.split([3] * 8 + [4, 1, 3, 3], dim=1)
        up, way, miss, push, goal_vel, goal_acc, acc_change, gyro, _, thrust_now, torque_now, twist = parts
        gain, jerk = self.gains, acc_change / (GOAL_SECONDS[1] - GOAL_SECONDS[0])
        pull = gain["position"] * way + gain["velocity"] * miss - gain["push"] * push
        pull += goal_acc + gain["acceleration_lead"] * jerk + self.drag * goal_vel
        rising = (pull * up).sum(dim=1, keepdim=True)
        level, lift = pull - rising * up, GRAVITY + rising.clamp(-0.5 * GRAVITY, 0.6 * GRAVITY)
        force = level * (gain["lean"] * lift / level.norm(dim=1, keepdim=True)).clamp(max=1) + lift * up

        def turning_z_towards(vector: Tensor) -> Tensor:
            return torch.stack([-vector[:, 1], vector[:, 0]], dim=1) / force.norm(dim=1, keepdim=True)

        rate_error = gain["jerk"] * turning_z_towards(jerk) - gyro[:, :2]
        torque = gain["attitude"] * turning_z_towards(force) + gain["rate"] * rate_error
        torque = torch.cat([torque, -gain["yaw_rate"] * gyro[:, 2:]], dim=1) - gain["twist"] * twist
        thrust = force[:, 2:] + gain["thrust_lead"] * (force[:, 2:] - thrust_now)
        return torch.cat([(thrust / GRAVITY - 1) / SPANS[0], torque + gain["torque_lead"] * (torque - torque_now)], 1)


@torch.inference_mode()
def tune(robot: Robot, task: Track, generations: int = 20) -> Tensor:
    """By the cross-entropy method, for the least settled error and no lost flight."""
    trial, generator = dataclasses.replace(TRIALS["eight"], seconds=6.0), torch.Generator().manual_seed(0)
    mean, spread = torch.tensor(list(FIRST_GAINS.values())).log(), torch.full((len(FIRST_GAINS),), 0.5)
    for generation in range(generations):
        candidates = mean + spread * torch.randn(CANDIDATES, len(mean), generator=generator)
        environment = trial.task(task).simulate(robot, FLIGHTS * CANDIDATES, generation, sim="light")
        distances, lost = fly(environment, Geometric(robot, task, candidates.exp().repeat(FLIGHTS, 1)))
        settled = distances[round(trial.settling_seconds * task.control_hz) :].square().mean(dim=0).sqrt()
        cost = settled.masked_fill(lost, 1.0).view(FLIGHTS, CANDIDATES).mean(dim=0)
        best = candidates[cost.argsort()[:KEPT]]
        mean, spread = best.mean(dim=0), (best - mean).square().mean(dim=0).sqrt()
    return mean.exp()[None]
