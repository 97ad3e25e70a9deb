"""One robot protocol a file. Drivers are found by the entry-point group `robotrl.drivers`, or named as a file."""

import dataclasses
import inspect
import shlex
from pathlib import Path
from typing import Any

from robotrl import plugins
from robotrl.errors import InputError, unknown
from robotrl.runtime.driver import Driver, Link, Setup
from robotrl.runtime.flight_driver import FlightDriver
from robotrl.runtime.profile import Profile
from robotrl.runtime.wheeled_driver import WheeledDriver

GROUP = "robotrl.drivers"
LINK: Any = Link  # mypy takes no abstract class for a type
COMMANDED: dict[Any, str] = {Driver: "joints", FlightDriver: "a multirotor", WheeledDriver: "a wheeled base"}

_named: dict[str, type[Link]] = {}  # from the files that the user has named


def with_driver(profile: Profile, named: str | None) -> Profile:
    """With the driver that the user has named in place of its own: `FILE.py`, `FILE.py:Class` or an installed one."""
    if not named:
        return profile
    source, class_name = plugins.split(named)
    if source:
        found = plugins.classes_in(plugins.load(source), LINK, class_name)
        whole = {name: kind for name, kind in found.items() if not inspect.isabstract(kind)} or found
        if not whole:
            raise InputError(f"{source} defines no driver: derive a class from Driver or FlightDriver")
        if len(whole) > 1:
            raise InputError(f"{source} has several drivers: name one, as in {source}:{next(iter(whole))}")
        (_named[named],) = whole.values()
    return dataclasses.replace(profile, driver=named)


def require_known(name: str) -> None:
    """A profile is data, so a file that it names is not run."""
    if name in _named or name in (known := plugins.installed(GROUP)):
        return
    if plugins.is_script(source := plugins.split(name)[0]):
        advice = f"add --driver {shlex.quote(name)}"
        raise InputError(
            f"the profile's driver is the file {Path(source).name}, which runs only if you name it: {advice}"
        )
    raise unknown("driver", name, known)


def find_driver(name: str) -> type[Link]:
    require_known(name)
    kind = _named.get(name) or plugins.load_entry(plugins.installed(GROUP)[name], "driver", LINK)
    if lacking := sorted(kind.__abstractmethods__):
        raise InputError(f"{plugins.place_of(kind)}: {kind.__name__} needs a method {lacking[0]}")
    return kind


def driver_for(setup: Setup) -> type[Link]:
    """The profile's driver, or its counterpart for the policy's kind of robot."""
    wanted = WheeledDriver if setup.drives else FlightDriver if setup.multirotor else Driver
    kind = find_driver(setup.profile.driver)
    if issubclass(kind, Driver) and wanted is not Driver:
        kind = (kind.wheeled_driver if setup.drives else kind.flight_driver) or kind
    if not issubclass(kind, wanted):
        has = next((what for base, what in COMMANDED.items() if issubclass(kind, base)), "no known kind of robot")
        name = setup.profile.driver
        raise InputError(f"the driver {name!r} commands {has}, and the policy is for {COMMANDED[wanted]}")
    return kind


def open_driver(setup: Setup) -> Link:
    """Connect, read-only, through the driver that the profile names."""
    setup.profile.require_connection()
    return driver_for(setup)(setup)
