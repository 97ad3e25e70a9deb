"""The driver on a real serial port, at whose far end are servos without physics."""

import contextlib
import os
import termios

import numpy as np
import pytest

from robotrl.drivers import open_driver
from robotrl.drivers.feetech import registers
from robotrl.drivers.feetech.calibration import write_calibration
from robotrl.drivers.feetech.packets import SYNC_READ
from robotrl.errors import InputError
from robotrl.runtime.driver import JointCommand, Setup
from robotrl.runtime.timing import ManualClock
from tests.support.feetech import RANGES, BareServos, on_the_wire

PERIOD = 0.04
TICK = 2 * np.pi / 4096
SHORT_WAIT = 0.05  # seconds, where silence is expected


class Bench:
    def __init__(self, wire, motors=tuple(RANGES), signals=("joint_pos", "joint_vel"), **connection):
        self.wire, self.clock = wire, ManualClock()
        self.driver = open_driver(Setup(wire.profile(**connection), "so101", motors, signals, 1 / PERIOD, self.clock))

    def step(self, position=None, count=1):
        for _ in range(count):
            self.clock.advance(PERIOD)
            reading = self.driver.read()
            if position is not None:
                self.driver.write(JointCommand(np.array(position), *np.zeros((3, len(position)))))
            self.wire.advance(PERIOD)
        return reading

    def hold(self):
        """Take the arm over where it is, and return that pose."""
        pose = np.array(self.wire.arm.angles)
        self.driver.take_control()
        self.until(lambda _: self.wire.powered == [True] * 6, pose)
        self.step(pose, count=5)
        return pose

    def until(self, condition, position=None):
        """A busy machine may miss a short `reply_timeout` now and then."""
        for _ in range(200):
            if condition(reading := self.step(position)):
                return reading
        pytest.fail(f"it never happened; the last trouble was {reading.missing!r}")


@pytest.fixture
def wire(tmp_path):
    with on_the_wire(BareServos(), tmp_path) as wire:
        yield wire


@pytest.fixture
def bench(wire):
    with contextlib.ExitStack() as stack:

        def opened(**options):
            bench = Bench(wire, **options)
            stack.callback(bench.driver.close)
            return bench

        yield opened


@pytest.mark.parametrize("seed", range(3))
def test_angles_are_the_shafts_by_name_on_any_arm(tmp_path, seed):
    motors, (lows, highs) = tuple(RANGES)[::-1], np.array(list(RANGES.values())).T
    with on_the_wire(BareServos(seed), tmp_path) as wire:
        bench = Bench(wire, motors)
        pose = np.array(wire.arm.angles)
        bench.step(pose[::-1], count=30)
        for pose in (lows, highs, 0.3 * lows + 0.7 * highs):
            bench.step(pose[::-1])
            np.testing.assert_allclose(wire.arm.angles, pose, atol=2 * TICK)
            np.testing.assert_allclose(bench.step().signals["joint_pos"][::-1], wire.arm.angles, atol=1.5 * TICK)
        bench.driver.close()
        assert wire.arm.terminal.rejected == 0


def test_it_only_reads_until_commanded(wire, bench):
    reader = bench(signals=("joint_pos", "object_pos"))
    wire.arm.servos[2].memory[registers.TEMPERATURE] = 58
    assert reader.step().motor_temperature.tolist() == [30, 30, 58, 30, 30, 30]
    reader.driver.take_control()
    reader.step()
    assert {packet.code for packet in wire.packets} == {SYNC_READ}
    port = os.open(wire.port, os.O_RDONLY | os.O_NOCTTY)
    assert termios.tcgetattr(port)[5] == termios.B1000000
    os.close(port)


def test_speed_comes_from_positions_and_not_from_two_readings_close_together(wire, bench):
    reader = bench()
    assert not reader.step().signals["joint_vel"].any()
    for seconds, turned in ((PERIOD, -0.08), (0.0001, -0.003)):
        wire.arm.angles[1] += turned
        reader.clock.advance(seconds)
        np.testing.assert_allclose(reader.driver.read().signals["joint_vel"], [0, -2, 0, 0, 0, 0], atol=0.05)


def test_torque_comes_on_without_a_jump_and_never_goes_off(wire, bench):
    arm, pose = bench(), np.array(wire.arm.angles)
    wire.arm.servos[0].memory[registers.GOAL_SPEED] = 5  # left by another program
    wanted, path = pose + 0.15, [pose]  # as when `start` finds a joint beyond its range
    for _ in range(30):
        arm.step(wanted)  # its kp and kd are zero
        path.append(list(wire.arm.angles))
    np.testing.assert_allclose(path[1], pose, atol=TICK)
    assert np.abs(np.diff(path, axis=0)).max() < 1.0 * PERIOD
    np.testing.assert_allclose(path[-1], wanted, atol=2 * TICK)
    assert wire.arm.servos[0].memory[registers.GOAL_SPEED] == 0
    arm.driver.close()
    wire.advance(PERIOD)
    assert all(wire.powered)


def test_a_grip_left_by_the_last_run_is_taken_over_smoothly(wire, bench):
    gripper = wire.arm.servos[5].memory
    gripper[registers.TORQUE_ENABLE], gripper[registers.GOAL_POSITION] = 1, gripper[registers.POSITION] - 200
    squeezing, arm = gripper[registers.GOAL_POSITION], bench()
    arm.driver.write(JointCommand(arm.driver.read().signals["joint_pos"], *np.zeros((3, 6))))
    wire.advance(0.0)
    assert wire.powered == [True] * 6 and gripper[registers.GOAL_POSITION] == squeezing


