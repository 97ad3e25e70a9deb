"""A simulated vehicle on its wire protocol, for a test that has no mujoco. It reports in JSON, ten times a second.

A busy machine stalls the node, and a real vehicle would fly on. This one waits, for a while, for its next setpoint.
"""

import json
import sys
import time

from robotrl.assess.flight_rehearsal import simulated_airframe
from tests.support.links import LINKS, simulated_vehicle

PERIOD_S, LATE_S, PATIENCE_S = 0.005, 0.03, 2.0


def serve(link):
    airframe = simulated_airframe(LINKS[link][0])
    vehicle, hardest_landing = simulated_vehicle(link, airframe), 0.0
    then = reported = moved = time.monotonic()
    while True:
        time.sleep(PERIOD_S)
        now = time.monotonic()
        was_up, sinking = not airframe.on_ground, -airframe.body.base_vel[2]
        if vehicle.obeying and vehicle.setpoint_age > LATE_S and now - moved < PATIENCE_S:
            vehicle.step(0.0)
        else:
            vehicle.step(min(now - then, LATE_S if was_up else PATIENCE_S))
            moved = now
        then = now
        if was_up and airframe.on_ground:
            hardest_landing = max(hardest_landing, sinking)
        if now - reported > 0.1:
            reported = now
            report = {"position": [*airframe.body.base_pos[:2], airframe.height], "on_ground": airframe.on_ground}
            report |= {"status": vehicle.status, "obeying": vehicle.obeying, "hardest_landing": hardest_landing}
            print(json.dumps(report | {"time": airframe.time, "connection": vehicle.connection}), flush=True)


if __name__ == "__main__":
    serve(sys.argv[1])
