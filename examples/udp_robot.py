"""A simulated Go2 on this computer, for udp_driver.py to talk to: python examples/udp_robot.py PORT"""

import json
import socket
import sys
import time

import numpy as np

from robotrl.assess.simulator import Simulator
from robotrl.robots.description import load_robot
from robotrl.runtime.driver import JointCommand


def answer(dog: Simulator, message: bytes) -> bytes:
    dog.follow(time.monotonic())
    if rows := json.loads(message):
        dog.command(JointCommand(*np.transpose([rows[name] for name in dog.robot.joints])))
    report = {name: values.tolist() for name, values in dog.signals().items()}
    named = {name: dict(zip(dog.robot.joints, report[name], strict=True)) for name in ("joint_pos", "joint_vel")}
    return json.dumps(report | named).encode()


if __name__ == "__main__":
    dog, link = Simulator(load_robot("go2")), socket.socket(type=socket.SOCK_DGRAM)
    link.bind(("127.0.0.1", int(sys.argv[1])))
    while True:
        message, sender = link.recvfrom(65536)
        link.sendto(answer(dog, message), sender)
