"""Xacro. Its expressions are Python, so they are evaluated in another process, within limits."""

import json
import signal
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from xml.etree.ElementTree import Element

from robotrl.errors import InputError
from robotrl.robots.reading.documents import Documents
from robotrl.robots.reading.paths import Finder

MAX_XACRO_SECONDS = 10  # of processor time
MAX_XACRO_WAIT = 120  # by the clock, for a file that never delivers


def is_xacro(root: Element, path: Path) -> bool:
    """A file that does not speak of xacro may have a dollar sign in a name."""
    if any(element.tag.startswith("xacro:") for element in root.iter()):
        return True
    texts = (text for element in root.iter() for text in element.attrib.values())
    declared = "xmlns:xacro" in root.attrib or path.suffix.lower() == ".xacro"
    return declared and any("${" in text or "$(" in text for text in texts)


def expand(path: Path, arguments: Mapping[str, str], finder: Finder) -> Element:
    request = {
        "path": str(path.absolute()),
        "arguments": {name: str(value) for name, value in arguments.items()},
        "package_paths": [str(folder) for folder in finder.package_paths],
        "seconds": MAX_XACRO_SECONDS,
    }
    # Isolated, so that no module is taken from the folder of a robot that someone downloaded.
    start = f"import sys; sys.path[:] = sys.argv[1:]; from {__package__}.macro_worker import main; main()"
    command = [sys.executable, "-I", "-c", start, str(Path(__file__).parents[3]), *filter(None, sys.path)]
    too_long = InputError(f"{path}: its macros take longer than the limit of {MAX_XACRO_SECONDS} s")
    try:
        worker = subprocess.run(
            command, input=json.dumps(request), capture_output=True, text=True, timeout=MAX_XACRO_WAIT
        )
    except subprocess.TimeoutExpired as error:
        raise too_long from error
    if worker.returncode in (-signal.SIGXCPU, -signal.SIGKILL):
        raise too_long
    if worker.returncode:
        raise InputError(f"{path}: xacro failed: {' '.join(worker.stderr.split())[-300:] or worker.returncode}")
    answer = json.loads(worker.stdout)
    if "error" in answer:
        raise InputError(f"{path}: {answer['error']}")
    finder.notices += answer["notices"]
    return Documents().parse(answer["xml"].encode(errors="replace"), Path(f"{path} (expanded)"))
