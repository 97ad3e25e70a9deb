"""The control loop: read, judge, infer, write, at a fixed rate."""

import contextlib
import gc
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from time import perf_counter

from robotrl.errors import InputError
from robotrl.runtime.driver import Driver, Link, Operator, Reading
from robotrl.runtime.flight.supervisor import FlightSupervisor
from robotrl.runtime.flight_driver import FlightDriver
from robotrl.runtime.goal import Goal
from robotrl.runtime.places import Numbers
from robotrl.runtime.policy import Policy
from robotrl.runtime.processes import STOP_SIGNALS
from robotrl.runtime.senses import Sense, Senses
from robotrl.runtime.signals import Array
from robotrl.runtime.steering import Steering
from robotrl.runtime.step import Command, Fault, Reply, State, Step
from robotrl.runtime.supervision import MOVING, Supervision
from robotrl.runtime.supervisor import Supervisor
from robotrl.runtime.timing import ManualClock, Timing, beats
from robotrl.runtime.watchdog import Watchdog
from robotrl.runtime.wheeled.supervisor import WheeledSupervisor
from robotrl.runtime.wheeled_driver import WheeledDriver

__all__ = ["ControlLoop", "ManualClock"]

STOPPED_CLOCK_SECONDS = 1.0


class ControlLoop:
    """Owns `driver` and `senses`, and closes them. One thread calls `tick` or `run`; any may make requests.

    `dry_run` reads and infers, but never commands. `remote` allows a driver that is not on the robot. With
    `hold_to_run`, the robot moves only while the operator holds that button. Each hook is called with every `Step`
    on the loop's thread, so it must do no more than queue it.
    """

    def __init__(
        self,
        policy: Policy,
        driver: Link,
        *,
        dry_run: bool = False,
        remote: bool = False,
        hold_to_run: bool = False,
        hooks: Sequence[Callable[[Step], object]] = (),
        senses: Sequence[Sense] = (),
    ) -> None:
        self.policy, self.driver, self.hooks = policy, driver, list(hooks)
        self.period = 1 / policy.manifest.control_hz
        self.timing = Timing()
        self.last: Step | None = None
        self.arrived: dict[str, float] = {}  # when each signal of the last step came
        self.interrupted: str | None = None
        self._dry_run, self._hold_to_run = dry_run, hold_to_run
        self._clock, self._limits = driver.setup.clock, driver.setup.profile.limits
        self._lock, self._taking_control = threading.RLock(), threading.Lock()
        self._in_control, self._closing, self._closed = dry_run, False, False
        self.halts = 0  # counts `stop` and `estop`, which also cancel a start that is still on its way
        self._ticked_at = self._clock()
        self._buttons: Operator | None = None
        self._senses = Senses(policy, driver, senses)
        try:
            if not (driver.on_robot or remote or dry_run):
                raise InputError(
                    "this is not known to be the robot's own computer, and nothing here can stop the robot once the "
                    "link is lost: run on the robot, or accept that with --remote"
                )
            self._steering = Steering(policy, self._limits.command_timeout)
            self._supervisor = supervisor = _supervisor_for(policy, driver, dry_run)
            watched = driver.keeps_last_command and not dry_run
            self.watchdog = Watchdog(driver, supervisor.rescue, len(supervisor.memo)) if watched else None
        except BaseException:
            with contextlib.closing(self._senses):
                driver.close()
            raise

    def __enter__(self) -> "ControlLoop":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.close(error)

    @property
    def state(self) -> State:
        return self._supervisor.state

    @property
    def fault(self) -> Fault | None:
        """The latched fault; when idle, what would refuse a `start`."""
        return self._supervisor.fault

    @property
    def goal(self) -> Goal:
        return self._supervisor.goal

    @property
    def activity(self) -> str:
        """Of a wheeled robot that runs: waiting for a goal, driving, held back by something, or arrived."""
        return self._supervisor.activity

    @property
    def airborne(self) -> bool:
        """A flight has begun and has not ended. A fault does not end one: its landing does."""
        return self._supervisor.airborne

    def tick(self, lateness: float = 0.0) -> Step:
        """One control step. An exception in it sends the safe stop before it is raised."""
        supervisor = self._supervisor
        with self._lock:
            if self._closed:  # by another thread
                return Step(self._clock(), self.state, self.fault, {}, None, lateness, 0.0, 0.0)
            try:
                began = perf_counter()
                reading, now = self._read()
                fault = self._judge(reading, now)
                fault = self._judge_gap(now) or fault
                operator = self._obey(reading.operator, now, ready=fault is None)
                command = supervisor.step(fault, self._steering.velocity(now, operator))
                if (taken := self._clock() - now) > self._limits.max_lateness and supervisor.state in MOVING:
                    command = self._overrule(Fault("deadline", f"a command took {taken:.3g} s to compute"))
                self._send(command)
                times = lateness, perf_counter() - began, supervisor.inference
                step = Step(now, self.state, self.fault, supervisor.signals, command, *times, reading.frames)
                self.last, self.arrived = step, reading.arrived
                self.timing.add(*times)
                for hook in self.hooks:
                    hook(step)
            except BaseException as error:
                self._stop_now(_fault_of(error))
                raise
        return step

    def run(self, until: Callable[[], bool] = lambda: False, sleep: Callable[[float], object] = time.sleep) -> None:
        """Tick at the policy's rate until `until()`, an interrupt or `close`."""

        def finished() -> bool:
            return self._closing or self.interrupted is not None or until()

        gc.freeze()  # a full collection of all that was imported would take several control periods
        try:
            for lateness in beats(self.period, self._clock, sleep, finished):
                self.tick(lateness)
            if self.interrupted is not None:
                self.tick()
        finally:
            gc.unfreeze()

    def start(self) -> Reply:
        """Refused, never queued, unless all is well now. The first one takes control, which may take seconds."""
        with self._lock:
            if self._closing:
                return Reply(False, "the control loop is closed")
            halts, (reading, now) = self.halts, self._read()
            fault = self._judge(reading, now)
            if self._in_control:
                if (reply := self._supervisor.start(fault)).success:
                    self._ticked_at = now
                return reply
            # The other publisher may be the built-in controller, which taking control releases.
            if refusal := self._supervisor.refuse_start(None if fault and fault.name == "second_publisher" else fault):
                return refusal
            if not self._taking_control.acquire(blocking=False):
                return Reply(False, "already taking control")
        try:
            self.driver.take_control()
            if self.watchdog is not None:
                self.watchdog.await_robot()
            self._in_control = True
        except InputError as error:
            with self._lock:
                self._supervisor.trip(Fault("exception", f"could not take control: {error}"))
            return Reply(False, str(error))
        finally:
            self._taking_control.release()
        with self._lock:
            return self.start() if halts == self.halts else Reply(False, "stopped while taking control")

    def stop(self, confirms: bool = True) -> Reply:
        """A robot that stands waiting for its hoist goes soft only if the request `confirms` that the rope is taut."""
        with self._lock:
            self.halts += 1
            if self.state is State.STANDING and not confirms:
                return Reply(True, self.state.value)
            return self._supervisor.stop()

    def estop(self) -> Reply:
        with self._lock:
            self.halts += 1
            self._supervisor.trip(Fault("estop", "an emergency stop was requested"))
            return Reply(True, str(self.fault))

    def kill(self) -> Reply:
        """Stop a drone's rotors, even in the air. For any other robot it is `estop`."""
        with self._lock:
            self.halts += 1
            self._supervisor.kill()
            return Reply(True, str(self.fault))

    def reset(self) -> Reply:
        with self._lock:
            return self._supervisor.reset()

    def steer(self, velocity: Sequence[float] | Array) -> Reply:
        """Forward, left, yaw rate. It falls to zero after the profile's `command_timeout`, so repeat it."""
        usable = self._steering.ask(velocity, self._clock())
        return Reply(usable, "" if usable else "a velocity command is three finite numbers; it is now zero")

    def set_goal(self, position: Numbers, frame: str = "") -> Reply:
        """It lasts until the next. One that is refused is the fault `invalid_goal`. `frame` is ROS's frame_id."""
        with self._lock:
            return self.goal.set_position(position, frame, self._clock())

    def set_goal_velocity(self, velocity: Numbers, frame: str = "") -> Reply:
        """It falls to zero after the profile's `command_timeout`, so repeat it."""
        with self._lock:
            return self.goal.set_velocity(velocity, frame, self._clock())

    def see_object(self, position: Numbers, frame: str = "", lasting: bool = False) -> Reply:
        """Unless it is `lasting`, repeat it within the profile's `max_object_age`."""
        with self._lock:
            return self._senses.see_object(position, frame, None if lasting else self._clock())

    def see_pose(self, position: Numbers, quat: Numbers, frame: str = "") -> Reply:
        """A drone's pose from motion capture, for its own estimator. The quaternion is w, x, y, z."""
        with self._lock:
            return self._senses.see_pose(position, quat, frame, self._clock())

    def interrupt(self, cause: str = "a request") -> None:
        """The next tick sends the safe stop, and `run` returns. It takes no lock, so a signal handler may call it."""
        self.interrupted = cause

    @contextlib.contextmanager
    def stopping_on_signals(self) -> Iterator[None]:
        """For the main thread."""
        previous = {
            number: signal.signal(number, lambda caught, _: self.interrupt(signal.Signals(caught).name))
            for number in STOP_SIGNALS
        }
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)

    def close(self, error: BaseException | None = None) -> None:
        """A robot that is still moving gets the safe stop. For a drone, that lasts until it is down."""
        with self._lock:
            if self._closing:
                return
            self._closing = True
            if self.state is not State.IDLE:
                cause = self.interrupted or "the control loop being closed"
                self._stop_now(_fault_of(error) if error else Fault("interrupted", f"by {cause}"))
            self._closed = not self._supervisor.needs_steps
        try:
            self._finish_safe_stop()
        finally:
            with self._lock:
                self._closed = True
            with self._taking_control, contextlib.closing(self._senses), contextlib.closing(self.driver):
                if self.watchdog is not None:
                    self.watchdog.close()

    def _finish_safe_stop(self) -> None:
        """It is paced by real time, since a simulator's clock may have ended with its simulator."""
        manual = self._clock if isinstance(self._clock, ManualClock) else None
        clock, sleep = (manual, manual.advance) if manual else (time.monotonic, time.sleep)
        seen, seen_at = self._clock(), clock()
        for lateness in beats(self.period, clock, sleep, lambda: not self._supervisor.needs_steps):
            if (now := self._clock()) != seen:
                seen, seen_at = now, clock()
            elif clock() - seen_at > STOPPED_CLOCK_SECONDS:
                return
            with contextlib.suppress(Exception):  # a tick that fails still sends a step of the stop
                self.tick(lateness)

    def _read(self) -> tuple[Reading, float]:
        reading, now = self.driver.read(), self._clock()
        return self._senses.added_to(reading, now), now

    def _judge(self, reading: Reading, now: float) -> Fault | None:
        supervisor, operator = self._supervisor, reading.operator
        fault = supervisor.judge(reading, now)
        if self.interrupted is not None:
            supervisor.trip(Fault("interrupted", f"by {self.interrupted}"))
        if operator is not None and operator.estop:
            supervisor.trip(Fault("estop", "the remote's emergency stop was pressed"))
        if self.watchdog is not None:
            fault = self.watchdog.judge() or fault
        if self._hold_to_run and (fault is None or fault.name == "second_publisher"):
            if operator is None or not now - operator.arrived <= self._limits.max_age:
                return Fault("hold_released", "hold-to-run is on, and no remote is heard")
            if not operator.hold:
                return Fault("hold_released", "the hold-to-run button is not held")
        return fault

    def _judge_gap(self, now: float) -> Fault | None:
        gap, self._ticked_at = now - self._ticked_at, now
        if gap < 0:
            return Fault("time_jump", f"the clock went back by {-gap:.3g} s")
        if gap - self.period > self._limits.max_lateness and self.state in MOVING:
            return Fault(
                "deadline", f"a step came {gap - self.period:.3g} s late, beyond {self._limits.max_lateness:g}"
            )
        return None

    def _obey(self, operator: Operator | None, now: float, ready: bool) -> Operator | None:
        """Act on the remote's buttons, and give it back if it is fresh."""
        before = self._buttons
        if operator is None or not abs(now - operator.arrived) <= self._limits.max_age:
            self._buttons = None
            return None
        self._buttons = operator
        if operator.stop:
            self.stop(confirms=before is not None and not before.stop)
        # Only a press that was seen to begin: a button found held when the link comes back starts nothing.
        elif operator.start and before is not None and not before.start:
            if not self._in_control:
                threading.Thread(target=self.start, daemon=True).start()
            elif ready:
                self._supervisor.start(None)
        return operator

    def _send(self, command: Command | None) -> None:
        watchdog = self.watchdog
        if watchdog is not None and command is not None:  # first, so that no command is ever out unwatched
            watchdog.beat(self._supervisor.memo)
        self._supervisor.send(self.driver, None if self._dry_run else command)
        if watchdog is not None and command is None:
            watchdog.disarm()

    def _stop_now(self, fault: Fault) -> None:
        """Outside the rhythm of steps. The watchdog stays armed, so it repeats the stop in case this one fails."""
        command = self._overrule(fault)
        with contextlib.suppress(Exception):
            self._send(command)
        self.last = Step(self._clock(), self.state, self.fault, {}, command, 0.0, 0.0, 0.0)
        for hook in self.hooks:
            with contextlib.suppress(Exception):
                hook(self.last)

    def _overrule(self, fault: Fault) -> Command | None:
        self._supervisor.trip(fault)
        return self._supervisor.step(fault, self._steering.still)


def _supervisor_for(policy: Policy, driver: Link, dry_run: bool) -> Supervision:
    if isinstance(driver, FlightDriver):
        return FlightSupervisor(policy, driver, dry_run)
    if isinstance(driver, WheeledDriver):
        return WheeledSupervisor(policy, driver, dry_run)
    assert isinstance(driver, Driver)
    return Supervisor(policy, driver.setup, driver.sends_gains, dry_run)


def _fault_of(error: BaseException) -> Fault:
    return Fault("exception", f"{type(error).__name__}: {error}")
