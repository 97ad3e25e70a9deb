"""`python -m robotrl.assess.unitree`: a simulated Go2 to rehearse with."""

from pathlib import Path

from robotrl.assess.rehearsal import keep_time, main
from robotrl.assess.simulator import Simulator, Start
from robotrl.robots.description import load_robot

PERIOD_S = 0.002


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

    def status() -> str:
        return (
            f"{'released' if robot.released else 'built-in controller'}  height {simulator.base_pos[2]:.2f} m"
            f"  speed {simulator.twist[0]:+.2f} m/s  commands rejected {robot.rejected}"
        )

    try:
        keep_time(robot.step, PERIOD_S, status)
    finally:
        robot.close()


if __name__ == "__main__":
    main(rehearse)
