import numpy as np
import pytest
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from robotrl.assess.identify.logs import open_log, read_log
from robotrl.errors import InputError
from robotrl.robots.description import load_robot
from robotrl.runtime.driver import JointCommand
from robotrl.runtime.policy import Policy
from robotrl.runtime.recorder_messages import Entry, Job
from robotrl.runtime.recorder_writer import Log

STORE = get_typestore(Stores.ROS2_HUMBLE)


def message(kind, *fields):
    return STORE.types[kind.replace("/", "/msg/")](*fields)


HEADER = message("std_msgs/Header", message("builtin_interfaces/Time", 0, 0), "")


def joint_state(names, position, velocity=()):
    return message("sensor_msgs/JointState", HEADER, list(names), *map(np.array, (position, velocity, ())))


def write_bag(path, messages, storage=StoragePlugin.SQLITE3):
    with Writer(path, version=9, storage_plugin=storage) as bag:
        connections = {}
        for seconds, topic, content in messages:
            kind = content.__msgtype__
            if topic not in connections:
                connections[topic] = bag.add_connection(topic, kind, typestore=STORE)
            bag.write(connections[topic], 10**18 + round(seconds * 1e9), STORE.serialize_cdr(content, kind))
    return path


def listed(path, robot, **topics):
    return [(name, round(time, 6), values.round(6).tolist()) for name, time, values in read_log(path, robot, topics)]


@pytest.mark.parametrize("storage", StoragePlugin)
def test_a_bag_is_read_by_joint_names_as_a_folder_or_a_file(tmp_path, so101, storage):
    names, values = so101.joints, np.arange(6.0)
    messages = [
        (0.0, "/arm/joint_commands", joint_state(["pan_tilt", *names[::-1]], [9.0, *values[::-1]])),
        (0.01, "/arm/joint_states", joint_state(names[:5], values[:5] + 1)),
        (0.012, "/arm/joint_states", joint_state(names[5:], values[5:] + 1)),  # the gripper's own publisher
        (0.02, "/chatter", message("std_msgs/String", "hello")),
    ]
    bag = write_bag(tmp_path / "bag", messages, storage)
    (file,) = bag.glob("bag*")
    expected = [("joint_pos_target", 0.0, values.tolist()), ("joint_pos", 0.012, (values + 1).tolist())]
    assert listed(bag, so101) == listed(file, so101) == expected


def test_gains_that_were_sent_once_hold_for_the_whole_bag(tmp_path, so101):
    messages = [(0.0, "/joint_gains", joint_state(so101.joints, [7.0] * 6, [0.3] * 6))]
    for time in np.arange(5, 16, 0.1):
        messages += [
            (time, topic, joint_state(so101.joints, [time] * 6)) for topic in ("/joint_states", "/joint_commands")
        ]
    _, found = open_log(write_bag(tmp_path / "bag", messages), so101, {}, False)
    assert {window["kp"].values[0, 0] for window in found.windows} == {7.0}


def test_odometry_is_turned_into_the_worlds_frame(tmp_path):
    def vector(*values):
        return message("geometry_msgs/Vector3", *values)

    facing_left = message("geometry_msgs/Quaternion", 0.0, 0.0, 0.5**0.5, 0.5**0.5)
    pose = message("geometry_msgs/Pose", message("geometry_msgs/Point", 1.0, 2.0, 3.0), facing_left)
    twist = message("geometry_msgs/Twist", vector(1.0, 0.0, 0.5), vector(0.1, 0.2, 0.3))
    parts = [
        message(f"geometry_msgs/{type(part).__name__.split('__')[-1]}WithCovariance", part, np.zeros(36))
        for part in (pose, twist)
    ]
    messages = [(0, "/odom", message("nav_msgs/Odometry", HEADER, "", *parts))]
    messages += [(1, "/rate_commands", message("geometry_msgs/TwistStamped", HEADER, twist))]
    assert listed(write_bag(tmp_path / "bag", messages), load_robot("x500")) == [
        ("base_pos", 0, [1, 2, 3]),
        ("base_vel", 0, [0, 1, 0.5]),
        ("body_rate_target", 1, [0.1, 0.2, 0.3]),
        ("collective_thrust", 1, [0.5]),
    ]


def test_two_robots_topics_must_be_chosen_between(tmp_path, so101, go2):
    messages = [
        (0, f"/{side}/joint_states", joint_state(so101.joints, [x] * 6)) for side, x in (("a", 1.0), ("b", 2.0))
    ]
    bag = write_bag(tmp_path / "bag", messages)
    assert listed(bag, so101, joint_states="/b/joint_states") == [("joint_pos", 0, [2] * 6)]
    for robot, topics, complaint in [
        (so101, {}, "choose with --topics joint_states=TOPIC"),
        (so101, {"joint_states": "/b/joint_state"}, "did you mean '/b/joint_states'"),
        (so101, {"joint_state": "/b"}, "did you mean 'joint_states'"),
        (so101, {"joint_states": "/a/joint_states"}, "holds no targets for the joints"),
        (go2, {"joint_states": "/a/joint_states"}, "its joint_states never name 'FL_hip_joint'"),
    ]:
        with pytest.raises(InputError, match=complaint):
            open_log(bag, robot, topics, False)


def own_log(folder, dry_run=False):
    manifest, ones = Policy("so101-reach").manifest, np.ones(6)
    log = Log(Job(folder, manifest.to_json(), manifest.robot, manifest.joints, dry_run, 2**20, 2**21))
    log.add(Entry(0, "running", "", "", {"joint_pos": ones}, JointCommand(*[ones] * 4)._asdict(), 0.0, 0.0, 0.0, 0.0))
    log.finish_file()
    return next(folder.iterdir())


def test_a_dry_run_is_refused(tmp_path, so101):
    with pytest.raises(InputError, match="dry run"):
        listed(own_log(tmp_path, dry_run=True), so101)


def test_a_damaged_log_is_read_or_refused(tmp_path, so101):
    path, dice, refusals = own_log(tmp_path), np.random.default_rng(0), 0
    whole = path.read_bytes()
    assert len(listed(path, so101)) == 5
    for _ in range(30):
        content = np.frombuffer(whole, np.uint8).copy()
        content[dice.integers(len(whole), size=3)] = dice.integers(256, size=3)
        path.write_bytes(content[: dice.choice([len(whole), dice.integers(len(whole))], p=[0.8, 0.2])])
        try:
            listed(path, so101)
        except InputError:
            refusals += 1
    assert refusals
