"""`xenio apply` and its watcher, on a fake host."""

import errno
import io
import os
import socket
import tempfile

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from built_off_host import CAUSE, build_off
from configured_host import UNSET, Configured
from fake_host import AWKWARD_NAME, failure
from xenio import apply, locks
from xenio.__main__ import run
from xenio.apply.events import Domains

BYPASS = "[bridge br1]\nbridge = bypass\n"
WEB = "[domain web]\ncosched = off\nsteal = on\n"
EVERYTHING = f"cosched-followers = 9\nsteer = off\nbridge = off\n{WEB}{BYPASS}"
SET = {"cosched": "off", "steal": "on"}


@pytest.fixture
def host(tmp_path, capsys):
    return Configured(tmp_path, capsys)


@pytest.fixture
def watch(host, monkeypatch):
    """Runs the service's command. It wakes after each of the happenings, and then gets Ctrl-C."""

    def watch(*happenings):
        pending = list(happenings)

        class Events:
            def __init__(self, _):
                pass

            def wait(self):
                if not pending:
                    raise KeyboardInterrupt
                pending.pop(0)()

        monkeypatch.setattr(apply, "Events", Events)
        monkeypatch.setattr(apply, "REST_SECONDS", 0)
        return run(["apply", "--watch"], host), host.capsys.readouterr()

    monkeypatch.delenv("NOTIFY_SOCKET", raising=False)
    return watch


@pytest.fixture
def systemd(watch, monkeypatch):
    with (
        tempfile.TemporaryDirectory() as short,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as listener,
    ):
        listener.bind(f"{short}/notify")
        monkeypatch.setenv("NOTIFY_SOCKET", f"{short}/notify")
        yield listener


def test_a_file_goes_in_and_comes_out_again(host):
    before = host.state()
    assert "bridge br1: auto -> bypass (line 8)" in host.apply(EVERYTHING)
    now = host.status()["settings"]
    assert (now["cosched-followers"], now["steer"], host.xen.domains[3]) == (9, "off", SET)
    assert host.modes() == ["off", "off", "bypass"]
    assert host.succeed("apply") == ""
    host.apply("")
    assert host.state() == before


def test_check_needs_neither_root_nor_xen(host):
    host.root, host.hypfs_error = False, failure(errno.ENOENT)
    host.edit("[Bridge br1]\r\n BRIDGE=Off")
    assert host.succeed("apply --check") == "[bridge br1] bridge = off\n1 setting, and no errors.\n"
    assert "not root" in host.fail("apply")


def test_a_name_that_the_locale_cannot_show(host, monkeypatch):
    host.edit("[domain caf\xe9]\nsteal = off")
    monkeypatch.setattr("sys.stdout", io.TextIOWrapper(shown := io.BytesIO(), "ascii"))
    assert run(["apply", "--check"], host) == 0
    assert shown.getvalue().startswith(rb"[domain caf\xe9] steal = off")


def test_only_the_default_file_may_be_absent(host):
    assert host.succeed("apply") == ""
    assert "No such file" in host.fail(f"apply {host.sysfs}/other.conf")


def test_a_bad_line_leaves_the_last_file_in_force(host):
    host.apply(WEB)
    before = host.state()
    host.edit(f"steer = off\n{BYPASS}oops\n")
    assert "xenio.conf: line 4: " in host.fail("apply")
    assert host.state() == before
    host.stop(3)
    domid = host.start("web")
    host.look()
    assert host.xen.domains[domid] == SET


def test_a_refusal_undoes_the_rest_and_never_opens_the_firewall(host, monkeypatch):
    before, modes = host.state(), []
    monkeypatch.setattr(host.bridges, "set_mode", lambda *given, **_: modes.append(given))
    host.xen.refusals["steal-dom", "3:on"] = failure(errno.EOPNOTSUPP)
    host.edit(EVERYTHING)
    assert "line 6: Xen refused steal-dom=3:on: the reason" in host.fail("apply")
    host.look()
    assert host.xen.writes and not modes and host.state() == before


