import time


def wait_until(condition, what="the condition holds", timeout=60, pause=0.01, meanwhile=lambda: None):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting until {what}"
        meanwhile()
        time.sleep(pause)
    return result
