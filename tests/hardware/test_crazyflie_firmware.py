"""The on-board controller, built for this machine against the declarations in crazyflie_firmware/."""

import ctypes
import dataclasses
import subprocess
from pathlib import Path

import numpy as np
import pytest

from robotrl.assess.drone import Drone
from robotrl.assess.lockstep import Conditions
from robotrl.export.c.proof import write_files
from robotrl.export.c.source import to_c
from robotrl.files import shipped
from robotrl.robots.description import load_robot
from robotrl.runtime.flight_driver import RotorCommand
from robotrl.runtime.manifest import Multirotor
from robotrl.runtime.policy import Policy
from tests.support.c_export import MANIFEST, STRICT, from_text, needs_compiler

pytestmark = needs_compiler
DECLARATIONS = Path(__file__).parent / "crazyflie_firmware"
CONTROLLER = shipped("hardware") / "crazyflie" / "firmware" / "src" / "controller_robotrl.c"
THRUST_MAX = 0.12
DISABLED, ABSOLUTE, VELOCITY = range(3)
NOBODY, POLICY, PID = range(3)
FORCE_MODE = 2
SIZES = {"imu_quat": 4, "imu_gyro": 3, "base_pos": 3, "base_vel": 3, "goal_pos": 3, "goal_vel": 3}


def structure(**fields):
    return np.zeros((), list(fields.items()))


class Firmware:
    def __init__(self, library):
        self.library = ctypes.CDLL(str(library))
        self.library.controllerOutOfTreeTest.restype = ctypes.c_bool
        self.library.logged_pilot.restype = self.library.logged_fault.restype = ctypes.c_uint8
        self.motors_allowed = ctypes.c_bool.in_dll(self.library, "motors_allowed")
        self.pid_calls = np.ctypeslib.as_array((ctypes.c_uint32 * 9).in_dll(self.library, "pid_calls"))
        self.control = structure(mode="i4", forces="4f4")
        self.setpoint = structure(mode="3i4", thrust="f4", position="3f4", velocity="3f4")
        self.sensors = structure(gyro="3f4")
        self.state = structure(xyzw="4f4", position="3f4", velocity="3f4")
        self.setpoint["mode"], self.state["xyzw"] = ABSOLUTE, (0, 0, 0, 1)
        self.motors_allowed.value, self.pid_calls[:], self.ticks = True, 0, 0
        self.library.controllerOutOfTreeInit()

    def tick(self, count=1):
        """Newtons, or None if the PID controller has the motors."""
        parts = (self.control, self.setpoint, self.sensors, self.state)
        pointers = [ctypes.c_void_p(part.ctypes.data) for part in parts]
        for _ in range(count):
            self.ticks += 1
            self.library.controllerOutOfTree(*pointers, self.ticks)
        return self.control["forces"] * THRUST_MAX if self.control["mode"] == FORCE_MODE else None

    def sense(self, signals):
        self.state["xyzw"], self.sensors["gyro"] = np.roll(signals["imu_quat"], -1), np.degrees(signals["imu_gyro"])
        self.state["position"], self.state["velocity"] = signals["base_pos"], signals["base_vel"]
        self.setpoint["position"], self.setpoint["velocity"] = signals["goal_pos"], signals["goal_vel"]

    @property
    def log(self):
        return self.library.logged_pilot(), self.library.logged_fault()


def build(policy, folder):
    write_files(to_c(Policy(policy)), folder)
    sources = [CONTROLLER, DECLARATIONS / "firmware.c", "policy.c"]
    flags = ["-std=c99", "-Wno-unused-parameter", "-shared", "-fPIC", "-I.", f"-I{DECLARATIONS}"]
    subprocess.run([*STRICT, *flags, *sources, "-lm", "-o", "firmware.so"], cwd=folder, check=True)
    return folder / "firmware.so"


