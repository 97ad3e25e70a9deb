"""Users' files and installed packages."""

import sys
import textwrap
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).lstrip("\n"))
    return path


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts a distribution of one module where Python finds it, as pip would."""
    site, modules = tmp_path / "site", []
    site.mkdir()

    def install(package, source, entry_points, version="1.0"):
        modules.append(package)
        write(site / f"{package}.py", source)
        write(
            site / f"{package}-1.0.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {package}\nVersion: {version}\n"
        )
        write(site / f"{package}-1.0.dist-info/entry_points.txt", entry_points)
        monkeypatch.syspath_prepend(site)
        return site

    yield install
    for name in modules:
        sys.modules.pop(name, None)
