"""Real pymavlink against the simulated autopilots. Expected numbers are worked out by hand from MAVLink's frames."""

import contextlib
import math
import os
import socket

import numpy as np
import psutil
import pytest

pytest.importorskip("pymavlink", reason="the extra `mavlink` is not installed")

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from robotrl.assess.mavlink.autopilots import AUTOPILOTS
from robotrl.drivers.mavlink.driver import MavlinkDriver
from robotrl.errors import InputError
from robotrl.runtime.rotations import quat_from_rpy, rotation_matrix
from tests.support.links import IDLE, QUAD, bare_setup, rates, until, wired_statue

SET_MODE, ARM = 176, 400
both = pytest.mark.parametrize("autopilot", AUTOPILOTS)


@pytest.fixture
def connect():
    with contextlib.ExitStack() as stack:

        def wired(autopilot, hover_throttle=0.5, **options):
            setup = bare_setup("mavlink", hover_throttle, autopilot=autopilot)
            return stack.enter_context(wired_statue(MavlinkDriver, setup, AUTOPILOTS[autopilot], **options)).connect()

        yield wired


@pytest.fixture
def flying(connect, autopilot):
    wire = connect(autopilot)
    assert wire.arm().obeying
    wire.body.base_pos[2] = 1.0
    wire.send(rates())
    wire.heard.clear()
    return wire


def messages(wire, kind=None):
    return [m for m in mavlink.MAVLink(None).parse_buffer(b"".join(wire.heard)) or () if kind in (None, m.get_type())]


def orders(wire):
    commands = messages(wire, "COMMAND_LONG")
    return [(m.command, m.param1, m.param2, m.param3) for m in commands if m.command in (SET_MODE, ARM)]


@both
def test_before_arming_it_only_asks_for_reports(connect, autopilot):
    wire = connect(autopilot)
    wire.driver.take_control()
    reading = wire.run(2.0, lambda: (wire.driver.write(rates()), wire.driver.land(), wire.driver.disarm()))
    assert {m.get_type() for m in messages(wire)} == {"HEARTBEAT", "COMMAND_LONG", "PARAM_REQUEST_READ"}
    assert {m.command for m in messages(wire, "COMMAND_LONG")} == {511}
    assert (reading.missing, reading.battery, reading.vehicle.estimate_problem) == ("", 0.9, "")
    assert reading.vehicle.on_ground and not reading.vehicle.armed


@pytest.mark.parametrize(("autopilot", "mode"), [("px4", 6), ("ardupilot", 4)])
def test_it_streams_then_switches_then_arms(connect, autopilot, mode):
    wire = connect(autopilot)
    wire.driver.arm()
    early = wire.send(rates(), 1.0).vehicle
    assert not early.obeying and not orders(wire)
    assert wire.send(IDLE, 0.5).vehicle.obeying and wire.vehicle.obeying
    assert list(dict.fromkeys(orders(wire))) == [(SET_MODE, 1, mode, 0), (ARM, 1, 0, 0)]
    assert {m.thrust for m in messages(wire, "SET_ATTITUDE_TARGET")} == {0}


@both
@pytest.mark.parametrize(("ours", "theirs"), [((1, 0, 0), (1, 0, 0)), ((0, 1, 0), (0, -1, 0)), ((0, 0, 1), (0, 0, -1))])
def test_each_rate_has_its_sign_on_the_wire(flying, ours, theirs):
    flying.send(rates(*ours, throttle=0.25))
    (sent,) = messages(flying, "SET_ATTITUDE_TARGET")
    assert (sent.body_roll_rate, sent.body_pitch_rate, sent.body_yaw_rate) == theirs
    assert (sent.type_mask, sent.thrust, sent.target_system, sent.target_component) == (128, 0.25, 1, 1)
    assert flying.body.commanded.body_rates == pytest.approx(ours)
    assert flying.body.commanded.thrust == pytest.approx(QUAD.weight / 2)


@both
def test_thrust_is_along_the_body_however_it_tilts(flying):
    flying.body.base_quat[:] = quat_from_rpy((0.5, 0.3, 1.0))
    flying.send(rates(), 0.1)
    assert flying.body.commanded.thrust == pytest.approx(QUAD.weight, rel=1e-4)


@pytest.mark.parametrize(
    ("rpy_ned", "forward", "left"),
    [
        ((0, 0, 0), (0, 1, 0), (-1, 0, 0)),  # facing north
        ((0, 0, 90), (1, 0, 0), (0, 1, 0)),  # facing east
        ((30, 0, 90), (1, 0, 0), (0, math.sqrt(0.75), 0.5)),  # right side down
        ((0, 30, 90), (math.sqrt(0.75), 0, 0.5), (0, 1, 0)),  # nose up
    ],
)
def test_its_reports_are_turned_to_our_frames(connect, rpy_ned, forward, left):
    wire = connect("px4")
    wire.vehicle.mav.attitude_quaternion_send(0, *quat_from_rpy(np.radians(rpy_ned)), 0.1, 0.2, 0.3)
    wire.vehicle.mav.local_position_ned_send(0, 1, 2, -3, 4, 5, -6)
    signals = wire.driver.read().signals
    assert rotation_matrix(signals["imu_quat"]).T[:2] == pytest.approx(np.array([forward, left]), abs=1e-6)
    assert signals["imu_gyro"] == pytest.approx([0.1, -0.2, -0.3])
    assert [*signals["base_pos"], *signals["base_vel"]] == [2, 1, 3, 5, 4, 6]


