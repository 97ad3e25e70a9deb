"""A built workspace, its nodes as processes, and a node of the test's own that talks to them over loopback."""

import contextlib
import dataclasses
import itertools
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.srv import ListParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import QoSProfile
from rclpy.signals import SignalHandlerOptions
from std_srvs.srv import Trigger

from robotrl.drivers.ros.messages import take
from robotrl.runtime.profile import Ramps, load_profile, save_profile
from tests.support.policies import write_policy

ROOT = Path(__file__).parents[2]
TIMEOUT = 120
# Time limits that a busy machine keeps. Simulated time needs them too: it waits for nobody until a command has come.
PATIENT = {"max_age": 20.0, "max_lateness": 20.0, "max_object_age": 20.0, "max_image_age": 20.0, "max_scan_age": 20.0}

# Killed nodes linger in the graph, so each test has a domain of its own.
_domains = itertools.count(os.getpid())


@pytest.fixture(scope="session")
def workspace(tmp_path_factory):
    """The install folder of `colcon build`."""
    folder = tmp_path_factory.mktemp("workspace")
    command = [sys.executable, "-m", "colcon", "build", "--base-paths", ROOT / "ros2_ws" / "src"]
    build = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert build.returncode == 0, build.stdout + build.stderr
    return folder / "install"


@pytest.fixture(scope="session")
def policy_file(tmp_path_factory):
    return write_policy(tmp_path_factory.mktemp("policy") / "sway.onnx")


@pytest.fixture
def graph(tmp_path):
    with open_graph(tmp_path) as opened:
        yield opened


@contextlib.contextmanager
def open_graph(folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ROS_DOMAIN_ID", str(20 + next(_domains) % 49))
        patch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
        if os.environ.get("ROS_DISTRO") == "humble":
            patch.setenv("ROS_LOCALHOST_ONLY", "1")
        patch.delenv("ROS_STATIC_PEERS", raising=False)
        patch.setenv("ROS_PYTHON_CHECK_FIELDS", "1")
        patch.setenv("ROS_HOME", str(folder / "ros"))
        with contextlib.closing(Graph(folder)) as opened:
            yield opened


def patient_profile(folder, based_on="ros", limits=(), **changes):
    """A shipped profile, with short ramps, and no time limit that a busy machine breaks but those in `limits`."""
    profile = load_profile(based_on)
    limits = PATIENT | {"command_timeout": 5.0, "max_neighbor_age": 20.0} | dict(limits)
    changes = {"ramps": Ramps(rise=0.2, settle=0.1, lower=0.2, fade=0.1)} | changes
    profile = dataclasses.replace(profile, limits=dataclasses.replace(profile.limits, **limits), **changes)
    if profile.driver == "ros":
        profile = dataclasses.replace(profile, connection={"discovery_timeout": TIMEOUT} | profile.connection)
    save_profile(profile, folder / f"{based_on}.yaml")
    return folder / f"{based_on}.yaml"


class Graph:
    """Callbacks run only inside `wait`, on the test's thread."""

    def __init__(self, folder):
        self.folder, self.context = folder, rclpy.Context()
        rclpy.init(args=[], context=self.context, signal_handler_options=SignalHandlerOptions.NO)
        self.node = rclpy.create_node("test", context=self.context)
        self.executor = SingleThreadedExecutor(context=self.context)
        self.executor.add_node(self.node)
        self.processes, self._clients, self._records = [], {}, []
        self.diagnostics = self.record(DiagnosticArray, "/diagnostics")

    def spawn(self, workspace, *command):
        """Run a command as from a shell in which the workspace is sourced."""
        log = self.folder / f"process{len(self.processes)}.txt"
        with log.open("w") as output:
            process = subprocess.Popen(
                ["bash", "-c", 'source "$0" && exec "$@"', workspace / "local_setup.bash", *command],
                stdout=output,
                stderr=output,
                cwd=self.folder,
                start_new_session=True,
            )
        process.output = log.read_text
        self.processes.append(process)
        return process

    def run(self, workspace, executable, *ros_args, **parameters):
        assignments = [word for name, value in parameters.items() for word in ("-p", f"{name}:={value}")]
        program = workspace / "robotrl_ros" / "lib" / "robotrl_ros" / executable
        return self.spawn(workspace, program, "--ros-args", *ros_args, *assignments)

    def record(self, message_type, topic):
        messages = []
        subscription = self.node.create_subscription(message_type, topic, messages.append, QoSProfile(depth=200))
        self._records.append((subscription, messages))
        return messages

    def repeat(self, message, topic):
        """Publish `message`, as it is at the time, at 20 Hz. Returns the timer."""
        publisher = self.node.create_publisher(type(message), topic, 1)
        return self.node.create_timer(0.05, lambda: publisher.publish(message))

    def wait(self, condition, what):
        deadline = time.monotonic() + TIMEOUT
        while not (result := condition()):
            assert time.monotonic() < deadline, f"timed out waiting for {what}\n{self._story()}"
            if self.processes and all(process.poll() is not None for process in self.processes):
                deadline = min(deadline, time.monotonic() + TIMEOUT / 6)
            self.executor.spin_once(timeout_sec=0.01)
            # The executor takes one message a turn, so after a stall a busy topic would lag behind the diagnostics.
            for subscription, messages in self._records:
                messages.extend(take(subscription))
        return result

    def call(self, service, service_type=Trigger, **request):
        answer = self.ask(service, service_type, **request)
        self.wait(answer.done, f"an answer from {service}")
        return answer.result()

    def ask(self, service, service_type=Trigger, **request):
        if service not in self._clients:
            self._clients[service] = self.node.create_client(service_type, service)
            self._await_discovery_by(service.rpartition("/")[0])
        self.wait(self._clients[service].service_is_ready, service)
        return self._clients[service].call_async(service_type.Request(**request))

    def status(self, node="/policy"):
        """The node's newest diagnostics, as a dictionary."""
        for message in reversed(self.diagnostics):
            if (status := message.status[0]).name == node:
                return {"level": status.level, "message": status.message} | {v.key: v.value for v in status.values}
        return {}

    def wait_for_status(self, node="/policy", **wanted):
        self.wait(lambda: wanted.items() <= self.status(node).items(), f"{node} to report {wanted}")
        return self.status(node)

    def start(self, node="/policy", until="running"):
        """A status is always a little old, so a start may be refused after one that says that all is well."""
        self.wait_for_status(node, state="idle", fault="", warning="")
        self.wait(lambda: self.call(f"{node}/start").success, f"{node} to accept a start")
        if until:
            self.wait_for_status(node, state=until)

    def exit_status(self, process):
        self.wait(lambda: process.poll() is not None, "the process to end")
        return process.returncode

    def close(self):
        for process in self.processes:
            process.send_signal(signal.SIGINT)
        for process in self.processes:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(15)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        self.executor.shutdown()
        self.node.destroy_node()
        self.context.shutdown()

    def _await_discovery_by(self, node):
        """A server drops its answer to a client that it has not discovered yet, and it discovers them in order."""
        probe, answers = self.node.create_client(ListParameters, f"{node}/list_parameters"), []

        def ask():
            if probe.service_is_ready():
                answers.append(probe.call_async(ListParameters.Request()))

        timer = self.node.create_timer(0.2, ask)
        ask()
        self.wait(lambda: any(answer.done() for answer in answers), f"{node} to answer")
        timer.cancel()

    def _story(self):
        statuses = [str(self.status(name)) for name in {message.status[0].name for message in self.diagnostics}]
        return "\n".join([*statuses, *(process.output()[-3000:] for process in self.processes)])
