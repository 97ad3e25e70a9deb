"""The policy node as a process, with a scripted robot."""

import math
import signal
import sys

import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import Twist, TwistStamped
from mcap.reader import make_reader
from sensor_msgs.msg import Imu, JointState

from tests.ros.harness import open_graph, patient_profile
from tests.ros.launch_files import launch
from tests.ros.scripted_robot import ScriptedRobot
from tests.support.policies import JOINTS, MANIFEST, write_policy


def sway(robot):
    """The test policy's hips sway by a tenth of the forward command; a cycle takes 32 steps."""
    return max(abs(command.position[0]) for command in robot.commands[-32:]) if len(robot.commands) >= 32 else math.nan


@pytest.fixture(scope="class")
def running_node(tmp_path_factory, workspace):
    with open_graph(tmp_path_factory.mktemp("faults")) as graph:
        policy = write_policy(graph.folder / "jumpy.onnx", gyro_gain=1.0)
        profile = patient_profile(graph.folder, limits={"max_age": 3.0, "max_lateness": 2.5, "command_timeout": 1.0})
        process = graph.run(workspace, "policy", policy=policy, profile=profile)
        yield graph, ScriptedRobot(graph), process


class TestOneNodeThroughEveryFault:
    @pytest.fixture
    def walking(self, running_node):
        graph, robot, _ = running_node
        graph.start()
        graph.wait(lambda: robot.gains and not robot.damped, "the policy's gains")
        yield running_node
        graph.call("/policy/estop")
        graph.wait(lambda: graph.call("/policy/reset").success, "a reset")
        robot.mend()
        robot.obeys = False  # the safe stop's targets are where the spoilt joints were
        # A reset clears the fault before the next reading is judged, and that may still be the spoilt one.
        steps = int(graph.wait_for_status(state="idle")["steps"])
        graph.wait(lambda: int(graph.status()["steps"]) > steps + 1 and not graph.status()["fault"], "sound signals")
        robot.mend()

    def expect(self, graph, robot, fault, detail):
        status = graph.wait_for_status(state="fault")
        assert (status["fault"], status["level"]) == (fault, DiagnosticStatus.ERROR)
        assert detail in status["fault_detail"]
        assert fault in status["message"]
        graph.wait(lambda: robot.damped, "the safe stop")
        robot.mend()
        refusal = graph.call("/policy/start")
        assert not refusal.success
        assert fault in refusal.message

    @pytest.mark.parametrize(
        ("fault", "detail", "attribute", "value"),
        [
            ("tilt", "1.20 rad", "quat_xyzw", (math.sin(0.6), 0.0, 0.0, math.cos(0.6))),
            ("invalid_signal", "imu_quat has length 0", "quat_xyzw", (0.0, 0.0, 0.0, 0.0)),
            ("invalid_signal", "FR_calf_joint is nan", "position", {"FR_calf_joint": math.nan}),
            ("joint_position", "RL_hip_joint", "position", {"RL_hip_joint": 1.3}),
            ("joint_speed", "RR_calf_joint", "velocity", {"RR_calf_joint": 30.0}),
            ("torque", "FL_thigh_joint", "position", {"FL_thigh_joint": 2.8}),
            ("command_jump", "FL_thigh_joint", "gyro", (0.0, 1.55, 0.0)),
            ("stale_signal", "no new position for the joint 'FL_hip_joint'", "names", list(JOINTS[1:])),
        ],
    )
    def test_a_bad_signal(self, walking, fault, detail, attribute, value):
        graph, robot, _ = walking
        setattr(robot, attribute, value)
        self.expect(graph, robot, fault, detail)

    @pytest.mark.parametrize(
        ("fault", "message_type", "topic"),
        [("second_publisher", JointState, "/joint_commands"), ("second_robot", Imu, "/imu")],
    )
    def test_another_publisher(self, walking, fault, message_type, topic):
        graph, robot, _ = walking
        publisher = graph.node.create_publisher(message_type, topic, 1)
        try:
            self.expect(graph, robot, fault, topic)
        finally:
            graph.node.destroy_publisher(publisher)

    def test_an_emergency_stop(self, walking):
        graph, robot, _ = walking
        assert graph.call("/policy/estop").success
        self.expect(graph, robot, "estop", "emergency stop")

    def test_a_frozen_process_is_stopped_by_its_watchdog(self, walking):
        graph, robot, process = walking
        process.send_signal(signal.SIGSTOP)
        try:
            graph.wait(lambda: robot.damped, "the watchdog's safe stop")
        finally:
            process.send_signal(signal.SIGCONT)
        # Which of the two is noticed first depends on where in its step the loop was frozen.
        assert graph.wait_for_status(state="fault")["fault"] in ("deadline", "watchdog")

    def test_cmd_vel_is_clipped_and_its_silence_is_no_fault(self, walking):
        graph, robot, _ = walking
        twist = Twist()
        twist.linear.x = 7.0
        steering = graph.repeat(twist, "cmd_vel")
        graph.wait(lambda: sway(robot) > 0.099, "swaying")
        assert max(abs(command.position[0]) for command in robot.commands) <= 0.1 + 1e-6
        steering.cancel()
        graph.wait(lambda: sway(robot) == 0, "standing still")
        status = graph.status()
        assert (status["state"], status["level"]) == ("running", DiagnosticStatus.OK)
        assert float(status["step_mean_ms"]) > 0 and float(status["inference_mean_ms"]) > 0


