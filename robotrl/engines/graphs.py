"""CUDA graphs of a function that is called again and again, with gaps for what no graph can hold.

A GPU runs the hundreds of small operations of a step faster than Python can issue them. A graph issues them as one.
"""

import functools
import sys
import warnings
from collections.abc import Callable, Hashable, Sequence
from contextvars import ContextVar
from typing import Any, ParamSpec, Protocol, TypeVar

import torch
from torch import Tensor

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Part = Callable[[], object]
WAITED = "called a synchronizing"  # how torch's warning begins


class Recorder(Protocol):
    def begin(self) -> None: ...

    def end(self) -> Part:
        """What was asked for since `begin` has now been done once. The result does it again, on the same memory."""


class Graphs:
    """Without a recorder, every function runs as it is."""

    def __init__(self, recorder: Recorder | None = None, rehearsal: Recorder | None = None) -> None:
        self._recorder, self._rehearsal = recorder, rehearsal
        self._rehearsed: set[Hashable] = set()
        self._latest: _Take | None = None

    @classmethod
    def on(cls, device: torch.device, generators: Sequence[torch.Generator] = ()) -> "Graphs":
        """`generators` are all those that the functions draw from."""
        if device.type != "cuda":
            return cls()
        stream = torch.cuda.Stream(device)
        return cls(_Capture(stream, generators), _Rehearsal(stream))

    def repeated(self, function: Callable[[], Result], kind: Hashable = None) -> Callable[[], Result]:
        """`function`, recorded at its first call and replayed at the rest, which give the same tensors filled anew.

        Its Python runs just once, so whatever differs between calls must be a tensor that changes in place. Ask again
        after anything else has changed, such as a curriculum. The first function of each `kind` is rehearsed.
        """
        take: _Take | None = None

        def call() -> Result:
            nonlocal take
            if self._recorder is None:
                return function()
            if self._rehearsal is not None and kind not in self._rehearsed:
                self._rehearsed.add(kind)
                return self._rehearse(function, self._rehearsal)
            if take is None:
                # The last take lives until now, since the pool of memory that they share would end with it.
                take = self._latest = _Take(function, self._recorder)
            else:
                take.replay()
            return take.result

        return call

    def _rehearse(self, function: Callable[[], Result], rehearsal: Recorder) -> Result:
        """Libraries set themselves up at a first call, which cannot be recorded; nor can a wait for the GPU."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.filterwarnings("always", WAITED)
            result = _Take(function, rehearsal).result
        if wait := next((warning for warning in caught if str(warning.message).startswith(WAITED)), None):
            print(f"{wait.filename}:{wait.lineno} waits for the GPU, so CUDA graphs are not used", file=sys.stderr)
            self._recorder = None
        return result


def outside_graphs(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For another library's work: a replay calls it again, with the same tensors, between two graphs."""

    @functools.wraps(function)
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        if (take := _being_recorded.get()) is None:
            return function(*arguments, **keywords)
        return take.interrupt(functools.partial(function, *arguments, **keywords))

    return call


class _Take:
    """One call of a function, as the parts that repeat it."""

    def __init__(self, function: Callable[[], Any], recorder: Recorder) -> None:
        self._recorder, self._parts = recorder, list[Part]()
        self._begin()
        try:
            self.result = function()
        finally:
            self._end()

    def replay(self) -> None:
        for part in self._parts:
            part()

    def interrupt(self, call: Callable[[], Result]) -> Result:
        self._end()
        try:
            result = call()
        finally:
            self._begin()
        read_later = _tensors(result)

        def again() -> None:
            for old, new in zip(read_later, _tensors(call()), strict=True):
                if old.data_ptr() != new.data_ptr():
                    old.copy_(new)

        self._parts.append(again)
        return result

    def _begin(self) -> None:
        self._recorder.begin()
        _being_recorded.set(self)

    def _end(self) -> None:
        _being_recorded.set(None)
        self._parts.append(self._recorder.end())


_being_recorded: ContextVar[_Take | None] = ContextVar("being_recorded", default=None)


def _tensors(result: object) -> list[Tensor]:
    """The result itself, or its fields."""
    values = [result] if isinstance(result, Tensor) else getattr(result, "__dict__", {}).values()
    return [value for value in values if isinstance(value, Tensor)]


class _SideStream:
    """CUDA records on any stream but the default one. Each stream waits for the other, and the host for neither."""

    def __init__(self, stream: torch.cuda.Stream) -> None:
        self._side = stream

    def _leave(self) -> None:
        self._usual = torch.cuda.current_stream(self._side.device)
        self._side.wait_stream(self._usual)
        torch.cuda.set_stream(self._side)

    def _return(self) -> None:
        torch.cuda.set_stream(self._usual)
        self._usual.wait_stream(self._side)


class _Rehearsal(_SideStream):
    def begin(self) -> None:
        self._leave()
        torch.cuda.set_sync_debug_mode("warn")

    def end(self) -> Part:
        torch.cuda.set_sync_debug_mode("default")
        self._return()
        return lambda: None


class _Capture(_SideStream):
    """Generators keep tensors for their graphs, which would be read-only if they were made in inference mode."""

    def __init__(self, stream: torch.cuda.Stream, generators: Sequence[torch.Generator]) -> None:
        super().__init__(stream)
        self._generators, self._pool = generators, torch.cuda.graph_pool_handle()

    def begin(self) -> None:
        self._leave()
        with torch.inference_mode(False):
            self._graph = torch.cuda.CUDAGraph()
            for generator in self._generators:
                self._graph.register_generator_state(generator)
            self._graph.capture_begin(pool=self._pool, capture_error_mode="thread_local")

    def end(self) -> Part:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The CUDA Graph is empty")  # between two gaps
            self._graph.capture_end()
        self._return()
        self._graph.replay()  # recording has run nothing
        return self._graph.replay
