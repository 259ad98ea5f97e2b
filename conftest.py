"""Nested hosts for tests: one at a time, and shared by all tests that ask for the same one.

This file is at the top so that tests/ and tools/*/tests share them.
A test gets a debug xenio host with the lab's defaults. To ask for others:

    @pytest.mark.parametrize("host", [{"sched": "credit"}, {"llcs": 1}], indirect=True)

A test must leave the host as it found it, but for guests that it got from `guest`.
After a failure the next test gets a new host. Consoles stay under build/lab/runs.
"""

import pytest

from xenio_lab import Host, Options

FAILED = pytest.StashKey[bool]()


def options_for(changes):
    return Options(**{"debug": True, **changes})


def wanted_by(item):
    callspec = getattr(item, "callspec", None)
    return options_for(callspec.params.get("host", {}) if callspec else {})


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Group the tests by host. The unit tests come first, then those that boot their own."""
    boots = {}

    def boot(item):
        if item.path.parent.name == "unit":
            return -2
        if not {"host", "lab"} <= set(item.fixturenames):
            return -1
        return boots.setdefault(wanted_by(item), len(boots))

    items.sort(key=boot)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed:
        item.stash[FAILED] = True
    return report


class Lab:
    def __init__(self):
        self.host = None
        self.guests = {}

    def boot(self, options):
        if not self.host or self.host.options != options:
            self.close()
            self.host = Host(options)
        return self.host

    def close(self):
        if self.host:
            self.host.close()
        self.host, self.guests = None, {}


@pytest.fixture(scope="session")
def lab():
    lab = Lab()
    yield lab
    lab.close()


@pytest.fixture
def host(request, lab):
    host = lab.boot(options_for(getattr(request, "param", {})))
    yield host
    faults = host.logs.faults()
    if faults or request.node.stash.get(FAILED, False):
        print(host.logs.tail())
        lab.close()
    assert not faults, f"see {host.logs.directory}"


@pytest.fixture
def guest(host, lab):
    """guest(name, *xl_cfg_lines): a guest that later tests may share, so do not destroy it."""

    def get(name, *lines):
        if name not in lab.guests:
            lab.guests[name] = (lines, host.guest(name, *lines))
        assert lab.guests[name][0] == lines, f"another test configures {name} differently"
        return lab.guests[name][1]

    return get
