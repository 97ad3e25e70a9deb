"""A simulated robot on Unitree's wire protocol, for a test that has no mujoco: one JSON answer for each line read."""

import json
import sys
from pathlib import Path

from tests.support.unitree import simulated

RAMPS = {"go2": {}, "g1": {"rise": 0.6, "settle": 0.5, "fade": 0.2}}


def serve(name, model, folder):
    with simulated(name, model) as unit:
        print(json.dumps(str(unit.profile(folder, **RAMPS[name]))), flush=True)
        state = unit.robot.state
        for line in sys.stdin:
            request = json.loads(line)
            with unit.lock:
                state["motor_state"]["temperature"][0] = request.get("temperature", 30)
                if name == "go2":
                    state["motor_state"]["reserve"][0, 0] = request.get("error", 0)
                    state["bms_state"]["soc"] = request.get("charge", 90)
            answer = {"twist": unit.mean_twist(request["seconds"]).tolist()} if "seconds" in request else {}
            answer |= {"height": unit.height, "damped": unit.damped, "commands": len(unit.commands)}
            print(json.dumps(answer | {"hoist": str(unit.simulator.hoist)}), flush=True)


if __name__ == "__main__":
    serve(sys.argv[1], *map(Path, sys.argv[2:]))
