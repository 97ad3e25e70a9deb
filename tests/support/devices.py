"""What stands in for a GPU: meta tensors under its rules, and a recorder that replays as a CUDA graph does."""

import contextlib

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

aten = torch.ops.aten
META = torch.device("meta")
READS = {"tolist", "item", "numpy", "cpu", "__array__", "__bool__", "__int__", "__float__", "__index__"}
UPLOADS = {"tensor", "as_tensor", "asarray", "new_tensor"}
SHAPED_BY_DATA = {aten.nonzero, aten.masked_select, aten._unique2, aten.unique_consecutive, aten.bincount}
COPIES = {aten.copy_, aten._to_copy, aten.to}
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}


class DeviceFault(AssertionError):
    """A GPU would wait for the host here, or refuse."""


def tensors_in(*values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, torch.Tensor)]


class _Calls(TorchFunctionMode):
    """Sees what never reaches the dispatcher: `.tolist()`, and tensors made from lists."""

    def __init__(self, transfers):
        super().__init__()
        self.transfers = transfers

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        name, keywords = getattr(function, "__name__", ""), keywords or {}
        on_device = bool(arguments) and isinstance(arguments[0], torch.Tensor) and arguments[0].is_meta
        if name in READS and on_device:
            if name != "tolist" or self.transfers is None:
                raise DeviceFault(f"a value is read back by {name}")
            self.transfers.append(arguments[0].shape)
            return torch.zeros(arguments[0].shape).tolist()
        if name in ("__getitem__", "__setitem__") and on_device:
            index = arguments[1] if isinstance(arguments[1], tuple) else (arguments[1],)
            if any(isinstance(part, list | np.ndarray) for part in index):
                raise DeviceFault("a list of indices is sent from the host")
        result = function(*arguments, **keywords)
        if name in UPLOADS and result.is_meta and not (on_device and name != "new_tensor"):
            raise DeviceFault(f"values are sent from the host by {name}")
        return result


class _Operations(TorchDispatchMode):
    def __init__(self, uploads):
        super().__init__()
        self.uploads = uploads

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        keywords, kind = keywords or {}, operation.overloadpacket
        given = tensors_in(arguments, keywords)
        if any(tensor.is_meta for tensor in given):
            masked = kind in INDEXING and any(index.dtype == torch.bool for index in tensors_in(arguments[1]))
            if kind in SHAPED_BY_DATA or masked:
                raise DeviceFault(f"{operation} has a shape that depends on data")
            if kind is aten._local_scalar_dense:
                raise DeviceFault("a value is read back")
            # A lone number from the host is passed to a kernel as its argument, unless it is copied.
            if any(not x.is_meta and (x.dim() or kind in COPIES | INDEXING) for x in given):
                raise DeviceFault(f"{operation} mixes devices")
        if kind in (aten._fused_adam_, aten._fused_adamw_):  # one kernel each on a GPU, and none for meta tensors
            return None
        try:
            result = operation(*arguments, **keywords)
        except (NotImplementedError, RuntimeError) as error:
            if "meta" in str(error).lower() or "data-independent" in str(error):
                raise DeviceFault(f"{operation} needs the values: {error}") from error
            raise
        if kind in COPIES and result.is_meta and not given[0].is_meta and not self.uploads:
            raise DeviceFault(f"{operation} mixes devices")
        return result


@contextlib.contextmanager
def gpu_rules(transfers=None, uploads=False):
    """For meta tensors. With a list of `transfers`, each `.tolist()` is noted there and gives zeros."""
    with _Calls(transfers), _Operations(uploads):
        yield


class OperationRecorder:
    """A replay runs no Python of the function: only its operations, with the numbers and the memory that they had."""

    def __init__(self):
        self.recordings = self.replays = 0

    def begin(self):
        self._tape = _Tape()
        self._tape.__enter__()

    def end(self):
        self._tape.__exit__(None, None, None)
        self.recordings += 1
        operations = self._tape.operations

        @torch.inference_mode()
        def replay():
            self.replays += 1
            for operation, arguments, keywords, made in operations:
                results = tensors_in(operation(*arguments, **keywords))
                for index, memory in made:
                    memory.copy_(results[index])

        return replay


class _Tape(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.operations = []

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        keywords = keywords or {}
        if operation.overloadpacket in {aten._local_scalar_dense, aten.item, aten.is_nonzero, *SHAPED_BY_DATA}:
            raise DeviceFault(f"{operation} cannot be recorded")
        result = operation(*arguments, **keywords)
        given = {tensor.untyped_storage().data_ptr() for tensor in tensors_in(arguments, keywords)}
        made = [(i, x) for i, x in enumerate(tensors_in(result)) if x.untyped_storage().data_ptr() not in given]
        if made or operation._schema.is_mutable:
            self.operations.append((operation, arguments, keywords, made))
        return result
