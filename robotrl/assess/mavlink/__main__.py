"""`python -m robotrl.assess.mavlink`: a simulated PX4 or ArduPilot vehicle to rehearse with."""

from typing import Literal

from robotrl.assess.flight_rehearsal import fly, simulated_airframe
from robotrl.assess.rehearsal import main


def rehearse(autopilot: Literal["px4", "ardupilot"] = "px4", robot: str = "x500", port: int = 0) -> None:
    """Run a simulated vehicle on loopback, until Ctrl-C.

    Args:
        autopilot: Whose rules it keeps.
        robot: A multirotor's name or folder.
        port: Its UDP port; 0 takes a free one.
    """
    # Imported here, so that a missing pymavlink is reported in one line.
    from robotrl.assess.mavlink.autopilots import AUTOPILOTS

    fly(AUTOPILOTS[autopilot](simulated_airframe(robot), port), f"--profile x500 --connect autopilot={autopilot}")


if __name__ == "__main__":
    main(rehearse)