def test_an_arm_that_fell_in_a_power_cut_holds_where_it_lies(wire, bench):
    arm = bench()
    pose = arm.hold()
    with wire.lock:
        wire.arm.angles = list(fallen := pose + 0.6)
        for servo in wire.arm.servos:
            servo.restart()
    reading = arm.step(pose)
    assert reading.motor_error.all() and "loss of power" in reading.motor_error_meaning
    assert not arm.step(pose, count=20).motor_error.any() and all(wire.powered)
    np.testing.assert_allclose(wire.arm.angles, fallen, atol=TICK)
    arm.step(fallen)  # a new start
    arm.step(fallen - 0.05)
    np.testing.assert_allclose(wire.arm.angles, fallen - 0.05, atol=2 * TICK)


def test_a_servo_that_went_limp_to_save_itself_is_left_so(wire, bench):
    arm, elbow = bench(), wire.arm.servos[2].memory
    pose = arm.hold()
    elbow[registers.STATUS], elbow[registers.TORQUE_ENABLE] = 4 | 32, 0
    reading = arm.step(pose, count=10)
    assert reading.motor_error.tolist() == [0, 0, 36, 0, 0, 0]
    assert reading.motor_error_meaning == "overheating, overload"
    assert wire.powered == [True, True, False, True, True, True]


@pytest.mark.parametrize(
    ("breakage", "broken", "message"),
    [
        ("silent", [4, 5], "no answer from servo 5 (wrist_roll), 6 (gripper)"),
        ("garbled", [1], "a bad checksum from servo 2 (shoulder_lift)"),
        ("silent", range(6), "check their power supply"),
    ],
)
def test_a_servo_that_is_not_heard_is_named_and_its_signals_grow_old(wire, bench, breakage, broken, message):
    arm = bench(reply_timeout=SHORT_WAIT)
    pose = arm.hold()
    for index in broken:
        setattr(wire.arm.servos[index], breakage, True)
    broke_at = arm.clock()
    arm.step(pose, count=3)
    assert arm.until(lambda reading: message in reading.missing, pose).arrived["joint_pos"] <= broke_at
    for index in broken:
        setattr(wire.arm.servos[index], breakage, False)
    arm.until(lambda reading: reading.arrived["joint_pos"] == arm.clock(), pose)
    assert all(wire.powered)
    np.testing.assert_allclose(wire.arm.angles, pose, atol=2 * TICK)


def test_an_unplugged_port_is_named_and_found_again(wire, bench):
    arm = bench()
    pose = arm.hold()
    wire.unplug()
    assert arm.step(pose).missing == f"{wire.port} has gone; is its cable plugged in?"
    assert "there is no such port" in arm.step(pose, count=5).missing
    wire.plug_in()
    reading = arm.step(pose)
    assert not reading.missing and reading.arrived["joint_pos"] == arm.clock() and all(wire.powered)


def test_another_arm_plugged_in_meanwhile_is_not_driven(wire, bench):
    arm = bench()
    pose = arm.hold()
    wire.unplug()
    arm.step(pose, count=5)
    wire.arm.servos[:] = BareServos(seed=1).servos
    wire.plug_in()
    reading = arm.step(pose, count=3)
    assert "another arm's" in reading.missing and arm.clock() - reading.arrived["joint_pos"] > 0.1
    assert not any(wire.powered)


@pytest.mark.parametrize(
    ("register", "value", "message"),
    [
        (registers.HOMING_OFFSET, -7, r"another arm's.*servo 4 \(wrist_flex\) has the homing_offset -7"),
        (registers.MIN_POSITION, 7, "has the range_min 7"),
        (registers.MAX_POSITION, 4000, "has the range_max 4000"),
        (registers.MODEL, 1284, "model number 1284"),
        (registers.MODE, 1, "not position mode"),
        (registers.P_GAIN, 32, r"P, I and D \(32, 0, 32\)"),
    ],
)
def test_a_servo_that_is_set_up_otherwise_is_refused(wire, bench, register, value, message):
    wire.arm.servos[3].memory[register] = value
    for _ in range(2):  # the port is let go of
        with pytest.raises(InputError, match=message):
            bench()
    assert {packet.code for packet in wire.packets} == {SYNC_READ}


def test_a_connection_that_cannot_be_used_is_refused(wire, bench, tmp_path):
    renamed = {f"arm_{name}": entry for name, entry in wire.arm.calibration.items()}
    write_calibration(renamed, tmp_path / "other.json")
    cases = {
        "for other joints: it has no 'shoulder_pan'": {"calibration": str(tmp_path / "other.json")},
        "cannot read .*absent.json": {"calibration": str(tmp_path / "absent.json")},
        "no such port": {"port": str(tmp_path / "ttyUSB0")},
        "no usable serial port": {"port": str(wire.calibration)},
        "no connection.port": {"port": None},
        "did you mean 'gripper'": {"spans": {"griper": [0, 1]}},
        "spans.gripper must be two finite angles": {"spans": {"gripper": [1, 1]}},
        "no signal 'imu_quat'": {"signals": ("joint_pos", "imu_quat")},
    }
    for message, options in cases.items():
        with pytest.raises(InputError, match=message):
            bench(**options)
    bench()
    with pytest.raises(InputError, match="another program is using it"):
        bench()
