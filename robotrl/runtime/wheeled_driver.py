"""What the driver of a wheeled robot gives the control loop, and takes from it."""

from typing import NamedTuple

from robotrl.runtime.driver import Link
from robotrl.runtime.places import wrong_frame
from robotrl.runtime.signals import Array
from robotrl.runtime.step import TwistCommand

__all__ = ["STILL", "Placement", "TwistCommand", "WheeledDriver"]

STILL = TwistCommand(0.0, 0.0)


class Placement(NamedTuple):
    """Of one frame in another."""

    turn: Array  # 3 × 3
    shift: Array
    is_outer: bool = False  # it is a map, against which the other drifts; and not a frame on the robot

    def of(self, point: Array) -> Array:
        return self.turn @ point + self.shift


class WheeledDriver(Link[TwistCommand]):
    """`read` gives `imu_quat`, `imu_gyro`, `base_pos` and `base_vel`, which agree in heading, and `laser`."""

    def locate(self, frame: str) -> Placement | str:
        """Where another frame than the world's is now, or why that is not known. It must not block."""
        return wrong_frame("it", frame, self.setup.profile.frame_for(self.setup.kind))
