"""What a robot's sensors would report: late, biased and noisy."""

import torch
from torch import Tensor

from robotrl.engines.protocol import Rows, State
from robotrl.networks.rotations import Rotations, from_rotation_vector
from robotrl.tasks.delay import DelayLine
from robotrl.tasks.dice import Dice
from robotrl.tasks.randomization import Randomization

SENSED = ("joint_pos", "joint_vel", "imu_gyro", "imu_quat")


class Sensors:
    def __init__(self, settings: Randomization, worlds: int, joints: int, control_hz: float, dice: Dice) -> None:
        self._settings, self._control_hz, self._dice = settings, control_hz, dice
        self._sizes = [joints, joints, 3, 4]
        self._rotations = Rotations().to(dice.device)
        # A quaternion's components move by half the angle.
        self._noise = self._spread(
            settings.joint_pos_noise, settings.joint_vel_noise, settings.gyro_noise, settings.tilt_noise / 2
        )
        self._largest_bias = self._spread(settings.joint_pos_bias, 0, settings.gyro_bias, 0)
        self.bias = torch.zeros(worlds, sum(self._sizes), device=dice.device)
        self.imu_mounting = torch.zeros(worlds, 4, device=dice.device)
        self.delay = DelayLine(worlds, sum(self._sizes), settings.sensor_delay[1] * control_hz, 1, dice.device)

    def reset(self, rows: Rows) -> None:
        dice, count = self._dice, rows.count
        rows.put(self.bias, dice.within(1, count, len(self._largest_bias)) * self._largest_bias)
        rows.put(self.imu_mounting, from_rotation_vector(dice.within(self._settings.tilt_bias, count, 3)))
        self.delay.set_delay(rows, dice.uniform(self._settings.sensor_delay, count) * self._control_hz)

    def read(self, state: State, fresh: Tensor) -> dict[str, Tensor]:
        quat = self._rotations.multiply(state.base_quat, self.imu_mounting)
        true = torch.cat([state.joint_pos, state.joint_vel, state.base_gyro, quat], dim=1)
        late = self.delay(true, fresh)[:, 0]
        reading = torch.addcmul(late + self.bias, self._dice.within(1, *late.shape), self._noise)
        signals = dict(zip(SENSED, reading.split(self._sizes, dim=1), strict=True))
        signals["imu_quat"] = torch.nn.functional.normalize(signals["imu_quat"], dim=1)
        return signals

    def _spread(self, *values: float) -> Tensor:
        spread = [float(value) for value, size in zip(values, self._sizes, strict=True) for _ in range(size)]
        return torch.tensor(spread, device=self._dice.device)
