"""How much room a multirotor takes."""

import numpy as np

from robotrl.robots.description import Robot, craft_of

PROPELLER_REACH = 1.5  # arms, for a description that does not draw its propellers


def body_radius(robot: Robot) -> float:
    """Of a ball that holds the whole vehicle, with its propellers."""
    model, own = robot.model, robot.model.geom_bodyid > 0
    reach = np.linalg.norm(model.geom_pos[own], axis=1) + model.geom_rbound[own]
    return float(reach.max(initial=PROPELLER_REACH * craft_of(robot).arm))
