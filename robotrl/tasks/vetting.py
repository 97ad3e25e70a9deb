"""A few steps of a user's task in a few worlds, so that a slip is named where it was made."""

import copy
import functools
import math
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from robotrl.engines.protocol import Pose
from robotrl.errors import InputError
from robotrl.networks.observe import Observer, Term
from robotrl.networks.policy import PolicyModule
from robotrl.plugins import blame, place_of
from robotrl.robots.description import Robot
from robotrl.robots.symmetry import Mirror
from robotrl.runtime.signals import USER_INPUTS
from robotrl.tasks.own import is_own
from robotrl.tasks.task import Task

WORLDS = 11  # unlike the usual sizes, so that a sum along the wrong axis shows
STEPS = 12
EXPLORATION = 0.2
READ_BACK = (Tensor.item, Tensor.tolist, Tensor.numpy, Tensor.__bool__, Tensor.__float__, Tensor.__int__)

_passed: list[tuple[Task, str]] = []


class _FlawError(Exception):
    """In what a method gave."""


class _Exportable(TorchFunctionMode):
    """A value that passes through Python is a constant in the policy file, which would show only after training."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in READ_BACK:
            raise InputError("a part of the policy takes a tensor's value into Python, which cannot be exported")
        return func(*args, **kwargs or {})


def vet(task: Task, robot: Robot) -> None:
    """A built-in task passes at once, and so does one that has passed before."""
    if not is_own(task) or (task, robot.name) in _passed:
        return
    task.require_fit(robot)
    try:
        with torch.no_grad():
            _play(_watched(task, robot), robot)
    except NotImplementedError as error:
        frame = error.__traceback__
        while frame and frame.tb_next:
            frame = frame.tb_next
        if not frame or not hasattr(task, method := frame.tb_frame.f_code.co_name) or _is_users(task, method):
            raise
        raise InputError(f"{place_of(type(task))}: {type(task).__name__} needs a method {method}") from error
    except (TypeError, ValueError, AttributeError, RuntimeError, KeyError, IndexError) as error:
        if blame(error):
            raise
        raise InputError(f"{place_of(type(task))}: robotrl cannot use {type(task).__name__}: {error}") from error
    _passed.append((task, robot.name))


def require_finite(task: Task, figures: Mapping[str, float]) -> None:
    """Of an iteration's figures, for a reward that is not a number only in some rare state."""
    if math.isfinite(figures.get("reward", 0)) or not is_own(task):
        return
    for name, value in figures.items():
        if name.startswith("reward/") and not math.isfinite(value):
            term = name.removeprefix("reward/")
            raise InputError(f"{place_of(type(task).rewards)}: the reward {term!r} has become {value} in some world")


def _is_users(task: Task, method: str) -> bool:
    return hasattr(task, method) and not getattr(type(task), method).__module__.startswith("robotrl.")


