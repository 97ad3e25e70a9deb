"""The flight supervisor's decisions. tests/assess/test_supervised_flight.py flies them in a simulator."""

import math

import numpy as np
import pytest

from robotrl.drivers import open_driver
from robotrl.errors import InputError
from robotrl.runtime.driver import Setup
from robotrl.runtime.policy import Policy
from robotrl.runtime.profile import Fence, Profile
from robotrl.runtime.step import State
from tests.support.flight_rigs import FlightRig, Lift, SelfLandingLift, flight_profile, reports, shifts
from tests.support.policies import DRONE, write_drone_policy

WEIGHT = DRONE.multirotor.weight
LEVEL = (1, 0, 0, 0)


@pytest.fixture(scope="module")
def policy(tmp_path_factory):
    return Policy(write_drone_policy(tmp_path_factory.mktemp("policy") / "policy.onnx"))


def test_a_flight_arms_on_no_thrust_rises_follows_its_goal_lands_and_disarms(policy):
    rig = FlightRig(policy).ready()
    assert not rig.sent and not rig.driver.requests
    rig.loop.set_goal((0, 0, 1.2))
    rig.loop.start()
    takeoff = rig.until(State.RUNNING)
    assert [command.thrust for command in rig.sent[:3]] == [0, 0, 0] and rig.sent[3].thrust > WEIGHT
    assert max(step.signals["base_vel"][2] for step in takeoff) < 0.6 and rig.driver.height < 0.55
    assert rig.wait(2)[-1].signals["base_pos"][2] == pytest.approx(1.2, abs=0.01) == rig.driver.height

    assert rig.loop.stop().message == "stopping"
    assert not any(step.inference or step.fault for step in rig.land())
    assert rig.loop.state is State.IDLE and not rig.driver.armed and rig.driver.cut_at == 0 and rig.driver.impact < 0.5
    rig.hovering()
    assert rig.driver.requests.count("arm") == 2 and rig.driver.height == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize(
    ("changes", "flight", "complaint"),
    [
        ({"rotors": True}, {}, "gives rotor thrusts, and the link 'lift' carries only body rates"),
        ({"mass": 2.0}, {}, "cannot lift itself: its rotors give 20 N, and it weighs 19.6 N"),
        ({"rotor_yaw": (0.01,) * 4}, {}, "cannot control yaw"),
        ({"rotor_pos": ((math.nan, 0, 0),) * 4}, {}, "rotor_pos must be finite"),
        ({}, {"hover_throttle": None}, "set flight.hover_throttle"),
        ({}, {"takeoff_height": 2.4}, "takeoff_height must lie where a goal may, from 0.2 to 2.2"),
        ({}, {"fence": Fence(y=(0.0, 0.5))}, "no room for a goal along y"),
    ],
)
def test_what_cannot_fly_is_refused_when_the_loop_opens(tmp_path, changes, flight, complaint):
    with pytest.raises(InputError, match=complaint):
        FlightRig(write_drone_policy(tmp_path / "policy.onnx", **changes), flight_profile(**flight))


def test_a_driver_of_joints_is_refused(policy):
    pytest.importorskip("serial")
    with pytest.raises(InputError, match="'feetech' commands joints, and the policy is for a multirotor"):
        open_driver(Setup.for_policy(policy, Profile("feetech")))


@pytest.mark.parametrize(
    ("tamper", "cause"),
    [
        (lambda reading: setattr(reading, "vehicle", None), "link_lost: the vehicle has not been heard yet"),
        (reports(estimate_problem="no GPS fix"), "estimate_unsettled: no GPS fix"),
        (lambda reading: reading.signals.pop("base_pos"), "estimate_unsettled: no base_pos has arrived"),
        (shifts("base_vel", (0.4, 0, 0)), "estimate_unsettled: it has the standing vehicle move at 0.40 m/s"),
        (lambda r: shifts("base_pos", (2 * r.vehicle.heard % 1, 0, 0))(r), "estimate_"),
        (shifts("base_pos", (0, -2.1, 0)), "geofence: the vehicle has y = -2.1 m, outside the fence"),
        (reports(fault="it is locked"), "vehicle_fault: it is locked"),
        (reports(armed=True, on_ground=False), "airborne"),
        (lambda reading: setattr(reading, "battery", 0.05), "low_battery"),
    ],
)
def test_a_vehicle_that_is_not_ready_is_not_armed(policy, tamper, cause):
    rig = FlightRig(policy)
    rig.tamper = tamper
    assert rig.ready().loop.start().message.startswith(cause)
    assert not rig.sent and not rig.driver.requests
    rig.tamper = lambda reading: None
    rig.wait(0.6)
    rig.hovering()