def write_probe(folder, sizes=SIZES, output="rotor_thrust", **manifest_changes):
    """Thrusts depend on every input and rise by 1 mN a step. They are NaN for a goal 100 m or more below zero."""
    inputs = ", ".join(f"float[b, {size}] {name}" for name, size in (sizes | {"state": 1}).items())
    body = f"""
        all = Concat<axis = 1>({", ".join(sizes)})    mixed = MatMul(all, weights)    next_state = Add(state, rise)
        room = Add(goal_pos, depth)    roots = Sqrt(room)    root = ReduceSum(roots)    trap = Sub(root, root)
        {output} = Sum(mixed, state, hover, trap)
    """
    graph = f"({inputs}) => (float[b, 4] {output}, float[b, 1] next_state) {{ {body} }}"
    weights = np.random.default_rng(0).uniform(-0.004, 0.004, (sum(sizes.values()), 4))
    manifest = dataclasses.replace(MANIFEST, **manifest_changes)
    return from_text(folder / "probe.onnx", graph, manifest, weights=weights, rise=0.001, hover=0.06, depth=100.0)


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    folder = tmp_path_factory.mktemp("probe")
    return write_probe(folder), build(folder / "probe.onnx", folder)


@pytest.fixture
def firmware(probe):
    return Firmware(probe[1])


def test_the_policy_gets_its_own_units_at_its_own_rate(firmware, probe):
    policy, random = Policy(probe[0]), np.random.default_rng(1)
    for _ in range(5):
        signals = {name: random.uniform(-1, 1, size) for name, size in SIZES.items()}
        firmware.sense(signals)
        expected = policy.step({name: values[None] for name, values in signals.items()})["rotor_thrust"][0]
        for _ in range(10):
            np.testing.assert_allclose(firmware.tick(), expected, atol=1e-7)
    assert firmware.log == (POLICY, 0) and not firmware.pid_calls[0]


def test_forces_stay_between_none_and_all(firmware):
    firmware.state["position"] = 1000
    assert set(firmware.tick() / np.float32(THRUST_MAX)) == {0, 1}


def forbid_motors(firmware):
    firmware.motors_allowed.value = False


def zero_setpoint(firmware):
    firmware.setpoint[...] = 0


def close_throttle(firmware):
    firmware.setpoint["mode"] = ABSOLUTE, ABSOLUTE, DISABLED


def level_out(firmware):
    firmware.setpoint["mode"] = DISABLED, DISABLED, ABSOLUTE


def ask_for_velocity(firmware):
    firmware.setpoint["mode"] = VELOCITY, VELOCITY, ABSOLUTE


def fly_by_hand(firmware):
    firmware.setpoint["mode"], firmware.setpoint["thrust"] = DISABLED, 30000


def resume(firmware):
    firmware.motors_allowed.value, firmware.setpoint["mode"], firmware.setpoint["position"] = True, ABSOLUTE, 0


@pytest.mark.parametrize("stop", [forbid_motors, zero_setpoint, close_throttle])
def test_a_stop_cuts_the_motors_within_one_tick_and_the_next_start_is_fresh(firmware, stop):
    first = firmware.tick()
    assert (firmware.tick(32) > first).all()
    stop(firmware)
    assert not firmware.tick().any() and firmware.log == (NOBODY, 0)
    resume(firmware)
    np.testing.assert_array_equal(firmware.tick(), first)


@pytest.mark.parametrize("change", [level_out, ask_for_velocity, fly_by_hand])
def test_other_setpoints_go_to_a_freshly_reset_pid_and_the_return_is_fresh(firmware, change):
    first = firmware.tick()
    firmware.tick(32)
    change(firmware)
    assert firmware.tick(2) is None and firmware.log == (PID, 0)
    z_mode = firmware.setpoint["mode"][2]
    assert firmware.pid_calls[:7].tolist() == [3, DISABLED, 0, z_mode, 0, z_mode, 35]
    resume(firmware)
    np.testing.assert_array_equal(firmware.tick(), first)


def test_choosing_the_controller_again_is_a_fresh_start(firmware):
    first = firmware.tick()
    firmware.tick(32)
    firmware.library.controllerOutOfTreeInit()
    np.testing.assert_array_equal(firmware.tick(), first)


