"""The error that users see as one line."""

import difflib
from collections.abc import Iterable


class InputError(Exception):
    """Something the user supplied cannot be used. The command line prints the message and exits with 2."""


def too_new(source: object, kind: str, version: int) -> InputError:
    """The error for a file that a later robotrl wrote."""
    return InputError(f"{source} is in {kind} format {version}, which is too new: upgrade robotrl")


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest one."""
    choices = sorted(known)
    nearest = difflib.get_close_matches(str(name)[:200], choices, n=1, cutoff=0.5)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from: {', '.join(choices) or 'nothing'}"
    return InputError(f"unknown {kind} {str(name)[:200]!r}; {hint}")
