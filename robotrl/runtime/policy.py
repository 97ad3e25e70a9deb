"""Opening and running a policy file."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnxruntime

from robotrl.errors import InputError, unknown
from robotrl.files import read_bytes, shipped
from robotrl.runtime.manifest import METADATA_KEY, Manifest
from robotrl.runtime.signals import FIXED_SIZES, OUTPUTS, PER_JOINT, PRIVILEGED, SURROUNDINGS, Array, Signals, is_input

MAX_POLICY_BYTES = 512 * 1024 * 1024
OLDEST_ONNXRUNTIME = (1, 16)


def shipped_policies() -> dict[str, Path]:
    return {path.stem: path for path in sorted(shipped("policies").glob("*.onnx"))}


def find_policy(policy: str | Path) -> Path:
    """The file that POLICY means: a file, a run folder or a shipped name."""
    path = Path(policy).expanduser()
    if path.is_file():
        return path
    if (path / "policy.onnx").is_file():
        return path / "policy.onnx"
    known = shipped_policies()
    if str(policy) in known:
        return known[str(policy)]
    if path.is_dir():
        raise InputError(f"{path} holds no policy.onnx")
    if path.suffix or len(path.parts) > 1:
        raise InputError(f"no policy file or run folder at {path}")
    raise unknown("policy", policy, known)


class Policy:
    """A policy file and its memory. Call `step` once every control step; every array has a batch axis first."""

    def __init__(self, policy: str | Path, simulated: bool = False) -> None:
        """A teacher opens only where it will be `simulated`, with its task's true state at hand."""
        self.path = find_policy(policy)
        self.session = open_session(read_bytes(self.path, MAX_POLICY_BYTES), self.path)
        metadata = self.session.get_modelmeta().custom_metadata_map
        if METADATA_KEY not in metadata:
            raise InputError(f"{self.path} is an ONNX file but not a robotrl policy: it has no manifest")
        self.manifest = Manifest.from_json(metadata[METADATA_KEY], self.path)
        # Shapes without the batch axis.
        self.inputs = {port.name: self._shape(port) for port in self.session.get_inputs()}
        self.outputs = {port.name: self._shape(port) for port in self.session.get_outputs()}
        self._state_shape = self.inputs.pop("state", None)
        if self.outputs.pop("next_state", None) != self._state_shape:
            raise InputError(f"{self.path}: state and next_state must come together, with one shape")
        self._check_signals()
        if PRIVILEGED in self.inputs and not simulated:
            raise InputError(
                f"{self.path} is a teacher, which reads what no robot can sense: "
                "make a student of its run with `robotrl distill`, and use that"
            )
        self._fetched = [*self.outputs, "next_state"] if self._state_shape else list(self.outputs)
        self._feed: Signals | None = None
        self.reset()

    def reset(self, batch: int = 1) -> None:
        """Forget everything. To restart only some of a batch, zero their rows of `state`."""
        self.state = np.zeros((batch, *(self._state_shape or (0,))), np.float32)

    def step(self, signals: Mapping[str, Array]) -> Signals:
        """When given what `bind` returned, it allocates nothing, and the next call overwrites the result."""
        if signals is self._feed:
            self._state_in[...] = self.state
            self.session.run_with_iobinding(self._binding)
            self.state = self._state_out
            return self._results
        feed = {name: np.asarray(signals[name], np.float32) for name in self.inputs}
        if self._state_shape:
            feed["state"] = self.state
        results = self.session.run(self._fetched, feed)
        if self._state_shape:
            self.state = results.pop()
        return dict(zip(self.outputs, results, strict=True))

    def bind(self) -> Signals:
        """Input arrays for one robot, to be filled in place and passed to `step`."""
        if self._feed is not None:
            return self._feed
        self._feed, self._results = _zeros(self.inputs), _zeros(self.outputs)
        self._state_in, self._state_out = np.zeros((2, 1, *(self._state_shape or (0,))), np.float32)
        self._binding = self.session.io_binding()
        for name, values in (self._feed | ({"state": self._state_in} if self._state_shape else {})).items():
            self._binding.bind_input(name, "cpu", 0, np.float32, values.shape, values.ctypes.data)
        for name, values in (self._results | ({"next_state": self._state_out} if self._state_shape else {})).items():
            self._binding.bind_output(name, "cpu", 0, np.float32, values.shape, values.ctypes.data)
        return self._feed

    def _shape(self, port: onnxruntime.NodeArg) -> tuple[int, ...]:
        shape = tuple(port.shape[1:])
        if port.type != "tensor(float)" or not shape or not all(isinstance(size, int) for size in shape):
            raise InputError(f"{self.path}: {port.name!r} must be float32, with a batch axis and then a fixed shape")
        return shape

    def _check_signals(self) -> None:
        strangers = [name for name in self.inputs if not is_input(name) and name != PRIVILEGED]
        strangers += [name for name in self.outputs if name not in OUTPUTS]
        if strangers:
            raise InputError(f"{self.path}: {strangers[0]!r} is not a signal of the policy format")
        for name, shape in (self.inputs | self.outputs).items():
            size = len(self.manifest.joints) if name in PER_JOINT else FIXED_SIZES.get(name)
            if size is not None and shape != (size,):
                raise InputError(f"{self.path}: {name} should have {size} values, but has shape {list(shape)}")
            if (width := SURROUNDINGS.get(name)) and shape[1:] != (width,):
                raise InputError(f"{self.path}: {name} should have rows of {width}, but has shape {list(shape)}")


def _zeros(shapes: dict[str, tuple[int, ...]]) -> Signals:
    return {name: np.zeros((1, *shape), np.float32) for name, shape in shapes.items()}


def open_session(content: bytes, source: object) -> onnxruntime.InferenceSession:
    if tuple(int(part) for part in onnxruntime.__version__.split(".")[:2]) < OLDEST_ONNXRUNTIME:
        raise InputError(f"onnxruntime {onnxruntime.__version__} cannot read policy files: install 1.16 or newer")
    options = onnxruntime.SessionOptions()
    # A pool's hand-over costs more than these small networks do, and adds jitter.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no narrower base
        cause = " ".join(str(error).split()).rpartition(" : ")[2][:200]
        raise InputError(f"{source} is not a whole, valid ONNX file: {cause}") from error
