"""Real cflib against the simulated Crazyflie. These are not in tests/drivers, which also runs on numpy 1.x."""

import math
import struct
import threading
import time

import numpy as np
import psutil
import pytest

pytest.importorskip("cflib", reason="the extra `crazyflie` is not installed")

import cflib.crtp

from robotrl.assess.crazyflie import tables
from robotrl.assess.crazyflie.vehicle import SimulatedCrazyflie
from robotrl.drivers.crazyflie.driver import CrazyflieDriver
from robotrl.errors import InputError
from robotrl.runtime.rotations import quat_from_rpy
from tests.support.links import IDLE, QUAD, bare_setup, rates, until, wired_statue

SETPOINT, PLAIN_SETPOINT, ARMING, POSE = 0x7C, 0x3C, 0x9D, 0x6D
STOP = bytes([SETPOINT, 0])
both = pytest.mark.parametrize("brushless", [False, True])


def wired(**options):
    return wired_statue(CrazyflieDriver, bare_setup("crazyflie"), SimulatedCrazyflie, **options)


@pytest.fixture
def brushless():
    return False


@pytest.fixture
def wire(brushless):
    with wired(brushless=brushless) as opened:
        yield opened.connect()


@pytest.fixture
def flying(wire):
    assert wire.arm().obeying
    wire.send(rates(), 0.1)
    wire.heard.clear()
    return wire


def packets(wire, *headers):
    return [packet for packet in wire.heard if packet[0] in headers]


def test_unarmed_it_sends_nothing_to_the_motors_even_as_it_closes(wire):
    wire.driver.take_control()
    reading = wire.run(0.2, lambda: (wire.driver.write(rates()), wire.driver.disarm()))
    assert (reading.missing, reading.vehicle.armed, reading.vehicle.estimate_problem) == ("", False, "")
    assert reading.battery == pytest.approx(5 / 6)
    ours = [c for c in psutil.Process().net_connections("udp") if c.raddr == ("127.0.0.1", wire.vehicle.radio.port)]
    assert [c.laddr.ip for c in ours] == ["127.0.0.1"]
    assert [cflib.crtp.UdpDriver] == cflib.crtp.CLASSES
    wire.close()
    wire.vehicle.step(0.02)
    assert not packets(wire, SETPOINT, PLAIN_SETPOINT, ARMING)


def test_each_rate_has_its_sign_on_the_wire(flying):
    for ours, theirs in [((1, 0, 0), (1, 0, 0)), ((0, 1, 0), (0, -1, 0)), ((0, 0, 1), (0, 0, 1))]:
        flying.send(rates(*np.radians(ours), throttle=0.25))
        *sent, thrust, holds_rates = struct.unpack("<BBfffHB", packets(flying, SETPOINT)[-1])
        assert sent == pytest.approx([SETPOINT, 11, *theirs])
        assert (thrust, holds_rates) == (16383, 1)
        assert flying.body.commanded.body_rates == pytest.approx(np.radians(ours))
        assert flying.body.commanded.thrust == pytest.approx(QUAD.weight / 2, rel=1e-4)


def test_thrust_keeps_to_the_setpoints_range_and_idle_is_off(flying):
    for command, thrust in [(rates(throttle=1.0), 60000), (rates(1.0, throttle=0.0), 10001)]:
        flying.send(command)
        assert struct.unpack("<H", packets(flying, SETPOINT)[-1][14:16]) == (thrust,)
    flying.send(IDLE)
    assert packets(flying, SETPOINT)[-1] == STOP
    assert flying.body.commanded.thrust == 0


def test_the_state_is_read_axis_by_axis(wire):
    body = wire.body
    body.base_pos[:], body.base_vel[:], body.base_gyro[:] = (1, -2, 3), (-0.4, 0.5, 0.6), (0.7, 0.8, -0.9)
    for rpy in [(0.5, 0, 0), (0, 0.5, 0), (0, 0, 3.0), (0.3, -0.2, -2.5)]:
        body.base_quat[:] = quat_from_rpy(rpy)
        signals = wire.run(0).signals
        assert signals["imu_quat"] * np.sign(signals["imu_quat"] @ body.base_quat) == pytest.approx(
            body.base_quat, abs=2e-3
        )
    assert wire.vehicle._measure()["stateEstimateZ.ratePitch"] == -800  # as the firmware logs it
    for name, truth in [("base_pos", body.base_pos), ("base_vel", body.base_vel), ("imu_gyro", body.base_gyro)]:
        assert signals[name] == pytest.approx(truth, abs=1.1e-3)


