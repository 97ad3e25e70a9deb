import dataclasses
import math

import numpy as np
import pytest

from robotrl.errors import InputError
from robotrl.runtime.policy import Policy
from robotrl.runtime.profile import Joint, load_profile
from robotrl.runtime.step import State
from tests.support.policies import ARM, write_arm_policy
from tests.support.rigs import QUICK, ArmPuppet, Rig

GOAL, CUBE = (0.2, 0.05, 0.1), (0.15, 0.0, 0.0125)
GRIPPING = [0.2, 0.05, ArmPuppet.cube - 0.25]
PROFILE = dataclasses.replace(load_profile("sim"), ramps=QUICK)
BAD_GOALS = [
    ((0.33, 0, 0.1), "", "x = 0.33 m, outside what the policy was trained on: 0.1 to 0.3"),
    ((0.2, math.nan, 0.1), "", "finite"),
    ((0.2, 0, 1e300), "", "finite"),
    ((0.2, 0), "", "3 finite numbers"),
    (GOAL, "camera", "the frame 'camera', and the profile's world_frame is 'base_link'"),
]


@pytest.fixture(scope="module")
def policy(tmp_path_factory):
    return Policy(write_arm_policy(tmp_path_factory.mktemp("policy") / "policy.onnx"))


def arm(policy, profile=PROFILE):
    rig = Rig(policy, profile, ArmPuppet)
    rig.loop.set_goal(GOAL)
    rig.loop.see_object(CUBE, lasting=True)
    return rig


def gripping(policy, profile=PROFILE):
    rig = arm(policy, profile).running()
    assert rig.tick(20)[-1].state is State.RUNNING, rig.loop.fault
    assert rig.sent[-1].position == pytest.approx(GRIPPING)
    return rig


def assert_holds(commands):
    assert commands
    for command in commands:
        assert command.position == pytest.approx(GRIPPING) and tuple(command.kp) == ARM.kp


def test_there_is_no_start_without_an_object_and_a_goal(policy):
    rig = Rig(policy, PROFILE, ArmPuppet)
    assert rig.loop.start().message == "missing_signal: no object_pos has arrived"
    rig.loop.see_object(CUBE, "base_link")
    assert rig.loop.start().message == "missing_signal: no goal_pos has been given"
    rig.loop.set_goal(GOAL, "/base_link")
    signals = rig.running().tick()[0].signals
    assert {name: tuple(values) for name, values in signals.items() if name != "joint_pos"} == {
        "goal_pos": GOAL,
        "object_pos": CUBE,
    }


def test_a_policy_of_joints_alone_needs_and_takes_neither(tmp_path):
    rig = Rig(write_arm_policy(tmp_path / "policy.onnx", reads=()), PROFILE, ArmPuppet)
    assert not rig.loop.set_goal(GOAL).success and not rig.loop.see_object(CUBE).success
    assert rig.running().tick(5)[-1].state is State.RUNNING


def test_a_policy_that_states_no_range_of_goals_is_refused(tmp_path):
    with pytest.raises(InputError, match="ranges of goal_pos"):
        Rig(write_arm_policy(tmp_path / "policy.onnx", command_ranges={}), PROFILE, ArmPuppet)


@pytest.mark.parametrize(("goal", "frame", "cause"), BAD_GOALS)
def test_a_bad_goal_holds_the_arm_and_refuses_a_start_until_it_is_replaced(policy, goal, frame, cause):
    rig = gripping(policy)
    assert cause in rig.loop.set_goal(goal, frame).message
    steps = rig.tick(3)
    assert steps[0].fault.name == "invalid_goal" and cause in steps[0].fault.detail
    assert_holds([step.command for step in steps])
    assert rig.loop.reset().success and cause in rig.loop.start().message
    rig.loop.set_goal(GOAL)
    rig.running()


def test_a_goal_just_outside_the_range_is_moved_onto_it(policy):
    rig = gripping(policy)
    assert rig.loop.set_goal((0.315, 0, 0.1)).success
    assert rig.tick()[0].signals["goal_pos"].tolist() == [0.3, 0, 0.1]


