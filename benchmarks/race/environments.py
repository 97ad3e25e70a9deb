"""Each peer's own virtual environment.

What a peer does not pin, it borrows from ours. So all have the same build of torch, and none downloads it again.
"""

import subprocess
import sysconfig
import venv
from pathlib import Path

PACKAGES = {
    "rsl_rl": "rsl-rl-lib==6.1.0",
    "sb3": "stable-baselines3==2.9.2",
    "unilab": "unilab[mujoco]==1.5.2 rsl-rl-lib<6",  # it patches a logger that 6 has changed
}
HOME = Path(__file__).parents[2] / ".venv-peers"


def python_of(peer: str) -> Path:
    """Installs the peer, unless that has been done."""
    folder = HOME / peer
    python, installed = folder / "bin" / "python", folder / "installed"
    if not (installed.exists() and installed.read_text() == PACKAGES[peer]):
        venv.create(folder, clear=True, symlinks=True)
        own = sysconfig.get_path("purelib", "venv", {"base": folder})
        Path(own, "borrowed.pth").write_text(f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})\n")
        pip = [python, "-m", "pip", "install", "--quiet", "--no-warn-conflicts"]
        subprocess.run([*pip, *PACKAGES[peer].split()], check=True)
        installed.write_text(PACKAGES[peer])
    return python
