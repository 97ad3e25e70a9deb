"""The driver against a robot written in C, on Debian's Cyclone DDS."""

import contextlib
import dataclasses
import runpy
import shutil
import struct
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("cyclonedds", reason="cyclonedds is not installed: see .ci/unitree.sh")

from robotrl.drivers import open_driver
from robotrl.drivers.unitree import dds
from robotrl.drivers.unitree.messages import G1, GO2, MODELS, crc
from robotrl.drivers.unitree.remote import read_remote, remote_packet
from robotrl.drivers.unitree.switcher import MotionSwitcher
from robotrl.errors import InputError
from robotrl.runtime.driver import JointCommand, Operator, Setup
from robotrl.runtime.profile import Profile, load_profile
from robotrl.runtime.rotations import rotation_matrix
from tests.support.unitree import fresh_domain
from tests.support.waiting import wait_until

PEER = Path(__file__).parents[1] / "support" / "unitree_peer"


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    if not shutil.which("idlc") or not shutil.which("gcc"):
        pytest.skip("gcc and Cyclone DDS's idlc are needed: see .ci/unitree.sh")
    folder = tmp_path_factory.mktemp("peer")
    subprocess.run(["idlc", PEER / "unitree.idl"], cwd=folder, check=True)
    for model in MODELS:
        build = ["gcc", f"-D{model.upper()}", "-I.", "unitree.c", PEER / "peer.c", "-lddsc", "-o", model]
        subprocess.run(build, cwd=folder, check=True)
    return folder


@pytest.fixture
def network():
    """Opens drivers and bare participants on one loopback domain, and closes them."""

    class Network(contextlib.ExitStack):
        domain = fresh_domain()

        def driver(self, model="go2", motors=None, watchdog=False, **connection):
            connection = {"model": model, "interface": "lo", "domain": self.domain} | connection
            motors = motors or MODELS[model].joints
            setup = Setup(Profile("unitree", connection=connection), model, motors, watchdog=watchdog)
            return self.enter_context(contextlib.closing(open_driver(setup)))

        def participant(self):
            return self.enter_context(contextlib.closing(dds.Participant("lo", self.domain)))

    with Network() as network:
        yield network


@pytest.fixture
def start_robot(programs, network):
    def start(model="go2"):
        process = network.enter_context(subprocess.Popen([programs / model, str(network.domain)]))
        network.callback(process.kill)
        return process

    return start


def reading_with(driver, condition):
    return wait_until(lambda: condition(reading := driver.read()) and reading, "the driver reads what is expected")


def connected(driver):
    reading_with(driver, lambda reading: reading.signals)
    return driver


def hold(position, count=12):
    return JointCommand(np.full(count, position), np.zeros(count), np.full(count, 20.0), np.ones(count))


@pytest.mark.parametrize("model", MODELS)
def test_messages_pass_both_ways(start_robot, network, model):
    robot, slots = start_robot(model), np.random.default_rng(0).permutation(len(MODELS[model].joints))
    layout = MODELS[model].low_state
    states = dds.Inbox(network.participant(), dds.STATE_TOPIC, layout)
    driver = connected(network.driver(model, tuple(MODELS[model].joints[slot] for slot in slots)))

    reading = driver.read()
    np.testing.assert_allclose(reading.signals["joint_pos"], slots / 100, atol=1e-6)
    np.testing.assert_allclose(reading.signals["imu_gyro"], [0.1, -0.2, 0.3], atol=1e-6)
    up_in_body = rotation_matrix(reading.signals["imu_quat"])[2]
    np.testing.assert_allclose(up_in_body, [0, 0.5, 0.75**0.5], atol=1e-6)  # rolled 30 degrees
    assert list(reading.motor_temperature) == [-5 if (model, slot) == ("go2", 0) else 30 + slot for slot in slots]
    assert reading.battery == {"go2": 0.73, "g1": None}[model]

    driver.take_control()
    random = np.random.default_rng(1)
    for _ in range(50):
        command = JointCommand(*random.uniform(0, 3, (4, len(slots))).astype(np.float32))
        driver.write(command)
        reading = reading_with(driver, lambda r, sent=command: (r.signals["joint_pos"] == sent.position).all())
        assert (reading.signals["joint_vel"] == command.velocity).all()
        assert not reading.second_publisher and not reading.second_robot

    time.sleep(0.05)
    states.take()
    state = layout.decode(wait_until(states.take, "a state comes")[0][1])
    assert state["tick"] == 50  # the commands whose CRC the C program found right
    assert state["crc"] == crc(state)  # so our struct is the compiler's, byte for byte
    np.testing.assert_allclose(state["motor_state"]["tau_est"][slots], command.kp + command.kd / 100, rtol=1e-6)
    assert robot.poll() is None


