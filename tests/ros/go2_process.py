"""The simulated Go2 on Unitree's wire protocol, for a test that has no mujoco: one JSON answer for each line read."""

import json
import sys
from pathlib import Path

from tests.support.unitree import simulated_go2


def serve(model, folder):
    with simulated_go2(model) as go2:
        print(json.dumps(str(go2.profile(folder))), flush=True)
        motors, battery = go2.robot.state["motor_state"], go2.robot.state["bms_state"]
        for line in sys.stdin:
            request = json.loads(line)
            with go2.lock:
                motors["temperature"][0] = request.get("temperature", 30)
                motors["reserve"][0, 0] = request.get("error", 0)
                battery["soc"] = request.get("charge", 90)
            answer = {"twist": go2.mean_twist(request["seconds"]).tolist()} if "seconds" in request else {}
            answer |= {"height": go2.height, "damped": go2.damped, "commands": len(go2.commands)}
            print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    serve(*map(Path, sys.argv[1:]))
