"""A robotrl command in a process of its own, for the benchmarks that report what a whole command costs."""

import json
import os
import subprocess
import sys
import time
from typing import Any


def timed(*words: object) -> dict[str, Any]:
    """The command's own figures, with its `wall` and `cpu` seconds and its peak `MB`."""
    began, line = time.monotonic(), [sys.executable, "-m", "robotrl", *map(str, words), "--json"]
    with subprocess.Popen(line, stdout=subprocess.PIPE) as child:
        assert child.stdout is not None
        printed, (_, status, used) = child.stdout.read(), os.wait4(child.pid, 0)
    if status:
        sys.exit(f"robotrl {words[0]} failed: {printed.decode()}")
    megabytes = used.ru_maxrss / 1024 ** (2 if sys.platform == "darwin" else 1)
    cost = {"wall": time.monotonic() - began, "cpu": used.ru_utime + used.ru_stime, "MB": megabytes}
    return json.loads(printed) | cost


if __name__ == "__main__":  # for a large caller, since a process's peak memory begins at its parent's
    print(json.dumps(timed(*sys.argv[1:])))
