"""Whatever is read and whatever is asked, no command is non-finite, out of limits, or sent before `start`."""

import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

from robotrl.runtime.driver import Operator
from robotrl.runtime.policy import Policy
from robotrl.runtime.profile import Profile, Ramps
from robotrl.runtime.step import State
from tests.support.policies import MANIFEST, write_policy
from tests.support.rigs import Rig

PROFILE = Profile("puppet", ramps=Ramps(rise=0.06, settle=0.04, lower=0.06, fade=0.04))
numbers = st.one_of(st.floats(-1, 1), st.floats(-4, 4), st.floats(-40, 40), st.floats())
names = st.sampled_from(["joint_pos", "joint_vel", "imu_quat", "imu_gyro"])
requests = st.tuples(st.sampled_from(["start", "start", "stop", "estop", "reset", "reset"]))
events = st.one_of(
    requests,
    st.tuples(st.just("wait"), st.integers(1, 6)),
    st.tuples(st.just("steer"), st.tuples(numbers, numbers, numbers)),
    st.tuples(st.just("sticks"), st.tuples(numbers, numbers, numbers)),
    st.tuples(st.just("corrupt"), names, st.integers(0, 11), numbers),
    st.tuples(st.just("corrupt"), st.just("imu_gyro"), st.integers(0, 2), numbers),
    # A knee's target beyond its range, by too little for another guard to trip.
    st.tuples(st.just("corrupt"), st.just("imu_gyro"), st.just(2), st.floats(0.8, 1.3)),
    st.tuples(st.sampled_from(["drop", "age"]), names, numbers),
    st.tuples(st.just("clock"), st.floats(-0.3, 0.3)),
)


def happen(rig, kind, *details):
    rig.tamper = lambda reading: None
    if kind == "wait":
        rig.tick(*details)
    elif kind == "clock":
        rig.clock.advance(*details)
    elif kind in ("start", "stop", "estop", "reset", "steer"):
        return getattr(rig.loop, kind)(*details)
    else:
        rig.tamper = lambda reading: tamper(reading, rig.clock.now, kind, *details)
        rig.tick()
    return None


def tamper(reading, now, kind, name, *details):
    if kind == "sticks":
        reading.operator = Operator(now, name)
    elif kind == "corrupt":
        reading.signals[name][details[0] % len(reading.signals[name])] = details[1]
    elif kind == "drop":
        del reading.signals[name]
    else:
        reading.arrived[name] -= details[0]


def check_command(step, previous):
    limits, (position, velocity, kp, kd) = MANIFEST.limits, step.command
    assert np.isfinite(step.command).all()
    assert (position >= limits.joint_pos_min).all() and (position <= limits.joint_pos_max).all()
    assert (np.abs(velocity) <= limits.joint_vel).all()
    assert kp.min() >= 0 and kp.max() <= 30 and kd.min() >= 0.7 and kd.max() <= PROFILE.damping
    if step.state is State.FAULT:
        assert not kp.any() and not velocity.any()
        return
    torque = kp * (position - step.signals["joint_pos"]) + kd * (velocity - step.signals["joint_vel"])
    assert (np.abs(torque) <= PROFILE.limits.torque_factor * np.array(limits.torque)).all()
    assert (np.abs(step.signals["velocity_command"]) <= (1, 0.5, 1)).all()
    if previous.command is not None and previous.state is not State.FAULT and step.state is not State.STARTING:
        assert np.abs(position - previous.command.position).max() <= PROFILE.limits.max_jump


def test_no_command_is_unsafe_or_unasked(tmp_path):
    # It passes the gyro on to its targets, so arbitrary signals make arbitrary outputs.
    policy, reached = Policy(write_policy(tmp_path / "policy.onnx", gyro_gain=1.0)), set()

    @settings(derandomize=True, deadline=None, database=None, max_examples=300)
    # What is drawn depends on the modules that are loaded, so the rarer ends are spelt out.
    @example(True, [("stop",)])
    @example(True, [("corrupt", "imu_gyro", 2, 1.0)])
    @example(True, [("corrupt", "joint_pos", 0, float("nan"))])
    @example(True, [("age", "joint_pos", 4.0)])
    @given(st.booleans(), st.lists(events, min_size=5, max_size=30))
    def run(begin_running, history):
        steps = []
        rig, started, latched = Rig(policy, PROFILE, hooks=[steps.append]), False, False
        rig.tick()
        for event in [("start",), ("wait", 6)] * begin_running + history + [("wait", 2)]:
            seen = len(steps)
            reply = happen(rig, *event)
            started |= event[0] == "start" and reply.success
            latched &= not (event[0] == "reset" and reply.success)
            for previous, step in zip(steps[seen - 1 :], steps[seen:], strict=False):
                assert step.state is State.FAULT or not latched
                if step.command is not None:
                    assert started
                    check_command(step, previous)
                    if step.inference and step.command.position[2] == MANIFEST.limits.joint_pos_max[2]:
                        reached.add("clipped")
                latched = step.state is State.FAULT
                started &= step.state is not State.IDLE
                reached.add(step.fault.name if latched else step.state.value)
        assert rig.sent == [step.command for step in steps if step.command is not None]

    run()
    assert reached >= {"idle", "starting", "running", "stopping", "clipped", "invalid_signal", "stale_signal"}
