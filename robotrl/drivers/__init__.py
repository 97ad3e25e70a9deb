"""One robot protocol a file. Drivers are found by the entry-point group `robotrl.drivers`."""

from importlib.metadata import entry_points

from robotrl.errors import InputError, unknown
from robotrl.runtime.driver import Driver, Link, Setup

GROUP = "robotrl.drivers"


def find_driver(name: str) -> type[Link]:
    known = {entry.name: entry for entry in entry_points(group=GROUP)}
    if name not in known:
        raise unknown("driver", name, known)
    try:
        return known[name].load()
    except ModuleNotFoundError as error:
        raise InputError(f"the driver {name!r} needs the package {error.name}, which is not installed here") from error


def open_driver(setup: Setup) -> Link:
    """Connect, read-only, through the driver that the profile names."""
    setup.profile.require_connection()
    name, flies = setup.profile.driver, setup.multirotor is not None
    kind = find_driver(name)
    if flies and issubclass(kind, Driver):
        kind = kind.flight_driver or kind
    if flies == issubclass(kind, Driver):
        has, wants = ("joints", "a multirotor") if flies else ("a multirotor", "joints")
        raise InputError(f"the driver {name!r} commands {has}, and the policy is for {wants}")
    return kind(setup)
