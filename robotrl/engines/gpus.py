"""Whether this machine has an NVIDIA GPU, whatever torch was built for."""

import subprocess


def nvidia_gpu() -> str | None:
    """The name of the first, as its driver gives it."""
    try:
        command = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
        listing = subprocess.run(command, capture_output=True, text=True, timeout=10, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return None
    return listing.partition("\n")[0].strip() or None
