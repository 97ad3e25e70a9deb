"""What a wheeled robot is told: odometry that drifts in a frame of its own, a scan with gaps, and who is near."""

import math

import torch
from torch import Tensor, nn

from robotrl.engines.protocol import Rows
from robotrl.networks.navigation import seen_from
from robotrl.tasks.dice import Dice
from robotrl.tasks.navigation.randomization import DriveRandomization
from robotrl.tasks.navigation.world import RoomWorld, heading_of, level_quat


class Senses:
    """Odometry adds up what the wheels roll, along the IMU's heading. The goal is put in its frame at the start."""

    def __init__(self, world: RoomWorld, settings: DriveRandomization, dice: Dice) -> None:
        self.world, self.settings, self.dice = world, settings, dice
        joints, device = len(world.robot.joints), dice.device
        self.carried = torch.zeros(len(world.age), 11 + joints, device=device)
        self._start, self._origin, self._moved, self._errors, self._angles = self.carried.split([2, 2, 2, 5, joints], 1)
        # What the frame is turned by: now, and at the start; and the shares by which it goes wrong.
        self._turn, self._first_turn, self._drift, self._scale, self._yaw = self._errors.T
        self._forward = torch.tensor(world.drive.twists[:, 0], dtype=torch.float32, device=device)

    def restart(self, rows: Rows, start: Tensor, yaw: Tensor, joint_pos: Tensor) -> None:
        settings, dice, count = self.settings, self.dice, rows.count
        turn, drift = dice.within(math.pi, count), dice.within(settings.heading_drift, count)
        errors = [turn, turn, drift, 1 + dice.within(settings.distance_error, count), yaw + turn]
        places = [start, dice.within(settings.origin, count, 2), torch.zeros_like(start)]
        rows.put(self.carried, torch.column_stack([*places, *errors, joint_pos]))

    def read(self, scan_range: float, neighbors: int) -> dict[str, Tensor]:
        """Once a step."""
        world, settings, dice, state = self.world, self.settings, self.dice, self.world.state
        self._turn += self._drift / world.control_hz
        yaw, worlds = world.yaw + self._turn, len(world.yaw)
        heading, rolled = heading_of(yaw), (state.joint_pos - self._angles) @ self._forward * self._scale
        self._moved += nn.functional.normalize(heading + heading_of(self._yaw)) * rolled[:, None]
        self._angles.copy_(state.joint_pos)
        self._yaw.copy_(yaw)
        speed = state.joint_vel @ self._forward * self._scale + dice.within(settings.speed_noise, worlds)
        goal = self._origin + seen_from(heading_of(-self._first_turn), world.goal - self._start)
        pos, chance = self._origin + self._moved, dice.uniform((0, 1), *world.scan.shape)
        # One draw serves for the noise and for the drop.
        scan = (world.scan + (2 * chance - 1) * settings.range_noise).clamp_(0, scan_range)
        signals = {
            "joint_pos": state.joint_pos.clone(),
            "joint_vel": state.joint_vel.clone(),
            "imu_quat": level_quat(yaw),
            "imu_gyro": state.base_gyro + dice.within(settings.gyro_noise, worlds, 3),
            "base_pos": _level(pos),
            "base_vel": _level(heading * speed[:, None]),
            "goal_pos": _level(goal),
            "scan": scan.masked_fill_(chance < settings.dropped_beams, scan_range),
        }
        return signals | ({"neighbors": self._neighbors(pos, neighbors, scan_range)} if neighbors else {})

    def _neighbors(self, pos: Tensor, count: int, sight: float) -> Tensor:
        """The nearest, as a tracker on the robot would place them. Nothing hides one."""
        world, people = self.world, self.world.people
        motion = torch.stack([people.pos - world.pos[:, None], people.vel], dim=2)
        distance, nearest = motion[:, :, 0].norm(dim=2).topk(min(count, people.settings.count), dim=1, largest=False)
        motion = motion.gather(1, nearest[..., None, None].expand(-1, -1, 2, 2))
        motion = seen_from(heading_of(-self._turn)[:, None, None], motion)
        motion += self.dice.within(self.settings.neighbor_noise, *motion.shape)
        motion[:, :, 0] += pos[:, None]
        rows = nn.functional.pad(_level(motion).flatten(2), (0, 1), value=1) * (distance < sight)[..., None]
        return nn.functional.pad(rows, (0, 0, 0, count - rows.shape[1]))


def _level(planar: Tensor) -> Tensor:
    return nn.functional.pad(planar, (0, 1))
