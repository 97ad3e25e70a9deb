"""What runs on the robot. It needs only numpy and onnxruntime, and knows no task."""

import os

# Newer onnxruntime wheels upload usage data from threads of their own, unless this is set before they load.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
