"""What runs on the robot. It needs only numpy and onnxruntime, and knows no task."""
