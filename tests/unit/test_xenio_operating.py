"""What top, why, doctor, metrics and ab have in common."""

import errno

import pytest

from fake_host import FakeHost, failure
from xenio import host as host_module
from xenio.__main__ import run

WATCHING = ["top --count 1", "why web", "metrics", "metrics --serve 0"]


@pytest.fixture
def host(tmp_path, capsys):
    return FakeHost(tmp_path, capsys)


@pytest.mark.parametrize("command", [*WATCHING, "ab -- true", "doctor"])
def test_one_line_without_xen_or_root(host, command):
    host.hypfs_error = failure(errno.ENOENT)
    assert "not a Xen dom0" in host.fail(command)
    host.root = False
    assert "not root" in host.fail(command)


def test_ab_needs_xenio(host):
    host.boot_stock_xen()
    assert "not a xenio hypervisor: Xen 4.17.5 is running" in host.fail("ab -- true")


@pytest.mark.parametrize("command", WATCHING)
def test_a_xenio_of_another_version_is_not_taken_for_stock(host, command):
    host.xen.files["/xenio/version"] = "2"
    assert "version 2 of xenio's interface" in host.fail(command)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("top --interval 0", "from 0.01 to 86400 seconds"),
        ("top --interval nan", "not 'nan'"),
        ("top --interval soon", "not 'soon'"),
        ("top --count 0", "whole number from 1"),
        ("why", "required: GUEST"),
        ("why web --duration 0", "from 0.1 to"),
        ("metrics --serve 65536", "from 0 to 65535"),
        ("metrics --serve host:80", "whole number"),
        ("metrics --serve 0 --textfile f", "not allowed with"),
        ("ab", "expected a command after --"),
        ("ab --", "expected a command after --"),
        ("ab true", "unrecognized"),
        ("ab --pairs 1 -- true", "from 2"),
        ("ab --settle=-1 -- true", "from 0 to"),
        ("ab --number ( -- true", "not a regular expression"),
        ("ab --features steal,cosched-rule -- true", "not 'cosched-rule'"),
    ],
)
def test_a_malformed_command_line_gets_one_line(host, command, cause):
    with pytest.raises(SystemExit, match="2"):
        run(command.split(), host)
    [line] = host.capsys.readouterr().err.splitlines()
    assert cause in line and not host.xen.writes


def test_xens_handles_are_opened_once(monkeypatch):
    """They cannot be closed, and top and the server read for weeks."""
    monkeypatch.setattr(host_module, "Hypfs", object)
    monkeypatch.setattr(host_module, "map_xen_frames", lambda *_: memoryview(b"map"))
    host = host_module.Host()
    assert host.open_hypfs() is host.open_hypfs()
    assert host.map_frames(1, 2) is host.map_frames(1, 2)