def test_the_estimate_must_have_been_watched_for_the_time_to_converge(policy):
    rig = FlightRig(policy, flight_profile(converge_time=1.0))
    rig.wait(0.9)
    assert "has held still for 0.9 s of the 1 needed" in rig.loop.start().message
    rig.wait(0.2)
    assert rig.loop.start().success


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [({"refusal": "the compass is not calibrated"}, "the compass"), ({"arming_writes": 10**6}, "within 5 s")],
)
def test_refused_arming_is_a_fault_and_no_thrust_is_ever_sent(policy, trouble, cause):
    rig = FlightRig(policy).ready()
    vars(rig.driver).update(trouble)
    assert rig.loop.start().success
    rig.land()
    assert rig.loop.fault.name == "arming_refused" and cause in rig.loop.fault.detail
    assert not any(command.thrust for command in rig.sent) and rig.driver.requests[-1] == "disarm"
    assert rig.loop.reset().success


def test_a_vehicle_that_does_not_lift_is_disarmed_with_the_cause(policy):
    rig = FlightRig(policy).ready()
    rig.driver.mass = 2.5
    rig.loop.start()
    rig.land()
    assert str(rig.loop.fault).startswith("takeoff_failed: it rose 0.00 m of 0.50") and not rig.driver.armed


@pytest.mark.parametrize(("curve", "throttle"), [(0.0, 0.8), (1.0, 0.4 * math.sqrt(2)), (0.5, math.sqrt(1.37) - 0.5)])
def test_newtons_become_a_throttle_by_the_hover_calibration(policy, curve, throttle):
    rig = FlightRig(policy, flight_profile(hover_throttle=0.4, thrust_curve=curve)).hovering(2)
    assert rig.sent[0].throttle == 0 and rig.sent[-1].throttle == pytest.approx(0.4, abs=1e-3)
    rig.loop.set_goal((0, 0, rig.driver.height + WEIGHT / 25))
    assert rig.tick()[0].command[1:] == pytest.approx((2 * WEIGHT, throttle), rel=1e-3)


def test_commands_are_clipped_to_what_the_vehicle_can_do(tmp_path):
    rig = FlightRig(write_drone_policy(tmp_path / "policy.onnx", max_body_rate=(1.0, 0.5, 1.0))).hovering()
    rig.loop.set_goal((1.5, -1.5, 2.2))
    rates, thrust, throttle = rig.tick()[0].command
    assert (rates.tolist(), thrust, throttle) == ([1, -0.5, 0], 20, 1)


def test_a_goal_outside_the_fence_refuses_a_start_and_ends_a_flight(policy):
    rig = FlightRig(policy).ready()
    rig.loop.set_goal((1.8, 0, 1))
    assert "x = 1.8 m, outside the fence less its margin: -1.7 to 1.7" in rig.loop.start().message
    rig.loop.set_goal((0, 0, 1), "odom")
    rig.hovering().loop.set_goal((0, 0, 0.1))
    assert rig.tick()[0].fault.name == "invalid_goal" and "still landing" in rig.loop.reset().message
    rig.land()
    assert rig.driver.cut_at == 0 and rig.loop.reset().success


@pytest.mark.parametrize("mass", [0.8, 1.0, 1.2])
def test_with_no_position_it_descends_on_less_than_the_thrust_that_really_hovers(policy, mass):
    rig = FlightRig(policy)
    rig.driver.mass = mass
    rig.loop.set_goal((0, 0, 2))
    rig.hovering(5)
    before, rig.tamper = len(rig.sent), reports(estimate_problem="the flow deck sees nothing")
    assert str(rig.tick()[0].fault) == "estimate_lost: the flow deck sees nothing"
    rig.tamper = lambda reading: None  # an estimate that comes back is not believed
    rig.land()
    np.testing.assert_allclose([command.thrust for command in rig.sent[before:]], 0.9 * mass * WEIGHT, rtol=0.01)
    assert rig.driver.cut_at == 0 and not rig.driver.armed


def test_asking_for_a_start_in_flight_does_not_hide_a_jump(policy):
    rig = FlightRig(policy).hovering()
    rig.tamper = shifts("base_pos", (0.29, 0, 0))
    assert rig.tick()[0].fault is None
    rig.tamper = shifts("base_pos", (0.6, 0, 0))
    assert not rig.loop.start().success
    assert str(rig.tick()[0].fault) == "estimate_jump: the position jumped 0.31 m, beyond 0.3"


def test_a_landing_ends_on_a_table_too(policy):
    rig = FlightRig(policy).hovering()
    rig.driver.height -= 0.25
    rig.tamper = shifts("base_pos", (0, 0, 0.25))
    rig.loop.stop()
    assert len(rig.land()) * rig.loop.period < 3.5
    assert rig.loop.state is State.IDLE and rig.driver.cut_at == 0