@both
def test_motion_capture_is_forwarded_and_missed(connect, autopilot):
    wire = connect(autopilot, mocap=True)
    assert "no valid horizontal position" in wire.run(0.2).vehicle.estimate_problem
    quat = quat_from_rpy((0.2, 0.1, 0.0))
    reading = wire.run(0.2, lambda: wire.driver.send_pose(np.array([1.0, 2, 3]), quat))
    sent = messages(wire, "VISION_POSITION_ESTIMATE")[-1]
    assert (sent.x, sent.y, sent.z, sent.roll, sent.pitch, sent.yaw) == pytest.approx(
        (2, 1, -3, 0.2, -0.1, math.pi / 2)
    )
    assert not reading.vehicle.estimate_problem
    assert reading.signals["base_pos"] == pytest.approx([1, 2, 3])
    assert abs(reading.signals["imu_quat"] @ quat) == pytest.approx(1)
    assert wire.run(0.7).vehicle.estimate_problem


@both
def test_a_refusal_to_arm_has_the_autopilots_reason_and_is_forgotten(connect, autopilot):
    wire = connect(autopilot)
    wire.vehicle.prearm_failure = "PreArm: Compass\x1b not calibrated"
    assert wire.arm().refusal.endswith("refused to arm: PreArm: Compass not calibrated")
    wire.vehicle.prearm_failure = ""
    assert not wire.send(IDLE, 1.0).vehicle.armed
    assert wire.arm().obeying


@pytest.mark.parametrize(
    ("autopilot", "parameters", "cause"),
    [
        ("ardupilot", {"GUID_OPTIONS": 1}, "climb rate: set it to 9"),
        ("ardupilot", {"MOT_THST_HOVER": 0.3}, "hover_throttle is 0.50, and ArduPilot's MOT_THST_HOVER is 0.30"),
        ("ardupilot", {"GUID_OPTIONS": math.nan}, "did not tell its parameter GUID_OPTIONS"),
        ("px4", {"MPC_THR_HOVER": 0.7}, "MPC_THR_HOVER is 0.70"),
    ],
)
def test_parameters_that_would_change_the_thrust_are_refused(connect, autopilot, parameters, cause):
    wire = connect(autopilot)
    wire.run(1.0)
    good = dict(wire.vehicle.parameters)
    wire.vehicle.parameters |= parameters
    assert cause in wire.arm().refusal
    assert not orders(wire)
    wire.vehicle.parameters |= good
    assert wire.arm().obeying


@both
def test_a_vehicle_that_the_pilot_arms_is_left_alone(connect, autopilot):
    wire = connect(autopilot)
    wire.driver.arm()
    wire.send(IDLE, 0.5)
    wire.vehicle.armed = True
    assert "armed already" in wire.send(IDLE, 1.0).vehicle.refusal
    wire.run(0.5, wire.driver.disarm)
    assert not orders(wire)


@both
def test_the_pilots_switch_wins_even_when_it_is_switched_back(flying):
    vehicle, driver = flying.vehicle, flying.driver
    vehicle.mode = vehicle.pilots_mode
    report = flying.send(rates(), 0.14).vehicle
    assert report.armed and not report.obeying and report.mode in ("Position", "LOITER")
    flying.heard.clear()
    vehicle.mode = vehicle.obeying_mode
    report = flying.run(1.2, lambda: (driver.write(rates()), driver.land(), driver.disarm())).vehicle
    assert not report.obeying
    assert not orders(flying) and not messages(flying, "SET_ATTITUDE_TARGET")


@both
def test_an_unheard_pilot_is_not_fought(flying):
    vehicle = flying.vehicle
    vehicle.radio.speaks = False
    assert "no autopilot of system 1 is heard" in flying.run(0.5, flying.driver.land).missing
    assert vehicle.mode == vehicle.landing_mode
    vehicle.mode = vehicle.pilots_mode
    flying.run(2.0, flying.driver.land)
    flying.run(0.5, flying.driver.disarm)
    assert vehicle.armed and vehicle.mode == vehicle.pilots_mode


