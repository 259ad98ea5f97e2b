"""`xenio status` and `xenio set`, where fast paths were built off."""

import pytest

from built_off_host import CAUSE, build_off
from fake_host import FakeHost
from xenio.__main__ import run


@pytest.fixture
def host(tmp_path, capsys):
    return FakeHost(tmp_path, capsys)


def test_nothing_is_reported_by_a_whole_build_or_an_earlier_one(host):
    assert host.status()["built_off"] == []
    build_off(host)
    assert host.status()["built_off"] == [] and "Built off" not in host.succeed("status")


def test_status_names_the_function(host):
    paths = ["skip-flush", "bridge-local", "netback-rx"]
    build_off(host, *paths)
    cause = {"file": "net/post.c", "name": "weigh", "state": "changed"}
    assert host.status()["built_off"] == [{"path": path, **cause} for path in paths]
    for path in paths:
        assert f"\nBuilt off: {path}, since {CAUSE}\n" in host.succeed("status")


def test_the_modules_report_under_stock_xen_too(host):
    build_off(host, "netback-tx")
    host.boot_stock_xen()
    assert [row["path"] for row in host.status()["built_off"]] == ["netback-tx"]


def test_a_malformed_report_is_named(host):
    host.write({"module/bridge/parameters/xenio_built_off": "nonsense"})
    assert "xenio_built_off is malformed" in host.status()["missing"][0]


@pytest.mark.parametrize(
    ("path", "setting"),
    [("skip-flush", "skip-flush=on"), ("bridge-bypass", "bridge=bypass --bridge br0")],
)
def test_what_was_built_off_is_refused_and_nothing_changes(host, path, setting):
    build_off(host, path)
    before = host.status()
    assert f"{path} is built off, since {CAUSE}" in host.fail(f"set steal=off {setting}")
    assert host.status() == before
    host.succeed("set skip-flush=off bridge=off")


def test_a_feature_that_has_lost_a_path_still_switches_and_says_so(host):
    build_off(host, "netback-rx")
    host.succeed("set netback=off")
    assert run(["set", "netback=on", "bridge=auto"], host) == 0
    note = f"xenio: netback is on, but netback-rx is built off, since {CAUSE}\n"
    assert host.capsys.readouterr().err == note
    assert host.status()["settings"]["netback"] == "on"
