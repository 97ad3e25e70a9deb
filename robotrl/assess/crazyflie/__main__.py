"""`python -m robotrl.assess.crazyflie`: a simulated Crazyflie to rehearse with."""

from robotrl.assess.crazyflie.vehicle import SimulatedCrazyflie
from robotrl.assess.flight_rehearsal import fly, simulated_airframe
from robotrl.assess.rehearsal import main


def rehearse(robot: str = "crazyflie", port: int = 0, brushless: bool = False) -> None:
    """Run a simulated Crazyflie on loopback, until Ctrl-C.

    Args:
        robot: A multirotor's name or folder.
        port: Its UDP port; 0 takes a free one.
        brushless: It must be armed, instead of arming itself.
    """
    fly(SimulatedCrazyflie(simulated_airframe(robot), port, brushless), "--profile crazyflie --connect")


if __name__ == "__main__":
    main(rehearse)
