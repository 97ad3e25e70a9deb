"""Steps that a person carries out, which are done again until what was measured is clear."""

from collections.abc import Callable
from typing import Any, TypeVar

from robotrl.errors import InputError

T = TypeVar("T")
Ask = Callable[[str], str]  # shows an instruction, and returns what is typed once it has been carried out


class Unclear(Exception):
    """What the sensors saw is not what was asked for, so the step is done again."""


class Dialogue:
    def __init__(self, ask: Ask, tell: Callable[[str], None]) -> None:
        self._ask, self._tell = ask, tell

    def _until_clear(self, step: Callable[..., T], *arguments: Any) -> T:
        while True:
            try:
                return step(*arguments)
            except Unclear as reason:
                self._tell(f"{reason}. Once more.")

    def _after(self, instruction: str, measure: Callable[[], T]) -> T:
        self._ask(f"{instruction}, and press Enter. ")
        try:
            return measure()
        except InputError as error:  # a cable that was pulled must not cost the steps already done
            raise Unclear(f"Nothing was measured: {error}") from error
