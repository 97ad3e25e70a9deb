"""Train robot policies in parallel simulation, export them to ONNX, and run them through ROS 2."""

__version__ = "0.1.0"