def test_a_goal_velocity_leads_the_goal_and_lapses(tmp_path):
    rig = Rig(write_arm_policy(tmp_path / "policy.onnx", reads=("goal_pos", "goal_vel")), PROFILE, ArmPuppet)
    rig.loop.set_goal(GOAL)
    rig.running().loop.set_goal(GOAL)
    rig.loop.set_goal_velocity((0.5, 0, 0))
    first, *_, late, lapsed = (step.signals for step in rig.tick(13))
    assert (first["goal_pos"][0], first["goal_vel"][0]) == pytest.approx((0.22, 0.5))
    assert (late["goal_pos"][0], late["goal_vel"][0]) == pytest.approx((0.25, 0.5))
    assert (lapsed["goal_pos"][0], lapsed["goal_vel"][0]) == (0.2, 0)


@pytest.mark.parametrize(
    ("seen", "cause"),
    [(None, "beyond 0.5"), (((math.nan, 0, 0),), "finite"), ((CUBE, "camera"), "the frame 'camera'")],
)
def test_an_object_that_is_no_longer_seen_holds_the_arm(policy, seen, cause):
    rig = gripping(policy)
    rig.loop.see_object(CUBE)
    assert seen is None or not rig.loop.see_object(*seen).success
    *fresh, stale = rig.tick(13)
    assert not any(step.fault for step in fresh)
    assert stale.fault.name == "stale_signal" and "object_pos" in stale.fault.detail and cause in stale.fault.detail
    assert_holds([stale.command])
    assert rig.loop.reset().success  # the arm itself is heard, so it has its stop


def test_an_object_out_of_range_is_not_reached_for_but_may_be_carried_there(policy):
    rig = gripping(policy)
    rig.loop.see_object((0.2, 0, 0.15), lasting=True)
    assert rig.tick(3)[-1].state is State.RUNNING
    rig.loop.stop()
    rig.until(State.IDLE)
    assert rig.loop.start().success
    steps = rig.tick(20)
    assert rig.loop.fault.name == "invalid_object" and "z = 0.15" in rig.loop.fault.detail
    assert not any(step.inference for step in steps)


def test_the_driver_may_supply_the_object_and_the_user_overrules_it(policy):
    def supply(reading):
        reading.signals["object_pos"], reading.arrived["object_pos"] = np.array(CUBE), rig.clock.now

    rig = Rig(policy, PROFILE, ArmPuppet)
    rig.tamper = supply
    rig.loop.set_goal(GOAL)
    assert tuple(rig.running().tick()[0].signals["object_pos"]) == CUBE
    rig.loop.see_object(GOAL)
    assert tuple(rig.tick()[0].signals["object_pos"]) == GOAL


@pytest.mark.parametrize("request_name", ["stop", "estop", "close"])
def test_every_stop_keeps_the_grip_and_does_not_sag(policy, request_name):
    rig = gripping(policy)
    before = len(rig.sent)
    getattr(rig.loop, request_name)()
    rig.tick(20)
    assert rig.loop.state is (State.IDLE if request_name == "stop" else State.FAULT)
    assert_holds(rig.sent[before:])


def test_a_stop_moves_only_the_joints_that_have_a_rest(policy):
    joints = {"pan": Joint(), "lift": Joint(rest=-1.0), "gripper": Joint()}
    rig = gripping(policy, dataclasses.replace(PROFILE, joints=joints))
    rig.loop.stop()
    rig.until(State.IDLE)
    assert rig.sent[-1].position == pytest.approx([GRIPPING[0], -1.0, GRIPPING[2]])


def test_a_joint_that_is_forced_away_trips_and_is_not_fought_for(policy):
    rig = gripping(policy)
    for pan, state in ((-0.45, State.RUNNING), (-0.55, State.FAULT)):
        rig.tamper = lambda reading, pan=pan: reading.signals["joint_pos"].put(0, pan)
        assert rig.tick()[0].state is state
    assert rig.loop.fault.name == "torque" and "pan" in rig.loop.fault.detail
    assert rig.sent[-1].position == pytest.approx([-0.51, *GRIPPING[1:]])


def test_speeds_are_guarded_where_the_arm_reports_them(policy):
    def report(reading):
        reading.signals["joint_vel"], reading.arrived["joint_vel"] = np.array([0, 6.0, 0]), rig.clock.now

    rig = gripping(policy)
    rig.tamper = report
    assert str(rig.tick()[0].fault).startswith("joint_speed: lift")
