import pytest

from robotrl.robots.description import load_robot


@pytest.fixture(scope="session")
def arm():
    return load_robot("so101")
