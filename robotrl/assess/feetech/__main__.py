"""`python -m robotrl.assess.feetech`: a simulated SO-101 to rehearse with."""

import contextlib
import shlex
import tempfile
from pathlib import Path

import numpy as np

from robotrl.assess.feetech.arm import SimulatedArm
from robotrl.assess.rehearsal import keep_time, main
from robotrl.assess.simulator import Simulator
from robotrl.drivers.feetech.calibration import read_calibration, write_calibration
from robotrl.errors import InputError
from robotrl.robots.description import load_robot

PERIOD_S = 0.005
SWAY, SWAY_SECONDS = 0.15, (6.0, 9.0)  # of a leader's joints: radians, and their periods


def rehearse(
    calibration: Path | None = None,
    seed: int = 0,
    model: Path | None = None,
    cube: tuple[float, float] | None = None,
    limp: bool = False,
    leader: bool = False,
) -> None:
    """Run a simulated SO-101 on a pseudo-terminal, until Ctrl-C.

    Args:
        calibration: Where to write its calibration, in LeRobot's format; by default a temporary file.
        seed: Each is another arm, with its own homing offsets and ranges.
        model: Someone else's MJCF of the SO-101.
        cube: Lay a cube on the table, at this x and y.
        limp: Begin with the torque off, as after power-on.
        leader: Be a leader arm, with its torque off, that a hand sways about the default pose.
    """
    simulator = Simulator(load_robot("so101"), model, cube=cube is not None)
    if cube is not None:
        if not all(abs(metres) <= 1 for metres in cube):
            raise InputError(f"--cube is in metres, and must be within 1 of the base; not {cube}")
        simulator.place_cube(cube)
    with (
        contextlib.closing(SimulatedArm(simulator, seed, limp or leader)) as arm,
        tempfile.TemporaryDirectory() as folder,
    ):
        path = (calibration or Path(folder) / "simulated.json").expanduser()
        if not path.exists():
            write_calibration(arm.calibration, path)
        elif read_calibration(path) != arm.calibration:
            raise InputError(f"{path} is another arm's calibration, and is not written over: name another file")
        connect = shlex.join([f"port={arm.terminal.port}", f"calibration={path}"])
        flags = "--leader" if leader else "--profile so101 --connect"
        print(f"A simulated SO-101 waits for: {flags} {connect}", flush=True)

        def step(seconds: float) -> None:
            if leader:
                phases = 2 * np.pi * simulator.time / np.linspace(*SWAY_SECONDS, len(arm.servos))
                simulator.place_joints(simulator.robot.default_joint_pos + SWAY * np.sin(phases))
            arm.step(seconds)
            arm.terminal.wait(PERIOD_S)  # in place of a sleep, so that a request is answered at once

        keep_time(step, 0.0, lambda: _status(arm))


def _status(arm: SimulatedArm) -> str:
    simulator, powered = arm.simulator, sum(servo.target is not None for servo in arm.servos)
    places = {"hand": simulator.tool_pos} | ({"cube": simulator.cube_pos} if simulator.scene.cube else {})
    where = "  ".join(f"{name} at {np.round(place, 3).tolist()} m" for name, place in places.items())
    return f"torque on in {powered} of {len(arm.servos)}  {where}  packets rejected {arm.terminal.rejected}"


if __name__ == "__main__":
    main(rehearse)