ON_AN_INTERFACE = """
ip link add robot0 type veth peer name plug && ip link set plug up && ip link set robot0 up && ip link set lo up
ip address add 10.0.0.1/24 dev robot0
"$1" 5 "<General><Interfaces><NetworkInterface name='robot0'/></Interfaces></General>" &
trap "kill $!" EXIT
"$2" -c "$3"
"""
CLIENT = """
from robotrl.drivers import open_driver
from robotrl.runtime.driver import Setup
from robotrl.runtime.profile import load_profile
from tests.support.waiting import wait_until

for more in ([], ["on_robot=true"]):
    profile = load_profile("go2", ["interface=robot0", "domain=5", *more])
    driver = open_driver(Setup(profile, "go2", profile.motors()))
    wait_until(lambda: driver.read().signals, "the robot is heard")
    driver.take_control()
    print(driver.on_robot, driver.read().battery)
    driver.close()
"""


def test_a_robot_is_found_by_multicast_in_a_network_namespace_of_our_own(programs):
    isolated = ["unshare", "--map-root-user", "--net"]
    if not shutil.which("ip") or subprocess.run([*isolated, "true"], check=False).returncode:
        pytest.skip("network namespaces cannot be made here")
    command = [*isolated, "sh", "-ec", ON_AN_INTERFACE, "sh", programs / "go2", sys.executable, CLIENT]
    result = subprocess.run(command, cwd=PEER.parents[2], stdout=subprocess.PIPE, text=True, timeout=180, check=True)
    assert result.stdout.splitlines() == ["False 0.73", "True 0.73"]


def test_reading_and_the_watchdog_leave_the_built_in_controller_on(start_robot, network):
    start_robot()
    connected(network.driver())
    connected(network.driver(watchdog=True)).take_control()
    assert MotionSwitcher(network.participant()).active_controller(30) == "normal"


def test_a_second_publisher_is_noticed_only_while_it_writes(start_robot, network):
    start_robot()
    driver, rival = connected(network.driver()), network.driver(watchdog=True)
    rival.take_control()
    driver.take_control()
    assert not driver.read().second_publisher

    reading = reading_with(driver, lambda reading: rival.write(hold(1.0)) or reading.second_publisher)
    assert "rt/lowcmd" in reading.second_publisher
    reading_with(driver, lambda reading: not reading.second_publisher)


def test_control_is_refused_while_another_program_has_it(start_robot, network):
    start_robot()
    first, second = connected(network.driver()), connected(network.driver(release_timeout=2))
    first.take_control()
    MotionSwitcher(network.participant()).active_controller(30)
    with ThreadPoolExecutor() as pool:
        attempt = pool.submit(second.take_control)
        wait_until(lambda: first.write(hold(1.0)) or attempt.done(), "the second driver gives up")
    with pytest.raises(InputError, match="another program sends rt/lowcmd"):
        attempt.result()
    assert not first.read().second_publisher


def test_two_robots_are_noticed_and_neither_is_released(start_robot, network):
    start_robot()
    second, driver = start_robot(), network.driver()
    assert "2 robots" in reading_with(driver, lambda reading: reading.second_robot).second_robot
    with pytest.raises(InputError, match="several robots"):
        driver.take_control()
    second.kill()
    reading_with(driver, lambda reading: not reading.second_robot)
    assert MotionSwitcher(network.participant()).active_controller(30) == "normal"


def test_a_robot_that_falls_silent_grows_old(start_robot, network):
    robot, driver = start_robot(), network.driver()
    connected(driver)
    robot.kill()
    robot.wait()
    time.sleep(0.05)
    last = reading_with(driver, lambda reading: reading.missing)
    assert f"no go2 sends rt/lowstate on lo, domain {network.domain}" == last.missing
    assert driver.read().arrived == last.arrived


def test_another_model_is_not_heard(start_robot, network):
    start_robot("g1")
    driver = network.driver("go2")
    connected(network.driver("g1"))
    assert not driver.read().signals
    with pytest.raises(InputError, match="no go2 sends"):
        driver.take_control()


