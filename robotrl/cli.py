"""The `robotrl` command: parsing and printing only."""

import contextlib
import dataclasses
import io
import json
import os
import re
import sys
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, get_args

import tyro

from robotrl import __version__
from robotrl.commands import COMMANDS, SPELLINGS, module_of, respelled
from robotrl.errors import InputError, unknown
from robotrl.plugins import blame
from robotrl.settings import flattened, to_mapping


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a result must not be lost to a terminal's encoding
    try:
        return _run_as_rank(arguments) if "TORCHELASTIC_RUN_ID" in os.environ else _run(arguments)
    except Exception as error:
        if (problem := _problem(error)) is None:
            raise
        _complain(problem)
        return 2
    except KeyboardInterrupt:
        return 130


def _problem(error: Exception) -> str | None:
    """None for a fault of robotrl's own, which should show its traceback."""
    return blame(error) or (str(error) if isinstance(error, InputError | OSError) else None)


def _complain(problem: str) -> None:
    print("robotrl:", " ".join(problem.splitlines()), file=sys.stderr, flush=True)


def _run_as_rank(arguments: list[str]) -> int:
    """Under torchrun. Only the writer prints a result, and a problem is told once."""
    from robotrl.learn.launch import this_launch
    from robotrl.learn.ranks import RankLostError

    launch = this_launch()
    try:
        name = arguments[0] if arguments else ""
        if launch.ranks.size > 1 and name in COMMANDS and not COMMANDS[name].takes_ranks:
            raise InputError(f"`robotrl {name}` cannot be shared between ranks: run it without torchrun")
        with contextlib.redirect_stdout(sys.stdout if launch.ranks.writes else io.StringIO()):
            status = _run(arguments)
    except Exception as error:
        if (problem := _problem(error)) is None:
            raise
        problem, status = launch.account_of(problem, isinstance(error, RankLostError))
        if problem is not None:
            _complain(problem)
        return status
    launch.leave()
    return status


def _run(arguments: list[str]) -> int:
    if not arguments or arguments[0] in ("-h", "--help"):
        print("usage: robotrl COMMAND [--help]\n")
        print("\n".join(f"  {name:10} {command.summary}" for name, command in COMMANDS.items()))
        return 0
    name, *flags = arguments
    if name == "--version":
        print(__version__)
        return 0
    if name not in COMMANDS:
        raise unknown("command", name, COMMANDS)
    command, module, flags = COMMANDS[name], module_of(name), respelled(name, flags)
    # A command whose flags depend on its first arguments supplies the defaults for the rest.
    default, flags = module.defaults(flags) if hasattr(module, "defaults") else (tyro.MISSING_NONPROP, flags)
    kind = type(default) if hasattr(module, "defaults") else getattr(module, command.settings)
    settings, as_json = _parse(name, kind, default, flags)
    with _stdout_to_stderr() if as_json else contextlib.nullcontext():
        outcome = getattr(module, command.function)(settings)
    print(json.dumps(outcome.figures, allow_nan=False) if as_json else outcome.text)
    return int(outcome.status)


def _parse(name: str, kind: type, default: Any, flags: list[str]) -> tuple[Any, bool]:
    _refuse_repeats(kind, flags)
    json_flag = Annotated[bool, tyro.conf.FlagCreatePairsOff, tyro.conf.arg(help="Print one JSON object, and no more.")]
    line: Any = dataclasses.make_dataclass(
        "Line",
        [
            ("settings", Annotated[kind, tyro.conf.arg(name="")], dataclasses.field(default_factory=lambda: default)),
            ("json", json_flag, False),
        ],
    )
    known = _flags_of(default) if isinstance(default, kind) else None
    others = [f"{x} also means {flag}." for x, flag in SPELLINGS.get(name, {}).items() if not known or flag in known]
    complaint, description = io.StringIO(), "\n\n".join([COMMANDS[name].summary, *others])
    try:
        with contextlib.redirect_stderr(complaint):
            parsed, unread = tyro.cli(
                line, args=flags, prog=f"robotrl {name}", description=description, return_unknown_args=True
            )
    except SystemExit as stop:
        if not stop.code:
            raise
        # tyro draws a box of several lines.
        words = re.sub(r"\x1b\[[0-9;]*m|[\u2500-\u257f•]", " ", complaint.getvalue()).split()
        raise InputError(re.sub(r" For full helptext.*", "", " ".join(words))) from None
    if unread:
        raise unknown("setting", unread[0].partition("=")[0], [*_flags_of(parsed.settings), "--json"])
    return parsed.settings, parsed.json


def _flags_of(settings: Any) -> list[str]:
    return [f"--{setting}".replace("_", "-") for setting, _ in flattened(to_mapping(settings))]


def _refuse_repeats(kind: type, flags: list[str], prefix: str = "--") -> None:
    """The last of a repeated flag wins. That is usual for one value, but would quietly drop part of a list."""
    given = [flag.partition("=")[0].replace("_", "-") for flag in flags]
    for field in dataclasses.fields(kind):
        flag = prefix + field.name.replace("_", "-")
        value = field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
        if dataclasses.is_dataclass(value):
            _refuse_repeats(type(value), flags, f"{flag}.")
        elif (isinstance(value, tuple | dict) or _is_list(field.type)) and given.count(flag) > 1:
            raise InputError(f"give {flag} once, followed by all of its values")


def _is_list(hint: Any) -> bool:
    """Such as `tuple[str, ...] | None`, whose default does not tell."""
    return hint is ... or any(map(_is_list, get_args(hint)))


@contextlib.contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """Native libraries print banners of their own, so move the descriptor as well as Python's stream."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)