def test_what_cannot_be_recorded_is_not_applied(host, monkeypatch):
    def full(_):
        raise failure(errno.ENOSPC)

    before = host.state()
    monkeypatch.setattr(os, "fsync", full)
    host.edit(EVERYTHING)
    assert "cannot write" in host.fail("apply")
    assert host.state() == before


@pytest.mark.parametrize("record", ["", "[]", '{"version": 2}'])
def test_a_damaged_record_is_explained(host, record):
    (host.sysfs / "applied.json").write_text(record)
    assert "remove it, run `xenio apply`" in host.fail("apply")


@pytest.mark.parametrize("by_hand_first", [False, True])
@pytest.mark.parametrize(("rest", "mode"), [("", "auto"), ("bridge = off\n", "off")])
def test_removing_a_bypass_line_ends_the_bypass(host, by_hand_first, rest, mode):
    if by_hand_first:
        host.succeed("set bridge=bypass --bridge br1")
    host.apply(rest + BYPASS)
    assert f"bridge br1: bypass -> {mode}" in host.apply(rest)
    assert host.modes() == [mode] * 3


def test_a_bypass_goes_with_the_name(host):
    host.apply(BYPASS.upper())
    assert host.bridges.mode("br1") == "bypass"
    (host.sysfs / "class/net/br1").rename(host.sysfs / "between")
    host.look()
    (host.sysfs / "between").rename(host.sysfs / "class/net/dmz")
    host.look()
    assert host.bridges.mode("dmz") == "auto"


def test_a_removed_line_leaves_what_was_set_by_hand(host):
    host.apply("cosched-followers = 9\n[bridge br1]\nbridge = off")
    host.succeed("set cosched-followers=2 bridge=bypass --bridge br1")
    assert "br1 stays in bypass" in host.apply("")
    assert host.status()["settings"]["cosched-followers"] == 2


def test_later_guests_and_bridges_and_a_reboot(host):
    said = host.apply("[domain db]\ncosched = off\nsteal = on\n[bridge br2]\nbridge = bypass")
    assert "line 2 waits: no domain is named db" in said and "line 5 waits" in said
    for _ in range(2):
        db, other = host.start("db"), host.start("db2")
        host.add_bridge("br2")
        host.look()
        assert (host.xen.domains[db], host.xen.domains[other]) == (SET, UNSET)
        assert host.modes() == ["auto", "auto", "auto", "bypass"]
        host.stop(db)
        host.remove("class/net/br2")


def test_a_module_that_loads_later(host):
    host.remove("module/xen_netback")
    assert "line 1 waits: the netback module is not loaded" in host.apply("steer = off")
    host.write({"xenio": "on", "xenio_steer": "on"}, "module/xen_netback/parameters")
    assert host.look().out == "steer: on -> off (line 1)\n"
    assert host.netback.setting("steer") == "off"


def test_a_bridge_made_just_before_the_default_is_written(host, monkeypatch):
    write = host.bridges.set_default_mode
    monkeypatch.setattr(
        host.bridges, "set_default_mode", lambda mode: (host.add_bridge("br2"), write(mode))
    )
    host.apply("bridge = off")
    assert host.modes() == ["off"] * 4


def test_one_guests_refusal_holds_up_no_other_and_is_said_once(host):
    host.apply(WEB.replace("web", "a") + WEB.replace("web", "b"))
    a, b = host.start("a"), host.start("b")
    host.xen.refusals["steal-dom", f"{a}:on"] = failure(errno.EOPNOTSUPP)
    assert "line 3: Xen refused" in host.look().err
    assert (host.xen.domains[a], host.xen.domains[b]) == (UNSET, SET)
    assert host.look().err == ""


def test_a_name_stays_text(host):
    host.apply(WEB)
    host.xen.names[3] = AWKWARD_NAME
    lines = host.look().out.splitlines()
    assert len(lines) == 2 and all(line.isprintable() for line in lines)
    assert host.xen.domains[3] == UNSET


def test_set_outlasts_events_and_a_restart_but_not_a_reload(host, watch):
    host.apply(EVERYTHING)
    applied = host.state()
    host.succeed("set cosched-followers=2 steer=on bridge=auto")
    host.succeed("set cosched=on --domain web")
    by_hand = host.state()
    assert watch(lambda: None) == (130, ("", ""))
    assert host.state() == by_hand != applied
    host.succeed("apply")
    assert host.state() == applied


