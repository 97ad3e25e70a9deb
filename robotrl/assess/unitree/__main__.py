"""`python -m robotrl.assess.unitree`: a simulated Go2 to rehearse with."""

import sys
import time
from pathlib import Path

import tyro

from robotrl.assess.simulator import Simulator, Start
from robotrl.errors import InputError
from robotrl.robots.description import load_robot

PERIOD_S = 0.002
LONGEST_STEP_S = 0.05  # after a stall, the simulation falls behind instead of running blind


def rehearse(domain: int = 1, model: Path | None = None, start: Start = "lying") -> None:
    """Run a simulated Go2 on loopback, until Ctrl-C.

    Args:
        domain: The DDS domain; never 0, which real robots use.
        model: Someone else's MJCF of the Go2.
        start: How the built-in controller holds it.
    """
    # Imported here, so that a missing or wrong Cyclone DDS is reported in one line.
    from robotrl.assess.unitree.go2 import SimulatedGo2

    simulator = Simulator(load_robot("go2"), model, start=start)
    robot = SimulatedGo2(simulator, domain)
    print(f"A simulated Go2 waits for: --profile go2 --connect interface=lo domain={domain}", flush=True)
    then = reported = time.monotonic()
    try:
        while True:
            time.sleep(max(then + PERIOD_S - time.monotonic(), 0))
            now = time.monotonic()
            robot.step(min(now - then, LONGEST_STEP_S))
            then = now
            if now - reported >= 1:
                reported = now
                print(
                    f"{'released' if robot.released else 'built-in controller'}  height {simulator.base_pos[2]:.2f} m"
                    f"  speed {simulator.twist[0]:+.2f} m/s  commands rejected {robot.rejected}",
                    flush=True,
                )
    finally:
        robot.close()


if __name__ == "__main__":
    try:
        tyro.cli(rehearse)
    except InputError as error:
        print("robotrl:", error, file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
