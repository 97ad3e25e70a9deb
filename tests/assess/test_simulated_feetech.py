"""Feetech's own SDK drives the simulated arm."""

import contextlib
import signal
import subprocess
import sys

import numpy as np
import pytest

from robotrl.assess.feetech.__main__ import rehearse
from robotrl.drivers.feetech import registers
from robotrl.drivers.feetech.calibration import read_calibration
from robotrl.drivers.feetech.packets import READ, SYNC_WRITE, Packet
from robotrl.errors import InputError
from tests.drivers.test_feetech_packets import READ_POSITIONS, WRITE_GOALS
from tests.support.feetech import BareServos, on_the_wire, simulated_so101
from tests.support.waiting import wait_until

sdk = pytest.importorskip("scservo_sdk", reason="ftservo-python-sdk is not installed: it is in the extra `peers`")


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    """The SDK gives a reply 50 ms, which a busy machine may miss."""
    monkeypatch.setattr("scservo_sdk.port_handler.LATENCY_TIMER", 10_000)


@contextlib.contextmanager
def makers_bus(port):
    handler = sdk.PortHandler(str(port))
    assert handler.openPort()
    try:
        yield sdk.sms_sts(handler)
    finally:
        handler.closePort()


@pytest.fixture
def wire(tmp_path):
    with on_the_wire(BareServos(), tmp_path) as wire:
        yield wire


def answer(result):
    *values, outcome, error = result
    assert (outcome, error) == (sdk.COMM_SUCCESS, 0)
    return values[0] if values else None


def test_the_sdk_reads_and_writes_several_servos_at_once(wire):
    with makers_bus(wire.port) as bus:
        goals, positions = sdk.GroupSyncWrite(bus, 42, 2), sdk.GroupSyncRead(bus, 56, 2)
        for servo, goal in ((1, 2048), (2, 1000)):
            goals.addParam(servo, [bus.scs_lobyte(goal), bus.scs_hibyte(goal)])
            positions.addParam(servo)
            answer(bus.write1ByteTxRx(servo, sdk.SMS_STS_TORQUE_ENABLE, 1))
        assert goals.txPacket() == sdk.COMM_SUCCESS
        wire.advance(1.0)
        assert positions.txRxPacket() == sdk.COMM_SUCCESS
        assert [positions.getData(servo, 56, 2) for servo in (1, 2)] == [2048, 1000]
    wire.advance(0.0)
    assert [packet.encode() for packet in wire.packets[-2:]] == [WRITE_GOALS, READ_POSITIONS]


def test_the_sdk_finds_the_calibration_in_the_eeprom(wire):
    assert min(entry.homing_offset for entry in wire.arm.calibration.values()) < 0
    with makers_bus(wire.port) as bus:
        for entry in wire.arm.calibration.values():
            assert answer(bus.ping(entry.id)) == 777
            assert bus.scs_tohost(answer(bus.read2ByteTxRx(entry.id, sdk.SMS_STS_OFS_L)), 11) == entry.homing_offset
            assert answer(bus.read2ByteTxRx(entry.id, sdk.SMS_STS_MIN_ANGLE_LIMIT_L)) == entry.range_min
            assert answer(bus.read2ByteTxRx(entry.id, sdk.SMS_STS_MAX_ANGLE_LIMIT_L)) == entry.range_max


@pytest.mark.parametrize("unlocked", [False, True])
def test_a_homing_offset_is_subtracted_and_outlasts_the_power_only_if_unlocked(wire, unlocked):
    with makers_bus(wire.port) as bus:
        homed = answer(bus.ReadPos(2))
        raw = (homed + wire.arm.calibration["shoulder_lift"].homing_offset) % 4096
        if unlocked:
            answer(bus.unLockEprom(2))
        answer(bus.write2ByteTxRx(2, sdk.SMS_STS_OFS_L, bus.scs_toscs(-100, 11)))
        assert answer(bus.ReadPos(2)) == (raw + 100) % 4096
        with wire.lock:
            wire.arm.servos[1].restart()
        assert answer(bus.ReadPos(2)) == ((raw + 100) % 4096 if unlocked else homed)


def test_the_sdk_sees_each_breakage_for_what_it_is(wire, monkeypatch):
    overloaded, garbled, silent = wire.arm.servos[:3]
    overloaded.memory[registers.STATUS], garbled.garbled, silent.silent = 32, True, True
    with makers_bus(wire.port) as bus:
        assert "Overload" in bus.getRxPacketError(bus.ReadPos(1)[2])
        assert bus.ReadPos(2)[1] == sdk.COMM_RX_CORRUPT
        monkeypatch.setattr("scservo_sdk.port_handler.LATENCY_TIMER", 50)
        assert bus.ReadPos(3)[1] == sdk.COMM_RX_TIMEOUT


def test_packets_that_make_no_sense_are_not_obeyed(wire):
    nonsense = [
        Packet(1, READ),
        Packet(1, READ, b"\x00\xff"),
        Packet(254, SYNC_WRITE, b"\x2a\x02\x01\x07"),
        Packet(1, 9),
    ]
    with makers_bus(wire.port) as bus:
        bus.portHandler.writePort(WRITE_GOALS[:-1] + b"\x00" + b"".join(packet.encode() for packet in nonsense))
        assert answer(bus.read2ByteTxRx(1, sdk.SMS_STS_GOAL_POSITION_L)) == 0
    assert wire.arm.terminal.rejected == 5


def test_a_goal_turns_the_joint_and_no_torque_lets_it_fall(tmp_path):
    with simulated_so101(tmp_path) as wire, makers_bus(wire.port) as bus:
        simulator = wire.arm.simulator
        wanted = simulator.joint_pos - (np.pi / 4, 0, 0, 0, 0, 0)
        answer(bus.WritePosEx(1, answer(bus.ReadPos(1)) - 512, 0, 0))
        wire.advance(0.1)
        assert answer(bus.ReadSpeed(1)) < -500
        wire.advance(1.0)
        np.testing.assert_allclose(simulator.joint_pos, wanted, atol=0.03)
        height = simulator.tool_pos[2]
        answer(bus.write1ByteTxRx(3, sdk.SMS_STS_TORQUE_ENABLE, 0))
        wire.advance(1.0)
        assert simulator.tool_pos[2] < height - 0.05


def test_the_program_serves_the_sdk_and_spares_another_arms_file(tmp_path):
    path = tmp_path / "arm.json"
    command = [sys.executable, "-m", "robotrl.assess.feetech", "--calibration", path, "--cube", "0.2", "0.1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            with makers_bus(process.stdout.readline().partition("port=")[2].split()[0]) as bus:
                opened = read_calibration(path)["gripper"].range_max - 100
                answer(bus.WritePosEx(6, opened, 0, 0))
                wait_until(lambda: abs(answer(bus.ReadPos(6)) - opened) < 10)
            assert "cube at [0.2, 0.1, 0.013] m" in process.stdout.readline()
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 130
    written = path.read_bytes()
    with pytest.raises(InputError, match="is not written over"):
        rehearse(path, seed=1)
    assert path.read_bytes() == written
