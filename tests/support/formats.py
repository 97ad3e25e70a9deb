"""Small files of every stored format. Later versions must open them, so they are never made anew."""

from pathlib import Path

import pytest

SAMPLES = Path(__file__).parents[1] / "formats"


@pytest.fixture
def without_exports(monkeypatch):
    """For tests of what a run learns. Others see to its policy file and its report, which take far longer."""
    monkeypatch.setattr("robotrl.commands.learning.export_policy", lambda *_: 0.0)
    monkeypatch.setattr("robotrl.commands.learning.write_report", lambda *_: None)
