import errno
import fcntl

import pytest

from robotrl.errors import InputError
from robotrl.learn.runs import RunFolder


def test_a_run_has_one_trainer_until_that_lets_go(tmp_path):
    run = RunFolder(tmp_path / "run")
    for _ in range(2):
        with run.locked(), pytest.raises(InputError, match="another process is training in"), run.locked():
            pass


def test_a_run_may_be_on_a_disk_without_locks(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", refuse)
    with RunFolder(tmp_path / "run").locked():
        assert (tmp_path / "run").is_dir()
