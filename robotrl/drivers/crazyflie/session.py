"""cflib on a thread of its own, since connecting takes seconds and a send can block for two."""

import logging
import math
import re
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import cflib.crtp
from cflib.crazyflie import Crazyflie
from cflib.crazyflie.log import LogConfig

from robotrl.errors import InputError
from robotrl.runtime.driver import Clock

Send = Callable[[Crazyflie], None]

LINKS = {
    r"radio://\w+/\d{1,3}/(250K|1M|2M)(/[0-9A-Fa-f]{1,10})?(\?.+)?": cflib.crtp.RadioDriver,
    r"usb://\d+": cflib.crtp.UsbDriver,
    r"udp://[\w.-]+:\d{1,5}": cflib.crtp.UdpDriver,
}
OLDEST_PROTOCOL = 12  # has the supervisor's port, and the setpoint that says itself that it holds rates
STATE = (
    *(f"stateEstimateZ.{name}" for name in ("x", "y", "z", "vx", "vy", "vz")),
    *(f"stateEstimateZ.{name}" for name in ("quat", "rateRoll", "ratePitch", "rateYaw")),
    "supervisor.info",
)
HEALTH = ("kalman.varPX", "kalman.varPY", "kalman.varZ", "pm.vbat")
PERIODS_MS = {STATE: 10, HEALTH: 100}
RETRY_S = 0.5
SILENCE_S = 3.0  # then it connects afresh: the vehicle may have restarted, which ends its logs

logging.getLogger("cflib").addHandler(logging.NullHandler())  # its failures are reported as `problem`


class Log(NamedTuple):
    arrived: float = -math.inf
    values: dict[str, Any] | None = None


class Session:
    """Connects to one address, again and again if need be. It never scans."""

    def __init__(self, uri: str, clock: Clock) -> None:
        link = next((link for pattern, link in LINKS.items() if re.fullmatch(pattern, uri)), None)
        if link is None:
            raise InputError(f"uri must be like radio://0/80/2M/E7E7E7E7E7, usb://0 or udp://HOST:PORT, not {uri!r}")
        if link not in cflib.crtp.CLASSES:
            cflib.crtp.CLASSES.append(link)
        self._uri, self._clock = uri, clock
        self.logs = dict.fromkeys(PERIODS_MS, Log())
        self.parameters: dict[str, str] = {}
        self.problem = self._silence = f"no Crazyflie answers at {uri}"
        self._outbox: dict[str, Send] = {}
        self._changed = threading.Condition()
        self._closing, self._closed, self._heard = threading.Event(), threading.Event(), threading.Event()
        threading.Thread(target=self._run, name="crazyflie", daemon=True).start()

    def post(self, topic: str, send: Send) -> None:
        """Takes the place of an unsent one on the same topic, so a slow link carries no backlog."""
        with self._changed:
            self._outbox[topic] = send
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closing.set()
            self._changed.notify()
        self._closed.wait(SILENCE_S)

    def _run(self) -> None:
        while not self._closed.is_set():
            crazyflie = Crazyflie()
            try:
                self._serve(crazyflie)
            except Exception as error:  # cflib raises plain Exception, and this thread must outlive it
                self.problem = f"the Crazyflie at {self._uri}: {error}"
            # Closed by hand, as `close_link` would first send zero thrust, whoever is flying.
            link, crazyflie.link = crazyflie.link, None
            if link is not None:
                link.close()
            if self._closing.is_set():
                self._closed.set()
            crazyflie.close_link()
            if self._closing.wait(RETRY_S):
                self._closed.set()

    def _serve(self, crazyflie: Crazyflie) -> None:
        connected, lost = threading.Event(), threading.Event()

        def lose(_: str, reason: str) -> None:
            self.problem = f"{self._silence}: {reason.splitlines()[0]}"
            lost.set()

        crazyflie.fully_connected.add_callback(lambda _: connected.set())
        crazyflie.connection_failed.add_callback(lose)
        crazyflie.connection_lost.add_callback(lose)
        crazyflie.packet_received.add_callback(lambda _: self._heard.set())
        crazyflie.param.add_update_callback(cb=self.parameters.__setitem__)
        # Its pings take air time, and stopping them from a failed send would deadlock cflib.
        crazyflie.connected.add_callback(lambda _: crazyflie.link_statistics.stop())
        crazyflie.open_link(self._uri)

        logging_started, heard_at = False, self._clock()
        while not lost.is_set() and self._clock() - heard_at < SILENCE_S:
            with self._changed:
                self._changed.wait_for(lambda: self._outbox or self._closing.is_set(), 0.05)
                sends, self._outbox, closing = list(self._outbox.values()), {}, self._closing.is_set()
            if logging_started:
                for send in sends:
                    send(crazyflie)
            if closing:
                return
            if connected.is_set() and not logging_started:
                self._start_logs(crazyflie)
                logging_started, self.problem = True, self._silence
            if self._heard.is_set() or sends:  # unheard, it may still hear us, and be flying on what we send
                self._heard.clear()
                heard_at = self._clock()

    def _start_logs(self, crazyflie: Crazyflie) -> None:
        if (version := crazyflie.platform.get_protocol_version()) < OLDEST_PROTOCOL:
            raise InputError(f"its firmware speaks protocol {version}, and {OLDEST_PROTOCOL} is needed: update it")
        for names, period in PERIODS_MS.items():
            config = LogConfig(names[0], period)
            for name in names:
                config.add_variable(name)
            config.data_received_cb.add_callback(lambda _, values, __, names=names: self._keep(names, values))
            crazyflie.log.add_config(config)
            config.start()

    def _keep(self, names: tuple[str, ...], values: dict[str, Any]) -> None:
        self.logs[names] = Log(self._clock(), values)