@pytest.mark.parametrize(("autopilot", "mode"), [("px4", (4, 6)), ("ardupilot", (9, 0))])
def test_landing_is_asked_for_again_until_it_is_confirmed(flying, mode):
    flying.vehicle.radio.hears = False
    assert not flying.run(0.1, flying.driver.land).vehicle.landing
    flying.vehicle.radio.hears = True
    assert flying.run(0.4, flying.driver.land).vehicle.landing
    assert set(orders(flying)) == {(SET_MODE, 1, *mode)}
    flying.body.base_pos[2] = 0.0
    assert not flying.run(1.2).vehicle.armed
    assert flying.arm().obeying


@both
def test_disarming_works_in_the_air(flying):
    assert not flying.run(0.2, flying.driver.disarm).vehicle.armed
    assert flying.body.commanded.thrust == 0


@pytest.mark.parametrize(
    ("changes", "cause"),
    [({"code": mavlink.MAV_AUTOPILOT_PX4}, "is not ArduPilot"), ({"kind": 1}, "not a multirotor")],
)
def test_another_kind_of_vehicle_gives_no_reading(connect, changes, cause):
    wire = connect("ardupilot")
    vars(wire.vehicle).update(changes)
    reading = wire.run(1.1)
    assert cause in reading.missing
    assert reading.vehicle is None and not reading.signals


def test_other_systems_and_noise_are_ignored(connect):
    wire = connect("px4")
    mavlink.MAVLink(wire.vehicle.radio, 2, 1).local_position_ned_send(0, 9, 9, 9, 0, 0, 0)
    mavlink.MAVLink(wire.vehicle.radio, 1, 154).heartbeat_send(26, 8, 128, 0, 4)  # a gimbal
    for noise in (b"", b"\xfd\xff\0\0", np.random.default_rng(0).bytes(1000)):
        wire.vehicle.radio.write(noise)
    wire.vehicle.mav.sys_status_send(0, 0, 0, 0, 0, 0, 42, 0, 0, 0, 0, 0, 0)
    reading = wire.driver.read()
    assert reading.battery == 0.42
    assert not reading.signals["base_pos"].any() and not reading.vehicle.armed


def test_its_socket_is_on_loopback_when_its_peer_is(connect):
    wire = connect("px4")
    ours = [c for c in psutil.Process().net_connections("udp") if c.raddr == ("127.0.0.1", wire.vehicle.radio.port)]
    assert [c.laddr.ip for c in ours] == ["127.0.0.1"]


def heartbeat():
    return mavlink.MAVLink_heartbeat_message(2, 12, 1, 3 << 16, 3, 3).pack(mavlink.MAVLink(None, 1, 1))


def test_udpin_answers_the_autopilot_that_calls():
    with socket.socket(type=socket.SOCK_DGRAM) as autopilot:
        with socket.socket(type=socket.SOCK_DGRAM) as probe:
            probe.bind(("127.0.0.1", 0))
            autopilot.bind(("127.0.0.1", 0))
            host, port = probe.getsockname()
        setup = bare_setup("mavlink", autopilot="px4", address=f"udpin:{host}:{port}")
        with contextlib.closing(MavlinkDriver(setup)) as driver:
            with pytest.raises(InputError, match="already in use"):
                MavlinkDriver(setup)
            autopilot.settimeout(30)
            autopilot.sendto(heartbeat(), (host, port))
            until(lambda: driver.read().vehicle)
            assert mavlink.MAVLink(None).decode(bytearray(autopilot.recv(300))).get_type() == "HEARTBEAT"


def test_a_serial_port_carries_messages_in_pieces_and_never_blocks():
    pytest.importorskip("serial", reason="pyserial is not installed")
    ours, theirs = os.openpty()
    setup = bare_setup("mavlink", autopilot="px4", address=os.ttyname(theirs))
    with contextlib.closing(MavlinkDriver(setup)) as driver:
        os.write(ours, b"boot noise" + heartbeat()[:9])
        assert driver.read().vehicle is None
        os.write(ours, heartbeat()[9:])
        until(lambda: driver.read().vehicle)
        assert mavlink.MAVLink(None).parse_buffer(os.read(ours, 4096))[0].get_type() == "HEARTBEAT"
        for _ in range(2000):  # more than the port holds, with nobody reading
            driver.send_pose(np.ones(3), np.array([1.0, 0, 0, 0]))
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize("address", ["127.0.0.1", "udpout:127.0.0.1:99999", "udpin::14540", "flight.tlog"])
def test_a_malformed_address_is_refused(address):
    with pytest.raises(InputError, match="address must be udpin:HOST:PORT"):
        MavlinkDriver(bare_setup("mavlink", autopilot="px4", address=address))


def test_a_path_that_is_no_serial_port_is_refused(tmp_path):
    pytest.importorskip("serial", reason="pyserial is not installed")
    (tmp_path / "file").touch()
    for name in ("file", "absent"):
        with pytest.raises(InputError, match="cannot open"):
            MavlinkDriver(bare_setup("mavlink", autopilot="px4", address=str(tmp_path / name)))