@both
def test_after_a_flight_it_is_not_locked_and_flies_again(flying):
    for _ in range(150):
        if not flying.run(0, flying.driver.disarm).vehicle.armed:
            break
    assert flying.body.commanded.thrust == 0
    assert not flying.run(2.5).vehicle.armed and not flying.vehicle.locked
    assert flying.arm().obeying


def test_without_setpoints_it_levels_then_locks_and_arming_is_refused(flying):
    flying.body.base_quat[:] = quat_from_rpy((0.3, 0, 0))
    flying.run(0.4)
    assert not flying.body.commanded.body_rates.any()
    flying.run(0.2)
    assert flying.body.commanded.body_rates[0] < 0 < flying.body.commanded.thrust
    report = flying.run(1.5).vehicle
    assert flying.body.commanded.thrust == 0
    assert "locked" in report.fault and not report.obeying
    assert "must be restarted" in flying.arm().refusal


@both
def test_upside_down_it_is_refused(wire):
    wire.body.base_quat[:] = quat_from_rpy((math.pi, 0, 0))
    assert "tumbled" in wire.arm().refusal
    wire.send(rates(), 0.1)
    assert wire.body.commanded.thrust == 0


def test_another_controller_is_refused():
    with wired() as wire:
        wire.vehicle.parameters["stabilizer.controller"] = 6
        assert "stabilizer.controller is 6" in wire.connect().arm().refusal


def test_unheard_it_is_still_commanded(flying):
    flying.vehicle.radio.speaks = False
    assert "no Crazyflie answers" in flying.send(rates(throttle=0.4), 4.0).missing
    assert flying.vehicle.setpoint_age < 0.05 and not flying.vehicle.locked


def test_a_stalled_link_neither_blocks_the_loop_nor_builds_a_backlog(flying):
    stalled, freed = threading.Event(), threading.Event()
    flying.driver._session.post("stall", lambda _: (stalled.set(), freed.wait(30)))
    assert stalled.wait(30)
    for throttle in (0.3, 0.4, 0.6):
        flying.driver.write(rates(throttle=throttle))
    freed.set()
    flying.advance()
    assert len(packets(flying, SETPOINT)) == 1
    assert flying.body.commanded.thrust == pytest.approx(1.2 * QUAD.weight, rel=1e-4)


def test_motion_capture_is_forwarded_and_missed():
    with wired(mocap=True) as wire:
        assert "no Kalman filter" in wire.connect().run(0).vehicle.estimate_problem
        quat = quat_from_rpy((0.2, 0.1, 1.0))

        def see():
            return wire.run(0, lambda: wire.driver.send_pose(np.array([1.0, 2, 3]), quat))

        until(lambda: not see().vehicle.estimate_problem)
        assert struct.unpack("<BB7f", packets(wire, POSE)[-1])[1:] == pytest.approx([8, 1, 2, 3, *quat[1:], quat[0]])
        assert see().signals["base_pos"] == pytest.approx([1, 2, 3], abs=1.1e-3)
        assert "variance kalman.varPX is 1" in wire.run(0.8).vehicle.estimate_problem


def test_old_firmware_is_named():
    with wired() as wire:
        wire.vehicle.protocol = 9
        until(lambda: "speaks protocol 9" in wire.driver.read().missing, lambda: wire.vehicle.step(0.02))


@pytest.mark.slow
def test_it_connects_to_a_vehicle_that_is_switched_on_later():
    with wired() as wire:
        wire.vehicle.radio.hears = False
        until(lambda: wire.clock() > 4, lambda: (wire.vehicle.step(0.02), wire.clock.advance(0.5), time.sleep(0.02)))
        assert "no Crazyflie answers" in wire.driver.read().missing
        wire.vehicle.radio.hears = True
        assert wire.connect().arm().obeying


@pytest.mark.parametrize("uri", ["0/80/2M", "udp://127.0.0.1", "http://127.0.0.1:80", ""])
def test_a_malformed_address_is_refused(uri):
    with pytest.raises(InputError, match="uri must be like radio://"):
        CrazyflieDriver(bare_setup("crazyflie", uri=uri))


def test_a_log_block_survives_an_early_start_and_a_repeated_creation():
    logs = tables.Logs({"a.x": "h", "a.y": "h"})
    create, append = (
        bytes([command, 1, 0, number, 0]) for number, command in enumerate((tables.CREATE, tables.APPEND))
    )
    for request in (create, bytes([tables.START, 1, 1]), append, create):
        logs.answer(1, request)
    assert [block[4:] for block in logs.due(0.0, lambda: {"a.x": 1, "a.y": 2})] == [bytes([1, 0, 2, 0])]
