"""`robotrl list`"""

from dataclasses import dataclass

from robotrl import drivers, plugins
from robotrl.commands import Outcome
from robotrl.engines import ENGINES, choose, missing
from robotrl.robots.description import builtin_robots
from robotrl.runtime.policy import shipped_policies
from robotrl.tasks import TASKS, own


@dataclass(frozen=True)
class ListSettings:
    pass


def list_all(settings: ListSettings | None = None) -> Outcome:
    """Installed tasks and drivers are listed by their entry points, without loading them."""
    names = {
        "robots": list(builtin_robots()),
        "tasks": list({**TASKS, **plugins.installed(own.GROUP)}),
        "policies": list(shipped_policies()),
        "drivers": list(plugins.installed(drivers.GROUP)),
    }
    engines = {
        name: {"usable": False, "reason": problem}
        if (problem := missing(name))
        else {"usable": True, "device": choose(name, None)[1].type}
        for name in ENGINES
    }
    lines = [f"{kind:10}{', '.join(found)}" for kind, found in names.items()]
    for index, (name, engine) in enumerate(engines.items()):
        status = f"usable on the {engine['device']}" if engine["usable"] else engine["reason"]
        lines.append(f"{'' if index else 'engines':10}{name}: {status}")
    return Outcome({**names, "engines": engines}, "\n".join(lines))
