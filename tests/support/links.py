"""A flight driver and its simulated vehicle, over real loopback UDP but in lockstep."""

import contextlib
import dataclasses
import threading

import numpy as np

from robotrl.assess.airframe import Airframe
from robotrl.assess.crazyflie.vehicle import SimulatedCrazyflie
from robotrl.runtime.driver import FLIGHT_SIGNALS, Setup
from robotrl.runtime.flight_driver import RateCommand
from robotrl.runtime.loop import ManualClock
from robotrl.runtime.manifest import Multirotor
from robotrl.runtime.profile import Flight, Profile
from tests.support.waiting import wait_until

# Hovers at half throttle.
QUAD = Multirotor(2.0, (0.02, 0.02, 0.04), ((0.2, 0.2, 0),) * 4, (0.01,) * 4, (9.81,) * 4)
IDLE = RateCommand(np.zeros(3), 0.0, 0.0)
PATIENCE_S = 30
# The robot and its profile, the shipped policy, and what else the connection needs.
LINKS = {
    "crazyflie": ("crazyflie", "crazyflie-track-rates", {}),
    "px4": ("x500", "x500-track", {}),
    "ardupilot": ("x500", "x500-track", {"autopilot": "ardupilot"}),
}


class Statue:
    """A body that stays as the test poses it, and keeps its last command. It needs no simulator."""

    def __init__(self):
        self.base_pos, self.base_vel, self.base_gyro = np.zeros((3, 3))
        self.base_quat, self.commanded = np.array([1.0, 0, 0, 0]), IDLE

    def command(self, command):
        self.commanded = command

    def step(self, seconds):
        pass


def simulated_vehicle(link, airframe, **options):
    if link == "crazyflie":
        return SimulatedCrazyflie(airframe, **options)
    from robotrl.assess.mavlink.autopilots import AUTOPILOTS

    return AUTOPILOTS[link](airframe, **options)


def rates(x=0.0, y=0.0, z=0.0, throttle=0.5):
    return RateCommand(np.array([x, y, z]), 2 * QUAD.weight * throttle, throttle)


def until(condition, meanwhile=lambda: None):
    wait_until(condition, timeout=PATIENCE_S, pause=0.0002, meanwhile=meanwhile)


class Wire:
    """Joins a driver to a vehicle. `heard` is every datagram that reached the vehicle."""

    def __init__(self, driver, vehicle):
        self.driver, self.vehicle, self.clock, self.heard = driver, vehicle, driver.setup.clock, []
        self.period, self.body = 1 / driver.setup.control_hz, vehicle.airframe.body
        self._session = getattr(driver, "_session", None)
        receive = vehicle.radio.receive

        def overhear():
            datagrams = receive()
            self.heard += datagrams
            return datagrams

        vehicle.radio.receive = overhear

    def close(self):
        closing = threading.Thread(target=self.driver.close)
        closing.start()
        self.vehicle.radio.speaks = True
        # cflib's receiver notices the close only with its next packet, or a second later.
        until(lambda: not closing.is_alive(), lambda: self.vehicle.radio.write(b"\xf3"))

    def connect(self):
        def meanwhile():
            self.clock.advance(0 if self._session else self.period)
            self.vehicle.step(self.period)

        until(lambda: (reading := self.driver.read()).vehicle and len(reading.signals) == 4, meanwhile)
        return self

    def advance(self):
        """What the driver has sent arrives, one period passes, and what the vehicle has sent arrives."""
        if self._session:  # cflib's threads do not follow our clock
            sent = threading.Event()
            self._session.post("marker", lambda _: sent.set())
            assert sent.wait(PATIENCE_S)
        self.clock.advance(self.period)
        self.vehicle.step(self.period)
        if self._session and self.vehicle.radio.speaks:
            until(lambda: next(iter(self._session.logs.values())).arrived == self.clock())

    def run(self, seconds, action=lambda: None):
        for _ in range(max(round(seconds / self.period), 1)):
            action()
            self.advance()
            reading = self.driver.read()
        return reading

    def send(self, command, seconds=0.0):
        return self.run(seconds, lambda: self.driver.write(command))

    def arm(self):
        """The vehicle's report, once it obeys or has refused."""
        self.driver.arm()
        for _ in range(round(5 / self.period)):
            vehicle = self.send(IDLE).vehicle
            if vehicle.obeying or vehicle.refusal:
                return vehicle
        raise AssertionError(f"neither armed nor refused: {vehicle}")


def bare_setup(name, hover_throttle=0.5, **connection):
    profile = Profile(name, connection=connection, flight=Flight(hover_throttle=hover_throttle))
    return Setup(profile, "quad", (), FLIGHT_SIGNALS, 50.0, ManualClock(0.0), multirotor=QUAD)


@contextlib.contextmanager
def wired_statue(driver_class, setup, vehicle_class, mocap=False, **options):
    with contextlib.closing(vehicle_class(Airframe(Statue(), QUAD, mocap), **options)) as vehicle:
        profile = dataclasses.replace(setup.profile, connection=setup.profile.connection | vehicle.connection)
        with contextlib.closing(Wire(driver_class(dataclasses.replace(setup, profile=profile)), vehicle)) as wire:
            yield wire
