"""A control loop's steps, cut into episodes that the user marks."""

import queue
import threading
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Protocol

from robotrl.errors import InputError
from robotrl.runtime.cameras import camera_for, is_depth
from robotrl.runtime.driver import JointCommand
from robotrl.runtime.loop import ControlLoop
from robotrl.runtime.pilot import Pilot
from robotrl.runtime.signals import is_picture
from robotrl.runtime.step import Reply, State, Step

MOST_WAITING = 500  # frames; with cameras, each holds megabytes
VERDICTS = {True: "a success", False: "a failure", None: "unmarked"}


class Store(Protocol):
    @property
    def episodes(self) -> int: ...
    def add_frame(self, signals: Mapping[str, Any], takeover: bool = False) -> None: ...
    def finish(self, success: bool | None = None) -> None: ...
    def discard(self) -> None: ...


class Takes:
    """An episode is the steps in which the loop runs, up to `longest`. A thread of its own hands them to `store`.

    If that fails, the loop is interrupted, and `problem` says why.
    """

    def __init__(self, loop: ControlLoop, pilot: Pilot, store: Store, longest: int | None = None) -> None:
        self.loop, self.pilot, self._store, self._longest = loop, pilot, store, longest
        self.frames = self.marked = 0  # of the present episode; episodes so far, on disk or on their way
        self.ended_in: State | None = None  # of an episode that waits for its mark
        self.kept = Counter[str]()
        self.news: queue.SimpleQueue[str] = queue.SimpleQueue()
        self.problem = ""
        self._takeovers, self._was_taken_over = 0, False
        self._jobs: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()
        loop.hooks.append(self._watch)

    def mark(self, success: bool | None) -> Reply:
        """Ends the episode, if it has not ended, and keeps it."""
        if (reply := self._end()).success:
            self._jobs.put(partial(self._keep, success, self.frames, self._takeovers))
            self.marked += 1
            self._forget()
        return reply

    def discard(self) -> Reply:
        if (reply := self._end()).success:
            self._jobs.put(self._store.discard)
            self.news.put("discarded")
            self._forget()
        return reply

    def close(self) -> None:
        """Call it once the loop has ended. An episode that was cut short is dropped, and a whole one kept unmarked."""
        if self.frames and self.ended_in not in (None, State.FAULT):
            self.mark(None)
        elif self.frames:
            self.news.put("the episode that was cut short is dropped")
            self._forget()
        self._jobs.put(None)
        self._thread.join()

    def _end(self) -> Reply:
        if not self.frames:
            return Reply(False, "there is no episode to mark")
        self.loop.stop()  # it waits for the loop's lock, so no step of this episode comes after it
        return Reply(True, "")

    def _forget(self) -> None:
        self.frames = self._takeovers = 0
        self.ended_in, self._was_taken_over = None, False

    def _watch(self, step: Step) -> None:
        if step.state is not State.RUNNING:
            if self.frames and self.ended_in is None:
                self.ended_in = step.state
            return
        if not self.frames:
            self.ended_in = None
        if self.ended_in is not None or not self.pilot.has_begun:
            return
        taken_over = self.pilot.taken_over
        self._jobs.put(partial(self._store.add_frame, self._frame(step), taken_over))
        self._takeovers += taken_over and not self._was_taken_over
        self.frames, self._was_taken_over = self.frames + 1, taken_over
        if self._jobs.qsize() > MOST_WAITING:
            self._fail("the data set cannot be written as fast as it is recorded: use fewer or smaller pictures")
        elif self.frames == self._longest:
            self.ended_in = State.STOPPING
            self.loop.stop()

    def _frame(self, step: Step) -> dict[str, Any]:
        """A picture is kept at its camera's size, unless the policy sees a crop of it that a data set cannot name."""
        assert isinstance(step.command, JointCommand)
        frame, unread = {name: step.signals[name] for name in self.pilot.inputs}, dict(step.frames)
        for signal in filter(is_picture, self.pilot.inputs):
            whole = unread.pop(camera_for(signal, self.loop.driver.setup.profile.cameras) or signal, None)
            if whole is not None and signal not in self.pilot.manifest.cameras:
                frame[signal] = whole.pixels
        others = {_signal_of(name): whole.pixels for name, whole in unread.items() if not is_depth(name)}
        return others | frame | {"joint_pos_target": step.command.position}

    def _keep(self, success: bool | None, frames: int, takeovers: int) -> None:
        self._store.finish(success)
        self.kept.update(episodes=1, frames=frames, takeovers=takeovers)
        self.kept.update(successes=int(success is True), failures=int(success is False))
        self.news.put(f"episode {self._store.episodes} is on disk: {VERDICTS[success]}, {frames:,} frames")

    def _work(self) -> None:
        try:
            while (job := self._jobs.get()) is not None:
                job()
        except (InputError, OSError) as error:
            self._fail(str(error))
        except BaseException as error:
            self._fail(f"{type(error).__name__}: {error}")
            raise

    def _fail(self, problem: str) -> None:
        self.problem = self.problem or problem
        self.loop.interrupt("a failure to write the data set")


def _signal_of(camera: str) -> str:
    return camera if camera == "image" else f"image_{camera}"
