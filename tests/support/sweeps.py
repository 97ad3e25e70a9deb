"""Logs of `robotrl run --excite` on simulated robots that differ from their descriptions."""

import os

from robotrl.drivers.controller import open_controller
from robotrl.robots.description import load_robot
from robotrl.robots.mjcf import read_spec
from robotrl.runtime.driver import Setup
from robotrl.runtime.loop import ManualClock
from robotrl.runtime.policy import Policy
from robotrl.runtime.profile import Profile
from robotrl.runtime.step import State
from robotrl.runtime.sweep import excited


def hidden_model(path, robot, timestep, damping=1.0, friction=1.0, armature=1.0):
    """The robot's MJCF with its joints' values scaled."""
    spec = read_spec(load_robot(robot).xml)
    spec.option.timestep = timestep
    for joint in spec.joints:
        joint.damping *= damping
        joint.frictionloss *= friction
        joint.armature *= armature
    spec.compile()
    path.write_text(spec.to_xml())
    return path


def record_sweep(policy, seconds, log=None, size=1.0, **connection):
    """Every step of the real loop, in simulated time, from the start to the end of the stop."""
    sweep, profile = excited(Policy(policy), Profile("sim", connection=connection), seconds, size)
    clock, steps = ManualClock(), []
    with open_controller(sweep, Setup.for_policy(sweep, profile, clock), log) as (loop, problem):
        if log:  # simulated time would outrun the writer
            os.set_blocking(loop.hooks[0].writer.stdin.fileno(), True)
        loop.hooks += [sweep.watch, steps.append]

        def tick():
            clock.advance(loop.period)
            loop.tick()

        while not loop.start().success:
            assert clock() < 10, loop.fault
            tick()
        while loop.state is State.STARTING:
            tick()
        for _ in range(round(seconds / loop.period)):
            tick()
        loop.stop()
        while loop.state is State.STOPPING:
            tick()
    assert not problem()
    return steps