def test_after_a_thrust_that_is_not_finite_the_pid_flies_until_the_next_stop(firmware):
    first = firmware.tick(10)
    firmware.setpoint["position"] = -200
    assert firmware.tick() is None
    resume(firmware)
    assert firmware.tick(50) is None and firmware.log == (PID, 1)
    zero_setpoint(firmware)
    firmware.tick()
    resume(firmware)
    np.testing.assert_array_equal(firmware.tick(), first)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_after_an_estimate_that_is_not_finite_the_motors_are_off_until_the_next_stop(firmware, value):
    first = firmware.tick(3)
    firmware.state["velocity"][1] = value
    assert not firmware.tick().any()
    firmware.state["velocity"] = 0
    assert not firmware.tick(50).any() and firmware.log == (NOBODY, 2)
    level_out(firmware)
    assert not firmware.tick().any()
    forbid_motors(firmware)
    firmware.tick()
    resume(firmware)
    np.testing.assert_array_equal(firmware.tick(), first)


@pytest.mark.parametrize(("thrust", "passes"), [(0.12, True), (0.2, False)])
def test_a_policy_for_other_motors_fails_the_self_test(tmp_path, thrust, passes):
    vehicle = Multirotor(0.03, (1e-5,) * 3, ((0.0, 0.0, 0.0),) * 4, (0.0,) * 4, (thrust,) * 4)
    probe = write_probe(tmp_path, {"goal_pos": 3}, multirotor=vehicle)
    assert Firmware(build(probe, tmp_path)).library.controllerOutOfTreeTest() is passes


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"output": "action"}, "must give rotor_thrust"),
        ({"sizes": SIZES | {"object_pos": 3}}, "may read only"),
        ({"control_hz": 30.0}, "must divide"),
    ],
)
def test_a_policy_that_cannot_fly_on_board_does_not_build(tmp_path, capfd, changes, message):
    with pytest.raises(subprocess.CalledProcessError):
        build(write_probe(tmp_path, **changes), tmp_path)
    assert message in capfd.readouterr().err


def fly(firmware, drone, seconds, goal_at):
    """The distance from the goal at each of the simulator's steps, which last two of the firmware's."""
    distances = []
    for time in np.arange(0, seconds, 0.002):
        position, velocity = goal_at(time)
        firmware.sense(drone.signals() | {"goal_pos": position, "goal_vel": velocity})
        drone.command(RotorCommand(firmware.tick(2)))
        drone.step(0.002)
        distances.append(np.linalg.norm(drone.base_pos - position))
    return np.array(distances)


def on_the_floor(policy, folder):
    firmware = Firmware(build(policy, folder))
    assert firmware.library.controllerOutOfTreeTest()
    return firmware, Drone(load_robot("crazyflie"), conditions=Conditions(delay=0.004, noise=1.0))


@pytest.mark.slow
def test_the_tracking_policy_takes_off_and_flies_a_figure_eight(tmp_path):
    def figure_eight(time):
        rates, reach = 2 * np.pi / 5.5 * np.array([1, 2, 0]), np.array([1, 0.5, 0])
        return (0, 0, 1) + reach * np.sin(rates * time), reach * rates * np.cos(rates * time)

    firmware, drone = on_the_floor("crazyflie-track", tmp_path)
    fly(firmware, drone, 2, lambda _: ((0, 0, 1), (0, 0, 0)))
    lap = fly(firmware, drone, 11, figure_eight)[2750:]
    assert np.sqrt(np.mean(lap**2)) < 0.05 and firmware.log == (POLICY, 0)


@pytest.mark.slow
def test_the_hover_policy_takes_off_holds_its_goal_and_drops_when_disarmed(tmp_path):
    firmware, drone = on_the_floor("crazyflie-hover", tmp_path)
    distances = fly(firmware, drone, 5, lambda _: ((0.4, -0.3, 0.8), (0, 0, 0)))
    assert distances[-500:].max() < 0.05 and firmware.log == (POLICY, 0)
    forbid_motors(firmware)
    fly(firmware, drone, 1, lambda _: ((0.4, -0.3, 0.8), (0, 0, 0)))
    assert drone.height < 0.05
