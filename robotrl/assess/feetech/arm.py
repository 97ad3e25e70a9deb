"""A simulated arm whose servos answer on a pseudo-terminal."""

import numpy as np

from robotrl.assess.feetech.servo import calibrated_servos
from robotrl.assess.feetech.terminal import Terminal
from robotrl.assess.simulator import Simulator
from robotrl.drivers.feetech import registers
from robotrl.drivers.feetech.packets import Packet
from robotrl.runtime.driver import JointCommand


class SimulatedArm:
    """Each servo keeps its last goal for ever, with the robot description's gains. `seed` picks the calibration.

    It begins holding its pose, as a controller leaves it, or else `limp`, as when its power has just come on.
    """

    def __init__(self, simulator: Simulator, seed: int = 0, limp: bool = False) -> None:
        self.simulator, robot = simulator, simulator.robot
        stops = zip(robot.joint_pos_min.tolist(), robot.joint_pos_max.tolist(), strict=True)
        self.servos, self.calibration = calibrated_servos(dict(zip(robot.joints, stops, strict=True)), seed)
        self.terminal = Terminal(self.servos)
        self._sense()
        if not limp:
            self.hold()

    def hold(self) -> None:
        """Switch each servo on, with its goal where the simulator now has its joint."""
        self._sense()
        for servo in self.servos:
            servo.memory[registers.GOAL_POSITION] = servo.memory[registers.POSITION]
            servo.memory[registers.TORQUE_ENABLE] = 1

    def step(self, seconds: float) -> list[Packet]:
        """Move, then listen and answer. Returns the packets that came."""
        robot = self.simulator.robot
        targets = np.array([servo.target for servo in self.servos], float)  # NaN where limp
        powered = np.isfinite(targets)
        still = np.zeros_like(targets)
        self.simulator.command(JointCommand(np.nan_to_num(targets), still, powered * robot.kp, powered * robot.kd))
        self.simulator.step(seconds)
        self._sense()
        return self.terminal.serve()

    def close(self) -> None:
        self.terminal.close()

    def _sense(self) -> None:
        simulator = self.simulator
        signals, loads = simulator.signals(), simulator.torque / simulator.robot.max_torque
        for servo, *sensed in zip(self.servos, signals["joint_pos"], signals["joint_vel"], loads, strict=True):
            servo.sense(*map(float, sensed))
