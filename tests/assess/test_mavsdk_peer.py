"""MAVSDK, which shares no code with pymavlink, reads what the driver and the simulated PX4 say.

It is handed the datagrams, and has no socket of its own.
"""

import contextlib
import json
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

pytest.importorskip("pymavlink", reason="the extra `mavlink` is not installed")
pytest.importorskip("mavsdk", reason="the extra `peers` is not installed")

from mavsdk import ComponentType, Configuration, ConnectionResult, Mavsdk
from mavsdk.plugins.mavlink_direct_server import MavlinkDirectServer
from mavsdk.plugins.offboard import AttitudeRate, Offboard
from mavsdk.plugins.telemetry import FlightMode, Telemetry
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from robotrl.assess.mavlink.autopilots import SimulatedPx4
from robotrl.drivers.mavlink.driver import MavlinkDriver
from robotrl.runtime.rotations import quat_from_rpy
from tests.support.links import bare_setup, rates, until, wired_statue

# MAVSDK's meaning: rolling right, nose up, and clockwise from above.
AXES = [((1, 0, 0), (1, 0, 0)), ((0, -1, 0), (0, 1, 0)), ((0, 0, -1), (0, 0, 1))]
FIELDS = ("type_mask", "body_roll_rate", "body_pitch_rate", "body_yaw_rate", "thrust")


@pytest.fixture
def wire():
    with wired_statue(MavlinkDriver, bare_setup("mavlink", autopilot="px4"), SimulatedPx4) as opened:
        assert opened.connect().arm().obeying
        opened.body.base_pos[2] = 1.0
        yield opened


@contextlib.contextmanager
def socketless(role):
    sockets, sdk = psutil.Process().net_connections(), Mavsdk(Configuration.create_with_component_type(role))
    try:
        assert sdk.add_any_connection("raw://") == ConnectionResult.SUCCESS
        assert all(connection in sockets for connection in psutil.Process().net_connections())
        yield sdk
    finally:
        sdk.destroy()


@pytest.fixture
def station(wire):
    """MAVSDK as a ground station that overhears the vehicle. What it says goes no further than `said`."""
    with socketless(ComponentType.GROUND_STATION) as sdk, pytest.MonkeyPatch.context() as patch:
        said, write = [], wire.vehicle.radio.write
        sdk.subscribe_raw_bytes_to_be_sent(said.append)
        patch.setattr(wire.vehicle.radio, "write", lambda data: (write(data), sdk.pass_received_raw_bytes(data)))
        until(sdk.system_count, lambda: wire.send(rates()))
        yield SimpleNamespace(system=sdk.get_systems()[0], said=said)


def setpoints(datagrams):
    return [datagram for datagram in datagrams if datagram[7] == mavlink.MAVLINK_MSG_ID_SET_ATTITUDE_TARGET]


def test_in_the_autopilots_place_it_reads_our_setpoints_as_we_meant_them(wire):
    with socketless(ComponentType.AUTOPILOT) as sdk:
        read, server = [], MavlinkDirectServer(sdk.server_component())
        server.subscribe_message("SET_ATTITUDE_TARGET", lambda message, _: read.append(json.loads(message.fields_json)))
        for ours, meant in AXES:
            read.clear()
            wire.send(rates(*ours, throttle=0.375))
            sdk.pass_received_raw_bytes(setpoints(wire.heard)[-1])
            until(lambda: read)
            assert [read[0][name] for name in FIELDS] == [128, *meant, 0.375]


def test_asked_for_the_same_motion_it_sends_the_same_setpoint(wire, station):
    offboard = Offboard(station.system)
    for ours, meant in AXES:
        wire.send(rates(*ours, throttle=0.375))
        mine = mavlink.MAVLink(None).decode(bytearray(setpoints(wire.heard)[-1]))
        offboard.set_attitude_rate(AttitudeRate(*np.degrees(meant), 0.375))

        def agrees(mine=mine):
            sent = [mavlink.MAVLink(None).decode(bytearray(data)) for data in setpoints(station.said)[-1:]]
            return sent and np.allclose(*([getattr(message, name) for name in FIELDS] for message in (mine, *sent)))

        until(agrees)


def test_it_sees_the_modes_and_the_attitude_that_we_mean(wire, station):
    telemetry = Telemetry(station.system)
    # Facing east, right side down, nose up.
    wire.body.base_quat[:] = quat_from_rpy(np.radians((20, -10, 0)))
    until(lambda: telemetry.flight_mode() == FlightMode.OFFBOARD, lambda: wire.send(rates()))
    until(lambda: abs(telemetry.attitude_quaternion().x) > 0.01, lambda: wire.send(rates()))
    seen = telemetry.attitude_quaternion()
    assert abs(quat_from_rpy(np.radians((20, 10, 90))) @ (seen.w, seen.x, seen.y, seen.z)) == pytest.approx(1)
    assert telemetry.armed()
    until(lambda: telemetry.flight_mode() == FlightMode.LAND, lambda: wire.run(0, wire.driver.land))
