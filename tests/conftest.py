import os
import signal
from pathlib import Path

import pytest

import robotrl.runtime  # noqa: F401  (turns off onnxruntime's telemetry before any test loads it)

ROOT = Path(__file__).parent.parent
ALLOWED_SKIPS = ("needs a GPU", "launch_ros", "the makers' models are absent")
REAL_TIME = (
    *("ros/", "runtime/", "drivers/", "commands/test_run", "commands/test_calibrate"),
    *("assess/test_simulated_", "assess/test_linked_", "assess/test_mavsdk_", "assess/test_feetech_"),
)
LONGEST = ("commands/test_train.py", "engines/", "commands/test_eval.py", "commands/test_check.py")

# A background job ignores SIGINT, and the processes that tests start and interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The longest files go first, so that no worker is left to finish one alone."""
    for item in items:
        if item.nodeid.removeprefix("tests/").startswith(REAL_TIME):
            item.add_marker("realtime")
    items.sort(key=lambda item: not item.nodeid.removeprefix("tests/").startswith(LONGEST))


def pytest_sessionfinish(session):
    """CI installs everything else, so there any other skip is a hole in the tests."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    skips = [f"{report.nodeid}: {report.longrepr[2]}" for report in reporter.stats.get("skipped", [])]
    holes = [skip for skip in skips if not any(reason in skip.partition("Skipped")[2] for reason in ALLOWED_SKIPS)]
    if holes and os.environ.get("ROBOTRL_NO_SKIPS"):
        reporter.write_line("\n".join(["", "Skipped, though CI should have what they need:", *holes]))
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session")
def shared():
    """Reference data that is not ours to ship: the makers' models, in `robots/`."""
    folder = Path(os.environ.get("ROBOTRL_SHARED", ROOT.parent / "shared"))
    if not (folder / "robots").is_dir():
        pytest.skip("the makers' models are absent: set ROBOTRL_SHARED to the folder that holds robots/")
    return folder


@pytest.fixture(scope="session")
def makers_go2(shared):
    return shared / "robots" / "go2" / "go2.xml"


@pytest.fixture(scope="session")
def go2():
    from robotrl.robots.description import load_robot

    return load_robot("go2")


@pytest.fixture(scope="session")
def so101():
    from robotrl.robots.description import load_robot

    return load_robot("so101")
