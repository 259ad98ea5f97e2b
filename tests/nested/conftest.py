"""Fixtures for the scheduler's tests. Hosts and guests come from the top conftest.py."""

import pytest

from scheduling import Scheduler


@pytest.fixture
def scheduler(host):
    """Undoes the changes that were made through it."""
    scheduler = Scheduler(host)
    yield scheduler
    scheduler.restore()
