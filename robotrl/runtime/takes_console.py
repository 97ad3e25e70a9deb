"""The keys and the advice of `robotrl record --profile`."""

import math

from robotrl.runtime.console import Console, status_line
from robotrl.runtime.step import Reply, State
from robotrl.runtime.takes import Takes

MARKING_KEYS = "y end the episode as a success | n as a failure | Backspace discard it"
TAKEOVER_KEYS = "t take over with the leader | p give the arm back to the policy"


class TakesConsole(Console):
    """The keys of `robotrl run`, and those that mark episodes and take over."""

    def __init__(self, takes: Takes) -> None:
        super().__init__(takes.loop)
        self._takes, self._pilot, self._advice = takes, takes.pilot, ""

    def show(self, problem: str = "") -> None:
        while not self._takes.news.empty():
            self.say(self._takes.news.get())
        if (advice := self._advise()) != self._advice and advice:
            self.say(advice)
        self._advice = advice
        super().show(problem)

    def _advise(self) -> str:
        if self.quitting or self._loop.interrupted is not None:
            return ""
        if self._takes.frames and self._takes.ended_in is not None:
            return f"the episode has ended: {MARKING_KEYS.replace('end the episode', 'keep it')}"
        if self._loop.state is not State.RUNNING:
            return ""
        if not self._takes.frames:
            return "" if self._pilot.has_begun else "bring the leader to the follower's pose"
        return "recording the policy" if self._pilot.policy and not self._pilot.taken_over else "recording the leader"

    def _legend(self) -> dict[str, bool]:
        return super()._legend() | {MARKING_KEYS: True, TAKEOVER_KEYS: bool(self._pilot.policy and self._pilot.leader)}

    def _status(self) -> str:
        doing = f"{self._takes.marked} kept, {self._takes.frames * self._loop.period:.1f} s"
        if not self._pilot.has_begun and (farthest := self._pilot.farthest()):
            doing = f"turn the leader's {farthest[0]} by {math.degrees(farthest[1]):+.0f}°"
        return f"{doing} | {status_line(self._loop)}"

    def _obey(self, key: str) -> None:
        takes, letter = self._takes, key.lower()
        if letter in ("y", "n"):
            self._tell(takes.mark(letter == "y"))
        elif key in "\x7f\b":
            self._tell(takes.discard())
        elif letter in ("t", "p"):
            self._tell(self._pilot.hand_over(to_leader=letter == "t"))
        elif key in "\r\n" and takes.frames:
            self._tell(Reply(False, f"mark this episode first: {MARKING_KEYS}"))
        else:
            super()._obey(key)