def test_nothing_moves_before_start_and_a_stop_ramps(graph, workspace, policy_file, tmp_path):
    topics = {"joint_states": "/base/joint_states", "imu": "/base/imu", "joint_commands": "/base/targets"}
    arguments = {"namespace": "dog", "stamped_cmd_vel": "true", "log": tmp_path / "logs", **topics}
    process = launch(graph, workspace, "robot", policy=policy_file, profile=patient_profile(tmp_path), **arguments)
    stamped = TwistStamped()
    stamped.twist.linear.x = 0.5
    graph.repeat(stamped, "/dog/cmd_vel")

    status = graph.wait_for_status("/dog/policy", fault="missing_signal", state="idle", level=DiagnosticStatus.WARN)
    graph.wait(lambda: "/base/joint_states" in graph.status("/dog/policy")["fault_detail"], "the topic's name")
    assert not graph.call("/dog/policy/start").success
    robot, gains = ScriptedRobot(graph, "/base/", "targets"), graph.record(JointState, "/dog/joint_gains")
    graph.wait(lambda: int(graph.status("/dog/policy")["steps"]) > int(status["steps"]) + 50, "a second of idling")
    assert not robot.commands

    graph.start("/dog/policy")
    graph.wait(lambda: sway(robot) == pytest.approx(0.05, abs=0.001), "swaying")
    assert graph.call("/dog/policy/stop").success
    graph.wait(lambda: gains and not gains[-1].position[0], "the gains to fade")
    assert sum(0 < message.position[0] < MANIFEST.kp[0] for message in gains) >= 3

    process["policy"].send_signal(signal.SIGINT)
    assert graph.exit_status(process["policy"]) == 130
    (log,) = (tmp_path / "logs").glob("*.mcap")
    with log.open("rb") as file:
        assert make_reader(file).get_summary().statistics.message_count > len(robot.commands)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL], ids=lambda number: number.name)
def test_the_robot_is_stopped_when_the_node_ends(graph, workspace, policy_file, tmp_path, number):
    # Without the watchdog where the node can still act, to show that it does.
    profile = patient_profile(tmp_path, connection={"watchdog": number == signal.SIGKILL})
    process, robot = graph.run(workspace, "policy", policy=policy_file, profile=profile), ScriptedRobot(graph)
    graph.start()
    process.send_signal(number)
    graph.wait(lambda: robot.damped, "the safe stop")
    if number != signal.SIGKILL:
        assert number.name in graph.wait_for_status(fault="interrupted")["fault_detail"]
        assert graph.exit_status(process) == 130
        assert "Traceback" not in process.output()


def test_a_dry_run_infers_and_is_no_publisher(graph, workspace, policy_file, tmp_path):
    launch(graph, workspace, "robot", policy=policy_file, profile=patient_profile(tmp_path), dry_run="true")
    ScriptedRobot(graph)
    graph.start()
    graph.wait(lambda: float(graph.status()["inference_mean_ms"]), "inference")
    assert graph.node.count_publishers("joint_commands") == 0


def test_robotrl_run_uses_the_driver_without_the_node(graph, workspace, policy_file, tmp_path):
    flags = ["--profile", patient_profile(tmp_path), "--start", "--wait", "60", "--duration", "0.8"]
    command = [sys.executable, "-m", "robotrl", "run", policy_file, *flags, "--command", "0.5", "0", "0"]
    process, robot = graph.spawn(workspace, *command), ScriptedRobot(graph)
    assert graph.exit_status(process) == 0, process.output()
    graph.wait(lambda: robot.damped, "the gains to fade")
    assert max(abs(command.position[0]) for command in robot.commands) == pytest.approx(0.05, abs=0.001)


def test_an_emergency_stop_does_not_wait_for_a_slow_start(graph, workspace, policy_file, tmp_path):
    profile = patient_profile(tmp_path, connection={"watchdog": False})
    graph.run(workspace, "policy", policy=policy_file, profile=profile)
    ScriptedRobot(graph, commands=None)
    graph.wait_for_status(state="idle", fault="")
    start = graph.ask("/policy/start")
    graph.wait(lambda: graph.node.count_publishers("joint_commands"), "the node to look for a listener")
    assert graph.call("/policy/estop").success
    assert not start.done()
    commands = graph.record(JointState, "joint_commands")
    graph.wait(start.done, "the answer to start")
    assert not start.result().success
    assert not commands


def test_start_is_refused_while_there_is_no_clock(graph, workspace, policy_file):
    launch(graph, workspace, "robot", policy=policy_file, use_sim_time="true")
    ScriptedRobot(graph)
    reply = graph.call("/policy/start")
    assert (reply.success, reply.message) == (False, "use_sim_time is set, and /clock does not advance")


@pytest.mark.parametrize(
    ("parameters", "complaint"),
    [
        ({"dryrun": "true"}, "did you mean 'dry_run'"),
        ({"dry_run": "maybe"}, "dry_run must be true or false"),
        ({"policy": "absent.onnx"}, "no policy file"),
        ({"profile": "go2"}, "with connect:=interface=VALUE"),
        ({"profile": "go2", "connect": "interface=lo", "use_sim_time": "true"}, "use_sim_time is for the driver 'ros'"),
    ],
)
def test_bad_input_is_one_line(graph, workspace, policy_file, parameters, complaint):
    process = graph.run(workspace, "policy", **{"policy": policy_file} | parameters)
    assert graph.exit_status(process) == 2
    (line,) = process.output().splitlines()
    assert complaint in line


def test_a_policy_for_another_robot_is_refused(graph, workspace, tmp_path):
    policy = write_policy(tmp_path / "other.onnx", robot="anymal")
    process = launch(graph, workspace, "go2", policy=policy, interface="lo")["policy"]
    assert graph.exit_status(process) == 2
    assert "the policy is for the robot 'anymal'" in process.output()
