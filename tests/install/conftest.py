"""The packages, as `make deb` builds them."""

import pytest

from xenio_build import deb
from xenio_build.steps import building


@pytest.fixture(scope="session")
def packages():
    with building():
        return deb.build()
