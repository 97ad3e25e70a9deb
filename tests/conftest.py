import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def shared():
    """Reference data that is not ours to ship: the makers' models, in `robots/`."""
    folder = Path(os.environ.get("ROBOTRL_SHARED", ROOT.parent / "shared"))
    if not (folder / "robots").is_dir():
        pytest.skip("the makers' models are absent: set ROBOTRL_SHARED to the folder that holds robots/")
    return folder


@pytest.fixture(scope="session")
def makers_go2(shared):
    return shared / "robots" / "go2" / "go2.xml"


@pytest.fixture(scope="session")
def go2():
    from robotrl.robots.description import load_robot

    return load_robot("go2")