def _play(task: Task, robot: Robot) -> None:
    observer, actuator = task.observe(robot), task.act(robot)
    environment = task.simulate(robot, WORLDS, 0, task.randomization_for(robot).harmless())
    policy, step = PolicyModule(observer, nn.Identity(), nn.Identity(), actuator), environment.reset()
    offered, place = set(step.signals) & {*robot.signals, *USER_INPUTS, "object_pos"}, _place_of_terms(task)
    if lacking := sorted(observer.signals - offered):
        has = f"{robot.name} does not give it in this task; it has {', '.join(sorted(offered))}"
        raise InputError(f"{place}: the policy would read the signal {lacking[0]!r}, and {has}")
    state, best = torch.zeros(WORLDS, policy.state_size), -torch.inf
    for count in range(STEPS):
        action = environment.dice.within(EXPLORATION * (count >= STEPS // 2), WORLDS, len(actuator.mirror))
        signals, estimate = {name: step.signals[name] for name in policy.inputs}, environment.estimated()
        with _Exportable() if count else _terms_checked(observer, place):
            commands, state = policy.act(policy.observe(signals, state), action, estimate)
        step = environment.step(commands)
        environment.privileged()
        best = max(best, float(torch.stack(list(step.rewards.values())).sum(dim=0).max()))
    if best < 0:
        raise InputError(
            f"{place_of(type(task).rewards)}: the rewards add up to {best:.3g} at best, and a sum below zero counts "
            "as zero, so nothing could be learned: add a term that is paid at every step"
        )


def _place_of_terms(task: Task) -> str:
    own = [name for name in ("terms", "points", "observe") if _is_users(task, name)]
    return place_of(getattr(type(task), own[0]) if own else type(task))


def _terms_checked(observer: Observer, place: str) -> ExitStack:
    def check(term: Any, _: object, features: object) -> None:
        try:
            _tensor(features, "features", WORLDS, len(term.mirror))
        except _FlawError as flaw:
            raise InputError(f"{place}: {type(term).__name__} gives {flaw}") from None

    hooks = ExitStack()
    for term in observer.terms:
        hooks.callback(term.register_forward_hook(check).remove)
    return hooks


def _watched(task: Task, robot: Robot) -> Task:
    """A copy whose own methods have their results checked."""
    checks: dict[str, Callable[[Any], object]] = {
        "observe": lambda result: _instance(result, Observer),
        "terms": lambda result: [_instance(term, Term) for term in _instance(result, list)],
        "rewards": lambda result: _named(result, torch.float32, least=1),
        "shaping": lambda result: _named(result, torch.float32),
        "failures": lambda result: _named(result, torch.bool),
        "at_goal": lambda result: result is None or _tensor(result, "a result", WORLDS, dtype=torch.bool),
        "distance": lambda result: _tensor(result, "a result", WORLDS),
        "privileged": _pairs,
        "estimated": lambda result: _tensor(result, "a result", WORLDS, len(task.observe(robot).estimate)),
        "commands": lambda result: _tensor(result, "a result", None, 3),
        "places": lambda result: [_tensor(place, "a place", None, 3) for place in _instance(result, tuple)],
        "start": lambda result: _instance(result, Pose),
    }

    def checked(method: Any, check: Callable[[Any], object], *arguments: object) -> object:
        result = method(*arguments)
        try:
            check(result)
        except _FlawError as flaw:
            raise InputError(f"{place_of(method)}: {method.__name__} gives {flaw}") from None
        return result

    watched = copy.copy(task)
    for name, check in checks.items():
        if _is_users(task, name):
            vars(watched)[name] = functools.partial(checked, getattr(watched, name), check)
    return watched


def _instance(value: Any, kind: type) -> Any:
    if not isinstance(value, kind):
        raise _FlawError(f"{type(value).__name__} where {kind.__name__} is needed")
    return value


def _named(values: Any, dtype: torch.dtype, least: int = 0) -> None:
    if not isinstance(values, dict) or len(values) < least:
        raise _FlawError("no dict of names and tensors")
    for name, value in values.items():
        _tensor(value, repr(name), WORLDS, dtype=dtype)


def _pairs(parts: Any) -> None:
    for index, part in enumerate(_instance(parts, list), 1):
        if not (isinstance(part, tuple) and len(part) == 2 and isinstance(part[1], Mirror)):
            raise _FlawError(f"an item {index} that is no pair of a tensor and a Mirror, such as SCALAR * its width")
        _tensor(part[0], f"item {index}", WORLDS, len(part[1]))


def _tensor(value: Any, what: str, *shape: int | None, dtype: torch.dtype = torch.float32) -> Tensor:
    """The first size is that of the worlds, or None for any."""
    wanted = ", ".join(map(str, ["worlds" if shape[0] else "rows", *shape[1:]]))
    if not isinstance(value, Tensor):
        raise _FlawError(f"{what} as {type(value).__name__}, not as a tensor of the shape [{wanted}]")
    if value.dim() != len(shape) or any(size not in (None, has) for size, has in zip(shape, value.shape, strict=True)):
        raise _FlawError(f"{what} of the shape {list(value.shape)} for {WORLDS} worlds, not [{wanted}]")
    if value.dtype != dtype:
        raise _FlawError(f"{what} as {value.dtype}, not {dtype}")
    if not value.isfinite().all():
        raise _FlawError(f"{what} with NaN or infinity in it")
    return value
