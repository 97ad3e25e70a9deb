"""The signals that end a controller, and the processes that outlast it: its watchdog and its log's writer."""

import os
import signal
import subprocess
import sys
from typing import Any

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def start_detached(module: str, *arguments: str, **options: Any) -> subprocess.Popen[bytes]:
    """It imports what we can, and is out of reach of Ctrl-C, Ctrl-Z and a closing terminal. Its input is a pipe."""
    return subprocess.Popen(
        [sys.executable, "-m", module, *arguments],
        stdin=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        start_new_session=True,
        **options,
    )


def ignore_stop_signals() -> None:
    """For a detached process, which leaves when its input ends. A service manager signals every process at once."""
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
