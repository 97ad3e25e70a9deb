"""`neighbors` and `obstacles`, as wheeled robots and drones are told of them."""

import importlib.util
import math

import numpy as np
import onnx
import pytest

from robotrl.drivers.nearby import open_surroundings
from robotrl.errors import InputError
from robotrl.runtime.driver import Setup
from robotrl.runtime.mobility import Nearby
from robotrl.runtime.policy import Policy
from robotrl.runtime.profile import Flight, Profile
from robotrl.runtime.step import State
from robotrl.runtime.surroundings import Surroundings
from tests.support.flight_rigs import Lift
from tests.support.policies import write_drone_policy
from tests.support.rigs import Rig
from tests.support.wheeled import Cart, write_wheeled_policy

STILL = (0, 0, 0)


def write_swarm_policy(path, width=7):
    model = onnx.load(str(write_drone_policy(path)))
    model.graph.input.append(
        onnx.helper.make_tensor_value_info("neighbors", onnx.TensorProto.FLOAT, ["batch", 2, width])
    )
    onnx.save(model, str(path))
    return path


def among(policy, profile, driver):
    """A rig, and what tells it of its surroundings."""
    setup = Setup.for_policy(Policy(policy), profile, lambda: rig.clock())
    surroundings = Surroundings(setup)
    rig = Rig(policy, profile, driver, senses=[surroundings])
    return rig, surroundings


def drone(tmp_path, origin=(0.0, 0.0), **nearby):
    flight = Flight(hover_throttle=0.5, converge_time=0, origin=origin)
    return among(
        write_swarm_policy(tmp_path / "policy.onnx"), Profile("lift", flight=flight, nearby=Nearby(**nearby)), Lift
    )


def test_the_nearest_are_given_from_where_the_journey_began_and_a_silent_person_is_forgotten(tmp_path):
    rig, surroundings = among(write_wheeled_policy(tmp_path / "policy.onnx", neighbors=True), Profile("cart"), Cart)
    rig.driver.pose[:] = 4e6, 0, 0
    for name, y in (("far", 3), ("near", -1), ("tall", 2)):
        surroundings.see_neighbor(name, (4e6 + 0.125, y, 9 * (name == "tall")), (0, 0.5, 0))
    surroundings.see_obstacles([(4e6, 2, 0.1), (4e6, 3, 2.5), (4e6, 4, 0.1)])
    rig.loop.set_goal((4e6 + 5, 0, 0))
    rig.running()
    fed = rig.policy.bind()
    assert np.allclose(fed["neighbors"][0], [(0.125, -0.9, 0, 0, 0.5, 0, 1), (0.125, 2.1, 0, 0, 0.5, 0, 1)])
    assert np.allclose(fed["obstacles"][0], [(0, 3, 2.5, 1), (0, 2, 0.1, 1)])
    rig.tick(3)
    assert rig.loop.state is State.RUNNING and not fed["neighbors"].any()


@pytest.mark.parametrize("height", [1.0, 0.02])
def test_a_drone_lands_for_a_neighbour_that_falls_silent_in_the_air_only(tmp_path, height):
    rig, surroundings = drone(tmp_path)
    rig.running()
    surroundings.see_neighbor("drone_2", (1, 0, height), STILL)
    assert rig.tick(24)[-1].signals["neighbors"].tolist() == [[1, 0, height, 0, 0, 0, 1], [0] * 7]
    rig.tick(2)
    if height < 0.2:
        assert rig.loop.state is State.RUNNING
        return
    assert rig.loop.fault.name == "stale_signal" and "'drone_2' has fallen silent in the air" in rig.loop.fault.detail
    rig.tick(300)
    assert not rig.loop.airborne and rig.loop.reset().success and not rig.loop.start().success
    rig.tick(500)
    assert rig.loop.start().success


def test_a_start_waits_for_the_expected_neighbours_in_a_shared_frame(tmp_path):
    rig, surroundings = drone(tmp_path, origin=(1.0, -0.5), expected=1)
    assert "0 of the 1 expected neighbours" in rig.loop.start().message
    surroundings.see_neighbor("drone_2", (1, -0.5, 0), STILL)
    assert "give each its flight.origin" in rig.loop.start().message
    surroundings.see_neighbor("drone_2", STILL, STILL)
    assert rig.loop.start().success and rig.tick()[0].signals["base_pos"].tolist() == [1, -0.5, 0]


def test_a_neighbour_at_nan_is_named(tmp_path):
    rig, surroundings = drone(tmp_path)
    rig.running()
    surroundings.see_neighbor("drone_2", (math.nan, 0, 1), STILL)
    assert "'drone_2' must be 6 finite numbers" in rig.tick()[0].fault.detail


def test_obstacles_are_withheld_only_until_all_are_known_again(tmp_path):
    rig, surroundings = among(write_wheeled_policy(tmp_path / "policy.onnx", neighbors=True), Profile("cart"), Cart)
    surroundings.doubt("obstacles", "one cannot be placed")
    assert "one cannot be placed" in rig.loop.start().message
    surroundings.see_obstacles([])
    assert rig.loop.start().success


def test_rows_of_another_width_are_refused(tmp_path):
    with pytest.raises(InputError, match="neighbors should have rows of 7"):
        Policy(write_swarm_policy(tmp_path / "policy.onnx", width=6))


def test_a_real_drone_is_not_flown_blind_for_want_of_ros(tmp_path, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    policy = Policy(write_swarm_policy(tmp_path / "policy.onnx"))
    with (
        pytest.raises(InputError, match="reads neighbors"),
        open_surroundings(Setup.for_policy(policy, Profile("crazyflie"))),
    ):
        pass
    with open_surroundings(Setup.for_policy(policy, Profile("crazyflie", nearby=Nearby("driver")))) as senses:
        assert len(senses) == 1
