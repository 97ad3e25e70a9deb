"""One writer at a time in a run folder or a data set."""

import fcntl
import os
from pathlib import Path

from robotrl.errors import InputError


def claim(folder: Path, rival: str) -> int:
    """A descriptor that keeps other writers out until it is closed, or its process dies.

    `rival` begins the refusal, which ends with the folder.
    """
    try:
        folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY)
    except OSError as error:
        raise InputError(f"cannot write {folder}: {error.strerror}") from error
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError as error:
        os.close(descriptor)
        raise InputError(f"{rival} {folder}") from error
    except OSError:  # some network disks have no locks
        pass
    return descriptor
