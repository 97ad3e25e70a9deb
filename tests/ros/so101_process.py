"""The simulated SO-101 on its serial port, for a test that has no mujoco: one JSON answer for each line read."""

import dataclasses
import json
import math
import sys
import threading
import time
from pathlib import Path

from robotrl.drivers.feetech.packets import SYNC_WRITE
from robotrl.runtime.profile import Ramps, Thresholds, save_profile
from tests.support.feetech import simulated_so101

PATIENCE_S = 0.048


def keep_time(wire):
    """While a goal is overdue the physics waits, so that a controller starved by a busy machine misses nothing."""
    then, allowance, heard = time.monotonic(), math.inf, 0
    while True:
        time.sleep(0.004)
        now = time.monotonic()
        seconds, then = min(now - then, allowance, PATIENCE_S), now
        with wire.lock:
            wire.advance(seconds)
            commanded, heard = any(packet.code == SYNC_WRITE for packet in wire.packets[heard:]), len(wire.packets)
        allowance = PATIENCE_S if commanded else allowance - seconds


def serve(folder):
    with simulated_so101(folder, cube=True) as wire:
        simulator, limits = wire.arm.simulator, Thresholds(max_age=3.0, max_lateness=20, max_object_age=20)
        profile = dataclasses.replace(wire.profile(port=None, calibration=None), limits=limits, ramps=Ramps(rise=0.2))
        save_profile(profile, folder / "profile.yaml")
        threading.Thread(target=keep_time, args=[wire], daemon=True).start()
        launch = {"port": wire.port, "calibration": wire.calibration, "profile": folder / "profile.yaml"}
        print(json.dumps(launch, default=str), flush=True)
        for line in sys.stdin:
            request = json.loads(line)
            if request.get("unplug"):
                wire.unplug()
            with wire.lock:
                if "cube" in request:
                    simulator.place_joints(simulator.robot.default_joint_pos)
                    simulator.place_cube(request["cube"], request["heading"])
                    wire.arm.hold()
                wire.advance(request.get("skip", 0.0))
                state = {"cube": simulator.cube_pos.tolist(), "joints": simulator.joint_pos.tolist()}
                print(json.dumps(state | {"time": simulator.time}), flush=True)


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
