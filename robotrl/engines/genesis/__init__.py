"""Genesis, on a GPU or the CPU. It is first imported here, in a way that keeps standard output clean."""

import importlib
import os
import sys

os.environ.setdefault("QD_ENABLE_PYBUF", "0")  # or, where standard output is redirected, it says so there
_except_hook = sys.excepthook
importlib.import_module("genesis")
sys.excepthook = _except_hook  # Genesis's own prints tracebacks there
