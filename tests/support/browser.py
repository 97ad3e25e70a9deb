"""A headless Chromium that can reach only loopback, driven through its DevTools protocol."""

import base64
import contextlib
import functools
import http.server
import io
import itertools
import json
import os
import shutil
import signal
import subprocess
import threading

import numpy as np
import pytest
from PIL import Image
from websockets.sync.client import connect

from tests.support.waiting import wait_until

NAMES = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
PROGRAM = next(filter(None, map(shutil.which, NAMES)), None)
FLAGS = (
    *("--headless", "--no-first-run", "--remote-debugging-port=0", "--disable-dev-shm-usage"),
    *("--use-angle=swiftshader", "--enable-unsafe-swiftshader"),  # WebGL without a GPU
    *("--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"),
    *("--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
)
PATIENCE = 300  # seconds

needs_browser = pytest.mark.skipif(PROGRAM is None, reason="no Chromium or Chrome is on PATH")


def until(condition, what):
    return wait_until(condition, what, PATIENCE, pause=0.05)


class Tab:
    """`errors` are the scripts' uncaught exceptions, and `requests` all the addresses that pages have asked for."""

    def __init__(self, socket):
        self.errors, self.requests, self._socket, self._ids, self._session = [], [], socket, itertools.count(), {}
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        self.call("Runtime.enable")
        self.call("Network.enable")

    def call(self, method, **params):
        self._socket.send(
            json.dumps({"id": (own := next(self._ids)), "method": method, "params": params} | self._session)
        )
        while (message := json.loads(self._socket.recv(PATIENCE))).get("id") != own:
            if message.get("method") == "Runtime.exceptionThrown":
                self.errors.append(message["params"]["exceptionDetails"])
            elif message.get("method") == "Network.requestWillBeSent":
                self.requests.append(message["params"]["request"]["url"])
        assert "result" in message, message
        return message["result"]

    def open(self, url, width, height):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)
        assert "errorText" not in (answer := self.call("Page.navigate", url=url)), answer
        self.wait(f"location.href.startsWith({json.dumps(url)}) && document.readyState == 'complete'")

    def value(self, script):
        answer = self.call("Runtime.evaluate", expression=script, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def wait(self, script):
        return until(lambda: self.value(script), script)

    def press(self, key):
        for kind in ("keyDown", "keyUp"):
            self.call("Input.dispatchKeyEvent", type=kind, key=key, code=key)

    def screenshot(self):
        encoded = self.call("Page.captureScreenshot")["data"]
        return np.asarray(Image.open(io.BytesIO(base64.b64decode(encoded))).convert("RGB"))


@contextlib.contextmanager
def browser_tab(profile):
    as_root = ["--no-sandbox"] * (os.geteuid() == 0)  # Chromium refuses to start otherwise
    line = [PROGRAM, *FLAGS, *as_root, f"--user-data-dir={profile}", "about:blank"]
    process, note = subprocess.Popen(line, start_new_session=True), profile / "DevToolsActivePort"

    def address():
        assert process.poll() is None, "the browser has ended"
        words = note.read_text().split() if note.exists() else []
        return len(words) == 2 and "ws://127.0.0.1:{}{}".format(*words)

    try:
        url = until(address, "the browser")
        with connect(url, proxy=None, max_size=None, open_timeout=PATIENCE, ping_interval=None) as socket:
            yield Tab(socket)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextlib.contextmanager
def served(folder):
    """Gives the address of that folder's files."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
