"""`python -m robotrl.assess.unitree`: a simulated Go2 or G1 to rehearse with."""

from pathlib import Path
from typing import Literal

from robotrl.assess.lockstep import Start
from robotrl.assess.rehearsal import keep_time, main
from robotrl.assess.simulator import Simulator
from robotrl.robots.description import load_robot

PERIOD_S = 0.002


def rehearse(
    domain: int = 1, model: Path | None = None, start: Start = "lying", robot: Literal["go2", "g1"] = "go2"
) -> None:
    """Run a simulated robot on loopback, until Ctrl-C.

    Args:
        domain: The DDS domain; never 0, which real robots use.
        model: Someone else's MJCF of the robot.
        start: How the built-in controller holds it. A G1 hangs in a hoist instead of lying.
        robot: Which one.
    """
    # Imported here, so that a missing or wrong Cyclone DDS is reported in one line.
    from robotrl.assess.unitree.robot import SimulatedRobot

    simulator = Simulator(load_robot(robot), model, start=start)
    unit = SimulatedRobot(simulator, domain)
    print(
        f"A simulated {robot.title()} waits for: --profile {robot} --connect interface=lo domain={domain}", flush=True
    )

    def status() -> str:
        return (
            f"{'released' if unit.released else 'built-in controller'}  height {simulator.base_pos[2]:.2f} m"
            f"  speed {simulator.twist[0]:+.2f} m/s  commands rejected {unit.rejected}"
            + (f"  hoist {simulator.hoist}" if simulator.hoist else "")
        )

    try:
        keep_time(unit.step, PERIOD_S, status)
    finally:
        unit.close()


if __name__ == "__main__":
    main(rehearse)
