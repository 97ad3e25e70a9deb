import contextlib
import signal
import subprocess
import sys

import numpy as np
import psutil
import pytest

pytest.importorskip("cyclonedds", reason="cyclonedds is not installed: see .ci/unitree.sh")

from robotrl.assess.simulator import Simulator
from robotrl.assess.unitree.go2 import SimulatedGo2
from robotrl.drivers.unitree import dds
from robotrl.drivers.unitree.messages import GO2, crc
from robotrl.drivers.unitree.switcher import MotionSwitcher
from robotrl.errors import InputError
from tests.support.unitree import fresh_domain, simulated_go2
from tests.support.waiting import wait_until

REHEARSE = [sys.executable, "-m", "robotrl.assess.unitree"]


def test_only_a_released_robot_obeys_and_only_a_right_crc(makers_go2):
    with simulated_go2(makers_go2) as go2, contextlib.closing(dds.Participant("lo", go2.domain)) as participant:
        outbox, command = dds.Outbox(participant, dds.COMMAND_TOPIC, GO2.low_cmd), GO2.idle_command()
        for field, values in {"q": (0, 0.8, -1.5) * 4, "dq": 0, "kp": 60, "kd": 5}.items():
            command["motor_cmd"][field][:12] = values
        command["crc"] = crc(command)
        wait_until(lambda: go2.robot.rejected or outbox.send(command), "it has heard a command")
        MotionSwitcher(participant).release(30)

        damaged, headless = command.copy(), command.copy()
        damaged["motor_cmd"]["q"][0] = np.nextafter(np.float32(0), np.float32(1))  # one bit
        headless["head"] = 0
        headless["crc"] = crc(headless)
        for wrong in (damaged, headless):
            rejected = go2.robot.rejected
            outbox.send(wrong)
            wait_until(lambda before=rejected: go2.robot.rejected > before, "it is rejected")
        assert not go2.commands and go2.height < 0.15

        wait_until(lambda: outbox.send(command) or go2.height > 0.22, "it stands")


def test_the_rehearsal_sends_from_loopback_only():
    domain = fresh_domain()
    with (
        subprocess.Popen([*REHEARSE, "--domain", str(domain)], stdout=subprocess.PIPE, text=True) as process,
        contextlib.closing(dds.Participant("lo", domain)) as participant,
    ):
        try:
            assert f"interface=lo domain={domain}" in process.stdout.readline()
            _, payload = wait_until(dds.Inbox(participant, dds.STATE_TOPIC, GO2.low_state).take, "it reports")[0]
            sockets = [socket.laddr for socket in psutil.Process(process.pid).net_connections()]
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130
        finally:
            process.kill()
    state = GO2.low_state.decode(payload)
    assert state["crc"] == crc(state)
    # Cyclone DDS listens on the domain's well-known ports at every address, and sends from a socket of its own.
    well_known = range(7400 + 250 * domain, 7400 + 250 * (domain + 1))
    assert {ip for ip, port in sockets if port not in well_known} == {"127.0.0.1"}


def test_the_domain_of_real_robots_is_refused(go2):
    with pytest.raises(InputError, match="real ones use 0"):
        SimulatedGo2(Simulator(go2, start="standing"), domain=0)