@pytest.mark.parametrize(("model", "field"), [("go2", "reserve"), ("g1", "motorstate")])
def test_motor_errors_are_read_and_a_silent_switcher_is_refused(network, model, field):
    layout = MODELS[model].low_state
    states, state = dds.Outbox(network.participant(), dds.STATE_TOPIC, layout), layout.blank()
    state["motor_state"][field][4] = {"go2": (8, 600), "g1": 8}[model]  # a Go2's second word is a rate, and no error
    driver = network.driver(model, MODELS[model].joints[3:6], release_timeout=0.2)
    assert list(reading_with(driver, lambda reading: states.send(state) or reading.signals).motor_error) == [0, 8, 0]
    with pytest.raises(InputError, match="motion switcher gave no answer"):
        driver.take_control()


@pytest.mark.parametrize(("number", "words"), [(4, "a 23-joint unit"), (12, "a unit with a locked waist")])
def test_a_g1_that_lacks_a_motor_is_refused_by_a_driver_that_needs_it(network, number, words):
    states, state = dds.Outbox(network.participant(), dds.STATE_TOPIC, G1.low_state), G1.low_state.blank()
    state["mode_machine"] = number
    whole, legs = network.driver("g1"), network.driver("g1", G1.joints[:12])
    reading = reading_with(whole, lambda reading: states.send(state) or "mode_machine" in reading.missing)
    assert reading.missing == f"mode_machine {number} is {words}, which cannot move waist_roll_joint"
    assert not reading.signals
    with pytest.raises(InputError, match=words):
        whole.take_control()
    reading_with(legs, lambda reading: states.send(state) or reading.signals)


def test_the_remote_is_read_at_the_vendors_offsets():
    def packet(bit=None, lx=0.0, rx=0.0, ly=0.0):
        content = bytearray(40)
        struct.pack_into("<Hfff", content, 2, 0 if bit is None else 1 << bit, lx, rx, 0.9)
        struct.pack_into("<f", content, 20, ly)
        return bytes(content)

    assert read_remote(packet(lx=0.25, rx=-0.5, ly=1.0), 7.0) == Operator(7.0, (1.0, -0.25, 0.5))
    assert read_remote(packet(lx=0.02, rx=float("nan"), ly=-3.0), 7.0) == Operator(7.0, (-1.0, 0.0, 0.0))
    meanings = {0: "hold", 2: "start", 3: "estop", 8: "stop", 9: "estop"}
    for bit in range(16):
        assert read_remote(packet(bit), 0.0) == Operator(0.0, **({meanings[bit]: True} if bit in meanings else {}))
    assert read_remote(remote_packet(["R1"], 0.5, 0.25, -1.0), 0.0) == Operator(0.0, (0.5, 0.25, -1.0), hold=True)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"motors": ("FL_hip",)}, "did you mean 'FL_hip_joint'"),
        ({"interface": "no'such<one"}, "unknown network interface"),
        ({"interface": None}, "no connection.interface"),
        ({"domain": 233}, "domain must be at most 232"),
        ({"interfce": "lo"}, "did you mean 'interface'"),
    ],
)
def test_a_wrong_connection_is_refused_by_name(network, mistake, message):
    with pytest.raises(InputError, match=message):
        network.driver(**mistake)


def test_a_signal_that_the_robot_lacks_is_refused(network):
    setup = Setup(load_profile("go2", ["interface=lo", f"domain={network.domain}"]), "go2", GO2.joints)
    with pytest.raises(InputError, match="no signal 'base_vel'"):
        open_driver(dataclasses.replace(setup, signals=("base_vel",)))


def test_the_shipped_profile_names_every_motor_and_no_interface():
    profile = load_profile("go2")
    assert sorted(profile.motors()) == sorted(GO2.joints)
    assert profile.connection["interface"] is None and profile.connection["on_robot"] is False


def test_a_domain_that_another_library_has_opened_is_not_joined(network):
    other = dds.Domain(69, dds._configuration("lo"))
    with pytest.raises(InputError, match="already uses it"):
        network.driver(domain=69)
    del other


def test_another_version_of_cyclone_dds_is_refused(tmp_path, monkeypatch):
    (tmp_path / "cyclonedds-11.0.1.dist-info").mkdir()
    (tmp_path / "cyclonedds-11.0.1.dist-info" / "METADATA").write_text("Name: cyclonedds\nVersion: 11.0.1\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match=r"cyclonedds==0\.10\.2, not 11\.0\.1"):
        runpy.run_path(dds.__file__)