@pytest.mark.parametrize("request_name", ["stop", "estop"])
def test_an_autopilot_that_lands_itself_is_left_to(policy, request_name):
    rig = FlightRig(policy, driver=SelfLandingLift).hovering()
    before = len(rig.sent)
    getattr(rig.loop, request_name)()
    rig.land()
    assert len(rig.sent) == before + 1 and rig.driver.requests[:3] == ["arm", "land", "disarm"]
    assert rig.driver.cut_at == 0 and rig.loop.state is (State.IDLE if request_name == "stop" else State.FAULT)


def test_an_autopilot_that_will_not_land_is_flown_down(policy):
    rig = FlightRig(policy, driver=SelfLandingLift).hovering()
    rig.driver.agrees_to_land = False
    rig.loop.stop()
    rig.land()
    assert rig.driver.cut_at == 0 and rig.driver.impact < 0.5 and not rig.driver.armed


def test_an_autopilot_that_is_not_heard_is_never_disarmed(policy):
    rig = FlightRig(policy, driver=SelfLandingLift).hovering()
    rig.tamper = reports(heard=rig.clock.now, landing=False, obeying=True)
    rig.wait(0.2)
    rig.land()
    assert rig.loop.fault.name == "link_lost" and set(rig.driver.requests) == {"arm", "land"}


@pytest.mark.parametrize("driver", [Lift, SelfLandingLift])
@pytest.mark.parametrize("landing", [False, True])
def test_the_pilots_switch_wins_for_good(policy, driver, landing):
    rig = FlightRig(policy, driver=driver).hovering()
    if landing:
        rig.loop.stop()
        rig.tick(5)
    before, rig.driver.mode = (len(rig.sent), len(rig.driver.requests)), "POSCTL"
    assert str(rig.tick()[0].fault) == "pilot_override: the pilot or a failsafe has the vehicle, in POSCTL"
    rig.loop.kill()
    rig.tick(5)
    assert rig.loop.reset().success and rig.ready().loop.start().message.startswith("airborne")
    rig.loop.close()
    assert (len(rig.sent), len(rig.driver.requests)) == before and rig.driver.armed


def test_a_vehicle_that_disarms_in_the_air_is_not_armed_again(policy):
    rig = FlightRig(policy).hovering()
    before, rig.driver.armed = len(rig.sent), False
    assert str(rig.land()[0].fault) == "vehicle_fault: the vehicle has disarmed"
    assert len(rig.sent) == before and rig.driver.requests.count("arm") == 1


@pytest.mark.parametrize("driver", [Lift, SelfLandingLift])
def test_only_a_kill_cuts_the_rotors_in_the_air(policy, driver):
    rig = FlightRig(policy, driver=driver).hovering()
    for _ in range(5):
        rig.loop.estop()
        rig.tick()
    assert rig.driver.armed
    rig.loop.kill()
    assert rig.tick()[0].command is None and not rig.driver.armed and rig.driver.cut_at > 0.4


def test_closing_waits_for_the_landing(policy):
    rig = FlightRig(policy).hovering()
    with pytest.raises(KeyError), rig.loop:
        raise KeyError("lost")
    assert rig.loop.fault.name == "exception" and rig.driver.cut_at == 0 and not rig.driver.armed


def test_a_driver_that_cannot_be_read_any_more_still_gets_a_descent(policy):
    rig = FlightRig(policy).hovering(3)
    rig.tamper = lambda reading: 1 / 0
    with pytest.raises(ZeroDivisionError), rig.loop:
        rig.tick()
    assert rig.sent[-1].thrust == pytest.approx(0.9 * WEIGHT, rel=0.01)
    assert rig.driver.cut_at == 0 and not rig.driver.armed


def test_motion_capture_is_forwarded_once_and_needed_throughout(policy):
    def watched(seconds, shift=0.0, frame=""):
        for _ in range(round(seconds / rig.loop.period)):
            rig.loop.see_pose((shift, 0, rig.driver.height), LEVEL, frame)
            rig.tick()

    rig = FlightRig(policy, flight_profile(position="mocap"))
    watched(0.2, frame="vicon")
    assert "no motion-capture pose has arrived (mocap_pose is in the frame 'vicon'" in rig.loop.start().message
    assert "no rotation" in rig.loop.see_pose((0, 0, 0), (0, 0, 0, 0)).message
    watched(0.2, shift=0.5)
    assert "0.50 m from where motion capture sees the vehicle" in rig.loop.start().message
    rig.tick(3)
    assert rig.driver.poses == [(0.5, 0, 0, *LEVEL)] * 10
    watched(0.2)
    assert rig.loop.start().success
    watched(2)
    assert rig.loop.state is State.RUNNING
    assert str(rig.wait(0.32)[-1].fault).startswith("estimate_lost: no motion-capture pose for 0.3")


def test_a_dry_run_infers_and_never_arms(policy):
    rig = FlightRig(policy, dry_run=True).hovering()
    assert rig.tick()[0].command.thrust > WEIGHT
    rig.loop.estop()
    rig.tick()
    rig.loop.close()
    assert not rig.sent and not rig.driver.requests