def test_during_ab_a_reload_is_refused_and_new_guests_are_set(host):
    host.apply("steer = on\n" + WEB.replace("web", "db"))
    with locks.hold(host, locks.AB):
        host.succeed("set steer=off")
        assert "`xenio ab` is switching" in host.fail("apply")
        db = host.start("db")
        host.look()
    assert (host.netback.setting("steer"), host.xen.domains[db]) == ("off", SET)


def test_the_service_is_ready_with_the_file_in_force(host, watch, systemd):
    def first():
        assert (systemd.recv(99), host.xen.domains[3]) == (b"READY=1", SET)
        host.start("web")

    host.edit(WEB)
    assert watch(first)[0] == 130 and host.xen.domains[10] == SET


def test_the_service_outlives_a_bad_file(host, watch, systemd):
    def mend():
        assert not host.xen.writes
        host.edit(WEB)
        assert run(["apply"], host) == 0

    host.edit(f"{WEB}oops")
    _, said = watch(mend, lambda: host.start("web"))
    assert "line 4: " in said.err and systemd.recv(99) == b"READY=1"
    assert host.xen.domains[10] == SET


@pytest.mark.parametrize("xen", ["stock", "none"])
def test_the_service_does_nothing_under_another_hypervisor(host, watch, systemd, xen):
    host.edit(EVERYTHING)
    host.boot_stock_xen()
    host.hypfs_error = failure(errno.ENOENT) if xen == "none" else None
    status, said = watch()
    assert (status, said.err, said.out.count("\n"), systemd.recv(99)) == (0, "", 1, b"READY=1")
    assert "not a xenio hypervisor" in host.fail("apply")
    assert (host.bridges.mode("br1"), host.netback.setting("steer")) == ("auto", "on")


def test_only_present_domains_names_are_watched(host):
    watched = set()
    host.xen.watch_domains, host.xen.drain = lambda: None, lambda: True
    host.xen.watch_name, host.xen.unwatch_name = watched.add, watched.remove
    domains = Domains(host)
    assert domains.drain() and watched == {0, 3, 4}
    host.stop(3)
    host.start("web")
    assert domains.drain() and watched == {0, 4, 10}


files = st.tuples(
    st.sampled_from(["", "cosched-followers = 9\n", "cosched-followers = 2\nsteer = off\n"]),
    st.sampled_from(["", "bridge = off\n", "bridge = auto\n"]),
    st.sampled_from(["", WEB, "[domain WEB]\nsteal = off\n"]),
    st.sampled_from(["", "[domain w*]\nsteal = no\n", "[domain db, web]\ncosched = yes\n"]),
    st.sampled_from(["", BYPASS, "[bridge br1]\nbridge = auto\n", "[bridge br0]\nbridge = off\n"]),
).map("".join)


@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(files, st.lists(files | st.sampled_from(["reboot", "remake"]), min_size=1, max_size=6))
def test_any_history_ends_as_a_boot_with_its_last_file_would(
    tmp_path_factory, capsys, last, history
):
    host, booted = (Configured(tmp_path_factory.mktemp("host"), capsys) for _ in range(2))
    host.apply(last)
    web = 3
    for event in history:
        if event == "reboot":
            host.stop(web)
            web = host.start("web")
        elif event == "remake":
            host.remove("class/net/br1")
            host.add_bridge("br1")
        else:
            host.apply(last := event)
        host.look()
    booted.apply(last)
    assert host.status()["settings"] == booted.status()["settings"]
    assert (host.xen.domains[web], host.modes()) == (booted.xen.domains[3], booted.modes())


def test_lines_for_paths_that_were_built_off_are_left_out_and_the_rest_applies(host):
    build_off(host, "skip-flush", "bridge-bypass")
    said = host.apply(f"skip-flush = on\nsteal = off\n{BYPASS}")
    assert f"line 1 is left out: skip-flush is built off, since {CAUSE}" in said
    assert "line 4 is left out: bridge-bypass" in said
    assert host.status()["settings"]["steal"] == "off" and "bypass" not in host.modes()
    assert host.look() == ("", "")
